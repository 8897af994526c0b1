"""How well the best sample follows a coefficient of one share, with and without shuffling."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from unicorn import UC_HOOK_CODE
from unicorn.unicorn_py3.unicorn import Uc

from etslab.leakage.acquisition import Acquisition
from etslab.leakage.device import TargetError

STEPS = ("base multiplication", *(f"inverse NTT, layer {layer}" for layer in range(1, 8)))

_MULTIPLY, _LAYER = "base_multiply", "inverse_ntt_layer"
_END = "add_public"  # follows the first share's last layer
_COEFFICIENTS = [0, 85, 170, 255]  # both ends, where a poor shuffle shows first
_BATCH = 250


@dataclass(frozen=True)
class Result:
    traces: int
    plain: NDArray[np.float64]
    """The best |correlation| with an input of each of STEPS, with shuffling off."""
    shuffled: NDArray[np.float64]

    @property
    def noise(self) -> float:
        """A bound on what chance alone gives the best of a few million correlations."""
        return 6 / math.sqrt(self.traces)

    @property
    def passed(self) -> bool:
        """Cut tenfold; or, with too few traces to show that, down into the noise."""
        allowed = np.maximum(self.plain / 10, self.noise)
        return bool((self.plain > 0.9).all() and (self.shuffled <= allowed).all())


def best_correlations(elf: Path, traces: int, *, shuffled: bool) -> NDArray[np.float64]:
    """Correlate every sample of STEPS with the Hamming weights of a few inputs of each."""
    acquisition = Acquisition(elf, shuffled=shuffled, only=(_MULTIPLY, _LAYER))
    device, tracer = acquisition.device, acquisition.tracer
    flow, _ = acquisition.survey(_END)
    operands: list[NDArray[np.uint32]] = []

    def note_operands(_uc: Uc, address: int, _size: int, _data: None) -> None:
        # The first polynomial of the refreshed share, or w.
        register, word = (1, "<u2") if address == device.entry(_MULTIPLY) else (0, "<u4")
        polynomial = np.frombuffer(device.read(tracer.register(register), 1024), word)
        operands.append(polynomial[_COEFFICIENTS].astype(np.uint32))

    for entry in map(device.entry, (_MULTIPLY, _LAYER)):
        device.uc.hook_add(UC_HOOK_CODE, note_operands, None, entry, entry)
    device.uc.ctl_flush_tb()

    moments = _Moments(len(STEPS) * len(_COEFFICIENTS), flow.samples)
    for first in range(0, traces, _BATCH):
        batch = np.zeros((min(_BATCH, traces - first), flow.samples), np.int16)
        operands.clear()
        for samples in batch:
            if acquisition.trace(acquisition.inputs.fixed_key, _END, samples).samples != len(
                samples
            ):
                raise TargetError("the length of a shuffled loop varies")
        moments.add(np.bitwise_count(np.array(operands)).reshape(len(batch), -1), batch)
    best: NDArray[np.float64] = np.abs(moments.correlations()).reshape(len(STEPS), -1).max(axis=1)
    return best


def measure(elf: Path, traces: int) -> Result:
    # Without shuffling the correlation is so high that few traces settle it.
    plain = best_correlations(elf, min(traces, max(100, traces // 10)), shuffled=False)
    return Result(traces, plain, best_correlations(elf, traces, shuffled=True))


class _Moments:
    """Running sums for Pearson's correlation of each column of x with each of y."""

    def __init__(self, xs: int, ys: int) -> None:
        self._count = 0
        self._x, self._y, self._xy = np.zeros((2, xs)), np.zeros((2, ys)), np.zeros((xs, ys))

    def add(self, x_batch: NDArray[np.uint8], y_batch: NDArray[np.int16]) -> None:
        # A batch's sums stay below 2^24, so they are exact in single precision.
        x, y = x_batch.astype(np.float32), y_batch.astype(np.float32)
        self._count += len(x)
        self._x += [x.sum(axis=0), (x * x).sum(axis=0)]
        self._y += [y.sum(axis=0), (y * y).sum(axis=0)]
        self._xy += x.T @ y

    def correlations(self) -> NDArray[np.float64]:
        covariance = self._count * self._xy - np.outer(self._x[0], self._y[0])
        spreads = [np.sqrt(self._count * sums[1] - sums[0] ** 2) for sums in (self._x, self._y)]
        scale = np.outer(spreads[0], spreads[1])
        result: NDArray[np.float64] = covariance / np.where(scale > 0, scale, np.inf)
        return result
