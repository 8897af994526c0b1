"""The loops that cut."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from etslab.build import Target
from etslab.host_device import HostDevice, build_device
from etslab.power_cuts.case import Case
from etslab.power_cuts.cases import CONTROLS
from etslab.power_cuts.hostile import HOSTILE_SCENARIOS, HostileRig
from etslab.power_cuts.rig import DefectError, Rig, require
from etslab.power_cuts.rotation import RotationRig
from etslab.power_cuts.scenarios import SCENARIOS, Scenario
from etslab.power_cuts.self_update import BOOTLOADER_SCENARIOS, BootloaderRig
from etslab.power_cuts.sets import SetRig
from etslab.product import KeyedProduct

_SUBJECTS: dict[str, tuple[type[Rig], Sequence[Scenario]]] = {
    "image": (Rig, SCENARIOS),
    "hostile": (HostileRig, HOSTILE_SCENARIOS),
    "rotation": (RotationRig, SCENARIOS),
    "bootloader": (BootloaderRig, BOOTLOADER_SCENARIOS),
    "set": (SetRig, SCENARIOS),
    "first set": (SetRig, SCENARIOS),
}


@dataclass
class Tally:
    cuts: int = 0
    bricked: int = 0
    """Cuts after which a check failed: no boot, a wrong or broken image, or a wrong floor."""
    secrets_found: int = 0
    halts: int = 0
    """See `HostileRig.halts`."""
    defects: list[str] = field(default_factory=list)


class _Cutter:
    def __init__(self, rig: Rig, scenario: Scenario, tally: Tally, chance: random.Random) -> None:
        self.rig, self.scenario, self.tally, self.chance = rig, scenario, tally, chance
        self.floors = rig.floors()

    def operations(self, start: bytes) -> range:
        self.rig.device.restore(start)
        return range(1, self.rig.power_on().operations + 1)

    def check_floors(self) -> None:
        pairs = zip(self.rig.floors(), self.floors, strict=True)
        require(all(now >= before for now, before in pairs), "a floor has fallen")

    def cut(self, start: bytes, path: list[int]) -> bytes | None:
        """Cut at the path's last operation, and check the device. Gives its state at the cut."""
        rig, first = self.rig, len(path) == 1
        rig.device.restore(start)
        self.tally.cuts += 1
        where = f"{self.scenario.name}, cut at {path}"
        try:
            where += ", " + rig.cut(path[-1], self.chance, first=first)
            after = rig.device.snapshot()
            if rig.leaks():
                self.tally.secrets_found += 1
                self.tally.defects.append(f"{where}: a secret or plain firmware in flash")
            self.check_floors()
            self.scenario.check(rig)
            self.check_floors()
            if first:
                rig.takes_another_update()
        except DefectError as error:
            self.tally.bricked += 1
            self.tally.defects.append(f"{where}: {error}")
            return None
        return after

    def cut_everywhere(self, start: bytes, second_cuts: int | None, every: int) -> None:
        for first in self.operations(start)[::-every]:
            after = self.cut(start, [first])
            if after is None or second_cuts == 0:
                continue
            seconds = list(self.operations(after))
            if second_cuts is not None:
                seconds = self.chance.sample(seconds, min(second_cuts, len(seconds)))
            for second in seconds:
                self.cut(after, [first, second])


def run_case(
    case: Case, target: Target = "host", *, sabotage: str | None = None, every: int = 1
) -> Tally:
    """`sabotage` names a program of tools/lab/sabotage. First cuts are `every` operations apart."""
    format = 1 if case.payload == "format 1" else 2
    product = KeyedProduct.make("falcon-512", kem=case.kem, format=format)
    tally = Tally()
    chance = random.Random(repr(case))
    program = None
    if sabotage:
        options: dict[str, Any] = case.flash.options
        program = build_device(target, project="tools/lab/sabotage", **options) / sabotage
    factory = product.factory("0.1.0", 100)
    with HostDevice(
        product, factory, case.flash, target=target, mode=case.mode, program=program
    ) as device:
        make_rig, scenarios = _SUBJECTS[case.subject]
        rig = make_rig(device, case)
        fielded = device.snapshot()
        for scenario in [each for each in scenarios if each.suits(case)] * case.rounds:
            device.restore(fielded)
            scenario.prepare(rig)
            cutter = _Cutter(rig, scenario, tally, chance)
            cutter.cut_everywhere(device.snapshot(), case.second_cuts, every)
    tally.halts = rig.halts if isinstance(rig, HostileRig) else 0
    return tally


def run_control(name: str, every: int = 1) -> Tally:
    return run_case(replace(CONTROLS[name], second_cuts=0, rounds=1), sabotage=name, every=every)
