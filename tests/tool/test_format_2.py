"""Signing and reading format 2: its payloads, and what fits."""

import dataclasses
import hashlib
import json
import random
from pathlib import Path

import cbor2
import pytest

from etslab.product import edited
from sign_update import api, patch
from sign_update.image.memory import Memory
from sign_update.layout import Extent, SlotPair
from sign_update.package import Manifest, Patch, cipher
from sign_update.package.envelope import Envelope
from sign_update.trust.signing import ReleasePlan
from support.tool import misuse, refusal, run, sign, sign_arguments, sign_update

KEYS = ["-k", "signer.pub", "--device-key", "device.pem"]
PRODUCT = {"version": "1", "vid": "example.com", "cid": "sensor"}
DELTA = ["--delta-from", "old.bin"]
SIGNER = api.generate_key("ml-dsa-44")
PLAN = ReleasePlan(api.Firmware(b"firmware"), [SIGNER], api.Version(1), "example.com", "sensor")


@pytest.fixture
def old(app):
    """Writes old.bin, an earlier version of app.bin, and is its bytes."""
    Path("old.bin").write_bytes(edited(app))
    return edited(app)


def decrypted(*arguments):
    sign_update("decrypt", *KEYS, *arguments, "out")
    return Path("out").read_bytes()


@pytest.mark.parametrize("audience", [[], ["-E", "device.pub"]], ids=["plain", "encrypted"])
@pytest.mark.parametrize(
    ("options", "kind", "label"),
    [
        (["--format", "2"], "full", "Full image"),
        (["--compress"], "compressed", "Compressed"),
        (DELTA, "delta", "Delta"),
    ],
)
def test_each_payload_comes_alone_and_gives_the_firmware(app, old, audience, options, kind, label):
    said = sign_update(*sign_arguments(*audience, *options)).stdout
    facts = json.loads(sign_update("dumpinfo", "--json", "update.bin").stdout)
    assert (facts["format"], [each["kind"] for each in facts["payloads"]]) == (2, [kind])
    assert " ".join(said.split()).startswith(f"{label} {facts['body_size']:,} bytes")
    assert decrypted("--from", "old.bin", "update.bin") == app
    if kind == "delta":
        assert facts["body_size"] < len(app) / 10
        assert facts["payloads"][0]["base_digest"] == hashlib.sha256(old).hexdigest()


def test_format_1_is_the_default_and_says_nothing(app):
    assert sign_update(*sign_arguments()).output == ""
    assert api.read_package("update.bin").format == 1


def test_the_sizes_stay_out_of_a_package_on_standard_output(app):
    with Path("piped.bin").open("wb") as file:
        arguments = sign_arguments("--format", "2", output="/dev/stdout")
        result = run(*arguments, stdout=file)
    assert "Full image" in result.stderr
    assert decrypted("piped.bin") == app


def test_a_delta_needs_its_base(old):
    sign("-E", "device.pub", *DELTA)
    assert "--from" in refusal("decrypt", *KEYS, "update.bin", "out")
    assert "wrong-base" in refusal("decrypt", *KEYS, "--from", "app.bin", "update.bin", "out")
    assert not Path("out").exists()
    assert "that needs --from" in sign_update("verify", *KEYS, "update.bin").stdout
    checked = sign_update("verify", *KEYS, "--from", "old.bin", "update.bin").stdout
    assert "The delta gives the signed image" in checked
    # The base is public, so a wrong one shows without the device's key.
    assert "wrong-base" in refusal("verify", "-k", "signer.pub", "--from", "app.bin", "update.bin")


def test_the_base_is_read_as_the_input_is(app, old):
    """Here with room for the header, and a gap that reads as zeros."""
    for name, body in [("app", app), ("old", old)]:
        pieces = [(0x8000, bytes(0x200) + body), (0x9000, b"end")]
        api.save_hex(f"{name}.hex", Memory(pieces))
    sign("-R", "0", "--delta-from", "old.hex", source="app.hex", pad=False)
    assert decrypted("--from", "old.hex", "update.bin") == app.ljust(0xE00, b"\0") + b"end"

    Path("old.txt").write_text("a configuration\n" * 20)
    assert "--input-format" in refusal(*sign_arguments("--delta-from", "old.txt"))
    sign("--input-format", "bin", "--delta-from", "old.txt")
    assert decrypted("--input-format", "bin", "--from", "old.txt", "update.bin") == app


def test_the_encoder_is_told_where_the_body_runs(app, monkeypatch):
    told, encode = [], patch.encode
    monkeypatch.setattr(patch, "encode", lambda *given: told.append(given[2]) or encode(*given))
    api.save_hex("app.hex", Memory([(0x5000, app)]))
    sign("--compress")
    sign("--compress", "-x", "0x3000")
    sign("--compress", "--board", "nrf52840dk-compact")
    sign("--compress", "-x", "0x3000", source="app.hex")
    primary = api.load_board("nrf52840dk-compact").areas["primary"].address
    assert told == [None, 0x3200, primary + 0x200, 0x5000]


def test_a_patch_that_does_not_decode_is_never_signed(app, monkeypatch):
    encode = patch.encode
    monkeypatch.setattr(patch, "encode", lambda new, *rest: encode(new[::-1], *rest))
    assert "does not decode" in refusal(*sign_arguments("--compress"))
    assert not Path("update.bin").exists()


def test_wrong_requests_for_payloads(old):
    sign(output="signed.bin")
    Path("twin.bin").write_bytes(old)
    assert "signed.bin is a package" in refusal(*sign_arguments("--delta-from", "signed.bin"))
    twice = sign_arguments(*DELTA, "--delta-from", "twin.bin", output="release")
    assert "twin.bin is the same firmware as old.bin" in refusal(*twice)
    assert "also an input" in refusal(*sign_arguments(*DELTA, output="old.bin"))
    assert "need format 2" in misuse(*sign_arguments("--format", "1", *DELTA))
    assert "--format" in misuse(*sign_arguments("--format", "3"))
    assert "at most 8" in misuse(*sign_arguments(*DELTA * 9, output="release"))
    assert "make a folder" in misuse(*sign_arguments("--compress", *DELTA))
    assert "--pad" in misuse(*sign_arguments("--compress", *DELTA, "--pad", output="release"))
    assert not any(Path(name).exists() for name in ("update.bin", "release"))


def test_several_plain_payloads_are_a_folder_of_packages_with_one_signature(app, old):
    said = sign_update(*sign_arguments("--compress", *DELTA, output="release")).stdout
    assert [line.split()[0] for line in said.splitlines()] == ["Full", "Compressed", "Delta"]
    files = sorted(Path("release").iterdir())
    assert [file.name for file in files] == ["compressed.bin", "delta-2.bin", "full.bin"]
    assert len({api.read_package(file).tlv_area for file in files}) == 1
    assert all(decrypted("--from", "old.bin", file) == app for file in files)
    assert "delta gives" in sign_update("verify", *KEYS, "--from", "old.bin", "release").stdout


def test_verify_decodes_a_folders_patches(app, old, monkeypatch):
    sign_update(*sign_arguments("-E", "device.pub", "--compress", *DELTA, output="release"))
    assert decrypted("release") == decrypted("--from", "old.bin", "release") == app
    monkeypatch.setattr(patch, "decode", lambda *_: b"")
    assert "bad-patch" in refusal("verify", *KEYS, "release")


def test_settings_give_way_to_options(old):
    Path("p.toml").write_text('compress = true\nencrypt = "device.pub"\n')
    kinds = [
        sign("--config", "p.toml", *options).payload.kind
        for options in ([], DELTA, ["--format", "1"])
    ]
    assert kinds == ["compressed", "delta", "full"]
    Path("p.toml").write_text('delta-from = ["old.bin"]\nencrypt = "device.pub"\n')
    assert sign("--config", "p.toml").payload.kind == "delta"
    factory = sign("--config", "p.toml", "--plain")
    assert (factory.format, factory.payload.kind) == (2, "full")
    Path("p.toml").write_text("format = 1\n")
    assert sign("--config", "p.toml", *DELTA).format == 2


def test_a_delta_is_signed_elsewhere_and_cosigned(app, old):
    sign("--external", "signer.pub", "-E", "device.pub", *DELTA, key=None)
    sign_update("tosign", "-k", "signer.pub", "update.bin", "message")
    signature = api.load_private_key("signer.pem").sign(Path("message").read_bytes())
    Path("signature").write_bytes(signature)
    sign_update("attach", "-k", "signer.pub", "--signature", "signature", "update.bin")
    api.save_private_key("second.pem", SIGNER)
    cosign = ["cosign", "-k", "second.pem", "--pad-header", "update.bin", "--firmware"]
    assert "does not hold the firmware" in refusal(*cosign, "old.bin")
    sign_update(*cosign, "app.bin")
    both = ["-k", "second.pem", "--threshold", "2"]
    assert decrypted(*both, "--from", "old.bin", "update.bin") == app


def test_a_patch_and_its_result_must_fit_together(app):
    needed = sign("--compress").size + 0x200 + len(app) + 128
    sign("--compress", "-S", needed)
    said = refusal(*sign_arguments("--compress", "-S", needed - 1))
    assert "do not fit the secondary slot together" in said
    assert "together" in refusal("verify", *KEYS, "-S", needed - 1, "update.bin")
    sign("--format", "2", "-S", needed - 1)
    assert "however it is sent" in refusal(*sign_arguments("--compress", "-S", 3000))


@pytest.mark.parametrize(
    ("overwrite", "size", "offset", "room"),
    [(False, 4096, 8192, 31_744), (False, 4097, 12_288, 27_648), (True, 1, 4096, 35_840)],
)
def test_a_result_is_staged_from_a_stride_up_to_the_last_sector(overwrite, size, offset, room):
    slots = SlotPair(Extent(0, 32_768, 4096), Extent(32_768, 40_960, 1024), overwrite)
    assert (slots.staging_offset(size), slots.staging_room(size)) == (offset, room)
    assert slots.staging_room(40_000) == 0


def test_the_payloads_of_a_release_share_no_keystream():
    device, zeros = api.generate_key("ml-kem-768"), bytes(20_000)
    plan = dataclasses.replace(
        PLAN, firmware=api.Firmware(zeros, bytes(32)), format=2, patches=[Patch(zeros)] * 2
    )
    bodies = [each.body for _ in range(2) for each in plan.packages(device.public)]
    blocks = [body[i : i + 32] for body in bodies for i in range(0, len(body), 32)]
    assert len(set(blocks)) == len(blocks) == 6 * 625


def test_a_keystream_can_be_entered_anywhere():
    key, data = bytes(range(32)), random.Random(2).randbytes(40_000)
    whole = cipher.apply_stream(key, 1, 0, data)
    for offset in (1, 4095, 4096, 16_383, 16_384, 39_999):
        assert cipher.apply_stream(key, 1, offset, data[offset:]) == whole[offset:]


def resigned(package, **changes):
    manifest = dataclasses.replace(package.manifest, **changes)
    return api.cosign(dataclasses.replace(package, envelope=Envelope(manifest, ())), SIGNER)


def error_of(package):
    with pytest.raises(api.PackageError) as caught:
        api.verify(api.parse_package(package.data), [SIGNER.public])
    return caught.value.name


def test_well_signed_packages_that_no_device_takes():
    def carrying(*patches):
        return dataclasses.replace(PLAN, format=2, patches=patches, full=False).package()

    good = carrying(Patch.make(b"firmware", None, None))
    assert api.decrypt(good, [SIGNER.public], None) == b"firmware"
    assert error_of(resigned(good, target=7)) == "wrong-target"
    assert error_of(carrying(Patch(b"later", coding=2))) == "unsupported-payload"
    assert error_of(carrying(Patch(b"\xff" * 40))) == "bad-patch"
    assert error_of(carrying(Patch.make(b"malwares", None, None))) == "bad-patch"
    assert error_of(resigned(good, size=1 << 31)) == "too-large"
    assert error_of(carrying(Patch(b"none", coding=0))) == "bad-manifest"
    assert error_of(resigned(good, header_size=31)) == "bad-manifest"
    installed = dataclasses.replace(good, header=good.image_header, body=b"firmware")
    assert error_of(installed) == "bad-digest"
    for number, name in [(2, "bad-manifest"), (10, "bad-header")]:
        header = good.header[:4] + bytes([number]) + good.header[5:]
        assert error_of(dataclasses.replace(good, header=header)) == name


def test_a_later_parameter_asks_for_a_newer_tool():
    top = cbor2.loads(dataclasses.replace(PLAN, format=2).package().manifest.encode())
    install = cbor2.loads(top[20])
    install[7][-306] = b"later"
    with pytest.raises(api.PackageError, match="format-too-new"):
        Manifest.decode(cbor2.dumps({**top, 20: cbor2.dumps(install)}), 2)


def test_the_api(app, old):
    device, trusted = api.generate_key("ml-kem-768"), [SIGNER.public]
    delta = api.sign(app, [SIGNER], **PRODUCT, encrypt_to=device.public, delta_from=old)
    assert api.verify(delta, trusted, device).body is None
    assert api.decrypt(delta, trusted, device, base=api.Firmware(old)) == app
    with pytest.raises(api.PackageError, match="wrong-base"):
        api.verify(delta, trusted, base=app)
    board = api.load_board("nrf52840dk-compact")
    for options in ({"format": 2}, {"compress": True, "board": board}):
        package = api.sign(app, [SIGNER], **PRODUCT, **options)
        assert (package.format, api.decrypt(package, trusted, None)) == (2, app)
    for wrong in ({"format": 3}, {"format": 1}, {"delta_from": old}, {"max_size": 3000}):
        with pytest.raises(api.SignUpdateError):
            api.sign(app, [SIGNER], **PRODUCT, compress=True, **wrong)
