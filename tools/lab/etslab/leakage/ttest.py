"""Fixed-against-random t-tests on the key, from its stored shares to the shares of K."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scalib.config import Config  # type: ignore[import-untyped]
from scalib.metrics import MTtest, Ttest  # type: ignore[import-untyped]

from etslab.leakage.acquisition import Acquisition, Stretch
from etslab.leakage.gadgets import gadget_points, like_points
from etslab.leakage.stats import Test, worst_pairs

_BATCH_BYTES = 1 << 29
_NAMED = 20  # leaks, at most


@dataclass(frozen=True)
class Pairs:
    """The second-order test on all pairs of points within each gadget."""

    test: Test
    gadgets: list[tuple[str, int]]
    """The kind of each, and how many points it has."""
    leaks: list[str]
    """The pairs that hit, the worst first."""


@dataclass(frozen=True)
class Result:
    traces: int
    stretches: list[Stretch]
    first_order: Test
    leaks: list[str]
    """The places whose hits a second run confirmed, the worst first."""
    like_points: dict[int, Test]
    """For each order from 2 to the number of shares, on like points of so many shares."""
    pairs: Pairs | None

    def defects(self) -> list[str]:
        """Name each hit at an order below the number of shares."""
        shares = max(self.like_points)
        found = [f"first-order leak at {leak}" for leak in self.leaks]
        if self.pairs and shares > 2:
            found += [f"second-order leak at {leak}" for leak in self.pairs.leaks]
        return found + [
            f"like points leak at order {order}"
            for order, test in self.like_points.items()
            if order < shares and test.hits.any()
        ]


class Campaign:
    """The t-tests on one acquisition, which should have shuffling off."""

    def __init__(self, acquisition: Acquisition, *, all_pairs: bool = False) -> None:
        self._acquisition = acquisition
        self._like_points = like_points(acquisition)
        self._gadgets = gadget_points(acquisition) if all_pairs else []

    def run(self, traces: int) -> Result:
        """Test `traces` traces, half of each class; and as many again after a first-order hit."""
        with Config(n_threads=1, show_progress=False).activate():
            wanted = [self._like_points.ravel(), *(points for _, points in self._gadgets)]
            first, (like, *gadgets) = _measure(self._acquisition, traces, wanted)
            leaks = _confirmed_leaks(self._acquisition, traces, first)
            orders = range(2, len(self._like_points) + 1)
            higher = {order: self._test_like_points(like, order) for order in orders}

        pairs = self._test_pairs(gadgets) if gadgets else None
        return Result(traces, self._acquisition.stretches, first, leaks, higher, pairs)

    def _test_like_points(self, kept: NDArray[np.uint8], order: int) -> Test:
        """Test the centred product of like points, for each choice of `order` shares."""
        rows = np.arange(self._like_points.size, dtype=np.uint32).reshape(self._like_points.shape)
        choices = [np.stack(choice) for choice in itertools.combinations(rows, order)]
        test = MTtest(d=order, pois=np.concatenate(choices, axis=1))
        test.fit_u(kept.astype(np.int16), (np.arange(len(kept)) % 2).astype(np.uint16))
        return _test(test.get_ttest())

    def _test_pairs(self, kept: list[NDArray[np.uint8]]) -> Pairs:
        t, partners = [], []
        for rows, (_, points) in zip(kept, self._gadgets, strict=True):
            worst, partner = worst_pairs(rows[::2], rows[1::2])
            t.append(worst)
            partners.append(points[partner])
        sizes = [(kind, len(points)) for kind, points in self._gadgets]
        test = Test(np.concatenate(t), sum(size * (size + 1) // 2 for _, size in sizes))
        both = np.concatenate([points for _, points in self._gadgets]), np.concatenate(partners)
        return Pairs(
            test, sizes, _name(self._acquisition, test.t[test.hits], *(p[test.hits] for p in both))
        )


def _measure(
    acquisition: Acquisition, traces: int, wanted: list[NDArray[np.intp]]
) -> tuple[Test, list[NDArray[np.uint8]]]:
    """Return the first-order test, and each trace's `wanted` points. Odd traces are fixed."""
    inputs, length = acquisition.inputs, acquisition.flow.samples
    batch = np.zeros((min(traces, max(2, _BATCH_BYTES // (2 * length))), length), np.int16)
    kept = [np.zeros((traces, len(points)), np.uint8) for points in wanted]
    test = Ttest(d=1)
    for first in range(0, traces, len(batch)):
        numbers = np.arange(first, min(first + len(batch), traces))
        for number, samples in zip(numbers, batch, strict=False):
            key = inputs.fixed_key if number % 2 else inputs.random_key()
            acquisition.trace(key, samples)
            for rows, points in zip(kept, wanted, strict=True):
                rows[number] = samples[points]
        test.fit_u(batch[: len(numbers)], (numbers % 2).astype(np.uint16))
    return _test(test.get_ttest()[0]), kept


def _name(acquisition: Acquisition, t: NDArray[np.float64], *points: NDArray[np.intp]) -> list[str]:
    """Describe the worst hits, each of which has one sample in each array of `points`."""
    sources = acquisition.sources[np.stack(points, axis=1)[np.argsort(-np.abs(t))]]
    distinct = list(dict.fromkeys(map(tuple, sources.tolist())))[:_NAMED]
    return [", with ".join(map(acquisition.tracer.describe, hit)) for hit in distinct]


def _confirmed_leaks(acquisition: Acquisition, traces: int, first: Test) -> list[str]:
    """Name the hits that as many traces again find too."""
    confirmed = first.hits
    if confirmed.any():
        second, _ = _measure(acquisition, traces, [])
        confirmed = confirmed & second.hits & (np.sign(first.t) == np.sign(second.t))
    return _name(acquisition, first.t[confirmed], np.flatnonzero(confirmed))


def first_order(acquisition: Acquisition, traces: int) -> tuple[Test, list[str]]:
    """The first-order test alone, and its leaks."""
    with Config(n_threads=1, show_progress=False).activate():
        test, _ = _measure(acquisition, traces, [])
        return test, _confirmed_leaks(acquisition, traces, test)


def _test(t: NDArray[np.float64]) -> Test:
    # A point that never changes has no t.
    return Test(np.where(np.isnan(t), 0.0, t), len(t))
