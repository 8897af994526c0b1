"""What to do in place of the commands and flags of imgtool that have no meaning here."""

from collections.abc import Iterable

import click

from sign_update.errors import suggestion

_COMMANDS = {
    "create": "use `sign`",
    "getpriv": "no private key is compiled in: `provision --device-key` stores it in shares",
    "getpubhash": "`getpub --json` gives the key's hash as its kid",
    "keyinfo": "use `getpub --json`",
    "version": "use `sign-update --version`",
}

_NO_TLVS = "a package has no TLVs but its digest and its envelope, so put the data in the firmware"
_IN_PLACE = "leave it out: an image runs in place from the primary slot, so link it for that"
_FLAGS = {
    "sign": {
        "--non-bootable": "leave it out: only image 0 is started, so give another --target",
        "--custom-tlv --custom-tlv-file --boot-record": _NO_TLVS,
        "-L --load-addr -F --rom-fixed": _IN_PLACE,
        "--save-enctlv": "leave it out: no key is ever written to flash",
        "--encrypt-keylen": "leave it out: keys always have 256 bits",
        "--compression": "use --compress, or --delta-from for a far smaller update",
        "-c --clear": "sign the factory image without -E, and give it to `provision --image`",
        "-e --endian": "leave it out: packages are always little-endian",
        "-M --max-sectors": "leave it out: the journal is not in the trailer, which has one size",
        "--test": "use --pad, which asks for a trial unless --confirm is given",
        "--pad-sig": "leave it out: signatures have fixed sizes",
        "--max-align": "give the flash's largest write size as --align",
        "--public-key-format": "leave it out: `provision --trust` stores the keys",
        "--fix-sig --fix-sig-pubkey": "sign with --external KEY.pub, then use `attach`",
        "--vector-to-sign": "sign with --external KEY.pub, then use `tosign`",
        "--sig-out": "`dumpinfo --cbor` shows the signatures, and --envelope saves them",
        "--pure": "leave it out: ML-DSA and Ed25519 are always pure",
        "--sha --hmac-sha": "leave it out: the hashes are fixed, and images use SHA-256",
    },
    "getpub": {
        "-l --lang -e --encoding --name-suffix": "give the PEM to `provision --trust`",
    },
    "dumpinfo": {
        "-o --outfile -f --format": "redirect the output of `dumpinfo --json`",
        "-s --silent": "leave it out, or use `verify` for an exit status",
    },
}


class ImgtoolCommand(click.Command):
    """A command that imgtool has too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            for flags, advice in _FLAGS[str(self.name)].items():
                if error.option_name in flags.split():
                    ctx.fail(f"{error.option_name} is a flag of imgtool only; {advice}.")
            raise


def advise_on_command(name: str, known: Iterable[str]) -> str:
    """The message for a command that does not exist."""
    if name in _COMMANDS:
        return f"'{name}' is a command of imgtool; {_COMMANDS[name]}."
    return f"No such command '{name}'{suggestion(name, known) or '.'}"
