"""Intel HEX and Motorola S-records, a line at a time.

The usual libraries keep an object for each byte or each line. These functions keep runs of bytes,
which makes them several times faster and bounds their memory by the image's size.
"""

from binascii import hexlify, unhexlify
from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO, TextIO

from sign_update.errors import SignUpdateError

Run = tuple[int, bytearray]

_MAX_LINE = 4096
_PAGE = 0x10000
_BLANK = " \t\n\x1a\ufeff"  # With the end mark of DOS, and the BOM of a joined file.
_COMMENTS = (";", "#", "//")

_DATA, _END, _SEGMENT_BASE, _SEGMENT_START, _LINEAR_BASE, _LINEAR_START = range(6)
_SREC_ADDRESS_SIZES = {"0": 2, "1": 2, "2": 3, "3": 4, "5": 2, "6": 3, "7": 4, "8": 3, "9": 2}


def parse_intel_hex(text: TextIO) -> Iterator[Run]:
    """Yield runs of bytes with their addresses, in the file's order."""
    base = start = 0
    run = bytearray()
    lines = _lines(text)
    for number, line in lines:
        record = _decode(line[1:]) if line[0] == ":" else b""
        if len(record) < 5 or len(record) != record[0] + 5:
            raise SignUpdateError(f"line {number} is not an Intel HEX record")
        if sum(record) & 0xFF:
            raise SignUpdateError(f"line {number} has a wrong checksum")
        kind = record[3]
        if kind == _DATA:
            address = base + (record[1] << 8 | record[2])
            if address != start + len(run):
                yield start, run
                start, run = address, bytearray()
            run += record[4:-1]
        elif kind in (_SEGMENT_BASE, _LINEAR_BASE) and record[0] == 2:
            yield start, run
            run = bytearray()
            base = (record[4] << 8 | record[5]) << (4 if kind == _SEGMENT_BASE else 16)
        elif kind == _END:
            yield start, run
            _expect_end(lines)
            return
        elif kind not in (_SEGMENT_START, _LINEAR_START):
            raise SignUpdateError(f"line {number} has an unknown kind of record, {kind}")
    raise SignUpdateError("the file is cut short: it has no end record")


def parse_srec(text: TextIO) -> Iterator[Run]:
    """Yield runs of bytes with their addresses, in the file's order."""
    start = records = 0
    run = bytearray()
    complete = False
    lines = _lines(text)
    for number, line in lines:
        kind = line[1:2]
        width = _SREC_ADDRESS_SIZES.get(kind, 0)
        record = _decode(line[2:]) if width and line[0] in "Ss" else b""
        if len(record) < width + 2 or len(record) != record[0] + 1:
            raise SignUpdateError(f"line {number} is not an S-record")
        if sum(record) & 0xFF != 0xFF:
            raise SignUpdateError(f"line {number} has a wrong checksum")
        address = int.from_bytes(record[1 : 1 + width])
        complete = kind >= "5"  # Either a count or an end record shows that nothing was lost.
        if kind in "123":
            records += 1
            if address != start + len(run) or len(run) >= _PAGE:
                yield start, run
                start, run = address, bytearray()
            run += record[1 + width : -1]
        elif kind in "56" and address != records % (1 << 8 * width):
            raise SignUpdateError(f"line {number} counts {address} records, but {records} came")
        elif kind in "789":
            _expect_end(lines)
    if not complete:
        raise SignUpdateError("the file is cut short: it has no end record")
    yield start, run


def format_intel_hex(segments: Iterable[tuple[int, bytes | bytearray]]) -> Iterator[bytes]:
    """Yield a file's text, up to 64 KiB of data at a time."""
    for address, data in segments:
        done = 0
        while done < len(data):
            page, offset = divmod(address + done, _PAGE)
            part = bytes(data[done : done + _PAGE - offset])
            lines = [_record(_LINEAR_BASE, 0, page.to_bytes(2))]
            lines += [_record(_DATA, offset + i, part[i : i + 16]) for i in range(0, len(part), 16)]
            yield b"".join(lines).upper()
            done += len(part)
    yield _record(_END, 0, b"").upper()


def least_data(file: BinaryIO, kind: str) -> int:
    """Estimate, without parsing and from below, how many bytes of data a file holds."""
    # Each record has a mark, and at most this many digits that are not data.
    marks, overhead = (b":", 10) if kind == "hex" else (b"Ss", 13)
    not_digits = bytes(set(range(256)) - set(b"0123456789ABCDEFabcdef"))
    digits = 0
    while block := file.read(1 << 20):
        digits += len(block.translate(None, not_digits)) - overhead * sum(map(block.count, marks))
    file.seek(0)
    return digits // 2


def _record(kind: int, offset: int, data: bytes) -> bytes:
    record = (len(data) << 24 | offset << 8 | kind).to_bytes(4) + data
    return b":%s%02x\n" % (hexlify(record), -sum(record) & 0xFF)


def _lines(text: TextIO) -> Iterator[tuple[int, str]]:
    for number, raw in enumerate(iter(partial(text.readline, _MAX_LINE), ""), 1):
        line = raw.strip(_BLANK)
        if line and not line.startswith(_COMMENTS):
            yield number, line


def _decode(digits: str) -> bytes:
    try:
        return unhexlify(digits)
    except ValueError:
        return b""


def _expect_end(lines: Iterator[tuple[int, str]]) -> None:
    for number, _ in lines:
        raise SignUpdateError(f"line {number} comes after the end record: were two files joined?")
