"""A sample of the single faults in stage 0. `make faults` has them all."""

import pytest

from etslab.faults.stage0 import CONTROLS, Campaign, control_hits


@pytest.mark.parametrize("step", ["no-order", "torn-order", "half-copied"])
def test_no_fault_starts_what_was_not_gated(step):
    faults, hits = Campaign(step, bits=1).run()
    assert faults > 500
    assert hits == []


@pytest.mark.parametrize("name", CONTROLS)
def test_control_without_a_defence_one_does(name):
    assert control_hits(name) > 0
