"""Keys in memory."""

import os
from dataclasses import dataclass, field
from hashlib import sha3_256
from typing import Protocol

from sign_update.algorithms import Algorithm, by_name
from sign_update.errors import SignUpdateError
from sign_update.keys import der, encoding, kem, signatures

# Stands above the PEM block, where every reader of PEM skips it.
DEMO_MARK = "etsboot demo key: for development only"


@dataclass(frozen=True)
class PublicKey:
    """A signer's or a device's public key. `source` names it in messages."""

    algorithm: Algorithm
    raw: bytes = field(repr=False)
    demo: bool = field(default=False, compare=False)
    source: str = field(default="the key", compare=False)

    @property
    def kid(self) -> bytes:
        """The key's name in packages and on devices."""
        return sha3_256(self.raw).digest()

    def pem(self) -> bytes:
        """The key's file: SubjectPublicKeyInfo."""
        info = encoding.encode_public(self.algorithm, self.raw)
        return self.preamble + der.to_pem("PUBLIC KEY", info)

    @property
    def preamble(self) -> bytes:
        """What stands above the PEM block, in the files of both halves."""
        return f"{DEMO_MARK}\n".encode() if self.demo else b""

    def verify(self, message: bytes, signature: bytes) -> bool:
        self.require_signing_key()
        return signatures.verify(self.algorithm, self.raw, message, signature)

    def encapsulate(self) -> tuple[bytes, bytes]:
        """A fresh shared secret and its ciphertext."""
        self.require_device_key()
        try:
            return kem.encapsulator(self.algorithm)(self.raw)
        except ValueError:
            raise SignUpdateError(f"{self.source} is not a valid {self.algorithm} key") from None

    def require_signing_key(self) -> None:
        if self.algorithm.is_kem:
            raise SignUpdateError(
                f"{self.source} is a device key ({self.algorithm}, a KEM), "
                "but a signing key such as ml-dsa-65 is needed"
            )

    def require_device_key(self) -> None:
        if not self.algorithm.is_kem:
            raise SignUpdateError(
                f"{self.source} is a signing key ({self.algorithm}), "
                "but a device key (a KEM) such as ml-kem-768 is needed"
            )


class Signer(Protocol):
    """Anything that signs: a `PrivateKey`, a key in a token, or your own client of a service."""

    @property
    def public(self) -> PublicKey: ...

    def sign(self, message: bytes) -> bytes:
        """Sign as COSE does: ML-DSA pure with an empty context, ECDSA as r ‖ s."""


@dataclass(frozen=True)
class PrivateKey:
    """A private key. `secret` is its seed, for every algorithm that has one."""

    public: PublicKey
    secret: bytes = field(repr=False)

    @classmethod
    def from_secret(
        cls, algorithm: Algorithm, secret: bytes, *, demo: bool = False, source: str = "the key"
    ) -> "PrivateKey":
        try:
            if len(secret) != algorithm.secret_size:
                raise ValueError("wrong size")
            raw = (kem if algorithm.is_kem else signatures).public_of(algorithm, secret)
        except ValueError:
            raise SignUpdateError(f"{source} is not a valid {algorithm} private key") from None
        return cls(PublicKey(algorithm, raw, demo, source), secret)

    @property
    def algorithm(self) -> Algorithm:
        return self.public.algorithm

    def sign(self, message: bytes) -> bytes:
        self.public.require_signing_key()
        return signatures.sign(self.algorithm, self.secret, message)

    def decapsulate(self, ciphertext: bytes) -> bytes:
        self.public.require_device_key()
        try:
            return kem.decapsulate(self.algorithm, self.secret, ciphertext)
        except ValueError:
            raise SignUpdateError(f"not a valid {self.algorithm} ciphertext") from None


def generate_key(algorithm: str, *, demo: bool = False) -> PrivateKey:
    """Make a key. `algorithm` is a name that `keygen -t` takes."""
    chosen = by_name(algorithm)
    secret = os.urandom(chosen.secret_size) if chosen.is_kem else signatures.new_secret(chosen)
    return PrivateKey.from_secret(chosen, secret, demo=demo)
