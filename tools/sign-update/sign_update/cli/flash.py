"""`sign-update flash`."""

import click

from sign_update.cli.enrolment import Enrolment, enrolment_options
from sign_update.errors import import_extra
from sign_update.factory.boards import load_board
from sign_update.image.memory import load_memory
from sign_update.progress import Progress


@click.command("flash")
@click.option("--board", required=True, metavar="BOARD", help="A board's name, or its folder.")
@click.option("--probe", metavar="ID", help="Which probe, if several are connected.")
@click.option(
    "--speed",
    type=click.IntRange(1, 100_000),
    default=1000,
    show_default=True,
    metavar="KHZ",
    help="The probe's clock.",
)
@click.option("--lock-debug", is_flag=True, help="Lock the debug port once all is read back.")
@click.option("--erase", is_flag=True, help="Go on if the chip is locked or holds another key.")
@click.option(
    "--allow-breakpoints",
    is_flag=True,
    help="Leave the nRF52840's flash patch unit and trace on. For development only.",
)
@enrolment_options("--serial", "--serial-number")
@click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
@click.argument("image", metavar="FLASH.hex")
def command(
    board: str,
    probe: str | None,
    speed: int,
    lock_debug: bool,
    erase: bool,
    allow_breakpoints: bool,
    enrol: str | None,
    serial_number: str | None,
    group: str | None,
    re_enrol: bool,
    quiet: bool,
    image: str,
) -> None:
    """Write a flash image through a debug probe.

    Erases the whole chip, writes what `provision` made, checks all of the flash, and starts
    the device. The debug port stays open unless you give --lock-debug. --enrol is for an image
    from `provision --key-on-device`: it waits for the device's key before it locks the port.

    \b
    Example:
      sign-update flash --board nrf52840dk --lock-debug device.hex
    """
    if lock_debug and allow_breakpoints:
        raise click.UsageError("--allow-breakpoints is for development: drop it or --lock-debug")
    enrolment = Enrolment.of(enrol, serial_number, group, re_enrol)
    description = load_board(board)
    memory = load_memory(image)
    import_extra("pyocd", "device")
    from sign_update.flashing.flasher import Settings, flash

    if enrolment:
        enrolment.require_room_for_a_new_key()
    settings = Settings(probe, speed * 1000, erase, lock_debug, allow_breakpoints)
    report = flash(
        memory, description, settings, Progress(quiet=quiet), enrolment.enrol if enrolment else None
    )
    click.echo(f"Wrote {image} and read it back.")
    for line in report:
        click.echo(line)
