"""A site's two indexes, as in docs/fleet-formats.md. app/lib/pull/index.c reads them."""

import struct
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from sign_update.errors import SignUpdateError
from sign_update.fleet.share import EVERYONE, RANKS, Share
from sign_update.fleet.versions import too_new
from sign_update.layout.model import MAX_IMAGES
from sign_update.package import Package, Version
from sign_update.package.targets import BOOTLOADER

INDEX_NAMES = {1: "index.v1", 2: "index.v2"}
MAX_OFFERS = 8
"""For each target."""

_TARGETS = (*range(MAX_IMAGES), BOOTLOADER)
_MAGIC = b"ETSP"
_HEAD = struct.Struct("<4sII")
_OFFER = struct.Struct("<16s32s32sII")
# In version 2, these stand before and after an offer of version 1.
_KIND = struct.Struct("<HHBB")
_EXTENSION = struct.Struct("<HIIBxHI")
_ENTRY_SIZE = _KIND.size + _OFFER.size + _EXTENSION.size


class TornIndexError(SignUpdateError):
    pass


def release_id(shared: bytes) -> bytes:
    return sha256(shared).digest()[:16]


class Offer(NamedTuple):
    """An entry of the index."""

    id: bytes
    header: bytes
    image_digest: bytes
    shared_size: int
    record_size: int
    """0 for a package that is the same for every device."""
    patches: int = 0
    """Bit n is set if the release has a file patch-n."""
    bound: int = RANKS
    buckets: int = 0
    """The size of a packed release's directory, or 0."""
    bucket_slots: int = 0
    hundredths: int = EVERYONE
    devices: int = 0
    """How many the release was made for. 0 if it is not a fleet's, or came from index.v1."""
    target: int = 0
    together: tuple[bytes, ...] = ()
    """The ids of its set, in order of target and with its own. Empty if it stands alone."""

    @classmethod
    def of(cls, package: Package, shared: bytes) -> "Offer":
        record_size = package.size - len(shared)
        fields = (release_id(shared), shared[:32], package.image_digest, len(shared), record_size)
        return cls(*fields, target=package.manifest.target)

    @property
    def members(self) -> tuple[bytes, ...]:
        """The ids of all that is offered, widened and withdrawn as one with it."""
        return self.together or (self.id,)

    @property
    def version(self) -> Version:
        return Version(*struct.unpack_from("<BBHI", self.header, 20))

    @property
    def format(self) -> int:
        return int.from_bytes(self.header[28:], "little")

    @property
    def packed(self) -> bool:
        return self.buckets != 0

    @property
    def percent(self) -> float:
        return self.hundredths / 100

    @property
    def share(self) -> Share:
        return Share(self.members[0], self.bound)

    @property
    def in_first_index(self) -> bool:
        """Whether a client that knows only index.v1 can take it."""
        return self.format == 1 and not self.packed and self.hundredths != 0

    @property
    def needs_second_index(self) -> bool:
        return not self.in_first_index or self.hundredths != EVERYONE


def encode_index(version: int, offers: Sequence[Offer]) -> bytes:
    if version == 1:
        entries = [_OFFER.pack(*offer[:5]) for offer in offers if offer.in_first_index]
    else:
        sets = [(), *dict.fromkeys(offer.together for offer in offers if offer.together)]
        entries = [
            _KIND.pack(_ENTRY_SIZE, 0, offer.target, sets.index(offer.together))
            + _OFFER.pack(*offer[:5])
            + _EXTENSION.pack(*offer[5:11])
            for offer in offers
        ]
    return _HEAD.pack(_MAGIC, version, len(entries)) + b"".join(entries)


def decode_index(version: int, data: bytes, name: str) -> list[Offer]:
    """The offers, in the order in which devices look."""
    if data.startswith(_MAGIC) and (stated := int.from_bytes(data[4:8], "little")) > version:
        raise too_new(name, stated)
    size = _OFFER.size if version == 1 else _ENTRY_SIZE
    entries = [data[start : start + size] for start in range(_HEAD.size, len(data), size)]
    ours = data.startswith(_HEAD.pack(_MAGIC, version, 0)[:8])
    if ours and version == 2 and any(map(_is_of_a_later_kind, entries)):
        # Devices skip such an offer. We cannot, since we would then withdraw it.
        raise SignUpdateError(
            f"{name} has a kind of offer that needs a newer sign-update (format-too-new)"
        )
    head = _HEAD.pack(_MAGIC, version, len(entries))
    if not data.startswith(head) or len(data) != _HEAD.size + len(entries) * size:
        raise TornIndexError(f"{name} is damaged: publish with --replace to start it again")
    if version == 1:
        return [Offer(*_OFFER.unpack(entry)) for entry in entries]
    numbered = list(map(_decode_entry, entries))
    return [
        offer._replace(together=tuple(each.id for n, each in numbered if n == number != 0))
        for number, offer in numbered
    ]


def _decode_entry(entry: bytes) -> tuple[int, Offer]:
    """The number of its set, and its offer."""
    _, _, target, number = _KIND.unpack_from(entry)
    extension = _EXTENSION.unpack(entry[-_EXTENSION.size :])
    return number, Offer(*_OFFER.unpack_from(entry, _KIND.size), *extension)._replace(target=target)


def _is_of_a_later_kind(entry: bytes) -> bool:
    if len(entry) < _ENTRY_SIZE:
        return False
    size, needs, target, _ = _KIND.unpack_from(entry)
    return size > _ENTRY_SIZE or (size == _ENTRY_SIZE and (needs != 0 or target not in _TARGETS))
