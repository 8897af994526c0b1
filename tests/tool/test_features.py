"""What the tool does differently for each feature of a bootloader."""

import json
from pathlib import Path

import pytest

from etslab.product import edited
from sign_update import api
from sign_update.areas import records
from sign_update.areas.notes import Note, NoteKind
from sign_update.areas.state import State, initial_state
from sign_update.image.memory import load_memory
from sign_update.trust.features import Features
from sign_update.trust.policy import History
from support.stand_in import BOARD, provision, write_bootloader
from support.tool import refusal, sign, sign_arguments, sign_update

ALL = ~Features(0)
PROVISION = provision("--device-key", "device.pem")
UPDATE = ["-E", "device.pub", "-v", "2"]
DESCRIPTION = """
vid = "example.com"
cid = "sensor"
trust = ["signer.pub"]
bootloader = "bootloader.hex"
image = "factory.bin"
"""


def make_device(features, *options):
    write_bootloader(features=features)
    factory = sign(*options, output="factory.bin")
    sign_update(*PROVISION)
    Path("p.toml").write_text(DESCRIPTION)
    return factory


def answers(*options):
    """What `verify` foretells from the flash image, and from the description."""
    sign(*UPDATE, *options, source="new.bin")
    for judge in (["--device", "flash.hex"], ["--config", "p.toml"]):
        arguments = ["verify", *judge, "--device-key", "device.pem", "--json", "update.bin"]
        answer = json.loads(sign_update(*arguments, status=None).stdout)
        assert answer["error"] or answer["image_checked"]
        yield answer["error"]


@pytest.mark.parametrize(
    ("features", "options", "error"),
    [
        (records.NO_FEATURE_RECORD, [], None),
        (records.NO_FEATURE_RECORD, ["--format", "2"], "format-too-new"),
        (Features.FORMAT_2, [], "unsupported-format"),
        (Features.FORMAT_2 | 1 << 20, ["--format", "2"], None),
        (Features.FORMAT_2, ["--compress"], "unsupported-payload"),
        (ALL, ["--delta-from", "app.bin"], None),
        (ALL, ["--delta-from", "new.bin"], "wrong-base"),
    ],
)
def test_verify_and_sign_know_what_the_bootloader_takes(app, features, options, error):
    make_device(features)
    Path("new.bin").write_bytes(edited(app))
    assert list(answers(*options)) == [error, error]
    described = sign_arguments("--config", "p.toml", *UPDATE, *options)
    if error in (None, "wrong-base"):
        sign_update(*described)
    else:
        assert error in refusal(*described)


def test_a_delta_from_a_later_release_is_checked_against_that(app):
    make_device(ALL)
    Path("later.bin").write_bytes(edited(app))
    sign(*UPDATE, "--delta-from", "later.bin")
    assert "--from" in refusal("verify", "--config", "p.toml", "update.bin")
    sign_update("verify", "--config", "p.toml", "--from", "later.bin", "update.bin")


@pytest.mark.parametrize("options", [["--format", "2"], ["--compress", "-E", "device.pub"]])
def test_a_factory_image_is_stored_as_installed(app, options):
    factory = make_device(Features.FORMAT_2, *options)
    image = api.Device.load("flash.hex").image
    assert (image.number, image.body, image.tlv_area) == (0, app, factory.tlv_area)
    assert image.header[32:] == bytes(0x200 - 32)
    sign_update("verify", "--config", "p.toml", "--factory", "factory.bin")
    facts = json.loads(sign_update("dumpinfo", "--json", "flash.hex").stdout)
    assert facts["bootloader"]["features"] == ["format-2"]


def test_provision_refuses_what_would_not_boot(app):
    write_bootloader()
    sign("--format", "2", output="factory.bin")
    assert "not built for format 2" in refusal(*PROVISION)
    write_bootloader(features=ALL)
    sign("--delta-from", "app.bin", output="factory.bin")
    assert "it is a delta" in refusal(*PROVISION)
    Path("app.bin").write_bytes(bytes(BOARD.max_package - 0x200))
    sign("--compress", output="factory.bin")
    assert "as installed" in refusal(*PROVISION)
    assert not Path("flash.hex").exists()


def test_only_a_bootloader_that_reads_vouchers_gets_one(app):
    factory = make_device(ALL)
    voucher = Note(factory.envelope.digest, 0b1)
    assert api.Device.load("flash.hex").state.notes == {NoteKind.VOUCHER: voucher}
    make_device(ALL & ~Features.VOUCHERS)
    state = BOARD.areas["state"]
    assert [len(part.data) for part in load_memory("flash.hex").within(state.address, 512)] == [192]


def test_a_record_in_the_firmware_is_not_the_bootloaders(app):
    Path("app.bin").write_bytes(records.encode_features(ALL) + app)
    make_device(records.NO_FEATURE_RECORD)
    assert api.Device.load("flash.hex").build.features == records.NO_FEATURE_RECORD


def test_a_note_counts_only_if_it_and_its_record_are_whole():
    first, second = Note(bytes(range(32)), 5), Note(b"\7" * 32, 1)
    bank, later = initial_state(History(), {0: first}), initial_state(History(), {0: second})[160:]

    def notes(data):
        return State.decode(data.ljust(2048, b"\xff")).notes

    assert notes(bank) == {0: first}
    assert notes(bank + later) == {0: second}
    for position in range(len(later)):
        torn = bytearray(later)
        torn[position] ^= 0x10
        assert notes(bank + torn) == ({} if position < 64 else {0: first})
