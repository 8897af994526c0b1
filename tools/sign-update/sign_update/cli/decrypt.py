"""sign-update decrypt"""

from typing import Any

import click

from sign_update.cli.description import config_option
from sign_update.cli.keyring import Keyring, with_keyring
from sign_update.cli.options import written_as
from sign_update.cli.slot import Slot, with_slot
from sign_update.cli.trust import Trust, trust_options
from sign_update.files import write_bytes
from sign_update.image.formats import BINARY


@click.command("decrypt")
@config_option()
@trust_options
@click.argument("package")
@click.argument("outfile", callback=written_as(BINARY))
@with_slot
@with_keyring
def command(package: str, outfile: str, slot: Slot, keyring: Keyring, **options: Any) -> None:
    """Check a package as `verify` does, and write its plain body, in binary.

    A delta needs --from, the firmware that it applies to.

    \b
    Example:
      sign-update decrypt -k signer.pub --device-key device.pem update.bin app.bin
    """
    judged = Trust(**options).judge(package, keyring, slot)
    write_bytes(outfile, judged.verified.require_body())
