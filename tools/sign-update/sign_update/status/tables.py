"""A rollout as tables and notes, which the text and the page share."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from sign_update.package.targets import BOOTLOADER
from sign_update.status.evidence import State
from sign_update.status.logs import LogTotals
from sign_update.status.rollout import BUDGET_SPENT, DeviceStatus, Kind, Rollout, Sums

REASONS_MAX = 20
DEVICE_HEADINGS = ("serial", "group", "state", "evidence", "reason", "since", "running")

Cell = str | int


class Table(NamedTuple):
    headings: tuple[str, ...]
    rows: list[tuple[Cell, ...]]


def iso_time(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def headline(rollout: Rollout) -> str:
    sums = rollout.sums
    groups = f" in {', '.join(rollout.only_groups)}" if rollout.only_groups else ""
    return (
        f"{rollout.audience.name} is offered to {sums.offered_kinds.total():,} "
        f"of {sums.kinds.total():,} devices{groups}."
    )


def by_state(sums: Sums) -> Table:
    rows: list[tuple[Cell, ...]] = []
    for state in State:
        proved, claimed = sums.kinds[state, True], sums.kinds[state, False]
        if state is State.WAITING:
            rows.append((state, claimed, "", ""))
        else:
            rows.append(
                (state, proved + claimed, "" if state is State.REFUSED else proved, claimed)
            )
    return Table(("state", "devices", "proved", "claimed"), rows)


def by_group(sums: Sums) -> Table:
    def cell(kinds: Counter[Kind], state: State) -> Cell:
        proved, claimed = kinds[state, True], kinds[state, False]
        if state is State.WAITING or not claimed:
            return proved + claimed
        return f"{proved + claimed:,} ({claimed:,} claimed)"

    rows = [
        (name, kinds.total(), *(cell(kinds, state) for state in State))
        for name, kinds in sorted(sums.groups.items())
    ]
    return Table(("group", "devices", *State), rows)


def reasons(sums: Sums) -> list[tuple[State, str, int, int]]:
    """Each state and reason, its devices, and those whose state is proved. The largest first."""
    totals: Counter[tuple[State, str]] = Counter()
    for (state, reason, _), count in sums.reasons.items():
        totals[state, reason] += count
    rows = [(*key, count, sums.reasons[*key, True]) for key, count in totals.items()]
    return sorted(rows, key=lambda row: (-row[2], row))


def by_reason(sums: Sums) -> Table:
    found = reasons(sums)
    rows: list[tuple[Cell, ...]] = [
        (f"{state}: {reason}", count, proved if state is State.REVERTED else "")
        for state, reason, count, proved in found[:REASONS_MAX]
    ]
    if rest := found[REASONS_MAX:]:
        rows.append((f"{len(rest):,} other reasons", sum(row[2] for row in rest), ""))
    return Table(("reason", "devices", "proved"), rows)


def evidence_of(device: DeviceStatus) -> str | None:
    if device.verdict.state is State.WAITING:
        return None
    return "proved" if device.verdict.proved else "claimed"


def device_row(device: DeviceStatus) -> tuple[str, ...]:
    state, _, reason, steps, disputed = device.verdict
    return (
        device.serial or device.kid.hex(),
        device.group,
        state,
        "disputed" if disputed else evidence_of(device) or "-",
        reason or "-",
        iso_time(steps[-1][0]) if steps else "-",
        device.running or "-",
    )


def alarm(sums: Sums) -> str | None:
    if not sums.budgets_spent:
        return None
    return (
        f"Devices that claim failed decapsulations: {sums.budgets_spent:,}. A signing key may have "
        f"been stolen, or their own keys are damaged. --list {BUDGET_SPENT} names them."
    )


def notes(rollout: Rollout, logs: LogTotals) -> Iterator[str]:
    """What a reader should know before trusting the figures."""
    audience = rollout.audience
    if not logs.news:
        yield "The logs hold no news. Do the devices send it, and to this server?"
    if not all(audience.can_prove):
        what = "A bootloader" if audience.target == BOOTLOADER else "A release in format 1"
        yield f"{what} has no receipts, so its devices can only claim."
    counts = {
        f"Log lines that could not be read, from {logs.first_unreadable}": logs.unreadable_lines,
        "News that is malformed": logs.malformed_news,
        "News from devices that the release is not for": rollout.strangers,
        "News with a wrong receipt, forged or from another release": rollout.bad_receipts,
        "Devices whose proof was disputed by later news": rollout.sums.disputed,
        "Retired devices, which are not counted": sum(audience.retired),
        "Active devices that the release is not for": audience.left_out,
    }
    yield from (f"{what}: {count:,}." for what, count in counts.items() if count)
