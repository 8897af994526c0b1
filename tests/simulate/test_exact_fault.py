"""Faults that gain something only with data made for them, which the campaign lacks.

Each changes something that both passes of the gate share: the hash of the body, the history, or
what was found of the update. The first release, where it has the same code, is the control.
"""

from array import array

import pytest
from unicorn import UC_HOOK_CODE

from etslab.released import RELEASED
from sign_update.sim import application
from sign_update.sim.stop import Stop
from support.emulated import BuiltProduct
from support.released import released  # noqa: F401

GENUINE, FORGED = 0x1BADB002, 0x1BADB003
FIRST_ROUND_CONSTANTS = bytes.fromhex("982f8a4291443771")


@pytest.fixture(scope="module")
def first_release(released):  # noqa: F811
    product = BuiltProduct()
    product.folder = released.build(".", "cortex-m4", board="nrf52840dk")
    return product


with_control = pytest.mark.parametrize("released", RELEASED[:1], ids=["first"], indirect=True)


def run_with_one_change(product, machine, old, new, code_size):
    """Replace `old` the first time that a register holds it, so far into the kernel."""
    symbols, hooks = product.symbols, []
    kernel = symbols.get("ets_sha256_blocks_echo", symbols["ets_sha256_blocks"]) & ~1

    def change(uc, *_):
        names = [name for name, value in machine.registers.items() if value == old]
        if names and hooks:
            machine.set_register(names[0], new)
            uc.hook_del(hooks.pop())

    hooks.append(machine.uc.hook_add(UC_HOOK_CODE, change, None, kernel, kernel + code_size))
    stop = machine.run()
    assert not hooks, "the fault was never made"
    return stop


def flip_a_wrong_bit_back(product, offset):
    body = product.example.ljust(8172, b"\0")
    machine = product.device(
        body[:offset] + GENUINE.to_bytes(4, "little") + body[offset + 4 :]
    ).machine
    address = product.board.areas["primary"].address + 0x200 + offset
    machine.flash.overwrite(address, FORGED.to_bytes(4, "little"))
    return run_with_one_change(product, machine, FORGED, GENUINE, code_size=80)


def take_the_constants_from_the_slot(product):
    """The right constants stand in for ones that steer the hash to a genuine image's digest."""
    machine = product.device().machine
    bootloader = machine.flash.read(0, product.board.areas["bootloader"].size)
    table = bootloader.index(FIRST_ROUND_CONSTANTS)
    machine.flash.overwrite(table ^ 1 << 18, bootloader[table : table + 256])
    return run_with_one_change(product, machine, table, table ^ 1 << 18, code_size=600)


@with_control
@pytest.mark.parametrize("offset", [7168, 8128], ids=["a whole block", "the last block"])
def test_a_wrong_bit_that_is_flipped_back_as_it_is_loaded(nrf, first_release, offset):
    assert flip_a_wrong_bit_back(nrf, offset) is Stop.IDLE
    assert flip_a_wrong_bit_back(first_release, offset) is Stop.JUMP


@with_control
def test_round_constants_one_flipped_bit_away(nrf, first_release):
    assert take_the_constants_from_the_slot(nrf) is Stop.FAULT
    assert take_the_constants_from_the_slot(first_release) is Stop.JUMP


def boot_with_an_argument_moved(product, machine, function, move):
    """`move` gets the registers at the function's first call, and changes an argument."""
    product.pause_at(machine, function)
    move(machine.registers, product.board.ram[0].stop - 1024)
    return machine.run()


def test_a_history_that_an_outsider_made_up_boots_no_old_release(nrf):
    machine = nrf.device().machine
    old = nrf.release("0.5.0", encrypted=False)
    machine.flash.overwrite(nrf.board.areas["primary"].address, old)

    def to_an_empty_history(registers, spare):
        checksum = 0x2D96B3C5 * 3**16 % 2**32
        machine.uc.mem_write(spare, checksum.to_bytes(4, "little") + bytes(1020))
        machine.set_register("r3", spare)

    assert boot_with_an_argument_moved(nrf, machine, "ets_gate", to_an_empty_history) is Stop.RESET
    assert (
        "etsboot: postponed: fault-detected" in machine.log
    )  # and not rollback: the passes agreed


def test_findings_that_an_outsider_made_up_commit_no_marks(nrf):
    machine = nrf.device().machine
    application.upload(nrf.board, machine.flash, nrf.release("2.0.0"), permanent=True)

    def to_a_higher_sequence_number(registers, spare):
        # By whole numbers, since zeros and then a digest's first byte can spell it too.
        findings = array("Q", machine.uc.mem_read(registers["r3"], 512))
        assert findings.count(2 << 56) == 1
        findings[findings.index(2 << 56)] = 2**64 - 1
        machine.uc.mem_write(spare, findings.tobytes())
        machine.set_register("r3", spare)

    stop = boot_with_an_argument_moved(
        nrf, machine, "ets_gate_installed", to_a_higher_sequence_number
    )
    assert (stop, machine.log[-2]) == (Stop.RESET, "etsboot: postponed: fault-detected")
