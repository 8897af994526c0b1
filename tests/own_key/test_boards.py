"""The bare-metal bootloader makes its key on every board's own map, in the emulator."""

import struct
from hashlib import sha3_512, shake_256

import pytest

from sign_update.areas.key import _secret_vector
from sign_update.errors import SignUpdateError
from sign_update.keys.kem import public_of
from sign_update.layout.board import board_names
from sign_update.sim.session import power_up
from support.emulated import BuiltProduct, EmulatedDevice
from support.own_key import image_of, key_in


def new_device(board):
    product = BuiltProduct(board)
    return product, EmulatedDevice(product.board, image_of(product), counting=False)


def installs(product, device, key):
    report = device.boot(upload=product.release("2.0.0", encrypt_to=key))
    return (report.action, report.version) == ("installed", "2.0.0+0")


def run_to_the_seed(product, device):
    product.pause_at(device.machine, "ets_keygen")
    return device.machine.read_ram(device.machine.registers["r1"], 32)


def secrets_of(seed):
    """Pieces of the seed, of sigma, and of the whole key as the key area would hold it."""
    whole = struct.pack("<768H", *_secret_vector(seed, 3))
    values = seed, sha3_512(seed + b"\3").digest()[32:], whole[:32], whole[-32:]
    return [value[start : start + 8] for value in values for start in range(0, 32, 8)]


@pytest.mark.parametrize("board", board_names())
def test_the_key_works_and_only_its_shares_remain(board):
    product, device = new_device(board)
    seed = run_to_the_seed(product, device)
    report = power_up(device.machine)
    assert (report.outcome, report.error) == ("booted", None)
    key = key_in(device.area("identity"))
    assert key.raw == public_of(key.algorithm, seed + bytes(32))

    flash = product.board.flash
    memories = [device.machine.flash.read(flash.start, len(flash)), *map(bytes, device.machine.ram)]
    assert not [piece for piece in secrets_of(seed) for memory in memories if piece in memory]
    assert device.machine.key_locked == board.startswith("nrf")
    assert device.boot().key_reads == 0
    assert installs(product, device, key)


def test_the_core_wipes_the_secrets_before_the_gate_runs():
    product, device = new_device("nrf52840dk")
    pieces = secrets_of(run_to_the_seed(product, device))
    product.pause_at(device.machine, "ets_inner_product")
    assert all(piece in bytes(device.machine.ram[0]) for piece in pieces)  # the control
    product.pause_at(device.machine, "ets_gate")
    assert not any(piece in bytes(device.machine.ram[0]) for piece in pieces)


def test_the_seed_is_a_hash_of_two_samples():
    product, device = new_device("nrf52840dk")
    seed, drawn = run_to_the_seed(product, device), device.machine.entropy_drawn
    calls = [call for (call,) in struct.iter_unpack("135sx", drawn)]  # the driver drops a byte
    samples = [shake_256(b"".join(half)).digest(64) for half in (calls[:2], calls[2:])]
    assert seed == sha3_512(b"".join(samples)).digest()[:32]


@pytest.mark.long
def test_an_x_wing_key_works():
    product = BuiltProduct(kem="x-wing")
    device = EmulatedDevice(product.board, image_of(product), counting=False)
    device.boot()
    assert installs(product, device, key_in(device.area("identity")))


@pytest.mark.parametrize("board", ["stm32f4_disco", "nucleo_l476rg"])
def test_cuts_in_the_key_and_in_the_first_seal(board):
    """One chip cannot erase its key area, and the other faults at a load of a torn word."""
    product, device = new_device(board)
    writes = new_device(board)[1].boot().flash_ops
    assert device.boot(cut_at=writes // 2).outcome == "power-cut"
    assert (
        device.boot(cut_at=writes - 9 * 32 // product.board.write_size + 1).outcome == "power-cut"
    )
    report = device.boot()
    assert (report.outcome, report.error) == ("booted", None)
    assert installs(product, device, key_in(device.area("identity")))


def test_a_map_without_room_is_refused():
    product = BuiltProduct("stm32f4_disco")
    with pytest.raises(SignUpdateError, match=r"could not make its key again.*prepare fewer"):
        image_of(product, prepared=1)
