"""Deterministic CBOR.

Writers list each map's keys in bytewise order themselves, since cbor2's own canonical order is the
older, length-first one. Readers pick out the fields, write them again, and compare: so they accept
one shape and one encoding, with no list of checks to keep complete.
"""

from typing import Any

import cbor2

SHA_256 = -16
_MAX_DEPTH = 16


def encode(value: object) -> bytes:
    return cbor2.dumps(value)


def decode(data: object) -> Any:
    """Decode untrusted bytes. Anything wrong raises ValueError."""
    if not isinstance(data, bytes):
        raise ValueError("not a byte string")
    try:
        return cbor2.loads(data, max_depth=_MAX_DEPTH)
    except Exception as error:  # cbor2 runs a decoder for each tag it knows, with its own errors.
        raise ValueError("not CBOR") from error


def encode_digest(digest: bytes) -> bytes:
    """A SUIT_Digest."""
    return encode([SHA_256, digest])


def decode_digest(data: object) -> bytes:
    match decode(data):
        case [_, bytes(digest)] if len(digest) == 32:
            return digest
    raise ValueError("not a digest")


def is_number(value: object, low: int, high: int) -> bool:
    """Whether `value` is an integer, and not a boolean, from `low` to `high`."""
    return type(value) is int and low <= value <= high
