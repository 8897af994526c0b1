"""Checks of a command's input against its product, beyond those that a device makes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sign_update.areas import build_record
from sign_update.cli.options import note, typed, warn
from sign_update.cli.product import Product
from sign_update.errors import PackageError, SignUpdateError
from sign_update.image.firmware import Firmware
from sign_update.image.memory import Memory
from sign_update.image.start import why_it_cannot_start, why_stage0_cannot_start
from sign_update.package import Package
from sign_update.package.targets import APPLICATION, BOOTLOADER, parse_target
from sign_update.trust.policy import History, short
from sign_update.trust.roster import Roster, Tally
from sign_update.trust.verification import Verified


def check_signers(
    product: Product, signers: Sequence[tuple[bytes, str]], revoking: Sequence[bytes]
) -> Tally:
    """Check who is to sign, by kid and name, and whom they revoke. More may sign later."""
    policy, path = product.policy, product.settings.path
    if policy is None:
        return Tally()
    for kid, name in signers:
        if not policy.places([kid]):
            raise PackageError("untrusted-signer", f"{name} is not in 'trust' of {path}")
    for kid in revoking:
        if not policy.places([kid]):
            raise SignUpdateError(
                f"the revoked key {short(kid)} is not in 'trust' of {path}, "
                "so no device would revoke anything: if older devices trust it, list it there too"
            )
    tally = Tally(
        policy.places(kid for kid, _ in signers) - product.revoked, policy.places(revoking)
    )
    if not tally.signed:
        raise PackageError("untrusted-signer", f"{path} revokes its signer, {signers[0][1]}")
    try:
        Roster(policy).tally(tally.signed, tally.revoking - product.revoked)
    except PackageError as error:
        if error.name != "too-few-signatures" and len(tally.signed) >= policy.threshold:
            raise
        note(f"devices will not take it until `cosign` adds a signature: {error.message}.")
    else:
        _warn_for_older_devices(product, tally)
    return tally


@contextmanager
def unless_typed(product: Product, *options: str) -> Iterator[None]:
    """A description that contradicts itself is refused, but an option may depart from it."""
    try:
        yield
    except PackageError as error:
        if not any(map(typed, options)):
            raise PackageError(error.name, f"{product.settings.path}: {error.message}") from None
        warn(f"this does not suit the devices of {product.settings.path}: {error}")


def check_start(
    product: Product, header_size: int, body: bytes, linked_at: int | None = None
) -> str | None:
    """Why the firmware cannot start on the board, as a warning. A release is refused."""
    board = product.slot.board
    if not board or not (why := why_it_cannot_start(board, header_size, body, linked_at)):
        return None
    return _unless_release(product, f"the firmware cannot start on {board.name}: {why}")


def check_body(
    product: Product, target: int, header_size: int, body: bytes, linked_at: int | None = None
) -> str | None:
    """Like `check_start`, for any target. A bootloader that would not suit is refused."""
    if target == APPLICATION:
        return check_start(product, header_size, body, linked_at)
    if target != BOOTLOADER:
        return None  # It need not be code for this CPU.
    from sign_update.factory.successor import check_successor

    board, anchors = product.slot.board, None
    if product.policy:
        anchors = Roster(product.policy, History(revoked=product.revoked)).post_quantum_algorithms
    try:
        new = check_successor(body, product.bootloader, board, anchors)
    except PackageError as error:
        if board or product.settings.path:
            raise
        return _unless_release(product, str(error))
    assert new.replaceable
    why = why_stage0_cannot_start(board, new.replaceable.address, body, linked_at)
    return why and _unless_release(product, f"the bootloader cannot start: {why}")


def _unless_release(product: Product, problem: str) -> str:
    if product.settings.get("release"):
        raise SignUpdateError(problem)
    return problem


def refuse_flash_image(path: str, firmware: Firmware) -> None:
    """A provisioned image is valid HEX, but a package of it would give its device's key away."""
    if firmware.linked_at is None or build_record.MAGIC not in firmware.body:
        return
    from sign_update.factory.provisioned import ProvisionedDevice

    try:
        ProvisionedDevice.from_memory(Memory([(firmware.linked_at, firmware.body)]))
    except SignUpdateError:
        return
    raise SignUpdateError(
        f"{path} is a device's whole flash image, with its key if it has one: give the application"
    )


def check_verified(product: Product, package: Package, verified: Verified) -> None:
    """Check what no device does, of a package that has passed the gate."""
    if product.settings.get("release"):
        product.keyring.check_demo_keys(release=True)
    header_size = package.manifest.header_size
    target = package.manifest.target
    if verified.body and (problem := check_body(product, target, header_size, verified.body)):
        warn(problem)
    path, written = product.settings.path, product.settings.written
    described = target == parse_target(written.get("target", APPLICATION))
    if described and written.get("header_size") not in (None, header_size):
        warn(f"its header has {header_size:#x} bytes, unlike 'header-size' of {path}")
    counter, sequence = written.get("security_counter"), package.manifest.sequence
    by_version = sequence == package.version.sequence()
    if isinstance(counter, int) and by_version and sequence >> 32 > counter:
        warn(
            f"it is ordered by its version, which counts as {sequence >> 32:,}: a device that "
            f"confirms it refuses releases with the 'security-counter' of {path}"
        )
    if product.policy:
        signed = product.policy.places(key.kid for key in verified.signers)
        _warn_for_older_devices(
            product, Tally(signed, product.policy.places(package.manifest.revoked))
        )


def _warn_for_older_devices(product: Product, tally: Tally) -> None:
    """A new device ignores a revocation that it was made with, but one in the field cannot."""
    if product.policy and tally.revoking & product.revoked:
        try:
            Roster(product.policy).tally(*tally)
        except PackageError as error:
            warn(f"devices that still trust the revoked key will refuse it: {error}")
