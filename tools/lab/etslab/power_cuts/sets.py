"""Several images, whose new versions cannot run with the old."""

from dataclasses import replace

from etslab.host_device import Run
from etslab.power_cuts.rig import Rig, require
from etslab.product import edited, firmware
from sign_update.package import Package
from sign_update.package.targets import Dependency
from sign_update.trust.signing import ReleasePlan

_SIZE = 700


class SetRig(Rig):
    """`old` and `new` are the application's. In a "first set" the last image has no predecessor."""

    def plan(self, old_body: bytes, new_body: bytes) -> tuple[ReleasePlan, ...]:
        old, new, later = super().plan(old_body, new_body)
        self._old: dict[int, Package] = {}
        self._new: dict[int, Package] = {}
        self._last = self.device.flash.images - 1
        for image in range(1, self._last + 1):
            base = firmware(_SIZE, image)
            if (image, self.case.subject) != (self._last, "first set"):
                self._old[image] = self.seal(self.product.draft("1.0.0", body=base, target=image))
            release = self.product.draft("2.0.0", body=edited(base), target=image, needs={0: "2"})
            self._new[image] = self.seal_as_payload(release, base)
            self._spoiled = self.seal_as_payload(release, base, spoiled=True)
        return old, replace(new, dependencies=[Dependency(1, new.version)]), later

    def field(self) -> None:
        for image, package in self._old.items():
            self.device.upload(package.data, target=image)
        super().field()

    def upload(self, package: Package, *, permanent: bool = False, forged: bool = False) -> None:
        """The last image is the one that is forged, or has the bad patch."""
        super().upload(self.new, permanent=permanent)
        for image, each in self._new.items():
            last = image == self._last
            data = (self._spoiled if last and package is self.bad_patch else each).data
            self.device.upload(data[:-1] + bytes([data[-1] ^ (forged and last)]), target=image)

    def runs(self, run: Run, *allowed: Package) -> Package:
        application = super().runs(run, *allowed)
        if application is not self.next:
            others = self._new if application is self.new else self._old
            for image in self._new:
                found, package = self.device.image(image), others.get(image)
                if package is None:
                    require(not found[0].isdigit(), f"image {image} outlived its revert")
                else:
                    matches = found == run.version and self.holds(package)
                    require(matches, f"{run.version} runs with image {image} at {found}")
        return application

    def refuses_old(self) -> None:
        super().refuses_old()
        floors = self.floors()
        require(min(floors) == self.new.manifest.sequence, f"the floors are {floors}")
