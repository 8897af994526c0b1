"""Every device's package of a release, as files for another way of delivery."""

import os
from pathlib import Path
from urllib.parse import quote

from sign_update.errors import SignUpdateError
from sign_update.files import StrPath
from sign_update.fleet.folders import atomic_folder
from sign_update.fleet.progress import counter
from sign_update.fleet.registry import open_registry
from sign_update.fleet.release import FleetRelease
from sign_update.trust.policy import short


def extract_all(
    release: FleetRelease,
    outdir: StrPath,
    *,
    registry: StrPath | None = None,
    base: bytes | None = None,
    compressed: bool = False,
) -> tuple[int, int]:
    """Make the folder `outdir`, whole or not at all. Returns how many were written and left out.

    A file is named by its device's kid. With `registry` it is named by the serial number, and
    devices that have been retired since the release are left out.
    """
    serials = None if registry is None else _serials(registry)
    with release.records() as records:
        count = records.layout.count
    written = 0
    with atomic_folder(Path(outdir)) as draft, counter("Writing packages", count) as show:
        for kid, package in release.packages(base=base, compressed=compressed):
            if serials is not None and kid not in serials:
                raise SignUpdateError(f"{registry} has no device whose kid starts {short(kid)}")
            if name := kid.hex() if serials is None else serials[kid]:
                _write(draft, name, package)
                written += 1
                show(written)
        if hasattr(os, "sync"):
            os.sync()
    return written, count - written


def _serials(registry: StrPath) -> dict[bytes, str | None]:
    """Each device's serial number, or None if it is retired."""
    with open_registry(registry) as opened:
        devices = opened.devices(status="all")
        return {device.key.kid: None if device.retired else device.serial for device in devices}


def _write(folder: Path, name: str, package: bytes) -> None:
    # A serial number may be any text. Encoded as in a URL, it names no other folder. A dot or a
    # dash in front would hide the file, or make it look like an option.
    encoded = quote(name, safe="")
    if encoded[0] in ".-":
        encoded = f"%{ord(encoded[0]):02X}{encoded[1:]}"
    try:
        with (folder / f"{encoded}.bin").open("xb") as file:
            file.write(package)
    except OSError as error:
        raise SignUpdateError(f"cannot write the package of '{name}': {error.strerror}") from error
