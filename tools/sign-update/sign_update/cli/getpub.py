"""sign-update getpub"""

import click

from sign_update.cli.imgtool import ImgtoolCommand
from sign_update.cli.keyring import Keyring, with_keyring
from sign_update.cli.options import choose_one, json_option, print_json
from sign_update.files import write_bytes


@click.command("getpub", cls=ImgtoolCommand)
@click.option("-k", "--key", metavar="KEY", help="A key's file or PKCS#11 URI.")
@click.option("--flash", metavar="FLASH.hex", help="Or a dump of a device that has made its key.")
@click.option("-o", "--output", metavar="KEY.pub", help="Where to write it. [default: stdout]")
@json_option
@with_keyring
def command(
    key: str | None, flash: str | None, output: str | None, as_json: bool, keyring: Keyring
) -> None:
    """Write the public half of a key, as PEM.

    --json also gives its algorithm, and its kid, by which packages name it.

    \b
    Example:
      sign-update getpub -k signer.pem -o signer.pub
      sign-update getpub --flash dump.hex -o device.pub
    """
    if choose_one({"key": key, "flash": flash}, required=True) == "flash":
        from sign_update.factory.made_key import load_made_key

        public = load_made_key(str(flash))
    else:
        public = keyring.public(str(key))
    pem = public.pem()
    if output is not None:
        write_bytes(output, pem)
    if as_json:
        facts = {"algorithm": public.algorithm.name, "kid": public.kid.hex(), "demo": public.demo}
        print_json({**facts, "pem": pem.decode()})
    elif output is None:
        click.echo(pem.decode(), nl=False)
