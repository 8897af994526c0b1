"""Estimates of what each operation costs, for the search. They are no part of the format."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sign_update.patch.operations import ADJUST, COPY, JUMP_BASE, LITERAL, OFFSETS
from sign_update.patch.thumb import Numbers

BIT = 64
"""The price of one bit."""

# A situation is the last three operations, two bits each with either jump as 3, and this flag.
IN_WINDOW = 64

# How often each operation follows another, until an alignment says better.
_AFTER_MANY_COPIES = (60, 1, 1, 0.7, 0.3)
_AFTER = ((8, 1, 3, 1, 1), (5, 2, 2, 0.5, 0.5), (1, 0.5, 8, 1, 1), (8, 1, 3, 1, 1))
# Else padding would be spelt out in literals, which are slow and never quite free.
_LIKELIEST_LITERAL = 1 / 8


@dataclass(frozen=True)
class Alignment:
    """An entry for each halfword of an image."""

    operations: Numbers
    places: Numbers
    """What predicts it: an offset in the base, or a negative distance in the window."""
    adjustments: Numbers
    """The number that an ADJUST codes, modulo 2^16."""


class Prices:
    """The prices for the halfwords `new`, learnt from an earlier alignment if there is one."""

    def __init__(self, new: Numbers, earlier: Alignment | None = None) -> None:
        self.operation: list[list[int]] = _price(_operations(earlier)).tolist()
        """By situation, and then by operation."""
        self.literal = _price(np.minimum(_literals(new, earlier), _LIKELIEST_LITERAL)).data
        """By position."""
        self.adjustment: list[int] = _price(_adjustments(earlier)).tolist()
        """By the number coded, modulo 2^16."""
        self.slot = [(3 + slot) * BIT // 2 for slot in range(OFFSETS)]
        self.move = [BIT] + [(5 + length) * BIT for length in range(1, 33)]
        """By the bit length of the number coded, and likewise `distance`."""
        self.distance = [4 * BIT] + [(2 + max(length, 3)) * BIT for length in range(1, 33)]


def _price(probabilities: NDArray[np.float64]) -> NDArray[np.int32]:
    prices: NDArray[np.int32] = np.rint(-BIT * np.log2(probabilities)).astype(np.int32)
    return prices


def _shares(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    shares: NDArray[np.float64] = counts / counts.sum(axis=-1, keepdims=True)
    return shares


def _operations(earlier: Alignment | None) -> NDArray[np.float64]:
    counts = np.array([_AFTER[situation % 4] for situation in range(2 * IN_WINDOW)])
    counts[0] = counts[IN_WINDOW] = _AFTER_MANY_COPIES
    if earlier:
        past = np.concatenate([[COPY] * 3, np.minimum(earlier.operations[:-1], JUMP_BASE)])
        in_window = np.concatenate([[0], earlier.places[:-1] < 0])
        situations = in_window * IN_WINDOW | past[:-2] << 4 | past[1:-1] << 2 | past[2:]
        np.add.at(counts, (situations, earlier.operations), 1)
    return _shares(counts)


def _literals(new: Numbers, earlier: Alignment | None) -> NDArray[np.float64]:
    """Each halfword's probability, by about the contexts that the coder has."""
    weights = np.full(len(new), min(1, 2000 / len(new)))
    if earlier:
        weights += earlier.operations == LITERAL

    def given(context: Numbers, byte: Numbers) -> NDArray[np.float64]:
        counts = np.bincount(context << 8 | byte, weights, 32 * 256).reshape(32, 256)
        overall = (counts.sum(axis=0) + 1) / (counts.sum() + 256)
        return _shares(counts + 400 * overall)[context, byte]

    return given(np.roll(new, 1) >> 11, new >> 8) * given(new >> 11, new & 0xFF)


def _adjustments(earlier: Alignment | None) -> NDArray[np.float64]:
    numbers = np.arange(65536)
    seen = np.zeros(65536)
    if earlier:
        used = earlier.adjustments[earlier.operations == ADJUST]
        seen = np.maximum(np.bincount(used, minlength=65536) - 1.5, 0)
    by_size = 0.14 / (np.minimum(numbers, 65536 - numbers) + 1) ** 1.25
    return _shares(seen + by_size * (200 + seen.sum() / 2))
