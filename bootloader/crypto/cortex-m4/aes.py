"""Generates the table and the inner loops of aes_engine.c, which explains them.

A column of the state is a word, with row r in byte r. Table entry x is MixColumns of the column
(S(x), 0, 0, 0). The other three rows' tables are rotations of it, and rotations cost nothing.
"""

from collections.abc import Sequence

from thumb import at, data, emit, function, group, label, rol, table

SCRATCH = ["r0", "r1", "r2", "r3"]
EVEN = ["r4", "r5", "r6", "r7"]  # the state after an even round
ODD = ["r8", "r9", "r10", "r11"]
KEYS, TABLE = "r12", "lr"

# The frame. It starts with a copy of the ets_aes_start that the caller gives.
SECOND, FIRST, KEY_BYTE, COUNTER, ROUND_KEYS, DATA, END, LAST_KEY, FRAME = 0, *range(16, 48, 4)


def s_box() -> list[int]:
    """Inversion in GF(2^8), then the affine map (FIPS 197, section 5.1.1)."""
    powers = [1]  # of the generator x + 1
    while len(powers) < 255:
        last = powers[-1]
        powers.append(last ^ last << 1 ^ (0x11B if last & 0x80 else 0))
    inverses = [0] + [powers[-powers.index(x)] for x in range(1, 256)]
    products = [b ^ b << 1 ^ b << 2 ^ b << 3 ^ b << 4 for b in inverses]
    return [(product ^ product >> 8 ^ 0x63) & 0xFF for product in products]


def look_up(load: str, sources: Sequence[str]) -> None:
    """SCRATCH[r] = the table's entry for byte r of sources[r]. Loads in a row are pipelined."""
    for row, (entry, source) in enumerate(zip(SCRATCH, sources, strict=True)):
        if row == 0:
            emit("uxtb", entry, source)
        elif row == 3:
            emit("lsrs", entry, source, 24)
        else:
            emit("ubfx", entry, source, 8 * row, 8)
    for entry in SCRATCH:
        emit(load, entry, f"[{TABLE}, {entry}, lsl #2]")


def full_round(new: Sequence[str], old: Sequence[str], load: str = "ldr") -> None:
    emit("ldm", f"{KEYS}!", group(new))
    for column, word in enumerate(new):
        look_up(load, [old[(column + row) % 4] for row in range(4)])  # ShiftRows
        for row, entry in enumerate(SCRATCH):
            emit("eor", word, word, rol(entry, 8 * row))


def first_two_rounds() -> None:
    """Adds the five look-ups that depend on the counter's last byte. The result is in EVEN."""
    first, key_byte, counter, entry = *ODD[:3], SCRATCH[0]
    emit("ldm", "sp", group([*EVEN, first, key_byte, counter, KEYS]))
    emit("eor", entry, counter, key_byte)
    emit("add", counter, counter, 1)
    emit("str", counter, at("sp", COUNTER))
    emit("ldr", entry, f"[{TABLE}, {entry}, lsl #2]")
    emit("eor", first, first, rol(entry, 24))
    look_up("ldr", [first] * 4)
    for row, entry in enumerate(SCRATCH):
        emit("eor", EVEN[-row], EVEN[-row], rol(entry, 8 * row))


def xor_into_data() -> None:
    """Leaves the flags equal after the last block."""
    pointer, end = ODD[:2]
    emit("ldrd", pointer, end, at("sp", DATA))
    for column, word in enumerate(SCRATCH):
        emit("ldr", word, at(pointer, 4 * column))  # ldm would need aligned data
    for word, keystream in zip(SCRATCH, EVEN, strict=True):
        emit("eors", word, keystream)
        emit("str", word, f"[{pointer}]", 4)
    emit("str", pointer, at("sp", DATA))
    emit("cmp", pointer, end)


def table_from_s_box() -> None:
    """Writes the bytes 2 S(x), S(x), S(x), 3 S(x) for each x, from r0 on. All of it is public."""
    source, end, s, double, ones, reducer = "r1", "r2", "r3", "r4", "r5", "r6"
    emit("ldr", source, "=ets_aes_s_box")
    emit("add", end, source, 256)
    emit("ldr", ones, "=0x01010100")
    emit("movs", reducer, 0x1B)
    label(".Lentry")
    emit("ldrsb", s, f"[{source}]", 1)
    emit("and", double, reducer, f"{s}, asr #7")
    emit("eor", double, double, f"{s}, lsl #1")
    emit("uxtb", s, s)
    emit("uxtb", double, double)
    emit("mla", s, s, ones, double)
    emit("eor", s, s, f"{double}, lsl #24")
    emit("stm", "r0!", group([s]))
    emit("cmp", source, end)
    emit("blo", ".Lentry")


def main() -> None:
    with function("ets_aes_run", FRAME):
        emit("ldm", "r0", group(EVEN + ODD))
        emit("stm", "sp", group(EVEN + ODD))
        emit("strd", "r1", "r2", at("sp", DATA))
        emit("add", "r0", ODD[3], 16 * (14 - 3))
        emit("str", "r0", at("sp", LAST_KEY))
        emit("mov", TABLE, "r3")

        label(".Lblock")
        first_two_rounds()
        emit("b", ".Lodd")
        label(".Leven")
        full_round(EVEN, ODD)
        label(".Lodd")
        full_round(ODD, EVEN)
        emit("ldr", SCRATCH[0], at("sp", LAST_KEY))
        emit("cmp", KEYS, SCRATCH[0])
        emit("bne", ".Leven")

        emit("add", TABLE, TABLE, 1)  # round 14 has no MixColumns, and an entry's byte 1 is S(x)
        full_round(EVEN, ODD, "ldrb")
        emit("sub", TABLE, TABLE, 1)
        xor_into_data()
        emit("bne", ".Lblock")

    with function("ets_aes_load_table", 0):
        table_from_s_box()

    with table("ets_aes_s_box"):
        data(".byte", s_box())


if __name__ == "__main__":
    main()
