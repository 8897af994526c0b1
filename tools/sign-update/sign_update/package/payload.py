"""The forms in which a release offers its image: whole, compressed, or as a delta."""

from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

from sign_update.errors import PackageError, SignUpdateError

MAX_PATCHES = 9
MAX_DELTAS = MAX_PATCHES - 1
PATCH_HEADER_SIZE = 32
PATCH_CODING = 1
"""The coding of docs/patch-format.md."""


class Payload(NamedTuple):
    """What a manifest says of one payload."""

    number: int
    """0 for the full payload. Patches count from 1."""
    stored_digest: bytes
    stored_size: int
    """Of its header and itself, as they are in the file."""
    coding: int | None = None
    base_digest: bytes | None = None
    """Of the body that a delta applies to."""

    @property
    def kind(self) -> str:
        return "delta" if self.base_digest else "compressed" if self.number else "full"


@dataclass(frozen=True)
class Patch:
    """A patch that is yet to be encrypted and signed."""

    data: bytes = field(repr=False)
    base_digest: bytes | None = None
    coding: int = PATCH_CODING

    @classmethod
    def make(cls, body: bytes, base: bytes | None, address: int | None) -> "Patch":
        """A delta from the body `base`, or else `body` compressed. It runs at `address`."""
        from sign_update import patch

        data = patch.encode(body, base, address)
        try:
            if apply_patch(data, base, len(body)) == body:
                return cls(data, None if base is None else base_digest(base))
        except PackageError:
            pass
        raise SignUpdateError("the patch does not decode to the firmware: please report this bug")


def base_digest(body: bytes) -> bytes:
    """The name by which a delta knows the firmware that it applies to."""
    return sha256(body).digest()


def apply_patch(data: bytes, base: bytes | None, size: int) -> bytes:
    """The body of `size` bytes that a patch gives."""
    from sign_update import patch

    if size > patch.MAX_SIZE:
        raise PackageError("too-large", f"the patch would give {size:,} bytes of firmware")
    return patch.decode(data, base, size)
