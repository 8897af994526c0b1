"""The short form of `make faults`: every instruction of the code that decides, and a sample."""

import pytest

from etslab.faults import thumb
from etslab.faults.campaign import DECISIONS, Coverage, Walk, attack
from etslab.faults.forgeries import make_target
from etslab.faults.victim import Result

SHORT = Coverage(every=2000, always=DECISIONS, kernel_every=200_000)
GATE = Coverage(every=1 << 30, always="ets_tally_", kernel_every=1 << 30)


@pytest.mark.parametrize(
    ("signature", "forgery"),
    [
        ("ml-dsa-65", "bad signature"),
        ("falcon-1024", "changed primary image"),
        ("falcon-1024", "old primary image"),
    ],
)
def test_no_fault_is_a_hit(signature, forgery):
    tally = attack(make_target(signature, forgery), SHORT)
    assert tally.hits == []
    assert tally.results[Result.CARRIED_ON] > 500


@pytest.mark.parametrize(
    ("forgery", "result"),
    [("bad signature", Result.KEY_REACHED), ("old primary image", Result.FORGERY_BOOTED)],
)
def test_one_verification_is_not_enough(forgery, result):
    walk = Walk(make_target("falcon-1024", forgery, control=True), GATE)
    assert any((fault.what, fault.result) == ("skipped", result) for fault in walk.faults())


def test_the_shortcuts_change_no_result():
    target = make_target("falcon-1024", "old primary image", control=True)
    quick, exact = (list(Walk(target, GATE, exact=exact).faults()) for exact in (False, True))
    assert quick == exact
    assert Result.FORGERY_BOOTED in {fault.result for fault in exact}


def test_no_fault_in_recording_a_refusal_lowers_the_floor():
    coverage = Coverage(1 << 30, "write_record|ets_state_append", 1 << 30)
    tally = attack(make_target("falcon-1024", "old release"), coverage)
    assert tally.hits == []
    assert tally.results.total() > 50


def test_it_blocks_are_followed():
    state = thumb.decode(bytes.fromhex("06bf0000"), 0).opens_it  # itte eq
    zero_flag, taken = 1 << 30, []
    while state:
        taken.append(thumb.condition_holds(state, zero_flag))
        state = thumb.advance_it(state)
    assert taken == [True, True, False]
