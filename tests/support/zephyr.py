"""A finished Zephyr build, and the board in Renode that runs it."""

import dataclasses
import json
import re
import shutil
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from etslab.build import ROOT
from sign_update.factory.boards import board_of_bootloader, load_board
from sign_update.image.memory import load_memory
from sign_update.layout.trailer import Trailer

PATIENCE = 240  # seconds; emulation on a busy machine is slow
SLICE = 0.05  # seconds of emulated time between two looks at the clock
MODELS = ROOT / "tests/zephyr/renode"


class Platform(NamedTuple):
    """One of Zephyr's boards in Renode."""

    folders: list[Path]  # with its renode* files; an earlier one hides a later
    uart: str
    buttons: dict  # by purpose: the port, the pin and the level when pressed
    external: int | None = None  # where the tests reach the contents of an external flash


NRF52840DK = ROOT / "boards/nrf52840dk"
DK_BUTTONS = {"recovery": ("gpio0", 11, False), "test": ("gpio0", 12, False)}
PLATFORMS = {
    "nrf52840dk": Platform([NRF52840DK], "uart0", DK_BUTTONS),
    "nrf52833dk": Platform([MODELS / "nrf52833dk", NRF52840DK], "uart0", DK_BUTTONS),
    "stm32f4_disco": Platform(
        [ROOT / "boards/stm32f4_disco"], "usart2", {"recovery": ("gpioPortA", 0, True)}
    ),
    "nucleo_l552ze_q": Platform([MODELS / "nucleo_l552ze_q", MODELS], "lpuart1", {}),
    "nucleo_h743zi": Platform([MODELS / "nucleo_h743zi", MODELS], "usart3", {}),
    "pinetime_devkit0": Platform(
        [MODELS / "pinetime_devkit0", NRF52840DK], "uart0", {}, 0xA500_0000
    ),
}


def run_tool(name, *arguments, status=0):
    """Run `sign-update` or `smpmgr` from this environment, and return what it printed."""
    command = [Path(sys.executable).with_name(name), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=2 * PATIENCE)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout if "--json" in arguments else result.stdout + result.stderr


def read_settings(path):
    """The NAME=VALUE lines of a file, such as a .config."""
    lines = (line.partition("=") for line in path.read_text().splitlines())
    return {name: value.strip('"') for name, equals, value in lines if equals}


def read_symbols(path):
    """The addresses of each function and object in an ELF file."""
    with path.open("rb") as file:
        found = {}
        for symbol in ELFFile(file).get_section_by_name(".symtab").iter_symbols():
            start = symbol["st_value"] & ~int(symbol["st_info"]["type"] == "STT_FUNC")
            found[symbol.name] = range(start, start + symbol["st_size"])
        return found


class Build:
    """The folder of `west build --sysbuild`."""

    def __init__(self, folder):
        self.folder = folder
        self.inputs = read_settings(folder / "etsboot.txt")
        self.options = read_settings(folder / "zephyr/.config")
        self.bootloader = folder / "mcuboot/zephyr/zephyr.elf"
        self.bootloader_symbols = read_symbols(self.bootloader)
        self.bootloader_options = read_settings(self.bootloader.with_name(".config"))
        self.guarded = "CONFIG_ETSBOOT_MPU" in self.bootloader_options
        name = self.bootloader_options["CONFIG_BOARD"]
        self.platform = PLATFORMS.get(name)
        folders = self.platform.folders if self.platform else ()
        board = load_board(self.inputs["board"])  # a folder, or the bootloader
        built = board_of_bootloader(self.bootloader.with_suffix(".hex"))
        self.board = dataclasses.replace(
            board, name=name, folders=folders, replaceable=built.replaceable, mailbox=built.mailbox
        )
        self.factory = load_memory(folder / "factory.hex")
        self.header_size = int(self.inputs["header_size"], 0)
        self.application = Path(self.inputs["application"]).read_bytes()
        settings = Path(self.inputs["application"]).with_name(".config")
        self.application_options = read_settings(settings)
        self.is_example = b"example: ready" in self.application
        self.encrypted = bool(self.inputs["recipient"])
        self.swaps = "SB_CONFIG_MCUBOOT_MODE_OVERWRITE_ONLY" not in self.options
        self.slots = dataclasses.replace(self.board, overwrite=not self.swaps).slots
        self.update_offset = self.slots.update_offset
        numbers = struct.unpack_from("<BBHI", (folder / "factory.bin").read_bytes(), 20)
        self.version = "{}.{}.{}+{}".format(*numbers)
        self.later = f"{numbers[0] + 1}.0.0+0"
        self.latest = f"{numbers[0] + 2}.0.0+0"

    def has(self, option):
        """Whether the bootloader was built with CONFIG_ETSBOOT_<option>."""
        return f"CONFIG_ETSBOOT_{option}" in self.bootloader_options

    def sign(self, path, version, firmware=None, signers=None, options=()):
        """Write a package of the build's application, or of `firmware`, and return its path.

        With --fleet among the `options`, the result is a folder.
        """
        source = path.with_suffix(".in")
        source.write_bytes(firmware or self.application)
        arguments = ["-v", version, "-H", self.header_size, *options]
        if self.inputs["format"] == "2":
            arguments += ["--format", 2]
        arguments += ["--vid", self.inputs["vendor"], "--cid", self.inputs["class"]]
        for signer in signers or self.inputs["signers"].split(";"):
            arguments += ["-k", signer]
        if self.encrypted and "--fleet" not in options:
            arguments += ["-E", self.inputs["recipient"]]
        run_tool("sign-update", "sign", *arguments, source, path)
        return path

    def sign_delta(self, path, version, firmware):
        """The same for a delta from the build's application."""
        options = ["--delta-from", self.inputs["application"], "--board", self.inputs["board"]]
        return self.sign(path, version, firmware, options=options)

    def hanging_firmware(self):
        """A few bytes of firmware, which sleep for ever."""
        code = self.board.areas["primary"].address + self.header_size + 8
        wfi, back_to_wfi = 0xBF30, 0xE7FD
        vectors = struct.pack("<II", self.board.ram[0].stop, code | 1)
        return bytes(self.header_size) + vectors + struct.pack("<HH", wfi, back_to_wfi)


class RenodeDevice:
    """The board, with its console's UART also on the pseudo-terminal `port`."""

    def __init__(self, renode, build, port):
        self.renode, self.build, self.port = renode, build, port
        self.areas, self.buttons = dict(build.board.areas), build.platform.buttons
        if build.board.is_external("secondary"):
            slot = self.areas["secondary"]
            address = slot.address - build.board.external.start + build.platform.external
            self.areas["secondary"] = dataclasses.replace(slot, address=address)
        renode.command(f'emulation CreateUartPtyTerminal "smp" "{port}"')
        renode.command(f"include @{shutil.copy(MODELS / 'serial_line.cs', port.parent)}")
        renode.command(f'machine CreateSerialLine {build.platform.uart} "line"')
        renode.command("connector Connect line smp")
        renode.command('emulation SetGlobalQuantum "0.001"')
        renode.command("emulation SetAdvanceImmediately true")
        self._start = self._read = 0

    def provision(self):
        """Erase the chip and write factory.hex."""
        flash, erased = self.build.board.flash, self.build.board.erased_value
        self.renode.write(flash.start, bytes([erased]) * len(flash))
        self.erase("secondary")
        self.renode.load(self.build.factory)
        self.power_cycle()
        self._start = len(self.renode.console)
        if unread := self.renode.console[self._read :]:
            self.expect(unread)

    def expect(self, text, seconds=20, step=0.1):
        """Run until the UART sends `text`, and return what it sent since the last call."""
        sent = self.renode.expect(text, seconds, step)
        self._read += len(sent)
        return sent

    @property
    def log(self):
        """All that the UART has sent since `provision`."""
        return self.renode.console[self._start :]

    def power_cycle(self, holding=None):
        self.renode.reset()
        self.hold(holding)

    def hold(self, held):
        """Press one button, or None, and release the others."""
        for name, (port, pin, pressed) in self.buttons.items():
            self.renode.command(f"{port} OnGPIO {pin} {pressed == (name == held)}")

    def read(self, area):
        return self.renode.read(self.areas[area].address, self.areas[area].size)

    def read_register(self, address):
        answer = self.renode.command(f"sysbus ReadDoubleWord {address}")
        return int(re.search(r"0x[0-9A-F]{8}", answer)[0], 16)

    def erase(self, area):
        erased = bytes([self.build.board.erased_value])
        self.renode.write(self.areas[area].address, erased * self.areas[area].size)

    def store(self, package, area="secondary"):
        """Leave the flash as an upload would, without the wait."""
        slot = self.areas[area]
        self.erase(area)
        trailer = Trailer.ending_at(slot.end, self.build.board.write_size)
        self.renode.write(slot.address + self.build.update_offset, package.read_bytes())
        self.renode.write(trailer.magic, trailer.magic_bytes)

    @contextmanager
    def setting(self, model, **properties):
        """Change properties of one of Renode's models for a while."""
        usual = {name: self.renode.command(f"{model} {name}") for name in properties}
        try:
            for name, value in properties.items():
                self.renode.command(f"{model} {name} {value}")
            yield
        finally:
            for name, value in usual.items():
                self.renode.command(f"{model} {name} {value}")

    @contextmanager
    def running(self):
        """Let the board run no faster than real time, for a client on its port.

        Renode's own pacing would first sleep off all the time that earlier tests have gained.
        """
        done = threading.Event()

        def run():
            while not done.is_set():
                due = time.monotonic() + SLICE
                self.renode.run_for(SLICE)
                done.wait(due - time.monotonic())

        with ThreadPoolExecutor(1) as pool:
            emulation = pool.submit(run)
            try:
                yield
            finally:
                done.set()
                emulation.result()

    def smpmgr(self, *arguments, status=0):
        with self.running():
            common = ["--port", self.port, "--timeout", 60]
            return run_tool("smpmgr", *common, *arguments, status=status)

    def upload(self, package, *arguments, status=0):
        """Run `sign-update upload`, and return its report, or for a set a list of them."""
        common = ["--serial", self.port, "--timeout", 60, "--wait", PATIENCE, "--json"]
        with self.running():
            output = run_tool("sign-update", "upload", *common, *arguments, package, status=status)
        reports = [json.loads(line) for line in output.splitlines()]
        return reports if len(reports) > 1 else reports[0]


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
