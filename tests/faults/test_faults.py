"""The short form of `make faults`. To be quick, most tests name the functions to fault.
The campaign itself is told nothing."""

import subprocess
import sys

import pytest

from etslab.faults.campaign import Campaign
from etslab.faults.controls import CONTROLS
from etslab.faults.device import bare_metal
from etslab.faults.faults import Coverage
from etslab.faults.judge import Hit
from etslab.faults.runs import Run, carry_out_all
from support.long import long
from support.released import released  # noqa: F401

DECISIONS = (
    "main|ets_boot|ets_image_approved|ets_install_pending|begin|ets_job_check_primary|"
    "ets_gate|run_pass|check_envelope|ets_tally_"
)


@pytest.mark.parametrize(
    ("signature", "scenario"),
    [
        ("ml-dsa-65", "bad-signature"),
        ("falcon-1024", "changed-image"),
        long("falcon-1024", "old-image"),
        ("falcon-1024", "borrowed-voucher"),
    ],
)
def test_no_fault_in_a_decision_lets_a_forgery_through(signature, scenario):
    tally, _ = Campaign(bare_metal(signature), scenario, Coverage(2, DECISIONS)).run()
    assert tally.hits == []
    assert tally.counts["faults"] > 500


@pytest.mark.parametrize(
    ("scenario", "functions"),
    [
        long("install", "ets_cipher_|ets_backup_write|read_encrypted|ets_board_program|swap|begin"),
        ("confirmation", "ets_trial_end|ets_job_conclude|write_record|ets_state_append"),
        long("resumed-revert", "ets_job_|read_old|ets_copy"),
        ("install-2", "ets_stream_(writer_open|seal)|ets_vault_receipts|start_notes|ets_notes_put"),
        ("rotation", "ets_anchors_(change|put_tail)"),
    ],
)
def test_no_fault_in_a_genuine_update_is_a_hit(scenario, functions):
    tally, _ = Campaign(bare_metal(), scenario, Coverage(1, functions)).run()
    assert tally.hits == []
    assert tally.counts["faults"] > 200
    assert tally.counts["unchecked"] < tally.counts["faults"] / 100


@pytest.mark.long
def test_no_skip_in_the_staging_is_a_hit():
    campaign = Campaign(bare_metal(), "delta", Coverage(1, "ets_stage|read_piece"))
    skips = [campaign.judge(fault).hits for fault in campaign.faults() if fault.what == "skip"]
    assert not any(skips)
    assert len(skips) > 100


def test_no_fault_takes_a_delta_for_another_base_to_the_key():
    coverage = Coverage(2, "ets_admit|ets_gate_update|ets_check_base")
    tally, _ = Campaign(bare_metal("falcon-1024"), "wrong-base", coverage).run()
    assert tally.hits == []
    assert tally.counts["faults"] > 200


def test_the_staging_without_its_veil_has_a_hit():
    control = CONTROLS["no-veil"]
    campaign = Run.of_control(control, Coverage()).campaign()
    assert any(control.shown_by(campaign.judge(fault).hits) for fault in campaign.faults())


@pytest.mark.long
@pytest.mark.parametrize(
    ("engine", "hits"),
    [({}, set()), ({"sha256_engine": "portable"}, {Hit.FORGERY_BOOTED})],
    ids=["small", "control-without-an-echo"],
)
def test_the_small_sha256_hashes_only_what_will_run(engine, hits):
    bootloader = bare_metal("falcon-1024", optimize="size", **engine)
    tally, _ = Campaign(bootloader, "changed-bit", Coverage(1, ".*sha256_(blocks|process)")).run()
    assert {hit for _, _, found in tally.hits for hit in found} == hits
    assert tally.counts["faults"] > 200


def test_no_fault_in_recording_a_refusal_lowers_the_floor():
    coverage = Coverage(4, "write_record|ets_state_append")
    tally, _ = Campaign(bare_metal("falcon-1024"), "old-release", coverage).run()
    assert tally.hits == []
    assert tally.counts["faults"] > 50


@pytest.mark.parametrize(
    ("scenario", "hit"), [("bad-signature", Hit.KEY_REACHED), ("old-image", Hit.FORGERY_BOOTED)]
)
def test_one_verification_is_not_enough(scenario, hit):
    bootloader = bare_metal("falcon-1024", verifications=1)
    campaign = Campaign(bootloader, scenario, Coverage(16, "ets_tally_|ets_falcon_verify"))
    skips = (fault for fault in campaign.faults() if fault.what == "skip")
    assert any(hit in campaign.judge(fault).hits for fault in skips)


@pytest.mark.long
@pytest.mark.usefixtures("released")
@pytest.mark.parametrize(
    ("name", "functions"),
    [
        ("body-hashed-once", "ets_job_check_primary|ets_port_read"),
        ("backup-without-key", "ets_cipher_open"),
        ("keystream-used-twice", "read_encrypted"),
        ("key-left-open", "ets_port_read"),
    ],
)
def test_the_first_release_has_its_known_defects(name, functions):
    control = CONTROLS[name]
    campaign = Campaign(bare_metal(released=True), control.scenario, Coverage(2, functions))
    faults = campaign.faults()
    assert any(control.shown_by(campaign.judge(fault).hits) for fault in faults)


@pytest.mark.long
@pytest.mark.usefixtures("released")
def test_a_listed_hit_can_be_replayed_with_other_keys(capsys):
    run = Run("changed-image", "ml-dsa-65", Coverage(2, "ets_port_read"), released=True)
    carry_out_all([run], listed=[run], jobs=1)
    hit = next(line for line in capsys.readouterr().out.splitlines() if "forgery-booted" in line)

    command = [sys.executable, "-m", "etslab.faults", "--released", "--scenario", run.scenario]
    command += ["--replay", hit.split()[2]]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1, done.stderr
    assert "forgery-booted: it jumped" in done.stdout


@pytest.mark.long
def test_no_return_to_another_place_in_the_swap_uses_a_keystream_twice():
    campaign = Campaign(bare_metal(), "permanent-install", Coverage(16, "ets_copy$|move_stride"))
    returns = 0
    for fault in campaign.faults():
        if fault.what == "skip" and campaign.describe(fault.site).startswith("`bl "):
            for bit in range(1, 8):
                returns += 1
                assert not campaign.judge(fault._replace(what=f"lr.{bit}")).hits, (fault, bit)
    assert returns > 100


def test_no_flipped_bit_adds_a_revocation_to_a_confirmation():
    campaign = Campaign(bare_metal(), "confirmation", Coverage(16, "ets_history_add"))
    flips = 0
    for fault in campaign.faults():
        if fault.what.startswith("r"):
            flips += 1
            lowest = fault._replace(what=fault.what.split(".")[0] + ".0")
            assert not campaign.judge(lowest).hits, lowest
    assert flips > 50
