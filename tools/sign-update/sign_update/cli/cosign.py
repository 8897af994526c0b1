"""sign-update cosign"""

from collections.abc import Sequence
from pathlib import Path

import click

from sign_update.cli import releases
from sign_update.cli.checks import check_body, check_signers
from sign_update.cli.description import config_option
from sign_update.cli.keyring import Keyring, with_keyring
from sign_update.cli.options import input_format_option, note, package_output, release_option, warn
from sign_update.cli.product import Product
from sign_update.cli.slot import Slot, with_slot
from sign_update.errors import SignUpdateError
from sign_update.image.firmware import load_firmware
from sign_update.keys import PublicKey
from sign_update.package import Package
from sign_update.package.container import digest_of
from sign_update.package.targets import BOOTLOADER
from sign_update.trust.policy import short
from sign_update.trust.signing import check_fit, cosign

fleet_option = click.option(
    "--fleet",
    metavar="KEYS",
    help="First check that it is encrypted only to these devices: a registry, or as for `sign`.",
)


@click.command("cosign")
@config_option("key")
@click.option(
    "-k", "--key", required=True, multiple=True, metavar="KEY", help="Your file or PKCS#11 URI."
)
@click.option(
    "--signed-by", multiple=True, metavar="KEY.pub", help="First check that this key has signed."
)
@click.option("--firmware", metavar="FILE", help="First check that it installs this firmware.")
@click.option("--pad-header", is_flag=True, help="That file has no room for the header.")
@click.option("--drop-distant", is_flag=True, help="Leave out that file's distant data.")
@input_format_option
@fleet_option
@release_option
@click.argument("package")
@click.argument("outfile", required=False, callback=package_output)
@with_slot
@with_keyring
def command(
    *,
    key: Sequence[str],
    signed_by: Sequence[str],
    firmware: str | None,
    pad_header: bool,
    drop_distant: bool,
    input_format: str | None,
    fleet: str | None,
    release: bool,
    package: str,
    outfile: str | None,
    slot: Slot,
    keyring: Keyring,
) -> None:
    """Add your signature to a finished package.

    Without OUTFILE, PACKAGE is changed in place. It may be a fleet release's folder, which must
    have one record for each device and no others. Sign only packages whose origin you know:
    devices will decrypt whatever ciphertext is in them.

    \b
    Example:
      sign-update cosign -k second.pem --signed-by signer.pub update.bin
    """
    source = releases.load(package)
    signed = source.package
    target = signed.manifest.target
    product = Product(keyring, slot)
    for name in signed_by:
        _check_signer(signed, keyring.public(name))
    if firmware is not None:
        expected = load_firmware(
            firmware,
            signed.manifest.header_size,
            pad_header=pad_header or target == BOOTLOADER,
            erased_value=slot.erased_value(None),
            drop_distant=drop_distant,
            input_format=input_format,
            board=slot.board,
        )
        if digest_of(signed.image_header, expected.body) != signed.image_digest:
            raise SignUpdateError(f"{package} does not hold the firmware of {firmware}")
        header_size = len(expected.header_space)
        if problem := check_body(product, target, header_size, expected.body, expected.linked_at):
            warn(problem)
    check_covered(package, signed, fleet)
    signers = [keyring.signer(name) for name in key]
    keyring.check_demo_keys(release)
    if product.settings.path:
        _check_against_description(product, signed, [signer.public for signer in signers])
    for signer in signers:
        signed = cosign(signed, signer)
    check_fit(signed, *product.target(target).limits)
    releases.store(package, source, signed, outfile)


def _check_against_description(
    product: Product, package: Package, keys: Sequence[PublicKey]
) -> None:
    """Check a package before it is signed. A plain one is taken for a factory image."""
    product.policy_if_readable()
    signers = [(key.kid, key.source) for key in keys]
    signers += [(each.kid, f"its signer {short(each.kid)}") for each in package.signatures]
    tally = check_signers(product, signers, package.manifest.revoked)
    gate = product.update_gate() if package.recipient else product.gate()
    gate.admit(package, tally)
    if package.recipient and not (package.fleet and gate.keyed):
        gate.check_recipient(package.recipient.kid)


def check_covered(path: str, package: Package, fleet: str | None) -> None:
    """Check the ciphertexts that a signature of the package at `path` would cover."""
    from sign_update.fleet.audit import check_recipients, hides_recipients

    folder = path if Path(path).is_dir() else None
    if folder is None and fleet is None and hides_recipients(package):
        warn(
            f"{path} shows one record of a fleet release, but your signature covers them all, "
            "unchecked: give the release's folder instead"
        )
    else:
        check_recipients(package, release=folder, fleet=fleet)
    for anchor in package.manifest.added:
        note(f"your signature also lets the key {anchor.kid.hex()} sign from now on.")
    if package.manifest.target == BOOTLOADER:
        note("your signature replaces the bootloader, which holds the device's key.")


def _check_signer(package: Package, key: PublicKey) -> None:
    key.require_signing_key()
    message = package.envelope.message(key.algorithm.cose, key.kid)
    if not any(key.verify(message, each.value) for each in package.signatures):
        raise SignUpdateError(f"the package has no valid signature of {key.source}")
