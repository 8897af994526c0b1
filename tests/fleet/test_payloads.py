"""Releases in format 2: their patches and receipts, and taking packages out of them."""

from hashlib import sha256
from pathlib import Path

import pytest

from etslab.product import edited, firmware
from sign_update import api
from sign_update.fleet.registry import enrol
from support.fleet import SIGN, device, make_registry, refused, run, sign_fleet, signer, tree_of
from support.tool import sign_update

NEW = firmware(600)
OLD = [edited(NEW, number) for number in range(8)]
DELTAS = [f"--delta-from=old{number}.bin" for number in range(8)]


@pytest.fixture(autouse=True)
def firmwares(workplace):
    make_registry(3)
    Path("app.bin").write_bytes(NEW)
    Path("device.pub").write_bytes(device(1).public.pem())
    for number, body in enumerate(OLD):
        Path(f"old{number}.bin").write_bytes(body)


def opened(path, number=1, base=None):
    package = api.read_package(path)
    return package.payload.kind, api.decrypt(package, [signer().public], device(number), base=base)


def test_one_signature_and_one_record_serve_ten_payloads():
    sign_fleet("fleet.db", "release", "--compress", *DELTAS)
    patches = [f"patch-{number}.bin" for number in range(1, 10)]
    assert sorted(tree_of("release")) == [*patches, "records.bin", "shared.bin"]
    choices = [("", "full", None), ("--compressed", "compressed", None)]
    choices += [(f"--from old{number}.bin", "delta", body) for number, body in enumerate(OLD)]
    areas = set()
    for option, kind, base in choices:
        run(f"extract release --device device.pub {option} -o update.bin")
        assert opened("update.bin", base=base) == (kind, NEW)
        areas.add(api.read_package("update.bin").tlv_area)
    assert len(areas) == 1


def test_verify_says_when_it_has_checked_no_delta():
    sign_fleet("fleet.db", "release", DELTAS[0])
    for base, warned in [("old0.bin", False), ("old1.bin", True)]:
        done = sign_update("verify", "-k", "signer.pub", "--from", base, "release")
        assert ("has no delta" in done.stderr) == warned


def test_a_payload_that_the_release_lacks_is_refused():
    sign_fleet("fleet.db", "release", DELTAS[0])
    for whom in ("--device device.pub", "--all"):
        assert "wrong-base" in refused(f"extract release {whom} --from old1.bin -o out")
        assert "no compressed image" in refused(f"extract release {whom} --compressed -o out")
    assert not Path("out").exists()


def test_the_folder_has_the_hashes_of_the_receipts_and_never_the_receipts():
    sign_fleet("fleet.db", "release", "--format=2")
    run("publish release site")
    release = api.FleetRelease("release")
    stored = Path("release/records.bin").read_bytes()
    everything = b"".join([*tree_of("release").values(), *tree_of("site").values()])
    hashes = b""
    for number in range(3):
        public = device(number).public
        package = release.package_for(public)
        receipts = package.recipient.receipts(device(number), package.envelope.digest)
        for outcome, receipt in receipts._asdict().items():
            assert receipt not in everything
            assert release.proved_outcome(public, receipt) == outcome
            assert release.proved_outcome(device(number + 1).public, receipt) is None
            hashes += sha256(receipt).digest()
    assert stored.startswith(b"ETSR\2\0\0\0")
    assert stored.endswith(hashes)
    assert everything.count(hashes[:32]) == 1


def test_format_1_keeps_version_1():
    sign_fleet()
    assert Path("release/records.bin").read_bytes().startswith(b"ETSR\1\0\0\0")
    assert api.FleetRelease("release").proved_outcome(device(0).public, bytes(16)) is None


@pytest.mark.parametrize("missing", [False, True])
def test_a_damaged_patch_goes_nowhere(missing):
    sign_fleet("fleet.db", "release", *DELTAS[:2])
    patch = Path("release/patch-2.bin")
    patch.write_bytes(Path("release/patch-1.bin").read_bytes())
    if missing:
        patch.unlink()
    for line in [
        "publish release site",
        "cosign -k signer.pem release",
        "extract release --device device.pub --from old1.bin -o update.bin",
    ]:
        assert "patch-2.bin" in refused(line), line
    assert not Path("site").exists()


@pytest.mark.parametrize("audience", ["--fleet fleet.db", "--plain"])
def test_a_second_signature_covers_every_payload(audience):
    second = api.generate_key("ml-dsa-44")
    api.save_private_key("second.pem", second)
    run(f"{SIGN} -v 2.0.0 {audience} --external second.pem --compress {DELTAS[0]} app.bin release")
    assert "still needs a signature" in refused("publish release site")
    run("cosign -k second.pem release")
    delta = "release/delta-2.bin"
    if audience != "--plain":
        run("extract release --device device.pub --from old0.bin -o", delta := "update.bin")
    policy = api.Policy([signer().public, second.public], threshold=2)
    assert api.decrypt(api.read_package(delta), policy, device(1), base=OLD[0]) == NEW
    assert "format 2, 2 patches" in run("publish release site")
    [published] = Path("site").rglob("patch-2")
    assert Path(delta).read_bytes().startswith(published.read_bytes())


def test_extracting_every_package():
    sign_fleet("fleet.db", "release", DELTAS[0])
    assert "3 packages" in run("extract release --all --from old0.bin -o out")
    assert len(tree_of("out")) == 3
    for number in range(3):
        path = f"out/{device(number).public.kid.hex()}.bin"
        assert opened(path, number, OLD[0]) == ("delta", NEW)
    assert "already exists" in refused("extract release --all -o out")


def test_serial_numbers_name_files_only_inside_the_folder():
    for number, serial in enumerate(["../up", "-rf", "a/b %"], 3):
        enrol("fleet.db", device(number).public, serial)
    sign_fleet()
    run("fleet retire fleet.db SN1")
    run("extract release --all --registry fleet.db -o out")
    names = {"SN0": 0, "SN2": 2, "%2E.%2Fup": 3, "%2Drf": 4, "a%2Fb%20%25": 5}
    assert set(tree_of("out")) == {f"{name}.bin" for name in names}
    assert all(opened(f"out/{name}.bin", n) == ("full", NEW) for name, n in names.items())

    make_registry(2, path="other.db")
    assert "has no device" in refused("extract release --all --registry other.db -o more")
    assert not Path("more").exists()


def test_the_python_api():
    product = {"version": "2.0.0", "vid": "example.com", "cid": "sensor", "fleet": "fleet.db"}
    release = api.sign_fleet(NEW, [signer()], folder="release", delta_from=OLD[:1], **product)
    api.enrol("fleet.db", device(3).public, "late")
    late = api.sign_fleet(NEW, [signer()], folder="late", except_in=["release"], **product)
    assert [kid for kid, _ in late.packages()] == [device(3).public.kid]

    delta = release.package_for(device(0).public, base=OLD[0])
    assert api.decrypt(delta, [signer().public], device(0), base=OLD[0]) == NEW
    assert dict(release.packages(base=OLD[0]))[device(0).public.kid] == delta.data

    [offer] = api.publish(release, "site", percent=12.5, packed=True)
    assert (offer.id, offer.percent, offer.packed, offer.devices) == (release.id, 12.5, True, 3)
    assert api.read_offers("site") == [offer]
    assert api.withdraw(release, "site") == []
    with pytest.raises(api.SignUpdateError, match="not a percentage"):
        api.publish(release, "site", percent=101)
    with pytest.raises(api.SignUpdateError, match="at most 8 deltas"):
        api.sign_fleet(NEW, [signer()], folder="more", delta_from=[*OLD, NEW], **product)
