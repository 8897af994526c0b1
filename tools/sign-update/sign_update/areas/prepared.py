"""Prepared trust anchors: the part of ML-DSA verification that depends on the key alone.

docs/stored-formats.md gives the bytes, and bootloader/crypto/ml_dsa.c reads them. Algorithm
numbers are those of FIPS 204.
"""

import hashlib
import struct

from sign_update.errors import SignUpdateError

_MAGIC = b"ETSP"
_VERSION = 1

_N = 256
_Q = 8380417
_ZETAS = [pow(1753, int(f"{i:08b}"[::-1], 2), _Q) for i in range(_N)]
_RHO_SIZE = 32
_T1_SIZE = 10 * _N // 8

# The COSE number, and the matrix's rows and columns.
_SETS = {"ml-dsa-44": (-48, 4, 4), "ml-dsa-65": (-49, 6, 5), "ml-dsa-87": (-50, 8, 7)}


def prepare(algorithm: str, raw_public_key: bytes) -> bytes | None:
    """Return the key's prepared form, or None if its algorithm has none."""
    if algorithm not in _SETS:
        return None
    number, rows, columns = _SETS[algorithm]
    size = _RHO_SIZE + rows * _T1_SIZE
    if len(raw_public_key) != size:
        raise SignUpdateError(
            f"an {algorithm} public key has {size} bytes, but this one has {len(raw_public_key)}"
        )

    rho, t1 = raw_public_key[:_RHO_SIZE], raw_public_key[_RHO_SIZE:]
    coefficients: list[int] = []
    for row in range(rows):
        for column in range(columns):
            coefficients += _sample(rho + bytes([column, row]))
        packed = int.from_bytes(t1[row * _T1_SIZE : (row + 1) * _T1_SIZE], "little")
        coefficients += _ntt([(packed >> 10 * i & 0x3FF) << 13 for i in range(_N)])

    header = struct.pack("<4sIi", _MAGIC, _VERSION, number)
    tr = hashlib.shake_256(raw_public_key).digest(64)
    return header + tr + b"".join(value.to_bytes(3, "little") for value in coefficients)


def _sample(seed: bytes) -> list[int]:
    """RejNTTPoly (algorithm 30). hashlib cannot extend an output, so a short one is redone."""
    size = 3 * _N
    while True:
        stream = hashlib.shake_128(seed).digest(size)
        draws = (int.from_bytes(stream[i : i + 3], "little") & 0x7FFFFF for i in range(0, size, 3))
        kept = [draw for draw in draws if draw < _Q]
        if len(kept) == _N:
            return kept
        size += 3 * (_N - len(kept))


def _ntt(values: list[int]) -> list[int]:
    """NTT (algorithm 41): each layer splits every block into its residues at +zeta and -zeta."""
    blocks = [values]
    while len(blocks) < _N:
        halves = []
        for zeta, block in zip(_ZETAS[len(blocks) :], blocks, strict=False):
            pairs = list(zip(block[: len(block) // 2], block[len(block) // 2 :], strict=True))
            halves.append([(low + zeta * high) % _Q for low, high in pairs])
            halves.append([(low - zeta * high) % _Q for low, high in pairs])
        blocks = halves
    return [value for (value,) in blocks]
