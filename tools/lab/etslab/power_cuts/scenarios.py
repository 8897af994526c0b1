"""The situations that are cut, and what must hold after each."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import shake_256

from etslab.host_device import HostDevice, Run
from etslab.product import PLAIN_MARK
from sign_update.package import Package

_RECORD_SIZE = 32


class DefectError(Exception):
    """The device did something that it must never do."""


class Rig:
    """A device on `old`, the update `new`, and the checks that every scenario shares."""

    def __init__(self, device: HostDevice, old: Package, new: Package) -> None:
        self.device, self.old, self.new = device, old, new
        self.next = device.product.update("9.0.0", 100)
        self._installed = {
            str(p.version): device.product.installed(p) for p in (old, new, self.next)
        }
        self._secrets = [*device.product.secrets(old), *device.product.secrets(new)]

    def boots(self, *allowed: Package) -> Run:
        """Boot with no trouble, and require one of these images, whole."""
        run = self.device.boot()
        if run.status != "ok" or run.version not in [str(p.version) for p in allowed]:
            raise DefectError(f"{run.status}, version {run.version}: {run.log}")
        image = self._installed[run.version]
        if self.device.read("primary", 0, len(image)) != image:
            raise DefectError(f"{run.version} is not whole")
        return run

    def rests_on(self, package: Package) -> None:
        if self.boots(package).operations or self.device.on_trial():
            raise DefectError("the device has not come to rest")

    def refuses_old(self) -> None:
        """The floor has risen: the old image does not boot, even from the primary slot."""
        snapshot = self.device.snapshot()
        self.device.erase("secondary")
        self.device.write("primary", 0, self._installed[str(self.old.version)])
        if self.device.boot().status != "rollback":
            raise DefectError("the floor has not risen")
        self.device.restore(snapshot)

    def takes_another_update(self) -> None:
        self.device.upload(self.next.data)
        self.boots(self.next)

    def leaks(self) -> bool:
        """Is a secret anywhere in flash, or plain firmware outside the primary slot?"""
        device = self.device
        if device.product.device_key is None:
            return False
        state = device.read("state", 0, 160) + device.read("state", device.flash.bank, 160)
        backup_keys = [
            shake_256(b"etsboot backup" + secret + h[136:152] + b"\0" + h[104:136]).digest(32)
            for secret in self._secrets[2::4]
            for h in (state[:160], state[160:])
        ]
        return device.holds(PLAIN_MARK, "state", "secondary") or any(
            device.holds(secret, "state", "primary", "secondary")
            for secret in self._secrets + backup_keys
        )

    def fill_log(self) -> None:
        """Use up the live bank with torn records, so that the next record compacts the state."""
        device = self.device

        def generation(bank: int) -> int:
            magic, _, number = struct.unpack("<4sII", device.read("state", bank, 12))
            return int(number) if magic == b"ETSS" else 0

        bank = max(0, device.flash.bank, key=generation)
        used = len(device.read("state", bank, device.flash.bank).rstrip(_erased(device)))
        used += -used % _RECORD_SIZE
        device.write("state", bank + used, b"\x55" * (device.flash.bank - used))


def _erased(device: HostDevice) -> bytes:
    return bytes([device.flash.erased_value])


@dataclass(frozen=True)
class Scenario:
    name: str
    prepare: Callable[[Rig], None]
    """Leaves the device just before the boot that is cut."""
    check: Callable[[Rig], None]
    """Runs after the last cut."""
    needs_backup: bool = False


def _trial_requested(rig: Rig) -> None:
    rig.device.upload(rig.new.data)


def _permanent_requested(rig: Rig) -> None:
    rig.device.upload(rig.new.data, permanent=True)


def _on_trial(rig: Rig) -> None:
    _trial_requested(rig)
    rig.boots(rig.new)


def _confirmed(rig: Rig) -> None:
    _on_trial(rig)
    rig.device.confirm()


def _forgery_requested(rig: Rig) -> None:
    rig.device.upload(rig.new.data[:-1])


def _primary_erased(rig: Rig) -> None:
    rig.device.erase("primary")
    rig.device.store(rig.new.data)


def _with_full_log(prepare: Callable[[Rig], None]) -> Callable[[Rig], None]:
    def both(rig: Rig) -> None:
        prepare(rig)
        rig.fill_log()

    return both


def _tried_then_reverted(rig: Rig) -> None:
    # If the cut let the last record through, the trial has begun, and this boot ends it.
    rig.boots(rig.new, rig.old)
    rig.boots(rig.old)
    rig.rests_on(rig.old)


def _new_for_good(rig: Rig) -> None:
    rig.boots(rig.new)
    rig.boots(rig.new)  # a fading record is written again here
    rig.rests_on(rig.new)
    rig.refuses_old()


def _old_for_good(rig: Rig) -> None:
    rig.boots(rig.old)
    rig.boots(rig.old)
    rig.rests_on(rig.old)


SCENARIOS = (
    Scenario("trial", _trial_requested, _tried_then_reverted, needs_backup=True),
    Scenario("permanent", _permanent_requested, _new_for_good),
    Scenario("confirm", _confirmed, _new_for_good, needs_backup=True),
    Scenario("revert", _on_trial, _old_for_good, needs_backup=True),
    Scenario("refusal", _forgery_requested, _old_for_good),
    Scenario("empty primary", _primary_erased, _new_for_good),
    Scenario("compact, confirm", _with_full_log(_confirmed), _new_for_good, needs_backup=True),
    Scenario("compact, revert", _with_full_log(_on_trial), _old_for_good, needs_backup=True),
    Scenario("compact, refusal", _with_full_log(_forgery_requested), _old_for_good),
)
