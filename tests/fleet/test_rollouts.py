"""Offering a release to a share of its devices, packing it, and adding devices to it."""

import json
import struct
from pathlib import Path

import pytest

from sign_update.fleet import packing
from sign_update.fleet.registry import enrol
from sign_update.fleet.release import FleetRelease
from sign_update.fleet.site import read_index
from sign_update.fleet.store import FolderStore
from support.fleet import SIGN, device, make_registry, refused, run, sign_fleet, tree_of
from support.tool import sign_update

COUNT = 40


@pytest.fixture(autouse=True)
def release(workplace):
    Path("keys.pem").write_bytes(b"".join(device(n).public.pem() for n in range(COUNT)))
    sign_fleet("keys.pem")
    return FleetRelease("release")


def with_records(release):
    """The kids that a client which knows no share would find a record for."""
    folder = Path("site/releases", release.id.hex())
    return {bytes.fromhex(path.name) for path in folder.glob("??/*")}


def offered():
    return [(str(offer.version), offer.percent) for offer in read_index("site")]


def in_first_index():
    return struct.unpack_from("<I", Path("site/index.v1").read_bytes(), 8)[0]


def test_a_share_is_exact_and_only_grows_with_its_percent(release):
    seen = {}
    for percent, count in [("0.01", 1), ("10", 4), ("12.5%", 5), ("99", 40), ("10", 4), ("0", 0)]:
        run(f"publish --percent {percent} release site")
        kids = with_records(release)
        assert len(kids) == count
        assert all(kids <= other or kids >= other for other in seen.values())
        assert seen.setdefault(percent, kids) == kids
        [offer] = read_index("site")
        everyone = (device(number).public.kid for number in range(COUNT))
        assert set(filter(offer.share.includes, everyone)) == kids
        assert in_first_index() == (count > 0)


def test_a_halt_on_a_mistyped_site_draws_a_warning():
    run("publish release site")
    assert "is a new site" in sign_update("publish", "--percent", 0, "release", "stie").stderr
    assert sign_update("publish", "--percent", 10, "release", "site").stderr == ""


def test_others_go_first_in_the_next_release(release):
    firsts = set()
    for name in "abc":
        sign_fleet("keys.pem", name)
        run(f"publish --percent 25 {name} site")
        firsts.add(frozenset(with_records(FleetRelease(name))))
    assert len(firsts) > 1


def test_a_rollout_keeps_its_place_its_percent_and_the_other_offers(release):
    sign_fleet("keys.pem", "old", version="1.0.0")
    sign_fleet("keys.pem", "next", version="3.0.0")
    run("publish old site")
    assert not Path("site/index.v2").exists()
    run("publish --percent 10 release site")
    run("publish --percent 5 next site")
    run("publish release site")  # as to mend it
    assert offered() == [("3.0.0+0", 5), ("2.0.0+0", 10), ("1.0.0+0", 100)]
    run("publish --percent 100 release site")
    assert offered() == [("3.0.0+0", 5), ("2.0.0+0", 100), ("1.0.0+0", 100)]
    run("publish --replace release site")
    assert offered() == [("2.0.0+0", 100)]
    assert len(Path("site/index.v2").read_bytes()) == 12 + 112


def test_a_withdrawn_release_is_narrowed_before_it_is_offered_again(release, monkeypatch):
    run("publish release site")
    run("publish --withdraw release site")
    counts = []
    monkeypatch.setattr(
        FolderStore, "write_index", lambda *_: counts.append(len(with_records(release)))
    )
    run("publish --percent 10 release site")
    assert counts == [4, 4]


def test_a_halted_release_still_guards_the_site():
    run("publish --percent 0 release site")
    run(f"{SIGN} -v 3.0.0 app.bin plain.bin")
    assert "is not encrypted" in refused("publish plain.bin site")


def test_late_devices_join_behind_the_others_and_no_wider(release):
    make_registry(COUNT + 4)
    run("publish --packed --percent 50 release site")
    before = tree_of("site/releases")
    assert "for 4 devices" in sign_fleet("fleet.db", "late", "--except", "release")
    run("publish late site")
    first, second = read_index("site")
    assert (first.id, second.devices, second.percent, second.packed) == (release.id, 4, 50, True)
    assert first.image_digest == second.image_digest
    assert before.items() <= tree_of("site/releases").items()

    halt = sign_update("publish", "--percent", "0", "release", "site")
    assert f"{second.id.hex()} still offers 2.0.0+0 to 50%" in halt.stderr
    line = f"{SIGN} -v 2.0.0 --fleet fleet.db --except release --except late app.bin none"
    assert "no active devices without a record already" in refused(line)


def test_late_devices_do_not_take_after_the_canaries(release):
    make_registry(COUNT + 4)
    run("fleet group fleet.db canary SN0")
    sign_fleet("fleet.db", "canary", "--group", "canary")
    sign_fleet("fleet.db", "late", "--except", "release")
    run("publish --percent 10 release site")
    run("publish canary site")
    run("publish late site")
    assert [percent for _, percent in offered()] == [100, 10, 10]


def test_another_signature_widens_nothing(release):
    run("publish --percent 10 release site")
    run("keygen -k second.pem -t ed25519")
    run("cosign -k second.pem release")
    run("publish release site")
    assert read_index("site")[0].id == FleetRelease("release").id != release.id
    assert offered()[0] == ("2.0.0+0", 10)


def test_the_second_index_and_a_packed_release_are_as_documented(release, monkeypatch):
    monkeypatch.setattr(packing, "RECORDS_PER_FILE", 16)
    run("publish --packed --percent 50 release site")
    files = tree_of(f"site/releases/{release.id.hex()}")
    assert sorted(files) == ["directory", "package", "records-0", "records-1", "records-2"]
    assert in_first_index() == 0
    index = Path("site/index.v2").read_bytes()
    assert index[:34] == b"ETSP\2\0\0\0\1\0\0\0" + b"\x70\0\0\0\0\0" + release.id
    fields = struct.unpack("<IHIIBxHI", index[12 + 90 :])
    record_size, patches, bound, buckets, slots, hundredths, devices = fields
    assert (patches, buckets, hundredths, devices) == (0, COUNT // 4, 5000, COUNT)

    def word(data):
        return int.from_bytes(data, "little")

    ranks = []
    for public in (device(number).public for number in range(COUNT)):
        kid, size = public.kid, 4 + 6 * slots
        ranks.append((word(kid[28:]) ^ word(release.id[:4])) >> 1)
        bucket = files["directory"][(word(kid[:4]) ^ word(release.id[4:8])) % buckets * size :]
        fingerprints = [bucket[4 + 6 * slot :][:6] for slot in range(bucket[3])]
        file, place = divmod(word(bucket[:3]) + fingerprints.index(kid[4:10]), 16)
        record = files[f"records-{file}"][place * record_size :][:record_size]
        assert record == release.package_for(public).record
    assert sum(rank < bound for rank in ranks) == COUNT // 2


def test_changing_the_packing_leaves_no_file_of_the_other(release):
    for option in ("--packed", "--unpacked"):
        run(f"publish {option} release fresh{option}")
        run(f"publish {option} release site")
        run("publish release site")
        assert tree_of("site/releases") == tree_of(f"fresh{option}/releases")


def test_older_clients_are_not_dropped_in_silence():
    sign_fleet("keys.pem", "two", "--format=2")
    run("publish release site")
    assert "index.v1" not in sign_update("publish", "--keep", "two", "site").stderr
    assert in_first_index() == 1
    assert "index.v1 are now offered nothing" in sign_update("publish", "two", "site").stderr


@pytest.mark.parametrize("packed", ["--packed", "--unpacked"])
def test_the_list(release, packed):
    for number, group in enumerate(["a"] * COUNT + ["b"]):
        enrol("fleet.db", device(number).public, f"SN{number}", group)
    sign_fleet("fleet.db", "old", version="1.0.0")
    run("publish old site")
    run(f"publish --percent 10 {packed} release site")
    lines = run("publish --list --registry fleet.db site").splitlines()
    assert lines[1].startswith(f"  {release.id.hex()}  2.0.0+0 to 4 of its 40 devices (10%)")
    assert lines[2:4] == ["    a: 4 of 40", "    b: 0 of 1"]
    assert lines[4].endswith("1.0.0+0 to its 41 devices")
    listed = json.loads(run("publish --list --json site"))
    assert [(each["offered"], each["devices"]) for each in listed] == [(4, 40), (41, 41)]


@pytest.mark.parametrize(("offset", "value"), [(0, 0x71), (2, 1), (4, 4)])
def test_an_offer_of_a_later_kind_is_never_withdrawn_unawares(offset, value):
    run("publish --packed release site")
    index = bytearray(Path("site/index.v2").read_bytes())
    index[12 + offset] = value
    Path("site/index.v2").write_bytes(index)
    assert "format-too-new" in refused("publish --replace --force --prune release site")
    assert Path("site/index.v2").read_bytes() == index


@pytest.mark.parametrize("size", [0, 6, 13, -1])
def test_a_torn_second_index(size):
    run("publish --packed release site")
    whole = Path("site/index.v2").read_bytes()
    Path("site/index.v2").write_bytes(whole[:size])
    assert "is damaged" in refused("publish --percent 10 release site")
    run("publish --replace --packed release site")
    assert Path("site/index.v2").read_bytes() == whole


def test_wrong_usage():
    run(f"{SIGN} -v 1.0.0 app.bin update.bin")
    for option in ("--percent=10", "--packed"):
        assert "needs a fleet release" in refused(f"publish {option} update.bin site")
    assert "nothing is published" in refused("publish --list site")
    percents = (f"--percent={n} release site" for n in ["-1", "100.01", "0.001", "nan", "1e1"])
    others = ["--list release site", "--list --prune site", "site", "--json release site"]
    for line in [*percents, *others, "--withdraw --percent=0 release site"]:
        sign_update("publish", *line.split(), status=2)
    assert not Path("site").exists()
