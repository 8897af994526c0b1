"""A device with a second image, a radio's, and a bootloader that can be replaced."""

import itertools
import subprocess
from dataclasses import replace

import pytest

from etslab.host_bootloader import bootloader
from etslab.host_device import BOOTLOADER, Flash
from etslab.product import edited, firmware, with_patches
from sign_update.factory.provisioning import area_contents
from sign_update.fleet.release import FleetRelease
from sign_update.fleet.signing import write_release
from sign_update.fleet.site import publish, read_index
from sign_update.package import Patch
from sign_update.trust import signing
from support import fleet

RADIO = 1
OLD = ("1.0.0+0", "1.0.0+0")


@pytest.fixture(scope="module")
def product(product):
    return replace(product, format=2)


@pytest.fixture
def device(make_device, product):
    radio = product.draft("1.0.0", target=RADIO).package()
    return make_device(Flash(images=2, bootloader=4096), others=[radio])


@pytest.fixture
def offer(product, site, tmp_path):
    """Publishes plans as a set, for two devices. Gives their folders on the site."""
    keys = tmp_path / "keys.pem"
    keys.write_bytes(product.device_key.public.pem() + fleet.device(0).public.pem())
    folders = (tmp_path / f"release-{number}" for number in itertools.count())

    def offer(*plans, keys=keys, **options):
        releases = [next(folders) for _ in plans]
        for plan, release in zip(plans, releases, strict=True):
            write_release(plan, keys, release)
        publish(releases, site.folder, **options)
        return [site.folder / "releases" / FleetRelease(each).id.hex() for each in releases]

    return offer


def app(product, version="2.0.0", **options):
    return product.draft(version, 6000, **options)


def radio(product, version="5.0.0", **options):
    return product.draft(version, 6000, target=RADIO, **options)


def loader(product, device, version):
    body = bootloader(device.build, version)
    return product.draft(version, body=body, target=BOOTLOADER)


def reset(device, site):
    """Gives the versions of the two images."""
    assert device.power_on().status == "ok"
    device.start(site.port)
    return device.image(0), device.image(RADIO)


def fetched(site, folder):
    return sum(folder.name in line for line in site.log)


def test_a_set_is_installed_together_and_by_deltas(device, site, offer, product):
    old = firmware(1000, "1.0.0")
    plans = [app(product, body=edited(old), needs={RADIO: "5.0.0"}), radio(product, body=old[::2])]
    offer(*(with_patches(plan, old) for plan in plans), packed=True)
    poll = device.poll()
    assert (poll.result, poll.version, poll.target) == ("ready", "2.0.0+0", 0)
    assert sum("patch-1" in line for line in site.log) == 2
    assert sum("records-0" in line for line in site.log) == 2
    assert reset(device, site) == ("2.0.0+0", "5.0.0+0")
    assert device.poll().result == "on-trial"
    device.confirm()
    assert device.poll().result == "up-to-date"
    assert reset(device, site) == ("2.0.0+0", "5.0.0+0")


def test_nothing_is_requested_until_all_of_a_set_is_held(device, site, offer, product):
    _, radios = offer(app(product), radio(product))
    blank = device.snapshot()
    total = device.poll().received
    for limit in [*range(0, total, 2503), total - 1]:
        device.restore(blank)
        device.start(site.port)
        assert device.poll(break_after=limit).result == "link-failed"
        assert reset(device, site) == OLD
        site.log.clear()
        assert device.poll().result == "ready"
    assert fetched(site, radios) == 1  # its record, to learn that the set is ours
    assert reset(device, site) == ("2.0.0+0", "5.0.0+0")


@pytest.mark.parametrize("member", [0, RADIO])
@pytest.mark.parametrize("lost", ["package", "record"])
def test_a_set_that_lacks_a_file_is_never_half_installed(
    device, site, offer, product, member, lost
):
    folder = offer(app(product), radio(product))[member]
    next(folder.rglob(lost if lost == "package" else product.device_key.public.kid.hex())).unlink()
    assert {device.poll().result for _ in range(3)} <= {"bad-response", "no-release"}
    assert reset(device, site) == OLD


def test_a_power_cut_between_the_requests(device, site, offer, product):
    offer(app(product, needs={RADIO: "5.0.0"}), radio(product, needs={0: "2.0.0"}))
    blank = device.snapshot()
    device.poll()
    last = device.operations
    outcomes = set()
    for cut, seed in itertools.product((last - 1, last), range(3)):
        device.restore(blank)
        device.start(site.port)
        assert device.poll(cut_at=cut, seed=seed).result == "power-cut"
        versions = reset(device, site)
        if versions == OLD:  # else the torn request was whole enough
            outcomes.add(device.outcome(RADIO)[2])
            assert "ready" in [device.poll().result for _ in range(3)]
            versions = reset(device, site)
        assert versions == ("2.0.0+0", "5.0.0+0")
    assert "unmet-dependency" in outcomes


def test_a_set_has_one_share(device, site, offer, product):
    results = set()
    blank = device.snapshot()
    while len(results) < 2:  # each release has its own order
        device.restore(blank)
        device.start(site.port)
        offer(app(product), radio(product), percent=5000, packed=True, keep=False)
        ours = read_index(site.folder)[0].share.includes(product.device_key.public.kid)
        results.add(device.poll().result)
        assert reset(device, site) == (("2.0.0+0", "5.0.0+0") if ours else OLD)
    assert results == {"ready", "no-release"}


def test_an_application_waits_for_the_radio_that_it_needs(device, site, offer, product):
    [folder] = offer(app(product, needs={RADIO: "5.0.0"}))
    assert {device.poll()[:2] for _ in range(2)} == {("refused", "unmet-dependency")}
    assert reset(device, site) == OLD
    assert device.outcome()[0] == "none"

    offer(radio(product))
    poll = device.poll()
    assert (poll.result, poll.version, poll.target) == ("ready", "5.0.0+0", RADIO)
    assert reset(device, site) == ("1.0.0+0", "5.0.0+0")
    assert device.poll().result == "on-trial"
    device.confirm()
    site.log.clear()
    assert device.poll().result == "ready"
    assert fetched(site, folder) == 1  # its record
    assert reset(device, site) == ("2.0.0+0", "5.0.0+0")


def test_a_reverted_set_is_tried_again_with_a_new_member(device, site, offer, product):
    offer(app(product), radio(product))
    device.poll()
    assert [reset(device, site), reset(device, site)] == [("2.0.0+0", "5.0.0+0"), OLD]
    assert {device.poll()[:2] for _ in range(3)} == {("failed-before", "not-confirmed")}
    offer(radio(product, "5.0.1"))
    assert device.poll().result == "ready"
    assert reset(device, site) == ("2.0.0+0", "5.0.1+0")


def test_a_set_that_one_member_spoils_is_not_tried_for_the_others_sake(
    device, site, offer, product, monkeypatch
):
    """The radio's body decrypts to other firmware, which shows only after the swaps."""
    plans, encrypt = [app(product), radio(product)], signing.apply_cipher

    def spoil(key, iv, header, plain):
        return encrypt(key, iv, header, plain[::-1] if plain == plans[1].firmware.body else plain)

    monkeypatch.setattr(signing, "apply_cipher", spoil)
    offer(*plans)
    assert device.poll().result == "ready"
    assert reset(device, site) == OLD
    assert device.outcome() == ("reverted", "2.0.0+0", "other-image-failed")
    assert {device.poll()[:2] for _ in range(3)} == {("failed-before", "bad-digest")}
    offer(app(product), radio(product, "5.0.1"))
    assert device.poll().result == "ready"


def test_one_members_bad_patch_costs_only_its_full_image(device, site, offer, product):
    apps, _ = offer(app(product), replace(radio(product), patches=[Patch(b"\xfe" * 40)]))
    assert device.poll().result == "ready"
    assert reset(device, site) == OLD
    assert device.outcome(RADIO)[2] == "bad-patch"
    site.log.clear()
    assert device.poll().result == "ready"
    assert fetched(site, apps) == 0
    assert reset(device, site) == ("2.0.0+0", "5.0.0+0")


def test_a_release_that_the_index_gives_the_wrong_target(device, site, offer, product):
    offer(radio(product))
    index = bytearray((site.folder / "index.v2").read_bytes())
    for target in (0, BOOTLOADER):
        index[12 + 4] = target
        (site.folder / "index.v2").write_bytes(index)
        assert device.poll()[:2] == ("refused", "wrong-target")
    assert not any(device.erase_counts("secondary"))


def test_a_set_with_an_image_that_the_device_lacks_is_skipped(
    device, make_device, site, offer, product
):
    offer(app(product, "1.5.0"))
    offer(app(product), radio(product), product.draft("1.0.0", target=2), keep=True)
    for each in (device, make_device()):
        assert each.poll()[:4] == ("ready", "ok", 206, "1.5.0+0")
    assert reset(device, site) == ("1.5.0+0", "1.0.0+0")


def test_the_bootloader_goes_first_and_alone(device, site, offer, product):
    offer(loader(product, device, "3.0.0"))
    [apps] = offer(app(product))
    poll = device.poll()
    assert (poll.result, poll.version, poll.target) == ("ready", "3.0.0+0", BOOTLOADER)
    assert not any(f"{apps.name}/package" in line for line in site.log)
    assert reset(device, site) == OLD
    assert device.image(BOOTLOADER) == "3.0.0+0"
    assert device.poll().result == "ready"
    assert reset(device, site) == ("2.0.0+0", "1.0.0+0")
    device.confirm()
    offer(loader(product, device, "2.5.0"))
    assert device.poll().result == "up-to-date"


@pytest.mark.parametrize("error", ["bootloader-hung", "unsuitable-bootloader"])
def test_a_bootloader_that_failed_does_not_hold_up_the_rest(device, site, offer, product, error):
    plan = loader(product, device, "3.0.0")
    if error == "unsuitable-bootloader":
        plan = product.draft("3.0.0", target=BOOTLOADER)
    offer(plan)
    assert device.poll().result == "ready"
    device.power_on(hangs=plan.firmware.body)
    device.start(site.port)
    assert {device.poll()[:2] for _ in range(3)} == {("failed-before", error)}
    offer(app(product))
    assert device.poll().result == "ready"
    assert reset(device, site) == ("2.0.0+0", "1.0.0+0")


def test_a_build_for_one_image_calls_none_of_this(device, make_device):
    def calls_it(device):
        [code] = device.program.parent.rglob("pull.c.o")
        return b"ets_poll_every_target" in subprocess.check_output(["nm", code])

    assert (calls_it(device), calls_it(make_device())) == (True, False)


def test_a_device_that_was_made_without_a_stage_0_passes_over_a_bootloader(device, offer, product):
    without = replace(device.build, replaceable=None, mailbox=None)
    contents = area_contents(without, product.identity, product.factory(), product.device_key)
    device.erase("state")
    device.write("state", 0, contents["state"])
    offer(loader(product, device, "3.0.0"))
    offer(app(product))
    poll = device.poll()
    assert (poll.result, poll.target) == ("ready", 0)
