"""Reading packages: ours, a second implementation's, damaged ones, and ours by other tools."""

import dataclasses
import json
import re
from pathlib import Path

import cbor2
import imgtool.main
import pytest
import zcbor
from click.testing import CliRunner
from smpclient.mcuboot import IMAGE_TLV, ImageInfo

from etslab.build import ROOT
from sign_update import api
from sign_update.algorithms import KEMS
from sign_update.package import Patch, cipher
from sign_update.package.envelope import Envelope, Signature
from sign_update.package.proof import Record
from sign_update.package.recipient import Recipient, recipient_maker, wrapping_key
from sign_update.trust.signing import ReleasePlan
from support.tool import make_key, misuse, refusal, sign, sign_update

EXAMPLES = ["factory", "update", "falcon", "x-wing", "revoke", "fleet-0", "fleet-1", "fleet-2"]
SIGNER = api.generate_key("falcon-512")
DEVICE = api.generate_key("ml-kem-768")


def specimen(shape):
    """A small package of each shape. Its patches, if any, are for listing and not for decoding."""
    kind, _, payloads = shape.partition(":")
    signers = [SIGNER, api.generate_key("ed25519")] if kind == "hybrid" else [SIGNER]
    firmware = api.Firmware(b"firmware", bytes(40))
    revoke = [bytes(32), bytes(range(32))] if kind == "revoking" else []
    release = ReleasePlan(
        firmware, signers, api.Version(1, 2), "example.com", "sensor", None, revoke
    )
    if payloads:
        deltas = [Patch(b"delta", bytes([i]) * 32) for i in range(8)]
        patches = {"full": [], "delta": deltas[:1], "all": [Patch(b"small"), *deltas]}[payloads]
        release = dataclasses.replace(release, format=2, patches=patches, full=payloads != "delta")
    if kind != "fleet":
        return release.package(None if kind == "plain" else DEVICE.public)
    recipient = Recipient.wrap(DEVICE.public, bytes(32), release.format)
    record = Record(2, (bytes(32), bytes(range(32))), recipient)
    return release.fleet_package(bytes(32), 2, record.root(), record.encode())


FORMAT_1 = ["plain", "encrypted", "hybrid", "revoking", "fleet"]
FORMAT_2 = ["plain:full", "encrypted:full", "plain:delta", "revoking:delta", "fleet:all"]
SHAPES = FORMAT_1 + FORMAT_2


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_open(shared, name):
    folder = shared / "packages"
    path = folder / f"{name}.bin"
    expected = json.loads((folder / "expected.json").read_text())[path.name]
    device = folder / f"{expected['device']}.pem"
    keys = ["-k", folder / f"{expected['signer']}.pub"]
    sign_update("decrypt", *keys, *["--device-key", device] * device.exists(), path, "out")
    assert Path("out").read_bytes() == (folder / "firmware.bin").read_bytes()

    package = api.read_package(path)
    assert package.data == path.read_bytes()
    assert package.manifest.sequence == expected["sequence"]
    if package.encrypted:
        key, ciphertext = api.load_private_key(device), package.recipient.ciphertext
        secret = key.decapsulate(ciphertext)
        assert secret.hex() == expected["ss"]
        assert wrapping_key(secret, ciphertext).hex() == expected["K"]
        assert package.recipient.unwrap(key).hex() == expected["content_key"]


def test_we_write_the_factory_example_byte_for_byte_but_for_the_signature(shared):
    folder = shared / "packages"
    Path("app.bin").write_bytes(bytes(0x200) + (folder / "firmware.bin").read_bytes())
    ours = sign("-v", "1.0.0", key=folder / "signer.pem", pad=False)
    theirs = api.read_package(folder / "factory.bin")
    swapped = ours.data.replace(ours.signatures[0].value, theirs.signatures[0].value)
    assert swapped == (folder / "factory.bin").read_bytes()


def schema(text, top):
    return zcbor.DataTranslator.from_cddl(text, 16).my_types[top]


def check_schema(validator, shapes=SHAPES):
    for shape in shapes:
        envelope = specimen(shape).envelope.encode()
        validator.validate_str(envelope)
        members = cbor2.loads(envelope).value
        members[3] = cbor2.dumps({**cbor2.loads(members[3]), 2: "not a sequence number"})
        with pytest.raises(zcbor.CddlValidationError):
            validator.validate_str(cbor2.dumps(cbor2.CBORTag(107, members)))


def test_envelopes_follow_the_suit_cddl(shared):
    names = ["draft-ietf-suit-manifest", "draft-ietf-suit-firmware-encryption", "cose-rfc9052"]
    text = "\n".join((shared / f"vectors/suit/cddl/{name}.cddl").read_text() for name in names)
    # zcbor cannot read these two rules as they are written.
    for rule, simpler in [
        ("tag38-ltag", "tstr"),
        ("empty_or_serialized_map", "bstr .size 0 / bstr .cbor header_map"),
    ]:
        text, count = re.subn(rf"(?m)^{rule} =.*$", f"{rule} = {simpler}", text)
        assert count == 1
    check_schema(schema(text, "SUIT_Envelope_Tagged"))


@pytest.mark.parametrize(
    ("name", "shapes", "others"),
    [("etsboot", FORMAT_1, FORMAT_2), ("etsboot-2", FORMAT_2, FORMAT_1)],
)
def test_envelopes_follow_their_own_formats_cddl_only(name, shapes, others):
    validator = schema((ROOT / f"manifests/{name}.cddl").read_text(), "envelope")
    check_schema(validator, shapes)
    with pytest.raises(zcbor.CddlValidationError):
        validator.validate_str(specimen(others[0]).envelope.encode())


@pytest.mark.parametrize("shape", SHAPES)
def test_imgtool_and_smpclient_read_them(shape):
    package = specimen(shape)
    Path("update.bin").write_bytes(package.data)
    result = CliRunner().invoke(imgtool.main.imgtool, ["dumpinfo", "update.bin"])
    assert result.exit_code == 0
    assert re.search(r"version: +1\.2\.0\+0", result.output)
    info = ImageInfo.load_file("update.bin")
    assert info.get_tlv(IMAGE_TLV.SHA256).value == package.image_digest
    assert info.header.img_size == len(package.body)


@pytest.mark.parametrize("shape", ["plain", "revoking", "fleet", "revoking:delta"])
def test_any_changed_byte_is_refused_without_the_device_key(shape):
    data = specimen(shape).data
    assert api.verify(api.parse_package(data), [SIGNER.public]).signers
    for position in range(len(data)):
        changed = bytearray(data)
        changed[position] ^= 1 << position % 8
        with pytest.raises(api.PackageError):
            api.verify(api.parse_package(bytes(changed)), [SIGNER.public])


def test_a_package_cut_short_anywhere_is_one_line_of_error(app):
    data = specimen("fleet").data
    for size in range(1, len(data)):
        with pytest.raises(api.PackageError, match="cut short"):
            api.parse_package(data[:size])
    for size in (0, 3, 31, 45, 50, 92, 1000, len(data) - 1):
        Path("cut.bin").write_bytes(data[:size])
        for command in (
            ["verify", "-k", "signer.pub", "cut.bin"],
            ["decrypt", "-k", "signer.pub", "cut.bin", "out"],
            ["dumpinfo", "cut.bin"],
            ["cosign", "-k", "signer.pem", "cut.bin"],
        ):
            assert refusal(*command).startswith("Error: cut.bin: ")
    assert not Path("out").exists()


def test_only_one_shape_and_encoding_of_envelope_is_read():
    envelope = specimen("plain").envelope
    good = envelope.encode()
    members = cbor2.loads(good).value

    def tagged(value):
        return cbor2.dumps(cbor2.CBORTag(107, value))

    def signed(*signatures):
        return dataclasses.replace(envelope, signatures=signatures).encode()

    assert Envelope.decode(tagged(members)) == envelope
    strangers = [Signature(-7, bytes([i]) * 32, b"x") for i in range(5)]
    assert Envelope.decode(signed(*strangers[:4]))
    for bad in (
        good + b"\0",
        good[2:],
        good[:2] + b"\xbf" + good[3:] + b"\xff",
        good[:3] + b"\x18" + good[3:],
        tagged(dict(reversed(members.items()))),
        tagged({**members, 99: 0}),
        tagged({**members, "#recipient": b""}),
        tagged({2: members[2]}),
        tagged({**members, 3: cbor2.dumps({**cbor2.loads(members[3]), 1: True})}),
        signed(),
        signed(*strangers),
        signed(*envelope.signatures * 2),
        signed(*envelope.signatures, Signature(-7, bytes(32), bytes(4628))),
        b"\x81" * 20_000 + b"\0",
        b"\xd8\x6b\x9b" + b"\x7f" * 8,
    ):
        with pytest.raises(api.PackageError):
            Envelope.decode(bad)


def test_files_that_are_not_packages_never_verify(app):
    data = sign().data
    unsigned = ["sign", "-v", "1", "-H", "32", "--pad-header", "-S", "65536", "app.bin", "old.bin"]
    assert CliRunner().invoke(imgtool.main.imgtool, unsigned).exit_code == 0
    Path("newer.bin").write_bytes(data[:28] + b"\3" + data[29:])
    Path("longer.bin").write_bytes(data + b"\n")
    for name, cause in [
        ("app.bin", "not a package"),
        ("old.bin", "plain MCUboot image"),
        ("newer.bin", "too new"),
        ("longer.bin", "follow the end"),
    ]:
        assert cause in refusal("verify", "-k", "signer.pub", name)
    assert "--key" in misuse("verify", "update.bin")
    assert "--key" in misuse("decrypt", "--device-key", "device.pem", "update.bin", "out")


def test_verify_says_what_it_could_not_check(app):
    sign("-E", "device.pub")
    verify = ["verify", "-k", "signer.pub", "update.bin"]
    assert "Not checked: that the body decrypts" in sign_update(*verify).stdout
    assert "Not checked" not in sign_update(*verify, "--device-key", "device.pem").stdout
    assert not json.loads(sign_update(*verify, "--json").stdout)["image_checked"]
    assert "--device-key" in refusal("decrypt", "-k", "signer.pub", "update.bin", "out")
    make_key("other", "ml-kem-768")
    failure = json.loads(
        sign_update(*verify, "--json", "--device-key", "other.pem", status=1).stdout
    )
    assert (failure["valid"], failure["error"]) == (False, "wrong-recipient")


def test_the_device_key_is_not_used_on_a_forgery(monkeypatch):
    used = []
    monkeypatch.setattr(api.PrivateKey, "decapsulate", lambda *_: used.append(1) or bytes(32))
    with pytest.raises(api.PackageError, match="untrusted-signer"):
        api.decrypt(specimen("encrypted"), [api.generate_key("ml-dsa-44").public], DEVICE)
    assert not used
    with pytest.raises(api.PackageError, match="key-unwrap-failed"):
        api.decrypt(specimen("encrypted"), [SIGNER.public], DEVICE)
    assert used


def test_a_signed_image_digest_that_is_wrong_is_caught():
    package = specimen("encrypted")
    manifest = dataclasses.replace(package.manifest, image_digest=bytes(32))
    package = dataclasses.replace(package, envelope=Envelope(manifest, ()))
    with pytest.raises(api.PackageError, match="bad-digest"):
        api.decrypt(api.cosign(package, SIGNER), [SIGNER.public], DEVICE)


@pytest.mark.parametrize("format", [1, 2])
@pytest.mark.parametrize("kem", KEMS, ids=str)
def test_the_fleets_fast_path_makes_ordinary_recipients(kem, format):
    device, content_key = api.generate_key(kem.name), bytes(range(32))
    encoded, receipt_key = recipient_maker(kem, content_key, format)(device.public.raw)
    recipient = Recipient.from_structure(cbor2.loads(encoded))
    assert cbor2.dumps(recipient.structure()) == encoded
    assert recipient.unwrap(device, format) == content_key
    assert bool(receipt_key) == (format == 2)
    if receipt_key:
        receipts = recipient.receipts(device, bytes(32))
        assert cipher.receipts_of(receipt_key, bytes(32)) == b"".join(receipts)


@pytest.mark.parametrize("shape", SHAPES)
def test_dumpinfo(shape):
    package = specimen(shape)
    Path("p").write_bytes(package.data)
    facts = json.loads(sign_update("dumpinfo", "--json", "p").stdout)
    assert (facts["version"], facts["encrypted"]) == ("1.2.0+0", not shape.startswith("plain"))
    text = sign_update("dumpinfo", "p").stdout
    for kid in (SIGNER.public.kid, *package.manifest.revoked):
        assert kid.hex() in text
    assert (DEVICE.public.kid.hex() in text) == package.encrypted

    # Read the diagnostic notation back, as Python, and it must give the same bytes.
    source = sign_update("dumpinfo", "--cbor", "p").stdout
    source = re.sub(r"(\d+)\(", r"tag(\1, ", source).replace("<<", "wrap(").replace(">>", ")")
    names = {"tag": cbor2.CBORTag, "wrap": cbor2.dumps, "h": bytes.fromhex, "null": None}
    assert (
        cbor2.dumps(eval(re.sub(r"h('\w*')", r"h(\1)", source), names)) == package.envelope.encode()
    )
    assert f"h'{package.payload.stored_digest.hex()}'" in source
