"""As much of the state area, from docs/stored-formats.md, as the keys of an install need."""

import struct
import zlib


def journal(area):
    """The nonce and the old image's digest in the later of the banks that have a whole header."""
    banks = [area[: len(area) // 2], area[len(area) // 2 :]]
    whole = [b for b in banks if b[156:160] == struct.pack("<I", zlib.crc32(b[:156]))]
    bank = max(whole, key=lambda header: struct.unpack_from("<I", header, 8))
    return bank[136:152], bank[104:136]
