"""One power-up of a machine, and the report of it."""

from dataclasses import dataclass

from sign_update.sim.application import self_update_under_way
from sign_update.sim.log import Fate, read_log
from sign_update.sim.machine import Machine
from sign_update.sim.stop import Stop

MAX_RESETS = 3
"""How often the bootloader may reset to try again."""
MAX_SELF_UPDATE_RESETS = 32
"""A self-update takes 4 or 5, and one more for each copying that fails."""
MAX_APPLICATION_INSTRUCTIONS = 10_000_000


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
    targets: dict[str, Fate]


def power_up(machine: Machine, *, cut_at: int | None = None, run: bool = False) -> Report:
    """Run a machine that has just been reset up to the jump or, with `run`, past it."""
    lines, key_reads = len(machine.log), machine.key_reads
    flash_ops, instructions = machine.flash.operations, machine.instructions
    machine.flash.cut_at = None if cut_at is None else flash_ops + cut_at

    stop, detail = _run_bootloader(machine)
    summary = read_log(machine.log[lines:])
    version, error = summary.booted, summary.error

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
        action=summary.action,
        error=error,
        key_reads=machine.key_reads - key_reads,
        flash_ops=machine.flash.operations - flash_ops,
        instructions=machine.instructions - instructions,
        detail=detail,
        log=machine.log[lines:],
        targets=summary.targets,
    )


def _run_bootloader(machine: Machine) -> tuple[Stop, str | None]:
    """Follow the resets. Gives the last stop, and any fault that a self-update survived."""
    retries = restarts = 0
    survived = None
    while True:
        began_updating = self_update_under_way(machine.board, machine.flash)
        stop = machine.run(spot_hangs=began_updating)
        updating = began_updating or self_update_under_way(machine.board, machine.flash)
        if updating and restarts < MAX_SELF_UPDATE_RESETS:
            restarts += 1
            watched = machine.chip.watchdog_period is not None
            if stop is Stop.WATCHDOG or (stop is Stop.IDLE and watched):
                machine.reset(watchdog=True)
                continue
            if stop is Stop.FAULT:  # a handler resets the chip, and so does a lock-up
                survived = f"a bootloader {_describe(stop, machine.detail)}"
            elif stop is not Stop.RESET:
                return stop, survived
        elif stop is Stop.RESET and retries < MAX_RESETS:
            retries += 1
        else:
            return stop, survived
        machine.reset()


def _describe(stop: Stop, detail: str) -> str:
    leads = {
        Stop.POWER_CUT: "lost power ",
        Stop.FAULT: "faulted: ",
        Stop.VIOLATION: "broke a rule: ",
        Stop.WATCHDOG: "was reset: ",
    }
    return leads.get(stop, "") + detail
