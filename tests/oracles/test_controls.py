"""The search for oracles finds those that the first release has, and is not fooled by chance."""

import functools
from dataclasses import replace

import pytest

from etslab.released import RELEASED
from support.oracles import twins
from support.oracles.rigs import BOARD, EmulatedRig, HostRig
from support.oracles.scripts import HEADER, OLD, SCRIPTS, Boot, Overwrite, Plant, Script, script

pytestmark = [
    pytest.mark.long,
    pytest.mark.parametrize("released", RELEASED[:1], ids=["first"], indirect=True),
]


@pytest.fixture(scope="module")
def rig(released):
    with HostRig(released.tree) as rig:
        yield rig


@pytest.fixture(scope="module")
def find(rig):
    """Gives the first leak of some kind, in its simplest form, among those that need a write."""

    @functools.cache
    def leak(number):
        each = script(number)
        return twins.simplest(rig, each) if twins.leaks(rig, each) else None

    def find(wanted):
        found = filter(None, map(leak, range(SCRIPTS)))
        return next(each for each in found if writes(each) and wanted(each))

    return find


def writes(found):
    return [write for boot in found.boots for write in boot.writes]


def uncut(found):
    return not any(boot.cut for boot in found.boots)


def test_it_finds_that_the_backups_header_aims_the_parser_into_the_decrypted_body(find):
    found = find(lambda each: uncut(each) and each.number % 3)  # a random one, not the sweep's
    planted, changed = writes(found)
    assert (planted.image, planted.part) == (OLD, "tlvs")
    assert planted.offset < HEADER + found.sizes[OLD]
    assert changed.at in (8, 12), "the header's size, or the body's"


def test_it_finds_that_after_a_cut_revert_the_name_of_the_error_tells(rig, find):
    def ends_differently(found):
        first, second = twins.observe(rig, found)
        return first[-1] != second[-1]

    found = find(ends_differently)
    assert found.boots[1].cut


def test_it_finds_that_longer_tlvs_lead_the_parser_into_the_trial_image(rig, find):
    found = find(lambda each: OLD not in each.differing)
    assert writes(found) == [Plant(OLD, HEADER + found.sizes[OLD], "longer tlvs")]


def test_the_released_binary_shows_the_first_in_the_length_of_a_boot(released, find):
    rig = EmulatedRig(released.build(".", "cortex-m4", board=BOARD))
    first, second = (sum(event[-1] for event in run) for run in twins.observe(rig, find(uncut)))
    assert first > second + 10_000


def test_a_difference_that_comes_from_the_ciphertext_is_no_leak(rig):
    """Writing a byte of one twin's backup to both spoils only the other's."""
    trial = Script(0, (1500, 9000), (OLD,), "random", False, (Boot(),))
    for at in range(HEADER, HEADER + 3):  # one time in 256, the two bytes are equal
        twins.observe(rig, trial)
        unchanged = Overwrite(at, rig.read("secondary", at, 1))
        meddling = replace(trial, boots=(Boot(), Boot((unchanged,))))
        if difference := twins.compare(rig, meddling):
            break
    assert difference
    assert not difference.leak
