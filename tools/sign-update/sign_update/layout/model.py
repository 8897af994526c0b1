"""The one model of a layout: where an update goes, how large it may be, and what the core needs."""

from collections.abc import Mapping
from dataclasses import dataclass

from sign_update.layout.trailer import TRAILER_SIZE, Trailer

WRITE_SIZES = (1, 2, 4, 8, 16, 32)
ERASED_VALUES = (0xFF, 0x00)
MIN_SECTOR_SIZE = 512
MAX_IMAGES = 4
IMAGE_AREAS = ("state", "primary", "secondary")
"""The areas that each image has for itself."""
_BANK_OVERHEAD = 160 + 32  # Its header, and the package's.
_SHORTEST_LOG = {1: 8 * 32, 2: 26 * 32}  # By the package's format.


def area_name(area: str, image: int) -> str:
    """The name of one of an image's `IMAGE_AREAS`: "primary" for image 0, "primary1" for 1."""
    return f"{area}{image or ''}"


def tlv_room(max_tlv_area: int, format: int) -> int:
    """What is left of a layout's `max_tlv_area` beside the log that a format needs."""
    return max_tlv_area + _SHORTEST_LOG[1] - _SHORTEST_LOG[format]


@dataclass(frozen=True)
class Extent:
    """A range of flash. Where its sectors differ in size, `sector_size` is the largest."""

    address: int
    size: int
    sector_size: int

    @property
    def end(self) -> int:
        """The first address past the range."""
        return self.address + self.size


@dataclass(frozen=True)
class SlotPair:
    """The slot that an image runs in, and the slot that its updates arrive in."""

    primary: Extent
    secondary: Extent
    overwrite: bool = False
    """Whether an update is copied over the old image. Otherwise the two are swapped."""

    @classmethod
    def of_size(cls, size: int) -> "SlotPair":
        """Slots of which nothing is known but the room from a package's start to their ends."""
        return cls(Extent(0, size, 0), Extent(0, size, 0))

    @property
    def stride(self) -> int:
        """How much a swap moves at a time: the larger of the two slots' sectors."""
        return max(self.primary.sector_size, self.secondary.sector_size)

    @property
    def update_offset(self) -> int:
        """Where an update starts in the secondary slot. A swap needs one stride free before it."""
        return 0 if self.overwrite else self.stride

    @property
    def update_room(self) -> int:
        """The bytes from an update's start to the end of the secondary slot."""
        return self.secondary.size - self.update_offset

    @property
    def max_package(self) -> int:
        """The size of the largest package that can be installed."""
        return min(self.primary.size, self.update_room) - TRAILER_SIZE

    def staging_offset(self, package_size: int) -> int:
        """Where in the secondary slot the result of a patch goes, behind its package."""
        return self.whole_strides(self.update_offset + package_size)

    def staging_room(self, package_size: int) -> int:
        """The bytes there for the result's header and body. The last sector is the trailer's."""
        end = self.secondary.size - max(self.secondary.sector_size, TRAILER_SIZE)
        return max(end - self.staging_offset(package_size), 0)

    def whole_strides(self, size: int) -> int:
        """The room that something of this size takes in the secondary slot."""
        return size + -size % (self.stride or 1)


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A device's flash areas, by name. A `Board` is a layout, and so is a `BuildRecord`."""

    areas: Mapping[str, Extent]
    write_size: int
    erased_value: int
    overwrite: bool = False
    replaceable: Extent | None = None
    """With a stage 0: the part of the bootloader's area that a self-update replaces."""
    mailbox: Extent | None = None
    """With a stage 0: the sector after that."""

    @property
    def images(self) -> int:
        """How many images it has, the application included."""
        return sum(area_name("primary", image) in self.areas for image in range(MAX_IMAGES))

    def of_image(self, image: int) -> "Layout":
        """A layout whose only state area and slots are those of that image."""
        return Layout(
            areas={area: self.areas[area_name(area, image)] for area in IMAGE_AREAS},
            write_size=self.write_size,
            erased_value=self.erased_value,
            overwrite=self.overwrite,
        )

    @property
    def slots(self) -> SlotPair:
        return SlotPair(self.areas["primary"], self.areas["secondary"], self.overwrite)

    @property
    def update_offset(self) -> int:
        return self.slots.update_offset

    @property
    def max_package(self) -> int:
        return self.slots.max_package

    @property
    def bank_size(self) -> int:
        """The size of each of a state area's two banks."""
        return self.areas["state"].size // 2

    @property
    def max_tlv_area(self) -> int:
        """The size of format 1's largest TLV area. An install keeps a copy in a state bank."""
        return self.bank_size - _BANK_OVERHEAD - _SHORTEST_LOG[1]

    def trailer(self, slot: str) -> Trailer:
        """The addresses of the trailer's fields in the slot of that name."""
        return Trailer.ending_at(self.areas[slot].end, self.write_size)

    def check(self) -> None:
        """Raise ValueError, with the reason, for a layout that the bootloader cannot serve."""
        if self.write_size not in WRITE_SIZES:
            raise ValueError("flash.write_size must be 1, 2, 4, 8, 16 or 32")
        if self.erased_value not in ERASED_VALUES:
            raise ValueError("flash.erased_value must be 0xff or 0x00")
        for image in range(self.images):
            self._check_image(image)

    def _check_image(self, image: int) -> None:
        state_name, _, secondary_name = names = [area_name(area, image) for area in IMAGE_AREAS]
        for name in names:
            area = self.areas[name]
            if area.sector_size.bit_count() != 1 or area.sector_size < MIN_SECTOR_SIZE:
                raise ValueError(
                    f"the sectors of areas.{name} must be a power of two, "
                    f"of at least {MIN_SECTOR_SIZE} bytes"
                )
            if not area.size or area.size % area.sector_size:
                raise ValueError(f"areas.{name} must start and end on a sector boundary")
        state = self.areas[state_name]
        if state.size % (2 * state.sector_size):
            raise ValueError(
                f"areas.{state_name} needs an even number of sectors, for its two banks"
            )
        if state.size != self.areas["state"].size:
            raise ValueError(f"areas.{state_name} must have the size of areas.state")
        if self.of_image(image).slots.update_room <= 0:
            raise ValueError(
                f"a swap needs areas.{secondary_name} to be larger than either slot's sectors"
            )
