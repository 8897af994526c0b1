"""The branches and the relocated base of docs/patch-format.md."""

import bisect
import itertools
import struct

WORD = 2**32


def branches(data):
    """The offset and the field of each branch."""
    halves = struct.unpack_from(f"<{len(data) // 2}H", data)
    return [
        (2 * place, (x & 0x7FF) << 11 | y & 0x7FF)
        for place, (x, y) in enumerate(itertools.pairwise(halves))
        if x & 0xF800 == 0xF000 and y & 0xB800 == 0xB800
    ]


def set_field(data, offset, field):
    y = struct.unpack_from("<H", data, offset + 2)[0]
    struct.pack_into("<HH", data, offset, 0xF000 | field >> 11 & 0x7FF, y & 0xF800 | field & 0x7FF)


def recount(data, direction):
    """Makes branches count from the image's start (1), or from their own ends again (-1)."""
    result = bytearray(data)
    for offset, field in branches(data):
        set_field(result, offset, field + direction * (offset // 2 + 2))
    return bytes(result)


def relocated(base, address, steps):
    """`steps` are (start, shift). All that lies past the result is zeros."""
    starts, shifts = [start for start, _ in steps], [0] + [shift % WORD for _, shift in steps]

    def moved(a):
        return shifts[bisect.bisect_right(starts, a % WORD)]

    result, in_branch = bytearray(base + bytes(-len(base) % 4)), set()
    for offset, field in branches(result):
        target = (field + offset // 2 + 2) % 2**22
        set_field(result, offset, target + moved(address + 2 * target) // 2)
        in_branch |= {offset // 4, (offset + 2) // 4}
    for place, [word] in enumerate(struct.iter_unpack("<I", bytes(result))):
        if place not in in_branch:
            struct.pack_into("<I", result, 4 * place, (word + moved(word)) % WORD)
    return bytes(result)
