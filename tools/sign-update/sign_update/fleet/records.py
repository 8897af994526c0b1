"""A release's records, in one indexed file. docs/fleet-formats.md gives the bytes.

The file keeps the tree once rather than a proof for each device, and puts a record together when
it is asked for.
"""

import bisect
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import accumulate
from mmap import mmap
from pathlib import Path

from sign_update.errors import SignUpdateError
from sign_update.fleet.tree import HASH_SIZE, build_tree, depth_for, level_widths
from sign_update.fleet.versions import too_new
from sign_update.package.proof import MAX_DEPTH, leaf_hash

MAX_DEVICES = 1 << MAX_DEPTH
KID_SIZE = 32
ENTRY_SIZE = KID_SIZE + 4

_MAGIC = b"ETSR"
_VERSION = 2  # 1 has no receipts
_HEADER = struct.Struct("<4s4I")
_STAGED = 1
_ADDITION = 2
_RECEIPT_HASHES_SIZE = 3 * HASH_SIZE


def receipt_hash(receipt: bytes) -> bytes:
    """All that a release keeps of a receipt, so that whoever reads the folder can forge none."""
    return sha256(receipt).digest()


def index_entry(kid: bytes, position: int) -> bytes:
    return kid + position.to_bytes(4, "little")


def entry_position(entry: bytes) -> int:
    return int.from_bytes(entry[KID_SIZE:], "little")


@dataclass(frozen=True)
class Layout:
    """Where things are: the header, the recipients, the tree, the index and the receipts."""

    count: int
    recipient_size: int
    staged: bool
    """Made for some devices only, so the others need another release."""
    addition: bool = False
    """Made for the devices that an earlier release lacks."""
    has_receipts: bool = False

    def header(self) -> bytes:
        flags = _STAGED * self.staged | _ADDITION * self.addition
        version = _VERSION if self.has_receipts else 1
        return _HEADER.pack(_MAGIC, version, self.count, self.recipient_size, flags)

    def recipient_offset(self, position: int) -> int:
        return _HEADER.size + position * self.recipient_size

    @cached_property
    def level_offsets(self) -> list[int]:
        """Of each level, and last of the index."""
        sizes = (width * HASH_SIZE for width in level_widths(self.count))
        return list(accumulate(sizes, initial=self.recipient_offset(self.count)))

    @property
    def record_size(self) -> int:
        return 4 + depth_for(self.count) * HASH_SIZE + self.recipient_size

    def receipts_offset(self, position: int) -> int:
        start = self.level_offsets[-1] + self.count * ENTRY_SIZE
        return start + position * _RECEIPT_HASHES_SIZE * self.has_receipts

    @property
    def file_size(self) -> int:
        return self.receipts_offset(self.count)


class Records:
    """Reads the file, which is mapped at `data`."""

    def __init__(self, path: Path, data: mmap) -> None:
        self._path = path
        self._data = data
        version = int.from_bytes(data[4:8], "little") if data[:4] == _MAGIC else 0
        if version > _VERSION:
            raise too_new(path, version)
        if version == 0 or len(data) < _HEADER.size:
            raise self._damaged()
        _, _, count, recipient_size, flags = _HEADER.unpack_from(data)
        staged, addition = bool(flags & _STAGED), bool(flags & _ADDITION)
        self.layout = Layout(count, recipient_size, staged, addition, has_receipts=version > 1)
        if not 0 < count <= MAX_DEVICES or len(data) != self.layout.file_size:
            raise self._damaged()
        self._receipts_start = self.layout.receipts_offset(0)

    def record(self, position: int) -> bytes:
        parts = [position.to_bytes(4)]
        for level, offset in enumerate(self.layout.level_offsets[:-1]):
            parts.append(self._read(offset + (position >> level ^ 1) * HASH_SIZE, HASH_SIZE))
        return b"".join([*parts, self.recipient(position)])

    def position(self, kid: bytes) -> int | None:
        """The leaf of the device with this kid."""
        place = bisect.bisect_left(range(self.layout.count), kid, key=self._entry)
        if place < self.layout.count and self._entry(place).startswith(kid):
            return self._indexed(place)[1]
        return None

    def find(self, kid: bytes) -> bytes | None:
        """The record of the device with this kid."""
        position = self.position(kid)
        return None if position is None else self.record(position)

    def devices(self) -> Iterator[tuple[bytes, int]]:
        """Every device's kid and leaf, in order of kid."""
        return map(self._indexed, range(self.layout.count))

    def index(self) -> Iterator[tuple[bytes, int]]:
        """The same from the index alone, so that the recipients are never brought into memory."""
        for entry in map(self._entry, range(self.layout.count)):
            if (position := entry_position(entry)) >= self.layout.count:
                raise self._damaged()
            yield entry[:KID_SIZE], position

    def __iter__(self) -> Iterator[tuple[bytes, bytes]]:
        """Every device's kid and record, in order of kid."""
        return ((kid, self.record(position)) for kid, position in self.devices())

    def receipt_hashes(self, position: int) -> tuple[bytes, ...]:
        """The `receipt_hash` of installed, confirmed and reverted. Format 1 has none."""
        start, end = map(self.layout.receipts_offset, (position, position + 1))
        return tuple(self._read(offset, HASH_SIZE) for offset in range(start, end, HASH_SIZE))

    def holds_receipt(self, position: int, place: int, receipt: bytes) -> bool:
        """Whether its hash is at this place of `receipt_hashes`. Quicker, for a million calls."""
        start = self._receipts_start + position * _RECEIPT_HASHES_SIZE + place * HASH_SIZE
        return self._data[start : start + HASH_SIZE] == receipt_hash(receipt)

    def check(self, root: bytes) -> None:
        """Refuse the file unless every record in it proves `root`."""
        leaves = bytearray()
        for position in range(self.layout.count):
            leaves += leaf_hash(self.recipient(position))
        levels, computed = build_tree(bytes(leaves))
        stored = map(self._read, self.layout.level_offsets, map(len, levels))
        if computed != root or any(a != b for a, b in zip(levels, stored, strict=True)):
            raise self._damaged()

    def _indexed(self, place: int) -> tuple[bytes, int]:
        entry = self._entry(place)
        kid, position = entry[:KID_SIZE], entry_position(entry)
        start = self._read(self.layout.recipient_offset(position), 2 * KID_SIZE)
        if position >= self.layout.count or kid not in start:
            raise self._damaged()
        return kid, position

    def _entry(self, place: int) -> bytes:
        return self._read(self.layout.level_offsets[-1] + place * ENTRY_SIZE, ENTRY_SIZE)

    def recipient(self, position: int) -> bytes:
        return self._read(self.layout.recipient_offset(position), self.layout.recipient_size)

    def _read(self, offset: int, size: int) -> bytes:
        return self._data[offset : offset + size]

    def _damaged(self) -> SignUpdateError:
        return SignUpdateError(f"{self._path} is damaged or cut short: copy or sign it again")
