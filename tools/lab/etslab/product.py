"""A made-up product: its keys, and releases whose plain bytes are easy to spot in flash."""

import os
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha3_256, shake_256

from sign_update.areas.identity import Identity
from sign_update.image.firmware import Firmware
from sign_update.keys import PrivateKey, PublicKey, generate_key
from sign_update.package import Package, Version, cipher
from sign_update.package.proof import Record
from sign_update.package.recipient import Recipient
from sign_update.package.targets import Dependency
from sign_update.package.version import product_ids
from sign_update.trust.policy import Policy
from sign_update.trust.signing import ReleasePlan
from sign_update.trust.verification import plain_body

VENDOR, CLASS = "example.com", "sensor"
PLAIN_MARK = b"firmware"


def firmware(size: int, seed: object = 0) -> bytes:
    """Random bytes, with PLAIN_MARK at every 16th."""
    noise = random.Random(str(seed))
    return b"".join(PLAIN_MARK + noise.randbytes(8) for _ in range(size // 16 + 1))[:size]


def edited(body: bytes, seed: object = 0) -> bytes:
    """A later version of `body`: some bytes are new, some are gone, and so the rest have moved."""
    third = len(body) // 3
    return body[:third] + firmware(64, seed) + body[third : 2 * third] + body[2 * third + 16 :]


def with_patches(release: ReleasePlan, *bases: bytes | None, full: bool = True) -> ReleasePlan:
    """The release in format 2, with a delta from each body. None gives the compressed image."""
    return release.with_patches(bases, full=full)


@dataclass(frozen=True)
class KeyedProduct:
    signers: Sequence[PrivateKey]
    """The trust anchors, in order."""
    device_key: PrivateKey | None
    threshold: int = 1
    format: int = field(default=1, kw_only=True)
    """Of its releases. `dataclasses.replace` gives the same product with another."""

    @classmethod
    def make(
        cls, *signatures: str, kem: str = "ml-kem-768", threshold: int = 1, format: int = 1
    ) -> "KeyedProduct":
        device_key = None if kem == "none" else generate_key(kem)
        return cls(
            [generate_key(name) for name in signatures], device_key, threshold, format=format
        )

    @property
    def identity(self) -> Identity:
        policy = Policy([signer.public for signer in self.signers], self.threshold)
        if self.device_key is None:
            return Identity(*product_ids(VENDOR, CLASS), policy)
        key = self.device_key
        return Identity(*product_ids(VENDOR, CLASS), policy, key.algorithm, key.public.kid)

    def draft(
        self,
        version: str,
        size: int = 1000,
        *,
        by: Sequence[int | PrivateKey] = (0,),
        revoke: Sequence[int | PrivateKey] = (),
        header_size: int = 0x200,
        body: bytes | None = None,
        target: int = 0,
        needs: Mapping[int, str] | None = None,
        add: Sequence[PublicKey] = (),
    ) -> ReleasePlan:
        """A release of `body`, or else of `size` bytes.

        `by` and `revoke` hold keys, or places in `signers`. `needs` gives versions by image.
        """
        return ReleasePlan(
            Firmware(body or firmware(size, version), b"\xff" * header_size),
            [self._key(each) for each in by],
            Version.parse(version),
            VENDOR,
            CLASS,
            revoke=[self._key(each).public.kid for each in revoke],
            format=2 if target or needs or add else self.format,
            target=target,
            dependencies=[Dependency(n, Version.parse(v)) for n, v in (needs or {}).items()],
            add=add,
        )

    def _key(self, signer: int | PrivateKey) -> PrivateKey:
        return self.signers[signer] if isinstance(signer, int) else signer

    def seal(self, release: ReleasePlan) -> Package:
        """The package that this product's devices take."""
        return release.package(self.device_key.public if self.device_key else None)

    def update(self, version: str, size: int = 1000) -> Package:
        return self.seal(self.draft(version, size))

    def patch(self, release: ReleasePlan, base: bytes | None = None) -> Package:
        """The package of a delta from the body `base`, or else of the compressed image."""
        return self.seal(with_patches(release, base, full=False))

    def factory(self, version: str = "1.0.0", size: int = 1000) -> Package:
        return self.draft(version, size).package()

    def seal_for_fleet(self, release: ReleasePlan, depth: int, position: int) -> Package:
        """This device's package of a fleet release. Random hashes stand for the other devices."""
        assert self.device_key is not None
        content_key = os.urandom(32)
        recipient = Recipient.wrap(self.device_key.public, content_key, release.format)
        record = Record(position, tuple(os.urandom(32) for _ in range(depth)), recipient)
        return release.fleet_package(content_key, depth, record.root(), record.encode())

    def installed(self, package: Package, base: bytes | None = None) -> bytes:
        """What the primary slot holds once the package is installed. A delta needs `base`."""
        body = plain_body(package, self.device_key, base)
        assert body is not None
        return package.image_header + body + package.tlv_area

    def secrets(self, package: Package) -> list[bytes]:
        """The shared secret, K, the backup secret or the receipt key, and the content key."""
        recipient = package.recipient
        if recipient is None or self.device_key is None:
            return []
        shared = self.device_key.decapsulate(recipient.ciphertext)
        content_key = recipient.unwrap(self.device_key, package.format)
        if package.format > 1:
            k = cipher.derive_k(shared, recipient.ciphertext)
            return [shared, k, cipher.key_wrapper(content_key)(k)[1], content_key]
        derived = shake_256(shared + sha3_256(recipient.ciphertext).digest()).digest(64)
        return [shared, derived[:32], derived[32:], content_key]
