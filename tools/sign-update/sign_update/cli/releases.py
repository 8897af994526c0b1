"""A package as commands take it: a file, or the folder of a fleet release."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from sign_update.files import same_file, write_bytes
from sign_update.package import Package, parse_package
from sign_update.package.files import PackageFile
from sign_update.trust.signing import ReleasePlan


def sign_for_fleet(
    plan: ReleasePlan, keys: str, folder: str, groups: Sequence[str], jobs: int | None
) -> None:
    from sign_update.fleet.release import write_release

    content_key = os.urandom(32)

    def build(depth: int, root: bytes, record: bytes) -> bytes:
        return plan.fleet_package(content_key, depth, root, record).data

    count = write_release(keys, folder, content_key, build, groups=groups, jobs=jobs)
    click.echo(f"Signed {plan.version} for {count:,} device{'s' * (count != 1)}.")


def sign_plain(plan: ReleasePlan, folder: str) -> None:
    """Write a folder with a whole package for each payload. No device needs a record of its own."""
    from sign_update.fleet.folders import atomic_folder

    with atomic_folder(Path(folder)) as draft:
        for package in plan.packages():
            kind = package.payload.kind
            name = f"{kind}-{package.number}" if kind == "delta" else kind
            write_bytes(draft / f"{name}.bin", package.data)


def load(path: str, kids: Iterable[bytes] | None = None) -> PackageFile:
    """A package's file, or one device's package from a fleet release: one of `kids` if it can."""
    if not Path(path).is_dir():
        return PackageFile.load(path)
    from sign_update.fleet.release import FleetRelease

    return PackageFile(parse_package(FleetRelease(Path(path)).sample(kids or ())))


def store(path: str, source: PackageFile, package: Package, output: str | None) -> None:
    """Write a package that has gained a signature: to `output`, or else back to `path`."""
    in_place = output is None or same_file(output, path)
    if not Path(path).is_dir():
        source._replace(package=package).save(output or path, in_place=in_place)
        return
    if not in_place:
        raise click.UsageError("A fleet release is changed in place: leave out the output.")
    from sign_update.fleet.release import FleetRelease

    FleetRelease(Path(path)).resign(package.data)
