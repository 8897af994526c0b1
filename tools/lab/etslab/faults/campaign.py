"""Walks an unfaulted boot, and from each chosen instruction branches off into its faults."""

import functools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from etslab.cortex_m import Symbols
from etslab.faults.device import LONGEST_BOOT, RAM_CONTENTS, Bootloader, Device
from etslab.faults.emulator import SECTOR, Stop
from etslab.faults.faults import (
    DOUBLE_SKIP,
    Aims,
    Coverage,
    Fault,
    Site,
    choose_sites,
    faults_at,
    inject,
)
from etslab.faults.judge import TWO_TEXTS, Hit, Judge, Outcome
from etslab.faults.scenarios import SCENARIOS

_HANG_MARGIN = 20_000_000  # instructions: enough to add a revert to any boot
_VEIL = 1024  # bytes: ETS_COPY_SIZE


class _NoTwinError(Exception):
    """The faulted execution is in code whose path depends on the keys or on the package."""


class Walk:
    """One device in one scenario. It goes forward only."""

    def __init__(self, bootloader: Bootloader, scenario: str, seed: int = 0, **twin: int) -> None:
        self.device = device = Device(bootloader, **twin)
        self.emulator = emulator = device.emulator
        SCENARIOS[scenario].prepare(device)
        contents = list(RAM_CONTENTS)  # each seed moves on to the next
        ram = contents[(contents.index(SCENARIOS[scenario].ram) + seed) % len(contents)]
        if ram == "a genuine image" and device.current in device.secret:
            ram = "zeros"
        device.prepare_ram(ram)

        self.aims = Aims(device)
        emulator.watch_key(True)
        reads_key = emulator.run(LONGEST_BOOT) is Stop.KEY_READ
        emulator.restore()
        self.places = emulator.survey(LONGEST_BOOT, self.aims.table, seed)
        self._keys = self.places["pc"].astype(np.uint64) << np.uint64(32) | self.places["chain"]
        self._order = self._keys.argsort()
        self.length = emulator.position.time
        emulator.restore()

        self.judge = Judge(device, self.length + _HANG_MARGIN, watch_key=not reads_key)
        self.unfaulted = self.judge.finish()
        self.judge.secrets.expect_these_journals()
        emulator.restore()
        assert SCENARIOS[scenario].logs.encode() in self.unfaulted.log, self.unfaulted.log
        assert not self.unfaulted.hits, self.unfaulted.hits
        assert not self.unfaulted.unexplained, "the backup is not as docs/design.md has it"

    def place_of(self, site: Site) -> np.void | None:
        key = np.uint64(site.pc << 32 | site.chain)
        row = self._order.take(self._keys.searchsorted(key, sorter=self._order), mode="clip")
        return self.places[row] if self._keys[row] == key else None

    def go_to(self, site: Site) -> bool:
        """False if this device's boot does not come there, or has passed it."""
        place = self.place_of(site)
        time = -1 if place is None else int(place["time"][site.execution])
        if time < self.emulator.position.time:
            return False
        while self.emulator.run(time) is not Stop.PAUSED:
            pass
        self.emulator.save()
        return self.emulator.position.pc == site.pc

    def branch_off(self, what: str) -> Outcome:
        inject(self.emulator, what)
        outcome = self.judge.finish()
        self.emulator.restore()
        if Hit.SECRET_LEAKED not in outcome.hits and not all(
            self._lost_before(what, sector) for sector in outcome.other_texts
        ):
            outcome.hits[Hit.SECRET_LEAKED] = f"{TWO_TEXTS} in the secondary area"
        return outcome

    def _lost_before(self, what: str, sector: int) -> bool:
        """Whether the fault destroyed the old image before that sector of its backup was begun. If
        not, a power cut has the step done again, and the keystream meets the right text too."""
        emulator, device = self.emulator, self.device
        areas, old = device.board.areas, device.installed(device.current)
        inject(emulator, what)
        while (stop := emulator.run_to_erase(sector, 2 * self.length)) >= Stop.ERASED:
            pass
        offset = sector - areas["secondary"].address
        left = emulator.read(areas["primary"].address + offset, SECTOR)
        emulator.restore()
        return stop is Stop.CUT and not left.startswith(old[offset : offset + SECTOR])


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    """Of "faults", "hung", "no-image", "unchecked", and each kind of hit by its value."""
    hits: list[tuple[Fault, str, dict[Hit, str]]] = field(default_factory=list)
    """With where each was, and what it gained."""


class Campaign:
    """The faults of one scenario."""

    def __init__(self, bootloader: Bootloader, scenario: str, coverage: Coverage) -> None:
        self._walk_of = functools.cache(
            functools.partial(Walk, bootloader, scenario, coverage.seed)
        )
        self.walk = self._walk_of()
        self._coverage = coverage
        self._symbols = Symbols(bootloader.elf)
        like = not coverage.functions and SCENARIOS[scenario].like
        familiar = Walk(bootloader, like, coverage.seed).places if like else None
        self._sites = choose_sites(self.walk.places, self._symbols, coverage, scenario, familiar)

    def faults(self) -> Iterator[Fault]:
        """While each is current, the walk stands just before its instruction."""
        walk = self.walk
        for site in self._sites:
            assert walk.go_to(site), "the walk strayed from the boot"
            for what in faults_at(walk.emulator, site, walk.aims, self._coverage.seed):
                yield Fault(site, what)

    def judge(self, fault: Fault) -> Outcome:
        """Words stay `unexplained` only if a twin could not be faulted alike."""
        outcome = self.walk.branch_off(fault.what)
        if outcome.unexplained and Hit.SECRET_LEAKED not in outcome.hits:
            try:
                size = 4 * self._words_without_key(fault, outcome.unexplained)
            except _NoTwinError:
                return outcome
            if size:
                leak = f"{size} bytes of firmware that no key protects in the secondary area"
                outcome.hits[Hit.SECRET_LEAKED] = leak
        outcome.unexplained = {}
        return outcome

    def _words_without_key(self, fault: Fault, ours: dict[int, int]) -> int:
        """Firmware under a keystream that needs no key is the same on a device with another key,
        and differs on one with other firmware. So is firmware under the decoder's veil, but that
        changes with the entropy, and is safe as long as no part of the veil is used twice."""

        def on_twin(**differences: int) -> set[tuple[int, int]]:
            twin = self._walk_of(**differences)
            if not twin.go_to(fault.site):
                raise _NoTwinError
            return set(twin.branch_off(fault.what).unexplained.items())

        keyless = ours.items() & on_twin(key=1)
        if not keyless:
            return 0
        others = on_twin(firmware=1) & on_twin(key=1, firmware=1)
        places = dict(keyless).keys() & dict(others - keyless).keys()
        if not places or 4 * len(places) > _VEIL:
            return len(places)
        return len(places & dict(keyless & on_twin(entropy=1)).keys())

    def describe(self, site: Site) -> str:
        place = self.walk.place_of(site)
        assert place is not None
        name_at, back = self._symbols.function_at, int(place["caller"])
        caller = name_at(back - 1) if back else "the reset"
        text = self.walk.emulator.instruction_at(site.pc).text
        return f"`{text}` in {name_at(site.pc)}, from {caller}"

    def run(self) -> tuple[Tally, Tally]:
        """The single faults, and the skips of two instructions."""
        tallies = Tally(), Tally()
        for fault in self.faults():
            outcome, tally = self.judge(fault), tallies[fault.what == DOUBLE_SKIP]
            tally.counts["faults"] += 1
            tally.counts["hung"] += outcome.hung
            tally.counts["no-image"] += self.walk.unfaulted.booted and not outcome.booted
            tally.counts["unchecked"] += bool(outcome.unexplained)
            if outcome.hits:
                tally.counts.update(hit.value for hit in outcome.hits)
                tally.hits.append((fault, self.describe(fault.site), outcome.hits))
        return tallies
