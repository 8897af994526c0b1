"""The failed decapsulations that a device still allows each anchor."""

from dataclasses import dataclass
from hashlib import sha3_256, sha256

from sign_update.errors import PackageError
from sign_update.package import Package
from sign_update.trust.policy import MAX_ANCHORS
from sign_update.trust.roster import Roster


@dataclass(frozen=True)
class Budget:
    allowed: int = 0
    """For each account. 0 allows any number."""
    spent: tuple[int, ...] = (0,) * MAX_ANCHORS
    spent_by_added: int = 0
    """By all added anchors that ever had an account."""
    attempts: frozenset[bytes] = frozenset()
    """The digests of those that are paid for, and so may be repeated."""

    def left(self, roster: Roster, place: int) -> int | None:
        """What the releases of an anchor may still spend. None for any number."""
        if not self.allowed:
            return None
        account = roster.account(place)
        left = self.allowed - self.spent[account]
        if account in roster.sponsors:
            left = min(left, MAX_ANCHORS * self.allowed - self.spent_by_added)
        return max(left, 0)

    def check(self, roster: Roster, authority: int, package: Package) -> None:
        if not (recipient := package.recipient) or self.left(roster, authority) != 0:
            return
        parts = [package.format.to_bytes(4, "little"), recipient.wrapped_key]
        parts.append(sha3_256(recipient.ciphertext).digest())
        if sha256(b"".join(parts)).digest() not in self.attempts:
            raise PackageError(
                "budget-spent",
                f"too many releases of {roster.live[authority].source} have failed to decrypt, as "
                "a thief's would: revoke it with a later key",
            )
