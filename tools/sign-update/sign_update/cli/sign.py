"""sign-update sign"""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import click

from sign_update.cli.checks import check_body, check_signers, refuse_flash_image, unless_typed
from sign_update.cli.description import config_option
from sign_update.cli.imgtool import ImgtoolCommand
from sign_update.cli.keyring import Keyring, with_keyring
from sign_update.cli.options import (
    checked,
    choose_one,
    input_format_option,
    note,
    package_output,
    product_options,
    release_option,
    require_distinct,
    typed,
    warn,
)
from sign_update.cli.payloads import Payloads, with_payloads
from sign_update.cli.product import Product
from sign_update.cli.purpose import (
    Purpose,
    check_authority,
    check_needs,
    likely_slips,
    with_purpose,
)
from sign_update.cli.slot import Slot, with_slot
from sign_update.cli.values import COUNTER, HEADER_SIZE, Number
from sign_update.errors import PackageError
from sign_update.files import atomic_output, check_output, same_file
from sign_update.image.firmware import load_firmware
from sign_update.image.formats import promised_format
from sign_update.keys import PublicKey, Signer
from sign_update.layout.model import WRITE_SIZES
from sign_update.package import Version
from sign_update.package.files import PackageFile
from sign_update.package.targets import BOOTLOADER
from sign_update.trust.gate import Gate
from sign_update.trust.signing import ReleasePlan, public_half

_flag = partial(click.option, is_flag=True)
_many = partial(click.option, multiple=True)


@click.command("sign", cls=ImgtoolCommand)
@config_option()
@_many("-k", "--key", metavar="KEY", help="A signer's file or PKCS#11 URI. Repeat for up to 4.")
@_many("--external", metavar="KEY.pub", help="A signer that signs later: see `tosign`.")
@click.option("-E", "--encrypt", metavar="DEVICE.pub", help="Encrypt for this device key.")
@click.option(
    "--fleet",
    metavar="KEYS",
    help="Encrypt for each device in a registry, a folder of .pub files or a file of PEM keys. "
    "OUTFILE is then a folder.",
)
@_many("--group", metavar="NAME", help="With a registry: only the devices of this group.")
@_many(
    "--except",
    "except_in",
    metavar="RELEASE",
    help="With --fleet: only the devices that this release's folder lacks, such as newer ones.",
)
@click.option("--jobs", type=Number(1, 256), help="With --fleet: processes. [default: all cores]")
@_flag("--plain", help="Do not encrypt, whatever the release description says.")
@click.option(
    "-v",
    "--version",
    required=True,
    metavar="MAJOR.MINOR.REVISION+BUILD",
    callback=checked(Version.parse),
    help="Such as 1.2.3+4.",
)
@product_options
@click.option(
    "-s",
    "--security-counter",
    type=COUNTER,
    metavar="N|auto",
    help="Order releases by this, not by version. Use it for all of a product's, or for none.",
)
@_many(
    "--revoke",
    metavar="OLD.pub|KID",
    help="Revoke a signer. Raise the version even if the firmware is the same: SMP tells images "
    "apart by digest.",
)
@click.option(
    "-H",
    "--header-size",
    required=True,
    type=HEADER_SIZE,
    help="The room before the code, such as 0x200.",
)
@_flag("--pad-header", help="Add that room; without this, INFILE must start with it, blank.")
@_flag("--drop-distant", help="Leave out data over 1 MiB from the firmware, such as UICR.")
@input_format_option
@_flag("--pad", help="Fill the slot, with a trailer that asks for a trial.")
@_flag("--confirm", help="Like --pad, but ask for a permanent install.")
@click.option("--align", type=click.Choice(WRITE_SIZES), help="The flash's write size.")
@click.option("-R", "--erased-val", type=Number(), help="0 or 0xff. [default: 0xff]")
@click.option(
    "-x",
    "--hex-addr",
    type=Number(),
    help="The header's address in flash, for HEX output or patches.",
)
@click.option("--envelope", metavar="FILE", help="Also write the bare SUIT envelope.")
@release_option
@click.argument("infile")
@click.argument("outfile", callback=package_output)
@with_payloads
@with_purpose
@with_slot
@with_keyring
def command(
    *,
    key: Sequence[str],
    external: Sequence[str],
    encrypt: str | None,
    fleet: str | None,
    group: Sequence[str],
    except_in: Sequence[str],
    jobs: int | None,
    plain: bool,
    version: Version,
    vid: str,
    cid: str,
    security_counter: int | str | None,
    revoke: Sequence[str],
    header_size: int,
    pad_header: bool,
    drop_distant: bool,
    input_format: str | None,
    pad: bool,
    confirm: bool,
    align: int | None,
    erased_val: int | None,
    hex_addr: int | None,
    envelope: str | None,
    release: bool,
    infile: str,
    outfile: str,
    payloads: Payloads,
    purpose: Purpose,
    slot: Slot,
    keyring: Keyring,
) -> None:
    """Sign and encrypt firmware, for a device or a fleet.

    INFILE is binary, Intel HEX, S-record or ELF, of at most 64 MiB. OUTFILE is Intel HEX if its
    name ends in .hex, and else binary. With --fleet, or several of --compress and --delta-from, it
    is a folder that has the full image too.

    \b
    Example:
      sign-update sign -k signer.pem -E device.pub -v 1.2.3+4 -H 0x200 \\
          --vid example.com --cid sensor --board nrf52840dk app.hex update.bin
    """
    if not key and not external:
        raise click.UsageError("Give a signer with -k: no device takes an unsigned image.")
    audience = choose_one({"encrypt": encrypt, "fleet": fleet, "plain": plain})
    payloads = payloads.narrowed(audience)
    if cause := purpose.needs_format_2:
        payloads = payloads.in_format_2(cause)
    to_folder = audience == "fleet" or payloads.patches > 1
    if to_folder:
        _check_folder_options(audience, payloads, outfile)
    if audience != "fleet" and (group or except_in or jobs):
        raise click.UsageError("--group, --except and --jobs go with --fleet.")
    require_distinct(outfile, envelope)
    product = Product(keyring, slot)
    limits = product.target(purpose.target).limits
    slot = slot.for_target(purpose.target)
    erased = slot.erased_value(erased_val)
    as_installed = audience != "encrypt" and not payloads.patches and purpose.target != BOOTLOADER
    padding = slot.padding(erased, align, confirm, as_installed) if pad or confirm else None

    load = partial(
        load_firmware,
        header_size=header_size,
        pad_header=pad_header or purpose.target == BOOTLOADER,
        erased_value=erased,
        drop_distant=drop_distant,
        input_format=input_format,
        board=slot.board,
    )
    firmware = load(infile)
    refuse_flash_image(infile, firmware)
    product.policy_if_readable()
    cannot_start = check_body(
        product, purpose.target, header_size, firmware.body, firmware.linked_at
    )
    device = keyring.public(encrypt) if encrypt and audience == "encrypt" else None
    signers: list[Signer | PublicKey] = [*map(keyring.signer, key), *map(keyring.public, external)]
    added = [keyring.public(name) for name in purpose.add_trust]
    keyring.check_demo_keys(release)
    revoked = [product.kid(name) for name in purpose.revoking(revoke)]
    plan = ReleasePlan(
        firmware,
        signers,
        version,
        vid,
        cid,
        security_counter,
        revoked,
        *limits,
        format=payloads.format,
        target=purpose.target,
        dependencies=purpose.dependencies,
        add=added,
    )
    if product.settings.path:
        _check_against_description(plan, product, audience, device, outfile)
    check_authority(plan, product)
    check_needs(plan, product)
    is_update = audience in ("encrypt", "fleet") or bool(payloads.delta_from)
    bootloader = Gate(
        features=product.bootloader.features if product.bootloader else None, factory=not is_update
    )
    bootloader.check_features(plan.format, bool(payloads.patches))
    places = (hex_addr, firmware.address, slot.address)
    address = next((place for place in places if place is not None), None)
    if payloads.patches:
        from sign_update.cli.bases import load_bases

        bases = [*[None] * payloads.compress, *load_bases(payloads.delta_from, load)]
        check_output(outfile)  # Before the slow part.
        runs_at = None if address is None else address + header_size
        plan = plan.with_patches(bases, runs_at, full=to_folder)

    if to_folder:
        from sign_update.cli import releases

        if keys := fleet if audience == "fleet" else device and encrypt:
            releases.sign_for_fleet(plan, keys, outfile, group, except_in, jobs)
        else:
            releases.sign_plain(plan, outfile)
    else:
        package = plan.package(device)
        with ExitStack() as outputs:
            if envelope is not None:
                outputs.enter_context(atomic_output(envelope)).write(package.envelope.encode())
            PackageFile(package, address, padding).save(outfile)
    if plan.format > 1:
        piped = any(same_file(path, "/dev/stdout") for path in (outfile, envelope) if path)
        click.echo("\n".join(payloads.sizes(plan)), err=piped)
    if cannot_start:
        warn(cannot_start)
    _remark(plan, product)


def _check_folder_options(audience: str | None, payloads: Payloads, outfile: str) -> None:
    cause = "--fleet" if audience == "fleet" else "several payloads"
    if any(map(typed, ["pad", "confirm", "envelope"])):
        raise click.UsageError(f"--pad, --confirm and --envelope do not go with {cause}.")
    if typed("hex_addr") and not payloads.patches:
        raise click.UsageError("--hex-addr does not go with --fleet, unless it has patches.")
    if audience != "fleet" and promised_format(outfile):
        raise click.UsageError(
            f"Several payloads make a folder, but {outfile} is named as a file: name a folder, "
            "or give just one of --compress and --delta-from."
        )


def _check_against_description(
    plan: ReleasePlan,
    product: Product,
    audience: str | None,
    device: PublicKey | None,
    outfile: str,
) -> None:
    """Check a release against its description, before anything is signed."""
    signers = [(key.kid, key.source) for key in map(public_half, plan.signers)]
    tally = check_signers(product, signers, plan.revoke)
    if audience == "plain":
        return
    made = product.devices_keys() or product.built_keys()
    if audience is None:
        if made.keyed:
            warn(
                f"it is not encrypted, so the devices of {product.settings.path} take it only as "
                "a factory image: give -E or --fleet for an update, or --plain"
            )
        elif made.keyed is None and product.settings.get("release"):
            warn(
                f"the release is not encrypted: set 'encrypt' or 'fleet' in {product.settings.path}"
                ", or say that this is meant with 'no-device-key' or --plain"
            )
        return
    with unless_typed(product, "encrypt", "fleet"):
        if device:
            made.check_recipient(device.kid)
        elif made.keyed is False:
            raise PackageError("wrong-recipient", "it has a fleet, but its devices have no key")
    # Devices that were made with an earlier factory image may still need this release.
    if not any(same_file(path, outfile) for path in product.settings.get("image") or ()):
        try:
            sequence = plan.version.sequence(plan.security_counter)
            product.gate(made).check_sequence(sequence, tally.revoking, plan.target)
        except PackageError as error:
            warn(f"devices with the factory image of {product.settings.path} refuse it: {error}")


def _remark(plan: ReleasePlan, product: Product) -> None:
    for region in plan.firmware.dropped:
        warn(f"left out the data from {region.start:#010x} to {region.stop - 1:#010x}")
    for slip in likely_slips(plan):
        warn(slip)
    if plan.revoke:
        note(
            "raise the version even if the firmware is the same, since SMP tells images apart by "
            "digest. The revocation holds once a device confirms this release."
        )
    if plan.target == BOOTLOADER and not product.policy:
        note("devices take a bootloader only from the last post-quantum key that they trust.")
    if plan.add:
        note("an added key can sign once a device confirms this release.")
    for signer in plan.signers:
        if isinstance(signer, PublicKey):
            note(f"{signer.source} has yet to sign: use `tosign` and `attach`, or `cosign`.")
