"""Checks the partitions that the two images ended up with, after every overlay."""

from collections.abc import Mapping

from etsmap.model import LABELS, SECOND_IMAGE, MapError, Partition


def check_images(
    bootloader: Mapping[str, Partition], application: Mapping[str, Partition], images: int = 1
) -> None:
    labels = (LABELS | SECOND_IMAGE if images > 1 else LABELS).values()
    for label in labels:
        ours, theirs = bootloader.get(label), application.get(label)
        if ours != theirs:
            raise MapError(
                f"{label} is {ours or 'missing'} in the bootloader, and {theirs or 'missing'} in "
                "the application. Give both images the same partitions"
            )
    areas = {label: bootloader[label] for label in labels if label in bootloader}
    for name, part in [*bootloader.items(), *application.items()]:
        for label, area in areas.items():
            if name != label and part.overlaps(area):
                raise MapError(
                    f"{name} ({part}) overlaps {label} ({area}). A partition of your own must be "
                    "in the bootloader's devicetree too: see sysbuild/mcuboot.overlay"
                )
