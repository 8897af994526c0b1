"""A package's bytes against its manifest: as they are stored, and then as they decrypt."""

from dataclasses import dataclass, field

from sign_update.errors import PackageError, SignUpdateError
from sign_update.keys import PrivateKey, PublicKey
from sign_update.package import Package, Payload
from sign_update.package.container import apply_cipher, digest_of
from sign_update.package.payload import PATCH_CODING, apply_patch, base_digest
from sign_update.trust.policy import short


@dataclass(frozen=True)
class Verified:
    """What passed."""

    signers: tuple[PublicKey, ...]
    """The trusted keys whose signatures counted."""
    body: bytes | None = field(repr=False)
    """The plain firmware; None if it is encrypted and no device key was given, or if it is a
    delta and no base was given."""
    lacks_key: bool = False
    lacks_base: bool = False

    def require_body(self) -> bytes:
        if self.lacks_base and not self.lacks_key:
            raise SignUpdateError("the package is a delta: give the old firmware with --from")
        if self.body is None:
            raise SignUpdateError("the package is encrypted: give its key with --device-key")
        return self.body


def check_stored(package: Package) -> None:
    """Check all that the manifest says of the bytes beside it."""
    if digest_of(package.header, package.body) != package.payload.stored_digest:
        raise PackageError("bad-digest", "the header or the body has changed since it was signed")
    record, fleet = package.envelope.record, package.fleet
    if record and fleet and record.root() != fleet.root:
        raise PackageError("bad-fleet-proof", "the device's record is not part of this release")


def check_coding(package: Package) -> None:
    payload = package.payload
    if payload.coding not in (None, PATCH_CODING):
        raise PackageError(
            "unsupported-payload", f"a patch of coding {payload.coding} needs a newer sign-update"
        )


def check_base(payload: Payload, base: bytes | None) -> None:
    if payload.base_digest and base == b"":
        raise PackageError("wrong-base", "it is a delta, and there is no firmware to apply it to")
    if payload.base_digest and base is not None and base_digest(base) != payload.base_digest:
        raise PackageError(
            "wrong-base",
            f"the delta applies to the firmware whose SHA-256 starts {short(payload.base_digest)}, "
            f"not to {short(base_digest(base))}",
        )


def plain_body(
    package: Package, device_key: PrivateKey | None, base: bytes | None = None
) -> bytes | None:
    """The firmware of a package that has passed the public checks, if it can be had.

    `base` is the body of the firmware that it is to replace. Only a delta needs it.
    """
    check_coding(package)
    check_base(package.payload, base)
    if device_key is not None:
        device_key.public.require_device_key()
    body, encryption, recipient = package.body, package.manifest.encryption, package.recipient
    if encryption and recipient:
        if device_key is None:
            return None
        content_key = recipient.unwrap(device_key, package.format)
        body = apply_cipher(content_key, encryption.iv, package.header, body)
    header, is_delta = package.image_header, bool(package.payload.base_digest)
    if is_delta and base is None:
        return None
    if package.number:
        body = apply_patch(body, base if is_delta else None, package.manifest.size - len(header))
    if digest_of(header, body) != package.image_digest:
        if package.number:
            raise PackageError("bad-patch", "the patch does not give the firmware that was signed")
        raise PackageError("bad-digest", "the firmware does not have the digest that was signed")
    return body
