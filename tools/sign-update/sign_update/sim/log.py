"""What a bootloader's console says that it did."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

_LINE = re.compile(
    r"etsboot: (?P<event>[a-z ]+?)(?: (?P<version>\d\S*))?"
    r"(?: \((?:image )?(?P<target>\d|bootloader)\))?(?:: (?P<error>\S+))?"
)
_ACTIONS = ("installed", "reverted", "refused")
_APPLICATION = "0"
_USUAL_END_OF_TRIAL = "not-confirmed"
_NOT_TO_BLAME = "other-image-failed"


@dataclass
class Fate:
    """One target's last action, its release's version, and the first error since that action."""

    action: str = "none"
    version: str | None = None
    error: str | None = None


@dataclass
class Summary:
    booted: str | None = None
    """The application's version."""
    action: str = "none"
    """The last one, of any target."""
    targets: dict[str, Fate] = field(default_factory=dict)
    """Those of "0" to "3" and "bootloader" that had an action or an error."""

    @property
    def error(self) -> str | None:
        """Of the targets with the last action, the error that caused the others. Else any."""
        fates = sorted(
            (fate for fate in self.targets.values() if fate.error),
            key=lambda fate: (fate.action != self.action, fate.error == _NOT_TO_BLAME),
        )
        return fates[0].error if fates else None


def read_log(lines: Sequence[str]) -> Summary:
    summary = Summary()
    for line in filter(None, map(_LINE.fullmatch, lines)):
        target = line["target"] or _APPLICATION
        if line["event"] == "booting":
            summary.booted = line["version"]
        elif line["event"] in _ACTIONS:
            summary.action = line["event"]
            summary.targets[target] = Fate(line["event"], line["version"])
        if line["error"] not in (None, _USUAL_END_OF_TRIAL):
            fate = summary.targets.setdefault(target, Fate())
            fate.error = fate.error or line["error"]
    return summary
