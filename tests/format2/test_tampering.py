"""What an outsider can do to a package, or to the choice of one, is refused with the key unread."""

import random

import pytest

from etslab.product import firmware
from support.format2 import (
    COMPRESSED,
    DELTA,
    FULL,
    SHORT_NEW,
    SHORT_OLD,
    SMALL,
    every_payload,
    factory,
    release,
    take,
    verdict,
)
from support.host import product, refusal


@every_payload
def test_every_changed_byte(make_device, number):
    device = make_device(SMALL, image=factory(), target="host")
    made = release(header_size=64, fleet=number == COMPRESSED)
    package, chance, errors = made.sign()[number], random.Random(number), []
    for offset in range(len(package)):
        data = bytearray(package)
        data[offset] ^= chance.choice([1 << chance.randrange(8), chance.randrange(1, 256)])
        errors.append(refusal(device, bytes(data)))
    assert set(errors[32 : len(made.stored[number])]) == {"bad-digest"}
    assert {"bad-header", "bad-tlv", "bad-envelope", "bad-manifest", "bad-signature"} < set(errors)
    take(device, made, number)  # the control


@every_payload
def test_every_changed_bit_of_the_header(device, number):
    package = release().sign()[number]
    for bit in range(32 * 8):
        data = bytearray(package)
        data[bit // 8] ^= 1 << bit % 8
        refusal(device, bytes(data))


@every_payload
def test_a_payload_with_the_envelope_of_another_release(device, number):
    ours, theirs = release(), release()
    size = len(ours.stored[number])
    assert verdict(device, theirs.stored[number] + ours.sign()[number][size:]) == "bad-digest"


@pytest.mark.parametrize(
    "base",
    [SHORT_OLD[:-1], SHORT_OLD + b"\0", SHORT_OLD[:-1] + b"?", b"?" + SHORT_OLD[1:], SHORT_NEW],
    ids=["shorter", "longer", "last byte", "first byte", "the result"],
)
def test_a_wrong_base(make_device, base):
    device, made = make_device(SMALL, image=factory(base)), release()
    assert verdict(device, made.sign()[DELTA]) == "wrong-base"
    take(device, made, COMPRESSED)


def test_the_base_is_the_image_that_runs_now(device):
    later = firmware(200, "later")
    from_old, from_new = (release(later, base, 3) for base in (SHORT_OLD, SHORT_NEW))
    take(device, release(), DELTA)
    assert device.boot().version == "1.0.0+0"
    assert verdict(device, from_new.sign()[DELTA]) == "wrong-base"
    take(device, release(), DELTA, permanent=True)
    assert verdict(device, from_old.sign()[DELTA]) == "wrong-base"
    take(device, from_new, DELTA)


@pytest.mark.parametrize("spoilt", [0x200 + 10, 20, -1], ids=["body", "version", "envelope"])
@pytest.mark.parametrize("mend_with", [FULL, COMPRESSED])
def test_an_image_that_fails_the_gate_is_no_base(device, spoilt, mend_with):
    """Even if its body is the right one."""
    offset = spoilt % factory().size
    device.write("primary", offset, bytes([device.read("primary", offset, 1)[0] ^ 1]))
    made = release()
    device.upload(made.sign()[DELTA])
    run = device.boot()
    assert (run.status != "ok", run.key_reads) == (True, 0)
    assert device.outcome()[::2] == ("refused", "wrong-base")
    take(device, made, mend_with)


def test_another_devices_package(device):
    others = [product("ml-kem-1024").device_key.public]
    assert {verdict(device, data) for data in release(devices=others).sign().values()} == {
        "wrong-recipient"
    }
