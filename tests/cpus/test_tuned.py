"""The tuned kernels: their masking on the Cortex-M33 and M7, and the CPUs that they refuse."""

import subprocess

import pytest

from etslab.build import ROOT
from etslab.cortex_m import ElfRunner, EmulationError
from etslab.leakage import in_order
from etslab.leakage.__main__ import CONTROL_TRACES, SHORT_TRACES
from etslab.leakage.acquisition import Acquisition
from etslab.leakage.ttest import Campaign
from support.cpus import THOROUGH, TUNED, case, folder
from support.decapsulation import pass_frames, scrubbed_frame

REFUSAL = "The cortex-m4 kernels need little-endian Thumb-2 with DSP. Set ETS_KERNELS=portable."


@pytest.mark.long
@pytest.mark.parametrize("cpu", TUNED)
def test_short_leakage_test(cpu):
    """The verdicts of `make leakage ARGS=--short` at 2 shares, without its slower controls."""
    elf = folder(cpu) / "ml-kem-768-2.elf"
    assert Campaign(Acquisition(elf, masked=False)).run(CONTROL_TRACES).leaks
    masked = Campaign(Acquisition(elf)).run(SHORT_TRACES)
    assert masked.defects() == []
    assert 3 < masked.first_order.max_t < masked.first_order.threshold
    assert in_order.find(Acquisition(elf, shuffled=True)) == []


@pytest.mark.parametrize("cpu", [case(cpu) for cpu in TUNED])
def test_scrubbing_covers_the_frame_of_every_pass(cpu):
    reports = folder(cpu).glob("CMakeFiles/**/*.su")
    assert max(pass_frames(reports, x_wing=THOROUGH)) <= scrubbed_frame()


def preprocess(source, flags, compiler="arm-none-eabi-gcc"):
    includes = [f"-I{ROOT}/bootloader", f"-I{ROOT}/bootloader/include"]
    command = [compiler, *flags.split(), *includes, "-E", source]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("flags", "suits"),
    [
        ("-mcpu=cortex-m33", True),
        ("-mcpu=cortex-m33+nodsp", False),
        ("-mcpu=cortex-m23", False),
        ("-mcpu=cortex-m0plus", False),
        ("-mcpu=cortex-m3", False),
        ("-mcpu=cortex-m4 -mbig-endian", False),
    ],
)
def test_each_kernel_refuses_a_cpu_that_cannot_run_it(flags, suits):
    generated = list(folder(TUNED[0]).glob("ets_*.S"))
    written = list((ROOT / "bootloader/masking/cortex-m4").glob("*.S"))
    assert len(generated) >= 4
    assert len(written) >= 2
    for source in generated + written:
        result = preprocess(source, f"-mthumb {flags}")
        assert (result.returncode == 0, REFUSAL in result.stderr) == (suits, not suits), source


@pytest.mark.parametrize(("march", "suits"), [("rv32imc", True), ("rv32ic", False)])
def test_a_device_key_needs_a_risc_v_that_multiplies(march, suits):
    flags = f"-march={march} -mabi=ilp32 -ffreestanding"
    result = preprocess(ROOT / "bootloader/kem/field.c", flags, "riscv64-unknown-elf-gcc")
    refused = "needs a CPU that multiplies" in result.stderr
    assert (result.returncode == 0, refused) == (suits, not suits)


def test_the_emulated_cortex_m0plus_cannot_run_them():
    machine = ElfRunner(folder("cortex-m33") / "device.elf", cpu="cortex-m0plus")
    with pytest.raises(EmulationError, match="in ets_scrub"):
        machine.call("ets_scrub")
