"""The bootloader's ELF."""

import pytest
from unicorn import UC_HOOK_CODE, UC_HOOK_MEM_WRITE
from unicorn.arm_const import UC_ARM_REG_XPSR

from etslab.leakage.__main__ import SHORT_TRACES, measure
from sign_update.image.memory import Memory, load_memory
from sign_update.sim import application
from sign_update.sim.machine import Machine
from sign_update.sim.session import power_up

IT_STATE = 0x0600_FC00

# Registers of the nRF52840.
RAM_POWER = range(0x4000_0900, 0x4000_0990, 16)  # one for each block
READ_BY_ZEPHYR = {
    0x1000_0010: 4096,  # the size of a page of flash
    0x1000_0014: 256,  # and their number
    0x4000_0418: 0x1_0001,  # the slow clock runs
    0x5000_0510: 0xFFFF_FFFF,  # no button is pressed
}


@pytest.fixture
def guarded_nrf(build):
    if build.board.name != "nrf52840dk" or not build.guarded:
        pytest.skip("needs the nRF52840 and CONFIG_ETSBOOT_MPU")


def test_mcuboots_own_loader_is_gone(build):
    assert {"main", "boot_go_hook", "ets_boot"} <= set(build.bootloader_symbols)
    assert not {"boot_go", "context_boot_go", "swap_run"} & set(build.bootloader_symbols)


def test_size(build):
    options = build.options
    if options["SB_CONFIG_ETSBOOT_MORE_SIGNATURES"] or "SB_CONFIG_ETSBOOT_X_WING" in options:
        pytest.skip("the budget is for one signature and ML-KEM")
    limit = 80 if "SB_CONFIG_ETSBOOT_RECOVERY" in options else 64
    if build.has("FORMAT_2"):
        pytest.skip("the budget is for format 1")
    image = load_memory(build.bootloader.with_suffix(".hex"))
    assert image.end - image.start <= limit * 1024


def test_masking_survives_zephyrs_compiler_flags(build):
    if not build.encrypted:
        pytest.skip("built without a device key")
    assert measure(build.bootloader, SHORT_TRACES).defects() == []


@pytest.mark.parametrize("control", [False, True], ids=["as built", "the control without the hook"])
def test_ram_that_the_application_switched_off_is_powered_first(build, guarded_nrf, control):
    image, symbols = Memory(build.factory.segments), build.bootloader_symbols
    if control and build.has("SELF_UPDATE"):
        pytest.skip("stage 0 powers the RAM before the hook does")
    if control:
        image.write(symbols["soc_early_reset_hook"].start, b"\x70\x47")  # bx lr
    machine = Machine(build.board, image)
    for register in RAM_POWER:
        machine.chip.write(register, 0)
    machine.reset()
    kernel = symbols["z_cstart"].start
    machine.uc.hook_add(UC_HOOK_CODE, lambda uc, *_: uc.emu_stop(), None, kernel, kernel)

    machine.run(limit=100_000)
    assert ("is switched off" in machine.detail) == control
    assert (machine.pc == kernel and not machine.chip.unpowered_ram()) != control


@pytest.mark.parametrize("kind", ["image", "delta"])
def test_an_update_makes_no_store_that_the_mpu_bars(build, guarded_nrf, tmp_path, kind):
    """Renode can miss the smallest regions: the stack's guard, and the window for a short write."""
    machine = Machine(build.board, build.factory, counting=False)
    machine.chip.registers |= READ_BY_ZEPHYR
    if kind == "delta" and not build.has("DELTAS"):
        pytest.skip("built without deltas")
    sign = build.sign_delta if kind == "delta" else build.sign
    update = sign(tmp_path / "idle.bin", build.later, build.hanging_firmware())
    application.upload(build.board, machine.flash, update.read_bytes())

    ram, allowed = build.board.ram[0], set()

    def on_store(uc, _access, address, *_):  # the machine checks those to flash itself
        allowed.add(machine.system.may_write(address))
        # A hook within an IT block makes Unicorn carry that block's state on into the next code.
        if (status := uc.reg_read(UC_ARM_REG_XPSR)) & IT_STATE:
            uc.reg_write(UC_ARM_REG_XPSR, status & ~IT_STATE)

    machine.uc.hook_add(UC_HOOK_MEM_WRITE, on_store, None, ram[0], ram[-1])
    report = power_up(machine)
    assert (report.outcome, report.action) == ("booted", "installed"), report.detail
    assert allowed == {True}
