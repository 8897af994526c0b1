"""The short form of `make leakage` on the firmware, and controls that must fire."""

import json
import re

import pytest

from etslab import report
from etslab.build import build
from etslab.leakage import constant_time, shuffling
from etslab.leakage.__main__ import main
from etslab.leakage.acquisition import NO_SHUFFLE, Acquisition
from etslab.leakage.device import kem_only_elf
from etslab.leakage.ttest import Campaign, threshold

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
    assert figures["max-t.order-2.2"] > figures["threshold"]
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

        device.replace("ets_wipe", wipe)

    acquisition = Acquisition(kem_only_elf(TWO_SHARES), sabotage=keep_the_last_share)
    leaks = Campaign(acquisition).run(100).leaks
    assert leaks
    for leak in leaks:
        assert re.fullmatch(r"decrypt\.c:\d+ in \w+: memory transition at `str.*`", leak)


def test_a_shuffle_that_does_nothing_fails(monkeypatch):
    def unshuffled(elf, **options):
        return Acquisition(elf, sabotage=lambda d: d.patch("ets_shuffle", NO_SHUFFLE), **options)

    monkeypatch.setattr(shuffling, "Acquisition", unshuffled)
    assert not shuffling.measure(kem_only_elf(TWO_SHARES), 50).passed


@pytest.mark.parametrize("name", ["ml-kem-1024-2", "x-wing-2", "ml-kem-768-5", "portable-3"])
def test_other_builds_take_constant_time(name):
    assert constant_time.check(kem_only_elf(name), runs=3) == []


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
