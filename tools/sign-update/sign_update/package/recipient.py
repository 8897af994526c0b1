"""The content key, wrapped for one device."""

from collections.abc import Callable
from hashlib import sha3_256, shake_256
from typing import NamedTuple

from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap

from sign_update.algorithms import KEMS, Algorithm
from sign_update.errors import PackageError
from sign_update.keys import PrivateKey, PublicKey, kem
from sign_update.package import cbor, cipher

CONTENT_KEY_SIZE = 32
_WRAPPED_SIZE = CONTENT_KEY_SIZE + 8
_KID_SIZE = 32


class Recipient(NamedTuple):
    algorithm: Algorithm
    kid: bytes
    ciphertext: bytes
    wrapped_key: bytes

    @classmethod
    def wrap(cls, device: PublicKey, content_key: bytes, format: int = 1) -> "Recipient":
        secret, ciphertext = device.encapsulate()
        wrapped, _ = _key_wrapper(content_key, format)(wrapping_key(secret, ciphertext, format))
        return cls(device.algorithm, device.kid, ciphertext, wrapped)

    def unwrap(self, device_key: PrivateKey, format: int = 1) -> bytes:
        """The content key."""
        unwrap = aes_key_unwrap if format == 1 else cipher.unwrap_key
        key = self._wrapping_key(device_key, format)
        try:
            return unwrap(key, self.wrapped_key)
        except (InvalidUnwrap, ValueError):
            raise PackageError("key-unwrap-failed", "the content key does not unwrap") from None

    def receipts(self, device_key: PrivateKey, manifest_digest: bytes) -> cipher.Receipts:
        """Those that this device would give for a release in format 2."""
        wrap = cipher.key_wrapper(self.unwrap(device_key, 2))
        _, receipt_key = wrap(self._wrapping_key(device_key, 2))
        return cipher.Receipts.split(cipher.receipts_of(receipt_key, manifest_digest))

    def _wrapping_key(self, device_key: PrivateKey, format: int) -> bytes:
        device_key.public.require_device_key()
        if (self.algorithm, self.kid) != (device_key.algorithm, device_key.public.kid):
            raise PackageError(
                "wrong-recipient",
                f"the package is encrypted for another device than {device_key.public.source}",
            )
        return wrapping_key(device_key.decapsulate(self.ciphertext), self.ciphertext, format)

    def structure(self) -> list[object]:
        """The COSE_recipient, ready to encode."""
        protected = cbor.encode({1: self.algorithm.cose, 4: self.kid})
        return [protected, {-4: self.ciphertext}, self.wrapped_key]

    @classmethod
    def from_structure(cls, value: object) -> "Recipient":
        match value:
            case [protected, {-4: bytes(ciphertext)}, bytes(wrapped)]:
                match cbor.decode(protected):
                    case {1: number, 4: bytes(kid)}:
                        found = (number, len(kid), len(ciphertext), len(wrapped))
                        for known in KEMS:
                            if found == (known.cose, _KID_SIZE, known.output_size, _WRAPPED_SIZE):
                                return cls(known, kid, ciphertext, wrapped)
        raise ValueError("not a recipient")


def wrapping_key(shared_secret: bytes, ciphertext: bytes, format: int = 1) -> bytes:
    """K, which binds the ciphertext into the key as re-encryption otherwise would."""
    if format > 1:
        return cipher.derive_k(shared_secret, ciphertext)
    return shake_256(shared_secret + sha3_256(ciphertext).digest()).digest(32)


def _key_wrapper(content_key: bytes, format: int) -> Callable[[bytes], tuple[bytes, bytes]]:
    if format == 1:
        return lambda key: (aes_key_wrap(key, content_key), b"")
    return cipher.key_wrapper(content_key)


def recipient_maker(
    algorithm: Algorithm, content_key: bytes, format: int = 1
) -> Callable[[bytes], tuple[bytes, bytes]]:
    """`Recipient.wrap` for a whole fleet: from a raw public key straight to the CBOR.

    The function also gives the device's receipt key, which is empty in format 1. It raises
    ValueError for a bad key.
    """
    # Every field has a fixed size, so the CBOR around the fields is always the same.
    sizes = (_KID_SIZE, algorithm.output_size, _WRAPPED_SIZE)
    fields = [bytes([0xF0 + index]) * size for index, size in enumerate(sizes)]
    template = cbor.encode(Recipient(algorithm, *fields).structure()).replace(b"%", b"%%")
    for field in fields:
        template = template.replace(field, b"%b")
    encapsulate = kem.encapsulator(algorithm)
    wrap = _key_wrapper(content_key, format)

    def make(public: bytes) -> tuple[bytes, bytes]:
        secret, ciphertext = encapsulate(public)
        wrapped, receipt_key = wrap(wrapping_key(secret, ciphertext, format))
        return template % (sha3_256(public).digest(), ciphertext, wrapped), receipt_key

    return make
