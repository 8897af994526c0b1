"""The decoder on emulated CPUs: its results, its memory, and its time on a hostile patch."""

import random

import pytest

from etslab.build import build
from etslab.cortex_m import ElfRunner
from sign_update import patch
from sign_update.patch.codec import write
from sign_update.patch.coder import Encoder
from sign_update.patch.operations import JUMP_BASE
from sign_update.patch.relocation import MAX_STEPS, Relocation, Step
from support.patches import ADDRESS, OK, PROJECT, branch, releases


def run(cpu, made, base, size):
    machine = ElfRunner(build(PROJECT, cpu) / "driver.elf", cpu=cpu)
    out = machine.allocate(size)
    call = machine.call("decode", made, len(made), base, len(base), out, size, 512, -1)
    assert call.value == OK
    assert machine.read(out, size) == patch.decode(made, base, size)
    return call


@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m0plus"])
def test_a_delta_fits_the_memory(cpu):
    old, new = releases(functions=40)
    call = run(cpu, patch.encode(new, old, ADDRESS), old, len(new))
    print(f"{call.stack} bytes of state and stack")
    assert call.stack <= 9216


def test_the_time_of_the_slowest_patch_that_we_know(monkeypatch):
    """Each halfword jumps, by a number of 32 digits, to where two blocks of branches meet."""
    number = Encoder.number
    monkeypatch.setattr(
        Encoder, "number", lambda self, n: number(self, n - 2**32 if n > 0 else n and n + 2**32)
    )
    noise = random.Random(1)
    base = b"\0\0" + b"".join(branch(0, 4 * noise.randrange(4096)) for _ in range(4096))
    table = Relocation(0, tuple(Step(64 * n + 1, noise.getrandbits(32)) for n in range(MAX_STEPS)))

    def instructions(size):
        jumps = [(JUMP_BASE, 32 * noise.randrange(1, 511) - 1 - at) for at in range(0, size, 2)]
        return run("cortex-m4", write(table, base, jumps), base, size).instructions

    fixed = instructions(0)
    each = (instructions(400) - fixed) // 400
    print(f"{fixed:,} instructions for the table, and {each:,} a byte")
    assert fixed < 5_000_000
    assert each < 4600
