"""Which of a device's images a release is for, and what it needs of the others."""

import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

from sign_update.errors import SignUpdateError
from sign_update.layout.model import MAX_IMAGES
from sign_update.package.version import Version

APPLICATION, BOOTLOADER = 0, 255
MAX_DEPENDENCIES = MAX_IMAGES - 1

_DEPENDENCY = struct.Struct("<I2BHI")
_PAIR = r"\(\s*([0-9]{1,9})\s*,\s*([^()]*?)\s*\)"


class Dependency(NamedTuple):
    image: int
    version: Version
    """The least that will do."""

    def encode(self) -> bytes:
        return _DEPENDENCY.pack(self.image, *self.version)

    @classmethod
    def decode_all(cls, data: bytes) -> tuple["Dependency", ...]:
        if len(data) % _DEPENDENCY.size:
            raise ValueError("not whole dependencies")
        return tuple(cls(image, Version(*rest)) for image, *rest in _DEPENDENCY.iter_unpack(data))

    @classmethod
    def parse_all(cls, text: str) -> tuple["Dependency", ...]:
        """From imgtool's form: "(1, 1.2.0), (2, 3.0.0)"."""
        pairs = re.findall(_PAIR, text)
        if not pairs or re.sub(_PAIR, "", text).replace(",", "").strip():
            raise SignUpdateError(f"{text[:40]!r} is not of the form '(IMAGE,VERSION), ...'")
        return tuple(cls(int(image), Version.parse(version)) for image, version in pairs)


def parse_target(value: int | str) -> int:
    """From an image's number, or "bootloader"."""
    known = {"bootloader": BOOTLOADER, **{str(image): image for image in range(MAX_IMAGES)}}
    if (target := known.get(str(value).strip().lower())) is None:
        raise SignUpdateError(
            f"the target must be 'bootloader' or an image from 0 to {MAX_IMAGES - 1}, "
            f"not {str(value)[:40]!r}"
        )
    return target


def target_name(target: int) -> str:
    names = {APPLICATION: "the application", BOOTLOADER: "the bootloader"}
    return names.get(target, f"image {target}")


def why_not_allowed(dependencies: Sequence[Dependency], target: int) -> str | None:
    """Why a release for that target cannot have these dependencies; None if it can."""
    images = [each.image for each in dependencies]
    if images and target == BOOTLOADER:
        return "a bootloader cannot depend on an image"
    if target in images:
        return f"image {target} cannot depend on itself"
    if len(images) > MAX_DEPENDENCIES or not all(0 <= image < MAX_IMAGES for image in images):
        return f"a release has at most {MAX_DEPENDENCIES} dependencies, on images 0 to 3"
    if images != sorted(set(images)):
        return "a release can depend on each image only once"
    return None


def labelled(version: object, target: int) -> str:
    """A version and what it is for, as in the bootloader's log."""
    if target == APPLICATION:
        return str(version)
    return f"{version} ({'bootloader' if target == BOOTLOADER else f'image {target}'})"
