"""An application outside the repository, built from the text of docs/application.md."""

import os
import re
import subprocess

import pytest

from etslab import renode
from etslab.build import ROOT
from etslab.cortex_m import Symbols
from sign_update.sim.stop import Stop
from sign_update.sim.system import VTOR
from support.emulated import BuiltProduct
from support.needs import require

BLOCKS = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/application.md").read_text(), re.S))
NVIC_ISER0, CPACR, TIMER0 = 0xE000_E100, 0xE000_ED88, 8

# Two more programs in the same project, for the page's other claims.
MORE = {
    "CMakeLists.txt": """
        add_executable(libc libc.c)
        ets_firmware(libc application bin)
        target_link_options(libc PRIVATE --specs=nosys.specs)
        add_executable(vendor vendor.c)
        target_link_libraries(vendor PRIVATE ets_board ets_core)
        target_link_options(vendor PRIVATE -T${CMAKE_SOURCE_DIR}/vendor.ld)
        add_custom_command(TARGET vendor POST_BUILD
          COMMAND ${CMAKE_OBJCOPY} -Obinary vendor.elf vendor.bin)
    """,
    "libc.c": """
        #include <stdio.h>
        #include <stdlib.h>
        #include "board.h"
        static int answer = 40;
        __attribute__((constructor)) static void add(void) { answer += 2; }
        void SysTick_Handler(void) { __asm__("nop"); }
        void IRQ111_Handler(void) {}
        int main(void) {
            char *line = malloc(20);
            snprintf(line, 20, "answer %d", answer);
            ets_board_start();
            ets_port_log(line);
        }
    """,
    "vendor.c": """
        #include "board.h"
        #include "ets/app.h"
        void Reset_Handler(void) {
            ets_board_start();
            ets_port_log(ets_on_trial() ? "on trial" : "no trial");
            for (;;) {}
        }
        __attribute__((section(".isr_vector")))
        void (*const table[])(void) = {(void (*)(void))0x20040000, Reset_Handler};
    """,
    "vendor.ld": """
        ENTRY(Reset_Handler)
        SECTIONS { .text 0x1c200 : { KEEP(*(.isr_vector)) *(.text* .rodata*) } }
    """,
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my sensor")
    files = {"CMakeLists.txt": BLOCKS["cmake"], "main.c": BLOCKS["c"]}
    for name in files | MORE:
        (folder / name).write_text(files.get(name, "") + MORE.get(name, ""))
    environment = os.environ | {"ETSBOOT": str(ROOT)}
    subprocess.run(["sh", "-ec", BLOCKS["sh"]], cwd=folder, env=environment, check=True)
    return folder / "build"


@pytest.fixture(scope="module")
def product(built):
    product = BuiltProduct("nrf52840dk-compact")
    product.example = (built / "sensor.bin").read_bytes()
    return product


def vector(machine, number):
    return int.from_bytes(machine.flash.read(machine.system.read(VTOR) + 4 * number, 4), "little")


def interrupt(machine, number):
    """Run a sleeping machine's handler, as the NVIC would, and then what it interrupted."""
    assert machine.system.read(NVIC_ISER0) >> number & 1
    asleep = machine.uc.context_save()
    machine.set_register("lr", machine.pc - 2 | 1)  # the wfi, so that the run ends there
    machine.set_register("pc", vector(machine, 16 + number))
    if (stop := machine.run(limit=1000)) is not Stop.IDLE:
        return stop
    machine.uc.context_restore(asleep)
    return machine.run()


def fpu_instructions(elf):
    listing = subprocess.check_output(["arm-none-eabi-objdump", "-d", elf], text=True)
    return set(re.findall(r"\t(v[a-z]+)\S*\t", listing))


def test_it_takes_its_interrupt_and_confirms_itself(product):
    device = product.device(counting=True)
    assert device.boot(upload=product.release("2.0.0"), run=True).action == "installed"
    machine = device.machine
    assert machine.system.read(CPACR) == 0xF << 20
    for _ in range(5):
        assert machine.log[-1] == "etsboot: booting 2.0.0+0"
        assert interrupt(machine, TIMER0) is Stop.IDLE
    assert machine.log[-2:] == ["sensor: the timer works", "sensor: confirmed"]
    assert device.boot().version == "2.0.0+0"


@pytest.mark.long
def test_it_runs_on_renodes_timer_and_interrupt_controller(product):
    require(renode.program(), "Renode: run tools/setup/renode.sh")
    with renode.Renode(product.board) as machine:
        machine.command("emulation SetGlobalAdvanceImmediately true")
        machine.command('emulation SetGlobalQuantum "0.01"')
        machine.load(product.image())
        assert machine.expect("sensor: the timer works").count("booting") == 1


def test_only_the_application_uses_the_fpu(product, built):
    assert "vadd" in fpu_instructions(built / "sensor.elf")
    assert fpu_instructions(product.folder / "bootloader.elf") == set()
    assert not (built / "bootloader.elf").exists()


def test_constructors_the_heap_and_the_ends_of_the_vector_table(product, built):
    device = product.device((built / "libc.bin").read_bytes(), counting=True)
    report = device.boot(run=True)
    assert (report.log[-1], report.detail) == ("answer 42", "the application asked for a reset")
    machine, symbols = device.machine, Symbols(built / "libc.elf").addresses
    assert vector(machine, 15) == symbols["SysTick_Handler"]
    assert vector(machine, 127) == symbols["IRQ111_Handler"]
    machine.set_register("pc", vector(machine, 126))
    assert machine.run(limit=100) is Stop.RESET


def test_a_vendors_start_up_code_can_stay(product, built):
    device = product.device((built / "vendor.bin").read_bytes(), counting=True)
    assert device.boot(run=True).log[-1] == "no trial"
