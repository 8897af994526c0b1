"""`sign-update simulate`."""

import dataclasses
import json
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sign_update.areas.build_record import BuildRecord
from sign_update.areas.identity import Identity
from sign_update.cli.checks import check_verified
from sign_update.cli.description import Description, config_option
from sign_update.cli.options import warn, written_as
from sign_update.cli.product import Product
from sign_update.errors import SignUpdateError, import_extra
from sign_update.factory.boards import load_board, our_board, why_not_for
from sign_update.factory.provisioned import ProvisionedDevice
from sign_update.files import same_file
from sign_update.image.formats import INTEL_HEX
from sign_update.image.memory import Memory, load_image, load_memory, save_hex
from sign_update.layout.board import Board
from sign_update.package.container import parse_prefix
from sign_update.sim import application

if TYPE_CHECKING:
    from sign_update.sim.session import Report

_FILE = click.Path(path_type=Path)


@click.command("simulate")
@config_option("confirm")
@click.option("--board", required=True, metavar="BOARD", help="A name or a folder.")
@click.option(
    "--upload",
    "uploads",
    type=_FILE,
    multiple=True,
    metavar="PACKAGE",
    help="First store this as an update, in its target's slot. Repeat it for a set of images.",
)
@click.option(
    "--to-image",
    type=click.IntRange(min=0),
    metavar="N",
    help="Store the one upload in image N's slot, whatever its target.",
)
@click.option("--permanent", is_flag=True, help="Ask for the update to be installed with no trial.")
@click.option("--confirm", is_flag=True, help="First confirm the images that are on trial.")
@click.option(
    "--cut-at",
    type=click.IntRange(min=1),
    metavar="N",
    help="Cut the power during the Nth erase of a sector or write of a word or page.",
)
@click.option("--run", is_flag=True, help="Go on into the application, until it sleeps or resets.")
@click.option("--seed", type=int, metavar="N", help="Vary the entropy, and the bits a cut tears.")
@click.option(
    "--save",
    type=_FILE,
    metavar="OUT.hex",
    callback=written_as(INTEL_HEX),
    help="Write the flash as it ends up.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.argument("flash", type=_FILE, metavar="FLASH.hex")
def command(
    board: str,
    uploads: tuple[Path, ...],
    to_image: int | None,
    permanent: bool,
    confirm: bool,
    cut_at: int | None,
    run: bool,
    seed: int | None,
    save: Path | None,
    as_json: bool,
    flash: Path,
) -> None:
    """Power up a flash image in an emulator.

    Runs the bootloader in FLASH.hex once, up to its jump to the application. The exit status is 0
    whenever the emulation ran, whatever the device did.

    \b
    Example:
      sign-update simulate --board nrf52840dk flash.hex --upload update.bin --save trial.hex
      sign-update simulate --board nrf52840dk trial.hex --confirm
    """
    if permanent and not uploads:
        raise click.UsageError("--permanent needs --upload")
    if to_image is not None and len(uploads) != 1:
        raise click.UsageError("--to-image needs exactly one --upload")
    import_extra("unicorn", "sim")
    from sign_update.sim.machine import Machine
    from sign_update.sim.session import power_up

    target = load_board(board)
    image = load_memory(flash)
    if seed is None and _awaits_key(target, image):
        seed = secrets.randbits(256)  # Or all devices from one image would make the same key.
    try:
        machine = Machine(target, image, seed=seed)
    except SignUpdateError as error:
        raise SignUpdateError(f"{flash}: {error}") from None
    if problem := _why_another_map(target, image):
        if uploads or confirm:  # They would be written where this bootloader does not look.
            raise SignUpdateError(f"{flash} {problem}")
        warn(f"{flash} {problem}")
    packages = _by_image(target, uploads, to_image)
    if Description.current().path:
        _check_against_description(flash, image, packages.get(0))
    if confirm:
        application.confirm(target, machine.flash)
    for number, package in packages.items():
        application.upload(target, machine.flash, package, permanent=permanent, image=number)

    report = power_up(machine, cut_at=cut_at, run=run)
    if save:
        # It holds the device key.
        save_hex(save, machine.image(), private=True, in_place=same_file(save, flash))
    if as_json:
        click.echo(json.dumps(dataclasses.asdict(report)))
    else:
        _print(report)


def _why_another_map(board: Board, image: Memory) -> str | None:
    try:
        build = BuildRecord.find(image)
    except SignUpdateError:
        return None  # A damaged bootloader is worth simulating too.
    if not (why := why_not_for(build, board)):
        return None
    if own := our_board(build):
        return f"was built for {own.name}, not for {board.name}: change --board"
    return f"was not built for {board.name}: {why}"


def _by_image(board: Board, paths: Sequence[Path], chosen: int | None) -> dict[int, bytes]:
    """Each upload, by the image whose secondary slot it goes to."""
    if chosen is not None and chosen >= board.images:
        raise SignUpdateError(f"{board.name} has no image {chosen}")
    packages: dict[int, bytes] = {}
    for path in paths:
        package = _read_unchecked(path)
        image = application.image_for(board, package) if chosen is None else chosen
        if image in packages:
            raise SignUpdateError(
                f"{path} goes to image {image}'s slot, as an earlier upload does: "
                "give one for each slot, and --save between the others"
            )
        packages[image] = package
    return packages


def _awaits_key(board: Board, image: Memory) -> bool:
    area = board.areas["identity"]
    try:
        return Identity.decode(image.read(area.address, area.size, board.erased_value)).awaits_key
    except SignUpdateError:
        return False  # The bootloader will say what is wrong.


def _check_against_description(path: Path, image: Memory, upload: bytes | None) -> None:
    """Refuse a device of another product. A wrong update is worth simulating, so only warn."""
    product = Product()
    device, wanted = ProvisionedDevice.from_memory(image).gate, product.update_gate()
    if part := wanted.differs_from(device):
        raise SignUpdateError(f"{path} is no device of {product.settings.path}: its {part} differs")
    for place in wanted.history.revoked - device.history.revoked:
        warn(f"{path} still trusts anchor {place + 1}, which {product.settings.path} revokes")
    if upload is not None:
        gate = dataclasses.replace(wanted, kids=device.kids)
        try:
            package = parse_prefix(upload)[0]
            check_verified(product, package, gate.verify(package))
        except SignUpdateError as error:
            warn(f"the update does not suit {product.settings.path}: {error}")


def _read_unchecked(path: Path) -> bytes:
    """A file's bytes, package or not: judging them is the bootloader's job."""
    memory, _ = load_image(path)
    if len(memory.segments) > 1:
        raise SignUpdateError(f"{path} has gaps, so it is no package: make one with `sign`")
    return memory.read(memory.start, memory.end - memory.start)


def _fates(report: "Report") -> dict[str, str]:
    """A row for each target, unless `action` and `error` have said it all."""
    if set(report.targets) <= {"0"}:
        return {}
    return {
        f"image {target}" if target.isdigit() else target: " ".join(
            filter(None, [fate.action, fate.version, fate.error and f"({fate.error})"])
        )
        for target, fate in sorted(report.targets.items())
    }


def _print(report: "Report") -> None:
    for line in report.log:
        click.echo("| " + "".join(c if c.isprintable() else repr(c)[1:-1] for c in line))
    rows = {
        "outcome": " ".join(filter(None, [report.outcome, report.version])),
        "action": report.action,
        "error": report.error,
        **_fates(report),
        "detail": report.detail,
        "key reads": f"{report.key_reads:,}",
        "flash ops": f"{report.flash_ops:,}",
        "instructions": f"{report.instructions:,}",
    }
    for name, value in rows.items():
        if value is not None:
            click.echo(f"{name + ':':14}{value}")
