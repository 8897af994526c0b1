"""Erases, endurance and the watchdog."""

import itertools

import pytest

from etslab.host_device import KIB, Flash
from support.host import install, product, refusal

# The nRF52840's map.
FLASH = Flash(sector=4 * KIB, slot=376 * KIB, bank=32 * KIB)


@pytest.mark.parametrize(("old", "new"), [(1, 1), (256, 256), (256, 10), (10, 256), (372, 372)])
def test_two_erases_a_sector(make_device, old, new):
    image, update = product().factory(size=old * KIB), product().update("2.0.0", new * KIB)
    device = make_device(FLASH, image=image, target="host")
    sectors = -(-max(image.size, update.size) // FLASH.sector)
    run = install(device, update)
    bank, trailers = FLASH.bank // FLASH.sector, 2
    assert sectors < run.erases <= 2 * sectors + bank + trailers
    revert = device.boot()
    assert revert.erases <= sectors + 1
    assert (run.unfed, revert.unfed) == (0, 0)


def test_the_longest_update_and_its_revert_fit_one_bank(make_device):
    device = make_device(FLASH, image=product().factory(size=372 * KIB), target="host")
    install(device, product().update("2.0.0", 372 * KIB))
    device.boot()
    assert device.erase_counts("state") == [0] * 8 + [1] * 8


@pytest.mark.long
def test_ten_thousand_updates(make_device):
    flash = Flash(sector=1 * KIB, slot=3 * KIB, bank=4 * KIB)
    device = make_device(flash, image=product().factory(size=1), target="host")
    update = product().update("2.0.0", 1).data
    for count in range(10_000):
        device.upload(update)
        assert device.boot(seed=count).log[-2] == "installed 2.0.0+0"
        device.confirm()
    assert device.erase_counts("state") == [5_000] * 8


def test_the_backup_does_not_erase_a_first_sector_that_is_blank(device):
    install(device, product().update("2.0.0"))
    assert device.erase_counts("secondary")[0] == 0
    assert device.boot().version == "1.0.0+0"


@pytest.mark.parametrize("offset", [0, 4095])
def test_the_backup_erases_a_first_sector_that_is_not_blank(make_device, offset):
    device = make_device(image=product().factory(size=5 * KIB))
    device.upload(product().update("2.0.0").data)
    device.write("secondary", offset, b"\xfe")
    assert device.boot().version == "2.0.0+0"
    assert device.erase_counts("secondary")[0] == 1
    assert device.boot().version == "1.0.0+0"


def test_a_resumed_backup_erases_even_what_looks_blank(device):
    device.upload(product().update("2.0.0").data)
    requested, blank = device.snapshot(), device.read("secondary", 0, 4096)
    for cut in itertools.count(1):
        device.restore(requested)
        assert device.boot(cut_at=cut).status == "power-cut"
        if device.read("secondary", 0, 4096) != blank:
            break
    device.write("secondary", 0, blank)  # a write that was cut before any bit showed it
    assert device.boot().version == "2.0.0+0"
    assert device.erase_counts("secondary")[0] == 1


def test_the_first_backup_after_a_refusal_erases_too(device):
    refusal(device, product().update("0.9.0").data)
    install(device, product().update("2.0.0"))
    assert device.erase_counts("secondary")[0] == 1
