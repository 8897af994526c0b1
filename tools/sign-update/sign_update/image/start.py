"""Whether firmware can start on a board. The bootloader never looks, and jumps all the same."""

import struct
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sign_update.layout.board import Board

_FIRST_VECTORS = struct.Struct("<II")  # The stack pointer and the reset handler.
_TABLE_ALIGNMENT = 128  # The least that any Cortex-M's VTOR needs.
_THUMB = 1


def why_it_cannot_start(
    board: "Board", header_size: int, body: bytes, linked_at: int | None = None
) -> str | None:
    """The reason why a body would fault at once after its header; None if none can be seen.

    `linked_at` is the body's address, if its file gives one.
    """
    slot = board.areas["primary"].address
    start = slot + header_size
    if linked_at not in (None, start):
        return (
            f"it is linked for {linked_at:#x}, but would run at {start:#x}, after its header in "
            "the primary slot: check the link address, -H and --pad-header"
        )
    return _why_no_vectors(board, start, body)


def why_stage0_cannot_start(
    board: "Board | None", start: int, body: bytes, linked_at: int | None = None
) -> str | None:
    """The same for a bootloader that would be put at `start`."""
    why = board and _why_no_vectors(board, start, body)
    if linked_at not in (None, start):
        why = f"its file starts at {linked_at:#x}, but it would run at {start:#x}"
    return f"{why}; is it the build's bootloader-update.bin?" if why else None


def _why_no_vectors(board: "Board", start: int, body: bytes) -> str | None:
    if not board.cpu.startswith("cortex-m"):
        return None
    stack, reset = _FIRST_VECTORS.unpack(body[:8].ljust(8, b"\0"))
    if not body[:8].strip(b"\0\xff"):
        return (
            "it has blank bytes where its vector table should be, after the header: "
            "check -H, and leave out --pad-header if it was linked with room for the header"
        )
    # The core ignores the two low bits, and some linker scripts give the last byte of RAM.
    if not any(bank.start < stack & ~3 <= bank.stop for bank in board.ram):
        return f"it has no vector table: the stack pointer, {stack:#x}, is not in the board's RAM"
    if not reset & _THUMB:
        return f"it has no vector table: the reset vector, {reset:#x}, is not a Thumb address"
    if not start + _FIRST_VECTORS.size <= reset - _THUMB < start + len(body):
        return (
            f"it is linked for another address, or cut short: its reset vector is {reset:#x}, "
            f"but it would run from {start:#x} to {start + len(body):#x}"
        )
    if start % _TABLE_ALIGNMENT:
        return (
            f"its vector table, at {start:#x}, is not on a multiple of {_TABLE_ALIGNMENT} bytes: "
            "link it for a header such as -H 0x200"
        )
    return None
