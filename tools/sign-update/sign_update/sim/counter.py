"""Counts executed instructions a block at a time, those with a failed condition included."""

import ctypes
from collections.abc import Callable

from unicorn import UC_HOOK_BLOCK
from unicorn.unicorn_py3.unicorn import Uc, UcError, uclib

from sign_update.sim.stop import Halt, Stop

_BRANCH_TO_SELF = b"\xfe\xe7"
_BlockHook = ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_uint64, ctypes.c_uint32)


def _length(code: bytes | bytearray) -> int:
    """The number of Thumb instructions in a run of them."""
    count = offset = 0
    while offset + 1 < len(code):
        offset += 4 if code[offset + 1] >= 0xE8 else 2
        count += 1
    return count


class Counter:
    """Adds up the blocks that the CPU enters. Past `limit` it calls `at_limit`, and in an empty
    loop it halts."""

    __slots__ = (
        "_address",
        "_at_limit",
        "_halt",
        "_hook",
        "_lengths",
        "_size",
        "_uc",
        "limit",
        "total",
    )

    def __init__(self, uc: Uc, halt: Callable[[Halt], None], at_limit: Callable[[], None]) -> None:
        self._at_limit = at_limit
        self.total = 0
        self.limit = 0
        self._uc = uc
        self._halt = halt
        self._address = self._size = 0
        self._lengths: dict[int, dict[int, int]] = {}

    def attach(self) -> None:
        # Uc.hook_add() wraps a hook twice, which would double the time of a whole simulation.
        self._hook = _BlockHook(self._enter)
        handle = ctypes.byref(ctypes.c_size_t())
        everywhere = ctypes.c_uint64(1), ctypes.c_uint64(0)
        status = uclib.uc_hook_add(
            self._uc._uch, handle, UC_HOOK_BLOCK, self._hook, None, *everywhere
        )
        if status:
            raise UcError(status)

    def _enter(self, _uc: int, address: int, size: int) -> None:
        self._address = address
        self._size = size
        try:
            self.total += self._lengths[address][size]
        except KeyError:
            self.total += self._measure(address, size)
        if self.total > self.limit:
            self._at_limit()

    def _measure(self, address: int, size: int) -> int:
        code = self._code(address, size)
        if code == _BRANCH_TO_SELF:
            self._halt(Halt(Stop.IDLE, "branches to itself"))
        else:
            self._lengths.setdefault(address, {})[size] = _length(code)
        return _length(code)

    def _code(self, address: int, size: int) -> bytearray:
        try:
            return self._uc.mem_read(address, size)
        except UcError:
            return bytearray()  # the CPU is about to fault there

    def settle(self, pc: int) -> None:
        """Take back the part of the last block that the CPU, stopped at `pc`, did not finish."""
        end = self._address + self._size
        if self._address <= pc < end:
            self.total -= _length(self._code(pc, end - pc))
        self._size = 0

    @property
    def blocks_seen(self) -> int:
        """How many different blocks have run since `forget_code`."""
        return len(self._lengths)

    def forget_code(self) -> None:
        self._lengths.clear()
