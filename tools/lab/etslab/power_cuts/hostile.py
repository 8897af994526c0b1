"""An external secondary slot in which an outsider changes a byte, at a cut or during a boot."""

import random
from dataclasses import replace

from etslab.host_device import Run
from etslab.power_cuts.rig import Rig, require
from etslab.power_cuts.scenarios import SCENARIOS
from sign_update.layout import TRAILER_SIZE


class HostileRig(Rig):
    """The outsider can stop an update or a revert, so which image runs is not prescribed."""

    halts = 0
    """How often a revert that had begun, or that a changed update needed, met a changed backup."""
    _offsets: list[int]

    def _aim(self, chance: random.Random) -> int:
        slots = self.device.build.slots
        staging = slots.staging_offset(self.new.size)
        targets = [
            (0, self.old.size),
            (slots.update_offset, self.new.size),
            *[(staging, self.new.manifest.size)] * bool(self.new.number),
        ]
        start, size = chance.choice([*targets * 4, (slots.secondary.size - TRAILER_SIZE, 128)])
        return start + chance.randrange(size)

    def cut(self, operation: int, chance: random.Random, *, first: bool) -> str:
        """A device that has seen the byte change may finish before the cut."""
        offset = self._aim(chance)
        self._offsets = [offset] if first else [self._offsets[0], offset]
        troubles = {"cut_at": operation, "seed": chance.getrandbits(32)}
        lasting = chance.random() < 0.5
        if not lasting:
            troubles |= {"change_offset": offset, "change_at": chance.randint(1, 6)}
            troubles["change_count"] = chance.choice([1, 2, 3, 1000])
        run = self.power_on(**troubles)
        if run.status == "ok":
            self.runs(run, self.old, self.new)
        if lasting:
            self.device.write("secondary", offset, bytes([self._byte(offset) ^ 0x10]))
        return f"byte {offset}, {troubles}"

    def _byte(self, offset: int) -> int:
        return self.device.read("secondary", offset, 1)[0]

    def settle(self) -> Run:
        """Boot until nothing more is written. Whatever runs meanwhile must be whole."""
        for _ in range(5):
            run = self.power_on()
            if run.status == "ok":
                self.runs(run, self.old, self.new)
            if not run.operations:
                return run
        require(False, f"the device has not come to rest: {run.log}")
        return run

    def survives(self) -> None:
        if self.settle().status == "ok":
            return
        excused = min(self._offsets) < self.old.size and self.device.outcome()[2] == "bad-backup"
        require(excused, f"no image is left: {self.device.outcome()}")
        self.halts += 1
        snapshot = self.device.snapshot()
        self.device.store(self.next.data)
        self.boots(self.next)
        self.device.restore(snapshot)


HOSTILE_SCENARIOS = tuple(
    replace(each, check=HostileRig.survives)
    for each in SCENARIOS
    if each.name in ("trial", "permanent", "revert")
)
