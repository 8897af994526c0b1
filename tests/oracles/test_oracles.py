"""Whatever an outsider writes to the secondary slot, and whenever the power fails, two devices that
differ only in their firmware's plain bytes show the same. ETS_ORACLE_SCALE=N runs N times as much.
"""

from itertools import count, islice

import pytest

from etslab.build import ROOT, build
from support.oracles import twins
from support.oracles.rigs import BOARD, EmulatedRig, HostRig
from support.oracles.scripts import BODY_SIZES, FORMAT_1, OLD, SCRIPTS, Boot, Script, script
from support.oracles.twins import SCALE, accidents

EMULATED_SCRIPTS = 5


@pytest.fixture(scope="module")
def host():
    with HostRig(ROOT) as rig:
        yield rig


def test_errors_logs_and_flash_accesses_do_not_depend_on_the_firmware(host):
    total = SCRIPTS * SCALE
    assert accidents(host, map(script, range(total))) <= total // 50


@pytest.mark.long
def test_instruction_counts_do_not_depend_on_the_firmware(host):
    """Emulation is slow, so it runs only scripts in which some boot ends in a new way."""

    def novel():
        seen = set()
        for each in map(script, count()):
            events = twins.observe(host, each)[0]
            endings = {event for event in events if isinstance(event, tuple)}
            if endings - seen or each.number >= SCRIPTS:
                seen |= endings
                yield each

    rig = EmulatedRig(build(".", "cortex-m4", board=BOARD))
    total = EMULATED_SCRIPTS * SCALE
    assert accidents(rig, islice(novel(), total)) <= total // 2


@pytest.mark.parametrize("sizes", BODY_SIZES)
def test_a_cut_can_fall_on_any_operation(host, sizes):
    def status(*boots):
        events = twins.observe(host, Script(0, sizes, (OLD,), "random", False, boots))[0]
        return events[-1][0]

    assert status(Boot(cut=FORMAT_1.install)) == "ok"
    assert status(Boot(), Boot(cut=FORMAT_1.revert)) == "ok"
    assert status(Boot(), Boot(cut=FORMAT_1.revert // 3)) == "power-cut"
