"""sign-update dumpinfo"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from sign_update.areas import build_record
from sign_update.cli import releases
from sign_update.cli.imgtool import ImgtoolCommand
from sign_update.cli.options import choose_one, json_option, print_json
from sign_update.errors import SignUpdateError
from sign_update.files import write_bytes
from sign_update.image.mcuboot import MAGIC
from sign_update.image.memory import Memory, load_image
from sign_update.package import Package
from sign_update.package.describe import describe, diagnostic
from sign_update.package.files import PackageFile
from sign_update.package.targets import target_name


@click.command("dumpinfo", cls=ImgtoolCommand)
@json_option
@click.option("--cbor", is_flag=True, help="Print the envelope in CBOR diagnostic notation.")
@click.option("--envelope", metavar="FILE", help="Also write the bare SUIT envelope.")
@click.option("--board", metavar="BOARD", help="A flash image's board, if it is one of your own.")
@click.argument("package", metavar="PACKAGE|FLASH.hex")
def command(
    package: str, as_json: bool, cbor: bool, envelope: str | None, board: str | None
) -> None:
    """Explain what a package or a provisioned flash image holds. This verifies nothing.

    PACKAGE may be a fleet release's folder, of which one device's package is shown. Of a flash
    image it shows whom the device trusts and how it was set up, and never its key.

    \b
    Example:
      sign-update dumpinfo update.bin
      sign-update dumpinfo flash.hex
    """
    choose_one({"as_json": as_json, "cbor": cbor})
    if Path(package).is_dir():
        loaded = releases.load(package).package
    else:
        memory, kind = load_image(package)
        if kind != "binary" and _is_flash_image(memory):
            if cbor or envelope:
                raise click.UsageError("--cbor and --envelope are for packages.")
            _explain_flash(package, memory, board, as_json)
            return
        loaded = PackageFile.from_image(package, memory, kind).package
    if envelope is not None:
        write_bytes(envelope, loaded.envelope.encode())
    if as_json:
        print_json(describe(loaded))
    elif cbor:
        click.echo(diagnostic(loaded))
    else:
        _print_rows(_rows(loaded, describe(loaded)))


def _is_flash_image(memory: Memory) -> bool:
    is_package = memory.read(memory.start, len(MAGIC)) == MAGIC
    return not is_package and any(build_record.MAGIC in part.data for part in memory.segments)


def _explain_flash(path: str, memory: Memory, board: str | None, as_json: bool) -> None:
    from sign_update.factory import describe
    from sign_update.factory.boards import load_board

    target = load_board(board) if board else None
    try:
        facts = describe.describe_device(memory, target)
    except SignUpdateError as error:
        raise SignUpdateError(f"{path}: {error}") from None
    if as_json:
        print_json(facts)
    else:
        _print_rows(describe.rows(facts))


def _print_rows(rows: Iterable[tuple[str, str]]) -> None:
    for label, text in rows:
        click.echo(f"{label:<15}{text}")


def _payload_rows(package: Package) -> Iterator[tuple[str, str]]:
    manifest = package.manifest
    yield "Image size", f"{manifest.size:,} bytes, with a header of {manifest.header_size:,}"
    for payload in manifest.payloads:
        here = ", in this package" * (payload.number == package.number)
        yield f"Payload {payload.number}", f"{payload.kind}, {payload.stored_size:,} bytes{here}"
        if payload.base_digest:
            yield "  Base digest", payload.base_digest.hex()


def _rows(package: Package, facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    sequence = facts["sequence"]
    by_version = sequence == package.version.sequence()
    origin = "from the version" if by_version else f"security counter {sequence >> 32}"
    yield "Version", facts["version"]
    yield "Format", str(package.format)
    yield "Sequence", f"{sequence:#018x} ({origin})"
    yield "Vendor", facts["vendor_id"]
    yield "Class", facts["class_id"]
    parts = f"header {len(package.header):,}, body {len(package.body):,}"
    yield "Size", f"{package.size:,} bytes: {parts}, TLVs {len(package.tlv_area):,}"
    yield "Image digest", facts["image_digest"]
    if facts["target"]:
        yield "Target", target_name(facts["target"])
    for needed in facts["dependencies"]:
        yield "Needs", f"{target_name(needed['image'])} in version {needed['version']} or later"
    if package.format > 1:
        yield from _payload_rows(package)
    if recipient := facts["recipient"]:
        if facts["stored_digest"]:
            yield "Stored digest", facts["stored_digest"]
        cipher = "AES-256-CTR" if package.format == 1 else "TurboSHAKE256"
        yield "Encrypted for", f"{recipient['kid']} ({recipient['algorithm']}, {cipher})"
    else:
        yield "Encrypted", "no: a factory image, or an update for devices without a key"
    if fleet := facts["fleet"]:
        yield "Fleet", f"record {fleet['index']:,} of at most {1 << fleet['depth']:,}"
        yield "Fleet root", fleet["root"]
    for signature in facts["signatures"]:
        label = "Waiting for" if signature["pending"] else "Signed by"
        yield label, f"{signature['kid']} ({signature['algorithm']})"
    for kid in facts["revokes"]:
        yield "Revokes", kid
    for anchor in facts["adds"]:
        yield "Adds", f"{anchor['kid']} ({anchor['algorithm']})"
    yield "Verified", "no: `sign-update verify` does that"
