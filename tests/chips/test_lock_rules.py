"""The rules that stop a Zephyr build whose partitions the chip's lock cannot cover."""

import subprocess

import pytest

from etslab.build import ROOT

AREAS = {
    "BOOTLOADER": (0, 0x10000),
    "IDENTITY": (0x10000, 0x8000),
    "STATE": (0x18000, 0x8000),
    "KEY": (0x20000, 0x4000),
    "PRIMARY": (0x24000, 0x60000),
    "SECONDARY": (0x84000, 0x62000),
    "STORAGE": (0xF8000, 0x8000),
    "STATE1": (0x1C000, 0x4000),
    "PRIMARY1": (0xE6000, 0x8000),
    "SECONDARY1": (0xEE000, 0x9000),
}
CHIPS = {
    "nrf52": {"ETSBOOT_CHIP_LOCK_GRAIN": 4096, "ETSBOOT_CHIP_NRF52": 1},
    "nrf53": {"ETSBOOT_CHIP_LOCK_GRAIN": 16384, "SOC_NRF5340_CPUAPP": 1},
    "stm32h5": {"ETSBOOT_CHIP_LOCK_GRAIN": 8192, "ETSBOOT_CHIP_STATE_GRAIN": 32768},
}


def complaints(chip, changes):
    options = {"FLASH_SIZE": 1024, "ETSBOOT_CHIP_STATE_GRAIN": 0} | CHIPS[chip]
    options |= {name: value for name, value in changes.items() if name not in AREAS}
    macros = [f"CONFIG_{name}={value}" for name, value in options.items()]
    for name, place in AREAS.items():
        offset, size = changes.get(name, place)
        macros += [f"{name}_OFFSET={offset}", f"{name}_SIZE={size}"]
    macros += ["ETS_OFFSET(a)=a##_OFFSET", "ETS_SIZE(a)=a##_SIZE", "ETS_IS_INTERNAL(a)=1"]
    macros += ["ETS_ZEPHYR_LAYOUT_H", "DT_NODE_EXISTS(node)=1"]  # in the place of the devicetree
    macros += [f"ETS_IMAGES={1 + ('STATE1' in changes)}"]
    command = ["cc", "-fsyntax-only", "-Ibootloader", "bootloader/port/chips/lock_rules.c"]
    command += [f"-D{macro}" for macro in macros]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    return [line for line in done.stderr.splitlines() if "error:" in line]


@pytest.mark.parametrize("chip", CHIPS)
def test_a_good_map_passes(chip):
    assert complaints(chip, {}) == []


@pytest.mark.parametrize(
    ("chip", "changes", "reason"),
    [
        ("nrf52", {"IDENTITY": (0x10100, 0x7000)}, "the identity to be whole pages"),
        ("nrf52", {"BOOTLOADER": (0x1000, 0xF000)}, "this order"),
        ("nrf52", {"STATE": (0x18000, 0x2000), "STATE1": (0x1C000, 0x2000)}, "directly after"),
        ("nrf52", {"FLASH_SIZE": 256}, "the first half"),
        ("nrf53", {"KEY": (0x20000, 0x2000)}, "the key to start and end"),
        ("nrf53", {"STATE": (0xF0000, 0x8000)}, "this order"),
        ("nrf53", {"STORAGE": (0x1C000, 0x4000)}, "the storage after the key"),
        ("nrf53", {"NRF_ENABLE_CACHE": 1}, "CONFIG_NRF_ENABLE_CACHE=n"),
        ("stm32h5", {"STATE": (0x1A000, 0x6000)}, "the state to start"),
    ],
)
def test_a_map_that_the_lock_would_miss_fails_with_its_reason(chip, changes, reason):
    (complaint,) = complaints(chip, changes)
    assert reason in complaint
