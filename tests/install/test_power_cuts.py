"""The short form of `make power-cuts`, and its controls."""

from dataclasses import replace

import pytest

from etslab.power_cuts.campaign import run_case, run_control
from etslab.power_cuts.cases import EVERYTHING, FORMAT_1, FORMAT_2, HOSTILE, LIFE
from etslab.power_cuts.rig import Rig
from etslab.product import PLAIN_MARK
from support.host import install, product
from support.long import long


@pytest.mark.parametrize("index", [long(0), 1, long(2), 3, long(4), 5, 7, 8])
def test_no_cut_does_harm(index):
    case = FORMAT_1[index]
    usual = (case.mode, case.kem) == ("swap", "ml-kem-768") and index != 3
    tally = run_case(
        replace(case, second_cuts=1, rounds=1), target="host" if usual else "sanitized"
    )
    assert tally.defects == []
    assert tally.cuts > 100


def test_no_cut_does_harm_with_an_external_slots_geometry():
    tally = run_case(replace(FORMAT_1[-1], old_size=9000, second_cuts=0))
    assert tally.defects == []
    assert tally.cuts > 100


@pytest.mark.parametrize(
    "case",
    [
        *FORMAT_2[1:3],
        HOSTILE[1],
        LIFE[0],
        replace(LIFE[1], flash=EVERYTHING),
        replace(LIFE[-1], flash=EVERYTHING),
    ],
    ids=lambda case: f"{case.subject}, {case.payload}",
)
def test_no_cut_does_harm_in_format_2(case):
    tally = run_case(replace(case, second_cuts=1, rounds=1), every=5)
    assert tally.defects == []
    assert tally.cuts > 60


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("journal", ""),
        ("staging", "plain firmware"),
        ("anchors", "wrong anchors"),
        long("mailbox", "part of a bootloader"),
        long("set", "runs with image 1"),
    ],
)
def test_a_sabotaged_core_fails_the_campaign(name, harm):
    assert any(harm in defect for defect in run_control(name, every=3).defects)


def test_one_case_compacts_in_the_middle_of_a_swap(make_device):
    device = make_device(FORMAT_1[1].flash, image=product().factory(size=6000))
    install(device, product().update("2.0.0", 17))
    assert min(device.erase_counts("state")) == 1  # both banks


@pytest.mark.parametrize("payload", ["format 1", "delta"])
def test_the_search_finds_what_is_planted(make_device, payload):
    case = replace(FORMAT_2[2], payload=payload)
    keyed = replace(product(), format=1 if payload == "format 1" else 2)
    device = make_device(case.flash, of=keyed, image=keyed.factory("0.1.0"))
    rig = Rig(device, case)
    clean = device.snapshot()
    assert not rig.leaks()
    for planted in [*keyed.secrets(rig.new), rig.backup_keys()[0], PLAIN_MARK]:
        device.restore(clean)
        device.write("secondary", 1001, planted)
        assert rig.leaks()
