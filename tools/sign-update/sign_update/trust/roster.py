"""A device's anchors as they stand, and the rules by which releases revoke and add them.

Anchors go by their place. tests/policy holds these rules against the bootloader's own.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from sign_update.algorithms import Algorithm, cose_name
from sign_update.errors import PackageError
from sign_update.keys import PublicKey
from sign_update.package.anchors import TAIL_ALIGNMENT, NewAnchor
from sign_update.package.envelope import Envelope
from sign_update.trust.policy import MAX_ANCHORS, Added, History, Policy, short

# A bank must keep room for a release of the spares: this, and as much for each of its signatures
# as twice the key and a little more.
_RESERVE, _RESERVE_FOR_SIGNATURE = 4096, 64


class Tally(NamedTuple):
    """The anchors whose signatures counted for a release, and the live ones that go with it."""

    signed: frozenset[int] = frozenset()
    revoking: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Roster:
    policy: Policy
    history: History = field(default_factory=History)
    algorithms: Collection[Algorithm] | None = None
    """Those that the bootloader verifies, if that is known."""

    @cached_property
    def live(self) -> dict[int, PublicKey]:
        """By place, from the lowest rank to the highest."""
        keys = {
            i: key for i, key in enumerate(self.policy.anchors) if i not in self.history.revoked
        }
        keys |= {added.place: added.key for added in self.history.added}
        return {place: keys[place] for place in self.history.order if place in keys}

    @cached_property
    def usable(self) -> dict[int, PublicKey]:
        """The live anchors whose signatures the bootloader can verify."""
        return {place: key for place, key in self.live.items() if self._verifies(key.algorithm)}

    @cached_property
    def sponsors(self) -> dict[int, int]:
        """For each added anchor, the one that added it."""
        return {added.place: added.sponsor for added in self.history.added}

    @property
    def root(self) -> int | None:
        return self.authority(self.usable)

    @property
    def post_quantum_algorithms(self) -> set[Algorithm]:
        return {key.algorithm for key in self.live.values() if key.algorithm.post_quantum}

    def authority(self, signed: Collection[int]) -> int | None:
        """The post-quantum anchor of the highest rank among these."""
        ranked = (i for i, key in self.usable.items() if i in signed and key.algorithm.post_quantum)
        return next(reversed(list(ranked)), None)

    def require_root(self, signed: Collection[int]) -> None:
        if self.root is not None and self.root not in signed:
            raise PackageError(
                "not-signed-by-root",
                f"only the last post-quantum key, {self.live[self.root].source}, "
                "can sign a bootloader",
            )

    def account(self, place: int) -> int:
        """The anchor that pays for this one's failed decapsulations."""
        last = max(self.policy.post_quantum(range(len(self.policy.anchors))))
        while self.sponsors.get(place, last) != last:
            place = self.sponsors[place]
        return place

    def places(self, kids: Iterable[bytes]) -> frozenset[int]:
        """Those of the live anchors that have these kids."""
        wanted = set(kids)
        return frozenset(place for place, key in self.live.items() if key.kid in wanted)

    def floor(self, revoking: Collection[int] = ()) -> int:
        """The lowest sequence number allowed to a release that revokes those anchors."""
        return max((self.history.marks[i] for i in self.live if i not in revoking), default=0)

    def judge(self, envelope: Envelope, installed: bool = False) -> Tally:
        """Verify the signatures and apply the policy."""
        verified = self._verify(envelope, installed)
        if not verified:
            raise PackageError("untrusted-signer", self._why_none_counts(envelope))
        return self.tally(verified, self.places(envelope.manifest.revoked))

    def tally(self, verified: frozenset[int], named: frozenset[int]) -> Tally:
        """Apply the policy to the live anchors that validly signed, and those named as revoked."""
        revoking = named
        for place in reversed(self.live):  # A sponsor outranks all that it added.
            if self.sponsors.get(place) in revoking:
                revoking |= {place}
        signed = verified - revoking
        if revoking:
            highest, authority = max(revoking, key=self._rank), self.authority(signed)
            if authority is None or self._rank(highest) > self._rank(authority):
                raise PackageError(
                    "revocation-not-allowed",
                    f"the release revokes {self.live[highest].source}, "
                    "but no post-quantum signer of it comes later in the list of trusted keys",
                )
        if shortfall := self.policy.shortfall([self.live[place] for place in signed]):
            raise PackageError("too-few-signatures", shortfall)
        return Tally(signed, revoking)

    def after(
        self,
        sequence: int,
        tally: Tally,
        adding: Sequence[NewAnchor] = (),
        bank_size: int | None = None,
    ) -> "Roster":
        """The anchors once a release is confirmed. Raises PackageError if it cannot add its own."""
        roster = replace(self, history=self.history.after(sequence, *tally))
        known = {key.kid for key in (*self.policy.anchors, *roster.live.values())}
        new = [anchor for anchor in adding if anchor.kid not in known]
        if not new:
            return roster
        if sequence <= (floor := self.floor(tally.revoking)):
            raise PackageError(
                "rollback",
                f"it adds a signer, so its sequence number, {sequence:#x}, must be above the "
                f"device's floor, {floor:#x}",
            )
        sponsor = self.authority(tally.signed)
        assert sponsor is not None
        for anchor in new:
            roster = roster._with(anchor, sponsor, before=min(tally.signed, key=self._rank))
        if bank_size is not None and (excess := roster._bank_needed() - bank_size) > 0:
            raise PackageError(
                "cannot-add-anchor",
                f"the state area lacks {excess:,} bytes for the added keys: revoke one of them",
            )
        return roster

    def _with(self, anchor: NewAnchor, sponsor: int, before: int) -> "Roster":
        key = anchor.key()
        if key is None or not self._verifies(key.algorithm):
            raise PackageError(
                "cannot-add-anchor",
                f"the bootloader cannot verify the added key {short(anchor.kid)} "
                f"({cose_name(anchor.algorithm)})",
            )
        place = next((i for i in range(MAX_ANCHORS) if i not in self.live), None)
        if place is None:
            raise PackageError(
                "cannot-add-anchor", f"the device already trusts {MAX_ANCHORS} keys: revoke one"
            )
        return replace(self, history=self.history.adding(Added(place, key, sponsor), before))

    def _bank_needed(self) -> int:
        entries = (NewAnchor.of(added.key).size_in_tail for added in self.history.added)
        spares = self.policy.anchors[-max(self.policy.threshold, 1 + self.policy.hybrid) :]
        signatures = (2 * len(key.raw) + _RESERVE_FOR_SIGNATURE for key in spares)
        return TAIL_ALIGNMENT + sum(entries) + _RESERVE + sum(signatures)

    def _rank(self, place: int) -> int:
        return self.history.order.index(place)

    def _verifies(self, algorithm: Algorithm) -> bool:
        return self.algorithms is None or algorithm in self.algorithms

    def _verify(self, envelope: Envelope, installed: bool) -> frozenset[int]:
        places = {key.kid: place for place, key in self.usable.items()}
        verified = set()
        for signature in envelope.signatures:
            if (place := places.get(signature.kid)) is None:
                continue
            key = self.live[place]
            message = envelope.message(key.algorithm.cose, key.kid)
            if signature.algorithm == key.algorithm.cose and key.verify(message, signature.value):
                verified.add(place)
            elif not (installed and place in self.sponsors):  # It may be older than the key.
                fault = "has not been attached yet" if signature.pending else "is not valid"
                raise PackageError("bad-signature", f"the signature of {key.source} {fault}")
        return frozenset(verified)

    def _why_none_counts(self, envelope: Envelope) -> str:
        kids = [signature.kid for signature in envelope.signatures]
        for key in self.live.values():
            if key.kid in kids:
                return f"the bootloader cannot verify its signer, {key.source} ({key.algorithm})"
        for key in self.policy.anchors:
            if key.kid in kids:
                return f"its signer, {key.source}, is revoked"
        return f"no trusted key signed it; its signers' kids start {', '.join(map(short, kids))}"
