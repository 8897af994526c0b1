"""A release that is not encrypted: a folder with a whole package for each payload."""

from pathlib import Path

from sign_update.errors import PackageError
from sign_update.files import write_bytes
from sign_update.fleet.folders import atomic_folder
from sign_update.package import Package, read_package
from sign_update.package.container import digest_of
from sign_update.package.payload import Payload
from sign_update.trust.signing import ReleasePlan

_FULL_NAME = "full.bin"


def write_plain_release(plan: ReleasePlan, folder: Path) -> None:
    with atomic_folder(folder) as draft:
        for package in plan.packages():
            write_bytes(draft / _name(package.payload), package.data)


def is_plain_release(folder: Path) -> bool:
    return (folder / _FULL_NAME).is_file()


def read_plain_release(folder: Path) -> list[Package]:
    """A package for each payload, the full one first. All get that one's signatures."""
    full = read_package(folder / _FULL_NAME)
    packages = [full]
    for payload in full.manifest.patches:
        path = folder / _name(payload)
        found = read_package(path)
        if digest_of(found.header, found.body) != payload.stored_digest:
            raise PackageError("bad-digest", f"{path} is damaged, or another release's")
        packages.append(Package(found.header, found.body, full.envelope))
    return packages


def replace_plain_release(folder: Path, signed: Package) -> None:
    """Give every package the signatures of `signed`. The full one, which counts, goes last."""
    for package in reversed(read_plain_release(folder)):
        data = Package(package.header, package.body, signed.envelope).data
        write_bytes(folder / _name(package.payload), data, in_place=True)


def _name(payload: Payload) -> str:
    return f"delta-{payload.number}.bin" if payload.kind == "delta" else f"{payload.kind}.bin"
