"""What a release description says of a product's devices."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from sign_update.cli.description import Description, is_kid
from sign_update.cli.keyring import Keyring
from sign_update.cli.options import typed, warn
from sign_update.cli.slot import Slot
from sign_update.errors import SignUpdateError
from sign_update.image.formats import promised_format
from sign_update.keys import PrivateKey, PublicKey, load_public_key
from sign_update.layout import Layout
from sign_update.package import Package, read_package
from sign_update.package.targets import APPLICATION
from sign_update.package.version import class_id, vendor_id
from sign_update.trust.gate import Gate
from sign_update.trust.policy import History, Policy
from sign_update.trust.target import Target, any_target, targets_of
from sign_update.trust.verification import plain_body

if TYPE_CHECKING:
    from sign_update.areas.build_record import BuildRecord

_T = TypeVar("_T")
_FACTORY_FILES = ("bootloader", "image", "enrol", "fleet")


class MaySkip(Enum):
    """Which checks a command leaves out, with a warning, if it cannot read their files."""

    ANY = auto()
    FACTORY = auto()
    """Those whose files stay at the factory: absent here, or a private device key."""
    NONE = auto()


@dataclass(frozen=True)
class _FleetKids:
    """The kids of a fleet's active devices, read only as far as they are needed."""

    path: str

    def __iter__(self) -> Iterator[bytes]:
        from sign_update.fleet.gathering import read_keys

        return (key.kid for key in read_keys(Path(self.path), ()))


class Product:
    """The devices that `provision` would make from the running command's settings.

    Not every machine has every file that a description names. A check whose file cannot be read
    is refused, unless `may_skip` allows for it. Its setting is then listed in `unchecked`.
    """

    def __init__(
        self,
        keyring: Keyring | None = None,
        slot: Slot | None = None,
        may_skip: MaySkip = MaySkip.ANY,
    ) -> None:
        self._may_skip = may_skip
        self.settings = settings = Description.current()
        self.keyring = keyring or Keyring(
            settings.get("passphrase_file") or (), settings.get("passphrase_env") or ()
        )
        self.slot = slot or Slot.current()
        self.unchecked: list[str] = []
        for name in ("vid", "cid"):
            # Composing it here would change the ids of devices that were made with this spelling.
            if not unicodedata.is_normalized("NFC", settings.get(name) or ""):
                warn(
                    f"'{name}' has accents that are stored apart from their letters, so it names "
                    "another product than the same word does when typed"
                )

    @cached_property
    def policy(self) -> Policy | None:
        return self._policy(self._anchors(self.settings.get("trust") or ()))

    def policy_if_readable(self) -> Policy | None:
        """For signing, which the trusted keys' files are not needed for."""
        self.policy = self._policy(self._optional("trust", self._anchors) or ())
        return self.policy

    def kid(self, name: str) -> bytes:
        """The kid of a signer that is named by it, or by its file."""
        if is_kid(name):
            return bytes.fromhex(name)
        key = self.keyring.public(name)
        key.require_signing_key()
        return key.kid

    @cached_property
    def revoked(self) -> frozenset[int]:
        """The places of the anchors that the file revokes. No option makes them trusted again."""
        names = self.settings.written.get("revoke", ())
        return self.policy.places(map(self.kid, names)) if self.policy else frozenset()

    @cached_property
    def build(self) -> "BuildRecord | None":
        return self._optional("bootloader", _build_record)

    @cached_property
    def bootloader(self) -> "BuildRecord | None":
        """The record of a file that is named: as the board, or else by its setting."""
        board = self.settings.get("board")
        as_board = self.slot.board and board and promised_format(board) and Path(board).is_file()
        return (
            _build_record(board) if as_board and (typed("board") or not self.build) else self.build
        )

    @cached_property
    def layout(self) -> Layout | None:
        """The bootloader knows better than the board, unless an option names the slots."""
        if self.build and not any(map(typed, ["slot_size", "board", "overwrite_only"])):
            return self.build
        return self.slot.board and replace(self.slot.board, overwrite=self.slot.overwrite_only)

    @cached_property
    def targets(self) -> Mapping[int, Target]:
        """The sizes that each takes. A description's slot-size may lower the application's."""
        pair = self.slot.pair
        if not self.layout:
            return any_target(Target(pair.max_package if pair else None, slots=pair))
        targets = targets_of(self.layout)
        limit = self.slot.max_package_in(self.layout.slots)
        return targets | {APPLICATION: replace(targets[APPLICATION], max_size=limit)}

    def target(self, number: int) -> Target:
        return Gate(targets=self.targets).target(number)

    @cached_property
    def images(self) -> Mapping[int, Package]:
        """The factory images, by target."""
        found = self._optional("image", lambda paths: list(map(read_package, paths)))
        return {image.manifest.target: image for image in found or ()}

    def factory_firmware(self, target: int, device_key: PrivateKey | None) -> bytes | None:
        """The body that a new device holds, if the factory images are named and can be opened."""
        if target not in self.images:
            return b"" if self.images else None
        return plain_body(self.images[target], device_key)

    def history(self, target: int = APPLICATION) -> History:
        """A new device's, once it holds the factory image of that target."""
        history = History(revoked=self.revoked)
        if self.policy and (image := self.images.get(target)):
            signed = self.policy.places(signature.kid for signature in image.signatures)
            revoking = self.policy.places(image.manifest.revoked)
            return history.after(image.manifest.sequence, signed, revoking)
        return history

    def devices_keys(self) -> Gate | None:
        """The part of the gate that follows from how the devices are made, if that is stated."""
        if "key_on_device" in self.settings.among("key_on_device", "device_key", "enrol"):
            return Gate(keyed=True)
        if self.settings.get("no_device_key"):
            return Gate(keyed=False)
        return self._keys("device_key", "enrol")

    def releases_keys(self) -> Gate | None:
        """The same from what releases are encrypted for."""
        return self._keys("encrypt", "fleet")

    def lacks(self, device_key: PublicKey) -> bool:
        """Whether releases are known to be encrypted for other keys than this one."""
        releases = self.releases_keys()
        return bool(releases and releases.kids is not None and device_key.kid not in releases.kids)

    def built_keys(self) -> Gate:
        """The same from the bootloader, which tells only whether there is a key."""
        return Gate(keyed=self.build.kem is not None) if self.build else Gate()

    def gate(self, recipients: Gate | None = None) -> Gate:
        """What a device demands of an update. Without `recipients`, of a factory image."""
        vid, cid = self.settings.get("vid"), self.settings.get("cid")
        vendor = vendor_id(vid) if vid else None
        if cid and not vid:
            self._skip(
                "cid", "a class is named within a vendor, and there is no 'vid'", at_factory=True
            )
        gate = replace(
            recipients or Gate(),
            policy=self.policy,
            history=self.history() if recipients else History(revoked=self.revoked),
            vendor_id=vendor,
            class_id=class_id(vendor, cid) if vendor and cid else None,
            targets=self.targets,
            features=self.bootloader.features if self.bootloader else None,
            algorithms=self.bootloader.signatures if self.bootloader else None,
            bank_size=self.layout.bank_size if self.layout else None,
        )
        if not recipients:
            return gate.for_factory()
        targets = {
            number: replace(target, marks=self.history(number).marks) if number else target
            for number, target in self.targets.items()
        }
        return replace(gate, targets=targets)

    def update_gate(self, device_key: PublicKey | None = None) -> Gate:
        """What a device demands of an update. `device_key` is that setting's key, if loaded."""
        if not self.settings.path:
            return self.gate(Gate())
        if device_key and not self.settings.get("no_device_key"):
            return self.gate(Gate(keyed=True, kids=[device_key.kid]))
        made = self.devices_keys()
        if made and (made.kids is not None or not made.keyed):
            return self.gate(made)
        return self.gate(self.releases_keys() or made or self.built_keys())

    def _keys(self, one: str, many: str) -> Gate | None:
        for name in self.settings.among(one, many):
            return Gate(keyed=True, kids=self._optional(name, _one_key if name == one else _fleet))
        return None

    def _anchors(self, names: Iterable[str]) -> list[PublicKey]:
        return [self.keyring.public(name) for name in names]

    def _policy(self, anchors: Sequence[PublicKey]) -> Policy | None:
        threshold, hybrid = self.settings.get("threshold"), self.settings.get("hybrid")
        return Policy(anchors, threshold or 1, bool(hybrid)) if anchors else None

    def _optional(self, name: str, load: Callable[[Any], _T]) -> _T | None:
        value = self.settings.get(name)
        try:
            return load(value) if value else None
        except SignUpdateError as error:
            paths = [value] if isinstance(value, str) else value
            absent = name in _FACTORY_FILES and not all(map(os.path.lexists, paths))
            self._skip(name.replace("_", "-"), str(error), absent or name == "device_key")
            return None

    def _skip(self, setting: str, why: str, at_factory: bool) -> None:
        problem = f"against '{setting}' of {self.settings.path}: {why}"
        if self._may_skip is MaySkip.NONE or (self._may_skip is MaySkip.FACTORY and not at_factory):
            raise SignUpdateError(f"cannot check {problem}")
        self.unchecked.append(setting)
        warn(f"not checked {problem}")


def _fleet(path: str) -> Iterable[bytes]:
    if not Path(path).exists():
        raise SignUpdateError(f"there is no {path}")
    return _FleetKids(path)


def _one_key(path: str) -> Iterable[bytes]:
    return [load_public_key(path).kid]


def _build_record(path: str) -> "BuildRecord":
    from sign_update.areas.build_record import BuildRecord
    from sign_update.image.memory import load_image

    return BuildRecord.find(load_image(path)[0])
