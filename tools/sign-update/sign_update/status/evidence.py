"""What the news says of each device, and which of it is proved.

Whoever has seen a line can send it again later, and whoever knows a kid can invent a claim. So a
proof counts from when it was first logged, proofs outrank each other by kind and never by time,
and no claim displaces a proof. The order of the lines does not matter.
"""

import sys
from array import array
from enum import StrEnum
from typing import NamedTuple

from sign_update.status.news import News


class State(StrEnum):
    WAITING = "waiting"
    ON_TRIAL = "on-trial"
    CONFIRMED = "confirmed"
    REVERTED = "reverted"
    REFUSED = "refused"


FAILED = (State.REVERTED, State.REFUSED)
STATE_OF_ACTION = {
    "installed": State.ON_TRIAL,
    "confirmed": State.CONFIRMED,
    "reverted": State.REVERTED,
    "refused": State.REFUSED,
}
# A device can confirm a release that it once reverted, but it cannot revert one that it confirmed.
# Between claims of the same second, this order decides too.
_RANKED = (State.CONFIRMED, State.REVERTED, State.ON_TRIAL, State.REFUSED)


class Verdict(NamedTuple):
    state: State
    proved: bool
    reason: str | None
    """Of a failure. A receipt does not cover it, so it is always a claim."""
    steps: list[tuple[int, State]]
    """When it entered each state, ending with this one. Empty if it is waiting."""
    disputed: bool = False
    """News of another state, and not a replay, came after the proof."""


class _Sightings:
    """For each device, when one kind of news was first and last logged (0: never)."""

    def __init__(self, count: int, *, earliest_detail: bool) -> None:
        self.first = array("I", [0]) * count
        self.last = array("I", [0]) * count
        self.detail = [""] * count
        self._earliest_detail = earliest_detail

    def note(self, device: int, time: int, detail: str) -> None:
        first, last = self.first[device], self.last[device]
        if first < time < last:  # as most lines are, in a log that repeats itself
            return
        if not first or time < first:
            self.first[device] = time
        if time > last:
            self.last[device] = time
        lead = first - time if self._earliest_detail else time - last
        if not first or lead > 0 or (lead == 0 and detail < self.detail[device]):
            self.detail[device] = sys.intern(detail)


class Evidence:
    """About one version, for devices numbered from 0."""

    def __init__(self, version: str, count: int) -> None:
        self._version = version
        self._proofs = {state: _Sightings(count, earliest_detail=True) for state in _RANKED[:3]}
        self._claims = {state: _Sightings(count, earliest_detail=False) for state in _RANKED}
        self._heard = array("I", [0]) * count
        self._running = [""] * count

    def add(self, device: int, time: int, news: News, *, proved: bool) -> None:
        """`proved`: its receipt is the one for this device, this release and this action."""
        heard = self._heard[device]
        if time > heard or (time == heard and news.running < self._running[device]):
            self._heard[device] = time
            self._running[device] = sys.intern(news.running)
        if proved:
            self._proofs[STATE_OF_ACTION[news.action]].note(device, time, news.error)
        elif state := self._claim(news):
            self._claims[state].note(device, time, news.error)

    def _claim(self, news: News) -> State | None:
        state = STATE_OF_ACTION.get(news.action) if news.version == self._version else None
        if news.running != self._version:
            return state
        # It left the factory with this version, or has turned down something else since. But
        # bad-backup refuses a revert, and leaves it on firmware that failed its trial.
        if state is None or (state is State.REFUSED and news.error != "bad-backup"):
            return State.CONFIRMED
        return state

    def last_heard(self, device: int) -> tuple[int, str]:
        """When, or 0, and the version that it then claimed to run."""
        return self._heard[device], self._running[device]

    def verdict(self, device: int, *, can_prove: bool) -> Verdict:
        """`can_prove`: the release has receipts for this device."""
        if not self._heard[device]:
            return Verdict(State.WAITING, False, None, [])
        claims = {
            state: time for state, seen in self._claims.items() if (time := seen.last[device])
        }
        for state, seen in self._proofs.items():
            if since := seen.first[device]:
                # A revert's receipt should not first appear after the confirmation's.
                others = [time for other, time in claims.items() if other is not state]
                disputed = max(self._proofs[State.REVERTED].first[device], *others, 0) > since
                return _verdict(state, self._proofs, device, proved=True, disputed=disputed)
        if can_prove:
            # Good news would have come with a receipt, so without one it cannot hide a failure.
            claims = {state: claims[state] for state in claims if state in FAILED} or claims
        if not claims:
            return Verdict(State.WAITING, False, None, [])
        return _verdict(max(claims, key=claims.__getitem__), self._claims, device, proved=False)


def _verdict(
    state: State,
    sightings: dict[State, _Sightings],
    device: int,
    *,
    proved: bool,
    disputed: bool = False,
) -> Verdict:
    since = sightings[state].first[device]
    times = ((seen.first[device], other) for other, seen in sightings.items())
    steps = sorted(step for step in times if 0 < step[0] < since)
    reason = sightings[state].detail[device] if state in FAILED else None
    return Verdict(state, proved, reason, [*steps, (since, state)], disputed)
