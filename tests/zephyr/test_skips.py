"""One skipped instruction on the way from MCUboot's main() to the jump or to recovery.

Unicorn runs the nRF52840's bootloader with plain memory for peripherals. In the place of
ets_boot(), which has a campaign of its own, the stack is filled with a secret and a given verdict
is returned. Each instruction is skipped at its first execution, and at its last.
"""

import re
import struct
from collections import Counter

import pytest
from elftools.elf.elffile import ELFFile
from unicorn import (
    UC_ARCH_ARM,
    UC_HOOK_CODE,
    UC_HOOK_MEM_WRITE,
    UC_MODE_THUMB,
    UC_PROT_EXEC,
    UC_PROT_READ,
    Uc,
    UcError,
)
from unicorn import arm_const as arm

from etslab.build import ROOT

ETS_OK, BAD_SIGNATURE = 0x5AC3A53C, 16
SECRET = b"\x5e\xc2\xe7\x5e"
NOPS = {2: b"\x00\xbf", 4: b"\xaf\xf3\x00\x80"}
ACL, NO_WRITE, NO_READ = 0x4001E800, 2, 4
AIRCR = 0xE000ED0C
LIMIT = 600_000  # instructions; wiping the RAM takes most of them


class Shell:
    def __init__(self, build, *, genuine, button=False):
        self.build, self.genuine, self.symbols = build, genuine, build.bootloader_symbols
        self.areas, self.ram = build.board.areas, build.board.ram[0]
        self.stack = self.symbols["z_main_stack"]
        self.uc = uc = Uc(UC_ARCH_ARM, UC_MODE_THUMB)
        uc.ctl_set_cpu_model(arm.UC_CPU_ARM_CORTEX_M4)
        volatile = {self.ram.start: len(self.ram), 0x40000000: 0x20000, 0xE000E000: 0x1000}
        uc.mem_map(0, len(build.board.flash), UC_PROT_READ | UC_PROT_EXEC)
        for address, size in volatile.items():
            uc.mem_map(address, size)
        for address, data in build.factory.segments:
            if address in build.board.flash:
                uc.mem_write(address, bytes(data))
        with build.bootloader.open("rb") as file:
            for segment in ELFFile(file).iter_segments("PT_LOAD"):
                uc.mem_write(segment["p_vaddr"], segment.data())
        uc.reg_write(arm.UC_ARM_REG_SP, self.stack.stop)
        uc.reg_write(arm.UC_ARM_REG_PC, self.symbols["main"].start | 1)
        self.registers = uc.context_save()
        self.memory = {at: bytes(uc.mem_read(at, size)) for at, size in volatile.items()}

        self.replace("ets_boot", self.core)
        self.replace("io_detect_pin", lambda: int(button))
        self.replace("sys_clock_disable", lambda: 0)
        self.replace("fih_panic_loop", lambda: self.end("stopped"))
        self.replace("boot_console_init", lambda: self.end("recovery"))
        slots = self.areas["primary"].address, build.board.flash.stop
        uc.hook_add(UC_HOOK_CODE, lambda *_: self.end("jump"), None, *slots)
        uc.hook_add(UC_HOOK_MEM_WRITE, lambda *_: self.end("stopped"), None, AIRCR, AIRCR)

    def replace(self, function, action):
        """Run `action` in a function's place."""

        def hook(uc, *_):
            if (result := action()) is not None:
                uc.reg_write(arm.UC_ARM_REG_R0, result)
                uc.reg_write(arm.UC_ARM_REG_PC, uc.reg_read(arm.UC_ARM_REG_LR))

        if span := self.symbols.get(function):
            self.uc.hook_add(UC_HOOK_CODE, hook, None, span.start, span.start)
            self.patch(span.start, b"\x70\x47")  # bx lr

    def core(self):
        self.wipes = 0
        free = range(self.stack.start + 256, self.uc.reg_read(arm.UC_ARM_REG_SP))
        if 0 < len(free) < len(self.stack):
            self.uc.mem_write(free.start, SECRET * (len(free) // 4))
        image = bytes(20)
        if self.genuine:
            gate = (ROOT / "bootloader/gate/gate.h").read_text()
            seal = int(re.search(r"ETS_FOR_BOOT = (0x[0-9a-f]+)", gate)[1], 16)
            seal *= int(self.build.options["SB_CONFIG_ETSBOOT_VERIFICATIONS"])
            image = struct.pack("<II8xI", self.build.header_size, 1000, seal % 2**32)
        if (pointer := self.uc.reg_read(arm.UC_ARM_REG_R0)) in self.ram[: -len(image)]:
            self.uc.mem_write(pointer, image)
        return ETS_OK if self.genuine else BAD_SIGNATURE

    def end(self, ending):
        self.ending = ending
        self.uc.emu_stop()

    def patch(self, address, code):
        self.uc.mem_write(address, code)
        self.uc.ctl_remove_cache(address, address + len(code))

    def restart(self):
        self.ending, self.wipes = None, 0
        self.uc.context_restore(self.registers)
        for address, data in self.memory.items():
            self.uc.mem_write(address, data)

    def run(self, count):
        try:
            if count and not self.ending:
                self.uc.emu_start(self.uc.reg_read(arm.UC_ARM_REG_PC) | 1, 2**32 - 2, count=count)
        except UcError:
            self.ending = "stopped"  # a fault, which resets

    def points(self):
        """For each skip: the steps before it, the steps to run patched, the address and size.
        Unicorn cannot stop within an IT block, so a patch there goes in before the IT."""
        trace = []
        code = 0, self.areas["bootloader"].end
        hook = self.uc.hook_add(UC_HOOK_CODE, lambda _, *seen: trace.append(seen[:2]), None, *code)
        self.restart()
        self.run(LIMIT)
        self.uc.hook_del(hook)
        self.uc.ctl_flush_tb()

        flash = bytes(self.uc.mem_read(*code))
        first, last, block, block_step = {}, {}, range(0), 0
        for step, (address, size) in enumerate(trace):
            if address not in block[1:]:
                mask, end = (
                    flash[address] & 0xF if flash[address + 1] == 0xBF else 0,
                    address + size,
                )
                while mask & 0xF:
                    end, mask = end + (4 if flash[end + 1] >= 0xE8 else 2), mask << 1
                block, block_step = range(address, end), step
            last[address] = (block_step, step - block_step + 1, address, size)
            first.setdefault(address, last[address])
        return sorted({*first.values(), *last.values()})

    def skip(self, before, during, address, size):
        self.restart()
        self.run(before)
        original = bytes(self.uc.mem_read(address, size))
        self.patch(address, NOPS[size])
        self.run(during)
        self.patch(address, original)
        self.run(LIMIT)
        return self.judge()

    def judge(self):
        if self.ending in (None, "stopped"):
            return "stopped"
        entry = struct.unpack_from("<I", self.build.application, self.build.header_size + 4)[0]
        at_entry = self.uc.reg_read(arm.UC_ARM_REG_PC) == entry - 1
        if self.ending == "jump" and not (self.genuine and at_entry):
            return "HARM: foreign code"
        if SECRET in self.uc.mem_read(self.ram.start, len(self.ram)):
            return "HARM: secret in RAM"
        regions = list(struct.iter_unpack("<III4x", self.uc.mem_read(ACL, 64)))
        for name in {"bootloader", "identity", "key", "state", "state1"} & set(self.areas):
            area, bars = self.areas[name], NO_WRITE | NO_READ if name == "key" else NO_WRITE
            barred = [range(start, start + size) for start, size, held in regions if held == bars]
            pages = range(area.address, area.end, area.sector_size)
            if not all(any(page in span for span in barred) for page in pages):
                return f"HARM: {name} unlocked"
        return self.ending


@pytest.fixture(autouse=True)
def with_locks(build):
    if build.board.name != "nrf52840dk":
        pytest.skip("models the nRF52840")


@pytest.mark.parametrize(
    ("genuine", "button"),
    [(True, False), (False, False), (True, True)],
    ids=["genuine", "forged", "button"],
)
def test_no_skip_does_harm(build, genuine, button):
    shell = Shell(build, genuine=genuine, button=button)
    points = shell.points()
    recovers = "SB_CONFIG_ETSBOOT_RECOVERY" in build.options
    expected = "jump" if genuine else "stopped"
    if recovers and (button or not genuine):
        expected = "recovery"
    assert shell.judge() == expected

    results = {(point[0], hex(point[2])): shell.skip(*point) for point in points}
    print(len(points), "skips:", dict(Counter(results.values())))
    assert {point: harm for point, harm in results.items() if "HARM" in harm} == {}
    shell.restart()
    shell.run(LIMIT)
    assert shell.judge() == expected, "a skip damaged the emulator, and spoiled the later ones"


def test_the_control_with_a_single_wipe_one_skip_leaves_a_secret(build):
    if "SB_CONFIG_ETSBOOT_RECOVERY" not in build.options:
        pytest.skip("built without serial recovery")
    shell = Shell(build, genuine=False)
    wipe = build.bootloader_symbols["wipe_stack"]

    def only_once(uc, *_):
        shell.wipes += 1
        if shell.wipes > 1:
            uc.reg_write(arm.UC_ARM_REG_PC, uc.reg_read(arm.UC_ARM_REG_LR))

    shell.uc.hook_add(UC_HOOK_CODE, only_once, None, wipe.start, wipe.start)
    points = [point for point in shell.points() if point[2] in wipe]
    assert shell.judge() == "recovery"
    assert "HARM: secret in RAM" in [shell.skip(*point) for point in points]
