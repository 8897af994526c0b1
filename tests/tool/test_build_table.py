"""A bootloader that describes its own board, so that the tool needs no board.toml."""

import dataclasses
import json
import subprocess
from pathlib import Path

import pytest

from etslab.build import ROOT
from sign_update import api
from sign_update.areas import build_table
from sign_update.areas.build_table import Kind, Row
from sign_update.factory.describe import describe_device
from sign_update.image.memory import Memory, load_memory
from sign_update.layout import Extent
from sign_update.layout.board import board_names
from support.stand_in import BOARD, BUILD, provision, write_bootloader
from support.tool import refusal, sign, sign_update

ROWS = tuple(build_table.rows_of(BOARD))
NO_STORAGE = [row for row in ROWS if row.kind != Kind.STORAGE]
# None of our boards has this secondary slot.
OWN_MAP = {**BOARD.areas, "secondary": Extent(BOARD.areas["secondary"].address, 0x4000, 0x1000)}


def described(rows=ROWS, **changes):
    write_bootloader(table=tuple(rows), **changes)
    return api.load_board("bootloader.hex")


@pytest.mark.parametrize("name", board_names())
def test_a_table_holds_all_that_the_tool_needs_of_a_board(name):
    board = api.load_board(name)
    geometry = {"areas": board.areas, "write_size": board.write_size}
    found = described(build_table.rows_of(board), **geometry)
    assert found.areas == board.areas
    for field in ("sectors", "external_sectors", "ram"):
        assert list(getattr(found, field)) == list(getattr(board, field)), field
    assert (found.option_words, found.lock_debug_words, found.max_package) == (
        board.option_words,
        board.lock_debug_words,
        board.max_package,
    )


def test_the_c_macros_write_the_same_table():
    rows = ", ".join(f"{{ETS_ROW_{Kind(kind).name}, {a}, {b}, {c}}}" for kind, a, b, c in ROWS)
    source = f"""
        #include "ets/config.h"
        #define ROWS {rows}
        const ETS_RECORD_WITH_TABLE(ROWS) build = {{{{.shares = 0}}, ETS_TABLE(ROWS)}};
    """
    include = f"-I{ROOT / 'bootloader/include'}"
    compiler = ["arm-none-eabi-gcc", include, "-xc", "-c", "-", "-o", "table.o"]
    subprocess.run(compiler, input=source, text=True, check=True)
    subprocess.run(["arm-none-eabi-objcopy", "-Obinary", "table.o"], check=True)
    assert Path("table.o").read_bytes()[len(BUILD.encode()) :] == build_table.encode(ROWS)


def test_provision_and_sign_need_no_board_toml(app):
    described(areas=OWN_MAP)
    sign(output="factory.bin")
    command = provision("--device-key", "device.pem", "--lock-debug")
    sign_update(command[0], *command[3:])
    words = BOARD.option_words | BOARD.lock_debug_words
    for address, word in words.items():
        (part,) = load_memory("flash.hex").within(address, 4)
        assert int.from_bytes(part.data, "little") == word
    assert json.loads(sign_update("dumpinfo", "--json", "flash.hex").stdout)["debug_locked"]

    assert sign("--board", "flash.hex")
    Path("app.bin").write_bytes(app * 3)
    with pytest.raises(AssertionError, match="too large for the slot"):
        sign("--board", "flash.hex")


def test_a_board_is_never_guessed_from_a_map():
    with pytest.raises(api.SignUpdateError, match="does not describe its board"):
        described([])


@pytest.mark.parametrize("named", [[], ["--board", BOARD.name]])
def test_the_lock_words_of_the_table_count_with_any_board(app, named):
    own = 0x1000_1300
    described([*ROWS, Row(Kind.OPTION, own, 4, 1), Row(Kind.LOCK_DEBUG, own, 4, 2)])
    sign(output="factory.bin")
    command = provision("--device-key", "device.pem", "--lock-debug")
    sign_update(command[0], *named, *command[3:])
    image = load_memory("flash.hex")
    assert image.read(own, 4, 0xFF) == bytes([2, 0, 0, 0])
    assert describe_device(image)["debug_locked"]
    without = Memory(part for part in image.segments if part.address != own)
    assert describe_device(without, BOARD)["debug_locked"] is False


def test_the_mode_comes_with_the_bootloader():
    assert not described().overwrite
    assert described(overwrite=True).overwrite


def test_an_unknown_row_is_skipped_only_if_it_says_so():
    assert described([*ROWS, Row(1 << 31 | 9, 0, 0, 0)]).areas == BOARD.areas
    with pytest.raises(api.SignUpdateError, match="kind 9: use a newer sign-update"):
        described([*ROWS, Row(9, 0, 0, 0)])


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        ([row for row in ROWS if row.kind != Kind.FLASH], "lacks the flash"),
        ([row for row in ROWS if row.kind != Kind.RAM], "at least one bank"),
        ([*ROWS, Row(Kind.FLASH, 0x20_0000, 4096, 4096)], "unbroken row"),
        ([*ROWS, Row(Kind.FLASH, 0x10_0000, 4096, 0)], "unbroken row"),
        ([*ROWS, Row(Kind.FLASH, 0x10_0000, 1 << 31, 1)], "unbroken row"),
        ([*NO_STORAGE, Row(Kind.STORAGE, 0, 4096, 4096)], "overlap"),
        ([*NO_STORAGE, Row(Kind.STORAGE, 1 << 24, 4096, 4096)], "not within the flash"),
        ([*ROWS, Row(Kind.BOOTLOADER, 0, 4096, 4096)], "twice"),
        ([*ROWS, Row(Kind.OPTION, BOARD.areas["state"].address, 4, 0)], "is within the flash"),
        ([*ROWS, Row(Kind.OPTION, 0x1000_1302, 4, 0)], "one word"),
        ([*ROWS, Row(Kind.OPTION, 0x1000_1300, 8, 0)], "one word"),
        ([*ROWS, Row(Kind.RAM, 0x3000_0000, 0, 0)], "is empty"),
        ([*ROWS, Row(Kind.RAM, 0xFFFF_0000, 0x2_0000, 0)], "passes 4 GiB"),
        ([*ROWS, ROWS[-1]], "given once"),
        (ROWS * 100, "at most 256"),
    ],
)
def test_a_damaged_table_is_refused(rows, why):
    with pytest.raises(api.SignUpdateError, match=f"bootloader.hex: .*damaged: .*{why}"):
        described(rows)


def test_signatures_that_the_state_area_cannot_hold_are_refused(app):
    state = dataclasses.replace(BOARD.areas["state"], size=8192)
    sign("-E", "device.pub", output="update.bin")
    described(areas={**BOARD.areas, "state": state})
    assert "state area has room for 3,648" in refusal(
        "verify", "-k", "signer.pub", "--board", "bootloader.hex", "update.bin"
    )
    with pytest.raises(AssertionError, match="state area has room"):
        sign("-E", "device.pub", "--board", "bootloader.hex")
