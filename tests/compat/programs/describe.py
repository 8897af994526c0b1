"""Prints the commands or the Python API of whichever `sign_update` Python finds, as JSON.

The result is a flat map from each thing that a user may rely on to what they may expect of it, so
a later version keeps the promise if its map has every entry of an earlier one.

Usage: describe.py commands | describe.py api DOCUMENTATION.md
"""

import inspect
import json
import re
import sys
from pathlib import Path

import click


def option_facts(parameter):
    info = parameter.to_info_dict()
    yield "values", 0 if info.get("is_flag") else abs(parameter.nargs)
    for choice in info["type"].get("choices", ()):
        yield f"takes {choice}", True
    if parameter.multiple or parameter.nargs < 0:
        yield "repeats", True
    if isinstance(info["default"], str | int):
        yield "default", info["default"]


def command_facts(command, name):
    context = click.Context(command, **command.context_settings)
    yield name, "command"
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for place, argument in enumerate(arguments, 1):
        yield f"{name} argument {place}", abs(argument.nargs)
    for parameter in command.get_params(context):
        if parameter in arguments:
            flags = [f"argument {arguments.index(parameter) + 1}"]
        else:
            flags = parameter.opts + parameter.secondary_opts
            for flag in flags:
                yield from ((f"{name} {flag} {k}", v) for k, v in option_facts(parameter))
        if parameter.required:
            yield f"{name} {max(flags, key=len)} required", True
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from command_facts(command.get_command(context, child), f"{name} {child}")


def signature_facts(function, name, documented):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        optional = each.kind is each.KEYWORD_ONLY and each.default is not each.empty
        if optional and each.name not in documented:
            continue
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{name}() argument {place}", each.name
        if each.kind in (each.KEYWORD_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{name}() keyword {each.name}", True
        if each.default is each.empty:
            yield f"{name}() {each.name} required", True
        else:
            yield f"{name}() {each.name} default", repr(each.default)


def api_facts(api, page):
    """Only the members, constructors and optional keywords in a name's row are public."""
    for name in api.__all__:
        row = "".join(re.findall(rf"(?m)^\|[^|\n]*`{name}\b.*", page))
        code = " ".join(re.findall(r"`([^`]+)`", row))
        thing = getattr(api, name)
        yield name, "class" if inspect.isclass(thing) else "function"
        if f"{name}(" in code or not inspect.isclass(thing):
            yield from signature_facts(thing, name, code)
        if not inspect.isclass(thing):
            continue
        for base in thing.__mro__[1:]:
            if base.__name__ in api.__all__ or base in (tuple, Exception):
                yield f"{name} is a {base.__name__}", True
        fields = {field for base in thing.__mro__ for field in inspect.get_annotations(base)}
        for member in {*dir(thing), *fields} & set(re.findall(r"\w+", code)):
            is_method = inspect.isroutine(getattr(thing, member, None)) and f"{member}(" in code
            yield f"{name}.{member}", True
            if is_method:
                yield from signature_facts(getattr(thing, member), f"{name}.{member}", code)


if sys.argv[1] == "commands":
    from sign_update.cli import main

    print(json.dumps(dict(command_facts(main, "sign-update"))))
else:
    from sign_update import api

    print(json.dumps(dict(api_facts(api, Path(sys.argv[2]).read_text(encoding="utf-8")))))
