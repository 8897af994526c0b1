"""Format 2: which payload the client takes, and what it falls back on."""

import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from etslab.build import build
from etslab.fleet_client import Nginx, nginx_program
from etslab.host_device import KIB, Flash, build_device
from etslab.product import KeyedProduct, edited, firmware, with_patches
from sign_update.fleet.plain import write_plain_release
from sign_update.fleet.release import FleetRelease
from sign_update.fleet.signing import write_release
from sign_update.fleet.site import publish, read_index
from sign_update.package import Patch
from sign_update.package.payload import base_digest
from support.fleet import serving
from support.fleet_site import ScriptedServer, response
from support.needs import require

OLD = firmware(1000, "1.0.0")  # what every device runs
NEW = edited(OLD) + bytes(12_000)


@pytest.fixture(scope="module")
def plan(product):
    """Patch 1 is the compressed image, 2 another firmware's delta, and 3 ours."""
    return with_patches(product.draft("2.0.0", body=NEW), None, NEW[:-1], OLD)


@pytest.fixture
def offer(product, site, tmp_path):
    """Publishes a plan for the product's device, and gives the release's folder on the site."""
    (tmp_path / "device.pub").write_bytes(product.device_key.public.pem())

    def offer(plan, **options):
        folder = tmp_path / f"release-{len(list(tmp_path.glob('release-*')))}"
        write_release(plan, tmp_path / "device.pub", folder)
        publish(folder, site.folder, **options)
        return site.folder / "releases" / FleetRelease(folder).id.hex()

    return offer


def payloads(site):
    """The files whose payloads were asked for, since the last call."""
    lines, site.log[:] = [line.split() for line in site.log if "bytes=32-" in line], []
    return [words[2].rpartition("/")[2] for words in lines]


def installs(device, body=NEW):
    assert device.boot().version == "2.0.0+0"
    return device.read("primary", 0x200, len(body)) == body


def reset(device, site):
    version = device.boot().version
    device.start(site.port)
    return version


def test_the_smallest_payload_that_suits(device, site, offer, plan):
    sizes = [len(patch.data) for patch in plan.patches]
    assert sizes[1] < sizes[2] < sizes[0] < len(NEW)
    blank = device.snapshot()
    for patches, taken in [(3, "patch-3"), (2, "patch-1"), (0, "package")]:
        offer(replace(plan, patches=plan.patches[:patches]))
        device.restore(blank)
        device.start(site.port)
        assert (device.poll().result, payloads(site)) == ("ready", [taken])
        assert installs(device)
    device.confirm()
    device.start(site.port)
    assert device.poll().result == "up-to-date"


def test_a_patch_that_does_not_fit_beside_its_result_is_passed_over(make_device, site, offer, plan):
    device = make_device(Flash(slot=20 * KIB))
    offer(plan)
    assert (device.poll().result, payloads(site)) == ("ready", ["package"])
    assert installs(device)


def test_a_patch_is_resumed(device, site, offer, plan):
    offer(plan)
    blank = device.snapshot()
    total = device.poll().received
    for limit in range(total - 1, total - 1500, -271):
        device.restore(blank)
        device.start(site.port)
        assert device.poll(break_after=limit).result == "link-failed"
        device.start(site.port)
        assert device.poll().result == "ready"
        assert "package" not in payloads(site)
    assert installs(device)


@pytest.mark.parametrize("fault", ["missing", "short", "changed"])
def test_a_bad_patch_on_the_server_costs_no_poll(device, site, offer, plan, fault):
    path = offer(plan) / "patch-3"
    data = path.read_bytes()
    path.write_bytes(data[:-5] if fault == "short" else data[:-1] + bytes([data[-1] ^ 1]))
    if fault == "missing":
        path.unlink()
    assert (device.poll().result, payloads(site)) == ("ready", ["patch-3", "patch-3", "package"])
    assert installs(device)


def test_the_full_image_is_finished_although_every_poll_follows_a_reset(device, site, offer, plan):
    (offer(plan) / "patch-3").unlink()
    results = []
    while "ready" not in results and len(results) < 8:
        device.start(site.port)
        results.append(device.poll(break_after=12_000).result)
    assert (results[0], results[-1]) == ("link-failed", "ready")
    assert payloads(site).count("package") == 1
    assert installs(device)


def test_a_busy_server_is_no_reason_to_fetch_more(device, site, offer, plan):
    offer(plan)
    server = ScriptedServer(
        site.folder, intercept=lambda to: "patch" in to and response(b"", "503 ")
    )
    with serving(server) as port:
        device.start(port)
        assert {device.poll()[:3] for _ in range(3)} == {("bad-response", "ok", 503)}
        server.intercept = lambda to: None
        assert device.poll().stored < len(NEW)
    assert installs(device)


def test_a_patch_that_the_bootloader_refuses(device, site, offer, plan):
    offer(replace(plan, patches=[Patch(b"\xff" * 40, base_digest(OLD))]))
    assert (device.poll().result, payloads(site)) == ("ready", ["patch-1"])
    assert reset(device, site) == "1.0.0+0"
    assert device.outcome() == ("refused", "2.0.0+0", "bad-patch")
    assert device.poll(break_after=12_000).result == "link-failed"
    reset(device, site)
    assert (device.poll().result, payloads(site)) == ("ready", ["package"])
    assert installs(device)

    assert reset(device, site) == "1.0.0+0"  # never confirmed
    assert (device.poll()[:2], payloads(site)) == (("failed-before", "not-confirmed"), [])


def test_a_delta_that_is_published_alone(device, site, product):
    draft = product.draft("2.0.0", body=NEW)
    site.publish(product.patch(draft, NEW[:-1]))
    assert device.poll()[:2] == ("refused", "wrong-base")
    assert not any(device.erase_counts("secondary"))

    blank = device.snapshot()
    site.publish(product.seal(replace(draft, format=2, patches=[Patch(b"\xff" * 40)], full=False)))
    assert device.poll().result == "ready"
    reset(device, site)
    assert {device.poll()[:2] for _ in range(3)} == {("failed-before", "bad-patch")}

    device.restore(blank)
    site.publish(product.patch(draft, OLD))
    assert device.poll().result == "ready"
    assert installs(device)


def test_a_plain_release(make_device, site, plan, tmp_path):
    keyless = KeyedProduct(plan.signers, None)
    device = make_device(product=keyless, mode="overwrite")
    write_plain_release(plan, tmp_path / "plain")
    publish(tmp_path / "plain", site.folder)
    assert (device.poll().result, payloads(site)) == ("ready", ["patch-3"])
    assert installs(device)


@pytest.fixture(scope="module")
def format_1_build():
    options = {"signature": "ml-dsa-65", "shares": 2, "formats": 1}
    return build("tests/pull/native", "sanitized", **options)


@pytest.fixture
def mixed(make_device, format_1_build, tmp_path):
    """Makes a device of which one program, the bootloader or the application, lacks format 2."""

    def mixed(lacking):
        for name in ("host-device", "pull-device"):
            usual = build_device("sanitized", project="tests/pull/native")
            (tmp_path / name).symlink_to((format_1_build if name == lacking else usual) / name)
        return make_device(program=tmp_path / "host-device")

    return mixed


@pytest.mark.long
def test_a_bootloader_without_format_2(mixed, site, offer, plan):
    device = mixed("host-device")
    first = replace(plan, format=1, patches=[])
    offer(replace(first, version=first.version._replace(major=0)))  # no use to it
    offer(plan, keep=True)
    assert device.poll().result == "ready"
    assert reset(device, site) == "1.0.0+0"
    assert {device.poll()[:2] for _ in range(4)} == {("failed-before", "format-too-new")}

    offer(first)
    offer(plan, keep=True)
    assert [each.format for each in read_index(site.folder)] == [2, 1]
    assert device.poll().result == "ready"
    assert installs(device)
    device.confirm()
    device.start(site.port)
    assert device.poll().result == "up-to-date"


@pytest.mark.long
def test_two_releases_that_fail_in_turn_wait_for_an_interval(mixed, site, offer, plan, product):
    """Each one's outcome takes the place of the other's."""
    device = mixed("host-device")
    offer(product.draft("1.5.0"))
    offer(plan, keep=True)
    for _ in range(2):
        assert device.poll().version == "2.0.0+0"
        assert reset(device, site) == "1.0.0+0"
        assert device.poll()[:2] == ("failed-before", "format-too-new")
        assert device.poll().result == "ready"
        assert [reset(device, site), reset(device, site)] == ["1.5.0+0", "1.0.0+0"]


def test_a_forged_format_cannot_block_a_version(device, site, offer, plan, product):
    forged = bytearray(product.update("2.0.0").data)
    forged[28] = 9
    device.upload(bytes(forged))
    device.boot()
    offer(plan)
    assert device.poll()[:2] == ("failed-before", "format-too-new")
    assert device.poll().result == "ready"
    assert installs(device)


@pytest.mark.long
def test_a_client_without_format_2(mixed, site, offer, plan, format_1_build):
    def links_patches(folder):
        [code] = folder.rglob("download.c.o")
        return b"ets_choose_payload" in subprocess.check_output(["nm", code])

    assert links_patches(build_device("sanitized", project="tests/pull/native"))
    assert not links_patches(format_1_build)
    device = mixed("pull-device")
    offer(plan)
    assert device.poll()[:2] == ("refused", "format-too-new")
    offer(replace(plan, format=1, patches=[]), packed=True)
    offer(plan, keep=True)
    assert (device.poll().result, payloads(site)) == ("ready", ["package"])
    assert installs(device)


@pytest.mark.parametrize("packed", [False, True])
def test_a_delta_costs_under_2_kib_more(device, site, offer, plan, product, tmp_path, packed):
    """With nginx's headers, and with the last release still on offer."""
    require(nginx_program(), "nginx")
    offer(product.draft("1.0.0"))
    offer(plan, percent=5000, packed=packed)
    package = FleetRelease(Path(tmp_path, "release-1")).package_for(
        product.device_key.public, base=OLD
    )
    with Nginx(tmp_path) as server:
        device.start(server.port)
        poll = device.poll()
    assert (poll.result, poll.stored, poll.connections) == ("ready", package.size, 1)
    print(f"{poll.received - package.size} bytes more")
    assert poll.received - package.size <= 2048
    assert installs(device)
