"""Runs a `Decapsulator` under the C hook of tools/lab/leakage/tracer."""

import ctypes
import subprocess
from ctypes import POINTER, c_int32, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass

import numpy as np
from elftools.elf.elffile import ELFFile
from numpy.typing import NDArray
from unicorn import UC_PROT_READ, UC_PROT_WRITE, arm_const
from unicorn.unicorn_py3.unicorn import uclib

from etslab.build import build
from etslab.leakage.decode import Step, decode, disassemble
from etslab.leakage.device import Decapsulator, TargetError
from etslab.native_hook import hook_every_instruction

Samples = NDArray[np.int16]
Records = NDArray[np.void]

ACCESS = np.dtype(
    [(name, np.uint32) for name in ("sample", "instruction", "address", "content")]
    + [(name, np.uint16) for name in ("is_store", "through_sp")]
)
"""tracer.c's `access`."""
PROBE = np.dtype([(name, np.uint32) for name in ("sample", "address", "content")])
"""tracer.c's `probe`."""

KINDS = (
    "register value",
    "register transition",
    "bus value",
    "bus transition",
    "port transition",
    "memory transition",
)
REGISTERS = [getattr(arm_const, f"UC_ARM_REG_R{number}") for number in range(16)]

_STACK, _STACK_SIZE = 0x3300_0000, 0x8000
_RETURN = 0x3200_0000  # mapped by Machine
_EXECUTABLE = 1
_Decoder = ctypes.CFUNCTYPE(None, c_uint32, POINTER(Step))


class _State(ctypes.Structure):
    """tracer.c's `tracer`."""

    _fields_ = (
        ("read_register", c_void_p),
        ("decode", _Decoder),
        ("register_ids", c_int32 * 16),
        ("steps", POINTER(Step)),
        ("code_start", c_uint32),
        ("code_size", c_uint32),
        ("stack", c_void_p),
        ("stack_start", c_uint32),
        ("stack_size", c_uint32),
        ("samples", c_void_p),
        ("sources", c_void_p),
        ("capacity", c_uint32),
        ("accesses", c_void_p),
        ("access_capacity", c_uint32),
        ("probes", c_void_p),
        ("probe_count", c_uint32),
        ("count", c_uint32),
        ("access_count", c_uint32),
        ("probes_done", c_uint32),
        ("instructions", c_uint64),
        ("path_digest", c_uint64),
        ("address_digest", c_uint64),
        ("division_digest", c_uint64),
        ("strays", c_uint32),
        ("registers", c_uint32 * 17),
        ("port", c_uint32 * 2),
        ("last_was_store", c_uint32),
        ("pending_address", c_uint32),
        ("pending", c_void_p),
    )


@dataclass(frozen=True)
class Flow:
    """All that a run shows to an observer of time and addresses."""

    instructions: int
    samples: int
    accesses: int
    path: int
    addresses: int
    divisions: int


def _pointer_and_length(array: NDArray[np.generic] | None) -> tuple[int | None, int]:
    return (None, 0) if array is None else (array.ctypes.data, len(array))


class Tracer:
    """Adds the hook to `device`."""

    def __init__(self, device: Decapsulator) -> None:
        self.device = device
        self._until = 0
        self._problem: TargetError | None = None
        # A stack of our own, which the hook reads in place.
        self.stack = np.zeros(_STACK_SIZE, np.uint8)
        access = UC_PROT_READ | UC_PROT_WRITE
        device.uc.mem_map_ptr(_STACK, _STACK_SIZE, access, self.stack.ctypes.data)

        code_start, code_size = self._code_range()
        self._steps = (Step * (code_size // 2 + 1))()
        self._state = _State(
            read_register=ctypes.cast(uclib.uc_reg_read, c_void_p),
            decode=_Decoder(self._decode),
            register_ids=tuple(REGISTERS),
            steps=self._steps,
            code_start=code_start,
            code_size=code_size,
            stack=self.stack.ctypes.data,
            stack_start=_STACK,
            stack_size=_STACK_SIZE,
        )
        self._library = ctypes.CDLL(str(build("tools/lab/leakage/tracer") / "tracer.so"))
        hook_every_instruction(device.uc, self._library.trace_instruction, self._state)

    def _code_range(self) -> tuple[int, int]:
        entry = self.device.entry("ets_kem_decapsulate")
        with self.device.elf.open("rb") as file:
            segments = [
                (segment["p_vaddr"], segment["p_memsz"])
                for segment in ELFFile(file).iter_segments("PT_LOAD")
                if segment["p_flags"] & _EXECUTABLE
            ]
        return next((start, size) for start, size in segments if 0 <= entry - start < size)

    def _decode(self, address: int, step: "ctypes._Pointer[Step]") -> None:
        try:
            decode(step.contents, self.device.read(address, 4), address)
        except TargetError as error:  # which cannot pass through the C hook
            self._problem = error
            self.device.uc.emu_stop()

    def forget_code(self) -> None:
        """Decode every instruction afresh, as is needed after a patch."""
        ctypes.memset(self._steps, 0, ctypes.sizeof(self._steps))

    def register(self, number: int) -> int:
        return int(self.device.uc.reg_read(REGISTERS[number]))

    @property
    def spare(self) -> int:
        """The start of the stack, which no call reaches. The hook sees what stores replace here."""
        return _STACK

    def prepare_call(self, function: str, *arguments: int) -> int:
        """Set up a call with up to four arguments, and return the address that it returns to."""
        self.stack[:] = 0
        top = _STACK + _STACK_SIZE - 8
        values = [*arguments, *[0] * (13 - len(arguments)), top, _RETURN | 1]
        for register, value in zip(
            REGISTERS, [*values, self.device.address(function)], strict=True
        ):
            self.device.uc.reg_write(register, value)
        return _RETURN

    def run(
        self,
        until: int,
        samples: Samples | None = None,
        sources: NDArray[np.uint32] | None = None,
        accesses: Records | None = None,
        probes: Records | None = None,
    ) -> Flow:
        """Run from the present state to the address `until`, and fill in the arrays given."""
        if until != self._until:  # Unicorn builds the stop into the code that it translates
            self.device.uc.ctl_flush_tb()
            self._until = until
        state = self._state
        state.samples, state.capacity = _pointer_and_length(samples)
        state.sources, _ = _pointer_and_length(sources)
        state.accesses, state.access_capacity = _pointer_and_length(accesses)
        state.probes, state.probe_count = _pointer_and_length(probes)
        ctypes.memset(
            ctypes.addressof(state) + _State.count.offset,
            0,
            ctypes.sizeof(state) - _State.count.offset,
        )
        state.registers[:15] = [self.register(number) for number in range(15)]
        self.device.uc.emu_start(self.register(15) | 1, until)
        if self._problem:
            raise self._problem
        if state.strays or self.register(15) != until:
            raise TargetError(f"the decapsulation left its code, or never reached {until:#x}")
        digests = state.path_digest, state.address_digest, state.division_digest
        return Flow(state.instructions, state.count, state.access_count, *digests)

    def describe(self, source: int) -> str:
        """Name a sample by its source line, its instruction and its kind."""
        return self.describe_instruction(source >> 3, KINDS[source & 7])

    def describe_instruction(self, address: int, event: str) -> str:
        command = ["arm-none-eabi-addr2line", "-s", "-e", str(self.device.elf), hex(address)]
        line = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[0]
        instruction = disassemble(self.device.read(address, 4), address)
        return (
            f"{line} in {self.device.symbols.function_at(address)}: {event}"
            f" at `{instruction.mnemonic} {instruction.op_str}`"
        )
