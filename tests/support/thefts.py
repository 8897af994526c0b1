"""The game between a thief of some signing keys and their owner, by the Python model of the gate.

A list of anchors is written as a word: "cQcQ" is a classical key, a post-quantum one, and so on.
"""

import functools
from itertools import combinations, product

from sign_update import api
from sign_update.trust.policy import History
from sign_update.trust.roster import Roster

ORDINARY, HIGHEST = 2 << 56, (1 << 64) - 1
"""Sequence numbers: the owner's next, and the highest that there is."""


@functools.cache
def key(kind, place):
    return api.generate_key({"c": "ed25519", "Q": "ml-dsa-65"}[kind])


def keys(word):
    return [key(kind, place) for place, kind in enumerate(word)]


@functools.cache
def policy(word, threshold=1, hybrid=False):
    return api.Policy(tuple(each.public for each in keys(word)), threshold, hybrid)


def settings(length):
    """The arguments of every policy with that many anchors."""
    for kinds, threshold, hybrid in product(product("cQ", repeat=length), range(1, 5), (0, 1)):
        if "Q" in kinds and threshold <= length and ("c" in kinds or not hybrid):
            yield "".join(kinds), threshold, bool(hybrid)


def subsets(places):
    places = sorted(places)
    return [frozenset(s) for size in range(len(places) + 1) for s in combinations(places, size)]


class Game:
    def __init__(self, *setting):
        self.policy = policy(*setting)
        self.roster = Roster(self.policy)
        self.anchors = frozenset(range(len(self.policy.anchors)))
        self.releases = [
            (signers, revoking)
            for signers in subsets(self.anchors)
            if 1 <= len(signers) <= 4
            for revoking in subsets(self.anchors - signers)
            if self._allowed(signers, revoking)
        ]
        """All that the policy lets pass, as the signers that count and the keys they revoke."""

    def _allowed(self, signers, revoking):
        try:
            return bool(self.roster.tally(signers, revoking))
        except api.PackageError:
            return False

    def by(self, held):
        return [release for release in self.releases if release[0] <= held]

    @staticmethod
    def outcomes(history, releases, sequence):
        """The history after each of the releases that a device would take."""
        for signers, revoking in releases:
            live = history.revoked.isdisjoint(signers | revoking)
            if live and sequence >= history.floor(revoking):
                yield history.after(sequence, signers, revoking)

    def reachable(self, stolen, start=History()):  # noqa: B008
        """Each history that the thief can bring about, with any number of releases."""
        releases, seen, fresh = self.by(stolen), {start}, [start]
        while fresh:
            history = fresh.pop()
            yield history
            for sequence in (ORDINARY, HIGHEST):
                new = set(self.outcomes(history, releases, sequence)) - seen
                seen |= new
                fresh += new

    def owner_recovers(self, stolen, start=History()):  # noqa: B008
        """Whatever the thief did, does a release with an ordinary number revoke all their keys?"""
        releases = self.by(self.anchors - stolen)
        return all(
            any(stolen <= after.revoked for after in self.outcomes(history, releases, ORDINARY))
            for history in self.reachable(stolen, start)
        )
