"""The options by which `verify` and `decrypt` are told whom to trust."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import click

from sign_update.cli import releases
from sign_update.cli.bases import base_options, read_base
from sign_update.cli.checks import check_verified
from sign_update.cli.keyring import Keyring
from sign_update.cli.options import choose_one, release_option, stack, typed, warn
from sign_update.cli.product import MaySkip, Product
from sign_update.cli.slot import Slot
from sign_update.cli.values import Number
from sign_update.errors import PackageError
from sign_update.factory.boards import board_of
from sign_update.factory.provisioned import ProvisionedDevice
from sign_update.keys import PrivateKey
from sign_update.package import Package
from sign_update.package.payload import base_digest
from sign_update.trust.gate import Gate
from sign_update.trust.policy import short
from sign_update.trust.roster import Roster, Tally
from sign_update.trust.verification import Verified, check_stored

policy_options = stack(
    click.option(
        "--threshold", type=Number(1, 4), default=1, help="How many must sign. [default: 1]"
    ),
    click.option("--hybrid", is_flag=True, help="A classical key must sign too."),
)
trust_options = stack(
    click.option(
        "-k",
        "--key",
        "trust",
        multiple=True,
        metavar="SIGNER.pub",
        help="A trusted key. Repeat it, in the devices' order.",
    ),
    policy_options,
    click.option("--device", metavar="FLASH.hex", help="Judge as this provisioned device would."),
    click.option("--device-key", metavar="DEVICE.pem", help="The key to decrypt with."),
    base_options,
    click.option(
        "--with",
        "together_with",
        multiple=True,
        metavar="PACKAGE",
        help="An update of another image that is installed together with it.",
    ),
    click.option("--vid", metavar="NAME", help="It must be for this vendor."),
    click.option("--cid", metavar="NAME", help="And for this device class."),
    click.option(
        "--factory", is_flag=True, help="Judge it as a factory image, which may be plain."
    ),
    release_option,
    click.option(
        "--strict", is_flag=True, help="With --config: fail if any setting cannot be checked."
    ),
)


class Judged(NamedTuple):
    package: Package
    verified: Verified
    unchecked: Sequence[str]
    """The settings that it could not be checked against."""


@dataclass(frozen=True)
class Trust:
    """The values of `trust_options`."""

    trust: Sequence[str]
    threshold: int
    hybrid: bool
    device: str | None
    device_key: str | None
    base: str | None
    input_format: str | None
    together_with: Sequence[str]
    vid: str | None
    cid: str | None
    factory: bool
    release: bool
    strict: bool

    def __post_init__(self) -> None:
        choose_one({"trust": self.trust, "device": self.device}, required=True)
        choose_one({"factory": self.factory, "device": self.device, "base": self.base})
        if self.device and (typed("threshold") or typed("hybrid")):
            raise click.UsageError(
                "--device has its own policy: leave out --threshold and --hybrid."
            )
        if typed("cid") and not self.vid:
            raise click.UsageError("--cid needs --vid.")

    def judge(self, path: str, keyring: Keyring, slot: Slot) -> Judged:
        """Check the package or the fleet release at `path`, or raise."""
        key = None if self.device_key is None else keyring.device_key(self.device_key)
        device = ProvisionedDevice.load(self.device) if self.device else None
        usual = MaySkip.ANY if device else MaySkip.FACTORY  # A device tells all that it demands.
        product = Product(keyring, slot, MaySkip.NONE if self.strict else usual)
        if device:
            gate = device.gate
        else:
            gate = (
                product.gate() if self.factory else product.update_gate(key.public if key else None)
            )
        kids = [key.public.kid] if key and not device else gate.kids
        packages = releases.load_all(path, kids)
        others = [releases.load(other, kids).package for other in self.together_with]
        if device:
            verify = partial(device.verify, device_key=key, together_with=others)
            package, verified = _judge_each(packages, gate, verify)
            product.policy_if_readable()
            # The device has its own key and floor, and perhaps anchors that releases have added.
            added = any(each.key in verified.signers for each in device.state.history.added)
            product.gate().admit(package, Tally() if added or package.manifest.added else None)
            _warn_of_idle_changes(device.roster, package)
            product.slot = slot._replace(
                board=slot.board or board_of(device.build, "the device's board")
            )
        else:
            package, verified = self._judge_by(gate, packages, others, product, key)
            if self.base and len(packages) > 1 and not package.payload.base_digest:
                warn(f"{path} has no delta that a device with {self.base} would take")
        check_verified(product, package, verified)
        return Judged(package, verified, product.unchecked)

    def _judge_by(
        self,
        gate: Gate,
        packages: Sequence[Package],
        others: Sequence[Package],
        product: Product,
        key: PrivateKey | None,
    ) -> tuple[Package, Verified]:
        """Judge as a new device would, which holds the factory images."""
        manifest = packages[0].manifest
        base = None
        if self.base:
            base = read_base(self.base, manifest, self.input_format, product.slot.board)
        elif any(each.base_digest for each in manifest.patches):
            base = product.factory_firmware(manifest.target, key)
        if not self.factory:
            gate = gate.with_base(base, manifest.target)
            gate = replace(gate, installed=list(product.images.values()) or None)
        try:
            verify = partial(gate.verify, device_key=key, together_with=others)
            return _judge_each(packages, gate, verify)
        except PackageError as error:
            if error.name == "wrong-base" and base and not self.base:
                advice = ", that of the factory image: name a later firmware with --from"
            elif error.name == "unmet-dependency":
                advice = " when new: name a later release with --with"
            else:
                raise
            raise PackageError(error.name, error.message + advice) from None


def _warn_of_idle_changes(roster: Roster, package: Package) -> None:
    """A device takes a rotation that names the wrong keys, and passes over them in silence."""
    provisioned = {key.kid: place for place, key in enumerate(roster.policy.anchors)}
    for kid in package.manifest.revoked:
        if kid not in provisioned and not roster.places([kid]):
            warn(f"it revokes {short(kid)}, which the device does not trust: that changes nothing")
    for anchor in package.manifest.added:
        if anchor.kid in provisioned:
            warn(
                f"it adds {short(anchor.kid)}, which the device was provisioned with as anchor "
                f"{provisioned[anchor.kid] + 1}: that changes nothing"
            )


def _judge_each(
    packages: Sequence[Package], gate: Gate, verify: Callable[[Package], Verified]
) -> tuple[Package, Verified]:
    """Check a file's one payload, or all those of a folder. Give the device's delta, if any."""
    chosen = packages[0], verify(packages[0])
    base = gate.target(packages[0].manifest.target).base
    for package in packages[1:]:
        check_stored(package)
        wanted = package.payload.base_digest
        if wanted and (base is None or wanted != base_digest(base)):
            continue
        try:
            verified = verify(package)
        except PackageError as error:
            if error.name in ("unsupported-payload", "too-large"):
                continue  # Such a device takes another payload.
            raise
        chosen = (package, verified) if wanted else chosen
    return chosen
