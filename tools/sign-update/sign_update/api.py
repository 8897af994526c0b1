"""The Python API: what the commands do, as typed functions. docs/python-api.md describes it.

Only the names here are public. The other modules may change in any release.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike

from sign_update.errors import PackageError, SignUpdateError
from sign_update.factory.boards import load_board
from sign_update.factory.provisioned import ProvisionedDevice
from sign_update.factory.provisioning import load_bootloader, provision
from sign_update.factory.successor import check_successor
from sign_update.files import StrPath
from sign_update.fleet import site as sites
from sign_update.fleet.audience import read_audiences
from sign_update.fleet.audit import check_recipients
from sign_update.fleet.index import Offer
from sign_update.fleet.registry import enrol
from sign_update.fleet.release import FleetRelease
from sign_update.fleet.share import parse_percent
from sign_update.fleet.signing import write_release
from sign_update.image.firmware import Firmware, load_firmware
from sign_update.image.memory import save_hex
from sign_update.keys import (
    PrivateKey,
    PublicKey,
    Signer,
    generate_key,
    load_private_key,
    load_public_key,
    parse_public_key,
    save_private_key,
)
from sign_update.keys.token import open_token_key
from sign_update.layout.board import Board
from sign_update.package import Package, Version, read_package
from sign_update.package.describe import describe
from sign_update.package.files import parse_padded
from sign_update.package.payload import MAX_DELTAS
from sign_update.package.targets import BOOTLOADER, Dependency, parse_target
from sign_update.trust.gate import Gate
from sign_update.trust.policy import Policy
from sign_update.trust.signing import ReleasePlan, attach, bytes_to_sign, cosign
from sign_update.trust.target import targets_of
from sign_update.trust.verification import Verified

__all__ = [
    "Device",
    "Firmware",
    "FleetRelease",
    "Offer",
    "Package",
    "PackageError",
    "Policy",
    "PrivateKey",
    "PublicKey",
    "SignUpdateError",
    "Signer",
    "Verified",
    "Version",
    "attach",
    "bytes_to_sign",
    "check_recipients",
    "cosign",
    "decrypt",
    "describe",
    "enrol",
    "generate_key",
    "load_board",
    "load_bootloader",
    "load_firmware",
    "load_private_key",
    "load_public_key",
    "open_token_key",
    "parse_package",
    "parse_public_key",
    "provision",
    "publish",
    "read_offers",
    "read_package",
    "save_hex",
    "save_private_key",
    "sign",
    "sign_fleet",
    "verify",
    "withdraw",
]


Device = ProvisionedDevice


def sign(
    firmware: Firmware | bytes,
    signers: Sequence[Signer | PublicKey],
    *,
    version: str,
    vid: str,
    cid: str,
    encrypt_to: PublicKey | None = None,
    security_counter: int | str | None = None,
    revoke: Sequence[PublicKey] = (),
    max_size: int | None = None,
    format: int | None = None,
    compress: bool = False,
    delta_from: Firmware | bytes | None = None,
    board: Board | None = None,
    target: int | str = 0,
    dependencies: Mapping[int, str] | None = None,
    add_trust: Sequence[PublicKey] = (),
) -> Package:
    """Make a package. Bytes are taken as the body, and get a header of 0x200 bytes before them.

    A public key among the signers keeps room for a signature that `attach` adds later.
    `compress` and `delta_from` imply format 2. The package must fit `board`, as must a patch
    together with its result.
    """
    if compress and delta_from is not None:
        raise SignUpdateError("a package holds the compressed image or a delta, not both")
    plan = _plan(firmware, signers, version, vid, cid, security_counter, revoke, max_size)
    plan = _with_purpose(plan, board, parse_target(target), dependencies or {}, add_trust)
    bases = [delta_from] if compress or delta_from is not None else []
    return _with_payloads(plan, format, bases, full=False).package(encrypt_to)


def sign_fleet(
    firmware: Firmware | bytes,
    signers: Sequence[Signer | PublicKey],
    *,
    version: str,
    vid: str,
    cid: str,
    fleet: StrPath,
    folder: StrPath,
    groups: Sequence[str] = (),
    except_in: Sequence[StrPath] = (),
    security_counter: int | str | None = None,
    revoke: Sequence[PublicKey] = (),
    max_size: int | None = None,
    format: int | None = None,
    compress: bool = False,
    delta_from: Sequence[Firmware | bytes] = (),
    board: Board | None = None,
    target: int | str = 0,
    dependencies: Mapping[int, str] | None = None,
    add_trust: Sequence[PublicKey] = (),
    jobs: int | None = 1,
) -> FleetRelease:
    """Make a release's folder, with the full image and any patches, for the devices of `fleet`.

    That is a registry, a folder of .pub files or a file of PEM keys. `jobs` other than 1 spawns
    processes, so the script then needs `if __name__ == "__main__"`. None is one for each core.
    """
    if len(delta_from) > MAX_DELTAS:
        raise SignUpdateError(f"a release has at most {MAX_DELTAS} deltas")
    plan = _plan(firmware, signers, version, vid, cid, security_counter, revoke, max_size)
    plan = _with_purpose(plan, board, parse_target(target), dependencies or {}, add_trust)
    plan = _with_payloads(plan, format, [*[None] * compress, *delta_from], full=True)
    write_release(plan, fleet, folder, groups=groups, except_in=except_in, jobs=jobs)
    return FleetRelease(folder)


def publish(
    release: FleetRelease | StrPath | Sequence[FleetRelease | StrPath],
    site: StrPath,
    *,
    percent: float | None = None,
    packed: bool | None = None,
    keep: bool | None = None,
    force: bool = False,
) -> list[Offer]:
    """Offer a release or a package's file, or a list of them as a set. Returns all on offer."""
    given = [release] if isinstance(release, FleetRelease | str | PathLike) else release
    source = [each.folder if isinstance(each, FleetRelease) else each for each in given]
    share = None if percent is None else parse_percent(str(percent))
    return sites.publish(source, site, percent=share, packed=packed, keep=keep, force=force)


def withdraw(release: FleetRelease | StrPath, site: StrPath) -> list[Offer]:
    """Stop offering a release, which may be named by its id in hexadecimal. Returns the rest."""
    return sites.withdraw(release.id.hex() if isinstance(release, FleetRelease) else release, site)


def read_offers(site: StrPath) -> list[Offer]:
    """What a site offers, in the order in which devices look."""
    return [audience.offer for audience in read_audiences(site)]


def _plan(
    firmware: Firmware | bytes,
    signers: Sequence[Signer | PublicKey],
    version: str,
    vid: str,
    cid: str,
    security_counter: int | str | None,
    revoke: Sequence[PublicKey],
    max_size: int | None,
) -> ReleasePlan:
    for key in revoke:
        key.require_signing_key()
    return ReleasePlan(
        _as_firmware(firmware),
        signers,
        Version.parse(version),
        vid,
        cid,
        security_counter,
        [key.kid for key in revoke],
        max_size,
    )


def _with_purpose(
    plan: ReleasePlan,
    board: Board | None,
    target: int,
    dependencies: Mapping[int, str],
    add: Sequence[PublicKey],
) -> ReleasePlan:
    """For that target, within the limits that the board has for it."""
    if target or dependencies or add:
        needs = [Dependency(image, Version.parse(least)) for image, least in dependencies.items()]
        plan = replace(plan, format=2, target=target, dependencies=needs, add=add)
    if not board:
        return plan
    room = Gate(targets=targets_of(board)).target(target)
    if target == BOOTLOADER:
        check_successor(plan.firmware.body, board=board)
    max_size = min(size for size in (plan.max_size, room.max_size) if size is not None)
    return replace(
        plan,
        max_size=max_size,
        max_tlv_area=room.max_tlv_area,
        slots=room.slots,
        replaceable=room.replaceable,
    )


def _with_payloads(
    plan: ReleasePlan,
    format: int | None,
    bases: Sequence[Firmware | bytes | None],
    *,
    full: bool,
) -> ReleasePlan:
    """With a delta from each base. None stands for the compressed image."""
    if not bases:
        return replace(plan, format=plan.format if format is None else format)
    if format not in (None, 2):
        raise SignUpdateError(f"deltas and compression need format 2, not {format}")
    address = plan.slots.primary.address + len(plan.firmware.header_space) if plan.slots else None
    return plan.with_patches(list(map(_body, bases)), address, full=full)


def _as_firmware(firmware: Firmware | bytes) -> Firmware:
    return firmware if isinstance(firmware, Firmware) else Firmware(firmware)


def _body(firmware: Firmware | bytes | None) -> bytes | None:
    return None if firmware is None else _as_firmware(firmware).body


def parse_package(data: bytes) -> Package:
    """Like `read_package`, for a binary file's bytes. This checks only the form."""
    return parse_padded(data)[0]


def verify(
    package: Package,
    trusted: Sequence[PublicKey] | Policy,
    device_key: PrivateKey | None = None,
    *,
    base: Firmware | bytes | None = None,
) -> Verified:
    """Check the signatures and the digests, or raise PackageError.

    A list of keys is a policy that any one of them can meet. `base` is the firmware that a delta
    applies to.
    """
    policy = trusted if isinstance(trusted, Policy) else Policy(trusted)
    return Gate(policy).with_base(_body(base), package.manifest.target).verify(package, device_key)


def decrypt(
    package: Package,
    trusted: Sequence[PublicKey] | Policy,
    device_key: PrivateKey | None,
    *,
    base: Firmware | bytes | None = None,
) -> bytes:
    """Verify a package, and return its plain firmware."""
    return verify(package, trusted, device_key, base=base).require_body()
