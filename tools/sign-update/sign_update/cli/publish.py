"""`sign-update publish`."""

import json
from pathlib import Path

import click

from sign_update.cli import releases
from sign_update.cli.checks import check_verified
from sign_update.cli.description import Description, config_option
from sign_update.cli.options import checked, warn
from sign_update.cli.product import MaySkip, Product
from sign_update.fleet import site as sites
from sign_update.fleet.audience import Audience, read_audiences
from sign_update.fleet.audit import check_recipients
from sign_update.fleet.index import Offer
from sign_update.fleet.share import EVERYONE, parse_percent, percent_text, share_of
from sign_update.package.targets import BOOTLOADER


@click.command("publish")
@config_option()
@click.option(
    "--percent",
    metavar="N",
    callback=checked(parse_percent),
    help="Offer a fleet release to this share of its devices. Raising N only adds devices, and 0 "
    "halts the rollout. [default: 100, or what it has on the site]",
)
@click.option(
    "--packed/--unpacked",
    default=None,
    help="Keep the records in a few files, which devices read by Range. Pull clients that know "
    "only index.v1 cannot. [default: unpacked, or as it is on the site]",
)
@click.option(
    "--keep/--replace",
    default=None,
    help="Whether devices that this release is not for are still offered the earlier ones. "
    "[default: keep them with --percent, or if it was signed with --group or --except]",
)
@click.option("--withdraw", is_flag=True, help="Stop offering RELEASE, which may also be an id.")
@click.option("--prune", is_flag=True, help="Then delete the releases that are no longer offered.")
@click.option(
    "--force",
    is_flag=True,
    help="Allow another product than the site has had, a plain package after encrypted ones, or a "
    "member of a set alone.",
)
@click.option("--list", "listing", is_flag=True, help="Show what SITE offers, and to whom.")
@click.option("--registry", metavar="REGISTRY", help="With --list: count its devices, by group.")
@click.option("--json", "as_json", is_flag=True, help="With --list: print JSON.")
@click.argument("first", required=False, metavar="[RELEASE]...")
@click.argument("second", required=False, metavar="SITE")
@click.argument("more", nargs=-1, metavar="")
def command(
    *,
    percent: int | None,
    packed: bool | None,
    keep: bool | None,
    withdraw: bool,
    prune: bool,
    force: bool,
    listing: bool,
    registry: str | None,
    as_json: bool,
    first: str | None,
    second: str | None,
    more: tuple[str, ...],
) -> None:
    """Lay out a release as static files.

    RELEASE is a package, or a folder from `sign`. Several, for different images, make a set that
    devices install together. SITE is a folder for any web server, or s3://BUCKET/PATH. It switches
    to the new release at once, when all of that is written. When you copy SITE to a server, copy
    its index files last.

    \b
    Examples:
      sign-update publish update.bin site/sensor
      sign-update publish --percent 10 --packed release-1.2 s3://updates/sensor
      sign-update publish --list site/sensor
      sign-update publish --withdraw release-1.2 site/sensor
    """
    words = [word for word in (first, second, *more) if word is not None]  # The last is the site.
    shapes_offer = any(option is not None for option in (percent, packed, keep))
    if listing:
        if len(words) != 1 or shapes_offer or withdraw or prune or force:
            raise click.UsageError("--list takes SITE alone, and changes nothing")
        _list(words[0], registry, as_json)
        return
    if registry or as_json:
        raise click.UsageError("--registry and --json go with --list")
    if len(words) < 2 or (withdraw and len(words) > 2):
        raise click.UsageError("give RELEASE and SITE")
    if withdraw and shapes_offer:
        raise click.UsageError("--withdraw takes none of --keep, --replace, --percent and --packed")
    *sources, site = words
    if withdraw:
        offers = sites.withdraw(sources[0], site)
    else:
        if Description.current().path:
            for source in sources:
                _check_against_description(source)
        offers = sites.publish(
            sources, site, keep=keep, percent=percent, packed=packed, force=force, warn=warn
        )
    click.echo(f"{site} now offers{':' if offers else ' nothing.'}")
    for offer in offers:
        click.echo(_line(offer))
    if prune:
        click.echo(f"Old releases deleted: {sites.prune(site)}")


def _list(site: str, registry: str | None, as_json: bool) -> None:
    audiences = read_audiences(site, registry)
    if as_json:
        click.echo(json.dumps(list(map(_fields, audiences)), indent=2))
        return
    click.echo(f"{site} offers{':' if audiences else ' nothing.'}")
    for offer, groups in audiences:
        click.echo(_line(offer))
        for group, (offered, size) in groups.items():
            click.echo(f"    {group}: {offered:,} of {size:,}")


def _line(offer: Offer) -> str:
    everyone = f"its {offer.devices:,} device{'s' * (offer.devices != 1)}"
    if not offer.record_size:
        whom = "every device"
    elif not offer.devices:
        whom = "the devices that it has a record for"
    elif offer.hundredths == EVERYONE:
        whom = everyone
    else:
        share = percent_text(offer.hundredths) if offer.hundredths else "halted"
        whom = f"{share_of(offer.devices, offer.hundredths):,} of {everyone} ({share})"
    patches = offer.patches.bit_count()
    partners = ", ".join(other.hex()[:8] for other in offer.together if other != offer.id)
    target = "the bootloader" if offer.target == BOOTLOADER else f"image {offer.target}"
    traits = [
        *[target] * bool(offer.target or partners),
        *[f"in a set with {partners}"] * bool(partners),
        *[f"format {offer.format}"] * (offer.format != 1),
        *[f"{patches} patch{'es' * (patches != 1)}"] * (patches != 0),
        *["packed"] * offer.packed,
    ]
    return ", ".join([f"  {offer.id.hex()}  {offer.version} to {whom}", *traits])


def _fields(audience: Audience) -> dict[str, object]:
    offer, groups = audience
    fleet = offer.record_size != 0
    return {
        "id": offer.id.hex(),
        "version": str(offer.version),
        "target": offer.target,
        "set": [member.hex() for member in offer.together],
        "format": offer.format,
        "patches": offer.patches.bit_count(),
        "packed": offer.packed,
        "percent": offer.percent,
        "devices": offer.devices if fleet else None,
        "offered": share_of(offer.devices, offer.hundredths) if fleet else None,
        "groups": {name: {"offered": some, "devices": of} for name, (some, of) in groups.items()},
    }


def _check_against_description(release: str) -> None:
    """Refuse what `verify --config` would, and a release that a retired device could decrypt."""
    product = Product(may_skip=MaySkip.FACTORY)
    gate = product.update_gate()
    package = releases.load(release, gate.kids).package
    check_verified(product, package, gate.verify(package))
    fleet = product.settings.get("fleet")
    if fleet and Path(fleet).exists() and Path(release).is_dir():
        check_recipients(package, release=release, fleet=fleet)
