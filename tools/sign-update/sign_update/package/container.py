"""The MCUboot image that carries the body and the envelope."""

import struct
from dataclasses import dataclass, field
from hashlib import sha256

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from sign_update.errors import PackageError
from sign_update.image.mcuboot import MAGIC
from sign_update.package import cipher
from sign_update.package.envelope import Envelope, Signature
from sign_update.package.manifest import Manifest
from sign_update.package.payload import MAX_PATCHES, PATCH_HEADER_SIZE, Payload
from sign_update.package.proof import Fleet
from sign_update.package.recipient import Recipient
from sign_update.package.version import Version

FORMATS = (1, 2)

# magic, payload's number, header size, protected TLVs' size, body size, flags, version, format
_HEADER = struct.Struct("<4sIHHII2BHII")
# magic, total size; the digest's type, size and value; the envelope's type and size
_TLVS = struct.Struct("<HHHH32sHH")
_ENCRYPTED = 0x08
_TLV_MAGIC, _TLV_DIGEST, _TLV_ENVELOPE = 0x6907, 0x0010, 0x00A0


@dataclass(frozen=True)
class Package:
    """A well-formed package. Nothing in it can be trusted until it has been verified."""

    header: bytes = field(repr=False)
    """With its padding."""
    body: bytes = field(repr=False)
    """The payload as stored: encrypted, if the manifest says so, and perhaps a patch."""
    envelope: Envelope

    @property
    def data(self) -> bytes:
        """The package's bytes."""
        return b"".join([self.header, self.body, self.tlv_area])

    @property
    def size(self) -> int:
        return len(self.header) + len(self.body) + len(self.tlv_area)

    @property
    def tlv_area(self) -> bytes:
        return _tlv_area(self.image_digest, self.envelope.encode())

    @property
    def version(self) -> Version:
        return Version(*_HEADER.unpack_from(self.header)[6:10])

    @property
    def format(self) -> int:
        return self.manifest.format

    @property
    def number(self) -> int:
        """Which payload it carries: 0 for the full one, and for an image as installed."""
        return int(_HEADER.unpack_from(self.header)[1])

    @property
    def payload(self) -> Payload:
        """What the manifest says of that payload."""
        for payload in self.manifest.payloads:
            if payload.number == self.number:
                return payload
        raise PackageError(
            "bad-digest", "it is an image as installed, from a release with only patches"
        )

    @property
    def image_header(self) -> bytes:
        """The header of the image as installed."""
        if not self.number:
            return self.header
        padding = bytes(self.manifest.header_size)
        body_size = self.manifest.size - len(padding)
        return make_header(padding, body_size, self.version, self.encrypted, self.format)

    @property
    def manifest(self) -> Manifest:
        return self.envelope.manifest

    @property
    def signatures(self) -> tuple[Signature, ...]:
        return self.envelope.signatures

    @property
    def image_digest(self) -> bytes:
        """The hash by which SMP names the image."""
        return self.manifest.image_digest

    @property
    def encrypted(self) -> bool:
        return self.manifest.encryption is not None

    @property
    def recipient(self) -> Recipient | None:
        """The device that can decrypt it, from the manifest or from a fleet's record."""
        if self.envelope.record:
            return self.envelope.record.recipient
        to = self.manifest.encryption and self.manifest.encryption.to
        return to if isinstance(to, Recipient) else None

    @property
    def fleet(self) -> Fleet | None:
        to = self.manifest.encryption and self.manifest.encryption.to
        return to if isinstance(to, Fleet) else None

    @property
    def record(self) -> bytes:
        """The last bytes of a fleet package, which differ between devices; else empty."""
        return self.envelope.record.encode() if self.envelope.record else b""

    @property
    def pending(self) -> tuple[bytes, ...]:
        """The kids of the signers whose signatures are still to be attached."""
        return tuple(signature.kid for signature in self.signatures if signature.pending)


def make_header(
    padding: bytes,
    body_size: int,
    version: Version,
    encrypted: bool,
    format: int = 1,
    number: int = 0,
) -> bytes:
    """Write the header's fields over the start of `padding`, which has the header's full size."""
    flags = _ENCRYPTED if encrypted else 0
    fields = _HEADER.pack(MAGIC, number, len(padding), 0, body_size, flags, *version, format)
    return fields + padding[len(fields) :]


def digest_of(header: bytes, body: bytes) -> bytes:
    digest = sha256(header)
    digest.update(body)
    return digest.digest()


def apply_keystream(content_key: bytes, iv: bytes, body: bytes) -> bytes:
    """Encrypt or decrypt a body of format 1."""
    return Cipher(algorithms.AES256(content_key), modes.CTR(iv)).encryptor().update(body)


def apply_cipher(content_key: bytes, iv: bytes, header: bytes, payload: bytes) -> bytes:
    """Encrypt or decrypt the payload that follows `header`, in the format that it names."""
    _, number, *_, format = _HEADER.unpack_from(header)
    if format == 1:
        return apply_keystream(content_key, iv, payload)
    return cipher.apply_stream(content_key, number, len(header), payload)


def parse_package(data: bytes) -> Package:
    """Parse exactly one package. This checks its form, and not its signatures or its digests."""
    package, size = parse_prefix(data)
    if size != len(data):
        raise PackageError("bad-tlv", f"{len(data) - size:,} bytes follow the end of the package")
    return package


def parse_prefix(data: bytes) -> tuple[Package, int]:
    """Parse the package at the start of `data`, and give its size."""
    header_size, body_size, encrypted, format = _parse_header(data)
    end = header_size + body_size
    total = int.from_bytes(data[end + 2 : end + 4], "little")
    if len(data) < end + max(total, _TLVS.size):
        raise PackageError("bad-tlv", f"the package is cut short, at {len(data):,} bytes")
    tlvs = data[end : end + total]
    digest, encoded = tlvs[8:40], tlvs[_TLVS.size :]
    if tlvs != _tlv_area(digest, encoded):
        raise PackageError("bad-tlv", "the TLV area does not hold just a digest and an envelope")
    envelope = Envelope.decode(encoded, format)
    manifest = envelope.manifest
    if digest != manifest.image_digest:
        raise PackageError("bad-tlv", "the digest in the TLV area is not the manifest's")
    package = Package(data[:header_size], data[header_size:end], envelope)
    sizes = {each.number: (PATCH_HEADER_SIZE, each.stored_size) for each in manifest.patches}
    sizes[0] = (manifest.header_size, manifest.size)
    if (sizes.get(package.number), package.encrypted) != ((header_size, end), encrypted):
        name = "bad-header" if format == 1 else "bad-manifest"
        raise PackageError(name, "the header does not agree with the manifest")
    return package, end + total


def _parse_header(data: bytes) -> tuple[int, int, bool, int]:
    if not MAGIC.startswith(data[:4]) or not data:
        raise PackageError("no-package", "not a package: it has no MCUboot header")
    if len(data) < _HEADER.size:
        raise PackageError("bad-header", f"the package is cut short, at {len(data)} bytes")
    _, number, header_size, protected, body_size, flags, *_, format = _HEADER.unpack_from(data)
    if format > FORMATS[-1]:
        raise PackageError("format-too-new", f"format {format} is too new for this sign-update")
    if format not in FORMATS:
        raise PackageError("bad-header", "a plain MCUboot image, which sign-update did not sign")
    unused = protected or flags & ~_ENCRYPTED
    may_be_patch = format > 1 and header_size == PATCH_HEADER_SIZE
    misnumbered = number > (MAX_PATCHES if may_be_patch else 0)
    if unused or misnumbered or header_size < _HEADER.size or not body_size:
        raise PackageError("bad-header", "the header is damaged")
    return header_size, body_size, bool(flags), format


def _tlv_area(digest: bytes, envelope: bytes) -> bytes:
    total = _TLVS.size + len(envelope)
    fields = (_TLV_MAGIC, total, _TLV_DIGEST, len(digest), digest, _TLV_ENVELOPE, len(envelope))
    return _TLVS.pack(*fields) + envelope
