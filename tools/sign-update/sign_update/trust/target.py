"""What a device demands of a package for one of its images, or for its bootloader."""

from dataclasses import dataclass, field

from sign_update.errors import PackageError
from sign_update.layout.model import MAX_IMAGES, Layout, SlotPair, tlv_room
from sign_update.package import Package
from sign_update.package.targets import BOOTLOADER


@dataclass(frozen=True)
class Target:
    """What is None is not checked."""

    max_size: int | None = None
    max_tlv_area: int | None = None
    """What the state area has room for. The factory image is not held to it."""
    slots: SlotPair | None = None
    """Where a patch and its result must fit together."""
    replaceable: int | None = None
    """For the bootloader: the size of its area."""
    base: bytes | None = field(default=None, repr=False)
    """The body of the firmware that the device runs; empty if it has none."""
    marks: tuple[int, ...] | None = None
    """The anchors' marks for this image, if they are not the application's."""
    floor: int = 0
    """The bootloader's, which belongs to no anchor."""
    one_of_several: bool = False
    """With several images, even an install of format 1 needs the longer log."""

    @property
    def limits(self) -> tuple[int | None, int | None, SlotPair | None, int | None]:
        """The first four fields, as a `ReleasePlan` and `check_fit` take them."""
        return self.max_size, self.max_tlv_area, self.slots, self.replaceable

    def check_size(self, package: Package) -> None:
        if self.max_size is not None and package.size > self.max_size:
            raise PackageError(
                "too-large",
                f"the package has {package.size:,} bytes, and at most {self.max_size:,} fit",
            )

    def check_staging(self, package: Package) -> None:
        """Check that there is room for all that the device makes from the package."""
        if package.number:
            self._check_result(package)
        if self.replaceable is not None and self.slots:
            self._check_copies(package, self.replaceable, self.slots)

    @staticmethod
    def _check_copies(package: Package, area: int, slots: SlotPair) -> None:
        """Stage 0 takes the new bootloader, and perhaps the old one, from behind the package."""
        manifest = package.manifest
        if (size := manifest.size - manifest.header_size) > area:
            raise PackageError(
                "too-large", f"the bootloader has {size:,} bytes, and at most {area:,} fit"
            )
        staged = slots.whole_strides(manifest.size) if package.number else 0
        excess = staged + 2 * slots.whole_strides(area) - slots.staging_room(package.size)
        if excess > 0:
            raise PackageError(
                "too-large",
                f"the secondary slot lacks {excess:,} bytes to hold the package together with "
                "the new and the old bootloader",
            )

    def _check_result(self, package: Package) -> None:
        """A patch's result must fit both beside the patch and as installed."""
        image = package.manifest.size
        installed = image + len(package.tlv_area)
        if self.max_size is not None and installed > self.max_size:
            raise PackageError(
                "too-large",
                f"the image has {installed:,} bytes as installed, "
                f"and at most {max(self.max_size, 0):,} fit",
            )
        if self.slots and image > (room := self.slots.staging_room(package.size)):
            raise PackageError(
                "too-large",
                f"the {package.payload.kind} package and its result do not fit the secondary slot "
                f"together: its {package.size:,} bytes leave {room:,}, and the image has {image:,}",
            )

    def check_tlv_area(self, package: Package) -> None:
        if self.max_tlv_area is None:
            return
        size = len(package.tlv_area)
        room = tlv_room(self.max_tlv_area, 2 if self.one_of_several else package.format)
        if size > room:
            raise PackageError(
                "too-large",
                f"its signatures and keys take {size:,} bytes, and the device's state area has "
                f"room for {room:,}: use fewer or smaller signatures",
            )


def any_target(target: Target) -> dict[int, Target]:
    """The targets of a device whose layout is not known."""
    return dict.fromkeys([*range(MAX_IMAGES), BOOTLOADER], target)


def targets_of(layout: Layout) -> dict[int, Target]:
    """The targets of a new device with that layout."""
    targets = {}
    for image in range(layout.images):
        own = layout.of_image(image)
        targets[image] = Target(
            own.max_package, own.max_tlv_area, own.slots, one_of_several=layout.images > 1
        )
    if layout.replaceable:  # It travels in the application's slot, and has no journal.
        area = layout.replaceable.size
        targets[BOOTLOADER] = Target(layout.max_package, None, layout.slots, area, base=b"")
    return targets
