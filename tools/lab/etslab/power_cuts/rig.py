"""A device with one image, its update, and the checks that every scenario shares."""

import random
import struct
from dataclasses import replace
from hashlib import shake_256
from itertools import groupby

from etslab.host_device import HostDevice, Run
from etslab.power_cuts.case import Case
from etslab.product import PLAIN_MARK, edited, firmware
from sign_update.layout import area_name
from sign_update.package import Package, cipher
from sign_update.package.payload import Patch
from sign_update.trust.signing import ReleasePlan

_RECORD_SIZE = 32
_BANK_HEADER_SIZE = 160


class DefectError(Exception):
    """The device did something that it must never do."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise DefectError(otherwise)


class Rig:
    """Brings a new device to rest on `old`. `new` is the update that is cut."""

    def __init__(self, device: HostDevice, case: Case) -> None:
        self.device, self.product, self.case = device, device.product, case
        self._installed: dict[int, bytes] = {}  # by id(), since hashing a package is slow
        self.secrets: list[bytes] = []
        self.faded = False
        self._sealed: list[tuple[Package, list[bytes]]] = []

        old_body = firmware(self._size(case.old_size), "old")
        size = self._size(case.new_size)
        new_body = firmware(size, "new")
        if case.payload == "delta":
            new_body = (edited(old_body) + new_body)[:size]
        old, new, later = self.plan(old_body, new_body)
        self.old, self.next = self.seal(old), self.seal(later)
        self.new = self.seal_as_payload(new, old_body)
        self.bad_patch = self.seal_as_payload(new, old_body, spoiled=True)
        self.field()

    def _size(self, size: int | None) -> int:
        return size or self.device.build.max_package - (self.product.update("1", 300).size - 300)

    def plan(self, old_body: bytes, new_body: bytes) -> tuple[ReleasePlan, ...]:
        """The old release, the new one, and a later one."""
        draft = self.product.draft
        return draft("1.0.0", body=old_body), draft("2.0.0", body=new_body), draft("9.0.0", 100)

    def field(self) -> None:
        self.device.upload(self.old.data, permanent=True)
        self.boots(self.old)

    def seal(self, release: ReleasePlan) -> Package:
        """Its package, whose secrets are looked for from now on."""
        package = self.product.seal(release)
        body = release.firmware.body
        self._installed[id(package)] = package.image_header + body + package.tlv_area
        secrets = self.product.secrets(package)
        self._sealed.append((package, secrets[1:3]))
        self.secrets += secrets + [patch.data[16:32] for patch in release.patches if secrets]
        return package

    def seal_as_payload(self, release: ReleasePlan, base: bytes, spoiled: bool = False) -> Package:
        """With the case's payload. A spoiled patch gives an image with another last byte."""
        if self.case.payload in ("delta", "compressed"):
            body = release.firmware.body
            body = body[:-1] + bytes([body[-1] ^ spoiled])
            patch = Patch.make(body, base if self.case.payload == "delta" else None, None)
            release = replace(release, patches=[patch], full=False)
        return self.seal(release)

    def upload(self, package: Package, *, permanent: bool = False, forged: bool = False) -> None:
        """Of `new` or `bad_patch`."""
        data = package.data
        self.device.upload(data[:-1] + bytes([data[-1] ^ forged]), permanent=permanent)

    def power_on(self, **troubles: int) -> Run:
        return self.device.power_on(hangs=None, fails=None, **troubles)

    def cut(self, operation: int, chance: random.Random, *, first: bool) -> str:
        """Cut the power in that operation of a boot, and say how."""
        fade = first and chance.random() < 0.15
        self.faded = fade if first else self.faded
        seed = chance.getrandbits(32)
        run = self.power_on(cut_at=operation, seed=seed, fade=fade)
        assert run.status == "power-cut", run
        return f"seed {seed}, fade {fade}"

    def runs(self, run: Run, *allowed: Package) -> Package:
        """Require that the boot ended in one of these images, whole."""
        package = next((each for each in allowed if str(each.version) == run.version), None)
        if run.status != "ok" or package is None:
            raise DefectError(f"{run.status}, version {run.version}: {run.log}")
        require(self.holds(package), f"{run.version} is not whole")
        return package

    def holds(self, package: Package) -> bool:
        image, slot = self._installed[id(package)], area_name("primary", package.manifest.target)
        return self.device.read(slot, 0, len(image)) == image

    def boots(self, *allowed: Package) -> Run:
        """Boot with no trouble, and require one of these images."""
        run = self.power_on()
        self.runs(run, *allowed)
        return run

    def rests_on(self, package: Package) -> None:
        busy = self.boots(package).operations or self.device.on_trial()
        require(not busy, "the device has not come to rest")
        budget = self.device.build.features >> 24 or 255
        spent = any(anchor.failures_left != budget for anchor in self.device.anchors())
        require(not spent, "the budget was charged")

    def floors(self) -> list[int]:
        """Each image's."""
        states = map(self.device.stored_state, range(self.device.flash.images))
        return [max(state.numbers[2:], default=0) for state in states]

    def refuses_old(self) -> None:
        """The floor has risen: the old image does not boot, even from the primary slot."""
        snapshot = self.device.snapshot()
        self.device.erase("secondary")
        self.device.write("primary", 0, self._installed[id(self.old)])
        require(self.power_on().status == "rollback", "the floor has not risen")
        self.device.restore(snapshot)

    def takes_another_update(self) -> None:
        self.device.upload(self.next.data)
        self.boots(self.next)

    def _banks(self) -> list[tuple[str, int]]:
        areas = [area_name("state", image) for image in range(self.device.flash.images)]
        return [(area, bank) for area in areas for bank in (0, self.device.flash.bank)]

    def backup_keys(self) -> list[bytes]:
        """The key that each journal would have with each package."""
        keys = []
        headers = (self.device.read(area, bank, _BANK_HEADER_SIZE) for area, bank in self._banks())
        journals = {
            (each[104:136], each[136:152]) for each in headers if len(set(each[136:152])) > 1
        }
        for old_digest, nonce in journals:
            for package, (k, secret) in self._sealed:
                if package.format == 1:
                    message = b"etsboot backup" + secret + nonce + b"\0" + old_digest
                    keys.append(shake_256(message).digest(32))
                else:
                    new_digest = package.manifest.image_digest
                    keys.append(cipher.install_key(k, nonce, old_digest, new_digest))
        return keys

    def leaks(self) -> bool:
        """Is a secret anywhere in flash, or plain firmware outside the primary slots?"""
        device = self.device
        if self.product.device_key is None:
            return False
        written = [area for area in device.areas if area not in ("identity", "key")]
        open_areas = [area for area in written if not area.startswith("primary")]
        return device.holds(PLAIN_MARK, *open_areas) or any(
            device.holds(secret, *written) for secret in self.secrets + self.backup_keys()
        )

    def fill_logs(self) -> None:
        """Use up each live bank with torn records, so that the next record compacts the state."""
        device = self.device
        blank = bytes([device.flash.erased_value]) * _RECORD_SIZE

        def generation(place: tuple[str, int]) -> int:
            magic, _, number = struct.unpack("<4sII", device.read(*place, 12))
            return int(number) if magic == b"ETSS" else 0

        for _, banks in groupby(self._banks(), key=lambda place: place[0]):
            area, bank = max(banks, key=generation)
            end = bank + device.flash.bank
            places = range(bank + _BANK_HEADER_SIZE, end, _RECORD_SIZE)
            runs = groupby(places, key=lambda at: device.read(area, at, _RECORD_SIZE) == blank)
            free = max((list(run) for is_blank, run in runs if is_blank), key=len, default=[])
            has_tail = bool(free) and free[-1] != places[-1]  # which starts with a blank record
            for at in free[: len(free) - has_tail]:
                device.write(area, at, b"\x55" * _RECORD_SIZE)
