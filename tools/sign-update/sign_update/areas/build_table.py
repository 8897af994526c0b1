"""The table after a build record, which tells of the board. See docs/stored-formats.md."""

import itertools
import struct
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from sign_update.errors import SignUpdateError
from sign_update.layout import Extent, Layout
from sign_update.layout.hardware import MAX_MEMORY, MAX_SECTORS, Board

_MAGIC = b"etsboot\0tbl\0"
_HEAD = struct.Struct("<12sI")
_ROW = struct.Struct("<4I")
_MAX_ROWS = 256
LONGEST = _HEAD.size + _MAX_ROWS * _ROW.size
_OPTIONAL = 1 << 31
_CPUS = {1: "cortex-m", 2: "riscv32"}


class Kind(IntEnum):
    CPU = 1
    FLASH = 2
    EXTERNAL_FLASH = 3
    RAM = 4
    BOOTLOADER = 5
    STORAGE = 6
    OPTION = 7
    LOCK_DEBUG = 8


class Row(NamedTuple):
    kind: int
    address: int
    size: int
    value: int


def encode(rows: Sequence[Row]) -> bytes:
    return _HEAD.pack(_MAGIC, len(rows)) + b"".join(_ROW.pack(*row) for row in rows)


def decode(data: bytes) -> tuple[Row, ...]:
    """The rows at the start of `data` that this tool knows; none if no table is there."""
    if not data.startswith(_MAGIC):
        return ()
    count = _HEAD.unpack(data[: _HEAD.size].ljust(_HEAD.size, b"\xff"))[1]
    body = data[_HEAD.size :][: count * _ROW.size]
    if count > _MAX_ROWS or len(body) != count * _ROW.size:
        raise _damaged(f"its table must have at most {_MAX_ROWS} whole rows")
    rows = [row for row in map(Row._make, _ROW.iter_unpack(body)) if not row.kind & _OPTIONAL]
    for row in rows:
        if row.kind not in list(Kind):
            raise SignUpdateError(
                f"the bootloader's build record has a row of kind {row.kind}: "
                "use a newer sign-update"
            )
    return tuple(rows)


def rows_of(board: Board) -> list[Row]:
    """The table that describes a board."""
    cpu = next((number for number, name in _CPUS.items() if board.cpu.startswith(name)), 0)
    areas = {Kind.BOOTLOADER: "bootloader", Kind.STORAGE: "storage"}
    return [
        Row(Kind.CPU, 0, 0, cpu),
        *_runs(Kind.FLASH, board.sectors),
        *_runs(Kind.EXTERNAL_FLASH, board.external_sectors),
        *(Row(Kind.RAM, bank.start, len(bank), 0) for bank in board.ram),
        *(
            Row(kind, area.address, area.size, area.sector_size)
            for kind, name in areas.items()
            if (area := board.areas.get(name))
        ),
        *(Row(Kind.OPTION, at, 4, word) for at, word in board.option_words.items()),
        *(Row(Kind.LOCK_DEBUG, at, 4, word) for at, word in board.lock_debug_words.items()),
    ]


def board_from(layout: Layout, rows: Sequence[Row], name: str) -> Board:
    """The board that a build record and its table describe."""

    def of(kind: Kind) -> list[Row]:
        return [row for row in rows if row.kind == kind]

    if not of(Kind.FLASH) or not of(Kind.BOOTLOADER):
        raise _damaged("its table lacks the flash or the bootloader's area")
    if any(len(of(kind)) > 1 for kind in (Kind.CPU, Kind.BOOTLOADER, Kind.STORAGE)):
        raise _damaged("its table gives the CPU or an area twice")
    for row in (*of(Kind.RAM), *of(Kind.BOOTLOADER)):
        if not 0 < row.size <= (1 << 32) - row.address:
            raise _damaged(f"what its table puts at {row.address:#x} is empty, or passes 4 GiB")
    areas = dict(layout.areas)
    for kind in (Kind.BOOTLOADER, Kind.STORAGE):
        areas |= {kind.name.lower(): Extent(*row[1:]) for row in of(kind)}
    board = Board(
        name=name,
        cpu=next((_CPUS.get(row.value) for row in of(Kind.CPU)), None) or "unknown",
        sectors=_sectors(of(Kind.FLASH)),
        external_sectors=_sectors(of(Kind.EXTERNAL_FLASH)),
        ram=[range(row.address, row.address + row.size) for row in of(Kind.RAM)],
        areas=areas,
        write_size=layout.write_size,
        erased_value=layout.erased_value,
        overwrite=layout.overwrite,
        replaceable=layout.replaceable,
        mailbox=layout.mailbox,
        option_words=words(rows, Kind.OPTION),
        lock_debug_words=words(rows, Kind.LOCK_DEBUG),
    )
    try:
        board.check()
        _check_places(board)
    except ValueError as error:
        raise _damaged(str(error)) from None
    return board


def words(rows: Sequence[Row], kind: Kind) -> dict[int, int]:
    """The option words of one kind, by address."""
    found: dict[int, int] = {}
    for row in rows:
        if row.kind == kind:
            if row.size != 4 or row.address % 4 or row.address in found:
                raise _damaged(f"the option at {row.address:#x} must be one word, given once")
            found[row.address] = row.value
    return found


def _check_places(board: Board) -> None:
    chips = [chip for chip in (board.flash, board.external) if chip]
    for name, area in board.areas.items():
        if area.size and not any(area.address in c and area.end <= c.stop for c in chips):
            raise ValueError(f"its {name} area is not within the flash")
    for address in (*board.option_words, *board.lock_debug_words):
        if any(address in chip for chip in chips):
            raise ValueError(f"the option at {address:#x} is within the flash")


def _runs(kind: Kind, sectors: Sequence[range]) -> Iterator[Row]:
    for size, group in itertools.groupby(sectors, len):
        run = list(group)
        yield Row(kind, run[0].start, size * len(run), size)


def _sectors(runs: Sequence[Row]) -> list[range]:
    if (
        any(run.value.bit_count() != 1 or not run.size or run.size % run.value for run in runs)
        or any(a.address + a.size != b.address for a, b in itertools.pairwise(runs))
        or sum(run.size for run in runs) > MAX_MEMORY
        or sum(run.size // run.value for run in runs) > MAX_SECTORS
    ):
        raise _damaged(
            f"a flash must be an unbroken row of up to {MAX_SECTORS} sectors, and at most 256 MiB"
        )
    return [
        range(start, start + run.value)
        for run in runs
        for start in range(run.address, run.address + run.size, run.value)
    ]


def _damaged(why: str) -> SignUpdateError:
    return SignUpdateError(f"the bootloader's build record is damaged: {why}")
