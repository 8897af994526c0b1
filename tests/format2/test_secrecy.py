"""What an outsider who reads the secondary slot sees of an install."""

import itertools

import pytest
from Cryptodome.Util.strxor import strxor

from etslab.product import PLAIN_MARK
from support.format2 import (
    DELTA,
    NEW,
    OLD,
    ROOMY,
    SMALL,
    encode,
    every_payload,
    factory,
    release,
)
from support.host import product
from support.model import keys, state
from support.model.release import digest

START = 0x200


def cuts(device):
    """Leaves the device as a cut at each operation of its next boot would, and then uncut."""
    before = device.snapshot()
    for operation in itertools.count(1):
        device.restore(before)
        run = device.boot(cut_at=operation)
        yield
        if run.status != "power-cut":
            return


def ever_shows(device, made, number, needles):
    """Is any of these outside the primary slot, at some moment of an install or its revert?"""
    device.upload(made.sign()[number])
    moments = itertools.chain(cuts(device), cuts(device))
    found = [any(device.holds(x, "secondary", "state") for x in needles) for _ in moments]
    assert device.outcome()[0] == "reverted"
    return any(found)


@every_payload
def test_no_plain_firmware_or_key_is_ever_outside_the_primary_slot(make_device, number):
    made = release()
    secrets = [made.content_key, *made.kem_keys, keys.chunk_key(made.content_key, number, 0)]
    device = make_device(SMALL, image=factory(), target="host")
    assert not ever_shows(device, made, number, [PLAIN_MARK, *secrets])


def test_control_a_device_without_a_key_stages_in_plain(make_device):
    keyless = product("none")
    made = release(of=keyless)
    assert made.body[100:150] not in made.sign()[DELTA] + factory().data
    device = make_device(SMALL, of=keyless, image=factory(of=keyless))
    assert ever_shows(device, made, DELTA, [made.body[100:150]])


def share_bytes(streams):
    """Does a run of 16 bytes occur twice in these, wherever it starts?"""
    runs = [stream[at : at + 16] for stream in streams for at in range(len(stream) - 15)]
    return len(set(runs)) < len(runs)


def payload_streams(made):
    plain = [NEW, encode(NEW), encode(NEW, OLD)]
    return [strxor(made.stored[n][-len(text) :], text) for n, text in enumerate(plain)]


def install_streams(device, made, **troubles):
    """Installs the delta. Gives the keystreams that the staged image and the backup show."""
    package, stride = made.sign()[DELTA], device.flash.sector
    old = device.read("primary", 0, START + len(OLD))
    device.upload(package)
    assert device.boot(**troubles).version == "2.0.0+0"
    # The backup ends before the staged image does, so that only the latter's start is gone.
    staged_at = stride + -(-len(package) // stride) * stride
    left = -(-(len(old) + len(package)) // stride) * stride - staged_at
    staged = device.read("secondary", staged_at + left, len(made.image) - left)
    backup = device.read("secondary", START, len(OLD))
    assert len(staged) > 1000

    nonce, old_digest = state.journal(device.read("state"))
    assert old_digest == digest(old)
    key = keys.install_key(made.kem_keys[0], nonce, old_digest, digest(made.image))
    assert keys.crypt(key, keys.BACKUP, START, backup) == OLD
    assert keys.crypt(key, keys.STAGED, left, staged) == made.image[left:]
    assert device.boot().version == "1.0.0+0"
    return [strxor(staged, made.image[left:]), strxor(backup, OLD)]


@pytest.fixture
def device(make_device):
    return make_device(ROOMY, image=factory(OLD), target="host")


def test_no_keystream_is_used_twice(device):
    made = release(NEW, OLD)
    replays = [install_streams(device, made, seed=seed) for seed in (1, 2)]
    assert not share_bytes([*payload_streams(made), *replays[0], *replays[1]])


def test_control_the_same_nonce_gives_the_same_keystreams(device):
    """They then cover the same bytes again. Another release still gets others."""
    made = release(NEW, OLD)
    first, again, other = (
        install_streams(device, each, seed=1) for each in (made, made, release(NEW, OLD))
    )
    assert share_bytes(first + again)
    assert not share_bytes(first + other)
