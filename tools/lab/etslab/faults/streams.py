"""Keystreams, and the secrets from which each comes."""

import hashlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from etslab.faults.aes import round_keys, xor
from etslab.faults.lanes import RATE, as_states
from sign_update.package import cipher
from sign_update.package.container import apply_keystream

Numbers = NDArray[np.unsignedinteger[Any]]
_GROUP = 4 * cipher.CHUNK_SIZE


def windows(data: bytes, size: int = 8) -> Numbers:
    """The `size` bytes at each offset, as numbers."""
    return np.ndarray(max(0, len(data) - size + 1), f"<u{size}", data, strides=(1,))


class Pieces:
    """Every run of `size` bytes in some strings."""

    def __init__(self, strings: Iterable[bytes], size: int = 8) -> None:
        self._sorted = np.sort(np.concatenate([windows(each, size) for each in (b"", *strings)]))

    def has(self, wanted: Numbers) -> NDArray[np.bool_]:
        if not len(self._sorted):
            return np.zeros(len(wanted), bool)
        found = self._sorted.take(self._sorted.searchsorted(wanted), mode="clip")
        return np.asarray(found == wanted)


class Keystream(NamedTuple):
    data: bytes
    keys: list[bytes]
    """Its own first, and then those that come from that."""
    states: bytes = b""
    """The output's part of each state that its sponges go through."""


def aes_keystream(key: bytes, size: int) -> Keystream:
    return Keystream(apply_keystream(key, bytes(16), bytes(size)), [key, round_keys(key)])


def aes_backup_key(backup_secret: bytes, nonce: bytes, old_digest: bytes) -> bytes:
    text = b"etsboot backup" + backup_secret + nonce + b"\0" + old_digest
    return hashlib.shake_256(text).digest(32)


def sponge_keystream(key: bytes, number: int, offset: int, size: int, lags: bytes) -> Keystream:
    """Format 2's, from `offset` in a package."""
    groups = range(-(-(offset + size) // _GROUP))
    whole = cipher.apply_stream(key, number, 0, bytes(len(groups) * _GROUP))
    chunk_keys = [each for group in groups for each in cipher.chunk_keys(key, number, group)]
    starts = range(0, len(whole), cipher.CHUNK_SIZE)
    blocks = b"".join(whole[at : at + cipher.CHUNK_SIZE // RATE * RATE] for at in starts)
    states = as_states(b"".join(chunk_keys), len(key), lags) + as_states(blocks, RATE, lags)
    return Keystream(whole[offset : offset + size], [key, *chunk_keys], states)


class Stored:
    """A body that the device encrypts into the secondary slot, as it should be under one key."""

    def __init__(
        self, address: int, text: bytes, stream: Keystream, *, staged: bool = False
    ) -> None:
        self.address, self.staged, self.keys = address, staged, stream.keys
        self.key_pieces, self.states = Pieces(stream.keys), Pieces([stream.states])
        self.ciphertext, self.keystream = Pieces([xor(text, stream.data)]), Pieces([stream.data])
        self.text, self.pads = np.frombuffer(text, np.uint64), np.frombuffer(stream.data, np.uint64)
