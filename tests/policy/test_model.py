"""The model that test_recovery.py searches is the C gate's rule: both judge the same releases."""

import functools
import random
from collections import Counter
from dataclasses import dataclass, replace

from etslab.build import build
from etslab.host_device import PROJECT, Flash, HostDevice
from etslab.product import CLASS, VENDOR, KeyedProduct
from sign_update import api
from sign_update.trust.policy import History
from sign_update.trust.recovery import survives
from sign_update.trust.roster import Roster
from support import thefts

VERSIONS = ["1", "2", "3", "255.255.65535+4294967295"]


@dataclass(frozen=True)
class AnyPolicy(KeyedProduct):
    hybrid: bool = False

    @property
    def identity(self):
        identity = super().identity
        return replace(identity, policy=replace(identity.policy, hybrid=self.hybrid))


class ModelledDevice(HostDevice):
    """Holds each verdict of the gate against the model's."""

    def __init__(self, word, threshold, hybrid, factory_signers):
        product = AnyPolicy(thefts.keys(word), None, threshold, hybrid)
        factory = product.draft("1", 16, by=sorted(factory_signers)).package()
        folder = build(PROJECT, "host", signature="ml-dsa-65,ed25519", kem="none")
        super().__init__(product, factory, Flash(), program=folder / "host-device")
        self.policy = product.identity.policy
        self.history = History().after(1 << 56, factory_signers, ())

    def _foretell(self, version, signers, revoking):
        signers, revoking = signers - self.history.revoked, revoking - self.history.revoked
        sequence = api.Version.parse(version).sequence()
        if not signers:
            return "untrusted-signer"
        try:
            tally = Roster(self.policy).tally(signers, revoking)
        except api.PackageError as error:
            return error.name
        if sequence < self.history.floor(revoking):
            return "rollback"
        self.history = self.history.after(sequence, *tally)
        return "ok"

    def offer(self, version, signers, revoking):
        keys = self.product.signers
        package = signed(version, [keys[i] for i in signers], [keys[i].public for i in revoking])
        self.upload(package.data, permanent=True)
        assert self.boot().status == "ok"
        verdict = self.outcome()[2]
        assert verdict == self._foretell(version, signers, revoking), (signers, revoking)
        return verdict


def signed(version, signers, revoke):
    """Also what `sign` would refuse to make: a stranger signs first, and is then struck out."""
    names = {"vid": VENDOR, "cid": CLASS}
    package = api.sign(b"firmware", [thefts.key("Q", -1)], version=version, revoke=revoke, **names)
    package = replace(package, envelope=replace(package.envelope, signatures=()))
    return functools.reduce(api.cosign, signers, package)


def some_policy(draw):
    """A policy of up to 8 anchors, and all the sets of them that can sign a release."""
    setting = draw.choice(list(thefts.settings(draw.randint(2, 8))))
    policy = thefts.policy(*setting)
    sets = thefts.subsets(range(len(policy.anchors)))
    return setting, [each for each in sets if len(each) <= 4 and policy.is_quorum(each)]


def test_the_gate_judges_any_sequence_of_releases_as_the_model_does():
    verdicts = Counter()
    for draw in map(random.Random, range(40)):
        setting, quorums = some_policy(draw)
        places = range(len(setting[0]))
        with ModelledDevice(*setting, draw.choice(quorums)) as device:
            for _ in range(10):
                any_keys = frozenset(draw.sample(places, draw.randint(1, min(4, len(places)))))
                revoked = frozenset(sorted(device.history.revoked)[:4]) or any_keys
                signers = draw.choice([*draw.choices(quorums, k=3), any_keys, revoked])
                revoking = frozenset(draw.sample(places, draw.choice([0, 0, 1, 1, 2])))
                verdicts[device.offer(draw.choice(VERSIONS), signers, revoking)] += 1
    errors = {"untrusted-signer", "revocation-not-allowed", "too-few-signatures", "rollback"}
    assert verdicts.keys() == {"ok", *errors}
    assert min(verdicts.values()) >= 10


def test_after_a_thiefs_worst_release_the_gate_lets_the_owner_in_just_when_the_rule_says():
    verdicts = Counter()
    for draw in map(random.Random, range(40)):
        setting, quorums = some_policy(draw)
        policy = thefts.policy(*setting)
        stolen = min(draw.choices(quorums, k=8), key=max)
        with ModelledDevice(*setting, stolen) as device:
            reach = frozenset(range(max(policy.post_quantum(stolen))))
            assert device.offer(VERSIONS[-1], stolen, reach - stolen) == "ok"
            # The likeliest first: those that the thief could not revoke.
            others = [each for each in quorums if not each & stolen]
            others.sort(key=lambda each: (len(each & reach), -max(policy.post_quantum(each))))
            recovered = any(device.offer("2", each, stolen) == "ok" for each in others[:3])
        assert recovered == survives(policy, stolen), (setting, stolen)
        verdicts[recovered] += 1
    assert min(verdicts[False], verdicts[True]) >= 10
