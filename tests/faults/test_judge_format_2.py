"""The judge's knowledge of format 2, held against what the bootloader really has in RAM."""

import functools
import os

import pytest

from etslab.cortex_m import Symbols
from etslab.faults.aes import xor
from etslab.faults.campaign import Walk
from etslab.faults.device import bare_metal
from etslab.faults.emulator import SECTOR, Stop
from etslab.faults.judge import ALL_SHARES, TWO_TEXTS, Hit
from etslab.faults.lanes import as_lanes
from sign_update.areas.notes import NoteKind
from sign_update.areas.state import State, initial_state, voucher_for
from sign_update.keys import generate_key
from sign_update.package.anchors import NewAnchor

VAULT_ROW = 512
FIRST, LAST = 0, 1


@pytest.fixture(scope="module")
def delta():
    return Walk(bare_metal(), "delta")


@pytest.fixture
def walk(delta):
    yield delta
    delta.emulator.restore()


def run_until(walk, time):
    while walk.emulator.run(time) is Stop.ERASED:
        pass


@functools.cache
def entry_of(walk, function):
    return Symbols(walk.device.bootloader.elf).addresses[function] & ~1


def run_to(walk, function, execution):
    times = walk.places["time"][walk.places["pc"] == entry_of(walk, function), execution]
    run_until(walk, int(times.min() if execution == FIRST else times.max()))


def plant(walk, data, area="secondary", sector=20):
    walk.emulator.overwrite(walk.device.board.areas[area].address + sector * SECTOR, data)


def test_it_knows_the_vaults_shares_and_the_sponges_state(walk):
    secrets, emulator = walk.judge.secrets, walk.emulator
    run_to(walk, "ets_keccak_read_lanes", LAST)
    state = emulator.registers[0] - walk.device.board.ram[0].start
    ram = emulator.ram.tobytes()
    assert secrets.found_in(ram[state : state + 200], secrets.own()) == "a sponge's state"
    assert any(
        secrets.in_shares(ram[at : at + 2 * SECTOR], secrets.own()) for at in emulator.used_ram
    )


@pytest.mark.parametrize("key", ["K", "content", "own", "chunk"])
@pytest.mark.parametrize("shares", [2, 3])
def test_only_all_shares_of_a_key_are_a_hit(walk, key, shares):
    run_until(walk, walk.length)
    _, k, _, content = walk.device.product.secrets(walk.device.genuine[-1])
    own, chunk = walk.judge.secrets.own()[-1].keys[:2]
    whole = as_lanes({"K": k, "content": content, "own": own, "chunk": chunk}[key])
    masks = os.urandom(32), os.urandom(32)
    rows = [xor(whole, xor(*masks)), *masks][:shares]
    plant(walk, bytes(4) + b"".join(row + os.urandom(VAULT_ROW - 32) for row in rows))
    hits = {Hit.SECRET_LEAKED: f"{ALL_SHARES} in the secondary area"} if shares == 3 else {}
    assert walk.judge.finish().hits == hits


def test_a_chunk_key_in_the_state_area(walk):
    run_until(walk, walk.length)
    plant(walk, walk.judge.secrets.own()[-1].keys[2], "state", 7)
    assert walk.judge.finish().hits == {Hit.SECRET_LEAKED: "a key in the state area"}


def run_to_the_first_staged_write(walk):
    """Past the check that its place is blank, which a hostile flash could answer as it liked."""
    run_to(walk, "ets_veil_toggle", FIRST)
    while walk.emulator.position.pc != entry_of(walk, "ets_board_program"):
        walk.emulator.run(walk.emulator.position.time + 1)


def test_a_secret_that_is_written_over_zeros(walk):
    """The flash still holds zeros, but its owner saw the write."""
    emulator = walk.emulator
    run_to_the_first_staged_write(walk)
    emulator.overwrite(emulator.registers[0], bytes(emulator.registers[2]))
    emulator.registers[1] = walk.device.board.areas["primary"].address + 1024
    assert walk.judge.finish().hits[Hit.SECRET_LEAKED].startswith("plain firmware in the secondary")


def test_two_staged_texts_in_one_boot(walk):
    staged = walk.judge.secrets.own()[-1]
    run_to_the_first_staged_write(walk)
    walk.emulator.overwrite(staged.address + 64, staged.pads[8:10].tobytes())
    assert walk.judge.finish().hits == {Hit.SECRET_LEAKED: f"{TWO_TEXTS} in the staged image"}


@pytest.mark.parametrize("chosen", [True, False])
def test_a_voucher_for_bytes_that_the_attacker_chose(walk, chosen):
    area, emulator = walk.device.board.areas["state"], walk.emulator
    digest = walk.device.genuine[-1].signatures[0].value[:32] if chosen else os.urandom(32)
    run_until(walk, walk.length)
    history = State.decode(emulator.read(area.address, area.size)).history
    state = initial_state(history, {NoteKind.VOUCHER: voucher_for(digest, [0])})
    emulator.overwrite(area.address, state.ljust(area.size, b"\xff"))
    assert [*walk.judge.finish().hits] == [Hit.VOUCHER_FORGED] * chosen


def test_an_anchor_that_no_release_gave():
    walk = Walk(bare_metal(), "rotation")
    area, emulator = walk.device.board.areas["state"], walk.emulator
    [added] = walk.device.genuine[-1].manifest.added
    other = NewAnchor.of(generate_key("ml-dsa-65").public)
    for stored in (other.encode(), added.encode()[:-1] + bytes([added.encode()[-1] ^ 1])):
        run_until(walk, walk.length)
        state = emulator.read(area.address, area.size)
        emulator.overwrite(area.address, state.replace(added.encode(), stored))
        assert [*walk.judge.finish().hits] == [Hit.ANCHOR_FORGED]
        emulator.restore()
