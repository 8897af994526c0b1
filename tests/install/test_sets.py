"""Several images, which are installed, tried and reverted as one set."""

import functools
from dataclasses import replace

import pytest

from etslab.host_bootloader import bootloader
from etslab.host_device import BOOTLOADER, KIB, Flash
from etslab.product import KeyedProduct, edited, firmware
from sign_update.layout import area_name
from sign_update.package.payload import Patch
from support.host import EVERYTHING, after_each_cut, boot_with_a_weak_end
from support.long import long

IMAGES = range(3)
ABSENT = "no-package"
EVERYDAY, ROOT = 0, 1
INSTALLING = 2


@functools.cache
def product():
    return KeyedProduct.make("falcon-512", "falcon-512", format=2)


def draft(target, version="2.0.0", **options):
    return product().draft(version, target=target, **options)


def release(target, version="2.0.0", **options):
    return product().seal(draft(target, version, **options))


@pytest.fixture(params=["host", long("sanitized")])
def device(request, make_device):
    """Images 0 and 1 are at 1.0.0, and image 2 is absent."""
    other = draft(1, "1.0.0").package()
    return make_device(EVERYTHING, of=product(), others=[other], target=request.param)


def versions(device):
    return [device.image(image).removesuffix(".0.0+0") for image in IMAGES]


def offer(device, *packages, permanent=False):
    for package in packages:
        device.upload(package.data, target=package.manifest.target, permanent=permanent)


def boot(device):
    run = device.power_on()
    assert run.status == "ok", run.log
    return run


def keep(device, *packages):
    offer(device, *packages)
    boot(device)
    assert device.confirm().status == "ok"
    boot(device)
    for package in packages:
        assert device.outcome(package.manifest.target) == ("confirmed", str(package.version), "ok")


def refusals(device, *packages):
    """Boots what must be refused before a key or a primary slot is touched. Gives why, by image."""
    slots = [area_name("primary", image) for image in IMAGES]
    before = list(map(device.read, slots))
    offer(device, *packages)
    run = boot(device)
    assert run.key_reads == 0, run.log
    assert list(map(device.read, slots)) == before
    assert boot(device).operations == 0
    outcomes = {image: device.outcome(image) for image in IMAGES}
    return {image: why for image, (action, _, why) in outcomes.items() if action == "refused"}


def spoil(device, area, offset):
    device.write(area, offset, bytes([device.read(area, offset, 1)[0] ^ 1]))


def test_three_images_are_installed_and_confirmed_as_one(device):
    offer(device, release(0, needs={1: "2", 2: "2"}), release(1, needs={0: "2"}), release(2))
    assert [line for line in boot(device).log if "installed" in line] == [
        "installed 2.0.0+0",
        "installed 2.0.0+0 (image 1)",
        "installed 2.0.0+0 (image 2)",
    ]
    assert device.on_trial()
    device.confirm()
    boot(device)
    assert versions(device) == ["2", "2", "2"]
    assert [device.outcome(image)[0] for image in IMAGES] == ["confirmed"] * 3
    assert boot(device).operations == 0


def test_a_set_that_is_not_confirmed_is_reverted_and_a_first_image_goes(device):
    offer(device, *map(release, IMAGES))
    boot(device)
    assert versions(device) == ["2", "2", "2"]
    boot(device)
    assert versions(device) == ["1", "1", ABSENT]
    assert {device.outcome(image) for image in IMAGES} == {("reverted", "2.0.0+0", "not-confirmed")}
    keep(device, release(1, "1.5.0"), release(2, "1.5.0"))  # no floor has risen


@pytest.mark.parametrize(("image", "before"), [(1, "1"), (2, ABSENT)])
def test_another_image_alone_has_a_trial_too(device, image, before):
    offer(device, release(image))
    assert boot(device).version == "1.0.0+0"
    assert (versions(device)[image], device.on_trial()) == ("2", True)
    boot(device)
    assert (versions(device)[image], device.on_trial()) == (before, False)
    assert device.outcome() == ("none", "0.0.0+0", "ok")


@pytest.mark.parametrize("members", [(0, 1, 2), (1, 2), (2,)])
def test_a_permanent_request_of_the_first_image_makes_the_set_permanent(device, members):
    offer(device, release(members[0]), permanent=True)
    offer(device, *map(release, members[1:]))
    boot(device)
    assert not device.on_trial()
    assert boot(device).operations == 0
    assert [versions(device)[image] for image in members] == ["2"] * len(members)
    assert refusals(device, release(2, "1.0.0")) == {2: "rollback"}


def test_that_of_a_later_image_does_not(device):
    offer(device, release(0))
    offer(device, release(1), permanent=True)
    boot(device)
    boot(device)
    assert versions(device) == ["1", "1", ABSENT]


@pytest.mark.parametrize("needs", [{1: "1.0.0+1"}, {1: "1.1"}, {2: "0.0.0"}, {3: "0.0.0"}])
def test_an_unmet_dependency_is_refused_by_name(device, needs):
    assert refusals(device, release(0, needs=needs)) == {0: "unmet-dependency"}


@pytest.mark.parametrize("least", ["1.0.0", "0.255.65535+9"])
def test_an_image_that_stays_meets_a_dependency(device, least):
    keep(device, release(0, needs={1: least}))


def test_one_unmet_dependency_refuses_the_whole_set(device):
    assert refusals(device, release(0), release(1, needs={2: "3"}), release(2)) == {
        0: "other-image-failed",
        1: "unmet-dependency",
        2: "other-image-failed",
    }
    assert [device.outcome(image)[1] for image in IMAGES] == ["2.0.0+0"] * 3


def test_the_dependencies_of_an_image_that_stays_must_hold_too(device):
    """A security counter lets a lower version have a higher sequence number."""

    def counted(version, counter):
        return product().seal(replace(draft(2, version), security_counter=counter))

    keep(device, release(0, needs={2: "2"}), counted("2.0.0", 1))
    assert refusals(device, counted("1.9.0", 2)) == {2: "unmet-dependency"}
    keep(device, release(0, "3.0.0"), counted("1.9.0", 2))


def test_an_image_whose_signer_the_set_revokes_meets_no_dependency(device):
    revoking = release(0, by=[ROOT], revoke=[EVERYDAY], needs={1: "1"})
    assert refusals(device, revoking) == {0: "unmet-dependency"}
    independent = release(0, by=[ROOT], revoke=[EVERYDAY])
    assert "untrusted-signer" in refusals(device, independent, release(1)).values()
    keep(device, revoking, release(1, by=[ROOT]))
    assert refusals(device, release(1, "3.0.0")) == {1: "untrusted-signer"}


@pytest.mark.parametrize(("signed_for", "slot"), [(0, 1), (1, 0), (1, 2), (3, 0), (BOOTLOADER, 1)])
def test_an_image_for_another_target_is_refused_by_name(device, signed_for, slot):
    device.upload(release(signed_for, by=[ROOT]).data, target=slot)
    assert refusals(device) == {slot: "wrong-target"}


def test_another_image_does_not_boot_as_the_application(device):
    device.write("primary", 0, device.read("primary1"))
    assert device.power_on().status == "wrong-target"


def test_a_changed_member_refuses_the_whole_set(device):
    offer(device, release(0), release(1))
    spoil(device, "secondary1", device.build.update_offset + 600)
    assert refusals(device) == {0: "other-image-failed", 1: "bad-digest"}


def test_each_image_has_its_own_floor(device):
    keep(device, release(1, "5.0.0"))
    keep(device, release(0, "2.0.0"), release(2, "0.1.0"))
    assert refusals(device, release(0, "3.0.0"), release(1, "4.0.0")) == {
        0: "other-image-failed",
        1: "rollback",
    }


def test_a_thiefs_floor_on_another_image_goes_once_their_revocation_is_confirmed(device):
    keep(device, release(1, "200.0.0"))
    keep(device, release(0, by=[ROOT], revoke=[EVERYDAY]))
    keep(device, release(1, by=[ROOT]))


def test_each_image_takes_a_delta_from_its_own_slot(device):
    bases = [firmware(1000, f"base {image}") for image in IMAGES]
    keep(device, *(release(image, body=bases[image]) for image in IMAGES))

    def delta(image, base):
        return product().patch(draft(image, "3.0.0", body=edited(bases[image])), bases[base])

    assert refusals(device, delta(1, 0)) == {1: "wrong-base"}
    deltas = [delta(image, image) for image in IMAGES]
    offer(device, *deltas)
    boot(device)
    for image, package in enumerate(deltas):
        installed = product().installed(package, bases[image])
        assert device.read(area_name("primary", image)).startswith(installed)
    boot(device)
    assert versions(device) == ["2", "2", "2"]


def test_a_bad_patch_in_the_last_member_leaves_every_primary_slot_untouched(device):
    patches = [Patch.make(firmware(1000, "another"), None, None)]
    offer(device, release(0), product().seal(replace(draft(1), patches=patches, full=False)))
    boot(device)
    assert [device.outcome(image)[2] for image in (0, 1)] == ["other-image-failed", "bad-patch"]
    assert device.erase_counts("primary")[0] == device.erase_counts("primary1")[0] == 0


@pytest.mark.parametrize("slot", ["secondary", "secondary1"])
def test_if_one_backup_is_bad_no_image_goes_back(device, slot):
    offer(device, release(0, needs={1: "2"}), release(1, needs={0: "2"}))
    boot(device)
    spoil(device, slot, 600)
    boot(device)
    assert versions(device) == ["2", "2", ABSENT]
    assert {device.outcome(image) for image in (0, 1)} == {("refused", "2.0.0+0", "bad-backup")}
    assert boot(device).operations == 0
    keep(device, release(0, "1.5.0"), release(1, "1.5.0"))  # no floor has risen


@pytest.mark.parametrize("cut", [1, 2, 3])
def test_a_confirmation_that_fades_leaves_no_mixed_set(device, cut):
    offer(device, release(0), release(1, needs={0: "2"}))
    boot(device)
    assert device.confirm(cut_at=1, fade=True).status == "power-cut"
    device.power_on(cut_at=cut)
    boot(device)
    boot(device)
    assert versions(device) in (["1", "1", ABSENT], ["2", "2", ABSENT])


def test_a_member_that_is_damaged_on_trial_reverts_a_confirmed_set(device):
    offer(device, release(0), release(1))
    boot(device)
    device.confirm()
    spoil(device, "primary1", 600)
    boot(device)
    assert versions(device) == ["1", "1", ABSENT]


def test_a_member_that_changes_during_the_swap_takes_the_others_back(device):
    offer(device, release(0), release(1))
    start, cut = device.snapshot(), 0
    while not device.erase_counts("primary")[0]:
        cut += 1
        device.restore(start)
        assert device.power_on(cut_at=cut).status == "power-cut"
    spoil(device, "secondary1", device.build.update_offset + 600)
    boot(device)
    assert versions(device) == ["1", "1", ABSENT]
    assert [device.outcome(image)[0] for image in (0, 1)] == ["reverted"] * 2


@pytest.mark.parametrize("area", ["primary1", "state1"])
def test_damage_to_another_image_does_not_stop_the_application(device, area):
    device.erase(area)
    assert boot(device).version == "1.0.0+0"
    assert versions(device)[1] != "1"


def test_with_no_application_that_alone_is_installed(device):
    device.erase("primary")
    offer(device, release(0), release(1))
    boot(device)
    assert (versions(device), device.on_trial()) == (["2", "1", ABSENT], False)
    boot(device)
    assert versions(device) == ["2", "2", ABSENT]


def test_other_images_wait_for_a_bootloader(device):
    body = bootloader(device.build, "2.0.0")
    offer(device, release(BOOTLOADER, body=body, by=[ROOT]), release(1))
    log = boot(device).log
    assert log.index("installed 2.0.0+0 (bootloader)") < log.index("verified 2.0.0+0 (image 1)")
    assert versions(device) == ["1", "2", ABSENT]


@pytest.fixture
def dual(make_device):
    other = draft(1, "1.0.0").package()
    return make_device(Flash(bank=8 * KIB, images=2), of=product(), others=[other], target="host")


def test_a_members_weak_journal_leaves_no_brick_and_no_mixed_set(dual):
    offer(dual, release(0, needs={1: "2"}), release(1, needs={0: "2"}))
    start, first = dual.snapshot(), 0
    while dual.stored_state(1).numbers[0] != INSTALLING:
        first += 1
        dual.restore(start)
        dual.boot(cut_at=first, fade=True)
    for cut in after_each_cut(dual, boots=4):
        assert (dual.image(0), dual.image(1)) == ("1.0.0+0", "1.0.0+0"), cut


def test_a_reverts_weak_last_record_leaves_another_image_its_state(dual):
    offer(dual, release(1))
    dual.boot()
    boot_with_a_weak_end(dual)
    offer(dual, release(1, "3.0.0"))
    for cut in after_each_cut(dual):
        assert dual.stored_state(1).status == "ok", cut


def test_another_images_lost_state_is_no_trial(dual):
    dual.erase("state1")
    assert "postponed: bad-state" in boot(dual).log
    assert not dual.on_trial()


def test_an_image_that_a_set_leaves_with_too_few_signers_meets_no_dependency(make_device):
    keyed = KeyedProduct.make(*["falcon-512"] * 4, threshold=2, format=2)
    app, other = (keyed.draft("1.0.0", by=[0, 1], target=target).package() for target in (0, 1))
    device = make_device(EVERYTHING, of=keyed, image=app, others=[other], target="host")
    revoking = keyed.draft("2.0.0", by=[2, 3], revoke=[0], needs={1: "1"})
    assert refusals(device, keyed.seal(revoking)) == {0: "unmet-dependency"}
