"""The table that a campaign prints, and the JSON file that it leaves."""

import json
from collections.abc import Iterable, Mapping, Sequence

from etslab.build import ROOT


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table: the first column flush left, the others flush right."""
    cells = [list(headings)]
    cells += [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    for first, *rest in cells:
        print("|", " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]), "|")


def write_report(name: str, figures: Mapping[str, float]) -> None:
    """Write build/reports/NAME.json."""
    path = ROOT / "build/reports" / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(figures, indent=2) + "\n")
    print(f"Wrote {path.relative_to(ROOT)}")
