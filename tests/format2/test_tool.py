"""The model opens the tool's packages, and the tool opens the model's."""

from hashlib import sha3_256, sha256
from pathlib import Path

import pytest

from sign_update import api
from support import fleet
from support.format2 import COMPRESSED, DELTA, FULL, NEW, OLD, release
from support.host import product
from support.model import keys
from support.model.opening import Mismatch, open_package
from support.model.release import (
    ANCHORS,
    DEPENDENCIES,
    DIGEST,
    REVOKED,
    anchor,
    dependency,
    suit_digest,
)

OPTIONS = {FULL: {"format": 2}, COMPRESSED: {"compress": True}, DELTA: {"delta_from": OLD}}
every_kem_and_payload = pytest.mark.parametrize(
    ("kem", "number"),
    [
        ("none", FULL),
        ("none", DELTA),
        ("ml-kem-768", FULL),
        ("ml-kem-1024", COMPRESSED),
        ("x-wing", DELTA),
    ],
)


def signed(of, **options):
    to = of.device_key and of.device_key.public
    names = {"version": "2.1.300+70000", "vid": "example.com", "cid": "sensor"}
    return bytes(api.sign(NEW, of.signers, encrypt_to=to, **names, **options).data)


def opened(of, data, base=OLD):
    return open_package(data, of.signers[0].public, of.device_key, base)


@pytest.mark.parametrize(
    ("domain", "message", "size", "ending"),
    [
        (0x1F, b"", 32, "367a329dafea871c7802ec67f905ae13c57695dc2c6663c61035f59a18f8e7db"),
        (0x1F, b"", 10032, "abefa11630c661269249742685ec082f207265dccf2f43534e9c61ba0c9d1d75"),
        (0x30, b"\xff", 32, "f3fe12873d34bcbb2e608779d6b70e7f86bec7e90bf113cbd4fdd0c4e2f4625e"),
    ],
)
def test_the_models_hash_gives_the_values_of_rfc_9861(domain, message, size, ending):
    assert keys.turboshake(domain, message, size)[-32:].hex() == ending


@every_kem_and_payload
def test_the_model_opens_the_tools_package(kem, number):
    found = opened(product(kem), signed(product(kem), **OPTIONS[number]))
    assert (found.body, found.number, len(found.listed)) == (NEW, min(number, 1), 1)


def test_the_model_reads_the_tools_targets_dependencies_and_anchors():
    found = opened(
        product(), signed(product(), target=2, dependencies={3: "1", 0: "1.2.300+70000"})
    )
    needed = dependency(0, (1, 2, 300, 70000)) + dependency(3, (1, 0, 0, 0))
    assert (found.target, found.copy_parameters[DEPENDENCIES]) == (2, needed)

    old, new = product("none").signers[0].public, fleet.signer().public
    found = opened(product(), signed(product(), revoke=[old], add_trust=[new]))
    assert found.copy_parameters[REVOKED] == sha3_256(old.raw).digest()
    assert found.copy_parameters[ANCHORS] == anchor("ml-dsa-65", new.raw)


@every_kem_and_payload
@pytest.mark.parametrize("as_fleet", [False, True], ids=["single", "fleet"])
def test_the_tool_opens_the_models_package(kem, number, as_fleet):
    of = product(kem)
    data = release(NEW, OLD, of=of, fleet=as_fleet, revoke=[fleet.signer().public]).sign()[number]
    package = api.parse_package(data)
    assert api.decrypt(package, [of.signers[0].public], of.device_key, base=OLD) == NEW


@pytest.mark.parametrize(
    ("offset", "what"),
    [(20, "stored"), (100, "padding"), (5000, "stored"), (0x200 + len(NEW) + 8, "TLV area")],
)
def test_control_the_model_refuses_a_changed_package(offset, what):
    data = bytearray(signed(product(), format=2))
    data[offset] ^= 1
    with pytest.raises(Mismatch, match=what):
        opened(product(), data)


def test_control_the_model_checks_the_signature_the_base_and_the_result():
    made = release(NEW, OLD)
    with pytest.raises(Mismatch, match="signature"):
        opened(product(), made.sign()[FULL].replace(b"\x59\x02\x9a\x39", b"\x59\x02\x9a\x38"))
    with pytest.raises(Mismatch, match="base"):
        opened(product(), made.sign()[DELTA], NEW)
    made.image_parameters[DIGEST] = suit_digest(OLD)
    with pytest.raises(Mismatch, match="image"):
        opened(product(), made.sign()[DELTA])


def test_the_model_opens_a_fleets_release_and_agrees_on_its_receipts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fleet.make_registry(3)
    fleet.prepare_signing()
    old = fleet.FIRMWARE[7:]
    Path("old.bin").write_bytes(old)
    fleet.sign_fleet("fleet.db", "release", "--compress", "--delta-from", "old.bin", "--jobs", 1)
    records = Path("release/records.bin").read_bytes()

    receipts = set()
    for key in map(fleet.device, range(3)):
        Path("device.pub").write_bytes(key.public.pem())
        fleet.run("extract release --device device.pub -o full.bin")
        fleet.run("extract release --device device.pub --from old.bin -o delta.bin")
        delta = Path("delta.bin").read_bytes()
        area = delta.removeprefix(Path("release/patch-2.bin").read_bytes())
        compressed = Path("release/patch-1.bin").read_bytes() + area
        for number, data in enumerate([Path("full.bin").read_bytes(), compressed, delta]):
            found = open_package(data, fleet.signer().public, key, old)
            assert (found.number, found.body) == (number, fleet.FIRMWARE)
        tokens = found.receipts.values()
        assert b"".join(sha256(token).digest() for token in tokens) in records
        assert not any(secret in records for secret in [*tokens, found.k, found.content_key])
        receipts.update(tokens)
    assert len(receipts) == 9
