"""Install, confirm and revert, when nothing goes wrong with the flash."""

import pytest

from etslab.host_device import KIB, Flash
from support.host import holds, install, product, refusal

MAGIC = bytes.fromhex("77c295f360d2ef7f3552500f2cb67980")
WIDE_MAGIC = bytes.fromhex("2de15d29410b8d77679c110f1f8a")


def trailer(device, slot):
    """What MCUboot's boot_read_swap_state() would find: magic, copy_done and image_ok."""
    align = max(8, device.flash.write_size)
    magic = MAGIC if align == 8 else align.to_bytes(2, "little") + WIDE_MAGIC
    states = {magic: "good", b"\1": "set"}
    offsets = [(-16, 16), (-max(16, align) - 2 * align, 1), (-max(16, align) - align, 1)]
    fields = [device.read(slot, offset, size) for offset, size in offsets]
    blank = [set(field) == {device.flash.erased_value} for field in fields]
    return tuple("unset" if b else states.get(f, "bad") for f, b in zip(fields, blank, strict=True))


def of_size(version, size):
    return product().update(version, size - (product().update(version, 300).size - 300))


def test_a_boot_with_nothing_to_do_writes_nothing(device):
    run = device.boot()
    assert (run.status, run.version, run.operations, run.key_reads) == ("ok", "1.0.0+0", 0, 0)
    assert device.outcome() == ("none", "0.0.0+0", "ok")
    assert not device.on_trial()
    assert device.confirm()[0] == "ok"


def test_trial_then_confirm(device):
    run = install(device, product().update("2.1.300+70000"))
    events = ["verified V", "decapsulated", "installed V", "booting V"]
    assert run.log == [event.replace("V", "2.1.300+70000") for event in events]
    assert device.outcome() == ("installed", "2.1.300+70000", "ok")
    assert device.on_trial()
    device.confirm()
    assert not device.on_trial()
    run = device.boot()
    writes = 2  # the budget's note, and the record
    assert (run.version, run.operations, run.key_reads) == ("2.1.300+70000", writes, 0)
    assert device.outcome() == ("confirmed", "2.1.300+70000", "ok")
    assert device.boot().operations == 0


def test_trial_then_revert(make_device):
    old = product().factory()
    device = make_device(image=old)
    install(device, product().update("2.0.0"))
    assert device.boot().version == "1.0.0+0"
    assert holds(device, old)
    assert device.outcome() == ("reverted", "2.0.0+0", "not-confirmed")
    install(device, product().update("1.0.1"))  # the floor has not risen


@pytest.mark.parametrize("size", [1, 15, 16, 17, 3583, 3584, 3585, 4095, 4096, 4097])
def test_body_sizes(device, size):
    first = product().update("2.0.0", size)
    install(device, first, permanent=True)
    install(device, product().update("3.0.0", 5000))
    device.boot()
    assert holds(device, first)


@pytest.mark.parametrize("header_size", [32, 33, 0x400, 5000])
def test_header_sizes(device, header_size):
    first = product().seal(product().draft("2.0.0", header_size=header_size))
    install(device, first, permanent=True)
    install(device, product().update("3.0.0"))
    device.boot()
    assert holds(device, first)


@pytest.mark.parametrize("erased_value", [0xFF, 0x00])
@pytest.mark.parametrize("write_size", [1, 2, 4, 8, 16, 32])
def test_the_trailers_say_what_mcuboot_would(make_device, write_size, erased_value):
    old = product().factory()
    device = make_device(Flash(write_size, erased_value, ecc=True), image=old)
    blank = ("unset", "unset", "unset")

    device.upload(product().update("2.0.0").data)
    assert trailer(device, "secondary") == ("good", "unset", "unset")
    assert device.boot().worn_writes == 0
    assert (trailer(device, "primary"), trailer(device, "secondary")) == (
        ("good", "set", "unset"),
        blank,
    )
    backup = device.read("secondary", 0, old.size)
    assert backup.startswith(old.header)
    assert backup.endswith(old.tlv_area)

    assert device.boot().worn_writes == 0
    assert (trailer(device, "primary"), trailer(device, "secondary")) == (
        ("good", "set", "set"),
        blank,
    )

    refusal(device, b"junk")
    assert trailer(device, "secondary") == blank

    install(device, product().update("2.0.0"), permanent=True)
    assert (trailer(device, "primary"), trailer(device, "secondary")) == (
        ("good", "set", "set"),
        blank,
    )


@pytest.mark.parametrize(("primary", "secondary"), [(4096, 4096), (512, 8192), (8192, 512)])
def test_the_largest_package_and_one_byte_more(make_device, primary, secondary):
    device = make_device(Flash(sector=primary, secondary_sector=secondary))
    limit = device.build.max_package
    assert refusal(device, of_size("2.0.0", limit + 1).data) == "too-large"
    largest = of_size("2.0.0", limit)
    install(device, largest, permanent=True)
    install(device, of_size("3.0.0", limit))
    device.boot()
    assert holds(device, largest)


def test_an_envelope_too_large_for_the_state_area(make_device):
    device = make_device(Flash(sector=1 * KIB, bank=2 * KIB))
    assert refusal(device, product().update("2.0.0").data) == "too-large"
    assert device.check_update().status == "too-large"


def test_a_confirmation_commits_before_the_next_update_is_judged(device):
    install(device, product().update("3.0.0"))
    device.confirm()
    assert refusal(device, product().update("2.0.0").data) == "rollback"


def test_no_update_is_taken_during_a_trial(device):
    install(device, product().update("2.0.0"))
    assert device.request().status == "on-trial"
    device.write("secondary", -16, MAGIC)
    assert device.boot().version == "1.0.0+0"
    assert device.outcome() == ("reverted", "2.0.0+0", "not-confirmed")
    assert device.boot().operations == 0


def test_a_stored_package_waits_for_its_request(device):
    device.store(product().update("2.0.0").data)
    assert device.boot()[:2] == ("ok", "1.0.0+0")


def test_an_invalid_primary_slot_is_replaced_for_good(device):
    device.write("primary", 600, b"damage")
    assert device.boot()[0] == "bad-digest"
    device.store(product().update("2.0.0").data)
    assert device.boot().version == "2.0.0+0"
    assert not device.on_trial()
    assert device.boot().version == "2.0.0+0"


def test_forged_trailers_cause_no_revert(make_device):
    device = make_device(image=product().factory(size=9000))
    install(device, product().update("2.0.0"))
    device.confirm()
    device.boot()
    device.write("primary", -24, b"\xff")  # as in a trial
    assert device.boot().operations == 0
    device.write("secondary", -32, b"\1" + b"\xff" * 15 + MAGIC)  # MCUboot's mark of a revert
    run = device.boot()
    assert (run.version, run.key_reads) == ("2.0.0+0", 0)


def test_overwrite_only_gives_up_a_trial_that_it_finds(make_device):
    swapping, overwriting = make_device(), make_device(mode="overwrite")
    install(swapping, product().update("2.0.0"))
    overwriting.restore(swapping.snapshot())
    assert overwriting.boot().version == "2.0.0+0"
    assert overwriting.outcome() == ("refused", "2.0.0+0", "bad-backup")
    install(overwriting, product().update("1.5.0"))  # no mark rose for 2.0.0


def test_overwrite_only(make_device):
    device = make_device(mode="overwrite")
    run = install(device, product().update("2.0.0", 9000))
    assert not device.on_trial()
    assert device.erase_counts("secondary") == [0] * 8 + [1]
    assert run.key_reads > 0
    assert run.log.count("decapsulated") == 1
    assert device.boot().version == "2.0.0+0"
    assert refusal(device, product().update("1.5.0").data) == "rollback"
