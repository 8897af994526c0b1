"""The two things that a figure must stay under: its target, and its own recorded value."""

import json

from etslab.bench.results import Figures
from etslab.build import ROOT

RECORD = ROOT / "tools/lab/bench/recorded.json"
GROWTH = 0.02

TARGETS = {
    "boot.256k": 9_000_000,
    "update.256k": 70_000_000,
    "update-format-2.256k": 90_000_000,
    "flash": 48 * 1024,
    "flash.smallest": 19 * 1024,
    "flash.stage0": 4 * 1024,
    "erases.update.256k.compact": 136,
    "ram": 24 * 1024,
    "verify.ml-dsa-65": 2_150_000,
    "verify-prepared.ml-dsa-65": 700_000,
    "verify.falcon-1024": 800_000,
    "decrypt-and-g.2": 320_000,
    "decrypt-and-g.3": 530_000,
    "decrypt-and-g.4": 780_000,
    "decapsulate.3": 1_300_000,
    "sign.256k-bin": 1.0,
    "sign.4m-hex": 0.25,
}


def is_timed(name: str) -> bool:
    """Times vary with the machine and its load, so they are not held to their record."""
    return name.startswith("sign.")


def recorded() -> dict[str, float]:
    return dict(json.loads(RECORD.read_text()))


def record(figures: Figures) -> None:
    RECORD.write_text(json.dumps(figures, indent=2, sort_keys=True) + "\n")


def missed_targets(figures: Figures) -> list[str]:
    return [
        f"{name} is {figures[name]:,}, over its target of {target:,}"
        for name, target in TARGETS.items()
        if name in figures and figures[name] > target
    ]


def regressions(figures: Figures, before: Figures) -> list[str]:
    """Name each count or size that has grown too much, or is on one side only."""
    problems = []
    for name in sorted(name for name in {*figures, *before} if not is_timed(name)):
        if name not in before:
            problems.append(f"{name} has no recorded value")
        elif name not in figures:
            problems.append(f"{name} is recorded, but was not measured")
        elif figures[name] > before[name] * (1 + GROWTH):
            problems.append(f"{name} grew from {before[name]:,} to {figures[name]:,}")
    return problems
