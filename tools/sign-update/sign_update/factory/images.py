"""A new device's factory images, and the state that goes with each."""

from collections.abc import Sequence

from sign_update.areas.build_record import BuildRecord
from sign_update.areas.identity import Identity
from sign_update.areas.notes import Note, NoteKind
from sign_update.areas.state import BootloaderNote, initial_state, voucher_for
from sign_update.errors import PackageError, SignUpdateError
from sign_update.factory.provisioned import gate_of
from sign_update.keys import PrivateKey
from sign_update.layout.model import area_name
from sign_update.package import Package
from sign_update.package.targets import APPLICATION, BOOTLOADER, target_name
from sign_update.trust.dependencies import check_dependencies
from sign_update.trust.features import Features
from sign_update.trust.gate import Gate
from sign_update.trust.policy import History
from sign_update.trust.roster import Tally
from sign_update.trust.verification import check_stored, plain_body


def by_target(images: Sequence[Package]) -> dict[int, Package]:
    """The factory images, which must include the application."""
    found: dict[int, Package] = {}
    for image in images:
        target = image.manifest.target
        if target == BOOTLOADER:
            raise SignUpdateError("a bootloader's update is no factory image: use --bootloader")
        if target in found:
            raise SignUpdateError(f"two factory images are for {target_name(target)}")
        if image.manifest.added:
            raise SignUpdateError("a factory image cannot add signers: list them with --trust")
        found[target] = image
    if APPLICATION not in found:
        raise SignUpdateError("no factory image is for the application, which is target 0")
    return dict(sorted(found.items()))


def image_contents(
    build: BuildRecord,
    identity: Identity,
    images: Sequence[Package],
    device_key: PrivateKey | None,
    revoked: frozenset[int],
) -> dict[str, bytes]:
    """The start of each image's state area, and of the primary slots that hold an image."""
    contents = {}
    for target, image in by_target(images).items():
        blank = History(revoked=revoked)
        try:
            gate = gate_of(build, identity, blank).for_factory()
            tally, contents[area_name("primary", target)] = _as_installed(gate, image, device_key)
        except PackageError as error:
            name = "boot the factory image" if target == APPLICATION else f"take image {target}"
            raise PackageError(
                error.name, f"the device would not {name}: {error.message}"
            ) from None
        notes: dict[int, Note] = {}
        if Features.VOUCHERS in build.features:
            notes[NoteKind.VOUCHER] = voucher_for(image.envelope.digest, tally.signed)
        if target == APPLICATION and build.version_record:
            # No sequence number is known, since its releases may have security counters.
            notes[NoteKind.BOOTLOADER] = BootloaderNote(0, build.version_record.version).note()
        history = blank.after(image.manifest.sequence, *tally)
        revoked = history.revoked
        if target != APPLICATION:
            history = history._replace(revoked=frozenset())
        contents[area_name("state", target)] = initial_state(history, notes)
    check_dependencies(images)
    for target in range(build.images):
        contents.setdefault(area_name("state", target), initial_state(History()))
    return contents


def _as_installed(gate: Gate, image: Package, device_key: PrivateKey | None) -> tuple[Tally, bytes]:
    tally = gate.admit(image)
    check_stored(image)
    gate.target(image.manifest.target).check_staging(image)
    body = plain_body(image, device_key, base=b"")
    if body is None:
        raise PackageError(
            "wrong-recipient", "it is encrypted, and the new device has no key: sign it without -E"
        )
    return tally, image.image_header + body + image.tlv_area
