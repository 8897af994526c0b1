"""A self-update, from the old bootloader's gate through stage 0 to the outcome."""

from collections.abc import Callable

from etslab.host_bootloader import bootloader
from etslab.host_device import BOOTLOADER, Run
from etslab.power_cuts.rig import Rig, require
from etslab.power_cuts.scenarios import Scenario
from sign_update.package import Package
from sign_update.trust.signing import ReleasePlan

_SIZE = 700


class BootloaderRig(Rig):
    """`old` is the application throughout. The bootloader goes from 1.0.0 to `new`."""

    flaw: str | None = None
    """What the new bootloader does: "hangs" or "fails"."""

    def plan(self, old_body: bytes, new_body: bytes) -> tuple[ReleasePlan, ...]:
        versions = "1.0.0", "2.0.0", "9.0.0"
        self._bodies = {f"{v}+0": bootloader(self.device.build, v, _SIZE) for v in versions}
        self._factory = self.device.read("bootloader")
        first, new, later = (
            self.product.draft(version, body=body, target=BOOTLOADER)
            for version, body in self._bodies.items()
        )
        self._first = self.seal(first)
        return super().plan(old_body, new_body)[0], new, later

    def field(self) -> None:
        super().field()
        self._replace_with(self._first)
        self._floors = self.floors()

    def _replace_with(self, package: Package) -> None:
        self.device.upload(package.data, target=BOOTLOADER)
        self.boots(self.old)
        require(self._running() == str(package.version), f"{package.version} was not installed")

    def power_on(self, **troubles: int) -> Run:
        new = self._bodies["2.0.0+0"]
        hangs, fails = (new if self.flaw == flaw else None for flaw in ("hangs", "fails"))
        return self.device.power_on(hangs=hangs, fails=fails, **troubles)

    def runs(self, run: Run, *allowed: Package) -> Package:
        whole = (self._factory, *self._bodies.values())
        require(
            all(area.startswith(whole) for area in self.device.started),
            "stage 0 started part of a bootloader",
        )
        return super().runs(run, *allowed)

    def _running(self) -> str:
        """The version in the area, which the application must read too."""
        area, told = self.device.read("bootloader"), self.device.image(BOOTLOADER)
        require(area.startswith(self._bodies.get(told, b"none")), f"{told} is not in place")
        return told

    def concludes(self) -> None:
        """A cut in the new bootloader's one try has it taken back, even if it is good."""
        self.boots(self.old)
        self.boots(self.old)  # a fading record shows here
        self.rests_on(self.old)
        require(self.floors() == self._floors, "the application's floor has changed")
        outcome = self.device.outcome(BOOTLOADER)
        if self._running() == "1.0.0+0":
            require(outcome[0] in ("reverted", "refused"), f"the old one runs after {outcome}")
            return
        require(not self.flaw, "a bootloader that does not work was kept")
        require(outcome == ("installed", "2.0.0+0", "ok"), f"the new one runs after {outcome}")
        self.device.upload(self._first.data, target=BOOTLOADER)
        self.boots(self.old)
        require(self.device.outcome(BOOTLOADER)[2] == "rollback", "the floor has not risen")

    def takes_another_update(self) -> None:
        self._replace_with(self.next)


def _requested(flaw: str | None, *, full_log: bool = False) -> Callable[[BootloaderRig], None]:
    def prepare(rig: BootloaderRig) -> None:
        rig.flaw = flaw
        rig.upload(rig.new)
        if full_log:
            rig.fill_logs()

    return prepare


BOOTLOADER_SCENARIOS = (
    Scenario("self-update", _requested(None), BootloaderRig.concludes),
    Scenario("it hangs", _requested("hangs"), BootloaderRig.concludes),
    Scenario("it fails its test", _requested("fails"), BootloaderRig.concludes),
    Scenario("compact, self-update", _requested(None, full_log=True), BootloaderRig.concludes),
)
