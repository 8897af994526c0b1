"""Reading files however they were saved, and writing them whole or not at all."""

import codecs
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sign_update.errors import SignUpdateError

StrPath = str | os.PathLike[str]

KIB = 1024
MIB = 1024 * KIB


def describe_size(size: int) -> str:
    """A size for a message: "64 MiB" if it is round, else "1,234 bytes"."""
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if size and size % unit == 0:
            return f"{size // unit:,} {name}"
    return f"{size:,} bytes"


@contextmanager
def open_input(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file to read. Errors of the system become SignUpdateError."""
    try:
        with Path(path).open("rb") as file:
            yield file
    except OSError as error:
        raise SignUpdateError(f"cannot read {path}: {error.strerror or error}") from error


def read_bytes(path: StrPath, limit: int, what: str = "file") -> bytes:
    """Read a file or a pipe of at most `limit` bytes. `what` names its kind in the refusal."""
    with open_input(path) as file:
        status = os.fstat(file.fileno())
        if status.st_size <= limit:
            data = file.read() if stat.S_ISREG(status.st_mode) else file.read(limit + 1)
            if len(data) <= limit:
                return data
    raise SignUpdateError(f"{path} is too large for a {what}: the limit is {describe_size(limit)}")


def text_encoding(head: bytes) -> str:
    """The codec of a text that starts with `head`: UTF-16 if it has that BOM, else UTF-8."""
    utf_16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return "utf-16" if utf_16 else "utf-8-sig"


def read_text(path: StrPath, limit: int, what: str = "file") -> str:
    """Read UTF-8 or UTF-16 text. The result has no BOM, and its lines end in LF."""
    data = read_bytes(path, limit, what)
    try:
        text = data.decode(text_encoding(data))
    except UnicodeDecodeError as error:
        raise SignUpdateError(
            f"{path} is not UTF-8 text (see byte {error.start}): save it as UTF-8"
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_secret(path: StrPath) -> bytes:
    """The first line of a passphrase's or a PIN's file, without a BOM or its line end."""
    data = read_bytes(path, 64 * KIB, "passphrase")
    if text_encoding(data) == "utf-16":
        data = data.decode("utf-16", errors="replace").encode()
    secret, *_ = data.removeprefix(codecs.BOM_UTF8).splitlines() or [b""]
    if not secret:
        raise SignUpdateError(f"the first line of {path} is empty, but it should be the secret")
    return secret


def refuse_overwriting(output: StrPath, *inputs: StrPath | None) -> None:
    """Refuse an output that is one of the inputs under any name."""
    for path in inputs:
        with suppress(OSError, ValueError):
            if path is not None and Path(output).is_file() and Path(output).samefile(path):
                raise SignUpdateError(f"{output} is also an input: choose another output")


@contextmanager
def atomic_output(
    path: StrPath, *, private: bool = False, exclusive: bool = False
) -> Iterator[BinaryIO]:
    """Yield a file that appears at `path`, whole and durable, when the block ends without error.

    `private` gives it mode 0600 from the start. `exclusive` refuses to replace a file.
    """
    try:
        target = Path(path)
        if exclusive and os.path.lexists(target):
            raise FileExistsError
        if target.exists() and not target.is_file():
            # A pipe or a device, such as /dev/stdout, must be written to and not replaced.
            with target.open("wb") as file:
                yield file
        else:
            target = Path(os.path.realpath(target))  # A link keeps pointing at the new file.
            with _replacement(target, 0o600 if private else 0o666, exclusive) as file:
                yield file
    except FileExistsError:
        raise SignUpdateError(f"{path} already exists: move it, or choose another name") from None
    except OSError as error:
        raise SignUpdateError(f"cannot write {path}: {error.strerror or error}") from error


def write_bytes(
    path: StrPath, data: bytes, *, private: bool = False, exclusive: bool = False
) -> None:
    """Write a file with `atomic_output`."""
    with atomic_output(path, private=private, exclusive=exclusive) as file:
        file.write(data)


def sync_folder(folder: Path) -> None:
    """Make a folder's entries durable, on systems that can open a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _replacement(target: Path, mode: int, exclusive: bool) -> Iterator[BinaryIO]:
    draft = target.with_name(f".sign-update-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if exclusive:
            _claim(draft, target)
        else:
            draft.replace(target)
        sync_folder(target.parent)
    finally:
        draft.unlink(missing_ok=True)


def _claim(draft: Path, target: Path) -> None:
    """Give `draft` the name `target`, or raise FileExistsError, with no race between the two."""
    try:
        os.link(draft, target)
    except FileExistsError:
        raise
    except OSError:  # FAT, as on the stick that carries a spare key, has no hard links.
        target.touch(mode=0o600, exist_ok=False)
        draft.replace(target)
