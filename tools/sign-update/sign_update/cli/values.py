"""How the text of options and settings becomes values. No value may be empty."""

from collections.abc import Collection, Sequence
from typing import Any

import click

from sign_update.errors import SignUpdateError
from sign_update.image.mcuboot import MAX_HEADER_SIZE, MIN_HEADER_SIZE

EMPTY = "the value is empty: is a variable unset?"


class Number(click.types.IntParamType):
    """A whole number up to a limit, in decimal or with 0x."""

    name = "number"

    def __init__(self, low: int = 0, high: int = 0xFFFF_FFFF) -> None:
        self.low, self.high = low, high

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            number = int(value, 0) if isinstance(value, str) else int(value)
        except ValueError:
            self.fail(f"{value[:40]!r} is not a number such as 512 or 0x200", param, ctx)
        if not self.low <= number <= self.high:
            shown = value if number.bit_length() <= 64 else "the number"
            self.fail(f"{shown} is not from {self.low} to {self.high:#x}", param, ctx)
        return number


class _Counter(Number):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        auto = isinstance(value, str) and value.lower() == "auto"
        return "auto" if auto else super().convert(value, param, ctx)


class _Target(Number):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from sign_update.package.targets import parse_target

        try:
            parse_target(value)
        except SignUpdateError as error:
            self.fail(str(error), param, ctx)
        return value


# The types that an option and its setting share.
COUNTER = _Counter()
HEADER_SIZE = Number(MIN_HEADER_SIZE, MAX_HEADER_SIZE)
FORMAT = Number(1, 2)
TARGET = _Target()
INPUT_FORMAT = click.Choice(["bin"], case_sensitive=False)


def refuse_missing_values(
    command: click.Command, name: str, args: Sequence[str], parent: click.Context
) -> None:
    """Refuse what an unset variable leaves in any option or argument of a command.

    Quoted, it is an empty word, which would read as "not given". Unquoted, it is nothing, and the
    next option would be taken for the value.
    """
    context = click.Context(command, parent, name, resilient_parsing=True)
    values, rest, given = command.make_parser(context).parse_args(list(args))
    options = [each for each in command.params if isinstance(each, click.Option)]
    flags = {flag for option in options for flag in option.opts}
    for parameter in given:
        value = values.get(str(parameter.name))
        for word in value if isinstance(value, list | tuple) else [value]:
            if isinstance(word, str) and not word.strip():
                wanted = f" It takes {parameter.metavar}." if parameter.metavar else ""
                raise click.BadParameter(EMPTY + wanted, context, parameter)
            if parameter in options and word in args and _is_option(str(word), flags):
                message = f"the value is missing before {word}: is a variable unset?"
                raise click.BadParameter(message, context, parameter)
    if isinstance(command, click.Group) and rest and (inner := command.commands.get(rest[0])):
        refuse_missing_values(inner, rest[0], rest[1:], context)


def _is_option(word: str, flags: Collection[str]) -> bool:
    """Whether a word is one of the flags, alone or with a value: --board=NAME, or -Edevice.pub."""
    return word.partition("=")[0] in flags or word[:2] in flags
