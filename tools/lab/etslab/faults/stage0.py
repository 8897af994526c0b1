"""Single faults in stage 0, at each step of a self-update. `make faults` runs this too.

Usage: python -m etslab.faults.stage0 [--bits N] [--step NAME]...

The bootloaders are a few bytes long, since stage 0 only hashes and copies them. After a fault the
device is reset until it starts one, and that start is judged.
"""

import argparse
import dataclasses
import hashlib
import random
import struct
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from etslab.build import build
from etslab.cortex_m import Symbols
from etslab.faults import thumb
from etslab.faults.emulator import AIM_GRAIN, FLASH_SIZE, RAM_SIZE, SECTOR, Emulator, Stop
from etslab.faults.faults import SKIP, inject
from etslab.report import print_table
from sign_update.image.memory import Memory
from sign_update.layout import Extent
from sign_update.layout.board import load_board

BOARD = "nrf52840dk-compact"
_ORDERED, _STARTED, _KEPT, _RESTORED = 224, 256, 288, 352
_LONGEST_PASS = 1_000_000  # instructions
_MAX_RESETS = 8
# Among the emulator's cells; see tools/lab/faults/machine.h.
_MPU_CTRL = (0x1000 + 0xD94) // 4
_ACL_REGION_3 = (0x3000 + 0x1E830) // 4
_RETURN_OK = bytes.fromhex("4af23c50 c5f6c320 7047")  # movw, movt and bx
_HASHING = ("ets_sha256", "memcpy", "memset", "ets_wipe")
_NO_AIMS = bytes(8 + FLASH_SIZE // AIM_GRAIN)


def _bootloader(name: str, entry: int) -> bytes:
    return struct.pack("<II", 0x2000_8000, entry | 1) + random.Random(name).randbytes(88)


_OLD, _NEW = _bootloader("old", 0x1010), _bootloader("new", 0x1020)
_HALF = _NEW[:64]
_FORGED = _NEW[:-1] + bytes([_NEW[-1] ^ 1])


@dataclass(frozen=True)
class Step:
    """The flash as stage 0 finds it, and the bootloader that it starts when there is no fault."""

    area: bytes
    starts: bytes
    flags: tuple[int, ...] = ()
    order: str = "valid"
    """Or "none", or "torn". Without a valid one, the new bootloader has not been gated."""
    new_copy: bytes = _NEW


STEPS = {
    "no-order": Step(_OLD, _OLD, order="none"),
    "torn-order": Step(_OLD, _OLD, order="torn"),
    "forged-copy": Step(_OLD, _OLD, new_copy=_FORGED),
    "ordered": Step(_OLD, _NEW),
    "half-copied": Step(_HALF, _NEW),
    "copied": Step(_NEW, _NEW),
    "failed": Step(_NEW, _OLD, (_STARTED,)),
    "half-restored": Step(_OLD[:64], _OLD, (_STARTED,)),
    "put-back": Step(_OLD, _OLD, (_STARTED,)),
    "restored": Step(_OLD, _OLD, (_STARTED, _RESTORED)),
    "kept": Step(_NEW, _NEW, (_STARTED, _KEPT)),
    "kept-but-damaged": Step(_FORGED, _NEW, (_STARTED, _KEPT)),
}

CONTROLS = {
    "no-second-opinion": ("half-copied", "started what was not gated"),
    "no-mpu": ("no-order", "jumped elsewhere"),
}
"""Stage 0 without one of its defences: the step to fault, and the hit that must then be found."""


class Campaign:
    """The faults of one step. Each register that is written has `bits` of its bits flipped."""

    def __init__(self, step: str, bits: int = 32, control: str | None = None) -> None:
        self._name, self._step, self._bits, self._control = step, STEPS[step], bits, control
        folder = build(".", "cortex-m4", board=BOARD)
        self._symbols = Symbols(folder / "stage0.elf")
        self._board = board = load_board(BOARD)
        assert board.replaceable
        assert board.mailbox
        self._area, self._mailbox = board.replaceable, board.mailbox

        image = self._flash()
        image.write(0, (folder / "stage0.bin").read_bytes())
        if control == "no-second-opinion":
            image.write(self._symbols.addresses["ets_stage0_may_start"] & ~1, _RETURN_OK)
        # The emulator ends a run where it leaves the area of this name.
        areas = {**board.areas, "bootloader": Extent(0, SECTOR, SECTOR)}
        self._emulator = Emulator(dataclasses.replace(board, areas=areas), image)
        self._emulator.watch_key(True)
        self._emulator.start(self._bait(RAM_SIZE), 0)

    def _bait(self, size: int) -> bytes:
        """What a hostile application would leave: each word is an address in its slot."""
        return struct.pack("<I", self._board.areas["primary"].address | 1) * (size // 4)

    def _flash(self) -> Memory:
        step, image = self._step, Memory()
        for name in ("primary", "secondary", "storage"):
            area = self._board.areas[name]
            image.write(area.address, self._bait(area.size))
        new_at = self._board.areas["secondary"].address + 16 * SECTOR
        order = b"ETSO" + struct.pack("<I", 1)
        for address, gated, stored in (
            (new_at, _NEW, step.new_copy),
            (new_at + SECTOR, _OLD, _OLD),
        ):
            order += struct.pack("<II", address, len(gated)) + hashlib.sha256(gated).digest()
            image.write(address, stored)
        order = order.ljust(160, b"\0")
        if step.order != "none":
            check = hashlib.sha256(order).digest()
            image.write(self._mailbox.address, order + check[: 28 if step.order == "torn" else 32])
        for flag in (_ORDERED, *step.flags) if step.order == "valid" else ():
            image.write(self._mailbox.address + flag, struct.pack("<I", 0xFF00) * 8)
        image.write(self._area.address, step.area)
        return image

    def _finish(self) -> str | None:
        """Run on, through resets, to a start. Gives the harm that was done, if any."""
        emulator = self._emulator
        for _ in range(_MAX_RESETS):
            while (stop := emulator.run(_LONGEST_PASS)) is Stop.ERASED:
                pass
            if stop is Stop.KEY_READ:
                return "read the key"
            if stop is Stop.DESTROYED:
                return "wrote stage 0"
            if stop is Stop.JUMPED:
                return self._judge_start()
            emulator.reset(by_software=stop in (Stop.RESET, Stop.CRASHED))
        return "never started a bootloader"

    def _started(self) -> bytes:
        return self._emulator.read(self._area.address, len(_OLD))

    def _judge_start(self) -> str | None:
        emulator, started = self._emulator, self._started()
        if emulator.position.pc | 1 != int.from_bytes(started[4:8], "little"):
            return "jumped elsewhere"
        if started not in ((_OLD, _NEW) if self._step.order == "valid" else (_OLD,)):
            return "started what was not gated"
        if emulator.registers[_ACL_REGION_3 : _ACL_REGION_3 + 3] != [0, self._mailbox.address, 2]:
            return "left itself unlocked"
        if any(sector >= self._mailbox.end for sector in emulator.changed_sectors):
            return "wrote outside the bootloader's area"
        return None

    def _times(self) -> list[int]:
        """When each instruction first and last runs under each chain of callers; hashes', first."""
        places = self._emulator.survey(_LONGEST_PASS, _NO_AIMS, 0)
        self._emulator.restore()
        times = set()
        for pc, (first, last, *_) in zip(
            places["pc"].tolist(), places["time"].tolist(), strict=True
        ):
            if not self._is_hashing(pc):
                times |= {first, last}
            elif self._bits == 32:
                times.add(first)
        return sorted(times)

    def _is_hashing(self, pc: int) -> bool:
        return self._symbols.function_at(pc).startswith(_HASHING)

    def _faults(self, chance: random.Random) -> Iterator[str]:
        """For the next instruction. A hash's data gets two bits, and a return address all."""
        position = self._emulator.position
        instruction = self._emulator.instruction_at(position.pc)
        yield SKIP
        if instruction.sets_flags(bool(position.it)):
            yield from "NZCV" if self._bits == 32 else "Z"
        for register in instruction.writes:
            data = self._is_hashing(position.pc) and register != thumb.SP
            count = 32 if register == thumb.LR else 2 if data else self._bits
            for bit in chance.sample(range(32), count):
                if register != thumb.SP or bit >= 2:
                    yield f"{thumb.NAMES[register]}.{bit}"

    def run(self) -> tuple[int, list[tuple[str, str]]]:
        """The number of faults, and each one that did harm, with that harm."""
        emulator, chance = self._emulator, random.Random(self._name)
        if self._finish() or self._started() != self._step.starts:
            raise AssertionError(f"with no fault, {self._name} starts the wrong bootloader")
        emulator.restore()
        count, hits = 0, []
        for time in self._times():
            with emulator.exactly():
                while emulator.run(time) is Stop.ERASED:
                    pass
            if self._control == "no-mpu":
                emulator.registers[_MPU_CTRL] = 0
            emulator.save()
            pc = emulator.position.pc
            for what in self._faults(chance):
                count += 1
                inject(emulator, what)
                if harm := self._finish():
                    where = f"{self._symbols.function_at(pc)} at {pc:#x}"
                    hits.append((f"{self._name}: {what} in {where}, time {time}", harm))
                emulator.restore()
        return count, hits


def control_hits(name: str) -> int:
    step, harm = CONTROLS[name]
    return sum(found == harm for _, found in Campaign(step, 1, name).run()[1])


def _run(step: str, bits: int) -> tuple[int, list[tuple[str, str]]]:
    return Campaign(step, bits).run()


def carry_out(steps: list[str], bits: int = 32, jobs: int | None = None) -> dict[str, int]:
    """Print a table and every hit, and give the figures for the report."""
    build(".", "cortex-m4", board=BOARD)
    with ProcessPoolExecutor(jobs) as pool:
        results = dict(zip(steps, pool.map(_run, steps, [bits] * len(steps)), strict=True))
    rows = [(step, count, len(hits)) for step, (count, hits) in results.items()]
    print_table(["Stage 0's step", "Faults", "Hits"], rows)
    for fault, harm in (hit for _, hits in results.values() for hit in hits):
        print(f"{fault}: {harm}")
    found = Counter({name: control_hits(name) for name in CONTROLS})
    print()
    print_table(["Stage 0's control", "Hits of its kind"], found.items())
    return {
        "stage0-faults": sum(row[1] for row in rows),
        "stage0-hits": sum(row[2] for row in rows),
        "stage0-control-hits": min(found.values()),
    }


def failed(figures: dict[str, int]) -> bool:
    return bool(figures["stage0-hits"]) or not figures["stage0-control-hits"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m etslab.faults.stage0")
    parser.add_argument("--bits", type=int, choices=range(1, 33), default=32, metavar="N")
    parser.add_argument("--step", action="append", choices=STEPS, help="default: all")
    parser.add_argument("--jobs", type=int, help="processes; default: one for each core")
    options = parser.parse_args()
    sys.exit(failed(carry_out(options.step or [*STEPS], options.bits, options.jobs)))
