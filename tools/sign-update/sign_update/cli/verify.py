"""sign-update verify"""

from collections.abc import Sequence
from typing import Any

import click

from sign_update.cli.description import config_option
from sign_update.cli.keyring import Keyring, with_keyring
from sign_update.cli.options import json_option, print_json
from sign_update.cli.slot import Slot, with_slot
from sign_update.cli.trust import Trust, trust_options
from sign_update.errors import PackageError, SignUpdateError
from sign_update.package import Package
from sign_update.package.targets import labelled
from sign_update.trust.policy import short
from sign_update.trust.verification import Verified

_CLAIMS = {"full": "body decrypts to", "compressed": "body expands to", "delta": "delta gives"}


@click.command("verify")
@config_option()
@trust_options
@json_option
@click.argument("package")
@with_slot
@with_keyring
def command(package: str, as_json: bool, slot: Slot, keyring: Keyring, **options: Any) -> None:
    """Check a package against keys or a provisioned device.

    With -k it checks the signatures and the digests. With --device it also checks the product,
    the size, the recipient, revocations and rollback, and with --config it does so for a device
    that is provisioned from that description. PACKAGE may be a fleet release's folder, of which
    one device's package is checked.

    \b
    Example:
      sign-update verify -k signer.pub update.bin
      sign-update verify --config sensor.toml update.bin
      sign-update verify --device flash.hex update.bin
    """
    trust = Trust(**options)
    try:
        loaded, verified, unchecked = trust.judge(package, keyring, slot)
    except SignUpdateError as error:
        if as_json:
            name = error.name if isinstance(error, PackageError) else "failed"
            print_json({"valid": False, "error": name, "message": str(error)})
        raise
    if as_json:
        _print_json(loaded, verified, unchecked)
        return
    _print_text(loaded, verified)
    for setting in unchecked:
        click.echo(f"  Not checked: the setting '{setting}'.")
    if trust.device:
        click.echo(f"The device of {trust.device} would take it.")


def _print_json(package: Package, verified: Verified, unchecked: Sequence[str]) -> None:
    signers = [{"algorithm": key.algorithm.name, "kid": key.kid.hex()} for key in verified.signers]
    print_json(
        {
            "valid": True,
            "error": None,
            "version": str(package.version),
            "signers": signers,
            "encrypted": package.encrypted,
            "image_checked": verified.body is not None,
            **({"unchecked": unchecked} if unchecked else {}),
        }
    )


def _print_text(package: Package, verified: Verified) -> None:
    click.echo(f"Verified version {labelled(package.version, package.manifest.target)}.")
    counted = {key.kid: key for key in verified.signers}
    for signature in package.signatures:
        if key := counted.get(signature.kid):
            click.echo(f"  Signed by {key.source} ({key.algorithm}).")
        else:
            why = "not attached yet" if signature.pending else "unknown or revoked"
            click.echo(f"  Skipped the signature of {short(signature.kid)}: {why}.")
    click.echo("  The stored digest matches." + " So does the fleet proof." * bool(package.fleet))
    claim = f"the {_CLAIMS[package.payload.kind]} the signed image"
    if verified.body is None:
        needs = ["--device-key"] * verified.lacks_key + ["--from"] * verified.lacks_base
        click.echo(f"  Not checked: that {claim}; that needs {' and '.join(needs)}.")
    elif package.encrypted or package.number:
        click.echo(f"  {claim.capitalize()}.")
