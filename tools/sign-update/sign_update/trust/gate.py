"""All that a device demands of a package, checked in the order of the bootloader's gate."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sign_update.algorithms import Algorithm
from sign_update.errors import PackageError, SignUpdateError
from sign_update.keys import PrivateKey
from sign_update.package import Package
from sign_update.package.targets import APPLICATION, BOOTLOADER, target_name
from sign_update.trust.budget import Budget
from sign_update.trust.dependencies import check_dependencies
from sign_update.trust.features import Features
from sign_update.trust.policy import History, Policy, short
from sign_update.trust.roster import Roster, Tally
from sign_update.trust.target import Target, any_target
from sign_update.trust.verification import (
    Verified,
    check_base,
    check_coding,
    check_stored,
    plain_body,
)


@dataclass(frozen=True)
class Gate:
    """One device's demands, or those of a product's devices. What is None is not checked."""

    policy: Policy | None = None
    history: History = field(default_factory=History)
    vendor_id: bytes | None = None
    class_id: bytes | None = None
    keyed: bool | None = None
    """Whether the devices have keys. They then take only encrypted updates, and else only plain."""
    kids: Iterable[bytes] | None = None
    """The kids of those keys. It may be iterated more than once."""
    targets: Mapping[int, Target] = field(default_factory=lambda: any_target(Target()))
    features: Features | None = None
    algorithms: Collection[Algorithm] | None = None
    """Those that the bootloader verifies."""
    bank_size: int | None = None
    """Of a state bank, which holds the added anchors."""
    budget: Budget = field(default_factory=Budget)
    installed: Sequence[Package] | None = field(default=None, repr=False)
    """The images that the device holds."""
    factory: bool = False

    @property
    def roster(self) -> Roster | None:
        return Roster(self.policy, self.history, self.algorithms) if self.policy else None

    def verify(
        self,
        package: Package,
        device_key: PrivateKey | None = None,
        together_with: Sequence[Package] = (),
    ) -> Verified:
        """Check an update, or raise PackageError. It may be one of a set, for several images."""
        members = {each.manifest.target: each for each in (package, *together_with)}
        if together_with and (len(members) <= len(together_with) or BOOTLOADER in members):
            raise SignUpdateError("a set has one package for each image, and no bootloader")
        tallies = {package.manifest.target: self._check_public(package)}
        for other in together_with:
            try:
                tallies[other.manifest.target] = self._check_public(other)
            except PackageError as error:
                name = target_name(other.manifest.target)
                raise PackageError("other-image-failed", f"{name} is refused: {error}") from None
        tally, roster = tallies[package.manifest.target], self.roster
        if self.installed is not None and BOOTLOADER not in members:
            self._check_set(list(members.values()), tallies)
        if roster and (authority := roster.authority(tally.signed)) is not None:
            self.budget.check(roster, authority, package)
        signers = tuple(roster.live[place] for place in sorted(tally.signed)) if roster else ()
        base = self.target(package.manifest.target).base
        lacks_key = package.encrypted and device_key is None
        lacks_base = base is None and bool(package.payload.base_digest)
        return Verified(signers, plain_body(package, device_key, base), lacks_key, lacks_base)

    def _check_public(self, package: Package) -> Tally:
        tally = self.admit(package)
        self.check_recipient(package.recipient.kid if package.recipient else None)
        check_stored(package)
        self.check_features(package.format, bool(package.number))
        check_coding(package)
        target = self.target(package.manifest.target)
        target.check_staging(package)
        target.check_tlv_area(package)
        check_base(package.payload, target.base)
        return tally

    def _check_set(self, members: Sequence[Package], tallies: Mapping[int, Tally]) -> None:
        signers = {number: tally.signed for number, tally in tallies.items()}
        staying = []
        for image in self.installed or ():
            if (number := image.manifest.target) not in signers:
                with suppress(PackageError):  # An image that would not boot counts as absent.
                    signers[number] = self._judge(image, installed=True).signed
                    staying.append(image)
        revoking = tallies.get(APPLICATION, Tally()).revoking
        disowned = [
            number
            for number, signed in signers.items()
            if (roster := self.roster)
            and roster.policy.shortfall([roster.live[place] for place in signed - revoking])
        ]
        check_dependencies(members, staying, disowned)

    def _judge(self, package: Package, installed: bool = False) -> Tally:
        """The signatures, the target and the floor."""
        manifest, roster = package.manifest, self.roster
        tally = roster.judge(package.envelope, installed) if roster else Tally()
        if roster and manifest.target == BOOTLOADER and BOOTLOADER in self.targets:
            roster.require_root(tally.signed)
        self.check_sequence(manifest.sequence, tally.revoking, manifest.target)
        return tally

    def target(self, number: int) -> Target:
        if number not in self.targets:
            lack = "cannot replace its bootloader" if number == BOOTLOADER else "has no such image"
            raise PackageError(
                "wrong-target", f"the package is for {target_name(number)}, but the device {lack}"
            )
        return self.targets[number]

    def with_base(self, base: bytes | None, number: int) -> "Gate":
        """For a device whose image of that number is this firmware."""
        if number == BOOTLOADER or number not in self.targets:
            return self
        target = replace(self.targets[number], base=base)
        return replace(self, targets={**self.targets, number: target})

    def for_factory(self) -> "Gate":
        """The demands on a factory image, which `provision` decodes and no bootloader installs."""
        targets = {
            number: Target(target.max_size, base=b"") for number, target in self.targets.items()
        }
        return replace(self, factory=True, targets=targets)

    def admit(self, package: Package, tally: Tally | None = None) -> Tally:
        """The checks that an update and a factory image share.

        For a package that is still being signed, `tally` stands in for judging its signatures.
        """
        manifest = package.manifest
        if self.features is not None:
            self.features.check_reads(package.format)
            if manifest.added:
                self.features.check_adds()
        self.targets.get(manifest.target, Target()).check_size(package)
        if tally is None:
            tally = self._judge(package)
            if roster := self.roster:
                roster.after(manifest.sequence, tally, manifest.added, self.bank_size)
        else:
            self.check_sequence(manifest.sequence, tally.revoking, manifest.target)
        if self.vendor_id not in (None, manifest.vendor_id):
            raise PackageError(
                "wrong-vendor", "the package has another vendor (--vid) than the device"
            )
        if self.class_id not in (None, manifest.class_id):
            raise PackageError(
                "wrong-class", "the package has another class (--cid) than the device"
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

    def floor(self, number: int = APPLICATION, revoking: Collection[int] = ()) -> int:
        """The lowest sequence number that it takes for a target."""
        target, roster = self.target(number), self.roster
        if number == BOOTLOADER or not roster:
            return target.floor
        history = self.history._replace(marks=target.marks or self.history.marks)
        return replace(roster, history=history).floor(revoking)

    def check_sequence(self, sequence: int, revoking: Collection[int], target: int) -> None:
        floor = self.floor(target, revoking)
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
                theirs = "the device has not made its key yet: it does so at its first boot"
                if self.kids:
                    theirs = f"the device's key is {short(self.kids[0])}"
            raise PackageError("wrong-recipient", f"it is encrypted for {short(kid)}, but {theirs}")


def _rule(policy: Policy | None) -> object:
    return policy and ([key.kid for key in policy.anchors], policy.threshold, policy.hybrid)
