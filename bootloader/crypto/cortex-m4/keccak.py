"""Generates ets_keccak_permute() (FIPS 202, section 3), and the table that keccak_lanes.c needs.

Three ideas make it short and quick:

- Bit interleaving. A lane is two words, its even bits (half 0) and its odd bits (half 1), so a
  64-bit rotation is two 32-bit ones. Lane (x, y) has the words 25 * half + 5 * y + x.
- Lagging rotations. Rho is never carried out. Each word stays behind its true value by a rotation
  that is the same in every round, and whatever reads it makes that up in its second operand.
- Two buffers. A round gathers from one and writes the other in order, five words an instruction.
  So pi needs no unrolling, and the code is one round long.
"""

from typing import NamedTuple

from thumb import at, data, emit, function, group, label, rol, table

ROW = ["r0", "r1", "r2", "r3", "r4"]
COLUMNS = ["r8", "r9", "r10", "r11", "lr"]  # a parity, or a word of theta, for each x
SOURCE, TARGET, T, U = "r5", "r6", "r7", "r12"

# The frame: theta's ten words, the next round constant's address, and the second buffer.
THETA, CONSTANT, BUFFER, FRAME = 0, 40, 44, 244


class Word(NamedTuple):
    half: int
    y: int
    x: int


WORDS = [Word(half, y, x) for half in range(2) for y in range(5) for x in range(5)]


def rho_and_pi() -> tuple[dict[Word, Word], dict[Word, int]]:
    """For each word, the word that it comes from, and how far left that should be rotated."""
    origin = {Word(half, 0, 0): Word(half, 0, 0) for half in range(2)}
    rotation = dict.fromkeys(origin, 0)
    x, y = 1, 0
    for t in range(24):
        offset = (t + 1) * (t + 2) // 2
        to_x, to_y = y, (2 * x + 3 * y) % 5
        for half in range(2):  # bit 2i + half moves to bit 2i + half + offset
            places, to_half = divmod(half + offset, 2)
            origin[Word(to_half, to_y, to_x)] = Word(half, y, x)
            rotation[Word(to_half, to_y, to_x)] = places % 32
        x, y = to_x, to_y
    return origin, rotation


ORIGIN, LAG = rho_and_pi()


def round_constants() -> list[int]:
    """Iota's constants (algorithms 5 and 6), interleaved: two words for each round."""
    words, register = [], 1
    for _ in range(24):
        halves = [0, 0]
        for j in range(7):
            place, half = divmod(2**j - 1, 2)
            halves[half] |= (register & 1) << place
            register = register << 1 ^ (0x171 if register & 0x80 else 0)
        words += halves
    return words


def parities(half: int) -> list[int]:
    """Sums the next five rows at SOURCE into COLUMNS, and returns the sums' lags."""
    lags = [LAG[Word(half, 0, x)] for x in range(5)]
    emit("ldm", f"{SOURCE}!", group(COLUMNS))
    for y in range(1, 5):
        emit("ldm", f"{SOURCE}!", group(ROW))
        for x, parity in enumerate(COLUMNS):
            emit("eor", parity, parity, rol(ROW[x], LAG[Word(half, y, x)] - lags[x]))
    return lags


def theta() -> None:
    """Writes D[x] = C[x - 1] ^ (C[x + 1] rotated by one) to the frame, with no lag."""
    for parity, lag in zip(COLUMNS, parities(half=0), strict=True):
        if lag:
            emit("ror", parity, parity, 32 - lag)
    emit("stm", "sp", group(COLUMNS))
    lags = parities(half=1)
    emit("subs", SOURCE, 200)
    emit("ldm", "sp", group(ROW))

    even, odd = ROW, COLUMNS
    for x in range(5):
        left, right = (x - 1) % 5, (x + 1) % 5
        emit("eor", T, even[left], rol(odd[right], lags[right] + 1))
        emit("eor", U, even[right], rol(odd[left], lags[left]))
        emit("strd", T, U, at("sp", THETA + 8 * x))


def gather(row: list[Word], held: dict[int, int]) -> None:
    """Loads what pi moves to `row`, with theta applied. COLUMNS[x] has half held[x] of D[x]."""
    origins = [ORIGIN[word] for word in row]
    for register, origin in zip(ROW, origins, strict=True):
        emit("ldr", register, at(SOURCE, 4 * WORDS.index(origin)))
        if held.get(origin.x) != origin.half:
            emit("ldr", COLUMNS[origin.x], at("sp", THETA + 8 * origin.x + 4 * origin.half))
            held[origin.x] = origin.half
    for register, origin in zip(ROW, origins, strict=True):
        emit("eor", register, COLUMNS[origin.x], rol(register, LAG[origin]))


def chi(row: list[Word]) -> None:
    """B[x] ^= ~B[x + 1] & B[x + 2], in place.

    Chi changes B[x + 1] only where B[x + 2] is 0, so the term is the same with the new B[x + 1].
    Only B[x + 2] must be old. Stepping by two keeps it so for all but the last, which goes first.
    """
    lags = [LAG[word] for word in row]

    def term(out: str, x: int) -> None:
        near, far = (x + 1) % 5, (x + 2) % 5
        emit("bic", out, ROW[far], rol(ROW[near], lags[near] - lags[far]))

    def add(x: int, value: str) -> None:
        emit("eor", ROW[x], ROW[x], rol(value, lags[(x + 2) % 5] - lags[x]))

    term(U, 3)
    for x in (0, 2, 4, 1):
        term(T, x)
        add(x, T)
    add(3, U)


def iota() -> None:
    """Lane (0, 0) has no lag."""
    emit("ldr", T, at("sp", CONSTANT))
    emit("ldr", U, f"[{T}]", 4)
    emit("str", T, at("sp", CONSTANT))
    emit("eor", ROW[0], ROW[0], U)


def main() -> None:
    with function("ets_keccak_permute", FRAME):
        emit("mov", SOURCE, "r0")
        emit("add", TARGET, "sp", BUFFER)
        emit("adr", T, ".Lconstants_end")
        emit("sub", T, T, "r1, lsl #3")  # r1 is the number of rounds
        emit("str", T, at("sp", CONSTANT))

        label(".Lround")
        theta()
        held: dict[int, int] = {}
        for start in range(0, 50, 5):
            row = WORDS[start : start + 5]
            gather(row, held)
            chi(row)
            if row[0].y == 0:
                iota()
            emit("stm", f"{TARGET}!", group(ROW))

        emit("sub", T, TARGET, 200)  # an even number of swaps ends in the caller's buffer
        emit("mov", TARGET, SOURCE)
        emit("mov", SOURCE, T)
        emit("ldr", T, at("sp", CONSTANT))
        emit("adr", U, ".Lconstants_end")
        emit("cmp", T, U)
        emit("bne", ".Lround")
    label(".Lconstants")
    data(".word", round_constants())
    label(".Lconstants_end")

    with table("ets_keccak_lags"):
        data(".byte", [LAG[word] for word in WORDS])


if __name__ == "__main__":
    main()
