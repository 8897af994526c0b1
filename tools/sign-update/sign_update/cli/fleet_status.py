"""`sign-update fleet status`."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import click

from sign_update.cli.options import note, warn
from sign_update.errors import SignUpdateError
from sign_update.files import check_output, write_bytes
from sign_update.fleet.registry import open_registry
from sign_update.fleet.release import FleetRelease
from sign_update.fleet.share import parse_percent
from sign_update.status import printing, tables
from sign_update.status.audience import Audience
from sign_update.status.gate import Gate
from sign_update.status.logs import LogTotals, log_files, read_news
from sign_update.status.offers import share_at, shares_on
from sign_update.status.page import page
from sign_update.status.rollout import LISTS, Rollout

_Function = TypeVar("_Function", bound=Callable[..., Any])
_PATH = click.Path(path_type=Path)


def _percent(name: str, text: str) -> Callable[[_Function], _Function]:
    def parse(ctx: click.Context, param: click.Parameter, value: str | None) -> int | None:
        try:
            return None if value is None else parse_percent(value)
        except SignUpdateError as error:
            raise click.BadParameter(str(error)) from None

    return click.option(name, metavar="PERCENT", callback=parse, help=text)


@click.command("status")
@click.option(
    "--release",
    "releases",
    type=_PATH,
    multiple=True,
    required=True,
    metavar="OUTDIR",
    help="What `sign --fleet` made. May be repeated, for releases of one image.",
)
@click.option(
    "--log",
    "logs",
    type=_PATH,
    multiple=True,
    required=True,
    metavar="ACCESS_LOG...",
    help="Access logs, gzipped or not, or folders of them.",
)
@click.option("--site", metavar="SITE", help="Ask this site who is offered the release.")
@_percent("--percent", "Or say so, as to `publish`. The default is 100.")
@click.option(
    "--group", "groups", multiple=True, metavar="NAME", help="Only this group. May be repeated."
)
@_percent("--min-confirmed", "Fail unless this share of the offered devices has confirmed.")
@_percent("--max-failed", "Fail if more than this share has reverted or refused.")
@click.option("--trust-claims", is_flag=True, help="Let a confirmation count without its receipt.")
@click.option(
    "--list",
    "listed",
    type=click.Choice(LISTS),
    multiple=True,
    help="List the devices in this state. May be repeated.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every device.")
@click.option("--html", type=_PATH, metavar="OUT", help="Also write a page with a chart.")
@click.argument("registry", type=_PATH)
@click.argument("more_logs", type=_PATH, nargs=-1, metavar="")
def command(
    releases: tuple[Path, ...],
    logs: tuple[Path, ...],
    site: str | None,
    percent: int | None,
    groups: tuple[str, ...],
    min_confirmed: int | None,
    max_failed: int | None,
    trust_claims: bool,
    listed: tuple[str, ...],
    as_json: bool,
    html: Path | None,
    registry: Path,
    more_logs: tuple[Path, ...],
) -> None:
    """Show how far a release has come, from access logs.

    Counts the devices that are waiting, on trial, confirmed, reverted and refused. A state is
    proved if the device sent the bootloader's receipt for it, and otherwise only claimed.

    \b
    Example:
      sign-update fleet status fleet.db --release release-1.3 --site site/sensor \\
          --log /var/log/nginx/access.log* --min-confirmed 90 --max-failed 1
    """
    if site and percent is not None:
        raise click.UsageError("--site and --percent both say who is offered it: give one")
    if trust_claims and min_confirmed is None:
        raise click.UsageError("--trust-claims needs --min-confirmed")
    if html:
        check_output(html)
    files = log_files([*logs, *more_logs])
    loaded = [FleetRelease(folder) for folder in releases]
    if site:
        shares = shares_on(site, loaded)
    else:
        shares = [(each, share_at(each, percent)) for each in loaded]

    totals = LogTotals()
    with ExitStack() as open_files:
        audience = Audience(shares, open_files)
        with open_registry(registry) as opened:
            known_groups = [opened.known_group(group) for group in groups]
            audience.name_from(opened, known_groups)
        rollout = Rollout(audience, read_news(files, totals), known_groups)

    decision = Gate(min_confirmed, max_failed, trust_claims).decide(rollout.sums)
    if html:
        write_bytes(html, page(rollout, totals, decision).encode())
    if as_json:
        sys.stdout.writelines(printing.as_json(rollout, totals, decision, listed))
    else:
        sys.stdout.writelines(printing.as_text(rollout, listed))
    sys.stdout.flush()
    for text in tables.notes(rollout, totals):
        note(text)
    if alarm := tables.alarm(rollout.sums):
        warn(alarm)
    if decision and decision.verdict != "pass":
        raise SignUpdateError(f"{decision.verdict}: {decision.why}")
    if decision:
        click.echo(f"Pass: {decision.why}.", err=True)
