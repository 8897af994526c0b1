"""Which thefts a list of anchors survives, and how to mend a list that does not.

Anchors go by their place in the list. tests/policy/test_recovery.py holds these rules against a
search of all that a thief can do.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from sign_update.package.envelope import Envelope
from sign_update.trust.policy import History, Policy
from sign_update.trust.roster import Roster


def survives(policy: Policy, stolen: Collection[int], revoked: Collection[int] = ()) -> bool:
    """Whether the other keys can revoke all of `stolen`, whatever the thief installed first."""
    others = set(range(len(policy.anchors))).difference(stolen, revoked)
    if policy.is_quorum(stolen):
        # The thief revokes every key that the gate lets them.
        reach = max(policy.post_quantum(stolen))
        others = {place for place in others if place > reach}
    return policy.is_quorum(others) and max(policy.post_quantum(others)) > max(stolen)


def better_order(
    policy: Policy, everyday: Collection[int], revoked: Collection[int] = ()
) -> list[int]:
    """The everyday keys, and then one set of spares after another, each with its classical keys
    first. If this order does not survive the theft of the everyday keys, none does."""

    def classical_first(places: Iterable[int]) -> list[int]:
        return sorted(places, key=lambda i: (policy.anchors[i].algorithm.post_quantum, i))

    order = [*sorted(revoked), *classical_first(everyday)]
    while rest := [i for i in range(len(policy.anchors)) if i not in order]:
        spares = _first_quorum(policy, rest)
        last = not policy.is_quorum(set(rest) - spares)
        order += classical_first(rest if last else spares)
    return order


def _first_quorum(policy: Policy, places: list[int]) -> set[int]:
    """The earliest keys that can sign a release with none to spare, if there are such."""
    post_quantum = sorted(policy.post_quantum(places))
    classical = [i for i in places if i not in post_quantum] if policy.hybrid else []
    needed = [*post_quantum[:1], *classical[:1]]
    preferred = list(dict.fromkeys([*needed, *places]))
    return set(preferred[: max(policy.threshold, len(needed))])


def lockout_risk(policy: Policy, factory: Envelope, revoked: Collection[int] = ()) -> str | None:
    """Why a theft of the everyday keys could not be undone, and what to change; else None.

    The keys that signed the factory image are taken to be the everyday ones. `revoked` are the
    anchors that are revoked from the start.
    """
    everyday, revoking = Roster(policy, History(revoked=frozenset(revoked))).judge(factory)
    revoked = revoking.union(revoked)
    if survives(policy, everyday, revoked):
        return None

    order = better_order(policy, everyday, revoked)
    better = replace(policy, anchors=[policy.anchors[i] for i in order])
    if survives(better, [order.index(i) for i in everyday], range(len(revoked))):
        cure = f"trust the keys in the order {_names(policy, order)}"
    else:
        cure = f"end the list with {_spares_needed(policy)}"
    return (
        f"these devices could not recover from a theft of {_names(policy, sorted(everyday))}, "
        f"which signed the factory image: {cure}"
    )


def _spares_needed(policy: Policy) -> str:
    count = max(policy.threshold, 1 + policy.hybrid)
    if count == 1:
        return "a spare post-quantum key"
    first = "the first of them classical and " * policy.hybrid
    return f"{count} spare keys, {first}the last post-quantum"


def _names(policy: Policy, places: Iterable[int]) -> str:
    return ", ".join(policy.anchors[i].source for i in places)
