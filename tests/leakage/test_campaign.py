"""The short form of `make leakage` on the firmware, and controls that must fire."""

import itertools
import json
import re

import numpy as np
import pytest
from unicorn import UC_HOOK_CODE

from etslab import report
from etslab.build import build
from etslab.leakage import constant_time, in_order, shuffling, stats
from etslab.leakage.__main__ import Measurements, main
from etslab.leakage.acquisition import NO_SHUFFLE, Acquisition
from etslab.leakage.device import kem_only_elf
from etslab.leakage.gadgets import gadget_points
from etslab.leakage.stats import threshold
from etslab.leakage.tracer import REGISTERS
from etslab.leakage.ttest import Campaign, Pairs, Result

TWO_SHARES = "ml-kem-768-2"


def test_short_form(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(report, "ROOT", tmp_path)
    firmware = build(".", "cortex-m4", board="nrf52840dk") / "bootloader.elf"
    status = main(
        ["--short", "--plots", str(tmp_path), str(kem_only_elf(TWO_SHARES)), str(firmware)]
    )
    assert status == 0, capsys.readouterr().out

    figures = json.loads((tmp_path / "build/reports/leakage.json").read_text())
    assert figures["traces"] == 400
    assert 3 < figures["max-t.order-1"] < figures["threshold"] < figures["max-t.control"]
    assert 3 < figures["max-t.payload"] < 7.1 < figures["max-t.payload.control"]
    assert figures["max-t.order-2.2"] > figures["threshold"]
    assert 3 < figures["max-t.order-2.3"] < threshold(200_000_000)
    assert figures["in-order-accesses"] == 0
    assert len(list(tmp_path.glob("leakage-*.png"))) == 2


def test_the_threshold_grows_with_the_trace():
    assert threshold(1) == pytest.approx(4.417, abs=0.001)
    assert threshold(1_000_000) == pytest.approx(6.807, abs=0.001)


def test_a_transition_between_shares_is_found_and_named():
    """Without the wipe, one share of the key overwrites the other. No value is unmasked."""

    def keep_the_last_share(device):
        def wipe(start, size):
            if size != 3 * 512 + 1024:
                device.write(start, bytes(size))
            return 0

        device.replace("ets_wipe_shuffled", wipe)

    acquisition = Acquisition(kem_only_elf(TWO_SHARES), sabotage=keep_the_last_share)
    leaks = Campaign(acquisition).run(100).leaks
    assert leaks
    for leak in leaks:
        assert re.fullmatch(r"decrypt\.c:\d+ in \w+: memory transition at `str.*`", leak)


@pytest.mark.long
def test_a_second_order_leak_at_three_shares_is_a_defect(monkeypatch):
    """The message is left in two of its three shares, within the adder. K is still right."""

    def merge_two_shares(device):
        entry, calls = device.entry("copy_top_plane"), itertools.count()

        def merge(uc, *_):
            if next(calls) % 3 == 0:  # the first share's call, which is given the workspace
                # A share's workspace is 608 bytes, and its top plane starts at 480.
                second, third = (uc.reg_read(REGISTERS[1]) + 608 * n + 480 for n in (1, 2))
                merged = zip(device.read(second, 32), device.read(third, 32), strict=True)
                device.write(second, bytes(a ^ b for a, b in merged))
                device.write(third, bytes(32))

        device.uc.hook_add(UC_HOOK_CODE, merge, None, entry, entry)

    def adder_alone(acquisition):  # to save time
        return [gadget for gadget in gadget_points(acquisition) if gadget[0] == "adder"]

    monkeypatch.setattr("etslab.leakage.ttest.gadget_points", adder_alone)
    acquisition = Acquisition(kem_only_elf("ml-kem-768-3"), sabotage=merge_two_shares)
    defects = Campaign(acquisition, all_pairs=True).run(400).defects()
    assert any(
        re.match(r"second-order leak at .* in copy_top_plane: .*, with ", defect)
        for defect in defects
    )
    assert not any("first-order" in defect for defect in defects)


@pytest.mark.parametrize(("shares", "fails"), [(2, False), (3, True)])
def test_a_hit_below_the_number_of_shares_fails_the_campaign(
    shares, fails, tmp_path, monkeypatch, capsys
):
    quiet, hit = stats.Test(np.zeros(1), 1), stats.Test(np.array([9.0]), 1)
    like_points = {2: quiet, shares: hit}
    masked = Result(400, [], quiet, [], like_points, Pairs(hit, [], ["a pair"]))
    unmasked = Result(20, [], hit, ["a point"], like_points, None)
    shuffles = shuffling.Result(64, 1, 0.9, [shuffling.Row("a pass", 0.5, None, "")], 1, [])
    found = Measurements(shares, masked, unmasked, shuffles, [])
    monkeypatch.setattr(report, "ROOT", tmp_path)
    monkeypatch.setattr("etslab.leakage.__main__.measure", lambda *_: found)
    assert main([str(kem_only_elf(TWO_SHARES))]) == fails
    assert ("3 shares: second-order leak at a pair" in capsys.readouterr().out) == fails


def test_a_shuffle_that_does_nothing_fails():
    result = shuffling.measure(
        kem_only_elf(TWO_SHARES), 64, lambda device: device.patch("ets_shuffle", NO_SHUFFLE)
    )
    assert min(row.word or row.value for row in result.rows) > 0.99
    assert any("base_multiply writes has a correlation of 1.0" in each for each in result.defects())
    assert any("a share from the key area" in place for place in result.in_order)


@pytest.mark.long
def test_the_first_releases_wipes_are_found(released):
    """It wipes each share in order, and adds Keccak's round constant in order."""
    if released.version != "0.1.0":
        pytest.skip("a later release")
    elf = released.build(".", "cortex-m4", board="nrf52840dk") / "bootloader.elf"
    result = shuffling.measure(elf, 64)
    assert result.max_value > 0.99
    assert " in memset: memory transition" in max(result.rows, key=lambda row: row.value).place
    assert {re.search(r" in (\w+):", place)[1] for place in result.in_order} == {"memset", "iota"}
    assert any("add_masks writes has a correlation of 1.000" in each for each in result.defects())


@pytest.mark.parametrize("name", ["ml-kem-1024-2", "x-wing-2", "ml-kem-768-5", "portable-3"])
def test_other_builds_take_constant_time(name):
    assert constant_time.check(kem_only_elf(name), runs=3) == []


@pytest.mark.parametrize("name", ["ml-kem-1024-2", "x-wing-2"])
def test_other_builds_touch_no_share_in_order(name):
    assert in_order.find(Acquisition(kem_only_elf(name), shuffled=True)) == []


@pytest.mark.parametrize(
    ("code", "aspect"),
    [
        ("c007 00d0 00bf", "a branch"),  # lsls r0, #31; beq .+4; nop
        ("c0b2 085c", "an address"),  # uxtb r0, r0; ldrb r0, [r1, r0]
        ("b0fb f1f0", "a division"),  # udiv r0, r0, r1
    ],
)
def test_a_secret_that_steers_anything_is_found(code, aspect):
    def misuse_a_share(device):  # after ldr r0, [r1], and before bx lr
        device.patch("subtract_masks", bytes.fromhex(f"0868 {code} 7047"))

    findings = constant_time.check(kem_only_elf(TWO_SHARES), 3, misuse_a_share)
    assert f"{aspect} depends on the key or the message" in findings
    assert all(finding.startswith(aspect) for finding in findings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "cannot read"),
        (lambda elf: b":00000001FF\n", "not a 32-bit ARM ELF"),
        (lambda elf: elf.replace(b"etsboot\0bld", b"another\0bld"), "no build record"),
        (lambda elf: elf.replace((-70002).to_bytes(4, "little", signed=True), bytes(4)), "a key"),
        (lambda elf: elf.replace(b".symtab", b".absent"), "unstripped"),
        (lambda elf: elf[: len(elf) // 2], "cut short"),
        (lambda elf: elf.replace(b"ets_shuffle\0", b"ets_inlined\0"), "without LTO"),
    ],
)
def test_a_file_that_cannot_be_measured(tmp_path, capsys, change, message):
    path = tmp_path / "file.elf"
    if change:
        path.write_bytes(change(kem_only_elf(TWO_SHARES).read_bytes()))
    assert main(["--short", str(path)]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
