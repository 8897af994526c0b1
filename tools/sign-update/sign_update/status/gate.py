"""Whether a rollout may go on. Forged news can stop it, but passes only if claims are trusted."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from sign_update.status.evidence import State
from sign_update.status.rollout import Sums

_WHOLE = 10_000


class Decision(NamedTuple):
    verdict: Literal["pass", "wait", "halt"]
    why: str


@dataclass(frozen=True)
class Gate:
    """The limits are in hundredths of a percent of the devices that are offered the release."""

    min_confirmed: int | None
    max_failed: int | None
    trust_claims: bool

    def decide(self, sums: Sums) -> Decision | None:
        """None if there is no limit."""
        if self.min_confirmed is None and self.max_failed is None:
            return None
        offered = sums.offered_kinds.total()
        claimed = sums.offered_kinds[State.CONFIRMED, False]
        confirmed = sums.offered_kinds[State.CONFIRMED, True] + claimed * self.trust_claims
        if not offered:
            return Decision("wait", "no device is offered the release")
        of_offered = f"of {offered:,} offered devices"
        if self.max_failed is not None and sums.failed * _WHOLE > self.max_failed * offered:
            limit = f"{self.max_failed / 100:g}% {of_offered}"
            return Decision("halt", f"{sums.failed:,} reverted or refused, which is over {limit}")
        told = "have confirmed" if self.trust_claims else "have proved a confirmation"
        progress = f"{confirmed:,} {of_offered} {told}"
        if self.min_confirmed is not None and confirmed * _WHOLE < self.min_confirmed * offered:
            hint = f"; {claimed:,} more only claim it" if claimed and not self.trust_claims else ""
            return Decision("wait", f"{progress}, under {self.min_confirmed / 100:g}%{hint}")
        return Decision("pass", f"{progress}, and {sums.failed:,} reverted or refused")
