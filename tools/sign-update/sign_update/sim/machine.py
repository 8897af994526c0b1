"""A board under Unicorn: the CPU, its memories and a model of its peripherals.

machine = Machine(load_board("nrf52840dk"), load_memory("flash.hex"))
assert machine.run() is Stop.JUMP
print(machine.log, machine.instructions, machine.key_reads)
"""

import copy
import hashlib
import mmap
import random
from dataclasses import dataclass, field
from typing import Any

import unicorn
from unicorn import arm_const
from unicorn.unicorn_py3.unicorn import Uc, UcError

from sign_update.errors import SignUpdateError
from sign_update.image.memory import Memory
from sign_update.layout.board import Board
from sign_update.sim import system
from sign_update.sim.brake import Brake
from sign_update.sim.bus import Bus
from sign_update.sim.chip import Chip, Entropy, model_of
from sign_update.sim.counter import Counter
from sign_update.sim.nmi import Nmi
from sign_update.sim.nor import TORN_LIST, NorFlash, NorState
from sign_update.sim.spi_flash import SpiBus, SpiFlash
from sign_update.sim.stop import Halt, Stop
from sign_update.sim.system import SystemControl
from sign_update.sim.translations import Translations

REGISTERS = {f"r{n}": getattr(arm_const, f"UC_ARM_REG_R{n}") for n in range(13)} | {
    "sp": arm_const.UC_ARM_REG_SP,
    "lr": arm_const.UC_ARM_REG_LR,
    "pc": arm_const.UC_ARM_REG_PC,
}
_NOWHERE = 0xFFFF_FFFF
_THUMB_STATE = 1 << 24
_POWER_ON_RAM = b"\xa5"
_WAITS = (b"\x30\xbf", b"\x20\xbf")  # wfi, wfe
# Waiting out a watchdog would take minutes. So a stretch of so many instructions that stays within
# so many blocks, and does not feed it, counts as a hang.
_STRETCH, _HANG_BLOCKS = 500_000, 16


@dataclass
class _Progress:
    """What a machine has done so far, apart from its memories and its registers."""

    console: bytearray = field(default_factory=bytearray)
    entropy_drawn: bytearray = field(default_factory=bytearray)
    peak_stack: int = 0
    entry: int | None = None  # known once VTOR points to an application
    jumped: bool = False


@dataclass(frozen=True)
class Snapshot:
    """A whole machine at one moment, for `Machine.restore`."""

    cpu: Any
    ram: list[bytes]
    flash: NorState
    instructions: int
    models: Any


class Machine:
    """A device with `image` in its flash, just powered up.

    `seed` decides the entropy and how a cut tears; by default it is a hash of the flash. `entropy`
    replaces the generator. Without `counting` it runs several times faster, but has no clock.
    `uc` takes further hooks. The only interrupt is the NMI of an ECC error. A fault stops the CPU.
    """

    chip: Chip
    system: SystemControl

    def __init__(
        self,
        board: Board,
        image: Memory,
        *,
        seed: int | None = None,
        entropy: Entropy | None = None,
        counting: bool = True,
    ) -> None:
        self.board = board
        self._model = model_of(board)
        _check_image(board, image, self._model.OPTION_AREA)
        if seed is None:
            contents = image.read(board.flash.start, len(board.flash), board.erased_value)
            seed = int.from_bytes(hashlib.sha256(contents).digest())
        self.flash = NorFlash(board, image, self._model.WRITES_PER_UNIT, seed)
        option_area = self._model.OPTION_AREA
        self.options = Memory(image.within(option_area.start, len(option_area)))
        self.ram = [mmap.mmap(-1, len(bank)) for bank in board.ram]
        self.entropy = entropy
        self.spi_bus: SpiBus = SpiFlash.exchange
        self.detail = ""
        """Says more of the last stop."""
        self._seed = seed
        self._progress = _Progress()
        self._stack = range(0)
        self._limit = 0

        self.uc = Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        self.uc.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
        self._brake = Brake(self.uc)
        self._counter = Counter(self.uc, self._brake.halt, self._end_stretch)
        self._translations = Translations(self.uc, board, self.flash, self._counter)
        self._nmi = Nmi(self.uc, self._translations.forget_running)
        if counting:
            self._counter.attach()
        self._bus = Bus(self, self._brake, self._nmi, self._expect_jump)
        self._watch_foreign_code()
        self._cpu_at_reset = self.uc.context_save()
        self.reset(power=True)

    # Running

    def run(
        self, *, limit: int = 2_000_000_000, seconds: float | None = None, spot_hangs: bool = False
    ) -> Stop:
        """Go on until something happens, for at most `limit` counted instructions or `seconds`.

        The watchdog ends a run at a late feed. With `spot_hangs`, it does so with no feed too.
        """
        self._brake.reason = None
        self._limit = self.instructions + limit
        self._counter.limit = self.instructions + (min(limit, _STRETCH) if spot_hangs else limit)
        if self._bus.watch_torn_flash():
            self._translations.forget_running()
        with self._brake.interruptible(seconds):
            while self._emulate():
                pass
        halt = self._diagnose()
        self._progress.jumped |= halt.stop is Stop.JUMP
        self.detail = halt.detail
        return halt.stop

    def reset(self, *, power: bool = False, watchdog: bool = False) -> None:
        """Restart the CPU: by software, by the power or by the watchdog. The counts go on."""
        if power:
            self.chip = self._model(self)
            for bank in self.ram:
                bank[:] = _POWER_ON_RAM * len(bank)
        elif watchdog:
            self.chip = self._model(self)
            self.chip.note_watchdog_reset()
        else:
            self.chip.reset()
        self.flash.flush_cache()
        self._nmi.cancel()
        self._bus.watch_unpowered_ram()
        self.system = SystemControl()
        self._progress.entry, self._progress.jumped = None, False
        self._translations.forget_changed()
        self.uc.context_restore(self._cpu_at_reset)
        self.set_register("sp", self._flash_word(self.flash.start))
        self.set_register("pc", self._flash_word(self.flash.start + 4))

    def set_register(self, name: str, value: int) -> None:
        """Change one of `registers`. Bit 0 of "pc" is the Thumb bit, as in a branch."""
        self.uc.reg_write(REGISTERS[name], value)

    def snapshot(self) -> Snapshot:
        models = self.chip, self.system, self._progress, self._bus.key_reads
        models = copy.deepcopy(models, {id(self): self})
        ram = [bank[:] for bank in self.ram]
        return Snapshot(self.uc.context_save(), ram, self.flash.save(), self.instructions, models)

    def restore(self, snapshot: Snapshot) -> None:
        """Go back to a snapshot of this machine."""
        models = copy.deepcopy(snapshot.models, {id(self): self})
        self.chip, self.system, self._progress, self._bus.key_reads = models
        for bank, contents in zip(self.ram, snapshot.ram, strict=True):
            bank[:] = contents
        self.flash.restore(snapshot.flash)
        self._nmi.cancel()
        self._bus.watch_unpowered_ram()
        self._counter.total = snapshot.instructions
        self._translations.forget_changed()
        self.uc.context_restore(snapshot.cpu)

    def _emulate(self) -> bool:
        """Run up to a stop. True if that only entered or left the NMI's handler."""
        thumb = bool(self.uc.reg_read(arm_const.UC_ARM_REG_XPSR) & _THUMB_STATE)
        fault = None
        try:
            self.uc.emu_start(self.pc | thumb, _NOWHERE)
        except UcError as error:
            fault = Halt(Stop.FAULT, f"{error}, at {self.pc:#x}")
        self._counter.settle(self.pc)
        table = self.system.read(system.VTOR) or self.flash.start
        try:
            if self._brake.reason is None and self._nmi.proceed(table):
                return True
        except Halt as halt:
            fault = halt
        self._brake.reason = self._brake.reason or fault
        return False

    def _flash_word(self, address: int) -> int:
        return int.from_bytes(self.flash.read(address, 4), "little")

    # Observing

    def measure_stack(self, main: int, bottom: int) -> None:
        """Before the first run: fill the free stack, down to `bottom`, whenever `main` starts.

        `peak_stack` needs this pattern, since the bootloader starts by zeroing all RAM.
        """
        self._stack = range(bottom, bottom)

        def paint(*_: object) -> None:
            table = self.system.read(system.VTOR) or self.flash.start  # stage 0 has its own
            self._stack = range(bottom, self._flash_word(table))
            self.uc.mem_write(bottom, _POWER_ON_RAM * (self.registers["sp"] - bottom))

        self.uc.hook_add(unicorn.UC_HOOK_BLOCK, paint, None, main & ~1, main & ~1)

    @property
    def instructions(self) -> int:
        return self._counter.total

    @property
    def key_reads(self) -> int:
        """Loads from the key area that the locks let through."""
        return self._bus.key_reads

    @property
    def key_locked(self) -> bool:
        """Whether the chip bars reading all of the key area."""
        key = self.board.areas["key"]
        return not any(map(self.chip.may_read, range(key.address, key.end, 256)))

    @property
    def peak_stack(self) -> int:
        """Bytes of stack written by the bootloader's last line of log; see `measure_stack`."""
        if not self._stack.start:
            raise RuntimeError("measure_stack() was not called")
        return self._progress.peak_stack

    @property
    def entropy_drawn(self) -> bytes:
        return bytes(self._progress.entropy_drawn)

    @property
    def log(self) -> list[str]:
        """The lines that the console has sent."""
        return self._progress.console.decode(errors="replace").splitlines()

    @property
    def pc(self) -> int:
        return int(self.uc.reg_read(arm_const.UC_ARM_REG_PC))

    @property
    def registers(self) -> dict[str, int]:
        return {name: self.uc.reg_read(number) for name, number in REGISTERS.items()}

    def image(self) -> Memory:
        """The flash and the options as they are now."""
        return Memory([*self.flash.image().segments, *self.options.segments])

    # For the chip's model

    def transmit(self, byte: int) -> None:
        self._progress.console.append(byte)
        if byte == ord("\n") and self._stack and not self._progress.jumped:
            stack = self.uc.mem_read(self._stack.start, len(self._stack))
            self._progress.peak_stack = len(stack.lstrip(_POWER_ON_RAM))

    def draw_entropy(self, size: int) -> bytes | None:
        drawn = self._progress.entropy_drawn
        source = self.entropy or random.Random(f"entropy {self._seed} {len(drawn)}").randbytes
        data = source(size)
        drawn += data or b""
        return data

    def read_ram(self, address: int, size: int) -> bytes:
        """By DMA, which reaches only RAM, and which the MPU does not see."""
        if not any(address in bank and address + size <= bank.stop for bank in self.board.ram):
            raise Halt(Stop.VIOLATION, f"DMA of {size} bytes at {address:#x} is not within RAM")
        return bytes(self.uc.mem_read(address, size))

    def write_ram(self, address: int, data: bytes) -> None:
        self.read_ram(address, len(data))
        self.uc.mem_write(address, data)

    # Stopping

    def _expect_jump(self, table: int) -> None:
        """Any bytes may stand in for firmware, so its entry point may even be in the bootloader."""
        primary = self.board.areas["primary"]
        if not primary.address <= table <= primary.end - 8:
            return
        self._progress.entry = entry = self._flash_word(table + 4) & ~1
        bootloader = self.board.areas["bootloader"]
        if bootloader.address <= entry < bootloader.end:

            def on_entry(*_: object) -> None:
                if self._progress.entry == entry and not self._progress.jumped:
                    self._brake.halt(Halt(Stop.JUMP, f"to {entry:#x}"))

            self.uc.hook_add(unicorn.UC_HOOK_BLOCK, on_entry, None, entry, entry)
            self.uc.ctl_remove_cache(entry, entry + 2)

    def _watch_foreign_code(self) -> None:
        bootloader = self.board.areas["bootloader"]
        for first, last in ((0, bootloader.address - 1), (bootloader.end, _NOWHERE)):
            if first <= last:
                self.uc.hook_add(unicorn.UC_HOOK_BLOCK, self._on_foreign_code, None, first, last)

    def _on_foreign_code(self, _uc: Uc, address: int, _size: int, _data: None) -> None:
        self._translations.ran_elsewhere = True
        if self._progress.jumped:
            return
        if self.system.may_execute(address):
            self._brake.halt(Halt(Stop.JUMP, f"to {address:#x}"))
        else:
            self._brake.halt(Halt(Stop.FAULT, f"the MPU bars executing {address:#x}"))

    def _end_stretch(self) -> None:
        chip, counter = self.chip, self._counter
        if self.instructions > self._limit:
            self._brake.halt(Halt(Stop.LIMIT, "was still running at the limit of instructions"))
        elif chip.watchdog_period is not None:
            hung = chip.unfed >= _STRETCH / chip.CLOCK_HZ and counter.blocks_seen <= _HANG_BLOCKS
            if hung or chip.unfed > chip.watchdog_period:
                self._brake.halt(Halt(Stop.WATCHDOG, f"it hung at {self.pc:#x}"))
            counter.forget_code()
        counter.limit = min(self._limit, self.instructions + _STRETCH)

    def _diagnose(self) -> Halt:
        progress, pc = self._progress, self.pc
        if not progress.jumped and pc == progress.entry and self.system.may_execute(pc):
            return Halt(Stop.JUMP, f"to {pc:#x}")  # even if nothing can run there
        try:
            waiting = self.uc.mem_read(pc - 2, 2) in _WAITS
        except UcError:
            waiting = False
        if waiting and self._brake.reason is None:
            return Halt(Stop.IDLE, "waits for an interrupt")
        return self._brake.reason or Halt(Stop.PAUSED, f"at {pc:#x}")


def _check_image(board: Board, image: Memory, option_area: range) -> None:
    for segment in image.segments:
        spans = (board.flash, board.external or range(0), option_area, TORN_LIST)
        if not any(segment.address in span and segment.end <= span.stop for span in spans):
            raise SignUpdateError(
                f"the image has data at {segment.address:#x} to {segment.end:#x}, "
                f"outside the flash of {board.name}: was it made for another board?"
            )
    bootloader = board.areas["bootloader"]
    reset = int.from_bytes(image.read(board.flash.start + 4, 4), "little")
    if not (reset & 1 and bootloader.address <= reset < bootloader.end):
        raise SignUpdateError("the image has no bootloader: make one with `sign-update provision`")
