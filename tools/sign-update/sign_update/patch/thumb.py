"""What the codec knows of Thumb code: its long branches, and where it was linked."""

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int64]


def units(data: bytes, width: int) -> Numbers:
    """Return `data` as little-endian numbers of `width` bytes, the last filled up with zeros."""
    return np.frombuffer(data + bytes(-len(data) % width), f"<u{width}").astype(np.int64)


def to_bytes(halfwords: Numbers) -> bytes:
    return halfwords.astype("<u2").tobytes()


def find_branches(halfwords: Numbers) -> Numbers:
    """Return the index of the first halfword of whatever looks like a BL or a B.W."""
    first, second = halfwords[:-1], halfwords[1:]
    return np.flatnonzero((first & 0xF800 == 0xF000) & (second & 0xB800 == 0xB800))


def targets(halfwords: Numbers, branches: Numbers) -> Numbers:
    return (halfwords[branches] & 0x7FF) << 11 | halfwords[branches + 1] & 0x7FF


def with_targets(halfwords: Numbers, branches: Numbers, new_targets: Numbers) -> Numbers:
    result = halfwords.copy()
    result[branches] = 0xF000 | new_targets >> 11 & 0x7FF
    result[branches + 1] = halfwords[branches + 1] & 0xF800 | new_targets & 0x7FF
    return result


def to_absolute(halfwords: Numbers) -> Numbers:
    """Count each target from the image's start, so that calls of one function look alike."""
    branches = find_branches(halfwords)
    return with_targets(halfwords, branches, targets(halfwords, branches) + (branches + 2))


def to_relative(halfwords: Numbers) -> Numbers:
    branches = find_branches(halfwords)
    return with_targets(halfwords, branches, targets(halfwords, branches) - (branches + 2))


def without_targets(halfwords: Numbers) -> Numbers:
    branches = find_branches(halfwords)
    return with_targets(halfwords, branches, np.zeros_like(branches))


def infer_address(image: bytes) -> int:
    """Return the address at which the most words of `image` would point at a function's start.

    A wrong answer only makes a patch a little larger.
    """
    halfwords, words = units(image, 2), units(image, 4)
    pushes = 2 * np.flatnonzero((halfwords >> 8 == 0xB5) | (halfwords == 0xE92D))
    odd = np.unique(words[words & 1 == 1]) - 1
    # Flash lies below RAM, and there the words that are instructions are few.
    odd = odd[(odd >= 0x100) & (odd < 0x2000_0000) | (odd >> 28 == 6) | (odd >> 28 == 9)]
    pointers = odd[:: len(odd) // 2048 + 1]
    addresses = (pointers[:, None] - pushes[None, :2048]).ravel()
    addresses = addresses[(addresses >= 0) & (addresses % 64 == 0)]
    values, counts = np.unique(addresses, return_counts=True)
    return int(values[counts.argmax()]) if len(values) else 0
