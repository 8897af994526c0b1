"""Making packages, and adding signatures to them."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sign_update.algorithms import ECDSA_P256
from sign_update.errors import SignUpdateError
from sign_update.image.firmware import Firmware
from sign_update.keys import PublicKey, Signer, signatures
from sign_update.layout import SlotPair
from sign_update.package import Encryption, Manifest, Package, Signature, Version
from sign_update.package.anchors import MAX_ADDED, NewAnchor
from sign_update.package.container import FORMATS, apply_cipher, digest_of, make_header
from sign_update.package.envelope import MAX_ENVELOPE_SIZE, MAX_SIGNATURES, Envelope
from sign_update.package.manifest import IV_SIZE, MAX_REVOKED
from sign_update.package.payload import MAX_PATCHES, PATCH_HEADER_SIZE, Patch, Payload
from sign_update.package.proof import Fleet, Record
from sign_update.package.recipient import CONTENT_KEY_SIZE, Recipient
from sign_update.package.targets import APPLICATION, BOOTLOADER, Dependency, why_not_allowed
from sign_update.package.version import product_ids
from sign_update.trust.policy import require_distinct_signers
from sign_update.trust.target import Target
from sign_update.trust.verification import check_stored


@dataclass(frozen=True)
class ReleasePlan:
    """All that goes into a release, but for whom it is encrypted. Making one checks it."""

    firmware: Firmware
    signers: Sequence[Signer | PublicKey]
    """A public key keeps room for a signature that `attach` or `cosign` adds later."""
    version: Version
    vid: str
    cid: str
    security_counter: int | str | None = None
    revoke: Sequence[bytes] = ()
    """The kids of the signers that it revokes."""
    max_size: int | None = None
    max_tlv_area: int | None = None
    slots: SlotPair | None = None
    """Where each patch must fit together with its result."""
    replaceable: int | None = None
    """For a bootloader: the size of its area."""
    format: int = 1
    patches: Sequence[Patch] = ()
    full: bool = True
    """Whether the release also has the full payload."""
    target: int = APPLICATION
    dependencies: Sequence[Dependency] = ()
    add: Sequence[PublicKey] = ()
    """The signers that it adds to a device's anchors."""

    def __post_init__(self) -> None:
        product_ids(self.vid, self.cid)
        self.version.sequence(self.security_counter)
        keys = [public_half(signer) for signer in self.signers]
        if not 1 <= len(keys) <= MAX_SIGNATURES:
            raise SignUpdateError(f"a package has 1 to {MAX_SIGNATURES} signers, not {len(keys)}")
        require_distinct_signers(keys)
        if len(set(self.revoke)) > MAX_REVOKED:
            raise SignUpdateError(f"a release can revoke at most {MAX_REVOKED} keys")
        post_quantum = [key for key in keys if key.algorithm.post_quantum]
        if not post_quantum:
            raise SignUpdateError(
                f"{keys[0].source} is a classical key ({keys[0].algorithm}), which signs only "
                "beside a post-quantum one: add an ML-DSA or Falcon key"
            )
        if all(key.kid in self.revoke for key in post_quantum):
            raise SignUpdateError(
                f"the release revokes its own signer, {post_quantum[0].source}: "
                "sign with a key that comes later in the devices' list"
            )
        self._check_payloads()
        self._check_target()
        self._check_added()

    def _check_target(self) -> None:
        if self.format == 1 and (self.target != APPLICATION or self.dependencies or self.add):
            raise SignUpdateError("targets, dependencies and added signers need format 2")
        if why := why_not_allowed(sorted(self.dependencies), self.target):
            raise SignUpdateError(why)
        if self.target != APPLICATION and (self.revoke or self.add):
            raise SignUpdateError("only a release of the application can revoke or add signers")

    def _check_added(self) -> None:
        require_distinct_signers(self.add)
        if len(self.add) > MAX_ADDED:
            raise SignUpdateError(f"a release can add at most {MAX_ADDED} signers")
        for key in self.add:
            if key.kid in self.revoke:
                raise SignUpdateError(f"the release would both add and revoke {key.source}")

    def _check_payloads(self) -> None:
        if self.format not in FORMATS:
            raise SignUpdateError(f"the format must be 1 or 2, not {self.format}")
        if self.patches and self.format == 1:
            raise SignUpdateError("format 1 has no deltas and no compression")
        if len(self.patches) > MAX_PATCHES or not (self.full or self.patches):
            raise SignUpdateError(f"a release has a payload, and at most {MAX_PATCHES} patches")

    def with_patches(
        self, bases: Sequence[bytes | None], address: int | None = None, *, full: bool = True
    ) -> "ReleasePlan":
        """The release in format 2, with a delta from each body. None gives the compressed image.

        `address` is where the body runs, if the firmware does not say.
        """
        if self.firmware.linked_at is not None:
            address = self.firmware.linked_at
        if self.target == BOOTLOADER and any(base is not None for base in bases):
            raise SignUpdateError("a bootloader cannot be sent as a delta, but can be compressed")
        size = len(self.firmware.header_space) + len(self.firmware.body)
        if self.max_size is not None and size > self.max_size:  # Say so before the slow part.
            raise SignUpdateError(
                f"the image is too large for the slot, however it is sent: it has {size:,} bytes, "
                f"and at most {max(self.max_size, 0):,} fit"
            )
        patches = [Patch.make(self.firmware.body, base, address) for base in bases]
        return replace(self, format=2, patches=patches, full=full)

    def package(self, device: PublicKey | None = None) -> Package:
        """The package with the first payload, encrypted for a device key or plain."""
        return self.packages(device)[0]

    def packages(self, device: PublicKey | None = None) -> tuple[Package, ...]:
        """A package for each payload, in the manifest's order. They share one envelope."""
        if device is None:
            return self._seal()
        content_key = os.urandom(CONTENT_KEY_SIZE)
        return self._seal(content_key, Recipient.wrap(device, content_key, self.format))

    def fleet_package(self, content_key: bytes, depth: int, root: bytes, record: bytes) -> Package:
        """The first of `fleet_packages`."""
        return self.fleet_packages(content_key, depth, root, record)[0]

    def fleet_packages(
        self, content_key: bytes, depth: int, root: bytes, record: bytes
    ) -> tuple[Package, ...]:
        """The packages of one device of a fleet. The others' differ only in their records.

        Format 2 has no IV, so `content_key` must never serve for another release.
        """
        return self._seal(content_key, Fleet(depth, root), Record.decode(record, depth))

    def _seal(
        self,
        content_key: bytes = b"",
        to: Recipient | Fleet | None = None,
        record: Record | None = None,
    ) -> tuple[Package, ...]:
        iv = os.urandom(IV_SIZE) if self.format == 1 else b""

        def header_of(number: int, space: bytes, plain: bytes) -> bytes:
            return make_header(space, len(plain), self.version, bool(to), self.format, number)

        def stored(header: bytes, plain: bytes) -> tuple[bytes, bytes]:
            return header, apply_cipher(content_key, iv, header, plain) if to else plain

        body, space = self.firmware.body, self.firmware.header_space
        header = header_of(0, space if self.format == 1 else bytes(len(space)), body)
        files = [stored(header, body)] if self.full else []
        patches = []
        for number, patch in enumerate(self.patches, 1):
            file = stored(header_of(number, bytes(PATCH_HEADER_SIZE), patch.data), patch.data)
            files.append(file)
            size = sum(map(len, file))
            patches.append(Payload(number, digest_of(*file), size, patch.coding, patch.base_digest))
        vendor_id, class_id = product_ids(self.vid, self.cid)
        manifest = Manifest(
            sequence=self.version.sequence(self.security_counter),
            vendor_id=vendor_id,
            class_id=class_id,
            size=len(header) + len(body),
            header_size=len(header),
            image_digest=digest_of(header, body),
            stored_digest=digest_of(*files[0]) if self.full else None,
            encryption=Encryption(iv, to) if to else None,
            revoked=tuple(dict.fromkeys(self.revoke)),
            format=self.format,
            patches=tuple(patches),
            target=self.target,
            dependencies=tuple(sorted(self.dependencies)),
            added=tuple(map(NewAnchor.of, self.add)),
        )
        blanks = tuple(_blank(public_half(signer)) for signer in self.signers)
        packages = [Package(*file, Envelope(manifest, blanks, record)) for file in files]
        # Signatures have fixed sizes, so a package that cannot fit is never signed.
        for package in packages:
            check_fit(package, self.max_size, self.max_tlv_area, self.slots, self.replaceable)
        first = packages[0]
        for signer in self.signers:
            if not isinstance(signer, PublicKey):
                first = _signed(first, signer)
        return tuple(replace(package, envelope=first.envelope) for package in packages)


def public_half(signer: Signer | PublicKey) -> PublicKey:
    return signer if isinstance(signer, PublicKey) else signer.public


def check_fit(
    package: Package,
    max_size: int | None,
    max_tlv_area: int | None = None,
    slots: SlotPair | None = None,
    replaceable: int | None = None,
) -> None:
    if len(package.envelope.encode()) > MAX_ENVELOPE_SIZE:
        raise SignUpdateError(
            "the envelope would be over its limit of 24 KiB: use or add fewer signers"
        )
    if max_size is not None and package.size > max_size:
        raise SignUpdateError(
            f"the package is too large for the slot: it has {package.size:,} bytes, "
            f"and at most {max(max_size, 0):,} fit"
        )
    target = Target(max_size, max_tlv_area, slots, replaceable)
    target.check_staging(package)
    target.check_tlv_area(package)


def bytes_to_sign(package: Package, key: PublicKey) -> bytes:
    """What `key` must sign, elsewhere, for `attach` to take the signature."""
    key.require_signing_key()
    check_stored(package)
    return package.envelope.message(key.algorithm.cose, key.kid)


def attach(package: Package, key: PublicKey, signature: bytes) -> Package:
    """Verify a signature of `bytes_to_sign`, and add it. ECDSA may be in DER."""
    message = bytes_to_sign(package, key)
    forms = [signature]
    if key.algorithm == ECDSA_P256:
        with suppress(ValueError):
            forms.append(signatures.p256_from_der(signature))
    for form in forms:
        if key.verify(message, form):
            return _with(package, Signature(key.algorithm.cose, key.kid, form))
    size = key.algorithm.output_size
    if size not in map(len, forms):
        raise SignUpdateError(
            f"the signature has {len(signature):,} bytes, but one of {key.algorithm} has {size:,}"
        )
    raise SignUpdateError(
        f"the signature is not valid: {key.source} did not make it, or not for this very package"
    )


def cosign(package: Package, signer: Signer) -> Package:
    """Add a signature. The others stay valid."""
    signer.public.require_signing_key()
    check_stored(package)
    return _signed(package, signer)


def _signed(package: Package, signer: Signer) -> Package:
    key = signer.public
    package = _with(package, _blank(key))
    message = package.envelope.message(key.algorithm.cose, key.kid)
    value = signer.sign(message)
    # A faulty signature can give its key away, and a token may hold a mismatched pair.
    if not key.verify(message, value):
        raise SignUpdateError(f"{key.source} made a signature that its public key does not verify")
    return _with(package, Signature(key.algorithm.cose, key.kid, value))


def _blank(key: PublicKey) -> Signature:
    return Signature(key.algorithm.cose, key.kid, bytes(key.algorithm.output_size))


def _with(package: Package, new: Signature) -> Package:
    """The package with `new` in its signer's place, or last."""
    by_kid = {signature.kid: signature for signature in (*package.signatures, new)}
    if len(by_kid) > MAX_SIGNATURES:
        raise SignUpdateError(f"the package already has {MAX_SIGNATURES} signatures, the limit")
    result = replace(package, envelope=replace(package.envelope, signatures=(*by_kid.values(),)))
    check_fit(result, None)
    return result
