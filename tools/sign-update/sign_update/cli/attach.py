"""sign-update attach"""

import re
from contextlib import suppress

import click

from sign_update.cli import releases
from sign_update.cli.keyring import Keyring, with_keyring
from sign_update.cli.options import package_output
from sign_update.cli.product import Product
from sign_update.cli.slot import Slot, with_slot
from sign_update.files import KIB, decode_text, read_bytes
from sign_update.keys.der import from_base64
from sign_update.trust.signing import attach, check_fit


@click.command("attach")
@click.option("-k", "--key", required=True, metavar="KEY.pub", help="The signer's public key.")
@click.option("--signature", required=True, metavar="FILE", help="Binary, base64 or hexadecimal.")
@click.argument("package")
@click.argument("outfile", required=False, callback=package_output)
@with_slot
@with_keyring
def command(
    key: str, signature: str, package: str, outfile: str | None, slot: Slot, keyring: Keyring
) -> None:
    """Verify a signature of the bytes that `tosign` wrote, and add it.

    Without OUTFILE, PACKAGE is changed in place. It may be a fleet release's folder.

    \b
    Example:
      sign-update attach -k signer.pub --signature sig.bin update.bin
    """
    source = releases.load(package)
    signed = attach(source.package, keyring.public(key), _read_signature(signature))
    check_fit(signed, *Product(keyring, slot).target(signed.manifest.target).limits)
    releases.store(package, source, signed, outfile)


def _read_signature(path: str) -> bytes:
    """Signing services answer in text. No binary signature is all digits or all base64."""
    data = read_bytes(path, 64 * KIB, "signature")
    with suppress(ValueError):
        text = "".join(decode_text(data, "strict").split())
        if re.fullmatch("[0-9A-Fa-f]+", text):
            return bytes.fromhex(text)
        return from_base64(text.translate(str.maketrans("-_", "+/")) + "=" * (-len(text) % 4))
    return data
