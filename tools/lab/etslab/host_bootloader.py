"""Stand-ins for a host device's replaceable bootloader: its records, and random bytes for code."""

import random
import struct

from sign_update.areas.build_record import BuildRecord
from sign_update.layout import IMAGE_AREAS, Extent, area_name
from sign_update.package import Version

VERSION_MAGIC = b"etsboot\0ver\0"
_ABSENT = Extent(0, 0, 0)


def area_record(build: BuildRecord) -> bytes:
    extents = [build.replaceable or _ABSENT, build.mailbox or _ABSENT]
    for image in range(1, build.images):
        extents += [build.areas[area_name(area, image)] for area in IMAGE_AREAS]
    numbers = [n for each in extents for n in (each.address, each.size, each.sector_size)]
    return struct.pack(f"<12sI{len(numbers)}I", b"etsboot\0map", len(extents), *numbers)


def bootloader(build: BuildRecord, version: str, size: int = 1500) -> bytes:
    """A body that a self-update takes. It claims to read every version of the stored formats."""
    number = Version.parse(version)
    fields = number.major, number.minor, number.revision, number.build
    records = build.encode() + area_record(build)
    records += struct.pack("<12s2BHI4B", VERSION_MAGIC, *fields, *[255] * 4)
    code = random.Random(version).randbytes(size - len(records))
    return code[:256] + records + code[256:]
