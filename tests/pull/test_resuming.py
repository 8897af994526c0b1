"""Lost links, resets, power cuts and failing flash."""

import itertools
from dataclasses import replace

import pytest

from etslab.host_device import KIB, Flash
from sign_update.image.firmware import Firmware

FLASHES = {
    "nor": Flash(),
    "ecc": Flash(write_size=32, ecc=True),
    "bytes-erased-to-zero": Flash(write_size=1, erased_value=0),
    "big-sectors": Flash(write_size=8, ecc=True, secondary_sector=16 * KIB),
}


def holds(device, package):
    return device.read("secondary", device.build.update_offset, package.size) == package.data


@pytest.mark.parametrize("reset", [False, True])
def test_a_download_resumes_where_it_stopped(device, site, update, reset):
    site.publish(update)
    first = device.poll(break_after=18_000)
    assert first.result == "link-failed"
    assert first.stored > 10_000
    erases = device.erase_counts("secondary")
    site.ranges()
    if reset:
        device.boot()
        device.start(site.port)
    assert device.poll().result == "ready"
    assert site.ranges() == [update.manifest.size] * reset + [first.stored - 512]
    assert device.erase_counts("secondary") == erases
    assert device.boot().version == "2.0.0+0"


def test_a_link_that_breaks_anywhere(device, site, update):
    site.publish(update)
    blank = device.snapshot()
    total = device.poll().received
    for limit in [*range(0, 600, 37), *range(600, total, 1013), total - 1]:
        device.restore(blank)
        device.start(site.port)
        assert device.poll(break_after=limit).result == "link-failed"
        assert device.poll().result == "ready"
        assert holds(device, update)


def test_it_starts_again_when_the_slot_was_erased(device, site, update):
    site.publish(update)
    device.poll(break_after=18_000)
    device.erase("secondary")
    site.ranges()
    assert device.poll().result == "ready"
    assert site.ranges() == [32]


@pytest.mark.parametrize("version", ["2.0.0", "2.0.1"])
def test_it_starts_again_when_the_release_changed(device, site, product, update, version):
    """With the same version and size, the two have the same header."""
    site.publish(update)
    device.poll(break_after=18_000)
    other = product.update(version, 20_000)
    site.publish(other)
    device.start(site.port)
    assert device.poll().result == "ready"
    assert site.ranges()[-1] == 32
    assert holds(device, other)


def test_damage_behind_the_resume_point_is_caught_by_the_digest(device, site, update):
    site.publish(update)
    device.poll(break_after=18_000)
    device.write("secondary", device.build.update_offset + 2000, b"\xff" * 8)
    assert device.poll()[:2] == ("bad-response", "bad-digest")
    assert device.poll().result == "ready"
    assert holds(device, update)


@pytest.mark.long
@pytest.mark.parametrize("trouble", ["cut_at", "fail_at"])
@pytest.mark.parametrize("flash", FLASHES)
def test_every_flash_operation_torn(make_device, site, product, flash, trouble):
    device = make_device(FLASHES[flash])
    # Its header is partly blank, which the client must not take for the end of a download.
    package = product.seal(replace(product.draft("2.0.0"), firmware=Firmware(b"x", b"\xff" * 1024)))
    site.publish(package)
    blank = device.snapshot()
    for number in itertools.count(1):
        device.restore(blank)
        device.start(site.port)
        result = device.poll(seed=number, fail_count=1, **{trouble: number}).result
        if result == "ready" and device.operations < number:
            break
        if trouble == "cut_at":
            assert result == "power-cut"
            if device.boot().version == "2.0.0+0":  # the request was whole enough
                continue
            device.start(site.port)
        assert "ready" in [device.poll().result for _ in range(3)], number
        assert device.boot().version == "2.0.0+0", number
    assert number > 15


def test_a_torn_write_costs_one_sector(device, site, update):
    site.publish(update)
    stored = device.poll(break_after=22_000).stored
    device.write("secondary", device.build.update_offset + stored + 3, b"\0\0\0")
    site.ranges()
    assert device.poll().result == "ready"
    assert site.ranges()[-1] == stored // 4096 * 4096 - 512


def test_flash_that_stays_broken(device, site, update):
    site.publish(update)
    assert device.poll(fail_at=12, fail_count=1000)[:2] == ("flash-failed", "flash-failed")
    assert device.poll(fail_at=12, fail_count=1, fail_silently=1, seed=3).result != "ready"
    assert device.boot().version == "1.0.0+0"
