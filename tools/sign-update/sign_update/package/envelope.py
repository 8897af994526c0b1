"""The SUIT envelope: the manifest, its signatures and, for a fleet, one device's record."""

from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

from cbor2 import CBORTag

from sign_update.errors import PackageError
from sign_update.package import cbor
from sign_update.package.manifest import Manifest
from sign_update.package.proof import Fleet, Record

MAX_SIGNATURES = 4
MAX_SIGNATURE_SIZE = 4627
MAX_ENVELOPE_SIZE = 24 * 1024

_SUIT_ENVELOPE, _COSE_SIGN1 = 107, 18
_AUTHENTICATION, _MANIFEST, _RECORD = 2, 3, "#recipient"


class Signature(NamedTuple):
    algorithm: int
    """COSE's number. A device skips a signer that it does not know, so any number may appear."""
    kid: bytes
    value: bytes

    @property
    def pending(self) -> bool:
        """Whether this only keeps room, with zeros, for a signature to be made elsewhere."""
        return bool(self.value) and not any(self.value)

    def encode(self) -> bytes:
        protected = _protected(self.algorithm, self.kid)
        return cbor.encode(CBORTag(_COSE_SIGN1, [protected, {}, None, self.value]))

    @classmethod
    def decode(cls, data: object) -> "Signature":
        match cbor.decode(data):
            case CBORTag(value=[protected, _, _, bytes(value)]) if len(value) <= MAX_SIGNATURE_SIZE:
                match cbor.decode(protected):
                    case {1: algorithm, 4: bytes(kid)} if len(kid) == 32:
                        if cbor.is_number(algorithm, -(1 << 31), (1 << 31) - 1):
                            return cls(algorithm, kid, value)
        raise ValueError("not a signature")


@dataclass(frozen=True)
class Envelope:
    manifest: Manifest
    signatures: tuple[Signature, ...]
    record: Record | None = None

    def message(self, algorithm: int, kid: bytes) -> bytes:
        """The bytes that one signer signs: COSE's Sig_structure."""
        return cbor.encode(["Signature1", _protected(algorithm, kid), b"", self._digest()])

    @property
    def digest(self) -> bytes:
        """The digest of the manifest, which the signatures cover."""
        return sha256(cbor.encode(self.manifest.encode())).digest()

    def encode(self) -> bytes:
        signatures = [signature.encode() for signature in self.signatures]
        members: dict[int | str, bytes] = {
            _AUTHENTICATION: cbor.encode([self._digest(), *signatures]),
            _MANIFEST: self.manifest.encode(),
        }
        if self.record:
            members[_RECORD] = self.record.encode()
        return cbor.encode(CBORTag(_SUIT_ENVELOPE, members))

    @classmethod
    def decode(cls, data: bytes, format: int = 1) -> "Envelope":
        if len(data) > MAX_ENVELOPE_SIZE:
            raise PackageError("too-large", "the envelope is over the limit of 24 KiB")
        try:
            members = cbor.decode(data).value
            digest, *encoded = cbor.decode(members[_AUTHENTICATION])
            signatures = tuple(map(Signature.decode, encoded))
            manifest = Manifest.decode(members[_MANIFEST], format)
            to = manifest.encryption and manifest.encryption.to
            record = Record.decode(members[_RECORD], to.depth) if isinstance(to, Fleet) else None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise _damaged() from None
        envelope = cls(manifest, signatures, record)
        if digest != envelope._digest():
            raise PackageError("bad-signature", "the manifest is not the one that was signed")
        kids = {signature.kid for signature in signatures}
        if not 1 <= len(signatures) == len(kids) <= MAX_SIGNATURES:
            raise PackageError("bad-envelope", "a package needs 1 to 4 signers, each of them once")
        if envelope.encode() != data:
            raise _damaged()
        return envelope

    def _digest(self) -> bytes:
        return cbor.encode_digest(self.digest)


def _protected(algorithm: int, kid: bytes) -> bytes:
    return cbor.encode({1: algorithm, 4: kid})


def _damaged() -> PackageError:
    return PackageError("bad-envelope", "the envelope is damaged, or is not of this profile")
