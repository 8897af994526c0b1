"""Every reader names a newer format and leaves it alone, and tells it from a torn file."""

import sqlite3
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import pytest

from sign_update.errors import SignUpdateError
from sign_update.fleet.registry import enrol
from support.fleet import SIGN, device, make_registry, refused, run, sign_fleet, tree_of

RELEASE_READERS = [
    "extract release --device new.pub -o update.bin",
    "publish release site",
    "publish --withdraw release site",
    "verify -k signer.pub release",
    "dumpinfo release",
    "cosign -k signer.pem release",
]
SITE_READERS = [
    "publish release site",
    "publish --keep release site",
    "publish --replace --force --prune release site",
    "publish --withdraw release site",
    "publish --list site",
]


@pytest.fixture(autouse=True)
def stored(workplace):
    make_registry(2)
    sign_fleet()
    run("publish release site")
    Path("new.pub").write_bytes(device(0).public.pem())


def patch(path, offset, data):
    with Path(path).open("r+b") as file:
        file.seek(offset)
        file.write(data)


def all_refuse(lines, message):
    before = tree_of(".")
    for line in lines:
        assert message in refused(line), line
    assert tree_of(".") == before


def test_a_newer_registry():
    with closing(sqlite3.connect("fleet.db")) as database:
        database.executescript("PRAGMA user_version = 2; ALTER TABLE devices RENAME TO units")
    lines = [
        f"{SIGN} -v 3.0.0 --fleet fleet.db app.bin next",
        "extract release --registry fleet.db --serial SN0 -o update.bin",
        *(f"fleet {command} fleet.db" for command in ("list", "groups", "export")),
        *(f"fleet {command} fleet.db new.pub" for command in ("import", "retire", "restore")),
        "fleet backup fleet.db copy.db",
    ]
    all_refuse(lines, "fleet.db has format 2: it needs a newer sign-update (format-too-new)")
    with pytest.raises(SignUpdateError, match="format-too-new"):
        enrol("fleet.db", device(5).public, "new")


@pytest.mark.parametrize(("name", "offset"), [("records.bin", 4), ("shared.bin", 28)])
def test_a_newer_release_folder(name, offset):
    patch(f"release/{name}", offset, b"\x7f")
    all_refuse(RELEASE_READERS, "format-too-new")


def test_a_newer_release_folder_of_another_shape():
    Path("release/records.bin").write_bytes(b"ETSR\3\0\0\0")
    all_refuse(RELEASE_READERS, "has format 3")


@pytest.mark.parametrize("size", [0, 3, 6, 19, -1])
def test_a_torn_release_folder(size):
    records = Path("release/records.bin")
    records.write_bytes(records.read_bytes()[:size])
    all_refuse(RELEASE_READERS, "copy or sign it again")


def test_a_newer_index():
    patch("site/index.v1", 4, b"\2")
    all_refuse(SITE_READERS, "index.v1 has format 2")


def test_a_newer_index_beside_ours():
    Path("site/index.v3").write_bytes(b"anything")
    all_refuse(SITE_READERS, "index.v3 has format 3")


def test_a_newer_package_on_a_site():
    [package] = Path("site").rglob("package")
    patch(package, 28, b"\x7f")
    name = sha256(package.read_bytes()).digest()[:16]
    package.parent.rename(package.parent.with_name(name.hex()))
    patch("site/index.v1", 12, name)
    all_refuse(SITE_READERS[:2], "format-too-new")


@pytest.mark.parametrize("name", ["index.v1", "package", device(1).public.kid.hex()])
@pytest.mark.parametrize("size", [None, 0, 6, -1])
def test_publishing_again_mends_a_torn_site(name, size):
    whole = tree_of("site")
    [path] = Path("site").rglob(name)
    if size is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:size])
    run("publish release site")
    assert tree_of("site") == whole
