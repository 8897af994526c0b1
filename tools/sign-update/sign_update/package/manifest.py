"""The SUIT manifest: everything that a signature covers."""

from dataclasses import dataclass
from typing import NamedTuple

from cbor2 import CBORTag

from sign_update.errors import PackageError
from sign_update.package import cbor
from sign_update.package.proof import Fleet
from sign_update.package.recipient import Recipient

MAX_REVOKED = 8
IV_SIZE = 16

# Members of the manifest, and of its common part.
_VERSION, _SEQUENCE, _COMMON, _VALIDATE, _INVOKE, _INSTALL = 1, 2, 3, 7, 9, 20
_COMPONENTS, _SHARED = 2, 4
# Commands. The argument of a condition or of a directive is a reporting policy.
_CHECK_VENDOR, _CHECK_CLASS, _CHECK_IMAGE, _SELECT, _SET, _COPY, _RUN = 1, 2, 3, 12, 20, 22, 23
_REPORT_ALL, _REPORT_FAILURE = 15, 2
# Parameters. The last two are this profile's own.
_VENDOR, _CLASS, _DIGEST, _SIZE, _ENCRYPTION, _SOURCE = 1, 2, 3, 14, 19, 22
_REVOKED, _HEADER_SIZE = -300, -301

_PRIMARY, _SECONDARY = 0, 1
_COSE_ENCRYPT = 96
_AES_256_CTR = -65532


class Encryption(NamedTuple):
    iv: bytes
    to: Recipient | Fleet

    def encode(self) -> bytes:
        header = {1: _AES_256_CTR, 5: self.iv}
        return cbor.encode(CBORTag(_COSE_ENCRYPT, [b"", header, None, [self.to.structure()]]))

    @classmethod
    def decode(cls, data: object) -> "Encryption":
        match cbor.decode(data):
            case CBORTag(value=[_, {5: bytes(iv)}, _, [[_, extra, _] as to]]) if len(iv) == IV_SIZE:
                return cls(iv, (Recipient if extra else Fleet).from_structure(to))
        raise ValueError("not encryption info")


@dataclass(frozen=True)
class Manifest:
    sequence: int
    vendor_id: bytes
    class_id: bytes
    size: int
    """Of the header and the body together."""
    header_size: int
    image_digest: bytes
    """Of the header and the body as installed."""
    stored_digest: bytes
    """Of the same as they are in the file."""
    encryption: Encryption | None = None
    revoked: tuple[bytes, ...] = ()

    def encode(self) -> bytes:
        image = {
            _VENDOR: self.vendor_id,
            _CLASS: self.class_id,
            _DIGEST: cbor.encode_digest(self.image_digest),
            _SIZE: self.size,
        }
        stored = {_DIGEST: cbor.encode_digest(self.stored_digest), _SIZE: self.size}
        copy = {
            **({_ENCRYPTION: self.encryption.encode()} if self.encryption else {}),
            _SOURCE: _SECONDARY,
            **({_REVOKED: b"".join(self.revoked)} if self.revoked else {}),
            _HEADER_SIZE: self.header_size,
        }
        check_image = (_CHECK_IMAGE, _REPORT_ALL)
        shared = _commands(
            (_SELECT, _PRIMARY),
            (_SET, image),
            (_CHECK_VENDOR, _REPORT_ALL),
            (_CHECK_CLASS, _REPORT_ALL),
        )
        install = _commands(
            (_SELECT, _SECONDARY),
            (_SET, stored),
            check_image,
            (_SELECT, _PRIMARY),
            (_SET, copy),
            (_COPY, _REPORT_ALL),
            check_image,
        )
        slots = [[b"\0", bytes([slot])] for slot in (_PRIMARY, _SECONDARY)]
        return cbor.encode(
            {
                _VERSION: 1,
                _SEQUENCE: self.sequence,
                _COMMON: cbor.encode({_COMPONENTS: slots, _SHARED: shared}),
                _VALIDATE: _commands((_SELECT, _PRIMARY), check_image),
                _INVOKE: _commands((_SELECT, _PRIMARY), (_RUN, _REPORT_FAILURE)),
                _INSTALL: install,
            }
        )

    @classmethod
    def decode(cls, data: bytes) -> "Manifest":
        try:
            manifest = cls._pick(data)
            if manifest._in_range() and manifest.encode() == data:
                return manifest
        except (ValueError, LookupError, TypeError):
            pass
        raise PackageError("bad-manifest", "the manifest is damaged, or is not of this profile")

    @classmethod
    def _pick(cls, data: bytes) -> "Manifest":
        top = cbor.decode(data)
        _, _, _, image, *_ = cbor.decode(cbor.decode(top[_COMMON])[_SHARED])
        _, _, _, stored, _, _, _, _, _, copy, *_ = cbor.decode(top[_INSTALL])
        kids = copy[_REVOKED] if _REVOKED in copy else b""  # noqa: SIM401 (may not be a map)
        return cls(
            sequence=top[_SEQUENCE],
            vendor_id=image[_VENDOR],
            class_id=image[_CLASS],
            size=image[_SIZE],
            header_size=copy[_HEADER_SIZE],
            image_digest=cbor.decode_digest(image[_DIGEST]),
            stored_digest=cbor.decode_digest(stored[_DIGEST]),
            encryption=Encryption.decode(copy[_ENCRYPTION]) if _ENCRYPTION in copy else None,
            revoked=tuple(kids[i : i + 32] for i in range(0, len(kids), 32)),
        )

    def _in_range(self) -> bool:
        strings = [(self.vendor_id, 16), (self.class_id, 16), *((kid, 32) for kid in self.revoked)]
        return (
            cbor.is_number(self.sequence, 0, (1 << 64) - 1)
            and cbor.is_number(self.size, 0, (1 << 32) - 1)
            and cbor.is_number(self.header_size, 0, 0xFFFF)
            and len(self.revoked) <= MAX_REVOKED
            and all(isinstance(value, bytes) and len(value) == size for value, size in strings)
        )


def _commands(*commands: tuple[int, object]) -> bytes:
    return cbor.encode([part for command in commands for part in command])
