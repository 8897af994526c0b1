"""The situations that are cut, and what must hold after each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from etslab.power_cuts.case import Case
from etslab.power_cuts.rig import Rig


@dataclass(frozen=True)
class Scenario:
    name: str
    prepare: Callable[[Any], None]
    """Leaves the device just before the boot that is cut."""
    check: Callable[[Any], None]
    """Runs after the last cut."""
    suits: Callable[[Case], bool] = lambda _: True


def _swaps(case: Case) -> bool:
    return case.mode == "swap"


def _stages(case: Case) -> bool:
    return case.payload in ("delta", "compressed")


def _stands_alone(case: Case) -> bool:
    return case.payload != "delta" and case.flash.images == 1


def _trial_requested(rig: Rig) -> None:
    rig.upload(rig.new)


def _permanent_requested(rig: Rig) -> None:
    rig.upload(rig.new, permanent=True)


def _on_trial(rig: Rig) -> None:
    _trial_requested(rig)
    rig.boots(rig.new)


def _confirmed(rig: Rig) -> None:
    _on_trial(rig)
    rig.device.confirm()


def _forgery_requested(rig: Rig) -> None:
    rig.upload(rig.new, forged=True)


def _bad_patch_requested(rig: Rig) -> None:
    rig.upload(rig.bad_patch)


def _primary_erased(rig: Rig) -> None:
    rig.device.erase("primary")
    rig.device.store(rig.new.data)


def _with_full_log(prepare: Callable[[Rig], None]) -> Callable[[Rig], None]:
    def both(rig: Rig) -> None:
        prepare(rig)
        rig.fill_logs()

    return both


def _tried_then_reverted(rig: Rig) -> None:
    # If the cut let the last record through, the trial has begun, and this boot ends it.
    rig.boots(rig.new, rig.old)
    if rig.faded and rig.case.flash.images > 1:
        rig.boots(rig.new, rig.old)  # one member's record has faded, which gives a second trial
    rig.boots(rig.old)
    rig.rests_on(rig.old)


def _new_for_good(rig: Rig) -> None:
    rig.boots(rig.new)
    rig.boots(rig.new)  # a fading record is written again here
    rig.rests_on(rig.new)
    rig.refuses_old()


def _old_for_good(rig: Rig) -> None:
    rig.boots(rig.old)
    rig.boots(rig.old)
    rig.rests_on(rig.old)


SCENARIOS = (
    Scenario("trial", _trial_requested, _tried_then_reverted, _swaps),
    Scenario("permanent", _permanent_requested, _new_for_good),
    Scenario("confirm", _confirmed, _new_for_good, _swaps),
    Scenario("revert", _on_trial, _old_for_good, _swaps),
    Scenario("refusal", _forgery_requested, _old_for_good),
    Scenario("bad patch", _bad_patch_requested, _old_for_good, _stages),
    Scenario("empty primary", _primary_erased, _new_for_good, _stands_alone),
    Scenario("compact, confirm", _with_full_log(_confirmed), _new_for_good, _swaps),
    Scenario("compact, revert", _with_full_log(_on_trial), _old_for_good, _swaps),
    Scenario("compact, refusal", _with_full_log(_forgery_requested), _old_for_good),
)
