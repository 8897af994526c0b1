"""The real core on the host's flash: power cuts, weak writes, failing flash and bad entropy."""

import itertools
import random

import pytest

from etslab.host_device import (
    ENTROPY_ABSENT,
    ENTROPY_REPEATING,
    ENTROPY_STUCK,
    KIB,
    Flash,
    HostDevice,
)
from sign_update.areas.identity import Identity
from support.host import product, refusal
from support.own_key import key_in

FLASHES = {
    "plain": Flash(),
    "ecc": Flash(write_size=32, ecc=True),
    "erases-to-zero": Flash(write_size=8, erased_value=0),
    "shared-sector": Flash(sector=64 * KIB, slot=64 * KIB),
    "shared-sector-ecc": Flash(write_size=8, sector=64 * KIB, slot=64 * KIB, ecc=True),
}
SEAL_WRITES = 9
_seeds = itertools.count(1)


def new_device(flash="plain", target="host"):
    of = product()
    return HostDevice(of, of.factory(), FLASHES[flash], target=target, key_on_device=True)


def boot(device, **troubles):
    """With new entropy, as at any real boot."""
    return device.boot(seed=next(_seeds), **troubles)


def update_for(device, key, version="2.0.0"):
    return device.product.draft(version).package(key).data


def takes_updates_for(device, key):
    device.upload(update_for(device, key))
    return boot(device).version == "2.0.0+0"


def shown_by_a_dump(device):
    made = Identity.decode(device.read("identity")).made_key
    return made.public if made and made.settled else None


def check_recovery(device):
    """Whatever key is shown from now on must stay, and work. Weak bits fade meanwhile."""
    shown = {shown_by_a_dump(device)} - {None}
    for _ in range(3):
        assert boot(device).log == ["booting 1.0.0+0"]
        shown |= {device.public_key(), shown_by_a_dump(device)}
    [key] = shown
    assert takes_updates_for(device, key)


def operations_of_a_boot(device):
    before = device.snapshot()
    count = boot(device).operations
    device.restore(before)
    return range(1, count + 1)


def test_two_devices_from_one_image_take_only_their_own_updates():
    with new_device(target="sanitized") as one, new_device() as other:
        assert one.read("identity") == other.read("identity")
        assert one.public_key() is None
        for device in (one, other):
            assert boot(device).log == ["booting 1.0.0+0"]
            assert key_in(device.read("identity")) == device.public_key()
        assert one.public_key() != other.public_key()
        for device, stranger in ((one, other), (other, one)):
            assert refusal(device, update_for(device, stranger.public_key())) == "wrong-recipient"
            assert takes_updates_for(device, device.public_key())


@pytest.mark.parametrize("flash", FLASHES)
def test_later_boots_neither_read_nor_change_the_key(flash):
    with new_device(flash) as device:
        assert boot(device).key_reads > 0
        run = boot(device)
        assert (run.key_reads, run.operations) == (0, 0)
        erases = device.erase_counts("identity") + device.erase_counts("key")
        assert any(erases) != flash.startswith("shared")


@pytest.mark.parametrize("fade", [0, 1], ids=["torn", "weak"])
@pytest.mark.parametrize("flash", FLASHES)
def test_a_cut_at_any_operation(flash, fade):
    with new_device(flash) as device:
        new = device.snapshot()
        for cut in operations_of_a_boot(device):
            device.restore(new)
            assert boot(device, cut_at=cut, fade=fade).status == "power-cut"
            check_recovery(device)


@pytest.mark.parametrize("flash", ["ecc", "shared-sector"])
def test_a_second_cut_in_the_recovery(flash):
    """After the first operation, the last of the key, and each seal: every one of the next boot."""
    chance = random.Random(flash)
    with new_device(flash) as device:
        new, cuts = device.snapshot(), operations_of_a_boot(device)
        for first in [1, *cuts[-SEAL_WRITES - 1 :]]:
            device.restore(new)
            boot(device, cut_at=first, fade=chance.randrange(2))
            cut_once = device.snapshot()
            for second in operations_of_a_boot(device):
                device.restore(cut_once)
                boot(device, cut_at=second, fade=chance.randrange(2))
                check_recovery(device)


@pytest.mark.parametrize("damage", [b"", b"\xff" * 32], ids=["whole", "damaged"])
def test_a_seal_that_a_torn_erase_has_made_readable(damage):
    """The sector then takes no write, and its public key may have lost bits."""
    with new_device("ecc") as device:
        new = device.snapshot()
        boot(device, cut_at=operations_of_a_boot(device)[-SEAL_WRITES], fade=1)
        sector, key = device.read("identity", -4 * KIB), device.read("key")
        device.restore(new)
        if not damage:
            boot(device, cut_at=1)
        device.write("identity", -4 * KIB, damage + sector[len(damage) :])
        device.write("key", 0, key)
        assert device.public_key() is None
        check_recovery(device)


def test_control_a_key_whose_only_seal_is_weak_is_lost():
    """So the further seals are needed, and a dump with one seal must not show its key."""
    with new_device() as device:
        first_seal = operations_of_a_boot(device)[-SEAL_WRITES]
        boot(device, cut_at=first_seal, fade=1)
        weak = key_in(device.read("identity"))
        assert (weak is None, shown_by_a_dump(device)) == (False, None)
        assert boot(device, cut_at=1).status == "power-cut"
        seals = Identity.decode(device.read("identity")).cells.end(weak.algorithm) - 256
        device.write("identity", seals + 32, b"\xff" * 32)
        boot(device)
        assert device.public_key() not in (None, weak)


def test_control_damaged_shares_take_no_update():
    with new_device() as device:
        boot(device)
        device.write("key", 48, bytes(64))
        assert not takes_updates_for(device, device.public_key())


def test_any_number_of_cuts_where_the_key_can_be_erased():
    with new_device("ecc") as device:
        for cut in operations_of_a_boot(device)[:-SEAL_WRITES]:
            assert boot(device, cut_at=cut).status == "power-cut"
        check_recovery(device)


def test_in_a_shared_sector_each_cut_costs_a_cell():
    with new_device("shared-sector") as device:
        for _ in range(Identity.decode(device.read("identity")).cells.count - 1):
            boot(device, cut_at=3)
        one_left = device.snapshot()
        check_recovery(device)

        device.restore(one_left)
        boot(device, cut_at=3)
        assert boot(device).log == ["postponed: flash-failed", "booting 1.0.0+0"]
        assert device.public_key() is None


@pytest.mark.parametrize("silently", [0, 1])
@pytest.mark.parametrize("flash", ["plain", "shared-sector"])
def test_any_one_operation_may_fail(flash, silently):
    with new_device(flash) as device:
        new = device.snapshot()
        for number in operations_of_a_boot(device):
            device.restore(new)
            assert boot(device, fail_at=number, fail_count=1, fail_silently=silently).status == "ok"
            shown = device.public_key()
            check_recovery(device)
            assert shown in (None, device.public_key())


@pytest.mark.parametrize("entropy", [ENTROPY_STUCK, ENTROPY_REPEATING, ENTROPY_ABSENT])
def test_bad_entropy_leaves_the_flash_alone(entropy):
    with new_device() as device:
        run = boot(device, entropy=entropy)
        assert (run.log, run.operations) == (["postponed: no-entropy", "booting 1.0.0+0"], 0)
        assert device.public_key() is None
        device.upload(update_for(device, device.product.device_key.public))
        assert "refused 2.0.0+0: wrong-recipient" in boot(device, entropy=entropy).log
        check_recovery(device)


def test_failing_reads_do_not_replace_the_key():
    with new_device() as device:
        boot(device)
        key, reads = device.public_key(), boot(device).reads
        for first in range(1, reads + 1):
            assert boot(device, read_fail_at=first, read_fail_count=24).erases == 0
        assert device.public_key() == key


def test_a_stray_erase_of_the_public_key_does_not_replace_the_key():
    with new_device() as device:
        boot(device)
        key = device.read("key")
        device.write("identity", -4 * KIB, b"\xff" * 4 * KIB)
        assert boot(device).log == ["postponed: bad-device-key", "booting 1.0.0+0"]
        assert device.read("key") == key
