"""Release descriptions: a product's fixed settings in TOML, under those of the command line."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from sign_update.cli.options import Command, typed
from sign_update.cli.values import COUNTER, EMPTY, FORMAT, HEADER_SIZE, INPUT_FORMAT, TARGET, Number
from sign_update.errors import SignUpdateError, suggestion
from sign_update.files import read_toml
from sign_update.keys.token_uri import is_token_uri
from sign_update.trust.policy import MAX_ANCHORS

# Each setting is the long option of that name.
_PATHS = ["key", "external", "encrypt", "fleet", "revoke", "passphrase-file", "trust"]
_PATHS += ["bootloader", "image", "device-key", "enrol", "delta-from"]
_FLAGS = ["pad-header", "pad", "confirm", "overwrite-only", "drop-distant", "release", "hybrid"]
_SETTINGS: dict[str, click.ParamType[Any]] = {
    **dict.fromkeys(["vid", "cid", "version", "passphrase-env", "board", *_PATHS], click.STRING),
    "key-on-device": click.BOOL,
    **dict.fromkeys([*_FLAGS, "no-device-key", "lock-debug", "compress"], click.BOOL),
    "format": FORMAT,
    "target": TARGET,
    "dependencies": click.STRING,
    "input-format": INPUT_FORMAT,
    "header-size": HEADER_SIZE,
    "slot-size": Number(1),
    "align": Number(1, 32),
    "erased-val": Number(),
    "hex-addr": Number(),
    "security-counter": COUNTER,
    "threshold": Number(1, 4),
    "prepared": Number(0, MAX_ANCHORS),
}
_LISTS = (
    "key",
    "external",
    "revoke",
    "trust",
    "passphrase-file",
    "passphrase-env",
    "delta-from",
    "dependencies",
    "image",
)
_META_KEY = "sign_update.description"


@dataclass(frozen=True)
class Description:
    """The settings of the running command. Without --config, only its options give any."""

    path: str | None = None
    written: dict[str, Any] = field(default_factory=dict)
    """What the file says, by parameter name."""

    @staticmethod
    def current() -> "Description":
        found: Description = click.get_current_context().meta.get(_META_KEY, Description())
        return found

    def get(self, name: str) -> Any:
        """The typed option, or else the setting, even if the command has no such option."""
        context = click.get_current_context()
        if name in _option_names(context) and typed(name):
            return context.params[name]
        return self.written.get(name)

    def among(self, *names: str) -> list[str]:
        """Which of some alternatives are in force: those typed, or else those in the file."""
        given = list(filter(self.get, names))
        return list(filter(typed, given)) or given


def config_option(*unrelated: str) -> Callable[[Command], Command]:
    """The --config option. `unrelated` options share a setting's name, but not its meaning."""

    def load(context: click.Context, _parameter: click.Parameter, path: str | None) -> None:
        if path is not None:
            written = read_description(path)
            context.meta[_META_KEY] = Description(path, written)
            options = _option_names(context) - set(unrelated)
            # By parameter name, since the -k of `verify` is not the -k of `sign` but its `trust`.
            context.default_map = {
                name: value for name, value in written.items() if name in options
            }

    return click.option(
        "--config",
        metavar="FILE.toml",
        is_eager=True,
        expose_value=False,
        callback=load,
        help="A release description: it gives defaults, and the input must suit it.",
    )


def _option_names(context: click.Context) -> set[str | None]:
    return {each.name for each in context.command.params if isinstance(each, click.Option)}


def read_description(path: str) -> dict[str, Any]:
    """The value of each setting, by parameter name, with paths made relative to the file."""
    settings: dict[str, Any] = {}
    for spelling, value in read_toml(path, "release description").items():
        name = spelling.lower().replace("_", "-")
        if isinstance(value, dict):
            raise SignUpdateError(f"{path}: [{spelling}] is a table, but settings stand at the top")
        if name not in _SETTINGS:
            hint = suggestion(name, _SETTINGS)
            raise SignUpdateError(f"{path}: unknown setting '{spelling}'{hint}")
        if name in settings:
            raise SignUpdateError(f"{path}: '{name}' is set twice")
        items = value if isinstance(value, list) else [value]
        if not items and (name in ("trust", "image") or name not in _LISTS):
            raise click.UsageError(f"{path}: '{name}': {EMPTY}")
        if name not in _LISTS and len(items) > 1:
            raise SignUpdateError(f"{path}: '{name}' takes one value, not {len(items)}")
        values = [_value(path, name, item) for item in items]
        settings[name] = values if name in _LISTS else values[0]
    return {name.replace("-", "_"): value for name, value in settings.items()}


def _value(path: str, name: str, value: Any) -> Any:
    kind, where = _SETTINGS[name], f"{path}: '{name}'"
    if isinstance(value, str):
        if not value.strip():
            raise click.UsageError(f"{where}: {EMPTY}")
        if "\ufffd" in value:
            raise SignUpdateError(f"{where} is not UTF-8 text: save it as UTF-8")
        if not value.isprintable():
            raise SignUpdateError(f"{where} has a control character: write paths with /")
    if kind is click.BOOL:
        if type(value) is not bool:
            raise SignUpdateError(f"{where} must be true or false")
    elif isinstance(kind, Number):
        if type(value) not in (int, str):
            raise SignUpdateError(f"{where} must be a number")
    elif not isinstance(value, str):
        raise SignUpdateError(f"{where} must be text in quotes")
    if name in (*_PATHS, "board") and not is_token_uri(value) and not is_kid(value):
        beside = Path(path).parent / value
        if name != "board" or os.path.lexists(beside):
            return str(beside)
    try:
        return kind.convert(value, None, None)
    except click.BadParameter as error:
        raise SignUpdateError(f"{where}: {error.message}") from None


def is_kid(text: str) -> bool:
    """Whether a key is named by its kid, in hexadecimal."""
    return len(text) == 64 and all(digit in "0123456789abcdef" for digit in text.lower())
