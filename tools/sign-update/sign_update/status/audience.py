"""The devices that a release was made for: their names, their receipts, and who is offered it."""

import sys
from array import array
from collections.abc import Sequence
from contextlib import ExitStack

from sign_update.errors import SignUpdateError
from sign_update.fleet.progress import counter
from sign_update.fleet.records import Records
from sign_update.fleet.registry import Registry
from sign_update.fleet.release import FleetRelease
from sign_update.fleet.share import Share
from sign_update.package import Package, parse_package
from sign_update.package.targets import BOOTLOADER, labelled
from sign_update.status.news import News

NOT_ENROLLED = "(not enrolled)"

_ABSENT = -1
_RECEIPT_PLACES = {"installed": 0, "confirmed": 1, "reverted": 2}


def _image_of(package: Package) -> tuple[int, bytes]:
    return package.manifest.target, package.image_digest


class Audience:
    """The devices of one or more releases of one image, numbered from 0.

    It reads the releases' files for as long as `files` is open.
    """

    def __init__(self, releases: Sequence[tuple[FleetRelease, Share]], files: ExitStack) -> None:
        packages = [parse_package(release.sample()) for release, _ in releases]
        for (release, _), package in zip(releases, packages, strict=True):
            if _image_of(package) != _image_of(packages[0]):
                raise SignUpdateError(
                    f"{release.folder} holds another image than {releases[0][0].folder}: "
                    "ask about one at a time"
                )
        self.version = str(packages[0].version)
        self.target = packages[0].manifest.target
        self.name = labelled(self.version, self.target)
        self.numbers: dict[bytes, int] = {}
        """By kid."""
        self.offered = bytearray()
        self.can_prove = bytearray()
        self._receipts: list[tuple[Records, Sequence[int]]] = []
        for release, share in releases:
            self._add(files.enter_context(release.records()), share)

        self.serials: list[str | None] = [None] * len(self.numbers)
        self.groups = [NOT_ENROLLED] * len(self.numbers)
        self.retired = bytearray(len(self.numbers))
        self.left_out = 0
        """Active devices of the registry that no release here was made for."""

    def _add(self, records: Records, share: Share) -> None:
        positions = array("i", [_ABSENT]) * (len(self.numbers) + records.layout.count)
        for kid, position in records.index():
            device = self.numbers.setdefault(kid, len(self.numbers))
            if device == len(self.offered):
                self.offered.append(False)
                self.can_prove.append(False)
            self.offered[device] |= share.includes(kid)
            if records.layout.has_receipts and self.target != BOOTLOADER:
                self.can_prove[device] = True
                positions[device] = position
        self._receipts.append((records, positions))

    def name_from(self, registry: Registry, groups: Sequence[str]) -> None:
        """Look every device up. `groups`, if any, are those that `left_out` counts."""
        with counter("Reading the registry") as show:
            for done, (kid, serial, group, retired) in enumerate(registry.names()):
                show(done)
                device = self.numbers.get(kid)
                if device is not None:
                    self.serials[device] = serial
                    self.groups[device] = sys.intern(group)
                    self.retired[device] = retired
                elif not retired and (not groups or group in groups):
                    self.left_out += 1
        if not any(self.serials):
            raise SignUpdateError(f"{registry.path} has none of the release's devices")

    def proves(self, device: int, news: News) -> bool:
        """Whether the receipt is this device's, for one of these releases and for that action."""
        place = _RECEIPT_PLACES.get(news.action)
        if place is None or news.receipt is None:
            return False
        receipt = bytes.fromhex(news.receipt)
        for records, positions in self._receipts:
            position = positions[device] if device < len(positions) else _ABSENT
            if position != _ABSENT and records.holds_receipt(position, place, receipt):
                return True
        return False
