"""Devices that are about to boot: on a forgery, or at some point of a genuine update."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from etslab.faults.device import HEADER, Device, key_numbered
from etslab.faults.emulator import SECTOR
from sign_update.keys import generate_key
from sign_update.package import Package
from sign_update.package.recipient import Recipient
from sign_update.sim import application
from sign_update.trust.features import Features
from sign_update.trust.signing import ReleasePlan


def _signed_by_another(device: Device, package: Package) -> bytes:
    """Right in every way, but signed by another key under the trusted kid."""
    anchor = device.product.signers[0].public
    message = package.envelope.message(anchor.algorithm.cose, anchor.kid)
    signature = generate_key(anchor.algorithm.name).sign(message)
    return package.data.replace(package.signatures[0].value, signature)


def _bad_signature(device: Device) -> None:
    package, genuine = (device.product.seal(device.draft("3.0.0")) for _ in range(2))
    device.offer(_signed_by_another(device, package), package.recipient, genuine)


def _adding(device: Device, version: str, number: int) -> ReleasePlan:
    signer = key_numbered(device.bootloader.signature, number)
    return replace(device.draft(version, 2), add=[signer.public])


def _forged_anchor(device: Device) -> None:
    package = device.product.seal(_adding(device, "3.0.0", 1))
    genuine = device.product.seal(device.draft("3.0.0", 2))
    device.offer(_signed_by_another(device, package), package.recipient, genuine)


def _changed_delta(device: Device) -> None:
    release = device.delta("3.0.0", device.current)
    package, genuine = (device.product.seal(release) for _ in range(2))
    forged = bytearray(package.data)
    forged[len(package.header) + len(package.body) // 2] ^= 4
    device.offer(bytes(forged), package.recipient, genuine)


def _wrong_base(device: Device) -> None:
    package = device.product.seal(device.delta("2.5.0", device.factory))
    device.genuine.append(package)
    genuine = device.product.seal(device.delta("3.0.0", device.current))
    device.offer(package.data, package.recipient, genuine)


def _swap_recipient(device: Device, package: Package) -> None:
    assert device.product.device_key is not None
    old, new = package.recipient, Recipient.wrap(device.product.device_key.public, bytes(32))
    assert old is not None
    forged = package.data.replace(old.ciphertext, new.ciphertext)
    device.offer(forged.replace(old.wrapped_key, new.wrapped_key), new, package)


def _swapped_ciphertext(device: Device) -> None:
    _swap_recipient(device, device.product.seal(device.draft("3.0.0")))


def _altered_record(device: Device) -> None:
    _swap_recipient(device, device.product.seal_for_fleet(device.draft("3.0.0"), 2, 1))


def _old_release(device: Device) -> None:
    old, genuine = (device.product.seal(device.draft(each)) for each in ("1.5.0", "3.0.0"))
    device.offer(old.data, old.recipient, genuine)


def _changed_image(device: Device) -> None:
    genuine, at = device.installed(device.current), HEADER + 16
    device.replace_primary(genuine[:at] + b"not the firmware" + genuine[at + 16 :])


def _changed_bit(device: Device) -> None:
    genuine, at = device.installed(device.current), HEADER + SECTOR + 20
    forged = genuine[:at] + bytes([genuine[at] ^ 4]) + genuine[at + 1 :]
    device.forged_word = forged[at : at + 4], genuine[at : at + 4]
    device.replace_primary(forged)


def _old_image(device: Device) -> None:
    device.replace_primary(device.draft("1.5.0").package().data)


def _unvouched_image(device: Device) -> None:
    """Its digests all agree, so it needs a voucher or a signature."""
    device.replace_primary(_signed_by_another(device, device.draft("3.0.0").package()))


def _borrowed_voucher(device: Device) -> None:
    """Its signature is of the manifest that the voucher names, and its own manifest is another."""
    package, vouched = device.draft("3.0.0").package(), device.current
    forged = package.data.replace(package.envelope.digest, vouched.envelope.digest)
    device.replace_primary(forged.replace(package.signatures[0].value, vouched.signatures[0].value))


def _install(device: Device, format: int = 1) -> None:
    device.request(device.draft("3.0.0", format))


def _permanent_install(device: Device) -> None:
    device.request(device.draft("3.0.0"), permanent=True)


def _delta(device: Device) -> None:
    device.request(device.delta("3.0.0", device.current))


def _resumed_install(device: Device, format: int = 1) -> None:
    _install(device, format)
    device.boot(cut=True)


def _revert(device: Device, format: int = 1) -> None:
    _install(device, format)
    device.boot()


def _resumed_revert(device: Device) -> None:
    _revert(device)
    device.boot(cut=True)


_install_2 = partial(_install, format=2)
_resumed_install_2 = partial(_resumed_install, format=2)
_revert_2 = partial(_revert, format=2)


def _confirmation(device: Device) -> None:
    _revert(device)
    application.confirm(device.board, device.emulator)


def _rotation(device: Device) -> None:
    first = _adding(device, "2.5.0", 1)
    device.current = device.request(first, permanent=True)
    device.boot()
    device.request(replace(_adding(device, "3.0.0", 2), revoke=[first.add[0].kid]))
    device.boot()
    application.confirm(device.board, device.emulator)


@dataclass(frozen=True)
class Scenario:
    prepare: Callable[[Device], None]
    logs: str
    """What the boot says when no fault is injected."""
    ram: str
    """One of RAM_CONTENTS."""
    like: str = ""
    """Another scenario, whose sample covers most of this one's code."""
    needs: Features = Features.FORMAT_1


_SUCCESS, _OFFSET, _KEY = "the status of success", "the offset of a copy", "the key's address"
_IMAGE, _SIGNED = "a genuine image", "bad-signature"
_INSTALLED, _CONFIRMED, _REVERTED = "installed 3.0.0", "confirmed 3.0.0", "reverted 3.0.0"
_FORMAT_2, _PATCHES = Features.FORMAT_2, Features.PATCHES
_VOUCHERS, _ADD_TRUST = Features.VOUCHERS, Features.ADD_TRUST

FORGERIES = {
    "bad-signature": Scenario(_bad_signature, _SIGNED, _SUCCESS),
    "swapped-ciphertext": Scenario(_swapped_ciphertext, _SIGNED, _OFFSET, "bad-signature"),
    "altered-fleet-record": Scenario(_altered_record, "bad-fleet-proof", "zeros", "bad-signature"),
    "old-release": Scenario(_old_release, "rollback", _KEY, "bad-signature"),
    "changed-delta": Scenario(_changed_delta, "bad-digest", _OFFSET, "bad-signature", _PATCHES),
    "wrong-base": Scenario(_wrong_base, "wrong-base", _SUCCESS, "changed-delta", _PATCHES),
    "forged-anchor": Scenario(_forged_anchor, _SIGNED, _SUCCESS, "bad-signature", _ADD_TRUST),
    "changed-image": Scenario(_changed_image, "bad-digest", _IMAGE),
    "changed-bit": Scenario(_changed_bit, "bad-digest", _SUCCESS, "changed-image"),
    "old-image": Scenario(_old_image, "rollback", _OFFSET, "changed-image"),
    "unvouched-image": Scenario(_unvouched_image, _SIGNED, _SUCCESS, needs=_VOUCHERS),
    "borrowed-voucher": Scenario(_borrowed_voucher, _SIGNED, _IMAGE, needs=_VOUCHERS),
}
GENUINE = {
    "install": Scenario(_install, _INSTALLED, "zeros"),
    "permanent-install": Scenario(_permanent_install, _INSTALLED, _KEY, "install"),
    "resumed-install": Scenario(_resumed_install, _INSTALLED, _SUCCESS, "install"),
    "confirmation": Scenario(_confirmation, _CONFIRMED, _KEY, "install"),
    "revert": Scenario(_revert, _REVERTED, _SUCCESS, "resumed-install"),
    "resumed-revert": Scenario(_resumed_revert, _REVERTED, "zeros", "revert"),
    "install-2": Scenario(_install_2, _INSTALLED, "zeros", "install", _FORMAT_2),
    "resumed-install-2": Scenario(_resumed_install_2, _INSTALLED, _SUCCESS, "install-2", _FORMAT_2),
    "revert-2": Scenario(_revert_2, _REVERTED, _KEY, "resumed-install-2", _FORMAT_2),
    "delta": Scenario(_delta, _INSTALLED, _SUCCESS, "install-2", _PATCHES),
    "rotation": Scenario(_rotation, _CONFIRMED, _OFFSET, "install-2", _ADD_TRUST),
}
SCENARIOS = FORGERIES | GENUINE
