"""The campaign's emulator against Unicorn, and its replays of calls against exact runs."""

import itertools
import random

import pytest
from unicorn import UC_ARCH_ARM, UC_MODE_THUMB, Uc, arm_const

from etslab.faults import thumb
from etslab.faults.campaign import Campaign, Walk
from etslab.faults.device import LONGEST_BOOT, bare_metal
from etslab.faults.emulator import Stop
from etslab.faults.faults import Coverage, inject
from etslab.faults.thumb import Kind
from sign_update.image.memory import Memory
from sign_update.sim.machine import REGISTERS, Machine
from sign_update.sim.session import power_up

EDGES = (0, 1, 31, 32, 33, 255, 0x8000, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF)
FLAGS = range(thumb.NEGATIVE, thumb.OVERFLOW + 1)


@pytest.fixture(scope="module")
def install():
    return Campaign(bare_metal(), "install", Coverage(sites=0.1))


@pytest.mark.parametrize(
    ("signature", "scenario"), [("ml-dsa-65", "delta"), ("falcon-1024", "old-release")]
)
def test_a_boot_ends_as_under_unicorn(signature, scenario):
    walk = Walk(bare_metal(signature), scenario)
    ours = walk.emulator
    theirs = Machine(walk.device.board, Memory([(0, ours.flash.tobytes())]), counting=False)
    theirs.ram[0][:] = ours.ram
    drawn = itertools.count(1)
    theirs.entropy = lambda _: bytes([ours.entropy_byte(next(drawn))])
    report = power_up(theirs)

    while (stop := ours.run(LONGEST_BOOT)) is Stop.ERASED:
        pass
    assert stop is Stop.JUMPED
    assert ours.console.decode().splitlines() == report.log
    assert ours.flash == theirs.flash.read(0, len(ours.flash))
    assert ours.ram == theirs.ram[0][:]
    assert [*ours.registers[: thumb.PC], ours.position.pc] == [*theirs.registers.values()]
    assert ours.key_locked == theirs.key_locked


def test_each_instruction_computes_as_under_unicorn(install):
    """A fault brings values that no boot has. Loads and stores are left to the test above."""
    ours, chance = Walk(bare_metal(), "old-image").emulator, random.Random(0)
    theirs = Uc(UC_ARCH_ARM, UC_MODE_THUMB)
    theirs.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
    theirs.mem_map(0, len(ours.flash))
    theirs.mem_write(0, ours.flash.tobytes())
    numbers = [*REGISTERS.values(), arm_const.UC_ARM_REG_APSR_NZCV]

    walks = install.walk, Walk(bare_metal(), "delta")
    pcs = {pc for walk in walks for pc in walk.places["pc"].tolist()}
    executed = {ours.instruction_at(pc).text: pc for pc in pcs}
    branches = (Kind.BRANCH, Kind.BRANCH_IF_ZERO)
    compared = 0
    for text, pc in executed.items():
        operation = ours.instruction_at(pc).operation
        computes = Kind.AND <= operation.kind <= Kind.RBIT and operation.d not in (13, 15, 22, 23)
        if not (computes or operation.kind in branches):
            continue
        for _ in range(3):
            values = [
                chance.choice([chance.choice(EDGES), chance.getrandbits(32)]) for _ in range(15)
            ]
            values[thumb.SP] &= ~3
            flags = chance.getrandbits(4)
            ours.registers[: thumb.PC] = values
            ours.registers[FLAGS.start : FLAGS.stop] = [flags >> bit & 1 for bit in (3, 2, 1, 0)]
            ours.jump(pc)
            ours.run(ours.position.time + 1)
            theirs.reg_write_batch(list(zip(numbers, [*values, pc | 1, flags << 28], strict=True)))
            theirs.emu_start(pc | 1, 0xFFFF_FFFF, count=1)

            *registers, status = theirs.reg_read_batch(numbers)
            assert [*ours.registers[: thumb.PC], ours.position.pc] == registers, text
            assert [ours.registers[at] for at in FLAGS] == [
                status >> bit & 1 for bit in (31, 30, 29, 28)
            ], text
            compared += 1
    assert compared > 3000


def test_replaying_calls_changes_no_bit_of_the_result(install):
    walk, emulator = install.walk, install.walk.emulator

    def end_of(fault):
        inject(emulator, fault.what)
        ending = walk.judge.finish(), emulator.state
        emulator.restore()
        return ending

    endings, quick, exact = set(), 0, 0
    for fault in itertools.islice(install.faults(), 0, None, 300):
        end_of(fault), end_of(fault)  # so that the calls after this very fault are remembered
        before = emulator.interpreted
        replayed = end_of(fault)
        between = emulator.interpreted
        with emulator.exactly():
            assert end_of(fault) == replayed, fault
        quick, exact = quick + between - before, exact + emulator.interpreted - between
        endings.add(replayed[0].log)
    assert len(endings) >= 3
    assert exact > 10 * quick


def test_a_skip_in_an_it_block_leaves_the_other_conditions(install):
    emulator = Walk(bare_metal(), "old-image").emulator
    executed = map(int, install.walk.places["pc"])
    pc = next(at for at in executed if emulator.read(at, 2) == bytes.fromhex("0cbf"))  # ite eq
    emulator.jump(pc)
    emulator.run(1)
    conditions = []
    while emulator.position.it:
        conditions.append(emulator.position.it >> 4)
        emulator.skip()
    assert conditions == [0, 1]  # eq, ne
