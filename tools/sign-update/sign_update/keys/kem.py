"""Standard ML-KEM and X-Wing on raw bytes. Bad keys and ciphertexts raise ValueError.

The host keeps the re-encryption that the device leaves out. Both get the same secret from an
honest ciphertext.
"""

from collections.abc import Callable
from hashlib import sha3_256, shake_256

from cryptography.hazmat.primitives.asymmetric import mlkem
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from sign_update.algorithms import ML_KEM_768, ML_KEM_1024, X_WING, Algorithm

_X_WING_LABEL = b"\\.//^\\"
_X25519_SIZE = 32


def public_of(algorithm: Algorithm, seed: bytes) -> bytes:
    if algorithm == X_WING:
        lattice, curve = _expand_x_wing(seed)
        return lattice.public_key().public_bytes_raw() + curve.public_key().public_bytes_raw()
    return _ml_kem_private(algorithm, seed).public_key().public_bytes_raw()


def encapsulator(algorithm: Algorithm) -> Callable[[bytes], tuple[bytes, bytes]]:
    """A function from a raw public key to a shared secret and its ciphertext."""
    if algorithm == X_WING:
        return _encapsulate_x_wing
    kind = mlkem.MLKEM1024PublicKey if algorithm == ML_KEM_1024 else mlkem.MLKEM768PublicKey
    return lambda public: kind.from_public_bytes(public).encapsulate()


def decapsulate(algorithm: Algorithm, seed: bytes, ciphertext: bytes) -> bytes:
    if algorithm != X_WING:
        return _ml_kem_private(algorithm, seed).decapsulate(ciphertext)
    lattice, curve = _expand_x_wing(seed)
    ephemeral = ciphertext[-_X25519_SIZE:]
    return _combine(
        lattice.decapsulate(ciphertext[:-_X25519_SIZE]),
        curve.exchange(X25519PublicKey.from_public_bytes(ephemeral)),
        ephemeral,
        curve.public_key().public_bytes_raw(),
    )


def _ml_kem_private(
    algorithm: Algorithm, seed: bytes
) -> mlkem.MLKEM768PrivateKey | mlkem.MLKEM1024PrivateKey:
    kind = mlkem.MLKEM1024PrivateKey if algorithm == ML_KEM_1024 else mlkem.MLKEM768PrivateKey
    return kind.from_seed_bytes(seed)


def _expand_x_wing(seed: bytes) -> tuple[mlkem.MLKEM768PrivateKey, X25519PrivateKey]:
    expanded = shake_256(seed).digest(ML_KEM_768.secret_size + _X25519_SIZE)
    return (
        mlkem.MLKEM768PrivateKey.from_seed_bytes(expanded[:-_X25519_SIZE]),
        X25519PrivateKey.from_private_bytes(expanded[-_X25519_SIZE:]),
    )


def _encapsulate_x_wing(public: bytes) -> tuple[bytes, bytes]:
    lattice, curve = public[:-_X25519_SIZE], public[-_X25519_SIZE:]
    lattice_secret, ciphertext = mlkem.MLKEM768PublicKey.from_public_bytes(lattice).encapsulate()
    scalar = X25519PrivateKey.generate()
    ephemeral = scalar.public_key().public_bytes_raw()
    curve_secret = scalar.exchange(X25519PublicKey.from_public_bytes(curve))
    return _combine(lattice_secret, curve_secret, ephemeral, curve), ciphertext + ephemeral


def _combine(lattice_secret: bytes, curve_secret: bytes, ephemeral: bytes, public: bytes) -> bytes:
    return sha3_256(lattice_secret + curve_secret + ephemeral + public + _X_WING_LABEL).digest()
