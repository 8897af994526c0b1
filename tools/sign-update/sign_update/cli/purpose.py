"""The options of `sign` that say which image a release is for, and whom it lets sign."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import click

from sign_update.areas.build_record import BuildRecord
from sign_update.cli.options import checked, note, stack, typed, warn
from sign_update.cli.product import Product
from sign_update.cli.values import TARGET
from sign_update.errors import PackageError, SignUpdateError
from sign_update.image.memory import Memory
from sign_update.package import Version
from sign_update.package.anchors import NewAnchor
from sign_update.package.targets import APPLICATION, BOOTLOADER, Dependency, parse_target
from sign_update.trust.roster import Tally
from sign_update.trust.signing import ReleasePlan, public_half


class Purpose(NamedTuple):
    target: int
    dependencies: Sequence[Dependency]
    add_trust: Sequence[str]

    @property
    def needs_format_2(self) -> str | None:
        """The first of the options that format 1 cannot express."""
        flags = ("--target", "--dependencies", "--add-trust")
        return next((flag for flag, value in zip(flags, self, strict=True) if value), None)

    def revoking(self, names: Sequence[str]) -> Sequence[str]:
        """A description's revocations go into the application's releases alone."""
        return names if self.target == APPLICATION or typed("revoke") else ()


def _parse_dependencies(texts: Sequence[str]) -> list[Dependency]:
    return [each for text in texts for each in Dependency.parse_all(text)]


def with_purpose(command: Callable[..., None]) -> Callable[..., None]:
    """Add those options to a command, which gets them as its `purpose` argument."""

    @functools.wraps(command)
    def run(
        target: str,
        dependencies: Sequence[Dependency],
        add_trust: Sequence[str],
        **rest: Any,
    ) -> None:
        command(purpose=Purpose(parse_target(target), dependencies, add_trust), **rest)

    return stack(
        click.option(
            "--target",
            type=TARGET,
            default=APPLICATION,
            metavar="bootloader|N",
            help="The image that it replaces. [default: 0, the application]",
        ),
        click.option(
            "-d",
            "--dependencies",
            multiple=True,
            metavar="'(N,VERSION),...'",
            callback=checked(_parse_dependencies),
            help="The least versions of other images that it needs. May be repeated.",
        ),
        click.option(
            "--add-trust",
            multiple=True,
            metavar="KEY.pub",
            help="Let this key sign from now on. Repeat for up to 4.",
        ),
    )(run)


def check_needs(plan: ReleasePlan, product: Product) -> None:
    """Refuse a dependency that no device of the product could ever meet."""
    for needed in plan.dependencies:
        if needed.image not in product.targets:
            raise PackageError(
                "unmet-dependency",
                f"it needs image {needed.image}, but the device has no such image",
            )


def likely_slips(plan: ReleasePlan) -> Iterator[str]:
    """What a device may allow, but is seldom meant."""
    if {public_half(signer).kid for signer in plan.signers} <= {key.kid for key in plan.add}:
        yield (
            "only the keys that it adds have signed it: sign with one that devices already trust, "
            "such as the spare"
        )
    if plan.target == BOOTLOADER and (built := _built_version(plan)) not in (None, plan.version):
        yield (
            f"the bootloader was built as version {built}, but is signed as {plan.version}: "
            "is it the new build, and was that given its version?"
        )


def _built_version(plan: ReleasePlan) -> Version | None:
    try:
        record = BuildRecord.find(Memory([(0, plan.firmware.body)])).version_record
    except SignUpdateError:
        return None
    return record.version if record else None


def check_authority(plan: ReleasePlan, product: Product) -> None:
    """Check that its signers may replace the bootloader or add keys, as far as is known."""
    if not plan.add and plan.target != BOOTLOADER:
        return
    gate = product.gate()
    if plan.add and gate.features is not None:
        gate.features.check_adds()
    if not (roster := gate.roster):
        return
    signed = roster.places(public_half(signer).kid for signer in plan.signers)
    if plan.target == BOOTLOADER:
        try:
            roster.require_root(signed)
        except PackageError as error:
            warn(f"devices will not take it until `cosign` adds a signature: {error}")
    elif roster.authority(signed := signed - roster.places(plan.revoke)) is not None:
        for key in plan.add:
            if roster.policy.places([key.kid]):
                note(f"devices that were provisioned with {key.source} pass it over.")
        tally = Tally(signed, roster.places(plan.revoke))
        sequence = plan.version.sequence(plan.security_counter)
        roster.after(sequence, tally, list(map(NewAnchor.of, plan.add)), gate.bank_size)
