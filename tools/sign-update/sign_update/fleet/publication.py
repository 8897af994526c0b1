"""A release as it lies on a site: its offer, and its files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from sign_update.errors import SignUpdateError
from sign_update.fleet.index import Offer
from sign_update.fleet.packing import DIRECTORY_NAME, Packing
from sign_update.fleet.plain import is_plain_release, read_plain_release
from sign_update.fleet.records import Records
from sign_update.fleet.release import FleetRelease, require_finished
from sign_update.fleet.share import Share, share_of
from sign_update.package import parse_package, read_package

PACKAGE_NAME = "package"


def record_kid(name: str) -> bytes | None:
    """The device whose record has this name in a release that is not packed."""
    match = re.fullmatch("[0-9a-f]{2}/([0-9a-f]{64})", name)
    return bytes.fromhex(match[1]) if match else None


def has_record_file(offers: Sequence[Offer], kid: bytes) -> bool:
    """Whether a release that is not packed has this device's record, given all its offers.

    A client that reads index.v1 knows of no share. It goes by whether it finds a record.
    """
    return any(offer.share.includes(kid) for offer in offers)


def is_surplus(offers: Sequence[Offer], name: str) -> bool:
    """Whether a file is left from a wider share, or from the other way of keeping records."""
    packed = offers[0].packed
    if kid := record_kid(name):
        return packed or not has_record_file(offers, kid)
    return not packed and bool(re.fullmatch(f"{DIRECTORY_NAME}|records-[0-9]+", name))


class Publication:
    """A package's file, or a folder from `sign`. Entering it checks all that would be published."""

    def __init__(self, source: Path) -> None:
        self.source = source
        self._release = None
        self._patches: dict[int, bytes] = {}
        if not source.is_dir():
            self.package = read_package(source)
        elif is_plain_release(source):
            self.package, *others = read_plain_release(source)
            self._patches = {other.number: other.header + other.body for other in others}
        else:
            self._release = FleetRelease(source)
            self.package = parse_package(self._release.sample())
        self._shared = self._release.shared if self._release else self.package.data
        self.offer = Offer.of(self.package, self._shared)
        self.records: Records | None = None
        self._packing: Packing | None = None

    def __enter__(self) -> Self:
        require_finished(self.package, self.source)
        with ExitStack() as opened:
            if self._release and self.package.fleet:
                self.records = opened.enter_context(self._release.records())
                self.records.check(self.package.fleet.root)
                self._patches = self._release.patches()
            self._opened = opened.pop_all()
        self.offer = self.offer._replace(patches=sum(1 << number for number in self._patches))
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def require_fleet(self, option: str) -> None:
        if self.records is None:
            raise SignUpdateError(
                f"every device would take {self.source}: {option} needs a fleet release"
            )

    @property
    def audience(self) -> bytes | None:
        """The kid that a single package is encrypted for."""
        recipient = self.package.recipient
        return recipient.kid if recipient and not self.records else None

    def kids(self) -> Iterator[bytes]:
        return (kid for kid, _ in self.records.devices()) if self.records else iter(())

    def arrange(self, together: tuple[bytes, ...], hundredths: int, packed: bool) -> None:
        """Settle the offer."""
        self.offer = self.offer._replace(together=together)
        if self.records is None:
            return
        self._packing = Packing(self.records, self.offer.id) if packed else None
        self.offer = self.offer._replace(
            bound=Share.of(self.kids(), self.offer.members[0], hundredths).bound,
            buckets=self._packing.buckets if self._packing else 0,
            bucket_slots=self._packing.slots if self._packing else 0,
            hundredths=hundredths,
            devices=self.records.layout.count,
        )

    def file_count(self, offers: Sequence[Offer]) -> int:
        """A few more, perhaps, for a release that is in several sets."""
        offered = sum(share_of(offer.devices, offer.hundredths) for offer in offers)
        records = self._packing.file_count if self._packing else min(offered, self.offer.devices)
        return 1 + len(self._patches) + records

    def files(self, offers: Sequence[Offer]) -> Iterator[tuple[str, bytes]]:
        """`offers` are all of this release's: it may be in several sets."""
        yield PACKAGE_NAME, self._shared
        for number, patch in self._patches.items():
            yield f"patch-{number}", patch
        if self._packing:
            yield from self._packing.files()
        elif self.records:
            for kid, position in self.records.devices():
                if has_record_file(offers, kid):
                    yield f"{kid[:1].hex()}/{kid.hex()}", self.records.record(position)
