"""What the devices of `make fleet-rollout` do with a release, and the state that they end in."""

import random
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

from etslab.build import Target
from etslab.fleet_client import NEVER, Nginx, Poll, PullDevice
from etslab.host_device import KIB, Flash
from etslab.product import KeyedProduct, edited, firmware

VERSION = "2.0.0+0"
BASES = {"1.0.0": firmware(48 * KIB, "old")}
BASES["1.1.0"] = edited(BASES["1.0.0"], "1.1.0")
FIRMWARE = edited(BASES["1.1.0"], VERSION)
FLASH = Flash(slot=64 * KIB)

_POLLS_MAX = 600
_DROP_WITHIN = 6 * KIB  # less than even a delta takes, with its envelope


class Fate(Enum):
    CONFIRMS = auto()
    INSTALLS_FOR_GOOD = auto()
    REVERTS = auto()
    REVERTS_THEN_CONFIRMS = auto()
    FALLS_SILENT_ON_TRIAL = auto()
    STAYS_OFFLINE = auto()
    RUNS_A_LATER_VERSION = auto()
    HAS_NEITHER_BASE = auto()

    @property
    def end(self) -> str:
        """The state that it should end in."""
        return {
            Fate.REVERTS: "reverted",
            Fate.FALLS_SILENT_ON_TRIAL: "on-trial",
            Fate.STAYS_OFFLINE: "waiting",
            Fate.RUNS_A_LATER_VERSION: "refused",
        }.get(self, "confirmed")


# Repeated through the fleet: of twenty devices, seven do something else than confirm a delta.
FATES = [*Fate, *[Fate.CONFIRMS] * 12]


class Life:
    """One device. Between stages only its flash is kept, so that a thousand fit in memory."""

    def __init__(self, number: int, product: KeyedProduct, server: Nginx, target: Target) -> None:
        self.serial = f"SN{number}"
        self.fate = FATES[number % len(FATES)]
        self.product = product
        self.events: Counter[str] = Counter()
        self.offered: bool | None = None
        """As its last poll found; None if it has never polled."""
        self.truth: tuple[str, str | None] = ("waiting", None)
        """Its state and the reason for a failure, read from its flash and its last poll."""
        self._server = server
        self._target = target
        self._chance = random.Random(number)
        self._package_size = 0
        self._flash: bytes | None = None
        self._base = {Fate.RUNS_A_LATER_VERSION: "3.0.0", Fate.HAS_NEITHER_BASE: "0.9.0"}.get(
            self.fate, self._chance.choice(sorted(BASES))
        )

    @contextmanager
    def powered(self) -> Iterator[PullDevice]:
        factory = self.product.draft(self._base, body=BASES.get(self._base)).package()
        with PullDevice(self.product, factory, FLASH, target=self._target) as device:
            if self._flash:
                device.restore(zlib.decompress(self._flash))
            yield device

    def go_online(self, *, outage: bool = False) -> None:
        """Its part in one stage. With `outage`, the server is down for its first poll."""
        with self.powered() as device:
            self._reset(device)
            if outage:
                with self._server.down():
                    self._count_failure(device.poll(), NEVER)
            poll = self._download(device)
            self.offered = poll.result != "no-release"
            if poll.result == "ready":
                small = self._package_size < len(FIRMWARE) // 2
                self.events[f"deltas-from-{self._base}" if small else "full-images"] += 1
                self._try_out(device)
            self.truth = _state_of(device, poll)
            self._flash = zlib.compress(device.snapshot(), 1)

    def _start(self, device: PullDevice) -> None:
        device.start(self._server.port, permanent=self.fate is Fate.INSTALLS_FOR_GOOD, news=True)

    def _reset(self, device: PullDevice) -> None:
        device.boot()
        self._start(device)

    def _download(self, device: PullDevice) -> Poll:
        for _ in range(self._chance.randint(1, 3)):
            limit = self._chance.randrange(_DROP_WITHIN)
            poll = self._poll(device, limit)
            if poll.result != "link-failed":
                break
            if self._chance.random() < 0.3:
                self.events["resets"] += 1
                self._start(device)
        return self._poll_until_answered(device)

    def _try_out(self, device: PullDevice) -> None:
        self._reset(device)
        self._poll_until_answered(device)
        if self.fate in (Fate.REVERTS, Fate.REVERTS_THEN_CONFIRMS):
            self._reset(device)
            self._poll_until_answered(device)
        if self.fate is Fate.REVERTS_THEN_CONFIRMS:
            device.forgive()
            self._poll_until_answered(device)
            self._reset(device)
            self._poll_until_answered(device)
        if self.fate not in (Fate.REVERTS, Fate.FALLS_SILENT_ON_TRIAL):
            device.confirm()
            self._poll_until_answered(device)

    def _poll(self, device: PullDevice, limit: int = NEVER) -> Poll:
        poll = device.poll(break_after=limit)
        self.events["bytes"] += poll.received
        self._package_size = max(self._package_size, poll.stored)
        self._count_failure(poll, limit)
        return poll

    def _count_failure(self, poll: Poll, limit: int) -> None:
        if poll.result != "link-failed":
            return
        if poll.received == limit:
            self.events["dropped-links"] += 1
        else:
            self.events["cut-by-restart" if poll.received else "found-server-down"] += 1

    def _poll_until_answered(self, device: PullDevice) -> Poll:
        """A poll does not say whether its news got through, so the server must be up throughout."""
        for _ in range(_POLLS_MAX):
            run = self._server.run
            poll = self._poll(device)
            if poll.result != "link-failed" and run is not None and run == self._server.run:
                return poll
            time.sleep(0.1)
        raise RuntimeError(f"{self.serial} got no answer in {_POLLS_MAX} polls")


def _state_of(device: PullDevice, first_poll: Poll) -> tuple[str, str | None]:
    if device.read("primary", 0x200, len(FIRMWARE)) == FIRMWARE:
        return "on-trial" if device.on_trial() else "confirmed", None
    action, version, error = device.outcome()
    if version == VERSION:
        return action, error
    return ("refused", first_poll.error) if first_poll.result == "refused" else ("waiting", None)
