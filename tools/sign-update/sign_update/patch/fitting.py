"""Fits a relocation table to two images that have been aligned."""

from typing import NamedTuple

import numpy as np

from sign_update.patch.coder import WORD
from sign_update.patch.relocation import MAX_STEPS, References, Relocation, Step
from sign_update.patch.thumb import Numbers

_STEP_COST = 14
_VOTE_WORTH = 10  # both are roughly in bits


def fit(new: bytes, base: bytes, address: int, origins: Numbers) -> Relocation:
    """Return the table that best turns the addresses in `base` into those in `new`.

    `origins` has, for each halfword of `new`, the offset in `base` that it stems from, or -1.
    Each reference that stems from one of its own kind votes for a shift at its old address.
    """
    old, now = References(base, address), References(new, address)
    origins = np.append(origins, [-1, -1])

    def votes(old_at: Numbers, old_values: Numbers, now_at: Numbers, values: Numbers) -> Numbers:
        origin = np.where(origins[now_at] >= 0, origins[now_at], origins[now_at + 1] - 2)
        paired = np.isin(origin, 2 * old_at)
        was = old_values[np.searchsorted(2 * old_at, origin[paired])]
        return np.stack([was, values[paired] - was & WORD])

    addresses, shifts = np.hstack(
        [
            votes(old.words, old.word_values, now.words, now.word_values),
            votes(old.branches, old.target_addresses, now.branches, now.target_addresses),
        ]
    ).astype(np.uint64)
    # No step can start at 0.
    keys, counts = np.unique((addresses << 32 | shifts)[addresses > 0], return_counts=True)
    ballot = np.stack([keys >> 32, keys & WORD, counts.astype(np.uint64)], axis=1).tolist()

    step_cost = _STEP_COST
    while len(spans := _best_spans(ballot, step_cost)) > MAX_STEPS:
        step_cost += step_cost * len(spans) // (8 * MAX_STEPS)
    steps = [Step(0, 0)]
    for span in spans:
        last = steps[-1].start
        steps.append(Step(last + _roundest(span.least - last, span.greatest - last), span.shift))
    return Relocation(address, tuple(steps[1:]))


class _Span(NamedTuple):
    """A step that may start anywhere from `least` to `greatest`."""

    least: int
    greatest: int
    shift: int
    before: "_Span | None"


def _best_spans(ballot: list[list[int]], step_cost: int) -> list[_Span]:
    """Maximise the worth of the votes that are met, less the cost of the steps.

    `ballot` is a sorted list of address, shift and number of votes.
    """
    # For each shift, the best table that ends in it: its score, its last vote, and its last step.
    tables: dict[int, tuple[int, int, _Span | None]] = {0: (0, 0, None)}
    best = best_below = tables[0]
    previous = 0
    for address, shift, count in ballot:
        if address != previous:
            best_below, previous = best, address
        score, last_vote, span = best_below
        score -= step_cost
        if shift in tables and tables[shift][0] >= score:
            score, _, span = tables[shift]
        else:
            span = _Span(last_vote + 1, address, shift, span)
        tables[shift] = (score + count * _VOTE_WORTH, address, span)
        if tables[shift][0] > best[0]:
            best = tables[shift]

    spans = []
    span = best[2]
    while span:
        spans.append(span)
        span = span.before
    return spans[::-1]


def _roundest(least: int, greatest: int) -> int:
    """Return the number of that range which ends in the most zero bits: it is the cheapest."""
    zeros = (least - 1 ^ greatest).bit_length() - 1
    return greatest >> zeros << zeros
