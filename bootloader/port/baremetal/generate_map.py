"""Turns a board.toml into map.h, the linker's memory regions, and board.cmake.

Usage: generate_map.py BOARD OUTPUT_FOLDER [STAGE0]

STAGE0 is 1 to require the board's stage 0, and 0 to leave it out.
"""

import dataclasses
import sys
import types
from collections.abc import Iterator
from pathlib import Path

# The build must not need the host tool's dependencies, so pass over the package's __init__.py.
_package = sys.modules["sign_update"] = types.ModuleType("sign_update")
_package.__path__ = [str(Path(__file__).resolve().parents[3] / "tools/sign-update/sign_update")]
sys.path.append(str(Path(__file__).resolve().parents[1] / "cortex-m"))

import mpu_regions  # noqa: E402

from sign_update.errors import SignUpdateError  # noqa: E402
from sign_update.layout import TRAILER_SIZE, Extent  # noqa: E402
from sign_update.layout.board import Board, load_board  # noqa: E402

HEADER_SIZE = 0x200
# The bootloader's stack stays low in the RAM. One flipped bit turns an address in RAM into one in
# flash, and from there it must lead to the bootloader's own code, not to a slot or to the key.
BOOTLOADER_STACK = 32 * 1024
NOTICE = "/* Generated from board.toml. */"


def code_of(board: Board) -> Extent:
    """Where the bootloader runs."""
    return board.replaceable or board.areas["bootloader"]


def header(board: Board) -> Iterator[str]:
    yield from (NOTICE, "#ifndef ETS_MAP_H", "#define ETS_MAP_H")
    numbers = {"WRITE_SIZE": board.write_size, "ERASED_VALUE": board.erased_value}
    numbers |= {"ECC": board.ecc, "EXTERNAL_SLOT": board.is_external("secondary")}
    if board.external:
        numbers |= {"EXTERNAL_ADDRESS": board.external.start, "EXTERNAL_SIZE": len(board.external)}
    numbers["CODE_ADDRESS"] = code_of(board).address
    areas = dict(board.areas)
    if board.replaceable and board.mailbox:
        areas |= {"replaceable": board.replaceable, "mailbox": board.mailbox}
    for name, area in areas.items():
        numbers[f"{name.upper()}_ADDRESS"] = area.address
        numbers[f"{name.upper()}_SIZE"] = area.size
        numbers[f"{name.upper()}_SECTOR_SIZE"] = area.sector_size
    for name, value in numbers.items():
        yield f"#define ETS_MAP_{name} {value:#x}U"

    bootloader, key = code_of(board), board.areas["key"]
    yield from mpu_regions.macros(
        board.flash.start,
        range(bootloader.address, bootloader.end),
        range(key.address, key.end),
        flash_size=len(board.flash),
    )
    banks = ", ".join(f"{bank.start:#x}, {bank.stop:#x}" for bank in board.ram)
    yield f"#define ETS_MAP_RAM_BOUNDS {banks}"
    yield "#endif"


def memory(flash: int, size: int, ram: range, stack: int) -> Iterator[str]:
    yield from (NOTICE, "MEMORY {")
    yield f"    FLASH (rx) : ORIGIN = {flash:#x}, LENGTH = {size:#x}"
    yield f"    RAM (rw) : ORIGIN = {ram.start:#x}, LENGTH = {len(ram):#x}"
    yield "}"
    yield f"ets_stack_size = {stack:#x};"


def variables(board: Board) -> Iterator[str]:
    """What port.cmake needs to know of the board."""
    settings = {
        "board_folders": board.folders,
        "board_drivers": board.files("*.c"),
    }
    for name, paths in settings.items():
        yield f"set({name} {' '.join(f'[==[{path.as_posix()}]==]' for path in paths)})"
    yield f"set(board_locks_state {int(board.locks_state)})"
    yield f"set(board_has_ecc {int(board.ecc)})"
    yield f"set(board_has_external_slot {int(board.is_external('secondary'))})"
    yield f"set(board_images {board.images})"
    yield f"set(board_has_stage0 {int(bool(board.mailbox))})"
    if board.mailbox:
        key, slot = board.areas["key"], board.areas["secondary"]
        yield (
            f"set(board_stage0 FLASH_SIZE {len(board.flash)} MAILBOX {board.mailbox.address} "
            f"KEY {key.address} {key.size} SLOT {slot.address} {slot.size})"
        )


def check_drivers(board: Board) -> None:
    """Refuse a board that lacks a file which its flash needs."""
    if board.ecc and not board.files("ecc.c"):
        raise SignUpdateError(
            f"{board.name} has flash with ECC, but no ecc.c to catch the fault, so a torn write "
            "would reset the device for ever: see docs/porting.md"
        )
    if board.is_external("secondary") and not board.files("external.c"):
        raise SignUpdateError(
            f"{board.name} has its secondary slot in an external flash, but no external.c to "
            "drive that: see docs/porting.md"
        )


def choose_stage0(board: Board, wanted: str) -> Board:
    if wanted == "0":
        return dataclasses.replace(board, replaceable=None, mailbox=None)
    if wanted == "1" and not board.mailbox:
        raise SignUpdateError(f"the map of {board.name} has no stage 0: see docs/self-update.md")
    if board.mailbox and (board.flash.start, board.mailbox.size) != (0, 4096):
        raise SignUpdateError("stage 0 is for an nRF52, whose flash has pages of 4 KiB from 0")
    return board


def main(name: str, output: Path, stage0: str = "") -> None:
    board = choose_stage0(load_board(name), stage0)
    if board.cpu != "cortex-m4":
        raise SignUpdateError(f"the bare-metal port is for cortex-m4, not {board.cpu}")
    check_drivers(board)
    bootloader, primary, ram = code_of(board), board.areas["primary"], board.ram[0]
    room = primary.size - HEADER_SIZE - TRAILER_SIZE
    files = {
        "map.h": header(board),
        "board.cmake": variables(board),
        "bootloader.ld": memory(bootloader.address, bootloader.size, ram, BOOTLOADER_STACK),
        "application.ld": memory(primary.address + HEADER_SIZE, room, ram, len(ram)),
    }
    output.mkdir(parents=True, exist_ok=True)
    for file, lines in files.items():
        path, text = output / file, "\n".join(lines) + "\n"
        if not path.exists() or path.read_text("utf-8") != text:  # else all would be rebuilt
            path.write_text(text, "utf-8")


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
    except (SignUpdateError, mpu_regions.LayoutError) as error:
        sys.exit(str(error))
