"""The campaign's nRF52840. tools/lab/faults/machine.h describes it, and has the same layouts."""

import ctypes
import functools
import mmap
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_bool, c_uint8, c_uint32, c_uint64, c_void_p
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from etslab.build import build
from etslab.faults import thumb
from sign_update.image.memory import Memory
from sign_update.layout.board import Board

SECTOR = 4096
FLASH_SIZE, RAM_SIZE = 0x10_0000, 0x4_0000
AIM_GRAIN = 32
_OPTIONS_ADDRESS = 0x1000_0000
_PAGE = SECTOR // 4
_ENTROPY_SEED, _KEY_WATCHED, _CONSOLE_SIZE, _LATE_SEED = 32, 33, 34, 36
_CONSOLE, _PROGRAMMED, _OPTIONS, _RAM = (page * _PAGE for page in (51, 52, 53, 55))
_FLASH = _RAM + RAM_SIZE // 4
_CELLS = _FLASH + FLASH_SIZE // 4
_NOWHERE = 0xFFFF_FFFF
_MAX_PLACES = 1 << 21

PLACE = np.dtype(
    [*((name, "<u4") for name in ("pc", "chain", "caller", "count", "aimed")), ("time", "<u4", 5)]
)
"""A row of a survey, with a time for each of the picks of tools/lab/faults/survey.c."""


class Stop(IntEnum):
    PAUSED = 0
    JUMPED = 1
    IDLE = 2
    RESET = 3
    CRASHED = 4
    HUNG = 5
    DESTROYED = 6
    CUT = 7
    KEY_READ = 8
    ERASED = 9
    REWRITTEN = 10


class Position(NamedTuple):
    pc: int
    it: int
    time: int


_Decoder = ctypes.CFUNCTYPE(None, c_uint32)


class _Machine(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("pc", "it")),
        *((name, c_uint64) for name in ("time", "interpreted")),
        *((name, c_uint32) for name in ("stop", "exact", "cut_at", "erased_at")),
        *((name, c_uint32 * 2) for name in ("code", "key", "primary", "outside")),
        ("decode", _Decoder),
        *((name, c_void_p) for name in ("operations", "calls")),
        ("recording", c_uint32),
        ("erased", c_uint32 * _PAGE),
        *((name, c_uint32 * _CELLS) for name in ("cell", "saved")),
        *((name, c_uint8 * (_CELLS // _PAGE)) for name in ("dirty", "changed")),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(build("tools/lab/faults") / "emulator.so"))
    library.machine_run.argtypes = c_void_p, c_uint64
    library.machine_survey.argtypes = c_void_p, c_uint64, c_void_p, c_uint32, c_void_p, c_uint32
    library.machine_open.restype = library.machine_key_locked.restype = c_bool
    assert library.machine_size() == ctypes.sizeof(_Machine)
    return library


class Emulator:
    """A device with `image` in its flash, just reset."""

    def __init__(self, board: Board, image: Memory) -> None:
        self.board = board
        self._library = _library()
        self._m = m = _Machine(cut_at=_NOWHERE)
        self._pointer = ctypes.pointer(m)
        if not self._library.machine_open(self._pointer):
            raise MemoryError
        weakref.finalize(self, self._library.machine_close, self._pointer)
        for field, name in (("code", "bootloader"), ("key", "key"), ("primary", "primary")):
            setattr(m, field, (board.areas[name].address, board.areas[name].size))

        self.registers = m.cell
        """By the numbers of etslab.faults.thumb. The flags are four more of them."""
        self._cells = np.frombuffer(m.cell, np.uint32)
        self._dirty = np.frombuffer(m.dirty, np.uint8)
        self._changed = np.frombuffer(m.changed, np.uint8)
        self.flash = self._cells[_FLASH:].view(np.uint8).data
        self.ram = self._cells[_RAM:_FLASH].view(np.uint8).data
        self._put(_FLASH, 0, image.read(0, FLASH_SIZE))
        self._put(_OPTIONS, 0, image.read(_OPTIONS_ADDRESS, 2 * SECTOR))
        self._cells[_OPTIONS + 4 : _OPTIONS + 6] = SECTOR, FLASH_SIZE // SECTOR  # in the FICR

        start, code = m.code[0], image.read(m.code[0], m.code[1] + 4)
        self._operations = operations = (thumb.Operation * (m.code[1] // 2))()

        def instruction_at(pc: int) -> thumb.Instruction:
            return thumb.decode(code[pc - start : pc - start + 4], pc)

        def decode(pc: int) -> None:
            operations[(pc - start) // 2] = instruction_at(pc).operation

        self.instruction_at = instruction_at
        m.decode, m.operations = _Decoder(decode), ctypes.addressof(operations)
        self._saved = Position(0, 0, 0)
        self.reset()

    # Running

    def run(self, until: int) -> Stop:
        """Go on until something happens, or until so many instructions since the last reset."""
        return Stop(self._library.machine_run(self._pointer, until))

    def run_to_erase(self, sector: int, until: int) -> Stop:
        """The same, but ending with CUT once the sector at that address has been erased."""
        self._m.cut_at = sector
        with self.exactly():
            stop = self.run(until)
        self._m.cut_at = _NOWHERE
        return stop

    @contextmanager
    def exactly(self) -> Iterator[None]:
        """Execute every instruction, and replay no call."""
        self._m.exact = True
        try:
            yield
        finally:
            self._m.exact = False

    def survey(self, until: int, aims: bytes, seed: int) -> NDArray[np.void]:
        """Run to the end of the boot, and list its places in the order of their first execution."""
        table = np.frombuffer(mmap.mmap(-1, _MAX_PLACES * PLACE.itemsize), PLACE)
        arguments = until, table.ctypes.data, _MAX_PLACES, aims, seed
        self._library.machine_survey(self._pointer, *arguments)
        places = table[table["count"] > 0]
        return places[places["time"][:, 0].argsort()]

    def reset(self, *, by_software: bool = False) -> None:
        self._library.machine_reset(self._pointer, by_software)

    def jump(self, pc: int) -> None:
        self._m.pc, self._m.it = pc, 0

    def skip(self) -> None:
        """Pass over the next instruction, as if it were a NOP."""
        m = self._m
        m.pc += self.instruction_at(m.pc).operation.size
        m.it = m.it & 0xE0 | m.it << 1 & 0x1F if m.it & 7 else 0
        m.time += 1

    def save(self) -> None:
        """Take the one snapshot."""
        self._saved = self.position
        self._library.machine_save(self._pointer)

    def restore(self) -> None:
        self._m.pc, self._m.it, self._m.time = self._saved
        self._library.machine_restore(self._pointer)

    # Preparing

    def start(self, ram: bytes, entropy_seed: int) -> None:
        """Reset by software with this in RAM, and count the flash as it is now as unchanged."""
        self._put(_RAM, 0, ram)
        self._put(_PROGRAMMED, 0, bytes(SECTOR))
        self.registers[_ENTROPY_SEED] = entropy_seed
        self.reset()
        self.save()
        self._changed[:] = 0

    def idle_at(self, address: int) -> None:
        """End any run that comes to this address with IDLE."""
        index = (address - self._m.code[0]) // 2
        self._operations[index] = thumb.Operation(kind=thumb.Kind.WAIT, size=0)

    def watch_key(self, watched: bool) -> None:
        """Have the next load from the key area, if the locks allow it, end in KEY_READ."""
        self.registers[_KEY_WATCHED] = watched

    def watch_writes(self, address: int, size: int) -> None:
        """Have each write there over a word that holds something else end in REWRITTEN."""
        self._m.outside = address, size

    def entropy_byte(self, number: int) -> int:
        """The byte that a boot draws as its `number`th, as tools/lab/faults/chip.c makes it."""
        seed = int(self.registers[_ENTROPY_SEED])
        value = seed ^ seed >> 29 ^ number * 0x9E37_79B9_7F4A_7C15
        for _ in range(2):
            value = value * 0xD6E8_FEB8_6659_FD93 % 2**64
            value ^= value >> 32
        return value & 0xFF

    def change_late_entropy(self, seed: int) -> None:
        """Other entropy, but only for what a boot draws after it has read the key."""
        self.registers[_LATE_SEED] = seed

    def overwrite(self, address: int, data: bytes) -> None:
        """Change the flash from outside."""
        self._put(_FLASH, address, data)

    def _put(self, first_cell: int, offset: int, data: bytes) -> None:
        start = 4 * first_cell + offset
        self._cells.view(np.uint8)[start : start + len(data)] = np.frombuffer(data, np.uint8)
        self._dirty[start // SECTOR : -(-(start + len(data)) // SECTOR)] = 1

    # Observing

    def read(self, address: int, size: int) -> bytes:
        return self.flash[address : address + size].tobytes()

    @property
    def position(self) -> Position:
        return Position(self._m.pc, self._m.it, self._m.time)

    @property
    def interpreted(self) -> int:
        """Instructions of all runs so far that were executed, and not replayed."""
        return int(self._m.interpreted)

    @property
    def console(self) -> bytes:
        """What was sent since the last reset."""
        sent = self._cells[_CONSOLE : _CONSOLE + self.registers[_CONSOLE_SIZE]]
        return sent.astype(np.uint8).tobytes()

    @property
    def key_locked(self) -> bool:
        return bool(self._library.machine_key_locked(self._pointer))

    @property
    def used_ram(self) -> list[int]:
        """The offsets of the blocks of RAM, each the size of a sector, that are not all zeros."""
        blocks = self._cells[_RAM:_FLASH].reshape(-1, _PAGE).max(axis=1)
        return [SECTOR * index for index in blocks.nonzero()[0].tolist()]

    @property
    def changed_sectors(self) -> Sequence[int]:
        """The addresses of those that may have changed since `start`."""
        changed = (self._dirty | self._changed)[_FLASH // _PAGE :]
        return [SECTOR * index for index in changed.nonzero()[0].tolist()]

    @property
    def erased(self) -> tuple[int, bytes]:
        """After ERASED: the sector's address, and what it held."""
        return self._m.erased_at, bytes(self._m.erased)

    @property
    def rewritten(self) -> tuple[int, bytes, bytes]:
        """After REWRITTEN: the word's address, what it held, and what was written."""
        both = ctypes.string_at(self._m.erased, 8)
        return self._m.erased_at, both[:4], both[4:]

    @property
    def state(self) -> tuple[Position, bytes]:
        """Every bit of the machine."""
        return self.position, self._cells.tobytes()
