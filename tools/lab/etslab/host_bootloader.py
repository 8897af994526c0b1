"""Stand-ins for a host device's replaceable bootloader: its records, and random bytes for code."""

import random
from dataclasses import replace

from sign_update.areas.build_record import BuildRecord
from sign_update.areas.records import VersionRecord
from sign_update.package import Version


def with_version(build: BuildRecord, version: str) -> BuildRecord:
    """It claims to read every version of the stored formats."""
    return replace(build, version_record=VersionRecord(Version.parse(version), (255,) * 4))


def bootloader(build: BuildRecord, version: str, size: int = 1500) -> bytes:
    """A body that a self-update takes."""
    records = with_version(build, version).encode()
    code = random.Random(version).randbytes(size - len(records))
    return code[:256] + records + code[256:]
