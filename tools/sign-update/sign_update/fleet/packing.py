"""A packed release: its records in a few files, and a directory that finds one by Range.

docs/fleet-formats.md gives the bytes, and app/lib/pull/site.c reads them.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise

from sign_update.errors import SignUpdateError
from sign_update.fleet.index import Offer
from sign_update.fleet.records import Records

DIRECTORY_NAME = "directory"
RECORDS_PER_FILE = 4096

# The fullest bucket sets the size of all, and a device fetches one. With a mean of 4 devices, that
# is about 100 bytes in a fleet of a million.
_MEAN_LOAD = 4
_MAX_SLOTS = 255
_FINGERPRINT = slice(4, 10)
_FINGERPRINT_SIZE = 6
_BUCKET_HEAD_SIZE = 4


def _bucket_of(kid: bytes, release_id: bytes, buckets: int) -> int:
    return (int.from_bytes(kid[:4], "little") ^ int.from_bytes(release_id[4:8], "little")) % buckets


def bucket_size(slots: int) -> int:
    return _BUCKET_HEAD_SIZE + slots * _FINGERPRINT_SIZE


class Packing:
    """The order of a release's records in its files."""

    def __init__(self, records: Records, release_id: bytes) -> None:
        self._records = records
        self.buckets = -(-records.layout.count // _MEAN_LOAD)
        # Each is a bucket's number, a fingerprint and a leaf's number. As tuples, a million would
        # take three times the memory.
        self._entries = sorted(
            _bucket_of(kid, release_id, self.buckets).to_bytes(4)
            + kid[_FINGERPRINT]
            + position.to_bytes(4)
            for kid, position in records.devices()
        )
        self.slots = max(Counter(entry[:4] for entry in self._entries).values())
        # By chance, either happens to fewer than one in a million of the largest releases.
        if self.slots > _MAX_SLOTS or any(a[:-4] == b[:-4] for a, b in pairwise(self._entries)):
            raise SignUpdateError("some devices' kids are too much alike: publish with --unpacked")

    @property
    def file_count(self) -> int:
        return 1 + -(-len(self._entries) // RECORDS_PER_FILE)

    def files(self) -> Iterator[tuple[str, bytes]]:
        for number, start in enumerate(range(0, len(self._entries), RECORDS_PER_FILE)):
            entries = self._entries[start : start + RECORDS_PER_FILE]
            positions = (int.from_bytes(entry[-4:]) for entry in entries)
            yield f"records-{number}", b"".join(map(self._records.record, positions))
        yield DIRECTORY_NAME, self._directory()

    def _directory(self) -> bytes:
        size = bucket_size(self.slots)
        directory = bytearray(self.buckets * size)
        first = 0
        for bucket, entries in groupby(self._entries, lambda entry: int.from_bytes(entry[:4])):
            fingerprints = [entry[4:-4] for entry in entries]
            data = first.to_bytes(3, "little") + bytes([len(fingerprints)]) + b"".join(fingerprints)
            directory[bucket * size : bucket * size + len(data)] = data
            first += len(fingerprints)
        return bytes(directory)


def directory_lists(directory: bytes, offer: Offer, kid: bytes) -> bool:
    size = bucket_size(offer.bucket_slots)
    start = _bucket_of(kid, offer.id, offer.buckets) * size
    bucket = directory[start : start + size]
    used = range(_BUCKET_HEAD_SIZE, bucket_size(bucket[3]), _FINGERPRINT_SIZE)
    return any(bucket.startswith(kid[_FINGERPRINT], place) for place in used)
