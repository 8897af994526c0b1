"""board.toml, and what the build generates from it."""

import re
import shutil
import subprocess
import sys

import pytest

from etslab.build import ROOT
from sign_update.errors import SignUpdateError
from sign_update.layout.board import board_names, load_board
from sign_update.sim.system import SystemControl
from support.emulated import BuiltProduct

NRF = (ROOT / "boards/nrf52840dk/board.toml").read_text()
STM = (ROOT / "boards/stm32f4_disco/board.toml").read_text()
QSPI = (ROOT / "boards/nrf52840dk-qspi/board.toml").read_text()
DUAL = (ROOT / "boards/nrf52840dk-dual/board.toml").read_text()
GENERATOR = ROOT / "bootloader/port/baremetal/generate_map.py"


def load(folder, text, encoding="utf-8"):
    (folder / "board.toml").write_bytes(text.encode(encoding))
    return load_board(str(folder))


@pytest.mark.parametrize("name", board_names())
def test_the_docs_give_the_map_and_the_limit(name):
    board, docs = load_board(name), (ROOT / "docs/boards.md").read_text()
    for area, extent in board.areas.items():
        assert f"| {area} | `{extent.address:#010x}` | {extent.size // 1024} KiB |" in docs
    assert f"{board.max_package:,} bytes" in docs


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_a_file_loads_however_it_was_saved(tmp_path, encoding, newline):
    board = load(tmp_path, NRF.replace("\n", newline), encoding)
    assert board.areas == load_board("nrf52840dk").areas


def test_a_board_with_its_own_lock_inherits_nothing_that_rests_on_ours(tmp_path):
    board = load(tmp_path, 'like = "nrf52840dk-compact"')
    assert board.locks_state
    assert board.mailbox
    (tmp_path / "lock.c").touch()
    board = load(tmp_path, 'like = "nrf52840dk-compact"')
    assert not board.locks_state
    assert not board.mailbox


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NRF.replace("kib = 376", "kib = 380"), "areas.primary and areas.secondary overlap"),
        (NRF.replace("kib = 376", "kib = 375"), "sector boundary"),
        (NRF.replace("kib = 36 ", "kib = 40 "), "areas.storage is not within the flash"),
        (NRF.replace("kib = 64", "kib = 60"), "even number of sectors"),
        (NRF.replace("kib = 64", 'kib = "64"'), "areas.state.kib must be a whole number"),
        (NRF.replace("write_size = 4", "write_size = 3"), "write_size must be"),
        (NRF.replace("erased_value = 0xff", "erased_value = 1"), "erased_value must be"),
        (NRF.replace("write_size", "writesize"), "unknown key 'writesize'"),
        (NRF.replace("key = {", "# {"), "areas needs the key 'key'"),
        (NRF.replace("count = 256", "count = 4000000000"), "1 to 65536 sectors"),
        (STM.replace("0x0802_0000, kib = 256", "0x0801_0000, kib = 192"), "sectors of one size"),
        (NRF.replace("[flash]", '[flash]\necc = "false"'), "ecc must be true or false"),
        (QSPI.replace('"nrf52840dk"', '"nrf52840"'), "like must be one of"),
        (QSPI.replace("count = 128", "count = 15"), "areas.secondary is not within the flash"),
        (QSPI.replace("0x0001_a000", "0x1210_0000"), "key must be in the chip's own flash"),
        (DUAL.replace("primary1 =", "primary2 ="), "areas needs the key 'primary1'"),
        (DUAL.replace("e000, kib = 24", "e000, kib = 16"), "state1 must have the size of"),
        (DUAL.replace("stage0 = true", 'stage0 = "yes"'), "stage0 must be true or false"),
        (STM.replace("kib = 80 }", "kib = 80, stage0 = true }"), "at least three, of one size"),
        (QSPI.replace("0000, kib = 64 }", "0000, kib = 64, stage0 = true }"), "a stage 0 needs"),
        (NRF + "[", "line|end of document"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 70_000, "the limit is 64 KiB"),
        ("a." * 30_000 + "a = 1", "nested too deeply"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_wrong_map_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(SignUpdateError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize("name", board_names())
def test_the_mpu_regions_cover_exactly_their_areas(tmp_path, name):
    # -S: the generator must run with no package installed.
    subprocess.run([sys.executable, "-S", GENERATOR, name, tmp_path], check=True)
    header, board = (tmp_path / "map.h").read_text(), load_board(name)
    covered = {
        "bootloader": board.replaceable or board.areas["bootloader"],
        "key": board.areas["key"],
    }
    for area, extent in covered.items():
        line = re.search(f"MPU_{area.upper()}.*", header)[0]
        mpu = SystemControl()
        mpu.write(0xE000ED94, 1)
        for number, fields in enumerate(re.findall(r"X\((\w+)U, (\w+)U, (\w+)U\)", line)):
            base, bits, eighths_off = (int(field, 0) for field in fields)
            assert base % (1 << bits) == 0
            mpu.write(0xE000ED9C, base | 0x10 | number)
            mpu.write(0xE000EDA0, eighths_off << 8 | bits - 1 << 1 | 1)
        barred = [address for address in board.flash[::256] if not mpu.may_read(address)]
        assert barred == list(range(extent.address, extent.end, 256))
    if board.flash.start:
        mirrored = [address - board.flash.start for address in barred]
        assert not any(map(mpu.may_read, mirrored)), "the key also shows in the flash at address 0"


@pytest.mark.parametrize(
    ("text", "file"),
    [(NRF.replace("[flash]", "[flash]\necc = true"), "ecc.c"), (QSPI, "external.c")],
    ids=["ecc", "external"],
)
def test_a_board_that_lacks_a_driver_for_its_flash_does_not_build(tmp_path, text, file):
    load(tmp_path, text)
    command = [sys.executable, GENERATOR, tmp_path, tmp_path / "map"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert f"but no {file}" in result.stderr


def test_a_board_is_one_folder_and_may_be_anywhere(tmp_path):
    folder = tmp_path / "my board"
    shutil.copytree(ROOT / "boards/nrf52840dk", folder)
    load(folder, NRF.replace("0x0003_a000, kib = 376", "0x0004_0000, kib = 128"))
    options = {"kem": "none", "mode": "overwrite"}
    product = BuiltProduct(str(folder), **options)
    try:
        device = product.device()
        report = device.boot(upload=product.release("2.0.0"), run=True)
        assert (report.action, report.log[-2]) == ("installed", "example: running 2.0.0+0")
        assert 0x4_0000 < device.machine.pc < 0x4_2000
        assert device.boot().version == "2.0.0+0"  # an overwrite has no trial
    finally:
        shutil.rmtree(product.folder)  # its name is new each time
