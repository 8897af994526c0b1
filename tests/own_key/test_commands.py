"""From `provision --key-on-device` to an update, as a user types it."""

import json
import shutil
import struct
from dataclasses import replace
from pathlib import Path

import pytest

from etslab.build import build
from sign_update import api
from sign_update.areas.build_record import BuildRecord
from sign_update.areas.cells import Cells
from sign_update.errors import SignUpdateError
from sign_update.image.memory import Memory, load_memory, save_hex
from sign_update.trust.features import Features
from support.tool import PRODUCT, make_key, misuse, refusal, sign, sign_update

BOARD = api.load_board("nrf52840dk")
IDENTITY = BOARD.areas["identity"]


def provision(*flags, bootloader="bootloader.hex", image="factory.bin"):
    fixed = ["--board", BOARD.name, "--trust", "signer.pub", *PRODUCT, "-o", "run.hex"]
    return ["provision", *fixed, "--bootloader", bootloader, "--image", image, *flags]


def simulate(*arguments):
    return json.loads(sign_update("simulate", "--board", BOARD.name, "--json", *arguments).stdout)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with the run's image, and two devices after their first boots."""
    folder, firmware = tmp_path_factory.mktemp("run"), build(".", "cortex-m4", board=BOARD.name)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        shutil.copy(firmware / "bootloader.hex", "bootloader.hex")
        shutil.copy(firmware / "example.bin", "app.bin")
        make_key("signer", "ml-dsa-65")
        sign("-v", "1.0.0", output="factory.bin")
        sign_update(*provision("--key-on-device"))
        for name in ("one", "other"):
            assert simulate("run.hex", "--save", f"{name}.hex")["outcome"] == "booted"
            sign_update("getpub", "--flash", f"{name}.hex", "-o", f"{name}.pub")
        sign("-E", "one.pub")
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "run"))


def test_the_image_holds_no_key_and_is_always_the_same():
    first, key = Path("run.hex").read_bytes(), BOARD.areas["key"]
    assert not list(load_memory("run.hex").within(key.address, key.size))
    sign_update(*provision("--key-on-device"))
    assert Path("run.hex").read_bytes() == first


def test_each_device_takes_only_its_own_update():
    assert simulate("one.hex", "--upload", "update.bin")["action"] == "installed"
    report = simulate("other.hex", "--upload", "update.bin")
    assert (report["error"], report["key_reads"]) == ("wrong-recipient", 0)
    sign_update("verify", "--device", "one.hex", "update.bin")
    assert "the device's key is" in refusal("verify", "--device", "other.hex", "update.bin")
    assert "not made its key yet" in refusal("verify", "--device", "run.hex", "update.bin")


def test_a_seed_makes_a_simulation_repeatable():
    for name in ("a.hex", "b.hex"):
        simulate("run.hex", "--seed", 7, "--save", name)
    assert Path("a.hex").read_bytes() == Path("b.hex").read_bytes()


def test_dumpinfo_before_and_after():
    before, after = (
        json.loads(sign_update("dumpinfo", "--json", name).stdout)["device_key"]
        for name in ("run.hex", "one.hex")
    )
    assert before == {"algorithm": "ml-kem-768", "kid": None, "made_on_device": True}
    assert after == {**before, "kid": api.load_public_key("one.pub").kid.hex()}
    assert "none until its first boot" in sign_update("dumpinfo", "run.hex").stdout


def test_getpub_needs_only_the_identity_area():
    dump = load_memory("one.hex")
    area = dump.read(IDENTITY.address, IDENTITY.size)
    save_hex("no-key.hex", Memory(dump.within(0, IDENTITY.end)))
    save_hex("identity.hex", Memory([(IDENTITY.address, area)]))
    Path("identity.bin").write_bytes(area)
    for name in ("no-key.hex", "identity.hex", "identity.bin"):
        assert sign_update("getpub", "--flash", name).stdout == Path("one.pub").read_text()


def test_getpub_says_why_a_dump_has_no_key():
    area = bytearray(load_memory("one.hex").read(IDENTITY.address, IDENTITY.size))
    Path("short.bin").write_bytes(area[:-4096])
    area[-4000] ^= 1
    Path("damaged.bin").write_bytes(area)
    Path("empty.bin").touch()
    writes = simulate("run.hex")["flash_ops"]
    simulate("run.hex", "--cut-at", writes - 8 * 8 + 1, "--save", "cut.hex")
    sign_update(*provision("--new-key", "given.pub", "-o", "given.hex"))
    for name, why in {
        "run.hex": "has not made its key yet",
        "short.bin": "lacks the end of the identity area",
        "damaged.bin": "damaged",
        "cut.hex": "boot it again",
        "given.hex": "was given its key",
        "bootloader.hex": "has not been provisioned",
        "app.bin": "cannot tell where the identity area is",
        "empty.bin": "empty.bin",
    }.items():
        assert why in refusal("getpub", "--flash", name, "-o", "out.pub")
    assert not Path("out.pub").exists()
    assert "together" in misuse("getpub", "--flash", "one.hex", "-k", "signer.pem")
    assert "--flash" in misuse("getpub")


def test_provision_refuses_what_cannot_work():
    assert "together" in misuse(*provision("--key-on-device", "--new-key", "device.pub"))
    assert "without -E" in refusal(*provision("--key-on-device", image="update.bin"))

    code = load_memory("bootloader.hex")
    data = code.read(0, code.end)
    start = b"etsboot\0opt\0"
    [bits] = struct.unpack_from("<I", data, data.index(start) + len(start))
    records = (start + struct.pack("<I", each) for each in (bits, bits ^ Features.KEY_ON_DEVICE))
    save_hex("old.hex", Memory([(0, data.replace(*records))]))
    assert "KEY_ON_DEVICE=0" in refusal(*provision("--key-on-device", bootloader="old.hex"))


def test_a_description_can_ask_for_it():
    first = Path("run.hex").read_bytes()
    Path("product.toml").write_text('key-on-device = true\nfleet = "devices.db"\n')
    sign_update(*provision("--config", "product.toml"))
    assert Path("run.hex").read_bytes() == first


@pytest.mark.parametrize(
    ("board", "shares", "used", "expected"),
    [
        ("nrf52840dk", 3, 2084, Cells(64 * 1024, 1, erase=True)),
        ("nrf52840dk-compact", 3, 12 * 1024, Cells(12 * 1024, 1, erase=True)),
        ("nrf52840dk-compact", 3, 12 * 1024 + 4, "leave no sector"),
        ("nrf52840dk-compact", 6, 2084, "the key area needs 9,504 bytes"),
        ("stm32f4_disco", 3, 2084, Cells(22 * 1024, 4, erase=False)),
        ("stm32f4_disco", 7, 2084, "fewer shares"),
        ("stm32f4_disco", 3, 26 * 1024, "fewer anchors"),
    ],
)
def test_where_the_cells_go(board, shares, used, expected):
    record = BuildRecord.find(load_memory("bootloader.hex"))
    record = replace(record, areas=api.load_board(board).areas, shares=shares)
    if isinstance(expected, Cells):
        assert Cells.plan(record, record.kem, used) == expected
    else:
        with pytest.raises(SignUpdateError, match=expected):
            Cells.plan(record, record.kem, used)
