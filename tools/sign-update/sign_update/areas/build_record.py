"""What a bootloader was built for, as it records in its own binary."""

import struct
from dataclasses import dataclass, replace

from sign_update.algorithms import Algorithm, by_cose
from sign_update.areas import build_table, records
from sign_update.errors import SignUpdateError
from sign_update.image.memory import Memory
from sign_update.layout import Extent, Layout
from sign_update.layout.model import IMAGE_AREAS, MAX_IMAGES, area_name
from sign_update.trust.features import Features

MAGIC = b"etsboot\0bld\0"
AREAS = ("identity", "key", "state", "primary", "secondary")

_OTHER_AREAS = [area_name(area, image) for image in range(1, MAX_IMAGES) for area in IMAGE_AREAS]
_NO_AREA = Extent(0, 0, 0)
_VERSION = 1
_RECORD = struct.Struct("<12sI8ii4B15III")
_LONGEST = _RECORD.size + build_table.LONGEST


@dataclass(frozen=True)
class BuildRecord(Layout):
    signatures: tuple[Algorithm, ...]
    kem: Algorithm | None
    shares: int
    verifications: int
    prepared: bool
    table: tuple[build_table.Row, ...] = ()
    """What it says of its board. Zephyr builds have one."""
    features: Features = records.NO_FEATURE_RECORD
    version_record: records.VersionRecord | None = None

    @property
    def mode(self) -> str:
        return "overwrite" if self.overwrite else "swap"

    def encode(self) -> bytes:
        extents = [self.areas[name] for name in AREAS]
        record = _RECORD.pack(
            MAGIC,
            _VERSION,
            *([algorithm.cose for algorithm in self.signatures] + [0] * 8)[:8],
            self.kem.cose if self.kem else 0,
            *(self.shares, self.verifications, self.overwrite, self.prepared),
            *(number for area in extents for number in (area.address, area.size, area.sector_size)),
            *(self.write_size, self.erased_value),
        )
        table = build_table.encode(self.table) if self.table else b""
        parts = [record, table, records.encode_features(self.features)]
        others = [self.areas[name] for name in _OTHER_AREAS if name in self.areas]
        if self.replaceable or others:
            stage0 = [self.replaceable or _NO_AREA, self.mailbox or _NO_AREA]
            parts.append(records.encode_areas([*stage0, *others]))
        if self.version_record:
            parts.append(records.encode_version(self.version_record))
        return b"".join(parts)

    @classmethod
    def decode(cls, data: bytes) -> "BuildRecord":
        fields = _RECORD.unpack_from(data)
        if fields[1] != _VERSION:
            raise SignUpdateError(
                f"the bootloader's build record has version {fields[1]}: use a newer sign-update"
            )
        kem, shares, verifications, overwrite, prepared = fields[10:15]
        areas = {name: Extent(*fields[15 + 3 * i : 18 + 3 * i]) for i, name in enumerate(AREAS)}
        write_size, erased_value = fields[30:]
        if erased_value > 0xFF or any(area.size > 1 << 28 for area in areas.values()):
            raise SignUpdateError("the bootloader's build record is damaged")
        return cls(
            signatures=tuple(by_cose(number) for number in fields[2:10] if number),
            kem=by_cose(kem) if kem else None,
            shares=shares,
            verifications=verifications,
            overwrite=bool(overwrite),
            prepared=bool(prepared),
            areas=areas,
            write_size=write_size,
            erased_value=erased_value,
            table=build_table.decode(data[_RECORD.size :]),
        )

    @classmethod
    def find(cls, memory: Memory) -> "BuildRecord":
        """The first record in a bootloader, or in a whole flash image."""
        for segment in memory.segments:
            offset = segment.data.find(MAGIC)
            while 0 <= offset <= len(segment.data) - _RECORD.size:
                if (segment.address + offset) % 4 == 0:
                    build = cls.decode(bytes(segment.data[offset : offset + _LONGEST]))
                    return build._with_other_records(memory)
                offset = segment.data.find(MAGIC, offset + 1)
        raise SignUpdateError("the image holds no etsboot bootloader: it has no build record")

    def _with_other_records(self, memory: Memory) -> "BuildRecord":
        known = list(self.areas.values())
        replaceable, mailbox, *others = records.find_areas(memory, known) or [_NO_AREA] * 2
        return replace(
            self,
            areas={**self.areas, **dict(zip(_OTHER_AREAS, others, strict=False))},
            replaceable=replaceable if replaceable.size else None,
            mailbox=mailbox if mailbox.size else None,
            features=records.find_features(memory, [*known, *others]),
            version_record=records.find_version(memory, [*known, *others]),
        )
