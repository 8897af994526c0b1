"""Which board a name or a bootloader stands for."""

from pathlib import Path

from sign_update.areas.build_record import BuildRecord
from sign_update.areas.build_table import Kind, board_from, words
from sign_update.errors import SignUpdateError
from sign_update.files import StrPath
from sign_update.image import formats
from sign_update.image.memory import load_image
from sign_update.layout import Extent
from sign_update.layout import board as folders
from sign_update.layout.hardware import Board


def load_board(name: str) -> Board:
    """Load a board by its name, its folder, its board.toml, or a file that holds its bootloader."""
    if formats.promised_format(name) and not Path(name).is_dir():
        return board_of_bootloader(name)
    return folders.load_board(name)


def board_of_bootloader(path: StrPath) -> Board:
    """The board that the bootloader in a file was built for."""
    memory = load_image(path)[0]
    try:
        build = BuildRecord.find(memory)
        if not build.table:
            raise SignUpdateError("it does not describe its board: give --board a name or a folder")
        return board_from(build, build.table, f"the board of {path}")
    except SignUpdateError as error:
        raise SignUpdateError(f"{path}: {error}") from None


def board_of(build: BuildRecord, name: str) -> Board | None:
    """The board that a record's table describes, called `name`; else one of ours with its map."""
    return board_from(build, build.table, name) if build.table else our_board(build)


def our_board(build: BuildRecord) -> Board | None:
    boards = map(folders.load_board, folders.board_names())
    return next((board for board in boards if not why_not_for(build, board)), None)


def lock_words(build: BuildRecord, board: Board) -> dict[int, int]:
    """The words that close the debug port: all that the bootloader or the board knows of."""
    return {**board.lock_debug_words, **words(build.table, Kind.LOCK_DEBUG)}


def why_not_for(build: BuildRecord, board: Board) -> str | None:
    """How a bootloader's flash map differs from a board's; None if it does not."""

    def place(area: Extent) -> str:
        return f"{area.size:#x} bytes at {area.address:#x}"

    if build.images != board.images:
        return f"it has slots for {build.images} images, and the board for {board.images}"
    if build.replaceable and board.replaceable not in (None, build.replaceable):
        return "its stage 0 leaves it another area than the board's does"
    for name in build.areas:
        built, given = place(build.areas[name]), place(board.areas[name])
        if built != given and (name != "key" or build.kem):
            return f"its {name} area is {built}, and the board's is {given}"
    if build.erased_value != board.erased_value:
        return "their flash erases to other values"
    return None
