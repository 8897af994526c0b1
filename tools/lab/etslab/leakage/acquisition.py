"""Traces from the first read of the key's shares, again and again, from one snapshot."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from etslab.leakage.device import Decapsulator, TargetError
from etslab.leakage.inputs import Inputs, Polynomials
from etslab.leakage.tracer import ACCESS, Flow, Records, Samples, Tracer

# ets_shuffle, giving the plain order: subs r1, #1; strb r1, [r0, r1]; bne .-4; bx lr
NO_SHUFFLE = bytes.fromhex("0139 4154 fcd1 7047")

# From masking/masks.h.
_LEFT, _CHACHA, _POOL, _POOL_SIZE = 128, 132, 196, 1024
_CHACHA_CONSTANTS = b"expand 32-byte k"
_TRIES = 5


class Stretch(NamedTuple):
    """The samples from `start` up to `end`, which one function gives without calling another."""

    start: int
    end: int
    function: str


class Acquisition:
    """A decapsulation, stopped where its public work ends, that can be rerun with any key.

    An unshuffled trace ends where the shares of K are combined, and a shuffled one where the
    decapsulation returns. With `masked` off, the key is stored as itself and zeros, and every mask
    is zero. `sabotage` may patch the code further, for a control.
    """

    def __init__(
        self,
        elf: Path,
        *,
        masked: bool = True,
        shuffled: bool = False,
        sabotage: Callable[[Decapsulator], None] | None = None,
    ) -> None:
        self.device = device = Decapsulator(elf)
        self.inputs = Inputs(device.options, seed=0)
        self._masked, self._shuffled = masked, shuffled
        if not masked:
            device.patch("ets_chacha")
        if not shuffled:
            device.patch("ets_shuffle", NO_SHUFFLE)
        if sabotage:
            sabotage(device)
        self.tracer = tracer = Tracer(device)

        device.load_key(self.inputs.key_area(self.inputs.fixed_key))
        self._end = self._start()
        tracer.run(device.entry("ets_decrypt_and_g"))
        self._masks = tracer.register(3)
        if device.read(self._masks + _CHACHA, 16) != _CHACHA_CONSTANTS:
            raise TargetError(f"{elf} lays out its mask generator in another way than this tool")
        tracer.run(device.entry("ets_ciphertext_expand"))
        tracer.run(tracer.register(14) & ~1)
        device.write(self._masks + _LEFT, bytes(4))
        device.write(self._masks + _POOL, bytes(_POOL_SIZE))
        self._snapshot = device.uc.context_save(), tracer.stack.copy()
        # With a single hook left, Unicorn calls it straight from the translated code.
        device.uc.hook_del(device.entropy_hook)
        device.uc.ctl_flush_tb()

        # The shortest of a few runs is one in which no shuffle was drawn again.
        flows = [self._run(self.inputs.fixed_key) for _ in range(3)]
        self.flow = min(flows, key=lambda flow: flow.instructions)
        self._check_result()

    def _start(self) -> int:
        """Set up the call, and return the address at which a trace ends."""
        device, ciphertext = self.device, self.inputs.ciphertext
        arguments = [device.allocate(device.token(ciphertext)), device.allocate(ciphertext)]
        self._done = self.tracer.prepare_call(
            "ets_kem_decapsulate", device.secrets, *arguments, len(ciphertext)
        )
        return self._done if self._shuffled else device.entry("ets_unmask")

    def _check_result(self) -> None:
        if self._end != self._done:
            self.tracer.run(self._done)
        if self.device.read(self.device.secrets, 64) != self.inputs.secrets:
            raise TargetError("the traced decapsulation gave the wrong K")

    def _run(self, key: Polynomials, *outputs: NDArray[Any] | None) -> Flow:
        """Run from the snapshot, with fresh shares of `key` and a fresh seed for the masks."""
        context, self.tracer.stack[:] = self._snapshot
        self.device.uc.context_restore(context)
        self.device.load_key(self.inputs.key_area(key, masked=self._masked))
        self.device.write(self._masks + _CHACHA + 16, self.inputs.random.bytes(32))
        return self.tracer.run(self._end, *outputs)

    def trace(
        self,
        key: Polynomials,
        samples: Samples | None = None,
        *,
        sources: NDArray[np.uint32] | None = None,
        accesses: Records | None = None,
        probes: Records | None = None,
    ) -> None:
        """Fill in the arrays given, from a run that lines up with every other."""
        for _ in range(_TRIES if self._shuffled else 1):
            flow = self._run(key, samples, sources, accesses, probes)
            if flow == self.flow or (self._shuffled and flow.path == self.flow.path):
                return
        raise TargetError("a branch, address or division depends on the key or a mask")

    def accesses(self) -> Records:
        """Return the loads and stores of one more run with the fixed key."""
        accesses = np.zeros(self.flow.accesses, ACCESS)
        self.trace(self.inputs.fixed_key, accesses=accesses)
        return accesses

    def is_buffer_store(self, accesses: Records) -> NDArray[np.bool_]:
        """Tell the stores that fill a buffer from saved registers and the mask generator's own."""
        in_generator = accesses["address"] - np.uint32(self._masks) < _POOL + _POOL_SIZE
        result: NDArray[np.bool_] = (accesses["is_store"] > accesses["through_sp"]) & ~in_generator
        return result

    @functools.cached_property
    def sources(self) -> NDArray[np.uint32]:
        """For each sample, what `Tracer.describe` takes."""
        sources = np.zeros(self.flow.samples, np.uint32)
        self.trace(self.inputs.fixed_key, np.zeros(len(sources), np.int16), sources=sources)
        return sources

    @functools.cached_property
    def stretches(self) -> list[Stretch]:
        """The whole trace, cut wherever it enters another function."""
        addresses, places = np.unique(self.sources >> 3, return_inverse=True)
        names, numbers = np.unique(
            [self.device.symbols.function_at(address) for address in addresses.tolist()],
            return_inverse=True,
        )
        functions = numbers[places]
        starts = np.flatnonzero(np.diff(functions, prepend=-1)).tolist()
        return [
            Stretch(start, end, str(names[functions[start]]))
            for start, end in zip(starts, [*starts[1:], len(functions)], strict=True)
        ]

    def calls(self, function: str) -> list[Stretch]:
        """Return each call of a function that calls no other."""
        return [stretch for stretch in self.stretches if stretch.function == function]

    def stretches_at(self, samples: NDArray[np.uint32]) -> NDArray[np.intp]:
        """Return the index in `stretches` of each sample."""
        return np.searchsorted([each.start for each in self.stretches], samples, "right") - 1
