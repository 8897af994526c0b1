"""Changing what a site offers. docs/publishing.md describes it.

A release's files are named by their contents, and are all there before an index names them.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from sign_update.errors import SignUpdateError
from sign_update.files import KIB, StrPath
from sign_update.fleet.continuity import check_continuity, predecessors
from sign_update.fleet.index import (
    INDEX_NAMES,
    Offer,
    TornIndexError,
    decode_index,
    encode_index,
)
from sign_update.fleet.lineup import Wishes, check_not_in_a_set, line_up
from sign_update.fleet.plain import is_plain_release
from sign_update.fleet.progress import counter
from sign_update.fleet.publication import Publication, is_surplus
from sign_update.fleet.release import SHARED_NAME
from sign_update.fleet.share import EVERYONE, percent_text
from sign_update.fleet.store import FolderStore, Store
from sign_update.fleet.versions import too_new

_MAX_INDEX = 128 * KIB


def open_store(site: StrPath) -> Store:
    """`site` is a folder, or a string that starts with s3://."""
    if not os.fspath(site).lower().startswith("s3://"):
        return FolderStore(Path(site))
    from sign_update.fleet.s3 import S3Store

    return S3Store(os.fspath(site))


class Indexes:
    """A site's index files, as they are now."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # A later format has an index of its own, whose releases we would take for stale ones.
        for name in store.index_names():
            match = re.fullmatch(r"index\.v([0-9]+)", name)
            if match and int(match[1]) > max(INDEX_NAMES):
                raise too_new(f"{store}/{name}", int(match[1]))
        found = {version: store.read(name, _MAX_INDEX) for version, name in INDEX_NAMES.items()}
        self._found = {version: data for version, data in found.items() if data is not None}

    @property
    def is_new(self) -> bool:
        """Whether there was none when they were read."""
        return not self._found

    def require_some(self) -> None:
        if self.is_new:
            raise SignUpdateError(f"nothing is published in {self._store}")

    def offers(self) -> list[Offer]:
        """In the order in which devices look."""
        if not self._found:
            return []
        version = max(self._found)
        return decode_index(version, self._found[version], f"{self._store}/{INDEX_NAMES[version]}")

    def write(self, offers: Sequence[Offer]) -> None:
        # Once there, index.v2 stays: a copy of the site might keep a deleted one, which clients
        # would go on reading. It is written last, since a run that is repeated goes by it.
        second = 2 in self._found or any(offer.needs_second_index for offer in offers)
        for version in (1, 2) if second else (1,):
            self._store.write_index(INDEX_NAMES[version], encode_index(version, offers))


def read_index(site: StrPath) -> list[Offer]:
    """What the site offers, in the order in which devices look."""
    return Indexes(open_store(site)).offers()


def publish(
    sources: StrPath | Sequence[StrPath],
    site: StrPath,
    *,
    keep: bool | None = None,
    percent: int | None = None,
    packed: bool | None = None,
    force: bool = False,
    warn: Callable[[str], None] = lambda message: None,
) -> list[Offer]:
    """Offer a package or a release's folder, or several as a set. Returns all that is on offer.

    With `keep`, devices that it is not for are still offered what they were. That is the default
    for a release that was made for some devices only, or that has a `percent`, which is in
    hundredths. A release that is on offer keeps its percent and its packing unless they are given.
    `force` allows another product than the site has had, a plain package after encrypted ones, or
    a member of a set alone.
    """
    store = open_store(site)
    wishes = Wishes(keep, percent, packed)
    paths = [sources] if isinstance(sources, str | os.PathLike) else sources
    if not paths:
        raise SignUpdateError("there is no release to publish")
    with ExitStack() as opened:
        releases = [opened.enter_context(Publication(Path(path))) for path in paths]
        releases.sort(key=lambda release: release.offer.target)
        wishes.check(releases)
        if releases[0].offer.format > 1 and not force:
            _check_is_no_release(Path(site))
        opened.enter_context(store.changing())
        indexes = Indexes(store)
        try:
            before = indexes.offers()
        except TornIndexError:
            if wishes.keeps(releases):
                raise
            before = []
        if not force:
            earlier = [*predecessors(store, before), *(release.package for release in releases)]
            for release in releases:
                check_continuity(release.package, release.source, earlier, str(store), warn)
            if len(releases) == 1:
                check_not_in_a_set(releases[0], before)
        offers = line_up(releases, before, wishes)
        for release in releases:
            _put(store, release, offers)
            # Readers of index.v1 take any record that is there, such as from before a withdrawal.
            offer, listed = release.offer, [old.id for old in before if old.in_first_index]
            if offer.in_first_index and offer.hundredths != EVERYONE and offer.id not in listed:
                _remove_surplus(store, offer.id, offers)
        indexes.write(offers)
        for release in releases:
            _remove_surplus(store, release.offer.id, offers)
    if indexes.is_new and percent not in (None, EVERYONE):  # A mistyped SITE would halt nothing.
        warn(f"{store} is a new site, so the other devices are offered nothing there")
    _remark(releases[0].offer, before, offers, warn)
    return offers


def _check_is_no_release(site: Path) -> None:
    """When SITE is forgotten, the last release of a set is taken for it."""
    if (site / SHARED_NAME).is_file() or is_plain_release(site):
        raise SignUpdateError(f"{site} is a release's folder: give SITE last, or add --force")


def _put(store: Store, release: Publication, offers: Sequence[Offer]) -> None:
    own = [offer for offer in offers if offer.id == release.offer.id]
    count = release.file_count(own)

    def files() -> Iterator[tuple[str, bytes]]:
        for done, file in enumerate(release.files(own)):
            show(done)
            yield file

    with counter("Writing files", count) as show:
        store.put(release.offer.id.hex(), files(), count)


def _remove_surplus(store: Store, release: bytes, offers: Sequence[Offer]) -> None:
    own = [offer for offer in offers if offer.id == release]
    names = store.files(release.hex())
    store.remove(release.hex(), (name for name in names if is_surplus(own, name)))


def _remark(
    offer: Offer, before: list[Offer], after: list[Offer], warn: Callable[[str], None]
) -> None:
    was_in_first = any(old.in_first_index for old in before)
    if was_in_first and offer.hundredths and not any(new.in_first_index for new in after):
        warn(
            "pull clients that read only index.v1 are now offered nothing: they need a format 1 "
            "release that is not packed, which --keep leaves on offer"
        )
    if any(old.members == offer.members and old.hundredths > offer.hundredths for old in before):
        for other in after:
            if (other.target, other.version) == (
                offer.target,
                offer.version,
            ) and other.hundredths > offer.hundredths:
                share = percent_text(other.hundredths)
                warn(f"{other.id.hex()} still offers {other.version} to {share} of its devices")


def withdraw(name: StrPath, site: StrPath) -> list[Offer]:
    """Stop offering a release, and any set that it is in. Returns what is left.

    It is named by its file, its folder or its id.
    """
    store = open_store(site)
    Indexes(store).require_some()
    wanted = Publication(Path(name)).offer.id.hex() if Path(name).exists() else str(name).lower()
    with store.changing():
        indexes = Indexes(store)
        offers = indexes.offers()
        left = [offer for offer in offers if wanted not in map(bytes.hex, offer.members)]
        if left == offers:
            ids = ", ".join(f"{offer.id.hex()} ({offer.version})" for offer in offers)
            raise SignUpdateError(f"{store} does not offer {name}; it offers {ids or 'nothing'}")
        indexes.write(left)
    return left


def prune(site: StrPath) -> int:
    """Delete the releases that the site no longer offers, and return how many."""
    store = open_store(site)
    with store.changing():
        indexes = Indexes(store)
        indexes.require_some()
        offered = {offer.id.hex() for offer in indexes.offers()}
        stale = [release for release in store.releases() if release not in offered]
        store.remove_releases(stale)
    return len(stale)
