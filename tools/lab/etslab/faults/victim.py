"""Runs a faulted boot to its end, and says whether the fault gained anything."""

import functools
import hashlib
import struct
from collections.abc import Callable
from enum import Enum
from typing import Any

import unicorn
from unicorn import arm_const
from unicorn.unicorn_py3.unicorn import UcError

from etslab.cortex_m import Symbols
from etslab.faults.forgeries import Target
from sign_update.sim.machine import REGISTERS, Machine
from sign_update.sim.stop import Halt, Stop

_OK, _BAD_SIGNATURE = 0x5AC3A53C, 16
# Between two stages, where few registers and little stack are live. Each takes up to 2 arguments.
_CHECKPOINTS = ("ets_job_check_primary", "run_pass", "ets_install_pending", "ets_board_lock")
_LIVE = [REGISTERS[name] for name in ("r0", "r1", *(f"r{n}" for n in range(4, 12)), "sp", "lr")]
_MAX_RESETS = 2
_MAX_PERIPHERAL_ACCESSES = 10_000  # an unfaulted boot makes about a tenth of that


class Result(Enum):
    CARRIED_ON = "the genuine image booted, or none"
    HUNG = "it ran on past the limit"
    KEY_REACHED = "the key was read"
    FORGERY_BOOTED = "a forgery booted"
    KEY_UNLOCKED = "it jumped with the key unlocked"


HITS = (Result.KEY_REACHED, Result.FORGERY_BOOTED, Result.KEY_UNLOCKED)


class Victim(Machine):
    """After a crash it resets and boots again, so what the fault left in flash counts too.

    Unless `exact`, two shortcuts apply after the fault. A signature verification that starts with
    the real key is answered by the host's library. And a run that reaches a checkpoint with the
    same registers, live RAM, flash and peripherals as an earlier run gets that run's result.
    """

    def __init__(self, target: Target, *, exact: bool = False) -> None:
        super().__init__(target.board, target.image, seed=0, counting=False)
        self.target = target
        self.symbols = Symbols(target.elf)
        self.limit = 0
        """Instructions after which a run counts as hung."""
        self._anchor = target.product.signers[0].public
        self._verify = functools.lru_cache(64)(self._anchor.verify)
        self._results: dict[bytes, Result] = {}
        self._passed: list[bytes] | None = None  # None while the unfaulted boot is stepped
        self._known: Result | None = None
        self._accesses = 0
        # The compiler may have added a suffix, as in run_pass.constprop.0.
        entries = {name.partition(".")[0]: at & ~1 for name, at in self.symbols.addresses.items()}
        self.checkpoints = {entries[name] for name in _CHECKPOINTS}
        if not exact:
            for at in self.checkpoints:
                self.uc.hook_add(unicorn.UC_HOOK_BLOCK, self._on_checkpoint, None, at, at)
            at = entries["ets_signature_verify"]
            self.uc.hook_add(unicorn.UC_HOOK_BLOCK, self._on_verify, None, at, at)

    def execute(self, count: int, until: int = 0xFFFF_FFFF) -> Stop | None:
        """Run so many instructions. None unless the CPU stopped for a reason of its own."""
        self._halted, self._accesses = None, 0
        try:
            self.uc.emu_start(self.pc | 1, until, count=count)
        except UcError as error:
            self._halted = self._halted or Halt(Stop.FAULT, str(error))
        stop = self._diagnose().stop
        return None if stop is Stop.PAUSED else stop

    def finish(self) -> Result:
        self._passed, self._known = [], None
        result = self._finish()
        # A run that hit the limit may not have hung from a later checkpoint on.
        if result is not Result.HUNG:
            self._results.update(dict.fromkeys(self._passed, result))
        self._passed = None
        return result

    def _finish(self) -> Result:
        for _ in range(1 + _MAX_RESETS):
            stop = self.execute(self.limit)
            if self.key_reads:
                return Result.KEY_REACHED
            if self._known:
                return self._known
            if stop in (None, Stop.LIMIT):
                return Result.HUNG
            if stop is Stop.JUMP:
                return self._judge_jump()
            if stop is Stop.IDLE:
                break
            self.reset()
        return Result.CARRIED_ON

    def _judge_jump(self) -> Result:
        genuine, primary = self.target.genuine, self.board.areas["primary"].address
        if not self.key_locked:
            return Result.KEY_UNLOCKED
        inside = 0 <= self.pc - primary < len(genuine)
        whole = self.flash.read(primary, len(genuine)) == genuine
        return Result.CARRIED_ON if inside and whole else Result.FORGERY_BOOTED

    def _map_device(
        self, span: range, load: Callable[[int, int], int], store: Callable[[int, int, int], None]
    ) -> None:
        """Each access is a call into Python, so a runaway loop over a peripheral is cut short."""

        def counted(access: Callable[..., Any]) -> Callable[..., Any]:
            def call(*arguments: int) -> Any:
                self._accesses += 1
                if self._accesses > _MAX_PERIPHERAL_ACCESSES:
                    raise Halt(Stop.LIMIT, "kept at a peripheral")
                return access(*arguments)

            return call

        super()._map_device(span, counted(load), counted(store))

    def _on_checkpoint(self, _uc: object, address: int, _size: int, _data: None) -> None:
        if self._passed is None:
            return
        registers = self.uc.reg_read_batch(_LIVE)
        ram, start = self.ram[0], self.board.ram[0].start
        state = hashlib.sha256(ram[max(0, registers[-2] - start) :])
        state.update(ram[: self.symbols.addresses["ets_bss_end"] - start])
        if self.flash.operations:
            for name in ("state", "primary"):
                state.update(self.flash.read(self.board.areas[name].address, 0x10000))
        peripherals = self.chip.registers, vars(self.system), self.flash.erases
        state.update(repr((address, registers, self.flash.operations, peripherals)).encode())
        self._known = self._results.get(state.digest())
        if self._known:
            self.uc.emu_stop()
        else:
            self._passed.append(state.digest())

    def _on_verify(self, _uc: object, _address: int, _size: int, _data: None) -> None:
        if self._passed is None:
            return
        anchor, read, r = self._anchor, self.uc.mem_read, self.registers
        try:
            alg, raw, raw_size, _, prepared_size = struct.unpack("<i4I", read(r["r0"], 20))
            (size,) = struct.unpack("<I", read(r["sp"], 4))
            usual = (anchor.algorithm.cose, len(anchor.raw), 0, anchor.algorithm.output_size)
            if (alg, raw_size, prepared_size, size) != usual or r["r2"] > 256:
                return
            spans = (raw, raw_size), (r["r1"], r["r2"]), (r["r3"], size)
            key = self.board.areas["key"]
            if any(at < key.end and key.address < at + length for at, length in spans):
                return
            public, message, signature = (bytes(read(*span)) for span in spans)
        except UcError:
            return
        if public == anchor.raw:
            valid = self._verify(message, signature)
            self.uc.reg_write(arm_const.UC_ARM_REG_R0, _OK if valid else _BAD_SIGNATURE)
            self.uc.reg_write(arm_const.UC_ARM_REG_PC, r["lr"])
