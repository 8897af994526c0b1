"""A rollout as text for a terminal, or as JSON. Both come in pieces, since a fleet may be large."""

import dataclasses
import json
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from sign_update.status import tables
from sign_update.status.evidence import State
from sign_update.status.gate import Decision
from sign_update.status.logs import LogTotals
from sign_update.status.rollout import LISTS, DeviceStatus, Kind, Rollout

_DEVICE_LINE = "{:20}  {:12}  {:9}  {:8}  {:20}  {:20}  {}\n"


def _lines(table: tables.Table) -> Iterator[str]:
    rows = [
        [f"{cell:,}" if isinstance(cell, int) else cell for cell in row]
        for row in [table.headings, *table.rows]
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        yield "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip() + "\n"


def as_text(rollout: Rollout, listed: Collection[str]) -> Iterator[str]:
    """The sums; or if `listed` names states, the devices in those."""
    if listed:
        yield _DEVICE_LINE.format(*tables.DEVICE_HEADINGS)
        for device in rollout.devices(listed):
            yield _DEVICE_LINE.format(*tables.device_row(device))
        return
    yield tables.headline(rollout) + "\n"
    for make in (tables.by_state, tables.by_group, tables.by_reason):
        if (table := make(rollout.sums)).rows:
            yield "\n"
            yield from _lines(table)


def _states(kinds: Counter[Kind]) -> dict[str, dict[str, int]]:
    def counts(state: State) -> dict[str, int]:
        proved, other = kinds[state, True], kinds[state, False]
        claimed = 0 if state is State.WAITING else other
        return {"devices": proved + other, "proved": proved, "claimed": claimed}

    return {state: counts(state) for state in State}


def _describe(device: DeviceStatus) -> dict[str, Any]:
    state, _, reason, steps, disputed = device.verdict
    return {
        "serial": device.serial,
        "kid": device.kid.hex(),
        "group": device.group,
        "offered": device.offered,
        "state": state,
        "evidence": tables.evidence_of(device),
        "disputed": disputed,
        "reason": reason,
        "since": tables.iso_time(steps[-1][0]) if steps else None,
        "last_heard": tables.iso_time(device.last_heard) if device.last_heard else None,
        "running": device.running,
        "failures_left": device.failures_left,
    }


def as_json(
    rollout: Rollout, logs: LogTotals, decision: Decision | None, listed: Collection[str]
) -> Iterator[str]:
    """The sums, and the devices in the `listed` states, or else all."""
    sums = rollout.sums
    summary = {
        "version": rollout.audience.version,
        "target": rollout.audience.target,
        "total": sums.kinds.total(),
        "offered": sums.offered_kinds.total(),
        "gate": decision._asdict() if decision else None,
        "states": _states(sums.kinds),
        "groups": {name: _states(kinds) for name, kinds in sorted(sums.groups.items())},
        "reasons": [
            dict(zip(("state", "reason", "devices", "proved"), row, strict=True))
            for row in tables.reasons(sums)
        ],
        "disputed": sums.disputed,
        "budgets_spent": sums.budgets_spent,
        "retired": sum(rollout.audience.retired),
        "not_in_release": rollout.audience.left_out,
        "logs": {
            **dataclasses.asdict(logs),
            "last_time": tables.iso_time(logs.last_time) if logs.last_time else None,
            "news_of_other_devices": rollout.strangers,
            "wrong_receipts": rollout.bad_receipts,
        },
    }
    yield "{\n"
    yield from (f'  "{name}": {json.dumps(value)},\n' for name, value in summary.items())
    yield '  "devices": ['
    for number, device in enumerate(rollout.devices(listed or LISTS)):
        yield f"{',' if number else ''}\n    {json.dumps(_describe(device))}"
    yield "\n  ]\n}\n"
