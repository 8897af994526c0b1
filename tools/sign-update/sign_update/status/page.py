"""A rollout as one HTML page, with no script and nothing to fetch."""

from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files
from itertools import islice

from sign_update.status import tables
from sign_update.status.chart import bands, chart, css_class
from sign_update.status.evidence import State
from sign_update.status.gate import Decision
from sign_update.status.logs import LogTotals
from sign_update.status.rollout import BUDGET_SPENT, Rollout

LISTED_MAX = 500


def page(rollout: Rollout, logs: LogTotals, decision: Decision | None) -> str:
    title = escape(f"Rollout of {rollout.audience.name}")
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    body = "\n".join(_body(rollout, logs, decision))
    return f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
<h1>{title}</h1>
{body}
</html>
"""


def _body(rollout: Rollout, logs: LogTotals, decision: Decision | None) -> Iterator[str]:
    sums = rollout.sums
    until = f" The logs end at {tables.iso_time(logs.last_time)}." if logs.last_time else ""
    yield f"<p>{escape(tables.headline(rollout))}{until}</p>"
    if decision:
        verdict, why = decision
        yield f'<p class="gate {verdict}"><b>{verdict.title()}:</b> {escape(why)}.</p>'
    if alarm := tables.alarm(sums):
        yield f'<p class="gate halt">{escape(alarm)}</p>'
    if sums.changes:
        yield "<h2>Devices over time (UTC)</h2>"
        yield f'<div class="scroll">{chart(sums, logs.last_time)}</div>'
        yield '<ul class="legend">'
        for name in map(css_class, reversed(bands(sums))):
            yield f'<li><i class="{name}"></i>{name.replace(" ", ", ")}</li>'
        yield '<li><i class="offered"></i>offered now</li></ul>'
    yield "<h2>By state</h2>" + _table(tables.by_state(sums))
    yield "<p>A state is proved by a receipt from the device. Anyone could have sent a claim.</p>"
    yield "<h2>By group</h2>" + _table(tables.by_group(sums))
    if sums.reasons:
        yield "<h2>By reason</h2>" + _table(tables.by_reason(sums))
    if notes := "".join(f"<li>{escape(note)}</li>" for note in tables.notes(rollout, logs)):
        yield f"<h2>Notes</h2><ul>{notes}</ul>"
    yield "<h2>Devices</h2>"
    yield from _device_lists(rollout)


def _device_lists(rollout: Rollout) -> Iterator[str]:
    kinds = rollout.sums.kinds
    counts: dict[str, int] = {state: kinds[state, True] + kinds[state, False] for state in State}
    counts[BUDGET_SPENT] = rollout.sums.budgets_spent
    for name in filter(counts.get, reversed(counts)):
        devices = islice(rollout.devices([name]), LISTED_MAX)
        yield f"<details><summary>{name}: {counts[name]:,}</summary>"
        if counts[name] > LISTED_MAX:
            yield f"<p>The first {LISTED_MAX}. <code>--list {name}</code> prints all.</p>"
        yield _table(tables.Table(tables.DEVICE_HEADINGS, list(map(tables.device_row, devices))))
        yield "</details>"


def _table(table: tables.Table) -> str:
    def row(tag: str, cells: Iterable[tables.Cell]) -> str:
        texts = (f"{cell:,}" if isinstance(cell, int) else escape(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>\n"

    rows = "".join(row("td", cells) for cells in table.rows)
    return f'<div class="scroll"><table>\n{row("th", table.headings)}{rows}</table></div>'
