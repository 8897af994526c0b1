"""The feature record: which packages a bootloader takes. docs/stored-formats.md gives the bytes."""

import struct
from collections.abc import Iterable
from enum import IntFlag

from sign_update.image.memory import Memory
from sign_update.layout import Extent

MAGIC = b"etsboot\0opt\0"

_RECORD = struct.Struct("<12sI")


class Features(IntFlag):
    FORMAT_1 = 1
    FORMAT_2 = 2
    PATCHES = 4
    VOUCHERS = 8
    RECEIPTS = 16

    @property
    def installs(self) -> frozenset[int]:
        """The formats of the updates that it takes."""
        bits = {1: Features.FORMAT_1, 2: Features.FORMAT_2}
        return frozenset(format for format, bit in bits.items() if bit in self)

    @property
    def boots(self) -> frozenset[int]:
        """The formats of the images that it starts."""
        return self.installs | {1}

    @property
    def names(self) -> list[str]:
        return [str(each.name).lower().replace("_", "-") for each in Features if each in self]

    def encode(self) -> bytes:
        return _RECORD.pack(MAGIC, self)

    @classmethod
    def find(cls, memory: Memory, areas: Iterable[Extent]) -> "Features":
        """The first record outside a device's `areas`, where firmware may hold the same bytes."""
        edges = [edge for area in areas for edge in (area.address, area.end)]
        bounds = [0, *sorted(edges), 1 << 32]
        for start, end in zip(bounds[::2], bounds[1::2], strict=True):
            for segment in memory.within(start, end - start):
                offset = segment.data.find(MAGIC)
                while 0 <= offset <= len(segment.data) - _RECORD.size:
                    if (segment.address + offset) % 4 == 0:
                        return cls(_RECORD.unpack_from(segment.data, offset)[1])
                    offset = segment.data.find(MAGIC, offset + 1)
        return cls.FORMAT_1
