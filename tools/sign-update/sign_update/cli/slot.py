"""The options that say what slot a package is for."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from sign_update.cli.description import Description
from sign_update.cli.options import BOARD_HELP, stack, typed
from sign_update.cli.values import Number
from sign_update.image.memory import MAX_DATA
from sign_update.layout import TRAILER_SIZE, SlotPair
from sign_update.layout.model import ERASED_VALUES
from sign_update.package.files import Padding

if TYPE_CHECKING:
    from sign_update.layout.board import Board


class Slot(NamedTuple):
    size: int | None
    board: "Board | None"
    overwrite_only: bool
    image: int = 0

    @classmethod
    def current(cls) -> "Slot":
        """By the running command's options and settings. -S or --board replaces both settings."""
        settings = Description.current()
        given = settings.among("slot_size", "board")
        board = None
        if "board" in given:
            from sign_update.factory.boards import load_board

            board = load_board(settings.get("board"))
        size = settings.get("slot_size") if "slot_size" in given else None
        return cls(size, board, bool(settings.get("overwrite_only") or (board and board.overwrite)))

    def for_target(self, target: int) -> "Slot":
        """The slots of that image. A bootloader travels in the application's."""
        known = self.board and target < self.board.images
        return self._replace(image=target if known else 0)

    @property
    def pair(self) -> SlotPair | None:
        if self.board:
            return replace(self.board.of_image(self.image).slots, overwrite=self.overwrite_only)
        return None if self.size is None else SlotPair.of_size(self.size)

    def max_package_in(self, pair: SlotPair) -> int:
        """The largest package for those slots. A description's slot-size may lower it."""
        stated = pair if self.size is None else SlotPair.of_size(self.size)
        return min(pair.max_package, stated.max_package)

    @property
    def address(self) -> int | None:
        """Where the firmware runs."""
        return self.board.of_image(self.image).areas["primary"].address if self.board else None

    def erased_value(self, given: int | None) -> int:
        if given not in (None, *ERASED_VALUES):
            raise click.UsageError("--erased-val must be 0 or 0xff.")
        return (self.board.erased_value if self.board else 0xFF) if given is None else given

    def padding(self, erased_value: int, align: int | None, confirm: bool, plain: bool) -> Padding:
        """To the slot's end: the primary's for a confirmed plain image, else the secondary's."""
        if not self.pair:
            raise click.UsageError("--pad and --confirm need --slot-size or --board.")
        size = self.pair.primary.size if confirm and plain else self.pair.update_room
        if size > MAX_DATA:
            raise click.UsageError("--pad takes a slot of at most 64 MiB.")
        align = align or (self.board.write_size if self.board else 1)
        return Padding.request(size, erased_value, align, confirm and not self.overwrite_only)


def with_slot(command: Callable[..., None]) -> Callable[..., None]:
    """Add the slot's options to a command, which gets them as its `slot` argument."""

    @functools.wraps(command)
    def run(slot_size: int | None, board: str | None, overwrite_only: bool, **rest: Any) -> None:
        if typed("slot_size") and typed("board"):
            raise click.UsageError("--slot-size and --board cannot be used together.")
        command(slot=Slot.current(), **rest)

    return stack(
        click.option(
            "-S",
            "--slot-size",
            type=Number(1),
            help=f"The package must fit in this, less {TRAILER_SIZE} bytes for the trailer.",
        ),
        click.option("--board", metavar="BOARD", help=BOARD_HELP),
        click.option("--overwrite-only", is_flag=True, help="The bootloader does not swap."),
    )(run)
