"""A rollout as the logs show it: each device's state, and the sums."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sign_update.fleet.progress import counter
from sign_update.status.audience import Audience
from sign_update.status.evidence import FAILED, Evidence, State, Verdict
from sign_update.status.news import News, dotted, failures_left, undotted

Kind = tuple[State, bool]
"""A state, and whether it is proved."""

BUDGET_SPENT = "budget-spent"
LISTS = (*(state.value for state in State), BUDGET_SPENT)

_STEP_S = 60


class DeviceStatus(NamedTuple):
    kid: bytes
    serial: str | None
    group: str
    offered: bool
    verdict: Verdict
    last_heard: int
    running: str | None
    """The version that it last claimed to run."""
    failures_left: int | None
    """The least that it has claimed of its budget. None if that was always whole."""


@dataclass
class Sums:
    kinds: Counter[Kind] = field(default_factory=Counter)
    offered_kinds: Counter[Kind] = field(default_factory=Counter)
    groups: defaultdict[str, Counter[Kind]] = field(default_factory=lambda: defaultdict(Counter))
    reasons: Counter[tuple[State, str, bool]] = field(default_factory=Counter)
    changes: defaultdict[Kind, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    """For each kind, how many devices it gained or lost in the minute that starts at each time."""
    disputed: int = 0
    budgets_spent: int = 0

    def add(self, device: DeviceStatus) -> None:
        state, proved, reason, steps, disputed = device.verdict
        self.kinds[state, proved] += 1
        self.offered_kinds[state, proved] += device.offered
        self.groups[device.group][state, proved] += 1
        self.disputed += disputed
        self.budgets_spent += device.failures_left is not None
        if reason:
            self.reasons[state, reason, proved] += 1
        before = None
        for time, entered in steps:
            self.changes[entered, proved][time - time % _STEP_S] += 1
            if before:
                self.changes[before, proved][time - time % _STEP_S] -= 1
            before = entered

    @property
    def failed(self) -> int:
        return sum(count for (state, _), count in self.kinds.items() if state in FAILED)


class Rollout:
    """Leaves out retired devices, and with `groups` those of all other groups."""

    def __init__(
        self, audience: Audience, news: Iterable[tuple[int, News]], groups: Sequence[str] = ()
    ) -> None:
        self.audience = audience
        self.only_groups = groups
        self.strangers = 0
        """Pieces of news from kids that the release was not made for."""
        self.bad_receipts = 0
        """Pieces of news about this version whose receipt is not the right one."""
        self._version = dotted(audience.version)
        self._target = str(audience.target)
        self._evidence = Evidence(self._version, len(audience.numbers))
        self._failures_left: dict[int, int] = {}
        for time, piece in news:
            self._add(time, piece)

        self._kids = list(audience.numbers)
        self._counted = [
            device
            for device, group in enumerate(audience.groups)
            if not audience.retired[device] and (not groups or group in groups)
        ]
        self._counted.sort(key=lambda device: audience.serials[device] or "")
        self._states = []
        self.sums = Sums()
        with counter("Counting devices", len(self._counted)) as show:
            for done, status in enumerate(map(self._status, self._counted)):
                self._states.append(status.verdict.state)
                self.sums.add(status)
                show(done)

    def _add(self, time: int, news: News) -> None:
        device = self.audience.numbers.get(bytes.fromhex(news.kid))
        if device is None:
            self.strangers += 1
            return
        if (left := failures_left(news.budget)) is not None:
            self._failures_left[device] = min(left, self._failures_left.get(device, left))
        if news.target != self._target:
            return
        proved = False
        if news.receipt and news.version == self._version:
            proved = self.audience.proves(device, news)
            self.bad_receipts += not proved
        self._evidence.add(device, time, news, proved=proved)

    def devices(self, lists: Collection[str] = LISTS) -> Iterator[DeviceStatus]:
        """Those in any of these lists, in order of serial number."""
        spent = self._failures_left if BUDGET_SPENT in lists else {}
        for device, state in zip(self._counted, self._states, strict=True):
            if state in lists or device in spent:
                yield self._status(device)

    def _status(self, device: int) -> DeviceStatus:
        audience = self.audience
        offered = bool(audience.offered[device])
        heard, running = self._evidence.last_heard(device)
        verdict = self._evidence.verdict(device, can_prove=bool(audience.can_prove[device]))
        if verdict.state is State.WAITING:
            verdict = Verdict(State.WAITING, False, self._why_waiting(offered, running), [])
        return DeviceStatus(
            self._kids[device],
            audience.serials[device],
            audience.groups[device],
            offered,
            verdict,
            heard,
            undotted(running) or None,
            self._failures_left.get(device),
        )

    def _why_waiting(self, offered: bool, running: str) -> str:
        if not offered:
            return "not-offered"
        if not running:
            return "silent"
        later = _numbers(running) > _numbers(self._version)
        return "runs-later-version" if later else "runs-earlier-version"


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
