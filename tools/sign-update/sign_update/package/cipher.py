"""Format 2's keys and keystreams, which are all TurboSHAKE256. docs/format-2.md gives the rules."""

from collections.abc import Callable
from functools import cache
from hashlib import sha3_256
from typing import Any, NamedTuple

CHUNK_SIZE = 4096
RECEIPT_SIZE = 16

_KEY_SIZE, _TAG_SIZE = 32, 8
_CHUNKS_IN_GROUP = 4
# Domain bytes.
_CHUNK, _K, _PAD, _TAG, _CHUNK_KEYS, _INSTALL_KEY, _RECEIPTS = range(0x1F, 0x26)


class Receipts(NamedTuple):
    """What one device gives out as proof of each outcome of one release."""

    installed: bytes
    confirmed: bytes
    reverted: bytes

    @classmethod
    def split(cls, data: bytes) -> "Receipts":
        return cls(*(data[i : i + RECEIPT_SIZE] for i in range(0, len(data), RECEIPT_SIZE)))


@cache
def _turboshake() -> Callable[..., Any]:
    from Cryptodome.Hash import TurboSHAKE256  # Slow to import, and format 1 has no use for it.

    return TurboSHAKE256.new


def _hash(domain: int, message: bytes, size: int) -> bytes:
    digest: bytes = _turboshake()(domain=domain, data=message).read(size)
    return digest


def _xor(a: bytes, b: bytes) -> bytes:
    return (int.from_bytes(a) ^ int.from_bytes(b)).to_bytes(len(a))


def derive_k(shared_secret: bytes, ciphertext: bytes) -> bytes:
    return _hash(_K, shared_secret + sha3_256(ciphertext).digest(), _KEY_SIZE)


def receipts_of(receipt_key: bytes, manifest_digest: bytes) -> bytes:
    """One device's three receipts for one release, joined."""
    return _hash(_RECEIPTS, receipt_key + manifest_digest, 3 * RECEIPT_SIZE)


def key_wrapper(content_key: bytes) -> Callable[[bytes], tuple[bytes, bytes]]:
    """A function from a device's K to its wrapped key, and to its receipt key."""
    tag = _hash(_TAG, content_key, _TAG_SIZE)

    def wrap(k: bytes) -> tuple[bytes, bytes]:
        keys = _hash(_PAD, k, 2 * _KEY_SIZE)
        return _xor(content_key, keys[:_KEY_SIZE]) + tag, keys[_KEY_SIZE:]

    return wrap


def unwrap_key(k: bytes, wrapped: bytes) -> bytes:
    """The content key. Raises ValueError if its tag is wrong."""
    from hmac import compare_digest

    content_key = _xor(wrapped[:_KEY_SIZE], _hash(_PAD, k, _KEY_SIZE))
    if not compare_digest(_hash(_TAG, content_key, _TAG_SIZE), wrapped[_KEY_SIZE:]):
        raise ValueError("wrong tag")
    return content_key


def install_key(k: bytes, nonce: bytes, old_digest: bytes, new_digest: bytes) -> bytes:
    """The key under which a device encrypts its backup and a staged image."""
    return _hash(_INSTALL_KEY, k + nonce + old_digest + new_digest, _KEY_SIZE)


def chunk_keys(key: bytes, number: int, group: int) -> list[bytes]:
    """The keys of four chunks of a keystream, from chunk 4 * `group` on."""
    message = key + bytes([number]) + group.to_bytes(4, "little")
    keys = _hash(_CHUNK_KEYS, message, _CHUNKS_IN_GROUP * _KEY_SIZE)
    return [keys[i : i + _KEY_SIZE] for i in range(0, len(keys), _KEY_SIZE)]


def apply_stream(key: bytes, number: int, offset: int, data: bytes) -> bytes:
    """Encrypt or decrypt `data`, which lies at `offset` in its package."""
    from Cryptodome.Util.strxor import strxor

    span = _CHUNKS_IN_GROUP * CHUNK_SIZE
    parts, done = [], 0
    while done < len(data):
        group, skip = divmod(offset + done, span)
        keys = chunk_keys(key, number, group)
        stream = b"".join(_hash(_CHUNK, chunk_key, CHUNK_SIZE) for chunk_key in keys)
        part = data[done : done + span - skip]
        parts.append(strxor(part, stream[skip : skip + len(part)]))
        done += len(part)
    return b"".join(parts)
