"""What became of an update, for scripts and in words."""

from dataclasses import asdict, dataclass
from enum import StrEnum

from sign_update.package.targets import APPLICATION, labelled


class Outcome(StrEnum):
    PENDING = "pending"
    ON_TRIAL = "on-trial"
    CONFIRMED = "confirmed"
    UNCHANGED = "unchanged"
    REVERTED = "reverted"
    REFUSED = "refused"
    NOT_INSTALLED = "not-installed"
    """Refused or reverted: the device does not say which."""


# The refusals that have a plain cause on the sender's side. Any other is given by name alone.
_CAUSES = {
    "bad-signature": "a signature does not match the package",
    "untrusted-signer": "the device trusts none of its signers",
    "too-few-signatures": "the device wants more signers",
    "wrong-vendor": "it is for another vendor",
    "wrong-class": "it is for another class of device",
    "wrong-recipient": "it is encrypted for another device",
    "not-encrypted": "the device takes only encrypted updates",
    "rollback": "it is older than a release that the device confirmed",
    "too-large": "it does not fit the device's slots",
    "other-image-failed": "another package of the set failed",
    "not-confirmed": "the device restarted before it was confirmed",
}


@dataclass(frozen=True)
class Result:
    """The fields of `upload --json`."""

    outcome: Outcome
    version: str
    """The package's."""
    running: str | None
    """None while the device is in recovery, or lacks this image."""
    error: str | None = None
    """A name from ets/status.h, if the device gave one."""
    target: int = APPLICATION
    """`running` is this target's version."""

    def fields(self) -> dict[str, object]:
        fields = asdict(self)
        if self.target == APPLICATION:
            del fields["target"]
        return fields

    @property
    def failed(self) -> bool:
        return self.outcome in (Outcome.REVERTED, Outcome.REFUSED, Outcome.NOT_INSTALLED)

    def __str__(self) -> str:
        why = f": {self.error}" if self.error else ""
        if self.error in _CAUSES:
            why = f": {_CAUSES[self.error]} ({self.error})"
        now = f"the device runs {self.running}" if self.running else "the device is in recovery"
        if not self.running and self.target != APPLICATION:
            now = "the device has none"
        text = {
            Outcome.PENDING: "is stored, and will be checked and installed at the next reset.",
            Outcome.ON_TRIAL: "is installed and on trial: a reset reverts it unless it is "
            "confirmed, by the firmware or by this command with --confirm.",
            Outcome.CONFIRMED: "is installed and confirmed.",
            Outcome.UNCHANGED: "is already running; nothing was sent.",
            Outcome.REVERTED: f"was reverted{why}; {now}",
            Outcome.REFUSED: f"was refused{why}; {now}",
            Outcome.NOT_INSTALLED: f"was refused or reverted; {now} and gives no reason "
            "(the bootloader's log has it)",
        }
        return f"{labelled(self.version, self.target)} {text[self.outcome]}"
