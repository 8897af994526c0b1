"""Which signatures count, and which releases are too old: the rules of the bootloader's gate."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sign_update.errors import SignUpdateError
from sign_update.keys import PublicKey
from sign_update.package.envelope import MAX_SIGNATURES

MAX_ANCHORS = 8


class Added(NamedTuple):
    """An anchor that a release added."""

    place: int
    key: PublicKey
    sponsor: int
    """The place of the anchor that added it."""


class History(NamedTuple):
    """What a device remembers of its confirmed releases. Anchors go by their place in the list."""

    marks: tuple[int, ...] = (0,) * MAX_ANCHORS
    """The highest sequence number that each anchor has signed."""
    revoked: frozenset[int] = frozenset()
    """The places whose last anchor is revoked."""
    added: tuple[Added, ...] = ()
    """The live anchors that releases have added, in order of place."""
    order: tuple[int, ...] = tuple(range(MAX_ANCHORS))
    """The places, from the lowest rank to the highest."""

    def after(self, sequence: int, signed: Collection[int], revoked: Collection[int]) -> "History":
        """The history once a release is confirmed."""
        marks = (max(mark, sequence) if i in signed else mark for i, mark in enumerate(self.marks))
        added = tuple(each for each in self.added if each.place not in revoked)
        return History(tuple(marks), self.revoked.union(revoked), added, self.order)

    def adding(self, new: Added, before: int) -> "History":
        """The history with a new anchor, which ranks directly before the one in that place."""
        marks = (0 if i == new.place else mark for i, mark in enumerate(self.marks))
        added = sorted([*self.added, new], key=lambda each: each.place)
        order = [place for place in self.order if place != new.place]
        order.insert(order.index(before), new.place)
        return History(tuple(marks), self.revoked - {new.place}, tuple(added), tuple(order))

    def floor(self, revoking: Collection[int] = ()) -> int:
        """The lowest sequence number allowed to a release that revokes those anchors."""
        gone = self.revoked.union(revoking)
        return max((mark for i, mark in enumerate(self.marks) if i not in gone), default=0)


@dataclass(frozen=True)
class Policy:
    """Trust anchors in order, how many must sign, and whether one must be classical."""

    anchors: Sequence[PublicKey]
    threshold: int = 1
    hybrid: bool = False

    def __post_init__(self) -> None:
        count = len(self.anchors)
        if not 1 <= count <= MAX_ANCHORS:
            raise SignUpdateError(f"{count} keys are trusted, but it must be 1 to {MAX_ANCHORS}")
        require_distinct_signers(self.anchors)
        if not 1 <= self.threshold <= min(count, MAX_SIGNATURES):
            raise SignUpdateError(
                f"a threshold of {self.threshold} cannot be met: {count} keys are trusted, "
                f"and a package holds 1 to {MAX_SIGNATURES} signatures"
            )
        kinds = {anchor.algorithm.post_quantum for anchor in self.anchors}
        if True not in kinds:
            raise SignUpdateError(
                "a post-quantum key must be trusted: a classical signature counts only beside one"
            )
        if self.hybrid and False not in kinds:
            raise SignUpdateError("a hybrid policy needs an ed25519 or ecdsa-p256 key too")

    def places(self, kids: Iterable[bytes]) -> frozenset[int]:
        """Where the keys with these kids are in the list of anchors, if they are."""
        wanted = set(kids)
        return frozenset(i for i, key in enumerate(self.anchors) if key.kid in wanted)

    def is_quorum(self, places: Collection[int]) -> bool:
        """Whether these anchors can sign a release without any others."""
        return self.shortfall([self.anchors[i] for i in places]) is None

    def post_quantum(self, places: Collection[int]) -> set[int]:
        return {i for i in places if self.anchors[i].algorithm.post_quantum}

    def shortfall(self, signers: Sequence[PublicKey]) -> str | None:
        """Why these trusted keys cannot sign a release without any others; None if they can."""
        post_quantum = sum(key.algorithm.post_quantum for key in signers)
        if len(signers) < self.threshold:
            return f"{self.threshold} trusted keys must sign, but only {len(signers)} did"
        if not post_quantum:
            return "no trusted post-quantum key signed it"
        if self.hybrid and len(signers) == post_quantum:
            return "the policy is hybrid, but no trusted classical key signed it"
        return None


def short(kid: bytes) -> str:
    """Enough of a kid for a person to tell keys apart."""
    return kid[:8].hex()


def require_distinct_signers(keys: Sequence[PublicKey]) -> None:
    seen: dict[bytes, PublicKey] = {}
    for key in keys:
        key.require_signing_key()
        if key.kid in seen:
            raise SignUpdateError(f"{seen[key.kid].source} and {key.source} are the same key")
        seen[key.kid] = key
