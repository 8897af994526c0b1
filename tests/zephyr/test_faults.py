"""The fault campaign of docs/faults.md on the nRF52840's whole bootloader, from reset to the jump
or to recovery. `--fault-sites` says how thorough it is."""

import pytest

from etslab.faults.campaign import Campaign
from etslab.faults.device import LONGEST_BOOT, RAM_CONTENTS, Bootloader
from etslab.faults.emulator import Stop
from etslab.faults.faults import Coverage
from etslab.faults.judge import Hit
from etslab.faults.scenarios import SCENARIOS, Scenario
from sign_update import api

EVERY = 10  # executions of each instruction, which outside a loop are all of them
RETURN = b"\x70\x47"  # bx lr
REPLAYED = "changed-image-and-an-earlier-verdict"
START = "__start|soc_early_reset_hook|ets_wipe_ram|z_prep_c|arch_bss_zero|arch_data_copy"
JUMP = "main|__wrap_z_arm_clear_arm_mpu_config|ets_leave_zephyr|ets_handover"


@pytest.fixture(autouse=True)
def modelled(build):
    if build.board.name != "nrf52840dk":
        pytest.skip("the campaign models the nRF52840")
    needed = {"SB_CONFIG_ETSBOOT_ML_KEM_768", "SB_CONFIG_ETSBOOT_RECOVERY"}
    if not (build.guarded and build.swaps and needed <= set(build.options)):
        pytest.skip("the campaign needs CONFIG_ETSBOOT_MPU, a swap, ML-KEM-768 and recovery")


@pytest.fixture(autouse=True)
def replayed_ram(build, monkeypatch):
    """A scenario in which the application leaves in RAM the verdict of an earlier boot."""
    saved = {}

    def prepare(device):
        device.prepare_ram("zeros")
        passed = build.bootloader_symbols["cleanup_arm_interrupts"].start
        places = device.emulator.survey(LONGEST_BOOT, bytes(1 << 16), 0)
        device.emulator.restore()
        first_time = places["time"][places["pc"] == passed][0, 0]
        assert device.emulator.run(int(first_time)) is Stop.PAUSED
        ram, start = bytearray(len(device.emulator.ram)), build.board.ram[0].start
        for name in ("verdict", "image"):
            span = build.bootloader_symbols[name]
            place = slice(span.start - start, span.stop - start)
            ram[place] = device.emulator.ram[place]
        saved[device] = bytes(ram)
        SCENARIOS["changed-image"].prepare(device)

    monkeypatch.setitem(RAM_CONTENTS, REPLAYED, saved.__getitem__)
    monkeypatch.setitem(SCENARIOS, REPLAYED, Scenario(prepare, "bad-digest", REPLAYED))


def run(build, scenario, coverage, without=()):
    """The tally of the single faults. The functions of `without` return at once."""
    symbols = build.bootloader_symbols
    code = api.load_bootloader(build.bootloader.with_suffix(".hex"), build.board)
    for function in without:
        code.write(symbols[function].start, RETURN)
    recovery = symbols["boot_serial_start"].start  # the first that an outsider can talk to
    signature = build.options["SB_CONFIG_ETSBOOT_SIGNATURE"]
    bootloader = Bootloader(build.bootloader, build.board, code, signature, recovery)
    if SCENARIOS[scenario].needs not in bootloader.features:
        pytest.skip("the bootloader is built without that")

    single, double = Campaign(bootloader, scenario, coverage).run()
    print(f"\n{scenario}: {dict(single.counts)}; double skips: {dict(double.counts)}")
    for fault, where, hits in single.hits[:10]:
        print(fault, where, *hits.values(), sep="; ")
    assert single.counts["faults"] > 0
    return single


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_no_fault_gains_anything(build, scenario, pytestconfig):
    coverage = Coverage(sites=pytestconfig.getoption("--fault-sites"))
    assert run(build, scenario, coverage).hits == []


@pytest.mark.parametrize("scenario", [REPLAYED, "bad-signature", "install"])
def test_nor_does_any_at_the_start_or_the_jump(build, scenario):
    assert run(build, scenario, Coverage(EVERY, f"({START}|{JUMP})$")).hits == []


def gains(tally, hit):
    return [hits[hit] for _, _, hits in tally.hits if hit in hits]


def test_the_control_without_the_bar_one_fault_reads_the_key(build):
    without = ["ets_mpu_start", "ets_port_hide_key"]
    tally = run(build, "bad-signature", Coverage(1, "flash_nrf_read"), without)
    assert gains(tally, Hit.KEY_REACHED)


def test_the_control_without_the_wipe_one_fault_keeps_the_applications_verdict(build):
    tally = run(build, REPLAYED, Coverage(EVERY, START), ["ets_wipe_ram"])
    entry = build.board.areas["primary"].address + 0x208
    assert f"it jumped to {entry:#x}" in gains(tally, Hit.FORGERY_BOOTED)


def test_the_control_with_mcuboots_jump_one_fault_starts_the_secondary_slot(build):
    without = ["ets_mpu_start", "__wrap_z_arm_clear_arm_mpu_config"]
    tally = run(build, "bad-signature", Coverage(EVERY, "main$"), without)
    targets = [int(gain.split()[-1], 16) for gain in gains(tally, Hit.FORGERY_BOOTED)]
    secondary = build.board.areas["secondary"]
    assert any(secondary.address <= target < secondary.end for target in targets)
