"""Notes: the 32-byte values that a state bank's log keeps beside its records."""

import struct
import zlib
from enum import IntEnum
from typing import NamedTuple

NOTE_SIZE = 64

# Each half starts with a mark, so that a reader that knows no notes skips it as a record.
_FIELDS = struct.Struct("<B3xI24sB3x8s16x")
_FIRST_MARK, _SECOND_MARK = 0x80, 0xC0


class NoteKind(IntEnum):
    VOUCHER = 0
    EARLIER_VOUCHER = 1
    STAGED = 2
    UPDATE_READ = 3
    BACKUP_WRITTEN = 4
    RECEIPTS = 5
    ANCHORS = 6
    FAILURES = 7
    FIRST_ATTEMPT = 8
    LAST_ATTEMPT = 11
    BOOTLOADER = 12
    SET = 13
    WHOSE_MARKS = 14


class Note(NamedTuple):
    """All zeros, the default, stand for no note."""

    value: bytes = bytes(32)
    number: int = 0

    def encode(self, kind: int) -> bytes:
        first, second = self.value[:24], self.value[24:]
        fields = _FIELDS.pack(_FIRST_MARK + kind, self.number, first, _SECOND_MARK + kind, second)
        return fields + zlib.crc32(fields).to_bytes(4, "little")

    @classmethod
    def decode(cls, data: bytes, kind: int) -> "Note":
        """All zeros, unless `data` is a whole note of that kind."""
        if len(data) != NOTE_SIZE:
            return cls()
        _, number, first, _, second = _FIELDS.unpack_from(data)
        note = cls(first + second, number)
        return note if note.encode(kind) == data else cls()
