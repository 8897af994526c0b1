"""The charts of docs/performance.md."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from etslab.bench import peers
from etslab.bench.results import Figures

_BLUES = ["#08306b", "#2171b5", "#4292c6", "#9ecae1"]
_PQM4_MASKED, _MKM4, _PAPER = "#d95f02", "#1b9e77", "#666666"


def _plot(axes: Axes, costs: Mapping[int, float], label: str, colour: str, style: str) -> None:
    axes.plot(
        list(costs), [cost / 1e6 for cost in costs.values()], style, color=colour, label=label
    )
    axes.set_xticks(peers.SHARES)
    axes.set_xlabel("Shares")
    axes.grid(visible=True, alpha=0.3)


def _series(figures: Figures, name: str, extra: float = 0) -> dict[int, float]:
    return {shares: figures[f"{name}.{shares}"] + extra for shares in peers.SHARES}


def _save(figure: Figure, path: Path) -> None:
    """The same figures give the same bytes."""
    with matplotlib.rc_context({"svg.hashsalt": "etsboot", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def cost_by_shares(figures: Figures, path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    ours = "etsboot, whole decapsulation with its mask generator"
    _plot(axes, _series(figures, "decapsulate"), ours, _BLUES[0], "o-")
    _plot(axes, _series(figures, "decrypt-and-g"), "etsboot, decrypt and G", _BLUES[2], "o-")
    _plot(axes, peers.PQM4_MASKED_DECRYPT_AND_G, "pqm4_masked, decrypt and G", _PQM4_MASKED, "s--")
    _plot(axes, peers.MKM4_DECRYPT_AND_G, "mkm4, decrypt and G", _MKM4, "D")
    axes.set_ylabel("Million instructions (emulated Cortex-M4)")
    axes.set_ylim(bottom=0)
    axes.legend()
    _save(figure, path)


def cost_by_verifications(figures: Figures, path: Path) -> None:
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, name in zip(panels, ("ML-DSA-65", "Falcon-1024"), strict=True):
        _plot(axes, peers.PAPER_FO, "FO, the paper's (cycles)", _PAPER, "^:")
        _plot(axes, peers.PQM4_MASKED_FO, "FO, pqm4_masked", _PQM4_MASKED, "s--")
        _plot(axes, peers.MKM4_FO, "FO, mkm4", _MKM4, "D")
        for f, colour in enumerate(_BLUES, 1):
            costs = _series(figures, "decapsulate", f * figures[f"verify.{name.lower()}"])
            _plot(axes, costs, f"etsboot, f = {f}", colour, ".-")
        axes.set_title(f"EtS with {name}")
        axes.set_yscale("log")
        axes.set_yticks([1, 3, 10, 30, 100, 300])
        axes.yaxis.set_major_formatter(ScalarFormatter())
        axes.yaxis.set_minor_formatter(NullFormatter())
    panels[0].set_ylabel("Million instructions (emulated Cortex-M4)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    _save(figure, path)
