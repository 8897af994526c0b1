"""One package of an update, and what a device's answers say of it."""

from collections.abc import Sequence

from sign_update.package import Package
from sign_update.package.targets import APPLICATION, BOOTLOADER, labelled
from sign_update.smp.outcome import Outcome, Result
from sign_update.smp.server import Slots, Status


class Member:
    def __init__(self, package: Package) -> None:
        self.package = package
        self.target = package.manifest.target
        self.image = APPLICATION if self.target == BOOTLOADER else self.target
        """Whose secondary slot takes it."""
        self.version = str(package.version)
        self.name = labelled(self.version, self.target)
        self.digest = package.image_digest  # by which SMP tells images apart

    def is_running(self, slots: Sequence[Slots]) -> bool:
        running = slots[self.image].running
        return running is not None and running.digest == self.digest

    def running_version(self, slots: Sequence[Slots], status: Status | None) -> str | None:
        if self.target == BOOTLOADER:
            return status.bootloader if status else None
        running = slots[self.image].running
        return running.version if running else None

    def is_on_trial(self, slots: Sequence[Slots], status: Status | None) -> bool:
        running = slots[self.image].running
        if running is None or running.confirmed:
            return False
        # Confirming a set marks only its first image, until the next boot.
        return self.target == APPLICATION or status is None or status.trial

    def result(self, outcome: Outcome, running: str | None, error: str | None = None) -> Result:
        return Result(outcome, self.version, running, error, self.target)

    def failure(self, status: Status | None, running: str | None) -> Result:
        """Why it is not running, if the status is about this update."""
        if (
            status
            and status.action in (Outcome.REFUSED, Outcome.REVERTED)
            and status.version == self.version
            and status.error != "bad-backup"  # That refuses a revert, and the update stays.
        ):
            return self.result(Outcome(status.action), running, status.error)
        return self.result(Outcome.NOT_INSTALLED, running)

    def state(self, slots: Sequence[Slots], status: Status | None, *, on_trial: bool) -> Result:
        """Once the bootloader has seen it. `on_trial` is about the whole set."""
        running = self.running_version(slots, status)
        failure = self.failure(status, running)
        if self.target == BOOTLOADER:  # Its trial was over before the application ran.
            kept = status and (status.action, status.version) == ("installed", self.version)
            return self.result(Outcome.CONFIRMED, running) if kept else failure
        # Recovery can send the image that is running, so the digest alone proves no install.
        if not self.is_running(slots) or failure.outcome == Outcome.REFUSED:
            return failure
        return self.result(Outcome.ON_TRIAL if on_trial else Outcome.CONFIRMED, running)
