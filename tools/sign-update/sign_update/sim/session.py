"""One power-up of a machine, and the report of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sign_update.sim.machine import Machine
from sign_update.sim.stop import Stop

MAX_RESETS = 3
"""How often the bootloader may reset to try again."""
MAX_APPLICATION_INSTRUCTIONS = 10_000_000

_LINE = re.compile(r"etsboot: (?P<event>[a-z ]+?)(?: (?P<version>\d\S*))?(?:: (?P<error>\S+))?")


@dataclass(frozen=True)
class Report:
    """The fields of `simulate --json`; docs/simulate.md explains them."""

    outcome: str
    version: str | None
    action: str
    error: str | None
    key_reads: int
    flash_ops: int
    instructions: int
    detail: str | None
    log: list[str]


def power_up(machine: Machine, *, cut_at: int | None = None, run: bool = False) -> Report:
    """Run a machine that has just been reset up to the jump or, with `run`, past it."""
    lines, key_reads = len(machine.log), machine.key_reads
    flash_ops, instructions = machine.flash.operations, machine.instructions
    machine.flash.cut_at = None if cut_at is None else flash_ops + cut_at

    stop = machine.run()
    for _ in range(MAX_RESETS):
        if stop is Stop.RESET:
            machine.reset()
            stop = machine.run()
    version, action, error = _read_log(machine.log[lines:])

    detail = None
    if stop is Stop.JUMP:
        outcome = "booted"
        if run:
            stop = machine.run(limit=MAX_APPLICATION_INSTRUCTIONS)
            detail = f"the application {_describe(stop, machine.detail)}"
    elif stop in (Stop.IDLE, Stop.RESET) and version is None and error is not None:
        outcome = "no-image"
    else:
        outcome, version = "crashed", None
        detail = f"the bootloader {_describe(stop, machine.detail)}"
    if stop is Stop.POWER_CUT:
        outcome = "power-cut"

    return Report(
        outcome=outcome,
        version=version,
        action=action,
        error=error,
        key_reads=machine.key_reads - key_reads,
        flash_ops=machine.flash.operations - flash_ops,
        instructions=machine.instructions - instructions,
        detail=detail,
        log=machine.log[lines:],
    )


def _describe(stop: Stop, detail: str) -> str:
    leads = {
        Stop.POWER_CUT: "lost power ",
        Stop.FAULT: "faulted: ",
        Stop.VIOLATION: "broke a rule: ",
        Stop.WATCHDOG: "was reset: ",
    }
    return leads.get(stop, "") + detail


def _read_log(lines: Sequence[str]) -> tuple[str | None, str, str | None]:
    """The version that booted, the last action, and the first error since that action began."""
    version, action, error = None, "none", None
    for line in filter(None, map(_LINE.fullmatch, lines)):
        if line["event"] == "booting":
            version = line["version"]
        elif line["event"] in ("installed", "reverted", "refused"):
            action, error = line["event"], None
        if line["error"] != "not-confirmed":  # the usual end of a trial is no error
            error = error or line["error"]
    return version, action, error
