"""Unmodified PQClean with seeded randomness: repeatable signatures, and a second opinion."""

import ctypes
import functools
from ctypes import byref, c_size_t, c_uint64, create_string_buffer
from dataclasses import dataclass

from etslab.build import build


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(str(build("tools/lab/bench/reference") / "libreference.so"))


@dataclass(frozen=True)
class Scheme:
    """A signature scheme: its COSE number, its name in PQClean, and its sizes in bytes."""

    number: int
    prefix: str
    public_size: int
    secret_size: int
    signature_size: int

    def _call(self, function: str, *arguments: object, seed: int = 0) -> bool:
        c_uint64.in_dll(_library(), "reference_seed").value = seed << 32
        name = f"PQCLEAN_{self.prefix}_CLEAN_crypto_sign_{function}"
        return bool(_library()[name](*arguments) == 0)

    def keys(self, seed: int) -> tuple[bytes, bytes]:
        """Return a public key and its secret key."""
        public = create_string_buffer(self.public_size)
        secret = create_string_buffer(self.secret_size)
        if not self._call("keypair", public, secret, seed=seed):
            raise RuntimeError("PQClean made no key")
        return public.raw, secret.raw

    def sign(self, secret: bytes, message: bytes, seed: int = 0) -> bytes:
        signature, size = create_string_buffer(self.signature_size), c_size_t()
        arguments = signature, byref(size), message, c_size_t(len(message)), secret
        if not self._call("signature", *arguments, seed=seed):
            raise RuntimeError("PQClean made no signature")
        return signature.raw

    def verify(self, public: bytes, message: bytes, signature: bytes) -> bool:
        sizes = c_size_t(len(signature)), c_size_t(len(message))
        return self._call("verify", signature, sizes[0], message, sizes[1], public)


SCHEMES = {
    "ml-dsa-44": Scheme(-48, "MLDSA44", 1312, 2560, 2420),
    "ml-dsa-65": Scheme(-49, "MLDSA65", 1952, 4032, 3309),
    "ml-dsa-87": Scheme(-50, "MLDSA87", 2592, 4896, 4627),
    "falcon-512": Scheme(-70201, "FALCONPADDED512", 897, 1281, 666),
    "falcon-1024": Scheme(-70202, "FALCONPADDED1024", 1793, 2305, 1280),
}
