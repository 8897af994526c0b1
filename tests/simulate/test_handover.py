"""One skipped instruction or flipped register bit, between the return of ets_boot() and the jump.

By default each instruction is skipped at its first execution, and a fifth of them get one flip.
ETS_HANDOVER_FLIPS=N adds the second and last executions, and tries N of the 480 flips at each.
"""

import os
import random
from collections import Counter
from contextlib import contextmanager
from typing import NamedTuple

import pytest
from unicorn import UC_HOOK_CODE

from sign_update.sim.machine import REGISTERS
from sign_update.sim.stop import Stop

FLIPS = [(name, 1 << bit) for name in REGISTERS if name != "pc" for bit in range(32)]
THOROUGH = int(os.environ.get("ETS_HANDOVER_FLIPS", "0"))
SECRET = b"a secret on the stack"
NOPS = {2: b"\x00\xbf", 4: b"\xaf\xf3\x00\x80"}
ETS_OK, NO_WRITE = 0x5AC3A53C, 2


class Point(NamedTuple):
    """One execution of an instruction. Unicorn cannot stop within an IT block, so `group` is the
    whole block if there is one, and the point lies in the `visit`th execution of the group."""

    address: int
    size: int
    group: range
    visit: int


class Handover:
    """A machine paused just after ets_boot(), with a secret planted throughout its free RAM."""

    def __init__(self, product, *, forged):
        self.board, self.forged = product.board, forged
        self.entry = int.from_bytes(product.example[4:8], "little") - 1
        self.machine = machine = product.device(counting=True).machine
        if forged:
            machine.flash.overwrite(self.board.areas["primary"].address + 0x300, b"evil")
        product.pause_at(machine, "ets_boot")
        assert self.run_to(machine.registers["lr"] - 1) is Stop.PAUSED
        for offset in range(0x4000, machine.registers["sp"] - self.board.ram[0].start - 32, 64):
            machine.ram[0][offset : offset + len(SECRET)] = SECRET
        self.start = machine.snapshot()

    @contextmanager
    def hook(self, span, action):
        uc = self.machine.uc
        handle = uc.hook_add(UC_HOOK_CODE, action, None, span.start, span.stop - 1)
        uc.ctl_remove_cache(span.start, span.stop)
        yield
        uc.hook_del(handle)
        uc.ctl_remove_cache(span.start, span.stop)

    def run_to(self, address, visit=1):
        visits = iter(range(1, visit + 1))
        with self.hook(
            range(address, address + 2), lambda uc, *_: next(visits) == visit and uc.emu_stop()
        ):
            return self.machine.run(limit=20_000_000)

    def patch(self, address, code):
        self.machine.flash.overwrite(address, code)
        self.machine.uc.ctl_remove_cache(address, address + len(code))

    def group_at(self, address, size):
        low, high = self.machine.flash.read(address, 2)
        mask, end = low & 0xF if high == 0xBF else 0, address + size
        while mask & 0xF:
            end += 4 if self.machine.flash.read(end + 1, 1)[0] >= 0xE8 else 2
            mask <<= 1
        return range(address, end)

    def points(self):
        trace, visits, executions, group = [], Counter(), {}, range(0)
        self.machine.restore(self.start)
        code = range(self.board.areas["bootloader"].end)
        with self.hook(code, lambda _, address, size, __: trace.append((address, size))):
            assert self.machine.run() is (Stop.IDLE if self.forged else Stop.JUMP)
        for address, size in trace:
            if address not in group[1:]:
                group = self.group_at(address, size)
                visits[group] += 1
            executions.setdefault(address, []).append(Point(address, size, group, visits[group]))
        chosen = (lambda seen: [*seen[:2], seen[-1]]) if THOROUGH else (lambda seen: seen[:1])
        return list(dict.fromkeys(point for seen in executions.values() for point in chosen(seen)))

    def reach(self, point):
        self.machine.restore(self.start)
        assert self.run_to(point.group.start, point.visit) is Stop.PAUSED

    def skip(self, point):
        self.reach(point)
        original = self.machine.flash.read(point.address, point.size)
        self.patch(point.address, NOPS[point.size])
        stop = self.run_to(point.group.stop)
        self.patch(point.address, original)
        return self.judge(self.machine.run(limit=200_000) if stop is Stop.PAUSED else stop)

    def flip(self, point, name, bit):
        self.reach(point)
        self.machine.set_register(name, self.machine.registers[name] ^ bit)
        return self.judge(self.machine.run(limit=200_000))

    def judge(self, stop):
        machine = self.machine
        if stop is not Stop.JUMP:
            return "stopped"
        if self.forged or machine.pc != self.entry:
            return "HARM: foreign code"
        if machine.ram[0].find(SECRET) >= 0:
            return "HARM: secret in RAM"
        if not machine.key_locked:
            return "HARM: key readable"
        unwritable = [span for span, bars in machine.chip.locks if bars & NO_WRITE]
        for name in ("bootloader", "identity", "key", "state"):
            area = self.board.areas[name]
            if range(area.address, area.end) not in unwritable:
                return f"HARM: {name} writable"
        return "booted"


@pytest.mark.long
@pytest.mark.parametrize("forged", [False, True], ids=["genuine", "forged"])
def test_no_single_fault_does_harm(nrf, forged):
    handover, generator = Handover(nrf, forged=forged), random.Random(1)
    results = {}
    for number, point in enumerate(handover.points()):
        results[hex(point.address), point.visit, "skip"] = handover.skip(point)
        for flip in generator.sample(FLIPS, THOROUGH or number % 5 == 0):
            results[hex(point.address), point.visit, flip] = handover.flip(point, *flip)
    print(Counter(results.values()))
    assert {fault: harm for fault, harm in results.items() if "HARM" in harm} == {}
    assert set(results.values()) == ({"stopped"} if forged else {"stopped", "booted"})


def test_no_flip_selects_another_entry_of_the_vector_table(nrf):
    handover = Handover(nrf, forged=False)
    code = range(nrf.symbols["ets_handover"] - 1, nrf.symbols["ets_wipe_ram_and_halt"] - 1)
    points = [point for point in handover.points() if point.address in code]
    results = {handover.flip(at, name, 8) for at in points for name in ("r0", "r1", "r10", "r11")}
    assert results == {"stopped", "booted"}


def test_the_control_without_the_check_of_the_lock_one_skip_does_harm(nrf):
    handover = Handover(nrf, forged=False)
    machine = handover.machine
    lock, check = (nrf.symbols[name] - 1 for name in ("ets_board_lock", "ets_board_check_lock"))
    points = [point for point in handover.points() if lock <= point.address < lock + 64]

    def approve(*_):
        machine.set_register("r0", ETS_OK)
        machine.set_register("pc", machine.registers["lr"])

    with handover.hook(range(check, check + 2), approve):
        assert any("HARM" in handover.skip(point) for point in points)
