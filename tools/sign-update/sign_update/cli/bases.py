"""Reading the earlier firmware that a delta applies to."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import click

from sign_update.cli.options import input_format_option, stack
from sign_update.errors import SignUpdateError
from sign_update.image.firmware import AlreadySignedError, Firmware, load_firmware
from sign_update.layout.board import Board
from sign_update.layout.model import ERASED_VALUES
from sign_update.package import Manifest
from sign_update.package.payload import base_digest

base_options = stack(
    click.option("--from", "base", metavar="OLD", help="The firmware that the device runs now."),
    input_format_option,
)


def load_base(path: str, load: Callable[[str], Firmware]) -> Firmware:
    try:
        return load(path)
    except AlreadySignedError:
        raise SignUpdateError(
            f"{path} is a package, but a delta's base is the old firmware itself: give the file "
            "that was signed, or what `decrypt` writes"
        ) from None


def load_bases(paths: Sequence[str], load: Callable[[str], Firmware]) -> list[bytes]:
    """The bodies to make deltas from. They must all differ."""
    names: dict[bytes, str] = {}
    for path in paths:
        body = load_base(path, load).body
        if body in names:
            raise SignUpdateError(f"{path} is the same firmware as {names[body]}: give it once")
        names[body] = path
    return list(names)


def read_base(
    path: str, manifest: Manifest, input_format: str | None = None, board: Board | None = None
) -> bytes:
    """The body in a file, read as `sign` read it if it is the base of one of the deltas.

    The digests in the manifest tell how that was, so none of the flags of `sign` are needed again.
    """
    wanted = {payload.base_digest for payload in manifest.patches}
    likeliest = None
    for body in _readings(path, manifest.header_size, input_format, board):
        if base_digest(body) in wanted:
            return body
        likeliest = likeliest or body
    return likeliest or b""


def _readings(
    path: str, header_size: int, input_format: str | None, board: Board | None
) -> Iterator[bytes]:
    """With or without room for a header, and with either value in its gaps."""
    load = partial(
        load_firmware,
        header_size=header_size,
        pad_header=True,
        drop_distant=True,
        input_format=input_format,
        board=board,
    )
    for erased_value in ERASED_VALUES:
        whole = load_base(path, partial(load, erased_value=erased_value))
        if not whole.body[:header_size].translate(None, b"\0\xff"):
            yield whole.body[header_size:]
        yield whole.body
        if whole.linked_at is None or not Path(path).is_file():
            return  # A binary has no gaps, and a pipe can be read only once.
