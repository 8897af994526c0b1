"""The fleet registry: one SQLite file of serial numbers, groups and public keys.

It has a rollback journal rather than a write-ahead log, so that it is one file between commands,
and can be read from read-only media. Readers take it a page at a time, so that a slow one does not
hold up a station.
"""

import re
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sign_update.algorithms import by_name
from sign_update.errors import SignUpdateError, suggestion
from sign_update.files import MIB, StrPath, atomic_output, note_input, open_input
from sign_update.fleet.device_keys import check_key
from sign_update.fleet.versions import too_new
from sign_update.keys import PublicKey

DEFAULT_GROUP = "default"
NAME_MAX = 128

Status = Literal["active", "retired", "all"]

_APPLICATION_ID = int.from_bytes(b"ETSF")
_SCHEMA_VERSION = 1
_SCHEMA = [
    """CREATE TABLE devices (
        id INTEGER PRIMARY KEY,
        serial TEXT NOT NULL,
        group_name TEXT NOT NULL,
        enrolled TEXT NOT NULL,
        retired TEXT,
        kem TEXT NOT NULL,
        kid BLOB NOT NULL UNIQUE,
        public_key BLOB NOT NULL
    )""",
    "CREATE INDEX by_serial ON devices (serial)",
    "CREATE UNIQUE INDEX one_key_in_use ON devices (serial) WHERE retired IS NULL",
    "CREATE INDEX by_group ON devices (group_name, retired)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {_SCHEMA_VERSION}",
]
_SELECT = "SELECT id, serial, group_name, enrolled, retired, kem, kid, public_key FROM devices"
_CONDITIONS = {"active": "retired IS NULL", "retired": "retired IS NOT NULL", "all": "1"}
_PAGE = 2000
_PATIENCE_S = 300
# A command for one device checks a registry of up to this size, about 45,000 devices, in full.
_QUICK_CHECK_MAX = 64 * MIB
# Changes stay in memory up to this, about 128 MiB, so a kill seldom finds the file half-written.
_UNWRITTEN_PAGES = 8000
_PAGE_SIZE = 16384  # wastes least with rows of 1 to 2 KiB


class EnrolledDevice(NamedTuple):
    serial: str
    key: PublicKey
    group: str
    enrolled: str
    """When, in ISO 8601."""
    retired: str | None = None


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def clean_serial(text: str) -> str:
    return _clean(text, "serial number")


def clean_group(text: str) -> str:
    # Where the list separator is a semicolon, it would start a new cell of an exported row.
    if ";" in text:
        raise SignUpdateError(f"the group name {text[:NAME_MAX]!r} has a semicolon")
    return _clean(text, "group name")


def _clean(text: str, what: str) -> str:
    name = unicodedata.normalize("NFC", text.replace("\xa0", " ")).strip()
    if not name:
        raise SignUpdateError(f"the {what} is empty")
    if len(name) > NAME_MAX:
        raise SignUpdateError(f"the {what} {name[:20]!r}... is over {NAME_MAX} characters long")
    if not name.isprintable():
        raise SignUpdateError(f"the {what} {name!r} has a character that cannot be printed")
    return name


def is_database(path: StrPath) -> bool:
    with open_input(path) as file:
        return file.read(16) == b"SQLite format 3\0"


class Registry:
    """An open registry. Change it only inside `transaction`."""

    def __init__(self, path: StrPath, connection: sqlite3.Connection) -> None:
        self.path = path
        self._db = connection

    @contextmanager
    def transaction(self, *, dry_run: bool = False) -> Iterator[None]:
        """All or nothing, one writer at a time, and durable when the block ends.

        With `dry_run`, the changes are undone at the end.
        """
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield
            if dry_run:
                self._db.rollback()

    def back_up(self, copy: StrPath) -> None:
        """Write a new file with the registry as it is between two commands of other stations."""
        for _ in self.devices(status="all"):  # checks each key
            pass
        with (
            atomic_output(copy, exclusive=True) as draft,
            closing(sqlite3.connect(draft.name)) as target,
        ):
            target.execute("PRAGMA journal_mode = OFF")  # an unfinished draft is thrown away
            self._db.backup(target)

    def devices(
        self, groups: Sequence[str] = (), status: Status = "active"
    ) -> Iterator[EnrolledDevice]:
        """The devices of these groups, or of all, in order of enrolment."""
        names = [self.known_group(group) for group in groups]
        condition = _CONDITIONS[status]
        if names:
            # The plus keeps SQLite from using the index and sorting every page anew.
            condition += f" AND +group_name IN ({', '.join('?' * len(names))})"
        query = f"{_SELECT} WHERE id > ? AND {condition} ORDER BY id LIMIT {_PAGE}"
        last = -1
        while rows := self._db.execute(query, [last, *names]).fetchall():
            yield from map(self._device, rows)
            last = rows[-1][0]

    def names(self) -> Iterator[tuple[bytes, str, str, bool]]:
        """Every device's kid, serial number and group, and whether it is retired. Reads no key."""
        columns = "id, kid, serial, group_name, retired IS NOT NULL"
        query = f"SELECT {columns} FROM devices WHERE id > ? ORDER BY id LIMIT {_PAGE}"
        last = -1
        while rows := self._db.execute(query, [last]).fetchall():
            yield from (row[1:] for row in rows)
            last = rows[-1][0]

    def groups(self) -> list[tuple[str, int, int]]:
        """Each group's name, and its numbers of active and of retired devices."""
        return self._db.execute(
            "SELECT group_name, count(*) - count(retired), count(retired) FROM devices "
            "GROUP BY group_name ORDER BY group_name"
        ).fetchall()

    def known_group(self, group: str) -> str:
        name = clean_group(group)
        if not self._db.execute("SELECT 1 FROM devices WHERE group_name = ?", [name]).fetchone():
            hint = suggestion(name, (known for known, _, _ in self.groups()))
            raise SignUpdateError(f"{self.path} has no group '{name}'{hint}")
        return name

    def with_kid(self, kid: bytes) -> EnrolledDevice | None:
        return self._first("kid = ?", kid)

    def with_serial(self, serial: str) -> EnrolledDevice | None:
        """The serial number's active key, or else its latest."""
        return self._first("serial = ? ORDER BY retired IS NULL DESC, id DESC", serial)

    def find(self, name: str) -> EnrolledDevice:
        """The device with this serial number, or this kid in hexadecimal."""
        name = clean_serial(name)
        device = self.with_serial(name)
        if device is None and re.fullmatch("[0-9a-fA-F]{64}", name):
            device = self.with_kid(bytes.fromhex(name))
        if device is None:
            raise SignUpdateError(f"{self.path} has no device '{name}'")
        return device

    def knows(self, name: str) -> bool:
        """Whether `find` would succeed."""
        try:
            self.find(name)
        except SignUpdateError:
            return False
        return True

    def sample(self, group: str, count: int) -> Iterator[EnrolledDevice]:
        """`count` of a group's active devices, at random."""
        name = self.known_group(group)
        query = "SELECT id FROM devices WHERE group_name = ? AND retired IS NULL"
        ids = self._db.execute(f"{query} ORDER BY random() LIMIT ?", [name, count]).fetchall()
        if len(ids) < count:
            raise SignUpdateError(f"the group '{name}' has only {len(ids):,} active devices")
        return filter(None, (self._first("id = ?", row) for (row,) in ids))

    def add(self, device: EnrolledDevice) -> None:
        check_key(device.key)
        serial, group = clean_serial(device.serial), clean_group(device.group)
        key, kid = device.key, device.key.kid
        if other := self.with_kid(kid):
            raise SignUpdateError(f"'{serial}' has the same key as '{other.serial}'")
        if not device.retired:
            self._require_no_active_key(serial)
        self._db.execute(
            "INSERT INTO devices VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            [serial, group, device.enrolled, device.retired, key.algorithm.name, kid, key.raw],
        )

    def move(self, device: EnrolledDevice, group: str) -> bool:
        """True if that changed anything, as for `retire` and `restore`."""
        return self._update(device, "group_name = ?", "group_name != ?", *[clean_group(group)] * 2)

    def retire(self, device: EnrolledDevice) -> bool:
        """Leave the device out of releases. Its row stays, so the key cannot come back unseen."""
        return self._update(device, "retired = ?", "retired IS NULL", now())

    def restore(self, device: EnrolledDevice) -> bool:
        if device.retired:
            self._require_no_active_key(device.serial)
        return self._update(device, "retired = NULL", "retired IS NOT NULL")

    def _require_no_active_key(self, serial: str) -> None:
        other = self.with_serial(serial)
        if other and not other.retired:
            raise SignUpdateError(f"'{serial}' is in use with another key: retire that first")

    def _update(self, device: EnrolledDevice, change: str, condition: str, *values: str) -> bool:
        query = f"UPDATE devices SET {change} WHERE {condition} AND kid = ?"
        return self._db.execute(query, [*values, device.key.kid]).rowcount > 0

    def _first(self, condition: str, value: object) -> EnrolledDevice | None:
        rows = self._db.execute(f"{_SELECT} WHERE {condition} LIMIT 1", [value]).fetchall()
        return self._device(rows[0]) if rows else None

    def _device(self, row: Sequence[Any]) -> EnrolledDevice:
        _, serial, group, enrolled, retired, kem, kid, raw = row
        key = PublicKey(by_name(kem), raw, source=f"the key of '{serial}' in {self.path}")
        # SQLite has no checksums, and a release to a damaged key would silently miss its device.
        if not isinstance(raw, bytes) or key.kid != kid:
            raise _damaged(key.source)
        return EnrolledDevice(serial, key, group, enrolled, retired)

    def _is_blank(self) -> bool:
        return not self._db.execute("SELECT count(*) FROM sqlite_master").fetchall()[0][0]

    def _prepare(self, create: bool) -> None:
        self._db.execute("PRAGMA synchronous = EXTRA")
        self._db.execute("PRAGMA fullfsync = ON")
        self._db.execute(f"PRAGMA cache_spill = {_UNWRITTEN_PAGES}")
        if self._is_blank():
            if not create:
                raise SignUpdateError(f"{self.path} is empty: enrol or import devices first")
            self._db.execute(f"PRAGMA page_size = {_PAGE_SIZE}")
            with self.transaction():
                if self._is_blank():  # another station may have been quicker
                    for statement in _SCHEMA:
                        self._db.execute(statement)
        [(application,)] = self._db.execute("PRAGMA application_id")
        [(version,)] = self._db.execute("PRAGMA user_version")
        if application != _APPLICATION_ID:
            raise SignUpdateError(f"{self.path} is a database, but not a fleet registry")
        if version > _SCHEMA_VERSION:
            raise too_new(self.path, version)
        if version != _SCHEMA_VERSION:
            raise _damaged(self.path)

    def _check(self, quick: bool) -> None:
        """Refuse a file whose table and indexes disagree, as in a copy of a half-written one.

        SQLite would answer queries on it with no error, and with devices missing.
        """
        if quick:
            [(pages,)] = self._db.execute("PRAGMA page_count")
            [(page_size,)] = self._db.execute("PRAGMA page_size")
            if _QUICK_CHECK_MAX < pages * page_size == Path(self.path).stat().st_size:
                return
        if self._db.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            raise _damaged(self.path)


def _damaged(what: StrPath) -> SignUpdateError:
    return SignUpdateError(
        f"{what} is damaged: go back to the original registry, or to a copy from `fleet backup`"
    )


@contextmanager
def open_registry(
    path: StrPath, *, create: bool = False, quick: bool = False
) -> Iterator[Registry]:
    """Open a registry, and check it. Errors of SQLite, in the block too, become SignUpdateError.

    `quick` is for commands that run once for each device: it does not read all of a large file.
    """
    file = Path(path)
    if not create and not file.exists():
        raise SignUpdateError(f"there is no registry {path}: enrol or import devices to make one")
    # SQLite would take a file of one byte for an empty database, and overwrite it.
    if file.exists() and not (file.is_file() and file.stat().st_size != 1):
        raise SignUpdateError(f"{path} is not a fleet registry")
    if file.exists():
        note_input(file.stat())
    uri = f"{file.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
    try:
        with closing(sqlite3.connect(uri, _PATIENCE_S, isolation_level=None, uri=True)) as db:
            registry = Registry(path, db)
            registry._prepare(create)
            registry._check(quick)
            yield registry
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # without its extension
        if code == sqlite3.SQLITE_NOTADB:
            raise SignUpdateError(f"{path} is not a fleet registry") from None
        if code == sqlite3.SQLITE_CORRUPT:
            raise _damaged(path) from None
        raise SignUpdateError(f"cannot use the registry {path}: {error}") from error


@contextmanager
def empty_registry(name: StrPath) -> Iterator[Registry]:
    """A registry that is gone when the block ends, for a dry run of the import that makes one."""
    with closing(sqlite3.connect("", isolation_level=None)) as db:
        registry = Registry(name, db)
        registry._prepare(create=True)
        yield registry


def enrol(
    registry: StrPath,
    public: PublicKey,
    serial: str,
    group: str | None = None,
    *,
    replace: bool = False,
) -> None:
    """Record a new device, durably, and make the registry if there is none.

    A serial number that is known is refused, even a retired one. `replace` retires its key instead,
    and keeps its group unless one is given.
    """
    serial = clean_serial(serial)
    group = None if group is None else clean_group(group)
    with open_registry(registry, create=True, quick=True) as opened, opened.transaction():
        old = opened.with_serial(serial)
        if old and not replace:
            raise SignUpdateError(
                f"'{serial}' was enrolled in {registry} at {old.enrolled}. If that image was lost, "
                "or you are flashing that device again, --re-enrol retires its key"
            )
        if old:
            opened.retire(old)
        opened.add(
            EnrolledDevice(serial, public, group or (old.group if old else DEFAULT_GROUP), now())
        )
