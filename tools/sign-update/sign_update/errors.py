"""The errors that a user can cause. Any other exception is a bug."""

import importlib
from collections.abc import Iterable
from types import ModuleType


class SignUpdateError(Exception):
    """A refusal or a failure. The message is one line, and names the cause."""


class PackageError(SignUpdateError):
    """A package that a device would refuse. `name` is the bootloader's name for the reason."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(name, message)
        self.name = name
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} ({self.name})"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SignUpdateError(
            f"this needs the '{extra}' extra ({error}): pip install 'sign-update[{extra}]'"
        ) from error


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about a misspelt word: "; did you mean 'x'?", or nothing."""
    from difflib import get_close_matches

    matches = get_close_matches(word.lower(), list(known), n=1)
    return f"; did you mean '{matches[0]}'?" if matches else ""
