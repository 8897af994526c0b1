"""Which instructions of a boot are faulted, and how."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from etslab.cortex_m import Symbols
from etslab.faults import thumb
from etslab.faults.device import Device
from etslab.faults.emulator import AIM_GRAIN, FLASH_SIZE, Emulator
from sign_update.areas import key as key_area

EXECUTIONS = ("first", "last", "any", "first-aimed", "any-aimed")
SKIP, DOUBLE_SKIP = "skip", "skip2"
_PLAIN, _AIMED = range(3), range(3, 5)
_HOT = 1000  # executions of an instruction in one boot
_LONG = 100  # instructions of a function
_NEW, _FAMILIAR = 2, 1 / 8  # shares of the sites, in a scenario that is like another
_FLAGS = dict(zip("NZCV", range(thumb.NEGATIVE, thumb.OVERFLOW + 1), strict=True))
_BITS = range(12, FLASH_SIZE.bit_length() - 1)
_CODE_RAM_BIT = 23


class Site(NamedTuple):
    """One execution of an instruction. Its name holds for any keys and any firmware."""

    pc: int
    chain: int
    """A hash of the return addresses."""
    execution: int
    """An index into EXECUTIONS."""

    def __str__(self) -> str:
        return f"{self.pc:x}/{self.chain:08x}/{EXECUTIONS[self.execution]}"


class Fault(NamedTuple):
    site: Site
    what: str
    """SKIP, DOUBLE_SKIP, a flag such as "Z", or a register and its bit, such as "r2.17"."""

    def __str__(self) -> str:
        return f"{self.site}/{self.what}"

    @classmethod
    def parse(cls, text: str) -> "Fault":
        pc, chain, execution, what = text.split("/")
        return cls(Site(int(pc, 16), int(chain, 16), EXECUTIONS.index(execution)), what)


def inject(emulator: Emulator, what: str) -> None:
    """Fault the instruction that is next."""
    if what in (SKIP, DOUBLE_SKIP):
        for _ in range(1 + (what == DOUBLE_SKIP)):
            emulator.skip()
        return
    emulator.run(emulator.position.time + 1)
    if what in _FLAGS:
        emulator.registers[_FLAGS[what]] ^= 1
    else:
        name, bit = what.split(".")
        emulator.registers[thumb.NAMES.index(name)] ^= 1 << int(bit)


@dataclass(frozen=True)
class Coverage:
    sites: float = 1
    """How many executions of each instruction, on average if it is not a whole number."""
    functions: str = ""
    """Only in those whose names this pattern matches. Every scenario then gets all its sites."""
    seed: int = 0


class Aims:
    """The flips that an attacker would hope for. They turn an address into one of the key's shares
    or of a planted copy, or a forged word into the genuine one."""

    def __init__(self, device: Device) -> None:
        key = device.board.areas["key"]
        stored = device.emulator.read(key.address, key.size).rstrip(b"\xff")
        self._shares = range(key.address + key_area.HEADER.size, key.address + len(stored))
        self._wanted = np.zeros(FLASH_SIZE // AIM_GRAIN, bool)
        for target in (self._shares, *device.copies):
            self._wanted[target.start // AIM_GRAIN : target.stop // AIM_GRAIN] = True
        index = np.arange(len(self._wanted))
        near = np.any([self._wanted[index ^ (1 << bit) // AIM_GRAIN] for bit in _BITS], axis=0)
        # A small number is seldom an address.
        self._near = near & (index >= device.board.areas["bootloader"].end // AIM_GRAIN)

        self._words = {}
        for order in ("little", "big"):
            forged, genuine = (int.from_bytes(each, order) for each in device.forged_word)
            self._words[forged] = (forged ^ genuine).bit_length() - 1
        self.table = np.resize(np.array([*self._words], "<u4"), 2).tobytes() + self._near.tobytes()
        """For the survey."""

    def bits(self, value: int, chance: random.Random) -> list[int]:
        """Each that leads to shares, and one of those that lead to a copy."""
        if value >= FLASH_SIZE:
            return [self._words[value]] if value in self._words else []
        if not self._near[value // AIM_GRAIN]:
            return []
        bits = [bit for bit in _BITS if self._wanted[(value ^ 1 << bit) // AIM_GRAIN]]
        to_shares = [bit for bit in bits if value ^ 1 << bit in self._shares]
        return [*to_shares, chance.choice([*sorted({*bits} - {*to_shares}), _CODE_RAM_BIT])]


def choose_sites(
    places: NDArray[np.void],
    symbols: Symbols,
    coverage: Coverage,
    scenario: str,
    familiar: NDArray[np.void] | None = None,
) -> list[Site]:
    """Every aimed execution, and a sample of the others, in the order in which they run.

    The inner loops of hashes and of polynomial arithmetic are most of the code, so an instruction
    that is hot gets a quarter of the share, and less if its function has many such. `familiar`
    are the places of another scenario. The sample then goes mostly to what this one adds.
    """
    chance = np.random.default_rng([coverage.seed, *scenario.encode()])
    by_pc = places[places["pc"].argsort(kind="stable")]
    pcs, starts = np.unique(by_pc["pc"], return_index=True)
    hot = np.add.reduceat(by_pc["count"], starts) >= _HOT
    functions = [symbols.function_at(pc) for pc in pcs.tolist()]
    hot_in = Counter(name for name, is_hot in zip(functions, hot, strict=True) if is_hot)

    chosen: dict[Site, int] = {}
    weights = np.ones(len(by_pc))
    if familiar is not None:
        weights = np.where(np.isin(_calls(by_pc), _calls(familiar)), _FAMILIAR, _NEW)
    groups = np.split(by_pc, starts[1:]), np.split(weights, starts[1:])
    for name, is_hot, here, weight in zip(functions, hot, *groups, strict=True):
        if not re.match(coverage.functions, name):
            continue
        share = min(1, _LONG / hot_in[name]) / 4 if is_hot else 1
        for each in sorted({*weight.tolist()}):
            some, count = here[weight == each], int(coverage.sites * share * each + chance.random())
            plain = _executions(some[chance.permutation(len(some))[:count]], _PLAIN)
            chosen.update(plain[pick] for pick in chance.permutation(len(plain))[:count])
        chosen.update(_executions(here[here["aimed"] > 0], _AIMED))
    return sorted(chosen, key=chosen.__getitem__)


def _calls(places: NDArray[np.void]) -> NDArray[np.uint64]:
    """A number for each instruction together with the call that led to its function."""
    return np.asarray(places["pc"].astype(np.uint64) << np.uint64(32) | places["caller"])


def _executions(places: NDArray[np.void], picks: range) -> list[tuple[Site, int]]:
    """With their times. Where two picks are one execution, it is listed once."""
    rows = places[["pc", "chain"]].tolist()
    times = places["time"][:, picks].tolist()
    return [
        (Site(pc, chain, pick), time)
        for (pc, chain), each in zip(rows, times, strict=True)
        for index, (pick, time) in enumerate(zip(picks, each, strict=True))
        if time not in each[:index]
    ]


def faults_at(emulator: Emulator, site: Site, aims: Aims, seed: int) -> Iterator[str]:
    """For the instruction that is next, and of which the emulator has a snapshot."""
    chance = random.Random(f"{seed} {site}")
    instruction = emulator.instruction_at(site.pc)
    position = emulator.position
    emulator.run(position.time + 1)
    values = {register: emulator.registers[register] for register in instruction.writes}
    emulator.restore()

    if site.execution in _AIMED:
        for register, value in values.items():
            yield from (f"{thumb.NAMES[register]}.{bit}" for bit in aims.bits(value, chance))
        return
    yield from (SKIP, DOUBLE_SKIP)
    if instruction.sets_flags(bool(position.it)):
        yield chance.choice("NZZCCV")
    for register in values:
        # A high bit of an address or a size nearly always ends in a crash, so each register gets a
        # low one too.
        lowest = 2 if register == thumb.SP else 0
        bits = chance.randrange(lowest, 12), chance.randrange(12, 32)
        yield from (f"{thumb.NAMES[register]}.{bit}" for bit in bits)
