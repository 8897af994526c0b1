"""Erases, endurance and the watchdog."""

import pytest

from etslab.host_device import KIB, Flash
from support.host import install, product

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


def test_ten_thousand_updates(make_device):
    flash = Flash(sector=1 * KIB, slot=3 * KIB, bank=3 * KIB)
    device = make_device(flash, image=product().factory(size=1), target="host")
    update = product().update("2.0.0", 1).data
    for count in range(10_000):
        device.upload(update)
        assert device.boot(seed=count).log[-2] == "installed 2.0.0+0"
        device.confirm()
    assert device.erase_counts("state") == [5_000] * 6
