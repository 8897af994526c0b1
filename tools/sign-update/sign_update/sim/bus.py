"""The CPU's address space: where each load and store goes, and which of them fault."""

import ctypes
import mmap
from collections.abc import Callable
from typing import Protocol

import unicorn
from unicorn.unicorn_py3.unicorn import Uc

from sign_update.layout.board import Board
from sign_update.sim import system
from sign_update.sim.brake import Brake
from sign_update.sim.chip import Chip, model_of
from sign_update.sim.nmi import Nmi
from sign_update.sim.nor import NorFlash
from sign_update.sim.stop import Halt, Stop
from sign_update.sim.system import SystemControl


class Parts(Protocol):
    """What the bus connects. A reset replaces `chip` and `system`."""

    uc: Uc
    board: Board
    flash: NorFlash
    ram: list[mmap.mmap]
    chip: Chip
    system: SystemControl


class Bus:
    """Maps the parts into their CPU. It tells `on_vector_table` of each value written to VTOR."""

    def __init__(
        self, parts: Parts, brake: Brake, nmi: Nmi, on_vector_table: Callable[[int], None]
    ) -> None:
        self.key_reads = 0
        self._parts = parts
        self._uc, self._board, self._flash = parts.uc, parts.board, parts.flash
        self._brake = brake
        self._nmi = nmi
        self._on_vector_table = on_vector_table
        self._ram_hooks: list[int] = []
        self._torn_hooks: list[int] = []
        self._map_memories()

    def _map_memories(self) -> None:
        def share(span: range, memory: mmap.mmap, offset: int, permissions: int) -> None:
            pointer = ctypes.addressof(ctypes.c_char.from_buffer(memory, offset))
            if span:
                self._uc.mem_map_ptr(span.start, len(span), permissions, pointer)

        for span, bank in zip(self._board.ram, self._parts.ram, strict=True):
            share(span, bank, 0, unicorn.UC_PROT_ALL)

        # The key area is mapped like a peripheral, so that only its loads cost a call.
        flash, key = self._board.flash, self._board.areas["key"]
        for span in (range(flash.start, key.address), range(key.end, flash.stop)):
            offset = span.start - flash.start if span else 0
            share(span, self._flash.mapped, offset, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self._map_device(range(key.address, key.end), self._load_key, self._store_flash)
        self._uc.hook_add(unicorn.UC_HOOK_MEM_WRITE_PROT, self._on_flash_store)

        for window in model_of(self._board).WINDOWS:
            self._map_device(window, self._load_register, self._store_register)
        self._map_device(system.WINDOW, self._load_system, self._store_system)

    def _map_device(
        self, span: range, load: Callable[[int, int], int], store: Callable[[int, int, int], None]
    ) -> None:
        def on_load(_uc: Uc, offset: int, size: int, _data: None) -> int:
            try:
                return load(span.start + offset, size)
            except Halt as halt:
                self._brake.halt(halt)
                return 0

        def on_store(_uc: Uc, offset: int, size: int, value: int, _data: None) -> None:
            try:
                store(span.start + offset, size, value)
            except Halt as halt:
                self._brake.halt(halt)

        self._uc.mmio_map(span.start, len(span), on_load, None, on_store, None)

    def _load_key(self, address: int, size: int) -> int:
        if not (self._parts.chip.may_read(address) and self._parts.system.may_read(address)):
            raise Halt(Stop.FAULT, f"read of locked flash at {address:#x}")
        self.key_reads += 1
        return int.from_bytes(self._flash.read(address, size), "little")

    def _store_flash(self, address: int, size: int, value: int) -> None:
        if not self._parts.system.may_write(address):
            raise Halt(Stop.FAULT, f"the MPU bars writing {address:#x}")
        if self._brake.reason is None:  # an instruction with several stores may go on after a cut
            self._parts.chip.store(address, size, value & (1 << 8 * size) - 1)

    def _on_flash_store(
        self, _uc: Uc, _access: int, at: int, size: int, value: int, _: None
    ) -> bool:
        try:
            self._store_flash(at, size, value)
        except Halt as halt:
            self._brake.halt(halt)
        return self._brake.reason is None  # whether Unicorn stores the value too, and goes on

    def _load_register(self, address: int, size: int) -> int:
        return self._parts.chip.read(address & ~3) >> 8 * (address & 3) & (1 << 8 * size) - 1

    def _store_register(self, address: int, _size: int, value: int) -> None:
        self._parts.chip.write(address, value)

    def _load_system(self, address: int, _size: int) -> int:
        return self._parts.system.read(address)

    def _store_system(self, address: int, _size: int, value: int) -> None:
        self._parts.system.write(address, value)
        if address == system.VTOR:
            self._on_vector_table(value)

    def watch_unpowered_ram(self) -> None:
        """Hook only the RAM that is off, and only until it is on: a hooked access is slow."""

        def on_access(_uc: Uc, _access: int, address: int, *_: object) -> None:
            unpowered = self._parts.chip.unpowered_ram()
            if any(address in span for span in unpowered):
                self._brake.halt(Halt(Stop.FAULT, f"the RAM at {address:#x} is switched off"))
            elif not unpowered:
                self.watch_unpowered_ram()

        while self._ram_hooks:
            self._uc.hook_del(self._ram_hooks.pop())
        accesses = unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE
        for span in self._parts.chip.unpowered_ram():
            self._ram_hooks.append(self._uc.hook_add(accesses, on_access, None, span[0], span[-1]))

    def watch_torn_flash(self) -> bool:
        """Hook the sectors with torn units. A run makes no more of those, except as it ends.

        True if there are any.
        """
        unit_size = self._board.write_size

        def on_load(_uc: Uc, _access: int, address: int, size: int, *_: object) -> None:
            units = range(address - address % unit_size, address + size, unit_size)
            try:
                if any(
                    self._parts.chip.load_torn(unit) for unit in units if unit in self._flash.torn
                ):
                    self._nmi.request()
            except Halt as halt:
                self._brake.halt(halt)

        while self._torn_hooks:
            self._uc.hook_del(self._torn_hooks.pop())
        for sector in {self._flash.sector_at(unit) for unit in self._flash.torn}:
            first, last = sector.start - 3, sector[-1]  # a load may begin just before it
            hook = self._uc.hook_add(unicorn.UC_HOOK_MEM_READ, on_load, None, max(first, 0), last)
            self._torn_hooks.append(hook)
        return bool(self._torn_hooks)
