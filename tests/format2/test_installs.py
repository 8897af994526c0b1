"""The device installs the model's packages: each payload, on each kind of flash."""

from dataclasses import replace

import pytest

from etslab.build import build
from etslab.host_device import KIB, PROJECT, Flash
from etslab.product import KeyedProduct
from support.format2 import (
    COMPRESSED,
    DELTA,
    FULL,
    NEW,
    OLD,
    ROOMY,
    SHORT_NEW,
    SHORT_OLD,
    SMALL,
    every_payload,
    factory,
    release,
    take,
    verdict,
)
from support.host import holds, install, product

GEOMETRIES = {
    "512-byte": replace(ROOMY, sector=512, write_size=1),
    "2 KiB with ECC": replace(ROOMY, sector=2 * KIB, write_size=8, ecc=True),
    "4 KiB": ROOMY,
    "larger secondary": Flash(sector=KIB, secondary_sector=16 * KIB, slot=80 * KIB),
    "larger primary": Flash(sector=16 * KIB, secondary_sector=2 * KIB, slot=64 * KIB),
    "erased to 0": replace(ROOMY, erased_value=0, write_size=32, ecc=True),
    "small state": replace(ROOMY, sector=KIB, bank=4 * KIB),
}


def runs(device, image):
    return device.boot().status == "ok" and device.read("primary", 0, len(image)) == image


def revert_confirm_and_replace(device, first, number):
    take(device, release(NEW, OLD, of=device.product), number)
    assert device.on_trial()
    assert runs(device, first.data)
    assert device.outcome() == ("reverted", "2.0.0+0", "not-confirmed")

    second = take(device, release(NEW, OLD, of=device.product), number)
    device.confirm()
    assert runs(device, second)
    assert device.outcome() == ("confirmed", "2.0.0+0", "ok")

    # This time the image to go back to is one that the device put together.
    take(device, release(OLD, NEW, 3, of=device.product), number)
    assert runs(device, second)

    third = take(device, release(OLD, NEW, 3, of=device.product), number, permanent=True)
    assert not device.on_trial()
    assert runs(device, third)
    assert device.boot().operations == 0


@every_payload
@pytest.mark.parametrize("flash", GEOMETRIES.values(), ids=GEOMETRIES)
def test_trials_and_permanent_installs(make_device, flash, number):
    image = factory(OLD)
    revert_confirm_and_replace(make_device(flash, image=image, target="host"), image, number)


@every_payload
def test_the_same_without_a_key(make_device, number):
    keyless = product("none")
    image = factory(OLD, of=keyless)
    revert_confirm_and_replace(make_device(ROOMY, of=keyless, image=image), image, number)


@every_payload
def test_overwrite_only(make_device, number):
    device = make_device(ROOMY, image=factory(OLD), mode="overwrite")
    for made in [release(NEW, OLD), release(OLD, NEW, 3)]:
        image = take(device, made, number)
        assert not device.on_trial()
        assert runs(device, image)


@every_payload
@pytest.mark.parametrize(
    ("header_size", "size"),
    [
        (32, 1),
        (33, 30),
        (32, 32),
        (63, 961),
        (0x200, 3583),
        (0x200, 3584),
        (0x200, 3585),
        (4097, 9),
    ],
)
def test_sizes_around_a_block_a_sector_and_a_chunk(device, number, header_size, size):
    body = (SHORT_NEW * 11)[:size]
    image = take(device, release(body, header_size=header_size), number, permanent=True)
    take(device, release(SHORT_OLD, body, 3), number)
    assert runs(device, image)


@every_payload
def test_the_formats_take_turns(make_device, number):
    """Each is the other's backup, and a delta's base may have come in format 1."""
    first = product().seal(product().draft("1.0.0", body=SHORT_OLD))
    device = make_device(SMALL, image=product().factory("0.9.0"))
    install(device, first, permanent=True)
    take(device, release(), number)
    assert device.boot().version == "1.0.0+0"
    assert holds(device, first)

    second = take(device, release(), number, permanent=True)
    assert verdict(device, first.data) == "rollback"
    install(device, product().update("3.0.0"))
    assert runs(device, second)
    install(device, product().update("3.0.0"), permanent=True)
    assert verdict(device, release().sign()[number]) == "rollback"


@every_payload
def test_a_fleets_package(device, number):
    others = [KeyedProduct.make().device_key.public for _ in range(4)]
    made = release(devices=[*others, product().device_key.public], fleet=True)
    assert verdict(device, made.sign(3)[number]) == "wrong-recipient"
    made.records.reverse()
    take(device, made, number)
    assert device.boot().version == "1.0.0+0"


def built_with(**options):
    return build(PROJECT, "host", signature="falcon-512", shares=2, **options) / "host-device"


@pytest.mark.long
def test_a_build_without_format_1_or_deltas(make_device):
    old = product().factory()
    device = make_device(SMALL, image=old, program=built_with(formats=2, deltas=0))
    assert verdict(device, product().update("2.0.0").data) == "unsupported-format"
    made = release(base=old.body)
    for number in (COMPRESSED, DELTA):
        assert verdict(device, made.sign()[number]) == "unsupported-payload"
    take(device, made, FULL)
    assert runs(device, old.data)


def test_a_build_without_format_2(make_device):
    keyless = product("none")
    device = make_device(SMALL, of=keyless, program=built_with(formats=1, kem="none"))
    for data in release(of=keyless).sign().values():
        assert verdict(device, data) == "format-too-new"
    install(device, keyless.update("2.0.0"))
