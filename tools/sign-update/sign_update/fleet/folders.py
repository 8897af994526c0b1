"""Folders that appear whole or not at all, and a lock that dies with its process."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sign_update.errors import SignUpdateError
from sign_update.files import sync_folder


@contextmanager
def locked(lock: Path, subject: Path) -> Iterator[None]:
    """Hold the empty file `lock`, or refuse because another process is writing `subject`."""
    lock.touch()
    # SQLite has the file locking of every system, which the standard library otherwise lacks.
    with closing(sqlite3.connect(lock, timeout=0, isolation_level=None)) as holder:
        try:
            holder.execute("PRAGMA journal_mode = MEMORY")
            holder.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise SignUpdateError(f"another process is writing {subject}: wait") from None
            raise SignUpdateError(f"cannot lock {lock}: {error}") from error
        yield


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `path` when the block ends without error.

    The caller makes its files durable. What a killed process leaves, in a hidden folder beside
    `path`, is removed by the next attempt.
    """
    try:
        target = path.resolve()
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise SignUpdateError(f"{path} already exists: move it, or choose another name")
        workshop = target.with_name(f".{target.name}.unfinished")
        workshop.mkdir(parents=True, exist_ok=True)
        owned = False
        try:
            with locked(workshop / "lock", path):
                owned = True
                for abandoned in workshop.glob("draft-*"):
                    shutil.rmtree(abandoned)
                draft = workshop / f"draft-{os.urandom(8).hex()}"
                draft.mkdir()
                yield draft
                sync_folder(draft)
                if target.is_dir():
                    target.rmdir()
                draft.rename(target)
                sync_folder(target.parent)
        finally:
            if owned:
                shutil.rmtree(workshop, ignore_errors=True)
    except OSError as error:
        raise SignUpdateError(f"cannot write {path}: {error.strerror or error}") from error
