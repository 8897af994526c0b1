"""The feature, area and version records, which lie anywhere in a bootloader's binary."""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sign_update.errors import SignUpdateError
from sign_update.image.memory import Memory
from sign_update.layout import Extent
from sign_update.layout.model import IMAGE_AREAS, MAX_IMAGES
from sign_update.package.version import Version
from sign_update.trust.features import Features

NO_FEATURE_RECORD = Features.FORMAT_1
"""What a bootloader without one can do."""

_FEATURES_MAGIC, _FEATURES = b"etsboot\0opt\0", struct.Struct("<12sI")
_AREAS_MAGIC, _AREAS = b"etsboot\0map\0", struct.Struct("<12sI")
_VERSION_MAGIC, _VERSION = b"etsboot\0ver\0", struct.Struct("<12s2BHI4B")
_EXTENT = struct.Struct("<3I")
_AREA_COUNTS = [2 + len(IMAGE_AREAS) * others for others in range(MAX_IMAGES)]


class VersionRecord(NamedTuple):
    version: Version
    reads: tuple[int, ...] = (1, 1, 1, 1)
    """The latest versions that it reads of the identity, the key, the state and the mailbox."""


def encode_features(features: Features) -> bytes:
    return _FEATURES.pack(_FEATURES_MAGIC, features) * (features != NO_FEATURE_RECORD)


def encode_areas(extents: Sequence[Extent]) -> bytes:
    rows = (_EXTENT.pack(each.address, each.size, each.sector_size) for each in extents)
    return _AREAS.pack(_AREAS_MAGIC, len(extents)) + b"".join(rows)


def encode_version(record: VersionRecord) -> bytes:
    return _VERSION.pack(_VERSION_MAGIC, *record.version, *record.reads)


def find_features(memory: Memory, areas: Iterable[Extent]) -> Features:
    data = _find(memory, areas, _FEATURES_MAGIC, _FEATURES.size)
    return Features(_FEATURES.unpack(data)[1]) if data else NO_FEATURE_RECORD


def find_version(memory: Memory, areas: Iterable[Extent]) -> VersionRecord | None:
    if not (data := _find(memory, areas, _VERSION_MAGIC, _VERSION.size)):
        return None
    _, *numbers = _VERSION.unpack(data)
    return VersionRecord(Version(*numbers[:4]), tuple(numbers[4:]))


def find_areas(memory: Memory, areas: Sequence[Extent]) -> list[Extent]:
    """The replaceable bootloader, the mailbox and the other images' areas; empty with no record."""
    if not (head := _find(memory, areas, _AREAS_MAGIC, _AREAS.size)):
        return []
    count = _AREAS.unpack(head)[1]
    data = count in _AREA_COUNTS and _find(memory, areas, head, len(head) + count * _EXTENT.size)
    extents = [Extent(*row) for row in _EXTENT.iter_unpack(data[len(head) :])] if data else []
    if not extents or any(extent.size > 1 << 28 for extent in extents):
        raise SignUpdateError("the bootloader's area record is damaged")
    return extents


def _find(memory: Memory, areas: Iterable[Extent], magic: bytes, size: int) -> bytes | None:
    """The first record outside a device's `areas`, where firmware may hold the same bytes."""
    bounds = [0, *sorted(edge for area in areas for edge in (area.address, area.end)), 1 << 32]
    for start, end in zip(bounds[::2], bounds[1::2], strict=True):
        for segment in memory.within(start, end - start):
            offset = segment.data.find(magic)
            while 0 <= offset <= len(segment.data) - size:
                if (segment.address + offset) % 4 == 0:
                    return bytes(segment.data[offset : offset + size])
                offset = segment.data.find(magic, offset + 1)
    return None
