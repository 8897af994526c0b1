"""What an application does to the slots, done from outside. See docs/stored-formats.md."""

import contextlib
from typing import Protocol

from sign_update.areas.build_record import BuildRecord
from sign_update.errors import SignUpdateError
from sign_update.image.memory import Memory
from sign_update.layout import Layout
from sign_update.layout.board import Board
from sign_update.package.container import parse_prefix

_ORDER_MAGIC = b"ETSO"


class Flash(Protocol):
    def read(self, address: int, size: int) -> bytes: ...

    def overwrite(self, address: int, data: bytes) -> None: ...


def self_update_under_way(board: Board, flash: Flash) -> bool:
    """Whether stage 0's mailbox holds an order, or the start of one."""
    return board.mailbox is not None and flash.read(board.mailbox.address, 4) == _ORDER_MAGIC


def image_for(board: Board, package: bytes) -> int:
    """Whose slot a file goes to: its target's, or the application's if it has none of its own."""
    with contextlib.suppress(SignUpdateError):
        if (target := parse_prefix(package)[0].manifest.target) < board.images:
            return target
    return 0


def _overwrites(board: Board, flash: Flash) -> bool:
    bootloader = board.areas["bootloader"]
    code = flash.read(bootloader.address, bootloader.size)
    return BuildRecord.find(Memory([(bootloader.address, code)])).overwrite


def upload(
    board: Board, flash: Flash, package: bytes, *, permanent: bool = False, image: int | None = None
) -> None:
    """Erase a secondary slot, store any bytes that fit, and ask for them to be installed."""
    if self_update_under_way(board, flash):
        raise SignUpdateError(
            "no application can upload while the bootloader is being replaced: "
            "first power the device up without an upload"
        )
    layout = board.of_image(image_for(board, package) if image is None else image)
    slot, trailer = layout.areas["secondary"], layout.trailer("secondary")
    start = slot.address + (0 if _overwrites(board, flash) else layout.update_offset)
    if len(package) > trailer.start - start:
        raise SignUpdateError(
            f"a package of {len(package)} bytes does not fit in the secondary slot of {board.name}"
        )
    flash.overwrite(slot.address, bytes([board.erased_value]) * slot.size)
    if package:
        flash.overwrite(start, package)
    if permanent:
        flash.overwrite(trailer.image_ok, b"\x01")
    flash.overwrite(trailer.magic, trailer.magic_bytes)


def confirm(board: Board, flash: Flash) -> None:
    """Keep every image that is on trial."""
    for image in range(board.images):
        _confirm(board.of_image(image), flash)


def _confirm(layout: Layout, flash: Flash) -> None:
    """An image that was never on trial has no trailer, and needs none."""
    trailer = layout.trailer("primary")
    has_trailer = flash.read(trailer.magic, 16) == trailer.magic_bytes
    if has_trailer and flash.read(trailer.image_ok, 1)[0] == layout.erased_value:
        flash.overwrite(trailer.image_ok, b"\x01")
