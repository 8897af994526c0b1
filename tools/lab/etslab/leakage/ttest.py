"""Fixed-against-random t-tests on the key, from its stored shares to the shares of K."""

import itertools
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from scalib.config import Config  # type: ignore[import-untyped]
from scalib.metrics import MTtest, Ttest  # type: ignore[import-untyped]

from etslab.leakage.acquisition import Acquisition
from etslab.leakage.device import TargetError
from etslab.leakage.tracer import Samples

Statistics = NDArray[np.float64]

FALSE_ALARM_RATE = 1e-5
"""For a whole trace."""

_END = "ets_unmask"
_BATCH_BYTES = 1 << 28
# The passes that handle each share of the key, of the message and of K in just the same way.
_PAIRED_PASSES = ("base_multiply", "absorb_secret", "squeeze")
_PAIRED_SAMPLES = 300  # from the start of each


def threshold(tests: int) -> float:
    """Return the |t| that any of so many honest points passes at FALSE_ALARM_RATE (Bonferroni)."""
    return -NormalDist().inv_cdf(FALSE_ALARM_RATE / (2 * tests))


@dataclass(frozen=True)
class Test:
    """Welch's t at each point. It is infinite where both classes are constant, and differ."""

    t: Statistics

    @property
    def threshold(self) -> float:
        return threshold(len(self.t))

    @property
    def max_t(self) -> float:
        """The largest finite |t|."""
        return float(np.abs(self.t[np.isfinite(self.t)]).max())

    @property
    def hits(self) -> NDArray[np.bool_]:
        return np.abs(self.t) > self.threshold


@dataclass(frozen=True)
class Result:
    traces: int
    instructions: int
    first_order: Test
    leaks: list[str]
    """The places whose hits a second run confirmed, the worst first."""
    functions: list[tuple[int, str]]
    """Each sample at which the trace enters another function."""
    second_order: Test
    """On like points of two shares."""
    all_shares: Test
    """On like points of all the shares, at that order. With 2 shares, the second order again."""


class Campaign:
    """The t-tests on one acquisition, which should have shuffling off."""

    def __init__(self, acquisition: Acquisition) -> None:
        self._acquisition = acquisition
        self._flow, self._sources = acquisition.survey(_END)
        addresses, places = np.unique(self._sources >> 3, return_inverse=True)
        symbols = acquisition.device.symbols
        names, numbers = np.unique(
            [symbols.function_at(address) for address in addresses.tolist()], return_inverse=True
        )
        functions = numbers[places]
        starts = np.flatnonzero(np.diff(functions, prepend=-1)).tolist()
        self._functions = [(start, str(names[functions[start]])) for start in starts]
        self._like_points = self._find_like_points()

    def _find_like_points(self) -> NDArray[np.int64]:
        """Return a row for each share, in which a column is one sample of one instruction."""
        shares = self._acquisition.device.options.shares
        columns = []
        for wanted in _PAIRED_PASSES:
            calls = [
                np.arange(start, end)[:_PAIRED_SAMPLES]
                for (start, name), (end, _) in itertools.pairwise(self._functions)
                if name == wanted
            ]
            if not calls or len(calls) % shares:
                raise TargetError(f"the trace does not call {wanted} once for each share")
            columns += [np.stack(calls[n : n + shares]) for n in range(0, len(calls), shares)]
        return np.concatenate(columns, axis=1)

    def _measure(self, traces: int) -> tuple[Test, Samples]:
        """Return the first-order test, and the like points of each trace. Odd traces are fixed."""
        inputs = self._acquisition.inputs
        size = min(traces, max(2, _BATCH_BYTES // (2 * self._flow.samples)))
        batch = np.zeros((size, self._flow.samples), np.int16)
        test, kept = Ttest(d=1), []
        for first in range(0, traces, size):
            classes = (np.arange(first, min(first + size, traces)) % 2).astype(np.uint16)
            for is_fixed, samples in zip(classes, batch, strict=False):
                key = inputs.fixed_key if is_fixed else inputs.random_key()
                if self._acquisition.trace(key, _END, samples) != self._flow:
                    raise TargetError("a branch, address or division depends on the key or a mask")
            test.fit_u(batch[: len(classes)], classes)
            kept.append(batch[: len(classes), self._like_points.ravel()])
        return _test(test.get_ttest()[0]), np.concatenate(kept)

    def _combine(self, kept: Samples, order: int) -> Test:
        """Test the centred product of like points, for each choice of `order` shares."""
        rows = np.arange(self._like_points.size, dtype=np.uint32).reshape(self._like_points.shape)
        choices = [np.stack(choice) for choice in itertools.combinations(rows, order)]
        test = MTtest(d=order, pois=np.concatenate(choices, axis=1))
        test.fit_u(np.ascontiguousarray(kept), (np.arange(len(kept)) % 2).astype(np.uint16))
        return _test(test.get_ttest())

    def run(self, traces: int) -> Result:
        """Test `traces` traces, half of each class; and as many again if there is a hit."""
        with Config(n_threads=1, show_progress=False).activate():
            first, kept = self._measure(traces)
            confirmed = first.hits
            if confirmed.any():
                second, _ = self._measure(traces)
                confirmed = confirmed & second.hits & (np.sign(first.t) == np.sign(second.t))
            pairs, whole = self._combine(kept, 2), self._combine(kept, len(self._like_points))

        points = np.flatnonzero(confirmed)
        worst_first = self._sources[points[np.argsort(-np.abs(first.t[points]))]]
        sources = list(dict.fromkeys(worst_first.tolist()))[:20]
        leaks = [self._acquisition.tracer.describe(source) for source in sources]
        return Result(traces, self._flow.instructions, first, leaks, self._functions, pairs, whole)


def _test(t: Statistics) -> Test:
    # A point that never changes has no t.
    return Test(np.where(np.isnan(t), 0.0, t))
