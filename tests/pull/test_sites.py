"""The second index: shares, packed releases, and offers that a client does not know."""

import struct
from pathlib import Path

import pytest

from etslab.product import KeyedProduct
from sign_update.fleet.registry import enrol
from sign_update.fleet.release import FleetRelease
from sign_update.fleet.site import read_index
from sign_update.keys import save_private_key
from support import fleet
from support.fleet_site import ScriptedServer, honest, response

COUNT = 6


@pytest.fixture(autouse=True)
def release(product, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_private_key("signer.pem", product.signers[0])
    Path("app.bin").write_bytes(fleet.FIRMWARE)
    fleet.make_registry(COUNT)
    fleet.sign_fleet()


@pytest.fixture
def member(make_device, product):
    return lambda number: make_device(product=KeyedProduct(product.signers, fleet.device(number)))


def asked(site):
    """The last part of each request's path, since the last call."""
    lines, site.log[:] = site.log[:], []
    return [line.split()[2].rpartition("/")[2] for line in lines if " GET " in line]


@pytest.mark.parametrize("packed", ["--packed", "--unpacked"])
def test_the_devices_of_the_share_update_and_the_others_fetch_only_the_index(site, member, packed):
    devices = [member(number) for number in range(COUNT)]
    for percent, count in [(0, 0), (30, 2), (100, COUNT)]:
        fleet.run(f"publish {packed} --percent {percent} release site")
        [offer] = read_index(site.folder)
        ready = 0
        for number, device in enumerate(devices):
            asked(site)
            result = device.poll().result
            ready += result == "ready"
            if not offer.share.includes(fleet.device(number).public.kid):
                assert (result, asked(site)) == ("no-release", ["index.v2"])
        assert ready == count
    assert {device.boot().version for device in devices} == {"2.0.0+0"}


def test_halting_stops_a_download_and_going_on_resumes_it(site, member):
    device = member(0)
    fleet.run("publish release site")
    stored = device.poll(break_after=9000).stored
    fleet.run("publish --percent 0 release site")
    assert device.poll().result == "no-release"
    fleet.run("publish --percent 100 release site")
    site.ranges()
    assert device.poll().result == "ready"
    assert site.ranges() == [stored - 512]


def test_a_packed_record_takes_two_requests_and_a_stranger_one(site, member):
    fleet.run("publish --packed release site")
    assert member(3).poll().result == "ready"
    assert asked(site) == ["index.v2", "directory", "records-0", "package", "package"]
    assert member(COUNT).poll().result == "no-release"
    assert asked(site) == ["index.v2", "directory"]


def test_a_record_in_a_later_file(site, member):
    """The directory is made to say that the device is the 1,000,000th."""
    fleet.run("publish --packed release site")
    [offer] = read_index(site.folder)
    folder, kid = site.folder / "releases" / offer.id.hex(), fleet.device(0).public.kid
    bucket = ((999_999).to_bytes(3, "little") + b"\1" + kid[4:10]).ljust(4 + 6 * offer.bucket_slots)
    (folder / "directory").write_bytes(bucket * offer.buckets)
    record = FleetRelease("release").package_for(fleet.device(0).public).record
    (folder / "records-244").write_bytes(bytes(575 * len(record)) + record)
    assert member(0).poll().result == "ready"

    with fleet.serving(ScriptedServer(site.folder, lambda _, whole, __: response(whole))) as port:
        device = member(0)
        device.start(port)
        poll = device.poll()
    assert poll.result == "bad-response"  # rather than read that far without Range
    assert poll.received < 2000


@pytest.mark.parametrize("name", ["directory", "records-0"])
@pytest.mark.parametrize("damage", [None, b"", b"\xff" * 20_000])
def test_a_damaged_packed_release_is_the_servers_fault(site, member, name, damage):
    fleet.run("publish --packed release site")
    [path] = site.folder.rglob(name)
    if damage is None:
        path.unlink()
    else:
        path.write_bytes(damage)
    device = member(0)
    assert device.poll().result == "bad-response"
    assert not any(device.erase_counts("secondary"))
    fleet.run("publish release site")
    assert device.poll().result == "ready"


def test_late_devices_cost_the_others_nothing(site, member):
    done, halfway, late = member(0), member(1), member(COUNT)
    fleet.run("publish --packed release site")
    done.poll()
    done.boot()
    done.confirm()
    done.start(site.port)
    halfway.poll(break_after=9000)
    assert late.poll().result == "no-release"

    enrol("fleet.db", fleet.device(COUNT).public, "late")
    fleet.sign_fleet("fleet.db", "more", "--except", "release")
    fleet.run("publish more site")
    asked(site)
    assert (done.poll().result, asked(site)) == ("up-to-date", ["index.v2"])
    assert (halfway.poll().result, asked(site)) == ("ready", ["index.v2", "package"])
    assert (late.poll().result, late.boot().version) == ("ready", "2.0.0+0")


def with_entries(site, *entries):
    head = b"ETSP" + struct.pack("<II", 2, len(entries))
    (site.folder / "index.v2").write_bytes(head + b"".join(entries))


def changed(entry, offset, data):
    return entry[:offset] + data + entry[offset + len(data) :]


@pytest.fixture
def entry(site):
    fleet.run("publish --packed release site")
    return (site.folder / "index.v2").read_bytes()[12:]


def test_what_a_client_does_not_know_is_skipped(site, member, entry):
    elsewhere = changed(entry, 6, bytes(16))  # to take this would end the poll
    needs, target, in_a_set = (changed(elsewhere, offset, b"\1") for offset in (3, 4, 5))
    format_3 = changed(elsewhere, 6 + 16 + 28, b"\3")
    longer = changed(entry, 0, struct.pack("<H", 1024)).ljust(1024, b"\xff")
    device = member(0)
    for entries, expected in [
        ([elsewhere, entry], ("bad-response", "ok")),
        ([needs, target, in_a_set], ("no-release", "ok")),
        ([format_3], ("refused", "format-too-new")),
        ([*[needs, target, in_a_set] * 20, format_3, longer], ("ready", "ok")),
    ]:
        with_entries(site, *entries)
        assert device.poll()[:2] == expected


def test_a_malformed_second_index_never_leads_to_the_first(site, member, entry):
    fleet.sign_fleet("fleet.db", "older", version="1.5.0")
    fleet.run("publish older site")
    device = member(0)
    for entries in [
        [entry[:-1]],
        [entry] * 9,
        [changed(entry, 4, b"\1")] * 65,
        [changed(entry, 0, struct.pack("<H", 111))],
        [changed(entry, 0, struct.pack("<H", 1025)) + bytes(1000)],
        [changed(entry, 100, b"\xff" * 4)],
        [changed(entry, 100, struct.pack("<IB", 1 << 22, 255))],
    ]:
        with_entries(site, *entries)
        assert device.poll().result == "bad-response"

    for status, result in [("503 Busy", "bad-response"), ("400 What", "ready")]:
        answer = response(b"", status)
        server = ScriptedServer(
            site.folder, honest, intercept=lambda to, a=answer: "v2" in to and a
        )
        with fleet.serving(server) as port:
            device.start(port)
            assert device.poll().result == result
