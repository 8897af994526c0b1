"""The signers that a release adds to a device's anchors. The state area keeps the same bytes."""

import struct
from hashlib import sha3_256
from typing import NamedTuple

from sign_update.algorithms import SIGNATURES
from sign_update.keys import PublicKey

MAX_ADDED = 4
MAX_KEY_SIZE = 2592
TAIL_ALIGNMENT = 32
"""In a state bank, each starts on a multiple of this. As many erased bytes come first."""

_HEAD = struct.Struct("<i32sI")


class NewAnchor(NamedTuple):
    algorithm: int
    """COSE's number, which may be one that we do not know."""
    raw: bytes

    @classmethod
    def of(cls, key: PublicKey) -> "NewAnchor":
        return cls(key.algorithm.cose, key.raw)

    @property
    def kid(self) -> bytes:
        return sha3_256(self.raw).digest()

    @property
    def size_in_tail(self) -> int:
        size = _HEAD.size + len(self.raw)
        return size + -size % TAIL_ALIGNMENT

    def key(self) -> PublicKey | None:
        """None if the algorithm is unknown, or the size is not that algorithm's."""
        for known in SIGNATURES:
            if (known.cose, known.public_size) == (self.algorithm, len(self.raw)):
                return PublicKey(known, self.raw, source=f"the added key {self.kid[:8].hex()}")
        return None

    def encode(self) -> bytes:
        return _HEAD.pack(self.algorithm, self.kid, len(self.raw)) + self.raw

    @classmethod
    def decode(cls, data: bytes) -> "NewAnchor":
        """The one at the start of `data`.

        Its kid must be its key's, or a co-signer could be shown one key and sign for another.
        """
        if len(data) > _HEAD.size:
            algorithm, kid, size = _HEAD.unpack_from(data)
            anchor = cls(algorithm, data[_HEAD.size : _HEAD.size + size])
            if (anchor.kid, len(anchor.raw)) == (kid, size) and 0 < size <= MAX_KEY_SIZE:
                return anchor
        raise ValueError("not an anchor")

    @classmethod
    def decode_all(cls, data: bytes) -> tuple["NewAnchor", ...]:
        anchors = []
        while data:
            anchors.append(cls.decode(data))
            data = data[_HEAD.size + len(anchors[-1].raw) :]
        return tuple(anchors)
