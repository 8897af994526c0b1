"""Finds, for each halfword of an image, a few places where the same bytes occur."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sign_update.patch.operations import WINDOW
from sign_update.patch.thumb import Numbers

_BASE_LENGTHS = (4, 6, 8, 12, 16, 32, 64)
_WINDOW_LENGTHS = (2, 4, 6, 8, 12, 16, 32)
_PLACE_BITS = 24
_PLACE = (1 << _PLACE_BITS) - 1
_MULTIPLIER = np.uint64(0x9E37_79B9_7F4A_7C15)

Hashes = NDArray[np.uint64]


def in_base(new: bytes, base: bytes, expected: Numbers) -> Iterator[Numbers]:
    """Yield arrays with an offset in `base`, or -1, for each halfword: near those `expected`."""
    if not base:
        return
    pairs = zip(_hashes(base, _BASE_LENGTHS), _hashes(new, _BASE_LENGTHS), strict=True)
    for length, (known, wanted) in zip(_BASE_LENGTHS, pairs, strict=True):
        before, after = _neighbours(known, wanted[::2], expected)
        after_is_nearer = (before < 0) | (after >= 0) & (after - expected < expected - before)
        nearest = np.where(after_is_nearer, after, before)
        yield nearest
        if length == 12:  # a good match may begin a little earlier, but for a changed halfword
            for ahead in (2, 4):
                yield np.maximum(np.roll(nearest, -ahead) - 2 * ahead, -1)


def in_window(new: bytes) -> Iterator[Numbers]:
    """Yield arrays with an offset in `new` that the window reaches, or -1, for each halfword."""
    here = np.arange(0, len(new), 2)
    for hashes in _hashes(new, _WINDOW_LENGTHS):
        before, _ = _neighbours(hashes, hashes[::2], here - 1)
        yield np.where((here - before >= 2) & (here - before <= WINDOW), before, -1)


def _hashes(data: bytes, lengths: tuple[int, ...]) -> Iterator[Hashes]:
    """For each length, yield a hash of that many bytes from each offset, with room for a place."""
    padded = np.frombuffer(data + bytes(lengths[-1]), np.uint8)
    state = np.ones(len(data), np.uint64)
    for length in range(1, lengths[-1] + 1):
        state += padded[length - 1 : length - 1 + len(data)]
        state *= _MULTIPLIER
        if length in lengths:
            yield state & ~np.uint64(_PLACE)


def _neighbours(known: Hashes, wanted: Hashes, near: Numbers) -> tuple[Numbers, Numbers]:
    """Return the last place before `near` that has each wanted hash, and the next; else -1."""
    keys = np.sort(known | np.arange(len(known), dtype=np.uint64))
    queries = wanted | near.clip(0, _PLACE).astype(np.uint64)
    order = np.argsort(queries)  # searches in order stay in the cache
    index = np.empty_like(order)
    index[order] = np.searchsorted(keys, queries[order])

    def place(at: Numbers) -> Numbers:
        found = keys[at.clip(0, len(keys) - 1)] ^ wanted
        return np.where(found <= _PLACE, found.astype(np.int64), -1)

    return place(index - 1), place(index)
