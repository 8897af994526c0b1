"""The Python API: what the commands do, as typed functions. docs/python-api.md describes it.

Only the names here are public. The other modules may change in any release.
"""

from collections.abc import Sequence

from sign_update.errors import PackageError, SignUpdateError
from sign_update.factory.boards import load_board
from sign_update.factory.provisioned import ProvisionedDevice
from sign_update.factory.provisioning import load_bootloader, provision
from sign_update.fleet.audit import check_recipients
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
from sign_update.trust.gate import Gate
from sign_update.trust.policy import Policy
from sign_update.trust.signing import ReleasePlan, attach, bytes_to_sign, cosign
from sign_update.trust.verification import Verified

__all__ = [
    "Device",
    "Firmware",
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
    "read_package",
    "save_hex",
    "save_private_key",
    "sign",
    "verify",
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
) -> Package:
    """Make a package. Bytes are taken as the body, and get a header of 0x200 bytes before them.

    A public key among the signers keeps room for a signature that `attach` adds later.
    `compress` and `delta_from` imply format 2. The package must fit `board`, as must a patch
    together with its result.
    """
    patched = compress or delta_from is not None
    if compress and delta_from is not None:
        raise SignUpdateError("a package holds the compressed image or a delta, not both")
    if patched and format not in (None, 2):
        raise SignUpdateError(f"deltas and compression need format 2, not {format}")
    if board and (max_size is None or max_size > board.max_package):
        max_size = board.max_package
    for key in revoke:
        key.require_signing_key()
    release = ReleasePlan(
        _as_firmware(firmware),
        signers,
        Version.parse(version),
        vid,
        cid,
        security_counter,
        [key.kid for key in revoke],
        max_size,
        board.max_tlv_area if board else None,
        board.slots if board else None,
        1 if format is None else format,
    )
    if patched:
        header_size = len(release.firmware.header_space)
        address = board.areas["primary"].address + header_size if board else None
        release = release.with_patches([_body(delta_from)], address, full=False)
    return release.package(encrypt_to)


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
    return Gate(policy, base=_body(base)).verify(package, device_key)


def decrypt(
    package: Package,
    trusted: Sequence[PublicKey] | Policy,
    device_key: PrivateKey | None,
    *,
    base: Firmware | bytes | None = None,
) -> bytes:
    """Verify a package, and return its plain firmware."""
    return verify(package, trusted, device_key, base=base).require_body()
