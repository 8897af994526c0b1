"""Changing what a site offers. docs/publishing.md describes it.

A release's files are named by their contents, and are all there before an index names them.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from sign_update.errors import SignUpdateError
from sign_update.files import KIB, StrPath
from sign_update.fleet.continuity import check_continuity, predecessors
from sign_update.fleet.index import (
    INDEX_NAMES,
    MAX_OFFERS,
    Offer,
    TornIndexError,
    decode_index,
    encode_index,
)
from sign_update.fleet.progress import counter
from sign_update.fleet.publication import Publication, is_surplus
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

    def require_some(self) -> None:
        if not self._found:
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
    source: StrPath,
    site: StrPath,
    *,
    keep: bool | None = None,
    percent: int | None = None,
    packed: bool | None = None,
    force: bool = False,
    warn: Callable[[str], None] = lambda message: None,
) -> list[Offer]:
    """Offer a package or a fleet release, and return all that the site then offers.

    With `keep`, devices that it is not for are still offered what they were. That is the default
    for a release that was made for some devices only, or that has a `percent`, which is in
    hundredths. A release that is on offer keeps its percent and its packing unless they are given.
    `force` allows another product than the site has had, or a plain package after encrypted ones.
    """
    store = open_store(site)
    with Publication(Path(source)) as release:
        # A client may pass over a later format than 1, and then take the next offer.
        keeps_in_vain = keep and release.offer.format == 1
        asked = {"--keep": keeps_in_vain, "--percent": percent is not None, "--packed": packed}
        for option in filter(asked.get, asked):
            release.require_fleet(option)
        with store.changing():
            indexes = Indexes(store)
            try:
                before = indexes.offers()
            except TornIndexError:
                if _keeps(release, keep, percent is not None):
                    raise
                before = []
            if not force:
                earlier = predecessors(store, before)
                check_continuity(release.package, release.source, earlier, str(store), warn)
            offers = _next_offers(release, before, keep, percent, packed)
            if len(offers) > MAX_OFFERS:
                raise SignUpdateError(
                    f"{store} offers {MAX_OFFERS} releases, the most that a device reads: "
                    "--withdraw one, or --replace them all"
                )
            offer = release.offer
            store.put(offer.id.hex(), _with_progress(release), release.file_count)
            # Readers of index.v1 take any record that is there, such as from before a withdrawal.
            listed = [old.id for old in before if old.in_first_index]
            if offer.in_first_index and offer.hundredths != EVERYONE and offer.id not in listed:
                _remove_surplus(store, offer)
            indexes.write(offers)
            _remove_surplus(store, offer)
    _remark(offer, before, offers, warn)
    return offers


def _keeps(release: Publication, keep: bool | None, by_percent: bool) -> bool:
    if keep is not None:
        return keep
    return by_percent or bool(release.records and release.records.layout.staged)


def _next_offers(
    release: Publication,
    before: list[Offer],
    keep: bool | None,
    percent: int | None,
    packed: bool | None,
) -> list[Offer]:
    """Arrange the release, and give it its place among the offers."""
    same = [old for old in before if old.id == release.offer.id]
    adds_to = []
    if release.records and release.records.layout.addition:
        image = release.offer.image_digest
        adds_to = [old for old in before if old.image_digest == image and old not in same]
    # Neither mending a release nor adding devices to it may widen a rollout.
    model = [*same, *adds_to, release.offer][0]
    hundredths = model.hundredths if percent is None else percent
    release.arrange(hundredths, model.packed if packed is None else packed)

    by_percent = percent is not None or hundredths != EVERYONE
    if not _keeps(release, keep, by_percent):
        return [release.offer]
    others = [old for old in before if old not in same]
    if same and by_percent:
        place = before.index(same[0])
    else:
        # Behind the release that it adds to, whose devices then never ask for a record in it.
        place = others.index(adds_to[-1]) + 1 if adds_to else 0
    return [*others[:place], release.offer, *others[place:]]


def _with_progress(release: Publication) -> Iterator[tuple[str, bytes]]:
    with counter("Writing files", release.file_count) as show:
        for done, file in enumerate(release.files()):
            show(done)
            yield file


def _remove_surplus(store: Store, offer: Offer) -> None:
    release = offer.id.hex()
    store.remove(release, (name for name in store.files(release) if is_surplus(offer, name)))


def _remark(
    offer: Offer, before: list[Offer], after: list[Offer], warn: Callable[[str], None]
) -> None:
    was_in_first = any(old.in_first_index for old in before)
    if was_in_first and offer.hundredths and not any(new.in_first_index for new in after):
        warn(
            "pull clients that read only index.v1 are now offered nothing: they need a format 1 "
            "release that is not packed, which --keep leaves on offer"
        )
    if any(old.id == offer.id and old.hundredths > offer.hundredths for old in before):
        for other in after:
            if other.version == offer.version and other.hundredths > offer.hundredths:
                share = percent_text(other.hundredths)
                warn(f"{other.id.hex()} still offers {other.version} to {share} of its devices")


def withdraw(name: StrPath, site: StrPath) -> list[Offer]:
    """Stop offering a release, named by its file, its folder or its id. Returns what is left."""
    store = open_store(site)
    Indexes(store).require_some()
    wanted = Publication(Path(name)).offer.id.hex() if Path(name).exists() else str(name).lower()
    with store.changing():
        indexes = Indexes(store)
        offers = indexes.offers()
        left = [offer for offer in offers if offer.id.hex() != wanted]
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
