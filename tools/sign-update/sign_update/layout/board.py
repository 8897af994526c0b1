"""Reads a board's folder."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sign_update.errors import SignUpdateError
from sign_update.files import read_toml
from sign_update.layout.hardware import MAX_MEMORY, MAX_SECTORS, Board
from sign_update.layout.model import IMAGE_AREAS, MAX_IMAGES, Extent, area_name

__all__ = ["Board", "board_names", "load_board"]

_REQUIRED_AREAS = ("bootloader", "identity", "key", "state", "primary", "secondary")
_OTHER_IMAGES = [area_name(area, n) for n in range(1, MAX_IMAGES) for area in IMAGE_AREAS]
_ERASED_AREAS = (*IMAGE_AREAS, *_OTHER_IMAGES, "storage")


def _boards_folder() -> Path:
    """The copy inside an installed wheel, or else the checkout's."""
    package = Path(__file__).resolve().parents[1]
    return package / "boards" if (package / "boards").is_dir() else package.parents[2] / "boards"


def board_names() -> list[str]:
    """The boards that come with etsboot."""
    return sorted(path.parent.name for path in _boards_folder().glob("*/board.toml"))


def load_board(name: str) -> Board:
    """Load one of `board_names()`, or the board whose folder or board.toml is at that path."""
    path = _boards_folder() / name if name in board_names() else Path(name)
    try:
        if path.is_dir():
            path /= "board.toml"
        if not path.is_file():
            raise SignUpdateError(
                f"unknown board {name!r}: choose from {', '.join(board_names())}, "
                "or give a folder that holds a board.toml, or a bootloader's file"
            )
        board = _parse(*_settings(path))
        board.check()
    except OSError as error:
        raise SignUpdateError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise SignUpdateError(f"{path}: {error}") from None
    return board


def _settings(path: Path) -> tuple[list[Path], Any]:
    """The board's folders and its settings, over those of the board that it is like."""
    folder, top = Path(os.path.realpath(path)).parent, read_toml(path, "board")
    if "like" not in top:
        return [folder], top
    like = _text(top.pop("like"), "like")
    if like not in board_names():
        raise ValueError(f"like must be one of {', '.join(board_names())}, not {like!r}")
    folders, base = _settings(_boards_folder() / like / "board.toml")
    base.pop("description", None)
    if (folder / "lock.c").exists():  # these two rest on the lock.c that it replaces
        base.pop("locks_state", None)
        base["areas"]["bootloader"].pop("stage0", None)
    return [folder, *folders], base | top


def _table(value: Any, where: str, required: Sequence[str], optional: Sequence[str] = ()) -> Any:
    if not isinstance(value, dict):
        raise ValueError(f"{where} must be a table")
    for key in value:
        if key not in (*required, *optional):
            raise ValueError(f"{where} has an unknown key {key!r}")
    for key in required:
        if key not in value:
            raise ValueError(f"{where} needs the key {key!r}")
    return value


def _word(value: Any, where: str) -> int:
    if type(value) is not int or not 0 <= value < 1 << 32:
        raise ValueError(f"{where} must be a whole number from 0 to 0xffffffff")
    return value


def _flag(value: Any, where: str) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{where} must be true or false")
    return value


def _text(value: Any, where: str) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{where} must be a string")
    return value


def _pair(value: Any, where: str, first: str, second: str) -> tuple[int, int]:
    table = _table(value, where, (first, second))
    return _word(table[first], f"{where}.{first}"), _word(table[second], f"{where}.{second}")


def _pairs(value: Any, where: str, first: str, second: str) -> list[tuple[int, int]]:
    if not isinstance(value, list):
        raise ValueError(f"{where} must be a list of tables")
    return [_pair(item, where, first, second) for item in value]


def _span(address: int, kib: int, where: str) -> range:
    if address % 1024 or not 0 < kib * 1024 <= min(MAX_MEMORY, (1 << 32) - address):
        raise ValueError(f"{where} must start on a 1 KiB boundary and hold 1 KiB to 256 MiB")
    return range(address, address + kib * 1024)


def _sectors(flash: Any, where: str) -> list[range]:
    runs = _pairs(flash["sectors"], f"{where}.sectors", "count", "kib")
    if not 0 < sum(count for count, _ in runs) <= MAX_SECTORS:
        raise ValueError(f"{where} must have 1 to {MAX_SECTORS} sectors")
    if any(kib.bit_count() != 1 for _, kib in runs):
        raise ValueError("each sector's size must be a power of two")
    whole = _span(_word(flash["address"], f"{where}.address"), sum(n * k for n, k in runs), where)
    sizes = [kib * 1024 for count, kib in runs for _ in range(count)]
    edges = itertools.accumulate(sizes, initial=whole.start)
    return list(itertools.starmap(range, itertools.pairwise(edges)))


def _area(name: str, value: Any, chips: Sequence[Sequence[range]]) -> Extent:
    where = f"areas.{name}"
    span = _span(*_pair(value, where, "address", "kib"), where)
    sectors = next((c for c in chips if c[0].start <= span.start < span.stop <= c[-1].stop), None)
    if not sectors:
        raise ValueError(f"{where} is not within the flash")
    touched = [s for s in sectors if s.start < span.stop and span.start < s.stop]
    if name in _ERASED_AREAS:
        if (touched[0].start, touched[-1].stop) != (span.start, span.stop):
            raise ValueError(f"{where} must start and end on a sector boundary")
        if len({len(sector) for sector in touched}) != 1:
            raise ValueError(f"{where} must have sectors of one size")
    return Extent(span.start, len(span), max(map(len, touched)))


def _around_stage0(area: Extent, sectors: Sequence[range]) -> tuple[Extent, Extent]:
    """The replaceable bootloader and the mailbox, which follow stage 0 in the bootloader's area."""
    size = area.sector_size
    count, rest = divmod(area.size, size)
    wanted = [range(start, start + size) for start in range(area.address, area.end, size)]
    if rest or count < 3 or list(sectors[:count]) != wanted:
        raise ValueError(
            "with a stage 0, areas.bootloader must be the flash's first sectors: "
            "at least three, of one size"
        )
    mailbox = Extent(area.end - size, size, size)
    return Extent(area.address + size, area.size - 2 * size, size), mailbox


def _area_table(value: Any) -> Any:
    """Images are numbered without a gap, and each has all three of its areas."""
    _table(value, "areas", _REQUIRED_AREAS, ("storage", *_OTHER_IMAGES))
    last = max((int(name[-1]) for name in value if name in _OTHER_IMAGES), default=0)
    return _table(value, "areas", _OTHER_IMAGES[: last * len(IMAGE_AREAS)], list(value))


def _parse(folders: Sequence[Path], top: Any) -> Board:
    _table(
        top,
        "the file",
        ("cpu", "flash", "ram", "areas"),
        ("description", "external_flash", "locks_state", "probe", "options"),
    )
    flash = _table(
        top["flash"], "flash", ("address", "sectors", "write_size", "erased_value"), ("ecc",)
    )
    given = _area_table(top["areas"])
    options = _table(top.get("options", {}), "options", (), ("always", "lock_debug"))
    probe = _table(top.get("probe", {}), "probe", (), ("target", "protection"))
    chips = [_sectors(flash, "flash")]
    if "external_flash" in top:
        external = _table(top["external_flash"], "external_flash", ("address", "sectors"))
        chips.append(_sectors(external, "external_flash"))
    bootloader = _table(given["bootloader"], "areas.bootloader", ("address", "kib"), ("stage0",))
    stage0 = _flag(bootloader.pop("stage0", False), "areas.bootloader.stage0")
    areas = {name: _area(name, value, chips) for name, value in given.items()}
    replaceable, mailbox = _around_stage0(areas["bootloader"], chips[0]) if stage0 else (None, None)

    def words(key: str) -> dict[int, int]:
        return dict(_pairs(options.get(key, []), f"options.{key}", "address", "value"))

    return Board(
        name=folders[0].name,
        folders=folders,
        description=_text(top.get("description", folders[0].name), "description"),
        cpu=_text(top["cpu"], "cpu"),
        probe_target=_text(probe.get("target", ""), "probe.target") or None,
        protection=_text(probe.get("protection", ""), "probe.protection") or None,
        sectors=chips[0],
        external_sectors=chips[1] if chips[1:] else (),
        locks_state=_flag(top.get("locks_state", False), "locks_state"),
        ecc=_flag(flash.get("ecc", False), "flash.ecc"),
        ram=[_span(*bank, "ram") for bank in _pairs(top["ram"], "ram", "address", "kib")],
        areas=areas,
        replaceable=replaceable,
        mailbox=mailbox,
        write_size=_word(flash["write_size"], "flash.write_size"),
        erased_value=_word(flash["erased_value"], "flash.erased_value"),
        option_words=words("always"),
        lock_debug_words=words("lock_debug"),
    )
