"""Whether a release belongs on a site, to judge by the releases that are there already."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from sign_update.algorithms import KEMS
from sign_update.errors import PackageError, SignUpdateError
from sign_update.fleet.index import Offer, release_id
from sign_update.fleet.publication import PACKAGE_NAME
from sign_update.fleet.store import Store
from sign_update.image.memory import MAX_DATA
from sign_update.package import Package, parse_package
from sign_update.package.proof import MAX_DEPTH, blank_record


def predecessors(store: Store, offers: Sequence[Offer]) -> list[Package]:
    """The releases on offer. If those tell nothing, the ones that were withdrawn or replaced."""

    def readable(releases: Iterable[str]) -> list[Package]:
        return list(filter(None, (_published_package(store, release) for release in releases)))

    return readable(offer.id.hex() for offer in offers) or readable(store.releases())


def _published_package(store: Store, release: str) -> Package | None:
    """A release's package, or None if its file is torn or missing.

    A halted release has no record on the site, and we want only the manifest. So a fleet's package
    is completed with a blank record, of the size that its TLV area lacks.
    """
    shared = store.read(f"releases/{release}/{PACKAGE_NAME}", MAX_DATA)
    if shared is None or release_id(shared).hex() != release:
        return None
    body_end = int.from_bytes(shared[8:10], "little") + int.from_bytes(shared[12:16], "little")
    size = body_end + int.from_bytes(shared[body_end + 2 : body_end + 4], "little")
    blanks = (blank_record(kem, depth) for kem in KEMS for depth in range(1, MAX_DEPTH + 1))
    for record in [b"", *(blank for blank in blanks if len(shared) + len(blank) == size)]:
        try:
            return parse_package(shared + record)
        except PackageError as error:
            if error.name == "format-too-new":
                message = f"{store}/releases/{release}: {error.message}"
                raise PackageError(error.name, message) from None
    return None


def check_continuity(
    package: Package,
    name: Path,
    earlier: Sequence[Package],
    site: str,
    warn: Callable[[str], None],
) -> None:
    """Refuse a package that gives the firmware away, or that the site's devices would refuse."""
    for other in earlier:
        if _product(package) != _product(other):
            reason = "is for another product (--vid, --cid) than"
        elif other.encrypted and not package.encrypted:
            reason = "is not encrypted, so anyone could read it, unlike"
        else:
            continue
        raise SignUpdateError(
            f"{name} {reason} {other.version} in {site}: if you mean that, add --force"
        )
    # Going back is right for the devices that have not confirmed the newer release.
    rivals = (other for other in earlier if other.manifest.target == package.manifest.target)
    newest = max([package, *rivals], key=lambda each: each.manifest.sequence)
    if newest is not package and not package.manifest.revoked:
        warn(f"{name} is older than {newest.version} in {site}: devices that run that refuse it")


def _product(package: Package) -> tuple[bytes, bytes]:
    return package.manifest.vendor_id, package.manifest.class_id
