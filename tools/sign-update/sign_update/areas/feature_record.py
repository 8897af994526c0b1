"""The feature record, which lies anywhere in a bootloader's binary."""

import struct
from collections.abc import Iterable

from sign_update.image.memory import Memory
from sign_update.layout import Extent
from sign_update.trust.features import Features

MAGIC = b"etsboot\0opt\0"
ABSENT = Features.FORMAT_1
"""What a bootloader without the record can do."""

_RECORD = struct.Struct("<12sI")


def encode(features: Features) -> bytes:
    return _RECORD.pack(MAGIC, features) if features != ABSENT else b""


def find(memory: Memory, areas: Iterable[Extent]) -> Features:
    """The first record outside a device's `areas`, where firmware may hold the same bytes."""
    bounds = [0, *sorted(edge for area in areas for edge in (area.address, area.end)), 1 << 32]
    for start, end in zip(bounds[::2], bounds[1::2], strict=True):
        for segment in memory.within(start, end - start):
            offset = segment.data.find(MAGIC)
            while 0 <= offset <= len(segment.data) - _RECORD.size:
                if (segment.address + offset) % 4 == 0:
                    return Features(_RECORD.unpack_from(segment.data, offset)[1])
                offset = segment.data.find(MAGIC, offset + 1)
    return ABSENT
