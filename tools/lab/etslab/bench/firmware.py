"""Whole bootloaders on the emulated nRF52840, from reset to the jump."""

import random
from typing import Any

from etslab.bench.results import Results, check, flash_and_static_ram
from etslab.build import build
from etslab.cortex_m import Profiler, Symbols
from sign_update import api
from sign_update.sim import application
from sign_update.sim.machine import Machine
from sign_update.sim.session import power_up

_BODY_SIZE = 262_144
_HEADER_SIZE = 0x200
_DELTA_SIZE = 1024
_VOUCHER = 160 + 4  # its number, in a state area as provisioned
_VID, _CID = "example.com", "sensor"
_COMPACT = "nrf52840dk-compact"
SMALLEST: dict[str, str | int] = {
    "board": _COMPACT,
    "signature": "falcon-512",
    "kem": "none",
    "mode": "overwrite",
    "optimize": "size",
    "formats": 1,
    "quick_boot": 0,
    "stage0": 0,
}


class _Product:
    """A build, its keys, and two releases."""

    def __init__(self, **options: str | int) -> None:
        folder = build(".", "cortex-m4", **options)
        self.elf = folder / "bootloader.elf"
        self.symbols = Symbols(self.elf)
        self._board = api.load_board(str(options["board"]))
        self._bootloader = api.load_bootloader(folder / "bootloader.hex", self._board)
        self._signer = api.generate_key(str(options.get("signature", "ml-dsa-65")))
        self._key = None if options.get("kem") == "none" else api.generate_key("ml-kem-768")
        example = (folder / "example.bin").read_bytes()
        self._old, self._new = (
            example + random.Random(n).randbytes(_BODY_SIZE - len(example)) for n in (1, 2)
        )
        self.peak_stack = 0

    def device(self, prepared: int = 0, *, voucher: bool = True) -> Machine:
        image = api.provision(
            self._board,
            self._bootloader,
            api.Policy([self._signer.public]),
            api.sign(self._old, [self._signer], version="1.0.0", vid=_VID, cid=_CID),
            vid=_VID,
            cid=_CID,
            device_key=self._key,
            prepared=prepared,
        )
        machine = Machine(self._board, image)
        if not voucher:  # as on a board that cannot lock its state area
            machine.flash.overwrite(self._board.areas["state"].address + _VOUCHER, bytes(4))
        addresses = self.symbols.addresses
        machine.measure_stack(addresses["main"], addresses["ets_bss_end"])
        return machine

    def boot(self, machine: Machine, action: str, **form: Any) -> int:
        """The instructions of a boot that must do `action`. An install gets its upload first."""
        if action == "installed":
            form |= {"vid": _VID, "cid": _CID, "encrypt_to": self._key and self._key.public}
            update = api.sign(self._new, [self._signer], version="2.0.0", **form)
            application.upload(self._board, machine.flash, bytes(update.data))
        machine.reset(power=True)
        report = power_up(machine)
        start = self._board.areas["primary"].address + _HEADER_SIZE
        found = report.outcome, report.action, machine.flash.read(start, _BODY_SIZE)
        body = self._new if action == "installed" else self._old
        check(found == ("booted", action, body), f"a boot with the action {action}")
        self.peak_stack = max(self.peak_stack, machine.peak_stack)
        return report.instructions

    def install_a_delta(self, machine: Machine) -> None:
        self._new = self._old[:-_DELTA_SIZE] + self._new[-_DELTA_SIZE:]
        self.boot(machine, "installed", delta_from=self._old)


def _measure_default(results: Results, *, profile: bool) -> None:
    product = _Product(board="nrf52840dk")
    for name, prepared in ("boot-verified", 0), ("boot-prepared", 1):
        machine = product.device(prepared, voucher=False)
        results.figures[f"{name}.256k"] = product.boot(machine, "none")

    machine = product.device()
    profiler = Profiler(machine.uc, product.symbols) if profile else None
    for name, action, package_format in [
        ("boot", "none", 0),
        ("update", "installed", 1),
        ("revert", "reverted", 0),
        ("update-format-2", "installed", 2),
        ("revert-format-2", "reverted", 0),
    ]:
        erased = len(machine.flash.erases)
        results.figures[f"{name}.256k"] = product.boot(machine, action, format=package_format)
        if action == "installed":
            results.figures[f"erases.{name}.256k"] = len(machine.flash.erases) - erased
        if profiler:
            results.profiles[f"{name}.256k"] = profiler.take()

    product.install_a_delta(machine)  # for its stack
    flash, static_ram = flash_and_static_ram(product.elf)
    results.figures |= {"flash": flash, "ram": static_ram + product.peak_stack}


def measure(results: Results, *, profile: bool) -> None:
    """Boot, update and revert. A profile takes several times as long as the counts alone."""
    _measure_default(results, profile=profile)

    compact = _Product(board=_COMPACT)
    machine = compact.device()
    compact.boot(machine, "installed")
    results.figures["erases.update.256k.compact"] = len(machine.flash.erases)
    results.figures["flash.stage0"] = compact.elf.with_name("stage0.bin").stat().st_size

    smallest = _Product(**SMALLEST)
    machine = smallest.device()
    results.figures["boot.256k.smallest"] = smallest.boot(machine, "none")
    smallest.boot(machine, "installed")
    results.figures["flash.smallest"] = flash_and_static_ram(smallest.elf)[0]
