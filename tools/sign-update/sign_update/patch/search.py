"""Chooses the operations that make an image: a beam search over the place that predicts it.

The image and the base lie end to end in one text. A pointer is the way from a halfword of the
image to its prediction in that text: negative for the window, and positive for the base.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from sign_update.patch import matches, thumb
from sign_update.patch.operations import (
    ADJUST,
    COPY,
    JUMP_BASE,
    JUMP_WINDOW,
    LITERAL,
    OFFSETS,
    OPCODES,
)
from sign_update.patch.prices import BIT, IN_WINDOW, Alignment, Prices
from sign_update.patch.thumb import Numbers

_BEAM_WIDTH = 10
_BEAM_MARGIN = 26 * BIT  # a path that is this far behind would do better to jump

# Plain tuples, since there are millions.
# The operations but for copies, the last first: index, operation, pointer, number, and the rest.
_Trail: TypeAlias = "tuple[int, int, int, int, _Trail] | None"
# Price, pointer, situation, recent base pointers, window pointer, adjustments, and trail.
_Path: TypeAlias = tuple[int, int, int, tuple[int, ...], int, tuple[int, ...], _Trail]


def align(new: Numbers, base: Numbers, prices: Prices, expected: Numbers) -> Alignment:
    """Return a cheap way to make `new`. Matches in `base` are sought near `expected`."""
    search = _Search(thumb.to_bytes(new), thumb.to_bytes(base), prices, expected)
    size = 2 * len(new)
    beam: list[_Path] = [(0, size, 0, (size,) * OFFSETS, -2, (0,) * OPCODES, None)]
    for index in range(len(new)):
        beam = search.extend(beam, index)

    operations, adjustments = np.full_like(new, COPY), np.zeros_like(new)
    pointers = np.full_like(new, size)
    trail, end = beam[0][-1], len(new)
    while trail:
        index, operations[index], pointers[index:end], adjustments[index], trail = trail
        end = index
    places = np.where(pointers < 0, pointers, np.arange(0, size, 2) + pointers - size)
    return Alignment(operations, places, adjustments)


class _Search:
    def __init__(self, new: bytes, base: bytes, prices: Prices, expected: Numbers) -> None:
        self._size = len(new)
        self._prices = prices
        # A pointer may run on past the base, where the decoder reads zeros.
        text = np.frombuffer(new + base + bytes(len(new) + 2), np.uint8).astype(np.uint16)
        self._halfword_at = (text[:-1] | text[1:] << 8).data

        def pointers(places: Numbers, start: int) -> NDArray[np.int32]:
            here = np.arange(0, len(new), 2)
            return np.where(places < 0, 0, start + places - here).astype(np.int32)

        columns = [pointers(places, 0) for places in matches.in_window(new)]
        columns += [pointers(places, len(new)) for places in matches.in_base(new, base, expected)]
        self._candidates = np.stack(columns, axis=1)  # 0 for none

    def extend(self, beam: list[_Path], index: int) -> list[_Path]:
        """Return the best paths that go on through the halfword at `index`, the cheapest first."""
        text, at = self._halfword_at, 2 * index
        _, pointer, situation, *_ = beam[0]
        settled = situation % 16 == 0 and text[at + pointer] == text[at]
        if settled and len(beam) == 1 and situation % IN_WINDOW == 0:
            return beam

        paths = {path[1]: self._follow(path, index) for path in beam}
        if not settled:
            for path in self._jumps(beam[0], index):
                if path[1] not in paths or path[0] < paths[path[1]][0]:
                    paths[path[1]] = path
        best = sorted(paths.values())[:_BEAM_WIDTH]
        while best[-1][0] > best[0][0] + _BEAM_MARGIN:
            best.pop()
        return best

    def _follow(self, path: _Path, index: int) -> _Path:
        """Go on with the same pointer."""
        price, pointer, situation, recent, window, adjustments, trail = path
        wanted, predicted = self._halfword_at[2 * index], self._halfword_at[2 * index + pointer]
        prices = self._prices
        by_operation = prices.operation[situation]
        situation = situation & IN_WINDOW | situation % 16 << 2
        if wanted == predicted:
            price += by_operation[COPY]
            return price, pointer, situation, recent, window, adjustments, trail

        opcode, difference = predicted >> 11, wanted - predicted & 0xFFFF
        number = 0 if difference == adjustments[opcode] else difference
        to_adjust = by_operation[ADJUST] + prices.adjustment[number]
        to_replace = by_operation[LITERAL] + prices.literal[index]
        if to_adjust < to_replace:
            price, operation = price + to_adjust, ADJUST
            adjustments = (*adjustments[:opcode], difference, *adjustments[opcode + 1 :])
        else:
            price, operation = price + to_replace, LITERAL
        trail = (index, operation, pointer, number, trail)
        return price, pointer, situation | operation, recent, window, adjustments, trail

    def _jumps(self, path: _Path, index: int) -> list[_Path]:
        """Go on with each other pointer that predicts the halfword."""
        price, present, situation, recent, window, adjustments, trail = path
        text, at, prices = self._halfword_at, 2 * index, self._prices
        by_operation = prices.operation[situation]
        situation = situation % 16 << 2 | JUMP_BASE
        paths: list[_Path] = []
        for pointer in {*self._candidates[index].tolist(), *recent, window}:
            if text[at + pointer] != text[at] or pointer in (0, present) or at + pointer < 0:
                continue
            if pointer < 0:
                length = 0 if pointer == window else pointer.bit_length()
                total = price + by_operation[JUMP_WINDOW] + prices.distance[length]
                longer = (index, JUMP_WINDOW, pointer, 0, trail)
                paths.append(
                    (total, pointer, situation | IN_WINDOW, recent, pointer, adjustments, longer)
                )
            else:
                lengths = [(pointer - other).bit_length() for other in recent]
                length = min(lengths)
                slot = lengths.index(length)
                total = price + by_operation[JUMP_BASE] + prices.slot[slot] + prices.move[length]
                kept = recent[:-1] if length else recent[:slot] + recent[slot + 1 :]
                longer = (index, JUMP_BASE, pointer, 0, trail)
                paths.append(
                    (total, pointer, situation, (pointer, *kept), window, adjustments, longer)
                )
        return paths
