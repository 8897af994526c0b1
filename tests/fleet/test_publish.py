import struct
from hashlib import sha256
from pathlib import Path

import pytest

from sign_update import api
from sign_update.fleet.folders import locked
from sign_update.fleet.release import FleetRelease
from sign_update.fleet.site import read_index
from support.fleet import SIGN, device, make_registry, refused, run, sign_fleet, tree_of
from support.tool import sign_update


def offered():
    return [str(offer.version) for offer in read_index(Path("site"))]


def test_the_layout_is_as_documented():
    make_registry(3)
    sign_fleet()
    run("publish release site")
    shared = Path("release/shared.bin").read_bytes()
    name = sha256(shared).digest()[:16]
    expected = {".lock": b"", f"releases/{name.hex()}/package": shared}
    for number in range(3):
        kid = device(number).public.kid.hex()
        package = FleetRelease("release").package_for(device(number).public)
        expected[f"releases/{name.hex()}/{kid[:2]}/{kid}"] = package.record
    sizes = struct.pack("<II", len(shared), len(package.record))
    expected["index.v1"] = (
        b"ETSP\1\0\0\0\1\0\0\0" + name + shared[:32] + package.image_digest + sizes
    )
    assert tree_of("site") == expected

    run("publish release site")
    assert tree_of("site") == expected


def test_a_single_package():
    run(f"{SIGN} -v 1.0.0 app.bin update.bin")
    assert "1.0.0+0 to every device" in run("publish update.bin deep/er/site")
    [offer] = read_index(Path("deep/er/site"))
    published = Path(f"deep/er/site/releases/{offer.id.hex()}/package")
    assert (published.read_bytes(), offer.record_size) == (Path("update.bin").read_bytes(), 0)
    assert "needs a fleet release" in refused("publish --keep update.bin site")


def test_a_staged_rollout():
    make_registry(2)
    run("fleet group fleet.db canary SN1")
    sign_fleet("fleet.db", "old", version="1.0.0")
    sign_fleet("fleet.db", "canary", "--group", "canary")
    sign_fleet("fleet.db", "new")
    run("publish old site")
    run("publish canary site")
    assert offered() == ["2.0.0+0", "1.0.0+0"]
    run("publish --withdraw canary site")
    assert offered() == ["1.0.0+0"]
    assert "does not offer" in refused("publish --withdraw canary site")
    run("publish --replace canary site")
    assert offered() == ["2.0.0+0"]

    Path("site/releases/notes").mkdir()
    assert "deleted: 2" in run("publish --prune new site")
    [offer] = read_index(Path("site"))
    assert {path.name for path in Path("site/releases").iterdir()} == {"notes", offer.id.hex()}
    assert "offers nothing" in run("publish --withdraw", offer.id.hex(), "site")


def test_no_more_offers_than_a_device_reads():
    make_registry(1)
    for number in range(9):
        sign_fleet("fleet.db", f"r{number}")
    for number in range(8):
        run(f"publish --keep r{number} site")
    assert "offers 8 releases" in refused("publish --keep r8 site")
    assert len(offered()) == 8


@pytest.mark.parametrize(
    ("name", "at"),
    [("shared.bin", 600), ("records.bin", 3000), ("records.bin", -250), ("records.bin", -20)],
)
def test_a_damaged_release_is_not_published(name, at):
    make_registry(3)
    sign_fleet()
    path = Path("release", name)
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)
    assert "damaged" in refused("publish release site")
    assert set(tree_of("site")) <= {".lock"}


@pytest.mark.parametrize("first", ["--fleet fleet.db", "-E device.pub"])
@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("", "is not encrypted"),
        ("--cid toaster --fleet fleet.db", "another product"),
        ("--vid example.org -E device.pub", "another product"),
    ],
)
def test_a_site_keeps_its_product_and_its_secrecy(first, second, message):
    make_registry(2)
    Path("device.pub").write_bytes(device(0).public.pem())
    run(f"{SIGN} -v 1.0.0 {first} app.bin first")
    run(f"{SIGN} -v 2.0.0 {second} app.bin second")
    run("publish first site")
    before = tree_of("site")
    assert message in refused("publish --replace --prune second site")
    assert tree_of("site") == before

    run("publish --withdraw first site")
    assert message in refused("publish second site")
    Path("site/index.v1").write_bytes(b"ETS")
    assert message in refused("publish second site")

    run("publish --force second site")
    run("publish second site")
    assert offered() == ["2.0.0+0"]


def test_going_back_to_an_older_release_gets_a_warning():
    for version in (1, 2):
        run(f"{SIGN} -v {version} app.bin {version}.bin")
        assert "older" not in sign_update("publish", f"{version}.bin", "site").stderr
    assert "1.bin is older than 2.0.0+0" in sign_update("publish", "1.bin", "site").stderr
    assert offered() == ["1.0.0+0"]


def test_an_encrypted_release_may_follow_a_plain_one():
    make_registry(1)
    sign_fleet()
    run(f"{SIGN} -v 1.0.0 app.bin plain.bin")
    run("publish plain.bin site")
    run("publish release site")
    assert offered() == ["2.0.0+0"]


@pytest.mark.parametrize(
    "site", ["gs://bucket/sensor", "https://localhost/a", "server:/srv/www", "me@server:www"]
)
def test_a_url_is_not_taken_for_a_folder(site):
    run(f"{SIGN} -v 1.0.0 app.bin update.bin")
    make_registry(1)
    before = set(Path().iterdir())
    assert "not a folder on this" in refused(f"{SIGN} -v 1.0.0 --fleet fleet.db app.bin", site)
    assert "not a folder on this computer" in refused("publish update.bin", site)
    assert set(Path().iterdir()) == before


def test_other_refusals():
    run(f"{SIGN} -v 1.0.0 app.bin update.bin")
    assert "not a package" in refused("publish app.bin site")
    assert "not a fleet release" in refused("publish . site")
    assert "cannot write" in refused("publish update.bin app.bin")
    assert "nothing is published" in refused("publish --withdraw update.bin site")
    assert not Path("site").exists()

    run("publish update.bin site")
    with locked(Path("site/.lock"), Path("site")):
        assert "another process" in refused("publish update.bin site")
    Path("site/index.v1").write_bytes(b"ETSP")
    assert "is damaged" in refused("publish --withdraw update.bin site")
    run("publish --replace update.bin site")
    assert read_index(Path("site"))[0].version == api.read_package("update.bin").version
