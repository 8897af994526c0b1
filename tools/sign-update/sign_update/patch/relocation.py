"""The table that says how far each address of the base has moved."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sign_update.patch import thumb
from sign_update.patch.coder import WORD
from sign_update.patch.thumb import Numbers

MAX_STEPS = 512


class Step(NamedTuple):
    """Addresses from `start` up to the next step's have moved by `shift`, modulo 2^32."""

    start: int
    shift: int


class References:
    """All that may be an address in an image: its branches, and the aligned words between them."""

    def __init__(self, image: bytes, address: int) -> None:
        words = thumb.units(image, 4)
        self.halfwords = thumb.to_absolute(thumb.units(image.ljust(4 * len(words), b"\0"), 2))
        self.branches = thumb.find_branches(self.halfwords)
        """Each one's index among the halfwords; and likewise `words`."""
        self.targets = thumb.targets(self.halfwords, self.branches)
        self.target_addresses = address + 2 * self.targets & WORD
        free = np.ones(len(words), bool)
        free[self.branches // 2] = free[(self.branches + 1) // 2] = False
        self.words = 2 * np.flatnonzero(free)
        self.word_values = words[free]


@dataclass(frozen=True)
class Relocation:
    address: int = 0
    """Of the base's first byte."""
    steps: tuple[Step, ...] = ()

    def apply(self, base: bytes) -> Numbers:
        """Return the halfwords of `base`, with its branches absolute and all addresses moved."""
        found = References(base, self.address)
        targets = found.targets + self._shifts(found.target_addresses) // 2
        values = found.word_values + self._shifts(found.word_values)
        halfwords = thumb.with_targets(found.halfwords, found.branches, targets)
        halfwords[found.words] = values & 0xFFFF
        halfwords[found.words + 1] = values >> 16 & 0xFFFF
        return halfwords

    def _shifts(self, addresses: Numbers) -> Numbers:
        table = np.array([(0, 0), *self.steps], np.int64)
        shifts: Numbers = table[np.searchsorted(table[:, 0], addresses, side="right") - 1, 1]
        return shifts
