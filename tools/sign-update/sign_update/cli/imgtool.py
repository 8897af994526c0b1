"""What to do in place of the commands and flags of imgtool that have no meaning here."""

from collections.abc import Iterable

from sign_update.errors import suggestion

_COMMANDS = {
    "create": "use `sign`",
    "getpriv": "no private key is compiled in: `provision --device-key` stores it in shares",
    "getpubhash": "`getpub --json` gives the key's hash as its kid",
    "version": "use `sign-update --version`",
}


def advise_on_command(name: str, known: Iterable[str]) -> str:
    """The message for a command that does not exist."""
    if name in _COMMANDS:
        return f"'{name}' is a command of imgtool; {_COMMANDS[name]}."
    return f"No such command '{name}'{suggestion(name, known) or '.'}"
