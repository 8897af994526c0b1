"""Where a device stores the key that it makes, as docs/stored-formats.md lays it out."""

import struct
from dataclasses import dataclass

from sign_update.algorithms import ML_KEM_1024, X_WING, Algorithm
from sign_update.areas.build_record import BuildRecord
from sign_update.errors import SignUpdateError
from sign_update.keys import PublicKey
from sign_update.layout import Extent

SEAL = b"ETSG"
SEAL_SIZE = 32
SEALS = 8
_FEWEST_SEALS = 2
_ENOUGH_SEALS = 4
_BLOCK = 256
_KID_SIZE = 32
_MAX_CELLS = 8
_FIELDS = struct.Struct("<3I20x")
_BLANK = (b"\xff" * SEAL_SIZE, bytes(SEAL_SIZE))


def public_cell_size(kem: Algorithm) -> int:
    return _round_up(kem.public_size + _KID_SIZE, _BLOCK) + SEALS * SEAL_SIZE


def key_cell_size(kem: Algorithm, shares: int) -> int:
    size = 48 + shares * 512 * (4 if kem == ML_KEM_1024 else 3)
    size += (1 + shares) * 32 if kem == X_WING else 0
    return _round_up(size, _BLOCK) + SEAL_SIZE


@dataclass(frozen=True)
class MadeKey:
    """The public half of a device's own key."""

    public: PublicKey
    settled: bool
    """False if a power cut came between its seals. The next boot adds the rest."""


@dataclass(frozen=True)
class Cells:
    """The fields that take the place of the kid in an identity of version 2."""

    offset: int
    count: int
    erase: bool

    @classmethod
    def plan(cls, build: BuildRecord, kem: Algorithm, used: int) -> "Cells":
        """Place them at the end of an identity area whose first `used` bytes are taken.

        After a power cut the device starts again: in the same cell if it can erase that without
        harm to anything else, and otherwise in the next.
        """
        identity, key = build.areas["identity"], build.areas["key"]
        public_size, key_size = public_cell_size(kem), key_cell_size(kem, build.shares)
        if key_size > key.size:
            raise SignUpdateError(f"the key area needs {key_size:,} bytes, but has {key.size:,}")
        last_sectors = identity.size - _round_up(public_size, identity.sector_size)
        if _has_own_sectors(identity) and _has_own_sectors(key) and last_sectors >= used:
            return cls(last_sectors, 1, erase=True)

        end = identity.size // SEAL_SIZE * SEAL_SIZE
        in_identity, in_key = (end - used) // public_size, key.size // key_size
        count = min(in_identity, in_key, _MAX_CELLS)
        if count >= 2:
            return cls(end - count * public_size, count, erase=False)
        if _has_own_sectors(identity) and _has_own_sectors(key):
            lack = (
                f"the anchors take {used:,} of the identity area's {identity.size:,} bytes, and "
                "leave no sector for the public key: trust or prepare fewer anchors"
            )
        elif in_key < 2:
            lack = (
                f"it cannot erase its key alone, and a second try needs {2 * key_size:,} bytes in "
                f"the key area, which has {key.size:,}: build with fewer shares"
            )
        else:
            lack = (
                f"it cannot erase its key alone, and a second try needs {2 * public_size:,} bytes "
                "behind the anchors in the identity area: trust or prepare fewer anchors"
            )
        raise SignUpdateError(f"the device could not make its key again after a power cut: {lack}")

    def encode(self) -> bytes:
        return _FIELDS.pack(self.offset, self.count, self.erase)

    @classmethod
    def decode(cls, data: bytes) -> "Cells":
        offset, count, erase = _FIELDS.unpack(data)
        if not 1 <= count <= _MAX_CELLS or erase > 1:
            raise ValueError("not the fields of cells")
        return cls(offset, count, bool(erase))

    def end(self, kem: Algorithm) -> int:
        return self.offset + self.count * public_cell_size(kem)

    def made_key(self, area: bytes, kem: Algorithm) -> MadeKey | None:
        """The key that the bootloader would use, from the bytes of the identity area."""
        size, best, most = public_cell_size(kem), b"", 0
        for start in range(self.offset, self.end(kem), size):
            cell = area[start : start + size]
            seals = sum(seal.startswith(SEAL) for seal in _seals(cell))
            if most <= seals and most < _ENOUGH_SEALS:
                best, most = cell, seals
        if not most:
            return None
        public = PublicKey(kem, best[: kem.public_size], source="the device's key")
        if not best.startswith(public.kid, kem.public_size):
            if most < _ENOUGH_SEALS:
                return None  # An erase was cut short, and the next boot starts again.
            raise ValueError("not the key that its kid names")
        unwritten = any(seal in _BLANK for seal in _seals(best))
        return MadeKey(public, settled=most >= (_ENOUGH_SEALS if unwritten else _FEWEST_SEALS))


def _seals(cell: bytes) -> list[bytes]:
    tail = cell[-SEALS * SEAL_SIZE :]
    return [tail[start : start + SEAL_SIZE] for start in range(0, len(tail), SEAL_SIZE)]


def _has_own_sectors(area: Extent) -> bool:
    return area.address % area.sector_size == area.size % area.sector_size == 0


def _round_up(size: int, unit: int) -> int:
    return size + -size % unit
