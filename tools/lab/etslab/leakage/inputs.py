"""Keys and ciphertexts for the measurements. Nothing here is a real secret."""

import functools
import hashlib

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from numpy.typing import NDArray

from etslab.leakage.device import KEMS, Options, derive
from sign_update.areas.key import HEADER, MAGIC, VERSION, Q, ntt

Polynomials = NDArray[np.int64]

_PUBLIC_KEY_HASH = hashlib.sha3_256(b"public, and so the same in both classes").digest()
_X_WING_LABEL = b"\\.//^\\"


@functools.cache
def _ntt_matrix() -> NDArray[np.float64]:
    return np.array([ntt(row) for row in np.eye(256, dtype=int).tolist()], dtype=np.float64)


def _pack(values: Polynomials, bits: int) -> bytes:
    planes = (values.reshape(-1, 1) >> np.arange(bits) & 1).astype(np.uint8)
    return np.packbits(planes, bitorder="little").tobytes()


class Inputs:
    """A fixed key, with a valid ciphertext of `message`, and a supply of other keys."""

    def __init__(self, options: Options, seed: int, message: bytes = bytes(32)) -> None:
        self._options = options
        self._rank, self._u_bits, self._v_bits = (
            (4, 11, 5) if options.kem == "ml-kem-1024" else (3, 10, 4)
        )
        self.random = np.random.default_rng(seed)
        self.fixed_key = self.random_key()
        self.ciphertext = self._encrypt(message)
        shared_secret = hashlib.sha3_512(message + _PUBLIC_KEY_HASH).digest()[:32]

        self._scalar = self.random.bytes(32)
        classical = X25519PrivateKey.from_private_bytes(self._scalar)
        self._point = classical.public_key().public_bytes_raw()
        if options.kem == "x-wing":
            ephemeral = self.random.bytes(32)
            self.ciphertext += ephemeral
            agreed = classical.exchange(X25519PublicKey.from_public_bytes(ephemeral))
            tail = agreed + ephemeral + self._point + _X_WING_LABEL
            shared_secret = hashlib.sha3_256(shared_secret + tail).digest()
        self.shared_secret = shared_secret
        self.secrets = derive(shared_secret, self.ciphertext)
        """What the fixed key must give."""

    def random_key(self) -> Polynomials:
        """Return a vector s with ML-KEM's distribution."""
        return self.random.binomial(4, 0.5, (self._rank, 256)) - 2

    def _encrypt(self, message: bytes) -> bytes:
        """Choose u at random, and v so that v - s u is the message."""
        compressed = self.random.integers(0, 1 << self._u_bits, (self._rank, 256))
        u = (compressed * Q + (1 << self._u_bits - 1)) >> self._u_bits
        product = np.append(np.sum(list(map(np.convolve, self.fixed_key, u)), axis=0), 0)
        bits = np.unpackbits(np.frombuffer(message, np.uint8), bitorder="little").astype(np.int64)
        v = (product[:256] - product[256:] + bits * (Q + 1 >> 1)) % Q
        rounded = ((v << self._v_bits) + Q // 2) // Q
        return _pack(compressed, self._u_bits) + _pack(rounded, self._v_bits)

    def key_area(self, key: Polynomials, *, masked: bool = True) -> bytes:
        """Share `key` afresh; or, unmasked, as itself and zeros."""
        kem, shares = self._options.kem, self._options.shares
        masks = self.random.integers(0, Q if masked else 1, (shares - 1, *key.shape))
        first = ((key @ _ntt_matrix()).astype(np.int64) - masks.sum(axis=0)) % Q
        algorithm = next(number for number, name in KEMS.items() if name == kem)
        area = HEADER.pack(MAGIC, VERSION, algorithm, shares, _PUBLIC_KEY_HASH)
        area += np.concatenate([[first], masks]).astype("<u2").tobytes()
        if kem == "x-wing":
            area += self._point + self._scalar + bytes(32 * (shares - 1))
        return area
