"""The key area: a device's decryption key in shares, as docs/masking.md lays it out."""

import hashlib
import secrets
import struct
from collections.abc import Sequence

from cryptography.hazmat.primitives.asymmetric import mlkem, x25519

from sign_update.errors import SignUpdateError

Q = 3329
MAGIC = b"ETSK"
VERSION = 1
HEADER = struct.Struct("<4sIiI32s")

# The COSE algorithm number and the size of the seed.
_KEMS = {"ml-kem-768": (-70002, 64), "ml-kem-1024": (-70003, 64), "x-wing": (-70004, 32)}
_ZETAS = [pow(17, int(f"{i:07b}"[::-1], 2), Q) for i in range(128)]


def key_area(kem: str, seed: bytes, shares: int) -> bytes:
    """Split the key that `seed` generates into fresh shares. The result is as secret as the seed.

    `seed` is the private key as its standard gives it: d ‖ z for ML-KEM, 32 bytes for X-Wing.
    """
    if kem not in _KEMS:
        raise SignUpdateError(f"{kem} is not a device key type; use one of {', '.join(_KEMS)}")
    algorithm, seed_size = _KEMS[kem]
    if len(seed) != seed_size:
        raise SignUpdateError(f"an {kem} seed has {seed_size} bytes, not {len(seed)}")
    if not 2 <= shares <= 8:
        raise SignUpdateError(f"a key is split into 2 to 8 shares, not {shares}")

    classical = b""
    if kem == "x-wing":
        expanded = hashlib.shake_256(seed).digest(96)
        seed, classical = expanded[:64], _x25519_part(expanded[64:], shares)
    rank = 4 if kem == "ml-kem-1024" else 3
    key_type = mlkem.MLKEM1024PrivateKey if rank == 4 else mlkem.MLKEM768PrivateKey
    public_key = key_type.from_seed_bytes(seed).public_key().public_bytes_raw()
    header = HEADER.pack(MAGIC, VERSION, algorithm, shares, hashlib.sha3_256(public_key).digest())
    return header + _split_mod_q(_secret_vector(seed[:32], rank), shares) + classical


def _secret_vector(d: bytes, rank: int) -> list[int]:
    """NTT(s), row after row: FIPS 203, algorithm 13, in which eta1 is 2 at both ranks."""
    sigma = hashlib.sha3_512(d + bytes([rank])).digest()[32:]
    vector = []
    for row in range(rank):
        noise = hashlib.shake_256(sigma + bytes([row])).digest(128)
        nibbles = (byte >> shift for byte in noise for shift in (0, 4))
        vector += ntt([(n & 1) + (n >> 1 & 1) - (n >> 2 & 1) - (n >> 3 & 1) for n in nibbles])
    return vector


def ntt(polynomial: Sequence[int]) -> list[int]:
    """FIPS 203, algorithm 9."""
    f = list(polynomial)
    zetas = iter(_ZETAS[1:])
    for span in (128, 64, 32, 16, 8, 4, 2):
        for start in range(0, 256, 2 * span):
            zeta = next(zetas)
            for low in range(start, start + span):
                product = zeta * f[low + span]
                f[low], f[low + span] = (f[low] + product) % Q, (f[low] - product) % Q
    return f


def _split_mod_q(vector: list[int], shares: int) -> bytes:
    # 64 bits for each mask put it within 2^-52 of uniform, with one call for them all.
    count = (shares - 1) * len(vector)
    masks = [word % Q for word in struct.unpack(f"<{count}Q", secrets.token_bytes(8 * count))]
    last = [(value - sum(masks[n :: len(vector)])) % Q for n, value in enumerate(vector)]
    return struct.pack(f"<{shares * len(vector)}H", *masks, *last)


def _x25519_part(scalar: bytes, shares: int) -> bytes:
    public_key = x25519.X25519PrivateKey.from_private_bytes(scalar).public_key().public_bytes_raw()
    masks = [secrets.token_bytes(32) for _ in range(shares - 1)]
    for mask in masks:
        scalar = bytes(a ^ b for a, b in zip(scalar, mask, strict=True))
    return b"".join([public_key, *masks, scalar])
