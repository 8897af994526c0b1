"""The t-test plots of docs/leakage.md."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from etslab.leakage.ttest import Result, Test

_COLUMNS = 1200
_INK, _ALARM = "#1f4e79", "#b3261e"


def _draw(axes: Axes, test: Test, title: str) -> None:
    """Draw the range of t in each column of pixels, so that no peak is lost."""
    limit = max(1.5 * test.threshold, min(1.1 * test.max_t, 100))
    starts = np.unique(np.linspace(0, len(test.t) - 1, _COLUMNS).astype(int))
    t = np.clip(test.t, -limit, limit)
    low, high = np.minimum.reduceat(t, starts), np.maximum.reduceat(t, starts)
    axes.vlines(starts, np.minimum(low, 0), np.maximum(high, 0), color=_INK, linewidth=0.8)
    for sign in (-1, 1):
        axes.axhline(sign * test.threshold, color=_ALARM, linestyle="--", linewidth=0.8)
    axes.set(xlim=(0, len(t)), ylim=(-limit, limit), ylabel="t")
    axes.set_title(title, loc="left", fontsize=10)
    axes.xaxis.set_major_formatter("{x:,.0f}")


def _mark_phases(axes: Axes, result: Result, shares: int) -> None:
    def calls(function: str) -> list[int]:
        return [start for start, name in result.functions if name == function]

    hashes = calls("absorb_secret")[::shares]
    names = ["G", "combiner", "SHAKE256"] if len(hashes) == 3 else ["G", "SHAKE256"]
    marks = [(0, "decrypt"), (calls("add_bit")[0], "add"), *zip(hashes, names, strict=True)]
    for start, name in marks:
        axes.axvline(start, color="grey", linewidth=0.6)
        axes.text(start, 0.98, f" {name}", va="top", size=8, transform=axes.get_xaxis_transform())


def _save(figure: Figure, path: Path, label: str) -> None:
    figure.axes[-1].set_xlabel(label)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100, metadata={"Software": None})
    print(f"Wrote {path}")


def save_plots(folder: Path, results: list[tuple[int, Result]], control: Result) -> None:
    """Plot each (shares, result), and the first one's control with zero masks."""
    figure = Figure(figsize=(9, 2.1 * (len(results) + 1)), layout="constrained")
    *rows, last = figure.subplots(len(results) + 1, squeeze=False)[:, 0]
    for axes, (shares, result) in zip(rows, results, strict=True):
        _draw(axes, result.first_order, f"{shares} shares, {result.traces:,} traces")
        _mark_phases(axes, result, shares)
    title = f"Control: {results[0][0]} shares with every mask zero, {control.traces:,} traces"
    _draw(last, control.first_order, title)
    _save(figure, folder / "leakage-first-order.png", "sample")

    figure = Figure(figsize=(9, 2.1 * len(results)), layout="constrained")
    rows = list(figure.subplots(len(results), squeeze=False)[:, 0])
    for axes, (shares, result) in zip(rows, results, strict=True):
        title = f"{shares} shares, {result.traces:,} traces"
        _draw(axes, result.second_order, f"Control: {title}" if shares == 2 else title)
    _save(figure, folder / "leakage-second-order.png", "pair of points")
