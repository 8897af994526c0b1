"""Generates the functions and the rings of ntt.h.

The transform splits a block of coefficients in two, modulo x^m - zeta and x^m + zeta, until the
blocks are single coefficients. Number the blocks like a heap: the whole is 1, and block k splits
into 2k and 2k + 1 by zetas[k]. A pass does two layers, on four coefficients at a time, which
halves the loads and stores. If the number of layers is odd, block 1 has a pass to itself.
"""

from collections.abc import Callable

from thumb import at, data, emit, function, group, label, table

POINTER, GAP, LOW, MULTIPLE = "r0", "r1", "r2", "r3"  # GAP: the bytes in a quarter of a block
A, B, C, D = "r4", "r5", "r6", "r7"
Q, MINUS_Q_INVERSE, ZETA, LEFT_ZETA, RIGHT_ZETA, END = "r8", "r9", "r10", "r11", "r12", "lr"

# The frame: where the coefficients start and stop, the zetas, and the number of the next block.
START, STOP, ZETAS, BLOCK, FRAME = range(0, 20, 4)

Butterfly = Callable[[str, str, str], None]


def multiply(value: str, zeta: str) -> None:
    """Montgomery's product, in place. The zetas carry the factor 2^32 that it removes."""
    emit("smull", LOW, value, value, zeta)
    emit("mul", MULTIPLE, LOW, MINUS_Q_INVERSE)
    emit("smlal", LOW, value, MULTIPLE, Q)


def split(a: str, b: str, zeta: str) -> None:
    """(a, b) becomes (a + zeta b, a - zeta b)."""
    multiply(b, zeta)
    emit("add", a, b)
    emit("sub", b, a, f"{b}, lsl #1")


def join(a: str, b: str, zeta: str) -> None:
    """(a, b) becomes (a + b, zeta (b - a)). With the right zeta, that is twice split's inverse."""
    emit("add", a, b)
    emit("rsb", b, a, f"{b}, lsl #1")
    multiply(b, zeta)


def enter() -> None:
    """Takes the arguments. The coefficients stay at POINTER, and n in GAP."""
    emit("ldm", "r2!", group([Q, MINUS_Q_INVERSE]))
    emit("add", END, POINTER, f"{GAP}, lsl #2")
    emit("strd", POINTER, END, at("sp", START))
    emit("str", "r2", at("sp", ZETAS))


def single_layer(name: str, butterfly: Butterfly) -> None:
    """Block 1 alone, with GAP the bytes in half of it."""
    emit("ldr", POINTER, at("sp", START))
    emit("ldr", ZETA, at("sp", ZETAS))
    emit("ldr", ZETA, at(ZETA, 4))
    emit("add", END, POINTER, GAP)
    label(f".L{name}_pair")
    emit("ldr", A, at(POINTER))
    emit("ldr", B, f"[{POINTER}, {GAP}]")
    butterfly(A, B, ZETA)
    emit("str", B, f"[{POINTER}, {GAP}]")
    emit("stm", f"{POINTER}!", group([A]))
    emit("cmp", POINTER, END)
    emit("bne", f".L{name}_pair")


def double_layer(name: str, step: int, butterflies: Callable[[], None]) -> None:
    """One pass. It takes its zetas from block number BLOCK on, which it moves by `step`."""
    emit("ldr", POINTER, at("sp", START))
    label(f".L{name}_block")
    emit("ldrd", A, B, at("sp", ZETAS))
    emit("ldr", ZETA, f"[{A}, {B}, lsl #2]")
    emit("add", A, A, f"{B}, lsl #3")
    emit("ldrd", LEFT_ZETA, RIGHT_ZETA, at(A))
    emit("adds" if step > 0 else "subs", B, 1)
    emit("str", B, at("sp", BLOCK))
    emit("add", END, POINTER, GAP)

    quarters = {B: f"[{POINTER}, {GAP}]", C: f"[{POINTER}, {GAP}, lsl #1]"}
    quarters[D] = f"[{LOW}, {GAP}, lsl #1]"
    label(f".L{name}_four")
    emit("adds", LOW, POINTER, GAP)
    emit("ldr", A, at(POINTER))
    for register, address in quarters.items():
        emit("ldr", register, address)
    butterflies()
    emit("adds", LOW, POINTER, GAP)
    for register, address in quarters.items():
        emit("str", register, address)
    emit("stm", f"{POINTER}!", group([A]))
    emit("cmp", POINTER, END)
    emit("bne", f".L{name}_four")

    emit("add", POINTER, GAP)
    emit("add", POINTER, POINTER, f"{GAP}, lsl #1")
    emit("ldr", END, at("sp", STOP))
    emit("cmp", POINTER, END)
    emit("bne", f".L{name}_block")


def forward() -> None:
    def butterflies() -> None:
        split(A, C, ZETA)
        split(B, D, ZETA)
        split(A, B, LEFT_ZETA)
        split(C, D, RIGHT_ZETA)

    with function("ets_ntt", FRAME):
        enter()
        emit("movs", A, 1)
        emit("tst", GAP, 0x5555_5555)  # GAP is n: is it a power of four?
        emit("bne", ".Lforward_pass")
        emit("lsls", GAP, GAP, 1)
        single_layer("forward", split)
        emit("lsrs", GAP, GAP, 2)
        emit("movs", A, 2)

        label(".Lforward_pass")  # A is the first block's number
        emit("str", A, at("sp", BLOCK))
        double_layer("forward", +1, butterflies)
        emit("ldr", A, at("sp", BLOCK))
        emit("lsls", A, A, 1)
        emit("lsrs", GAP, GAP, 2)
        emit("cmp", GAP, 4)
        emit("bhs", ".Lforward_pass")


def inverse() -> None:
    """A layer's zetas, taken backwards, are minus the inverses of its zetas taken forwards."""

    def butterflies() -> None:
        join(A, B, RIGHT_ZETA)
        join(C, D, LEFT_ZETA)
        join(A, C, ZETA)
        join(B, D, ZETA)

    with function("ets_inverse_ntt", FRAME):
        enter()
        emit("lsrs", A, GAP, 1)
        emit("subs", A, 1)
        emit("movs", GAP, 4)

        label(".Linverse_pass")  # A is the last block's number
        emit("str", A, at("sp", BLOCK))
        double_layer("inverse", -1, butterflies)
        emit("lsls", GAP, GAP, 2)
        emit("ldr", A, at("sp", BLOCK))
        emit("lsrs", B, A, 1)
        emit("cbz", A, ".Linverse_done")
        emit("movs", A, B)
        emit("bne", ".Linverse_pass")
        single_layer("inverse", join)
        label(".Linverse_done")


def multiply_add() -> None:
    """Four coefficients at a time. They take so many registers that the end waits in the frame."""
    total, a, b, q, minus_q_inverse = "r0", "r1", "r2", "r12", "lr"
    highs, lows = ["r4", "r5", "r6", "r7"], ["r8", "r9", "r10", "r11"]
    with function("ets_multiply_add_256", 4):
        emit("ldm", "r3", group([q, minus_q_inverse]))
        emit("add", MULTIPLE, total, 4 * 256)
        emit("str", MULTIPLE, at("sp"))
        label(".Lmultiply_add")
        emit("ldm", f"{a}!", group(highs))
        emit("ldm", f"{b}!", group(lows))
        for high, low in zip(highs, lows, strict=True):
            emit("smull", low, high, high, low)
            emit("mul", MULTIPLE, low, minus_q_inverse)
            emit("smlal", low, high, MULTIPLE, q)
        emit("ldm", total, group(lows))
        for high, low in zip(highs, lows, strict=True):
            emit("add", high, low)
        emit("stm", f"{total}!", group(highs))
        emit("ldr", MULTIPLE, at("sp"))
        emit("cmp", total, MULTIPLE)
        emit("bne", ".Lmultiply_add")


def ring(name: str, q: int, n: int, root: int) -> None:
    """`root` has order 2n. The first half of the zetas also serves a transform of half the size."""
    assert pow(root, n, q) == q - 1
    exponents = [int(f"{k:0{n.bit_length() - 1}b}"[::-1], 2) for k in range(n)]
    zetas = [((pow(root, exponent, q) << 32) + q // 2) % q - q // 2 for exponent in exponents]
    with table(name):
        data(".word", [q, pow(-q, -1, 2**32), *zetas])


if __name__ == "__main__":
    forward()
    inverse()
    multiply_add()
    ring("ets_ml_dsa_ring", q=8380417, n=256, root=1753)
    ring("ets_falcon_ring", q=12289, n=1024, root=7)
