"""`sign-update fleet`."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import click

from sign_update.cli import fleet_status
from sign_update.cli.options import note
from sign_update.errors import SignUpdateError
from sign_update.files import atomic_output
from sign_update.fleet import exchange
from sign_update.fleet.merge import import_entries
from sign_update.fleet.registry import (
    DEFAULT_GROUP,
    EnrolledDevice,
    Registry,
    Status,
    clean_group,
    empty_registry,
    open_registry,
)

_PATH = click.Path(path_type=Path)
_registry = click.argument("registry", type=_PATH)
_encoding = click.option(
    "--encoding", metavar="NAME", help="The file's, if not UTF-8, UTF-16 or Windows-1252."
)


def _filters(function: Callable[..., Any]) -> Callable[..., Any]:
    group = click.option(
        "--group", "groups", multiple=True, metavar="NAME", help="Only this group. May be repeated."
    )
    status = click.option(
        "--status",
        type=click.Choice(["active", "retired", "all"]),
        default="all",
        show_default=True,
        help="Only these devices.",
    )
    return group(status(function))


def _selection(function: Callable[..., Any]) -> Callable[..., Any]:
    listed = click.option(
        "--from",
        "listing",
        type=_PATH,
        metavar="FILE",
        help="A file of serial numbers: one on each line, or CSV with a 'serial' column.",
    )
    return listed(_encoding(click.argument("serials", nargs=-1, metavar="[SERIAL]...")(function)))


@click.group("fleet")
def command() -> None:
    """Keep the registry of a fleet's devices.

    `provision --enrol` adds a device to a registry, and `sign --fleet` makes a release for the
    active ones. Wherever a serial number is asked for, a device's kid will do too.

    \b
    Example:
      sign-update fleet import fleet.db devices.csv
      sign-update fleet group fleet.db canary --random 50
      sign-update fleet retire fleet.db A-0042
    """


command.add_command(fleet_status.command)


@command.command("list")
@_filters
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@_registry
def list_devices(groups: tuple[str, ...], status: Status, as_json: bool, registry: Path) -> None:
    """List devices.

    \b
    Example:
      sign-update fleet list fleet.db --group canary --status active
    """
    with open_registry(registry) as opened:
        for group in groups:
            opened.known_group(group)
        descriptions = map(_describe, opened.devices(groups, status))
        if as_json:
            print("[", end="")
            for number, description in enumerate(descriptions):
                print(f"{',' if number else ''}\n  {json.dumps(description)}", end="")
            print("\n]")
        else:
            line = "{serial:20}  {group:12}  {status:7}  {kem:11}  {enrolled:20}  {kid:.16}"
            print(line.format_map({name: name for name in _FIELDS}))
            for description in descriptions:
                print(line.format_map(description))


_FIELDS = ("serial", "group", "status", "kem", "enrolled", "retired", "kid")


def _describe(device: EnrolledDevice) -> dict[str, str | None]:
    status, key = "retired" if device.retired else "active", device.key
    values = (device.serial, device.group, status, key.algorithm.name, device.enrolled)
    return dict(zip(_FIELDS, (*values, device.retired, key.kid.hex()), strict=True))


@command.command("groups")
@_registry
def list_groups(registry: Path) -> None:
    """Count the devices in each group.

    \b
    Example:
      sign-update fleet groups fleet.db
    """
    with open_registry(registry) as opened:
        click.echo(f"{'group':20}  {'active':>10}  {'retired':>10}")
        for name, active, retired in opened.groups():
            click.echo(f"{name:20}  {active:10,}  {retired:10,}")


@command.command("import")
@click.option("--group", metavar="NAME", help="The group of devices whose file names none.")
@click.option("--add-only", is_flag=True, help="Move and retire no device that is already known.")
@click.option("--dry-run", is_flag=True, help="Name every device that would change. Change none.")
@_encoding
@_registry
@click.argument("sources", nargs=-1, required=True, type=_PATH, metavar="SOURCE...")
def import_devices(
    group: str | None,
    add_only: bool,
    dry_run: bool,
    encoding: str | None,
    registry: Path,
    sources: tuple[Path, ...],
) -> None:
    """Add devices from CSV or from key files: all of them, or none.

    A CSV file has the columns serial and public_key, and may have group, status and enrolled. A
    .pub file, or each in a folder, is one device, and its name is the serial number. A known device
    takes the file's group, and may be retired by it. A retired serial number stays retired, even
    with a new key.

    \b
    Examples:
      sign-update fleet import fleet.db batch-7.csv --group batch-7
      sign-update fleet import fleet.db supplier.csv --add-only --dry-run
    """
    group = None if group is None else clean_group(group)
    entries = chain.from_iterable([_entries(source, encoding) for source in sources])
    first = next(entries, None)
    if first is None:
        raise SignUpdateError(f"there are no devices in {', '.join(map(str, sources))}")
    absent = dry_run and not registry.exists()
    with empty_registry(registry) if absent else open_registry(registry, create=True) as opened:
        account = import_entries(
            opened, chain([first], entries), group, add_only=add_only, dry_run=dry_run
        )
    click.echo("\n".join(account.lines()))
    if dry_run:
        click.echo("That was a dry run: nothing has changed.")


def _entries(source: Path, encoding: str | None) -> Iterator[exchange.Entry]:
    if source.is_dir() or source.suffix.lower() == ".pub":
        yield from exchange.entries_in_keys(source)
    else:
        yield from exchange.entries_in_csv(source, encoding, note)


@command.command("backup")
@_registry
@click.argument("copy", type=_PATH)
def back_up(registry: Path, copy: Path) -> None:
    """Check the registry, and copy it to a new file.

    This is safe while stations are enrolling, and after a command was killed. A plain copy of the
    file is not. The copy is a registry like any other.

    \b
    Example:
      sign-update fleet backup fleet.db fleet-monday.db
    """
    with open_registry(registry) as opened:
        opened.back_up(copy)
    click.echo(f"Wrote {copy}.")


@command.command("export")
@_filters
@click.option("-o", "--output", metavar="FILE.csv", help="[default: standard output]")
@_registry
def export_devices(
    groups: tuple[str, ...], status: Status, output: str | None, registry: Path
) -> None:
    """Write devices as CSV.

    A cell that a spreadsheet would run as a formula, or take for a number or a date, starts with an
    apostrophe, which `import` drops.

    \b
    Example:
      sign-update fleet export fleet.db -o devices.csv
    """
    with open_registry(registry) as opened:
        for group in groups:
            opened.known_group(group)
        devices = opened.devices(groups, status)
        if output is None:
            exchange.export_csv(devices, sys.stdout.buffer)
            return
        with atomic_output(output) as file:
            exchange.export_csv(devices, file)


@command.command("group")
@click.option(
    "--random",
    "count",
    type=click.IntRange(1, 1 << 24),
    metavar="N",
    help="Pick N active devices at random.",
)
@click.option("--of", metavar="NAME", help="The group that --random picks from. [default: default]")
@_registry
@click.argument("name")
@_selection
def group_devices(
    count: int | None, of: str | None, registry: Path, name: str, **selection: Any
) -> None:
    """Move devices into the group NAME. A device is in one group.

    \b
    Examples:
      sign-update fleet group fleet.db canary A-0001 A-0002
      sign-update fleet group fleet.db canary --random 50
    """
    if count and (selection["serials"] or selection["listing"]):
        raise click.UsageError("give --random or serial numbers, not both")
    if of is not None and not count:
        raise click.UsageError("--of needs --random")
    name = clean_group(name)
    with open_registry(registry) as opened:
        if count:
            with opened.transaction():
                picked = opened.sample(of or DEFAULT_GROUP, count)
                moved = sum(opened.move(device, name) for device in picked)
        else:
            moved = _apply(opened, lambda device: opened.move(device, name), **selection)
    click.echo(f"Devices moved to '{name}': {moved:,}")


@command.command("retire")
@_registry
@_selection
def retire_devices(registry: Path, **selection: Any) -> None:
    """Leave devices out of every release that is signed from now on.

    \b
    Example:
      sign-update fleet retire fleet.db A-0042 --from stolen.csv
    """
    with open_registry(registry) as opened:
        click.echo(f"Devices retired: {_apply(opened, opened.retire, **selection):,}")


@command.command("restore")
@_registry
@_selection
def restore_devices(registry: Path, **selection: Any) -> None:
    """Make retired devices active again.

    \b
    Example:
      sign-update fleet restore fleet.db A-0042
    """
    with open_registry(registry) as opened:
        click.echo(f"Devices restored: {_apply(opened, opened.restore, **selection):,}")


def _apply(
    registry: Registry,
    change: Callable[[EnrolledDevice], bool],
    serials: Iterable[str],
    listing: Path | None,
    encoding: str | None,
) -> int:
    """Change all the devices that were named or none, and return how many that altered."""
    if not serials and not listing:
        raise click.UsageError("name the devices: give serial numbers, or --from FILE")
    named = [("", serial) for serial in serials]
    if listing:
        named += exchange.serials_in_file(listing, encoding, registry, note)
    if not named:
        raise SignUpdateError(f"there are no serial numbers in {listing}")
    altered = 0
    with registry.transaction():
        for place, serial in named:
            with exchange.naming(place):
                altered += change(registry.find(serial))
    return altered
