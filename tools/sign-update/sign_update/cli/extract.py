"""`sign-update extract`."""

from pathlib import Path

import click

from sign_update.cli.bases import base_options, read_base
from sign_update.cli.options import note, package_output
from sign_update.fleet.extraction import extract_all
from sign_update.fleet.registry import open_registry
from sign_update.fleet.release import FleetRelease
from sign_update.keys import PublicKey, load_public_key
from sign_update.package import parse_package
from sign_update.package.files import PackageFile


@click.command("extract")
@click.option("--device", metavar="DEVICE.pub", help="The device's public key.")
@click.option("--serial", metavar="TEXT", help="Or its serial number, with --registry.")
@click.option(
    "--all",
    "everyone",
    is_flag=True,
    help="Or every device. The output is then a folder, with a file named by each kid, or with "
    "--registry by each serial number.",
)
@click.option("--registry", metavar="REGISTRY", help="The registry that knows the serial numbers.")
@base_options
@click.option("--compressed", is_flag=True, help="Take the compressed image.")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="PACKAGE",
    callback=package_output,
    help="The package to write.",
)
@click.argument("release", type=click.Path(path_type=Path))
def command(
    *,
    device: str | None,
    serial: str | None,
    everyone: bool,
    registry: str | None,
    base: str | None,
    input_format: str | None,
    compressed: bool,
    output: str,
    release: Path,
) -> None:
    """Take one device's package from a fleet release, or every device's.

    The package is an ordinary one, for `upload` or any SMP client. It holds the full image, or with
    --from the delta from that firmware.

    \b
    Examples:
      sign-update extract release-1.2 --device device.pub -o update.bin
      sign-update extract release-1.2 --registry fleet.db --serial A-0042 -o update.bin
      sign-update extract release-1.2 --all --from app-1.1.hex -o packages
    """
    if everyone and (device or serial):
        raise click.UsageError("--all takes neither --device nor --serial")
    if base and compressed:
        raise click.UsageError("give --from or --compressed, not both")
    key = None if everyone else _device_key(device, serial, registry)
    folder = FleetRelease(release)
    body = read_base(base, parse_package(folder.sample()).manifest, input_format) if base else None
    if key is None:
        written, retired = extract_all(
            folder, output, registry=registry, base=body, compressed=compressed
        )
        click.echo(f"Wrote {written:,} package{'s' * (written != 1)} to {output}.")
        if retired:
            note(f"devices left out because they have been retired since: {retired:,}")
        return
    package = folder.package_for(key, base=body, compressed=compressed)
    PackageFile(package).save(output)
    click.echo(f"Wrote {output}: version {package.version}, {package.size:,} bytes.")


def _device_key(device: str | None, serial: str | None, registry: str | None) -> PublicKey:
    if device is not None and serial is None and registry is None:
        return load_public_key(device)
    if device is None and serial is not None and registry is not None:
        with open_registry(registry, quick=True) as opened:
            return opened.find(serial).key
    raise click.UsageError("give --device, or --serial with --registry, or --all")
