"""The SUIT manifest: everything that a signature covers."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from cbor2 import CBORTag

from sign_update.errors import PackageError
from sign_update.package import cbor
from sign_update.package.anchors import MAX_ADDED, NewAnchor
from sign_update.package.payload import MAX_PATCHES, PATCH_HEADER_SIZE, Payload
from sign_update.package.proof import Fleet
from sign_update.package.recipient import Recipient
from sign_update.package.targets import APPLICATION, Dependency, why_not_allowed

MAX_REVOKED = 8
IV_SIZE = 16

# Members of the manifest, and of its common part.
_VERSION, _SEQUENCE, _COMMON, _VALIDATE, _INVOKE, _INSTALL = 1, 2, 3, 7, 9, 20
_COMPONENTS, _SHARED = 2, 4
# Commands. The argument of a condition or of a directive is a reporting policy.
_CHECK_VENDOR, _CHECK_CLASS, _CHECK_IMAGE, _SELECT, _SET, _COPY, _RUN = 1, 2, 3, 12, 20, 22, 23
_TRY_EACH, _RUN_SEQUENCE = 15, 32
_REPORT_ALL, _REPORT_FAILURE = 15, 2
# Parameters. The negative ones are this profile's own.
_VENDOR, _CLASS, _DIGEST, _SIZE, _ENCRYPTION, _SOURCE = 1, 2, 3, 14, 19, 22
_REVOKED, _HEADER_SIZE, _CODING, _BASE, _DEPENDENCIES, _ADDED = range(-300, -306, -1)

_PRIMARY, _SECONDARY = 0, 1
_COSE_ENCRYPT = 96
_AES_256_CTR, _TURBOSHAKE_STREAM = -65532, -70300
_CHECK = (_CHECK_IMAGE, _REPORT_ALL)


class Encryption(NamedTuple):
    iv: bytes
    """Empty in format 2, whose cipher has none."""
    to: Recipient | Fleet

    def encode(self) -> bytes:
        header = {1: _AES_256_CTR, 5: self.iv} if self.iv else {1: _TURBOSHAKE_STREAM}
        return cbor.encode(CBORTag(_COSE_ENCRYPT, [b"", header, None, [self.to.structure()]]))

    @classmethod
    def decode(cls, data: object) -> "Encryption":
        match cbor.decode(data):
            case CBORTag(value=[_, dict(header), _, [[_, extra, _] as to]]):
                if isinstance(iv := header.get(5, b""), bytes):
                    return cls(iv, (Recipient if extra else Fleet).from_structure(to))
        raise ValueError("not encryption info")


@dataclass(frozen=True)
class Manifest:
    sequence: int
    vendor_id: bytes
    class_id: bytes
    size: int
    """Of the header and the body together, as installed."""
    header_size: int
    image_digest: bytes
    """Of the header and the body as installed."""
    stored_digest: bytes | None
    """Of the same in the file with the full payload. None if the release has only patches."""
    encryption: Encryption | None = None
    revoked: tuple[bytes, ...] = ()
    format: int = 1
    patches: tuple[Payload, ...] = ()
    target: int = APPLICATION
    dependencies: tuple[Dependency, ...] = ()
    added: tuple[NewAnchor, ...] = ()

    @property
    def payloads(self) -> tuple[Payload, ...]:
        """The full payload, if there is one, and then the patches."""
        if self.stored_digest is None:
            return self.patches
        return (Payload(0, self.stored_digest, self.size), *self.patches)

    def encode(self) -> bytes:
        image = {
            _VENDOR: self.vendor_id,
            _CLASS: self.class_id,
            _DIGEST: cbor.encode_digest(self.image_digest),
            _SIZE: self.size,
        }
        copy = {
            **({_ENCRYPTION: self.encryption.encode()} if self.encryption else {}),
            _SOURCE: _SECONDARY,
            **({_REVOKED: b"".join(self.revoked)} if self.revoked else {}),
            _HEADER_SIZE: self.header_size,
            **_joined(_DEPENDENCIES, self.dependencies),
            **_joined(_ADDED, self.added),
        }
        shared = _commands(
            (_SELECT, _PRIMARY),
            (_SET, image),
            (_CHECK_VENDOR, _REPORT_ALL),
            (_CHECK_CLASS, _REPORT_ALL),
        )
        install = _commands(
            (_SELECT, _SECONDARY),
            *self._check_stored(),
            (_SELECT, _PRIMARY),
            (_SET, copy),
            (_COPY, _REPORT_ALL),
            _CHECK,
        )
        slots = [[bytes([self.target]), bytes([slot])] for slot in (_PRIMARY, _SECONDARY)]
        return cbor.encode(
            {
                _VERSION: 1,
                _SEQUENCE: self.sequence,
                _COMMON: cbor.encode({_COMPONENTS: slots, _SHARED: shared}),
                _VALIDATE: _commands((_SELECT, _PRIMARY), _CHECK),
                _INVOKE: _commands((_SELECT, _PRIMARY), (_RUN, _REPORT_FAILURE)),
                _INSTALL: install,
            }
        )

    def _check_stored(self) -> list[tuple[int, object]]:
        """The commands that pass if the secondary slot holds one of the payloads."""
        choices = [[(_SET, _parameters(payload)), _CHECK] for payload in self.payloads]
        if self.format == 1:
            return [*choices[0]]
        sequences = [_commands(*choice) for choice in choices]
        return [(_TRY_EACH, sequences) if len(sequences) > 1 else (_RUN_SEQUENCE, sequences[0])]

    @classmethod
    def decode(cls, data: bytes, format: int = 1) -> "Manifest":
        try:
            manifest = cls._pick(data, format)
            if manifest._in_range() and manifest.encode() == data:
                return manifest
        except (ValueError, LookupError, TypeError):
            pass
        raise PackageError("bad-manifest", "the manifest is damaged, or is not of this profile")

    @classmethod
    def _pick(cls, data: bytes, format: int) -> "Manifest":
        top = cbor.decode(data)
        common = cbor.decode(top[_COMMON])
        _, _, _, image, *_ = cbor.decode(common[_SHARED])
        _, _, command, stored, *_, copy, _, _, _, _ = cbor.decode(top[_INSTALL])
        listed, target = [stored], APPLICATION
        if format > 1:
            listed = [cbor.decode(one)[1] for one in (stored if command == _TRY_EACH else listed)]
            [target] = common[_COMPONENTS][_PRIMARY][0]
            if _has_later_parameter(list(copy)):
                raise PackageError(
                    "format-too-new", "the manifest has a parameter that needs a newer sign-update"
                )
        full = None if _CODING in listed[0] else listed.pop(0)
        kids = _bytes_in(copy, _REVOKED)
        return cls(
            sequence=top[_SEQUENCE],
            vendor_id=image[_VENDOR],
            class_id=image[_CLASS],
            size=image[_SIZE],
            header_size=copy[_HEADER_SIZE],
            image_digest=cbor.decode_digest(image[_DIGEST]),
            stored_digest=None if full is None else cbor.decode_digest(full[_DIGEST]),
            encryption=Encryption.decode(copy[_ENCRYPTION]) if _ENCRYPTION in copy else None,
            revoked=tuple(kids[i : i + 32] for i in range(0, len(kids), 32)),
            format=format,
            patches=tuple(_patch(number, each) for number, each in enumerate(listed, 1)),
            target=target,
            dependencies=Dependency.decode_all(_bytes_in(copy, _DEPENDENCIES)),
            added=NewAnchor.decode_all(_bytes_in(copy, _ADDED)),
        )

    def _in_range(self) -> bool:
        strings = [(self.vendor_id, 16), (self.class_id, 16), *((kid, 32) for kid in self.revoked)]
        return (
            cbor.is_number(self.sequence, 0, (1 << 64) - 1)
            and cbor.is_number(self.size, 0, (1 << 32) - 1)
            and cbor.is_number(self.header_size, 0, 0xFFFF)
            and len(self.revoked) <= MAX_REVOKED
            and all(isinstance(value, bytes) and len(value) == size for value, size in strings)
            and (self._suits_format_1() if self.format == 1 else self._suits_format_2())
        )

    def _suits_format_1(self) -> bool:
        later = self.patches or self.dependencies or self.added
        return not later and (not self.encryption or len(self.encryption.iv) == IV_SIZE)

    def _suits_format_2(self) -> bool:
        return (
            not (self.encryption and self.encryption.iv)
            and PATCH_HEADER_SIZE <= self.header_size < self.size
            and not why_not_allowed(self.dependencies, self.target)
            and (self.target == APPLICATION or not (self.revoked or self.added))
            and len({anchor.kid for anchor in self.added}) == len(self.added) <= MAX_ADDED
            and len(self.patches) <= MAX_PATCHES
            and all(
                cbor.is_number(patch.stored_size, PATCH_HEADER_SIZE + 1, (1 << 32) - 1)
                and cbor.is_number(patch.coding, 1, 0xFF)
                for patch in self.patches
            )
        )


def _has_later_parameter(labels: list[object]) -> bool:
    """Whether one that we do not know follows those that we do, which must be in order."""
    known = [_ENCRYPTION, _SOURCE, _REVOKED, _HEADER_SIZE, _DEPENDENCIES, _ADDED]
    first = [label for label in known if label in labels or label in (_SOURCE, _HEADER_SIZE)]
    later = labels[len(first) :] if labels[: len(first)] == first else []
    return bool(later) and cbor.is_number(later[0], -(1 << 31), _ADDED - 1)


def _joined(parameter: int, entries: tuple[Dependency | NewAnchor, ...]) -> dict[int, bytes]:
    return {parameter: b"".join(entry.encode() for entry in entries)} if entries else {}


def _bytes_in(parameters: Any, parameter: int) -> bytes:
    """Empty if it is absent."""
    if isinstance(parameters, dict) and isinstance(value := parameters.get(parameter, b""), bytes):
        return value
    raise ValueError("not a byte string")


def _parameters(payload: Payload) -> dict[int, object]:
    return {
        _DIGEST: cbor.encode_digest(payload.stored_digest),
        _SIZE: payload.stored_size,
        **({} if payload.coding is None else {_CODING: payload.coding}),
        **({} if payload.base_digest is None else {_BASE: payload.base_digest}),
    }


def _patch(number: int, parameters: Any) -> Payload:
    digest = cbor.decode_digest(parameters[_DIGEST])
    base = _bytes_in(parameters, _BASE) or None
    if base and len(base) != len(digest):
        raise ValueError("not a digest")
    return Payload(number, digest, parameters[_SIZE], parameters[_CODING], base)


def _commands(*commands: tuple[int, object]) -> bytes:
    return cbor.encode([part for command in commands for part in command])
