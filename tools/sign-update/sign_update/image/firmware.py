"""The firmware to sign: from a build's output to a body, with room for the header before it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sign_update.errors import SignUpdateError
from sign_update.files import MIB, StrPath, describe_size
from sign_update.image import formats
from sign_update.image.mcuboot import MAGIC, MAX_HEADER_SIZE, MIN_HEADER_SIZE
from sign_update.image.memory import MAX_FIRMWARE, Memory, load_image

if TYPE_CHECKING:
    from sign_update.layout.board import Board

# Data past a longer gap is not part of the program: option bytes, UICR, a second memory.
MAX_GAP = MIB


class AlreadySignedError(SignUpdateError):
    """A package was given in place of firmware."""


@dataclass(frozen=True)
class Firmware:
    body: bytes = field(repr=False)
    header_space: bytes = field(default=b"\xff" * 0x200, repr=False)
    """The blank bytes that the header is written over."""
    address: int | None = None
    """Where the header goes in flash, if the input says."""
    dropped: tuple[range, ...] = ()
    """The addresses of distant data that was left out."""
    linked_at: int | None = None
    """The body's address, if the input says."""

    def __post_init__(self) -> None:
        _check_header_size(len(self.header_space))
        if not self.body:
            raise SignUpdateError("the firmware is empty")
        if len(self.body) > MAX_FIRMWARE:
            raise SignUpdateError(
                f"the firmware is over the limit of {describe_size(MAX_FIRMWARE)}"
            )


def load_firmware(
    path: StrPath,
    header_size: int,
    *,
    pad_header: bool = False,
    erased_value: int = 0xFF,
    drop_distant: bool = False,
    input_format: str | None = None,
    board: "Board | None" = None,
) -> Firmware:
    """Read a binary, Intel HEX, S-record or ELF file. Gaps are filled with `erased_value`.

    The file must start with `header_size` blank bytes, unless `pad_header` adds them. Text,
    archives and the like are refused, unless `input_format` is "bin". Of data in places far
    apart, the firmware is what lies in the primary slot of `board`, or else the largest part.
    """
    _check_header_size(header_size)
    if input_format not in (None, "bin"):
        raise SignUpdateError(f"the input format can only be 'bin', not {input_format!r}")
    memory, kind = load_image(path, "binary" if input_format else None)
    if not memory.segments:
        raise SignUpdateError(f"{path} is empty")
    if kind == "binary" and not input_format:
        _require_raw(path, memory)
    program, distant = _split(memory, board)
    if distant and not drop_distant:
        raise SignUpdateError(
            f"{path} has data at {distant[0].start:#010x}, far from the firmware at "
            f"{program.start:#010x}; if that is option bytes or UICR, --drop-distant leaves it out"
        )
    if memory.read(program.start, len(MAGIC)) == MAGIC and not input_format:
        raise AlreadySignedError(
            f"{path} is already a package or an MCUboot image: give the unsigned firmware, "
            "or use `cosign` to add a signature"
        )
    if pad_header:
        space = bytes([erased_value]) * header_size
    else:
        space = _header_space(path, memory, program, header_size, erased_value)
        program = program[header_size:]
    if len(program) > MAX_FIRMWARE:
        raise SignUpdateError(
            f"{path} is too large: the limit is {describe_size(MAX_FIRMWARE)} of firmware"
        )
    body = memory.read(program.start, len(program), erased_value)
    if kind == "binary":
        return Firmware(body, space)
    address = program.start - header_size if program.start >= header_size else None
    return Firmware(body, space, address, tuple(distant), program.start)


def _require_raw(path: StrPath, memory: Memory) -> None:
    head = formats.head_of(lambda count: memory.read(0, min(count, memory.end)))
    if why := formats.why_not_raw(path, head):
        raise SignUpdateError(f"{path} {why} (--input-format bin signs it as it is)")


def _check_header_size(size: int) -> None:
    if not MIN_HEADER_SIZE <= size <= MAX_HEADER_SIZE:
        raise SignUpdateError(f"the header size must be {MIN_HEADER_SIZE} to {MAX_HEADER_SIZE}")


def _split(memory: Memory, board: "Board | None") -> tuple[range, list[range]]:
    """The region that holds the firmware, and the regions that are far from it."""
    regions: list[tuple[int, range]] = []
    for segment in memory.segments:
        weight, start = len(segment.data), segment.address
        if regions and start - regions[-1][1].stop <= MAX_GAP:
            earlier, region = regions.pop()
            weight, start = weight + earlier, region.start
        regions.append((weight, range(start, segment.end)))
    slot = board.areas["primary"] if board else None
    in_slot = [e for e in regions if slot and e[1].start < slot.end and slot.address < e[1].stop]
    _, program = max(in_slot or regions, key=lambda entry: entry[0])
    return program, [region for _, region in regions if region != program]


def _header_space(path: StrPath, memory: Memory, program: range, size: int, erased: int) -> bytes:
    space = memory.read(program.start, size, erased)
    # A linker fills the space with zeros, and a gap in it reads as erased.
    if space.translate(None, b"\0\xff"):
        raise SignUpdateError(
            f"the first {size} bytes of {path} are not blank, so the header would overwrite code: "
            "add --pad-header, or link with that much room at the start"
        )
    if len(program) <= size:
        raise SignUpdateError(f"{path} is empty after its {size} bytes of header space")
    return space
