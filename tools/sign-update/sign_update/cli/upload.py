"""`sign-update upload`."""

import asyncio
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sign_update.cli.enrolment import Enrolment, enrolment_options
from sign_update.cli.options import warn
from sign_update.errors import PackageError, SignUpdateError, import_extra
from sign_update.keys import PublicKey
from sign_update.package import Package, read_package
from sign_update.package.targets import BOOTLOADER, target_name
from sign_update.progress import Progress
from sign_update.smp import endpoints
from sign_update.smp.outcome import Outcome
from sign_update.status.own_log import appending
from sign_update.status.uploads import news_of_upload
from sign_update.trust.verification import check_stored

if TYPE_CHECKING:
    from sign_update.smp.server import Server

_SMP_PORT = 1337
_MAX_SECONDS = 86_400


class _Seconds(click.ParamType[float]):
    name = "seconds"

    def __init__(self, least: float) -> None:
        self._least = least

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        seconds: float = click.FLOAT.convert(value, param, ctx)
        if not self._least <= seconds <= _MAX_SECONDS:  # click.FloatRange would pass "nan".
            self.fail(f"give {self._least:g} to {_MAX_SECONDS} seconds", param, ctx)
        return seconds


def parse_udp(text: str) -> endpoints.Udp:
    """HOST, HOST:PORT, an IPv6 address, or [IPv6]:PORT."""
    parts = (
        re.fullmatch(r"\[([^\s\[\]]+)\](?::([0-9]{1,5}))?", text)
        or re.fullmatch(r"([^\s:/\[\]]+)(?::([0-9]{1,5}))?", text)
        or re.fullmatch(r"([0-9A-Fa-f]*:[0-9A-Fa-f]*:[^\s/\[\]]*)()", text)
    )
    if parts is None or not 0 < int(parts[2] or _SMP_PORT) < 65536:
        raise click.BadParameter("give HOST, HOST:PORT or [IPV6]:PORT", param_hint="--udp")
    return endpoints.Udp(parts[1], int(parts[2] or _SMP_PORT))


def _endpoint(
    serial: str | None, baud: int, udp: str | None, ble: str | None
) -> endpoints.Endpoint:
    if sum(bool(choice) for choice in (serial, udp, ble)) != 1:
        raise click.UsageError("say where the device is, with one of --serial, --udp and --ble")
    if serial:
        return endpoints.Serial(serial, baud)
    return endpoints.Bluetooth(ble) if ble else parse_udp(udp or "")


def _read(path: str) -> Package:
    """Refuse now what no device could take. Signatures are for the device to judge."""
    package = read_package(path)
    if package.pending:
        raise SignUpdateError(f"{path} still waits for a signature: see `sign-update attach`")
    try:
        check_stored(package)
    except PackageError as error:
        raise PackageError(error.name, f"{path}: {error.message}") from None
    return package


async def _public_key(server: "Server") -> PublicKey:
    try:
        return await server.public_key()
    finally:
        await server.link.close()


def _read_set(paths: tuple[str, ...]) -> dict[int, Package]:
    """By target."""
    packages: dict[int, Package] = {}
    for path in paths:
        package = _read(path)
        target = package.manifest.target
        if target in packages:
            other = paths[list(packages).index(target)]
            raise SignUpdateError(f"{other} and {path} are both for {target_name(target)}")
        packages[target] = package
    if BOOTLOADER in packages and len(packages) > 1:
        raise SignUpdateError("a bootloader is installed alone: upload it before or after the rest")
    return packages


@click.command("upload", context_settings={"show_default": True})
@click.option("--serial", metavar="PORT", help="A serial port, such as /dev/ttyACM0 or COM3.")
@click.option(
    "--baud", type=click.IntRange(50, 50_000_000), default=115_200, metavar="N", help="Its speed."
)
@click.option("--udp", metavar="HOST[:PORT]", help=f"A host; the port defaults to {_SMP_PORT}.")
@click.option("--ble", metavar="ADDRESS", help="A Bluetooth address or advertised name.")
@click.option("--confirm", is_flag=True, help="Confirm the update once it runs and answers.")
@click.option("--permanent", is_flag=True, help="Install with no trial, and so no way back.")
@click.option("--no-reset", is_flag=True, help="Store the update for the next reset, and stop.")
@click.option("--recovery", is_flag=True, help="First wait for the device to enter recovery.")
@click.option("--timeout", type=_Seconds(0.01), default=3, help="Time allowed for each answer.")
@click.option("--wait", type=_Seconds(0), default=120, help="Time allowed for a restart.")
@click.option("--watch", type=_Seconds(0), default=10, help="How long to watch a trial.")
@click.option(
    "--buffer-size",
    type=click.IntRange(128, 65_535),
    metavar="BYTES",
    help="The device's SMP buffer, if it tells none or too large a one.",
)
@click.option(
    "--outcome-group",
    type=click.IntRange(64, 65_535),
    default=69,
    metavar="N",
    help="The SMP group that reports outcomes.",
)
@click.option(
    "--log",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Add the outcome and its receipt to this log, for `fleet status`.",
)
@enrolment_options("--serial-number")
@click.option("--json", "as_json", is_flag=True, help="Print the outcome as JSON.")
@click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
@click.argument("paths", metavar="[PACKAGE]...", nargs=-1)
def command(
    serial: str | None,
    baud: int,
    udp: str | None,
    ble: str | None,
    confirm: bool,
    permanent: bool,
    no_reset: bool,
    recovery: bool,
    timeout: float,
    wait: float,
    watch: float,
    buffer_size: int | None,
    outcome_group: int,
    log: Path | None,
    enrol: str | None,
    serial_number: str | None,
    group: str | None,
    re_enrol: bool,
    as_json: bool,
    quiet: bool,
    paths: tuple[str, ...],
) -> None:
    """Send a package to a device over SMP.

    Restarts the device, and reports whether the update is on trial, confirmed, reverted or
    refused. The device may be running its application or MCUboot's serial recovery.
    Packages for several images are installed as one set.

    --enrol first asks the application for the key that the device has made, and needs no PACKAGE.

    \b
    Example:
      sign-update upload --serial /dev/ttyACM0 update.bin
    """
    endpoint = _endpoint(serial, baud, udp, ble)
    if confirm and (permanent or no_reset):
        raise click.UsageError(
            "--confirm ends a trial: it cannot go with --permanent or --no-reset"
        )
    enrolment = Enrolment.of(enrol, serial_number, group, re_enrol)
    if not paths and not enrolment:
        raise click.UsageError("Missing argument 'PACKAGE'.")
    packages = _read_set(paths)
    import_extra("smpclient", "device")
    from sign_update.smp.link import Link
    from sign_update.smp.server import Server
    from sign_update.smp.updater import Plan, Updater

    if enrolment:
        key = asyncio.run(_public_key(Server(Link(endpoint, timeout), outcome_group, buffer_size)))
        click.echo(enrolment.enrol(key), err=as_json)
        if as_json and not packages:
            click.echo(json.dumps({"serial": enrolment.serial, "kid": key.kid.hex()}))
    if not packages:
        return
    plan = Plan(permanent, confirm, not no_reset, recovery, wait, watch, news=bool(log))
    server = Server(Link(endpoint, timeout), outcome_group, buffer_size)
    updater = Updater(server, list(packages.values()), plan, Progress(quiet=quiet))
    with appending(log) as append:
        results = asyncio.run(updater.run())
        for result in results:
            if not log or result.outcome == Outcome.PENDING:
                continue
            told = updater.news.get(result.target)
            if news := news_of_upload(told, result, packages[result.target]):
                append("-", f"GET /{news} SMP", 200)
            else:
                warn(f"nothing was added to {log}: the device gives no news")
    for result in results:
        if as_json or not result.failed:
            click.echo(json.dumps(result.fields()) if as_json else result)
    if failed := [str(result) for result in results if result.failed]:
        raise SignUpdateError(". ".join(failed))
