"""Where a site's files are kept: what `publish` needs of a store, and a folder as one."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from sign_update.errors import SignUpdateError
from sign_update.files import read_bytes, sync_folder, write_bytes
from sign_update.fleet.folders import atomic_folder, locked, require_local

RELEASE_NAME = "[0-9a-f]{32}"

# Up to this many files are made durable one by one. More are quicker all at once.
_FEW_FILES = 64


class Store(Protocol):
    """Its str() is its name for the user. A `release` is an id in hexadecimal."""

    def changing(self) -> AbstractContextManager[None]:
        """Wraps every change, from the reading of the index on."""

    def read(self, name: str, limit: int) -> bytes | None:
        """A file of the site, or None if it is missing."""

    def index_names(self) -> list[str]:
        """The files that start with "index.v"."""

    def write_index(self, name: str, data: bytes) -> None:
        """Replace a file at once."""

    def releases(self) -> list[str]: ...

    def files(self, release: str) -> Iterator[str]: ...

    def put(self, release: str, files: Iterable[tuple[str, bytes]], count: int) -> None:
        """Write those of the `count` files that are missing or torn. Each appears whole."""

    def remove(self, release: str, names: Iterable[str]) -> None: ...

    def remove_releases(self, releases: Iterable[str]) -> None:
        """Delete these, and whatever killed runs have left."""


class FolderStore:
    def __init__(self, folder: Path) -> None:
        require_local(folder)
        self._folder = folder
        self._releases = folder / "releases"

    def __str__(self) -> str:
        return str(self._folder)

    @contextmanager
    def changing(self) -> Iterator[None]:
        try:
            self._releases.mkdir(parents=True, exist_ok=True)
            with locked(self._folder / ".lock", self._folder):
                yield
        except OSError as error:
            raise SignUpdateError(f"cannot write {self}: {error.strerror or error}") from error

    def read(self, name: str, limit: int) -> bytes | None:
        path = self._folder / name
        return read_bytes(path, limit, "site's file") if path.exists() else None

    def index_names(self) -> list[str]:
        return [path.name for path in self._folder.glob("index.v*")]

    def write_index(self, name: str, data: bytes) -> None:
        write_bytes(self._folder / name, data, in_place=True)

    def releases(self) -> list[str]:
        names = (folder.name for folder in self._releases.iterdir())
        return sorted(name for name in names if re.fullmatch(RELEASE_NAME, name))

    def files(self, release: str) -> Iterator[str]:
        top = self._releases / release
        for folder, _, names in os.walk(top):
            prefix = "".join(f"{part}/" for part in Path(folder).relative_to(top).parts)
            yield from (prefix + name for name in names)

    def put(self, release: str, files: Iterable[tuple[str, bytes]], count: int) -> None:
        folder = self._releases / release
        if folder.exists():
            # Devices may be reading it, so each file gets its name only when it is whole.
            lacking = (file for file in files if not _holds(folder / file[0], file[1]))
            _write_files(folder, lacking, count, by_way_of=folder / ".unfinished")
        else:
            with atomic_folder(folder) as draft:
                _write_files(draft, files, count)

    def remove(self, release: str, names: Iterable[str]) -> None:
        for name in names:
            (self._releases / release / name).unlink()

    def remove_releases(self, releases: Iterable[str]) -> None:
        for folder in sorted(self._releases.iterdir()):
            if re.fullmatch(rf"\.{RELEASE_NAME}\.unfinished", folder.name):
                shutil.rmtree(folder)
        for release in releases:
            # Renamed first, so that half a release is never taken for a whole one.
            doomed = self._releases / f".{release}.unfinished"
            shutil.rmtree((self._releases / release).rename(doomed))


def _holds(path: Path, data: bytes) -> bool:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return file.read(len(data) + 1) == data
    return False


def _write_files(
    folder: Path, files: Iterable[tuple[str, bytes]], count: int, by_way_of: Path | None = None
) -> None:
    one_by_one = count <= _FEW_FILES or not hasattr(os, "sync")
    made = set()
    for name, data in files:
        path = folder / name
        if (shard := name.rpartition("/")[0]) not in made:
            path.parent.mkdir(exist_ok=True)
            made.add(shard)
        with (by_way_of or path).open("wb") as file:
            file.write(data)
            if one_by_one:
                file.flush()
                os.fsync(file.fileno())
        if by_way_of:
            by_way_of.replace(path)
        if one_by_one:
            sync_folder(path.parent)
    if one_by_one:
        sync_folder(folder)
    elif made:
        os.sync()
