"""A package as commands take it: a file, or the folder of a fleet release."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from sign_update.files import same_file
from sign_update.package import Package
from sign_update.package.files import PackageFile
from sign_update.trust.signing import ReleasePlan


def sign_for_fleet(
    plan: ReleasePlan,
    keys: str,
    folder: str,
    groups: Sequence[str],
    except_in: Sequence[str],
    jobs: int | None,
) -> None:
    from sign_update.fleet.signing import write_release

    count = write_release(plan, keys, folder, groups=groups, except_in=except_in, jobs=jobs)
    click.echo(f"Signed {plan.version} for {count:,} device{'s' * (count != 1)}.")


def sign_plain(plan: ReleasePlan, folder: str) -> None:
    from sign_update.fleet.plain import write_plain_release

    write_plain_release(plan, Path(folder))


def load(path: str, kids: Iterable[bytes] | None = None) -> PackageFile:
    """A package's file, or a release's full package: for one of `kids` if it can."""
    if not Path(path).is_dir():
        return PackageFile.load(path)
    return PackageFile(load_all(path, kids)[0])


def load_all(path: str, kids: Iterable[bytes] | None = None) -> list[Package]:
    """Like `load`, but from a folder it gives a package for each payload."""
    if not Path(path).is_dir():
        return [PackageFile.load(path).package]
    from sign_update.fleet.plain import is_plain_release, read_plain_release
    from sign_update.fleet.release import FleetRelease

    if is_plain_release(Path(path)):
        return read_plain_release(Path(path))
    return FleetRelease(path).samples(kids or ())


def store(path: str, source: PackageFile, package: Package, output: str | None) -> None:
    """Write a package that has gained a signature: to `output`, or else back to `path`."""
    in_place = output is None or same_file(output, path)
    if not Path(path).is_dir():
        source._replace(package=package).save(output or path, in_place=in_place)
        return
    if not in_place:
        raise click.UsageError("A fleet release is changed in place: leave out the output.")
    from sign_update.fleet.plain import is_plain_release, replace_plain_release
    from sign_update.fleet.release import FleetRelease

    if is_plain_release(Path(path)):
        replace_plain_release(Path(path), package)
    else:
        FleetRelease(path).resign(package.data)
