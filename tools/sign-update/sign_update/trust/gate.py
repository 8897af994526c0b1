"""All that a device demands of a package, checked in the order of the bootloader's gate."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from sign_update.errors import PackageError
from sign_update.keys import PrivateKey
from sign_update.layout.model import SlotPair, tlv_room
from sign_update.package import Package
from sign_update.package.targets import APPLICATION
from sign_update.trust.features import Features
from sign_update.trust.policy import History, Policy, Tally, short
from sign_update.trust.verification import Verified, check_coding, check_stored, plain_body


@dataclass(frozen=True)
class Gate:
    """One device's demands, or those of a product's devices. What is None is not checked."""

    policy: Policy | None = None
    history: History = field(default_factory=History)
    vendor_id: bytes | None = None
    class_id: bytes | None = None
    max_size: int | None = None
    keyed: bool | None = None
    """Whether the devices have keys. They then take only encrypted updates, and else only plain."""
    kids: Iterable[bytes] | None = None
    """The kids of those keys. It may be iterated more than once."""
    max_tlv_area: int | None = None
    """What the state area has room for. The factory image is not held to it."""
    slots: SlotPair | None = None
    """Where a patch and its result must fit together."""
    features: Features | None = None
    base: bytes | None = field(default=None, repr=False)
    """The body of the firmware that the device runs; empty if it has none."""
    factory: bool = False

    def verify(self, package: Package, device_key: PrivateKey | None = None) -> Verified:
        """Check an update, or raise PackageError."""
        tally = self.admit(package)
        self.check_recipient(package.recipient.kid if package.recipient else None)
        check_stored(package)
        self.check_features(package.format, bool(package.number))
        check_coding(package)
        self.check_staging(package)
        self.check_tlv_area(len(package.tlv_area), package.format)
        anchors = self.policy.anchors if self.policy else ()
        signers = tuple(anchors[index] for index in sorted(tally.signed))
        lacks_key = package.encrypted and device_key is None
        lacks_base = self.base is None and bool(package.payload.base_digest)
        return Verified(signers, plain_body(package, device_key, self.base), lacks_key, lacks_base)

    def for_factory(self) -> "Gate":
        """The demands on a factory image, which `provision` decodes and no bootloader installs."""
        return replace(self, factory=True, slots=None, base=b"")

    def admit(self, package: Package, tally: Tally | None = None) -> Tally:
        """The checks that an update and a factory image share.

        For a package that is still being signed, `tally` stands in for judging its signatures.
        """
        manifest = package.manifest
        if self.features is not None:
            self.features.check_reads(package.format)
        if self.max_size is not None and package.size > self.max_size:
            raise PackageError(
                "too-large",
                f"the package has {package.size:,} bytes, and at most {self.max_size:,} fit",
            )
        if tally is None and self.policy:
            tally = self.policy.judge(package.envelope, self.history.revoked)
        tally = tally or Tally(frozenset(), frozenset())
        self.check_sequence(manifest.sequence, tally.revoking)
        if self.vendor_id not in (None, manifest.vendor_id):
            raise PackageError(
                "wrong-vendor", "the package has another vendor (--vid) than the device"
            )
        if self.class_id not in (None, manifest.class_id):
            raise PackageError(
                "wrong-class", "the package has another class (--cid) than the device"
            )
        if manifest.target != APPLICATION:
            raise PackageError(
                "wrong-target", f"the package is for target {manifest.target}, not the application"
            )
        return tally

    def differs_from(self, device: "Gate") -> str | None:
        """The first part in which one device differs from this gate's product; None if none."""
        parts = {
            "vendor": (self.vendor_id, device.vendor_id),
            "class": (self.class_id, device.class_id),
            "policy": (_rule(self.policy), _rule(device.policy)),
        }
        for name, (wanted, found) in parts.items():
            if wanted not in (None, found):
                return name
        foreign = self.kids is not None and any(kid not in self.kids for kid in device.kids or ())
        return "key" if foreign or self.keyed not in (None, device.keyed) else None

    def check_sequence(self, sequence: int, revoking: Collection[int]) -> None:
        floor = self.history.floor(revoking)
        if sequence < floor:
            raise PackageError(
                "rollback",
                f"its sequence number, {sequence:#x}, is below the device's floor, {floor:#x}",
            )

    def check_features(self, format: int, patch: bool) -> None:
        if self.features is None:
            return
        if self.factory:
            self.features.check_reads(format)
        else:
            self.features.check_installs(format, patch)

    def check_staging(self, package: Package) -> None:
        """Check that a patch's result fits, both beside the patch and as installed."""
        if not package.number:
            return
        image = package.manifest.size
        installed = image + len(package.tlv_area)
        if self.max_size is not None and installed > self.max_size:
            raise PackageError(
                "too-large",
                f"the image has {installed:,} bytes as installed, "
                f"and at most {max(self.max_size, 0):,} fit",
            )
        if self.slots and image > (room := self.slots.staging_room(package.size)):
            raise PackageError(
                "too-large",
                f"the {package.payload.kind} package and its result do not fit the secondary slot "
                f"together: its {package.size:,} bytes leave {room:,}, and the image has {image:,}",
            )

    def check_tlv_area(self, size: int, format: int = 1) -> None:
        if self.max_tlv_area is not None and size > (room := tlv_room(self.max_tlv_area, format)):
            raise PackageError(
                "too-large",
                f"its signatures and keys take {size:,} bytes, and the device's state area has "
                f"room for {room:,}: use fewer or smaller signatures",
            )

    def check_recipient(self, kid: bytes | None) -> None:
        """Check the key that an update is encrypted for. None stands for a plain update."""
        if kid is None:
            if self.keyed:
                raise PackageError(
                    "not-encrypted", "the device has a key, so it takes only encrypted updates"
                )
        elif self.keyed is False:
            raise PackageError(
                "wrong-recipient", "the device has no key, so it takes only plain updates"
            )
        elif self.kids is not None and kid not in self.kids:
            theirs = "no active device of the fleet has that key"
            if isinstance(self.kids, list):
                theirs = f"the device's key is {short(self.kids[0])}"
            raise PackageError("wrong-recipient", f"it is encrypted for {short(kid)}, but {theirs}")


def _rule(policy: Policy | None) -> object:
    return policy and ([key.kid for key in policy.anchors], policy.threshold, policy.hybrid)
