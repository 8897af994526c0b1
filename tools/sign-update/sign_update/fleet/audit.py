"""What a co-signer checks: every KEM ciphertext that one signature would cover.

A device decapsulates any signed ciphertext that names it, and enough chosen ones give its
key away. A fleet's manifest holds only the root of a tree, so whoever made the release could hide
them all under a single co-signature.
"""

from collections.abc import Collection
from pathlib import Path

from sign_update.errors import PackageError, SignUpdateError
from sign_update.files import StrPath
from sign_update.fleet.gathering import read_keys
from sign_update.fleet.progress import counter
from sign_update.fleet.release import FleetRelease
from sign_update.fleet.tree import build_tree, depth_for
from sign_update.package import Package, cbor
from sign_update.package.proof import Fleet, leaf_hash
from sign_update.package.recipient import Recipient
from sign_update.trust.policy import short


def check_recipients(
    package: Package, *, release: StrPath | None = None, fleet: StrPath | None = None
) -> None:
    """Refuse a package unless a signature of it covers at most one ciphertext for each device.

    A fleet's package needs `release`, the folder with all the records. `fleet` is a registry, or
    other keys as `sign --fleet` takes them: only its active devices may then be recipients.
    """
    if package.recipient is None:
        return
    kids: Collection[bytes] = [package.recipient.kid]
    if package.fleet and release is not None:
        folder = FleetRelease(release)
        kids = _kids_under(package.fleet, folder)
        if package.manifest.patches:
            folder.patches()  # The signature covers these files too.
    elif hides_recipients(package):
        raise SignUpdateError(
            "the package shows one record of a fleet release, but a signature covers them all: "
            "give the release's folder"
        )
    if fleet is not None:
        strangers = set(kids)
        strangers.difference_update(key.kid for key in read_keys(Path(fleet), ()))
        if strangers:
            raise SignUpdateError(
                f"{len(strangers):,} of the {len(kids):,} recipients are not active devices of "
                f"{fleet}: the kid of one starts {short(min(strangers))}"
            )


def hides_recipients(package: Package) -> bool:
    """Whether the signed root has more under it than the package's own record."""
    if package.fleet is None or package.recipient is None:
        return False
    _, alone = build_tree(leaf_hash(cbor.encode(package.recipient.structure())))
    return package.fleet != (depth_for(1), alone)


def _kids_under(signed: Fleet, release: FleetRelease) -> set[bytes]:
    """The kid of every leaf. The root is rebuilt from the very bytes that are parsed here, and not
    from the file's own tree or index, which nobody signs."""
    kids: set[bytes] = set()
    leaves = bytearray()
    with release.records() as records, counter("Checking records", records.layout.count) as show:
        for position in range(records.layout.count):
            encoded = records.recipient(position)
            try:
                kid = Recipient.from_structure(cbor.decode(encoded)).kid
            except ValueError:
                raise _refusal(release, f"record {position:,} is damaged") from None
            if kid in kids:
                raise _refusal(
                    release, f"it has two records for the device whose kid starts {short(kid)}"
                )
            kids.add(kid)
            leaves += leaf_hash(encoded)
            show(position)
    # Unused leaves are zeros, which no recipient hashes to: an equal root leaves room for no other.
    if signed != (depth_for(len(kids)), build_tree(bytes(leaves))[1]):
        raise _refusal(release, "the signed root covers other records than those in the folder")
    return kids


def _refusal(release: FleetRelease, reason: str) -> PackageError:
    return PackageError("bad-fleet-proof", f"{release.folder} must not be signed: {reason}")
