"""Reads the hardware from a board folder's board.toml, with sign-update's own reader."""

import sys
import types
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from etsmap.model import (
    EXTERNAL_ADDRESS,
    LABELS,
    SECOND_IMAGE,
    Flash,
    Hardware,
    MapError,
    Partition,
)

if TYPE_CHECKING:
    from sign_update.layout.hardware import Board


def load(folder: Path) -> "Board":
    if sys.version_info < (3, 11):  # noqa: UP036 (Zephyr takes older ones)
        raise MapError("reading its board.toml needs Python 3.11 or later")
    if "sign_update" not in sys.modules:  # it may be installed elsewhere, or be another version
        package = sys.modules["sign_update"] = types.ModuleType("sign_update")
        package.__path__ = [str(Path(__file__).parents[2] / "tools/sign-update/sign_update")]
    from sign_update.errors import SignUpdateError
    from sign_update.layout.board import load_board

    try:
        return load_board(str(folder))
    except SignUpdateError as error:
        raise MapError(str(error)) from None


def read_hardware(board: "Board") -> Hardware:
    flash = _flash("&flash0", board.sectors)
    external = _flash("&ets_external_flash", board.external_sectors) if board.external else None
    if external and external.address != EXTERNAL_ADDRESS:
        raise MapError(f"on Zephyr, external_flash.address must be {EXTERNAL_ADDRESS:#x}")
    partitions = {}
    for name, area in board.areas.items():
        chip = external if external and board.is_external(name) else flash
        label = (LABELS | SECOND_IMAGE).get(name, f"{name}_partition")
        partitions[label] = Partition(area.address - chip.address, area.size, chip.chip)
    return Hardware(
        flash=flash,
        external=external,
        partitions=partitions,
        ram=board.ram,
        option_words=board.option_words,
        lock_debug_words=board.lock_debug_words,
    )


def _flash(chip: str, sectors: Sequence[range]) -> Flash:
    return Flash(chip, sectors[0].start, [len(sector) for sector in sectors])
