"""One row of the campaign."""

from dataclasses import dataclass
from typing import Literal

from etslab.host_device import Flash


@dataclass(frozen=True)
class Case:
    flash: Flash
    old_size: int | None
    new_size: int | None
    """Of the body. None is the largest that fits, which shares a sector with the trailer."""
    mode: str = "swap"
    kem: str = "ml-kem-768"
    second_cuts: int | None = None
    """How many operations of each recovery are cut: a seeded sample, or None for all."""
    payload: Literal["format 1", "full", "delta", "compressed"] = "format 1"
    subject: Literal["image", "hostile", "rotation", "bootloader", "set", "first set"] = "image"
    rounds: int = 2
    """How often the whole is run. Each round tears the same operations in other ways."""
