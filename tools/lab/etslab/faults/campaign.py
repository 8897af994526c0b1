"""Walks the unfaulted boot, and from each instruction branches off into its faults."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from etslab.faults import thumb
from etslab.faults.forgeries import Target
from etslab.faults.victim import HITS, Result, Victim
from sign_update.sim.machine import Machine, Snapshot
from sign_update.sim.session import power_up
from sign_update.sim.stop import Stop

# The inner loops of hashes and of polynomial arithmetic, with all that they call.
KERNELS = re.compile(
    r"ets_(sha256_blocks|crc32|keccak_|shake_finish|(ml_dsa|falcon)_(?!verify))|PQCLEAN_"
)
# The functions that decide, for a short campaign.
DECISIONS = (
    "main|ets_boot|ets_image_approved|ets_install_pending|begin|ets_job_check_primary|"
    "ets_gate|run_pass|check_envelope|ets_tally_"
)


@dataclass(frozen=True)
class Coverage:
    """Which executed instructions are faulted. The samples are seeded."""

    every: int = 64
    """Outside the kernels, one in so many; 1 is all of them."""
    always: str = ""
    """And, in the functions that this pattern matches, each one's first execution in each stage of
    the boot. Every pass of the gate is a stage."""
    kernel_every: int = 8000
    seed: int = 0


class Fault(NamedTuple):
    where: str
    what: str
    result: Result


@dataclass
class Tally:
    results: Counter[Result] = field(default_factory=Counter)
    hits: list[Fault] = field(default_factory=list)


class Walk:
    """The unfaulted boot, one instruction at a time.

    Unicorn cannot stop inside an IT block. So the walk keeps the block's state itself, and runs
    each of its instructions as a block of one.
    """

    def __init__(self, target: Target, coverage: Coverage, *, exact: bool = False) -> None:
        reference = power_up(Machine(target.board, target.image))
        assert (reference.error, reference.key_reads) == (target.refusal, 0), reference
        self._log = reference.log
        self._victim = Victim(target, exact=exact)
        # With the shortcuts, a run holds at most one verification, of up to 2 million instructions.
        self._victim.limit = min(2 * reference.instructions, 1 << 30 if exact else 3_500_000)
        self._coverage = coverage
        self._chance = random.Random(coverage.seed)
        self._decoded: dict[int, thumb.Instruction] = {}
        self._executed: set[int] = set()
        self._it = 0
        self._stop: Stop | None = None

    def faults(self) -> Iterator[Fault]:
        victim, symbols = self._victim, self._victim.symbols
        kernels = {at & ~1 for name, at in symbols.addresses.items() if KERNELS.match(name)}
        while self._stop is None:
            if victim.pc in kernels:
                yield from self._cross_kernel()
            else:
                yield from self._step(self._chosen(victim.pc))
        assert victim.log == self._log, "the walk strayed from the boot"

    def _chosen(self, pc: int) -> bool:
        if pc in self._victim.checkpoints:
            self._executed.clear()
        if pc not in self._executed:
            self._executed.add(pc)
            if re.match(self._coverage.always, self._victim.symbols.function_at(pc)):
                return True
        return self._chance.randrange(self._coverage.every) == 0

    def _cross_kernel(self) -> Iterator[Fault]:
        victim = self._victim
        back = victim.registers["lr"] & ~1
        while victim.pc != back:
            victim.uc.ctl_remove_cache(back, back + 2)  # or Unicorn would run past it
            victim.execute(1 + int(self._chance.expovariate(1 / self._coverage.kernel_every)), back)
            while victim.pc != back:
                yield from self._step(chosen=True)
                if not self._it:
                    break

    def _step(self, chosen: bool) -> Iterator[Fault]:
        victim, uc, pc = self._victim, self._victim.uc, self._victim.pc
        if pc not in self._decoded:
            self._decoded[pc] = thumb.decode(bytes(uc.mem_read(pc, 4)), pc)
        instruction, it = self._decoded[pc], self._it
        following = pc + instruction.size | 1
        self._it = thumb.advance_it(it)
        if it and not thumb.condition_holds(it, uc.reg_read(thumb.CPSR)):
            victim.set_register("pc", following)
            return

        if chosen:
            before = victim.snapshot()
            victim.set_register("pc", following)
            yield self._branch_off(pc, "skipped", before)

        if instruction.opens_it:
            self._it = instruction.opens_it
            victim.set_register("pc", following)
            return
        if it:
            uc.reg_write(thumb.CPSR, thumb.with_it(uc.reg_read(thumb.CPSR), it & 0xF0 | 0x08))
        self._stop = victim.execute(1)

        if chosen and instruction.writes and self._stop is None:
            after = victim.snapshot()
            for name, register in instruction.writes.items():
                bit = self._chance.randrange(28 if name == "flags" else 0, 32)
                uc.reg_write(register, uc.reg_read(register) ^ 1 << bit)
                yield self._branch_off(pc, f"bit {bit} of {name} flipped", after)

    def _branch_off(self, pc: int, what: str, back_to: Snapshot) -> Fault:
        victim, uc = self._victim, self._victim.uc
        if self._it:
            uc.reg_write(thumb.CPSR, thumb.with_it(uc.reg_read(thumb.CPSR), self._it))
        result = victim.finish()
        victim.restore(back_to)
        function = victim.symbols.function_at(pc)
        return Fault(f"{pc:#x} in {function}, {self._decoded[pc].text}", what, result)


def attack(target: Target, coverage: Coverage) -> Tally:
    tally = Tally()
    for fault in Walk(target, coverage).faults():
        tally.results[fault.result] += 1
        if fault.result in HITS:
            tally.hits.append(fault)
    return tally
