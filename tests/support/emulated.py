"""The bare-metal firmware, built, provisioned and booted under Unicorn.

product = BuiltProduct("nrf52840dk")
device = product.device()  # runs version 1.0.0
report = device.boot(upload=product.release("2.0.0"))
assert (report.action, report.version) == ("installed", "2.0.0+0")
"""

import functools
import subprocess
import tempfile
from pathlib import Path

from unicorn import UC_HOOK_BLOCK

from etslab.build import build
from etslab.cortex_m import Symbols
from sign_update import api
from sign_update.layout.board import board_names
from sign_update.sim import application
from sign_update.sim.machine import Machine
from sign_update.sim.session import power_up
from sign_update.sim.stop import Stop

NAMES = {"vid": "example.com", "cid": "sensor"}


def boards_with(pattern):
    """The boards with such a file in their own folder, and not only from one they are like."""
    return [name for name in board_names() if any(api.load_board(name).folder.glob(pattern))]


def call(machine, function, *arguments):
    """Divert the CPU into a function, and stop where it returns or faults."""
    back = machine.pc
    for number, value in enumerate(arguments):
        machine.set_register(f"r{number}", value)
    machine.set_register("lr", back | 1)
    machine.set_register("pc", function | 1)
    machine.uc.hook_add(UC_HOOK_BLOCK, lambda uc, *_: uc.emu_stop(), None, back, back)
    machine.uc.ctl_remove_cache(back, back + 2)
    return machine.run(seconds=60)


class EmulatedDevice:
    """A machine that is powered up afresh for each boot. Keywords go to `Machine`."""

    def __init__(self, board, image, **keywords):
        self.board = board
        self.machine = Machine(board, image, **keywords)

    def boot(self, *, upload=None, permanent=False, confirm=False, cut_at=None, run=False):
        """Like `sign-update simulate`; returns its report. `upload` may be a list."""
        if confirm:
            application.confirm(self.board, self.machine.flash)
        for package in upload if isinstance(upload, list) else [upload]:
            if package is not None:
                application.upload(self.board, self.machine.flash, package, permanent=permanent)
        self.machine.reset(power=True)
        return power_up(self.machine, cut_at=cut_at, run=run)

    def area(self, name):
        area = self.board.areas[name]
        return self.machine.flash.read(area.address, area.size)

    def runs(self, body):
        """Whether the primary slot holds `body`, after a header of the usual size."""
        return self.area("primary")[0x200:].startswith(body)


class BuiltProduct:
    """A build of the firmware, with keys that suit it. Options are those of `build`."""

    def __init__(
        self, board="nrf52840dk", *, project=".", signers=None, device_key=None, **options
    ):
        self.board = api.load_board(board)
        self.folder = build(project, "cortex-m4", board=board, **options)
        self.example = (self.folder / "example.bin").read_bytes()
        algorithm = options.get("signature", "ml-dsa-65").split(",")[0]
        self.signers = signers or [api.generate_key(algorithm)]
        kem = options.get("kem", "ml-kem-768")
        self.device_key = device_key or (None if kem == "none" else api.generate_key(kem))

    def package(self, version, body=None, *, encrypted=True, **keywords):
        """`body` defaults to the example application. Keywords go to `api.sign`."""
        recipient = self.device_key.public if encrypted and self.device_key else None
        keywords = NAMES | {"version": version, "encrypt_to": recipient} | keywords
        return api.sign(body or self.example, self.signers, **keywords)

    def release(self, version, body=None, **keywords):
        """The bytes of an update."""
        return bytes(self.package(version, body, **keywords).data)

    def image(self, body=None, *, factory=None, trust=None, **keywords):
        """A new device's flash. Keywords go to `api.provision`."""
        return api.provision(
            self.board,
            api.load_bootloader(self.folder / "bootloader.hex", self.board),
            api.Policy(tuple(trust or [signer.public for signer in self.signers])),
            factory or self.package("1.0.0", body, encrypted=False),
            device_key=self.device_key,
            **NAMES | keywords,
        )

    def device(self, body=None, *, counting=False, **keywords):
        """A new device. It counts instructions only on request, which is slower."""
        return EmulatedDevice(self.board, self.image(body, **keywords), counting=counting)

    @functools.cached_property
    def symbols(self):
        """The bootloader's addresses, by name."""
        return Symbols(self.folder / "bootloader.elf").addresses

    def pause_at(self, machine, function):
        """Run a new machine up to the bootloader's first call of a function."""
        at = self.symbols[function] & ~1
        hook = machine.uc.hook_add(UC_HOOK_BLOCK, lambda uc, *_: uc.emu_stop(), None, at, at)
        assert machine.run() is Stop.PAUSED
        machine.uc.hook_del(hook)

    def assemble(self, source):
        """A body that runs these lines of Thumb assembly and then sleeps."""
        start = self.board.areas["primary"].address + 0x200
        text = f"""
            .syntax unified
            .thumb
            .word {self.board.ram[0].stop}, {start + 9}
            {source}
            0: wfi
            b 0b
        """
        with tempfile.TemporaryDirectory() as folder:
            compiled = Path(folder) / "body.o"
            assembler = ["arm-none-eabi-as", "-mcpu=cortex-m4", "-o", compiled]
            subprocess.run(assembler, input=text, text=True, check=True)
            subprocess.run(["arm-none-eabi-objcopy", "-Obinary", compiled], check=True)
            return compiled.read_bytes()
