"""A board's flash and partitions, apart from the devicetree or board.toml that states them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

KIB = 1024

LABELS = {
    "bootloader": "boot_partition",
    "identity": "ets_identity_partition",
    "state": "ets_state_partition",
    "key": "ets_key_partition",
    "primary": "slot0_partition",
    "secondary": "slot1_partition",
}
"""The devicetree's label for each area."""

SECOND_IMAGE = {
    "state1": "ets_state1_partition",
    "primary1": "slot2_partition",
    "secondary1": "slot3_partition",
}
"""The same for the areas that a second image adds."""

EXTERNAL_ADDRESS = 0x1200_0000
"""Where a build record has an external flash. layout.h has the same."""


class MapError(Exception):
    """Why a board cannot have a map, in words for the user."""


@dataclass(frozen=True)
class Partition:
    offset: int
    size: int
    chip: str
    """The devicetree's reference to its flash."""

    @property
    def end(self) -> int:
        return self.offset + self.size

    def overlaps(self, other: "Partition") -> bool:
        return self.chip == other.chip and self.offset < other.end and other.offset < self.end

    def __str__(self) -> str:
        return f"{self.size:#x} bytes at {self.offset:#x}"


@dataclass(frozen=True)
class Flash:
    chip: str
    address: int
    sectors: Sequence[int]
    """The size of each unit of erasing, in order."""

    @property
    def size(self) -> int:
        return sum(self.sectors)


@dataclass(frozen=True, kw_only=True)
class Hardware:
    flash: Flash
    external: Flash | None = None
    """The flash of the secondary slot, if that is another."""
    partitions: Mapping[str, Partition]
    """By label, or by path if it has none."""
    ram: Sequence[range] = ()
    option_words: Mapping[int, int] = field(default_factory=dict)
    lock_debug_words: Mapping[int, int] = field(default_factory=dict)
