"""An update that revokes one added anchor, and gives its place to another."""

from dataclasses import replace

from etslab.host_device import Run
from etslab.power_cuts.rig import Rig, require
from sign_update.keys import PrivateKey, generate_key
from sign_update.package import Package
from sign_update.trust.signing import ReleasePlan


def _kids(*keys: PrivateKey) -> set[bytes]:
    return {key.public.kid[:4] for key in keys}


class RotationRig(Rig):
    def plan(self, old_body: bytes, new_body: bytes) -> tuple[ReleasePlan, ...]:
        old, new, later = super().plan(old_body, new_body)
        leaving, staying, coming = (generate_key("falcon-512") for _ in range(3))
        self._before = _kids(*self.product.signers, leaving, staying)
        self._after = _kids(*self.product.signers, coming, staying)
        self._by_leaving = self.seal(replace(later, signers=[leaving]))
        self._by_coming = self.seal(replace(later, signers=[coming]))
        return (
            replace(old, add=[leaving.public, staying.public]),
            replace(new, add=[coming.public], revoke=[leaving.public.kid]),
            replace(later, signers=[staying]),
        )

    def _anchors(self) -> set[bytes]:
        return {anchor.kid for anchor in self.device.anchors()}

    def runs(self, run: Run, *allowed: Package) -> Package:
        package = super().runs(run, *allowed)
        if package in (self.old, self.new):
            rotated = package is self.new and not self.device.on_trial()
            expected = self._after if rotated else self._before
            require(self._anchors() == expected, f"{run.version} runs with the wrong anchors")
        return package

    def takes_another_update(self) -> None:
        """From each added anchor that is live, and none from the other."""
        rotated = self._anchors() == self._after
        snapshot = self.device.snapshot()
        self.device.upload((self._by_leaving if rotated else self._by_coming).data)
        self.boots(self.old, self.new)
        self.device.upload((self._by_coming if rotated else self._by_leaving).data)
        self.boots(self._by_coming if rotated else self._by_leaving)
        self.device.restore(snapshot)
        super().takes_another_update()
