"""Whether a device's images suit one another."""

from collections.abc import Collection, Sequence

from sign_update.errors import PackageError
from sign_update.package import Package
from sign_update.package.targets import target_name


def check_dependencies(
    new: Sequence[Package], staying: Sequence[Package] = (), disowned: Collection[int] = ()
) -> None:
    """Check new images against one another, and against those that stay.

    The signers of the `disowned` targets are about to be revoked, so those meet no dependency.
    """
    images = {each.manifest.target: each for each in (*staying, *new)}
    changing = {each.manifest.target for each in new}
    for target, image in sorted(images.items()):
        if target in changing and target in disowned:
            message = f"this update revokes the signers of its own {target_name(target)}"
            raise PackageError("untrusted-signer", message)
        for needed in image.manifest.dependencies:
            if target not in changing and (needed.image not in changing or target in disowned):
                continue
            other = images.get(needed.image)
            if other is None:
                found = "the device has no valid one"
            elif needed.image in disowned:
                found = "the signers of that are revoked with this update"
            elif other.version < needed.version:
                found = f"the device would have {other.version}"
            else:
                continue
            raise PackageError(
                "unmet-dependency",
                f"{target_name(target)} in version {image.version} needs "
                f"{target_name(needed.image)} in version {needed.version} or later, but {found}",
            )
