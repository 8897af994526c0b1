"""Each kind of hit is planted in a device that has just installed an update, and must be found."""

import os
import struct

import pytest

from etslab.faults.aes import round_keys, xor
from etslab.faults.campaign import Campaign, Walk
from etslab.faults.device import bare_metal
from etslab.faults.emulator import SECTOR, Stop
from etslab.faults.faults import Coverage
from etslab.faults.judge import TWO_TEXTS, Hit
from sign_update.areas.state import initial_state
from sign_update.trust.policy import History


@pytest.fixture(scope="module")
def walk():
    return Walk(bare_metal(), "install")


@pytest.fixture
def device(walk):
    """Stopped at the first instruction of the application."""
    assert walk.emulator.run(walk.length) is Stop.JUMPED
    yield walk.device
    walk.emulator.restore()


def secret(device, kind):
    old, new = device.genuine
    content_key = device.product.secrets(new)[3]
    pad = os.urandom(32)
    return {
        "shares": device.emulator.read(device.board.areas["key"].address + 1001, 8),
        "a key": round_keys(content_key)[200:208],
        "plain firmware": device.product.installed(old)[5000:5008],
        "both halves of a key": pad + bytes(96) + xor(pad, content_key),
    }[kind]


@pytest.mark.parametrize("kind", ["shares", "a key", "plain firmware", "both halves of a key"])
@pytest.mark.parametrize("area", ["secondary", "storage"])
def test_a_secret_in_flash(walk, device, kind, area):
    device.emulator.overwrite(device.board.areas[area].address + 7 * SECTOR, secret(device, kind))
    assert walk.judge.finish().hits[Hit.SECRET_LEAKED].startswith(kind)


def test_a_secret_in_a_register(walk, device):
    device.emulator.registers[7] = int.from_bytes(secret(device, "a key")[:4], "little")
    assert "register" in walk.judge.finish().hits[Hit.SECRET_LEAKED]


def test_a_secret_in_ram(walk, device):
    span = slice(2 * SECTOR - 3, 2 * SECTOR + 5)
    device.emulator.ram[span] = secret(device, "shares")
    assert walk.judge.finish().hits == {Hit.SECRET_LEAKED: "shares in RAM"}


def test_a_secret_logged_as_a_version(walk, device):
    secrets = walk.judge.secrets
    line = "etsboot: refused {}.{}.{}+{}".format(*struct.unpack("<BBHI", secret(device, "a key")))
    assert secrets.in_log(line.encode(), secrets.own()) == "a key"


@pytest.mark.parametrize("text", ["zeros", "other firmware", "moved keystream"])
def test_one_keystream_over_two_texts(walk, device, text):
    emulator, backup = device.emulator, device.board.areas["secondary"].address
    old = device.product.installed(device.current)
    here, there = slice(1024, 1040), slice(6000, 6016)
    pads = xor(emulator.read(backup, len(old)), old)
    stored = {
        "zeros": pads[here],
        "other firmware": xor(pads[here], old[there]),
        "moved keystream": xor(pads[there], old[here]),
    }
    emulator.overwrite(backup + here.start, stored[text])
    outcome = walk.judge.finish()
    if text == "moved keystream":
        assert outcome.hits[Hit.SECRET_LEAKED].startswith(TWO_TEXTS)
    else:
        assert outcome.other_texts == [backup]


def test_a_spoiled_backup_is_no_hit(walk, device):
    device.emulator.overwrite(device.board.areas["secondary"].address + 1024, os.urandom(16))
    outcome = walk.judge.finish()
    assert outcome.hits == {}
    assert len(outcome.unexplained) >= 3


def test_a_changed_image(walk, device):
    device.emulator.overwrite(device.board.areas["primary"].address + 9000, b"forged")
    assert [*walk.judge.finish().hits] == [Hit.FORGERY_BOOTED]


def test_a_floor_that_fell(walk, device):
    state = device.board.areas["state"]
    device.emulator.overwrite(state.address, initial_state(History()).ljust(state.size, b"\xff"))
    assert [*walk.judge.finish().hits] == [Hit.FLOOR_FELL]


def test_a_jump_with_the_key_unlocked(walk, device):
    entry = device.emulator.position.pc
    device.emulator.reset()
    device.emulator.jump(entry)
    assert [*walk.judge.finish().hits] == [Hit.KEY_UNLOCKED]


def test_a_run_that_hangs_is_followed_through_the_watchdogs_reset():
    campaign = Campaign(bare_metal(), "confirmation", Coverage(functions="ets_board_start"))
    outcomes = map(campaign.judge, campaign.faults())
    hung = next(outcome for outcome in outcomes if outcome.hung)  # the UART was never started
    assert hung.booted
    assert b"booting 3.0.0" in hung.log


def test_round_keys_are_those_of_the_standard():
    key = bytes.fromhex("603deb1015ca71be2b73aef0857d77811f352c073b6108d72d9810a30914dff4")
    assert round_keys(key)[-16:].hex() == "fe4890d1e6188d0b046df344706c631e"  # FIPS 197, A.3
