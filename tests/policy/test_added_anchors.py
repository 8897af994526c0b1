"""Anchors that releases add: the C gate against the tool's model, and against a thief."""

import functools
import random
from collections import Counter
from dataclasses import replace

import pytest

from etslab.build import build
from etslab.host_device import KIB, PROJECT, Flash, HostDevice
from etslab.product import KeyedProduct
from sign_update import api
from sign_update.algorithms import ED25519, ML_DSA_65
from sign_update.image.memory import Memory
from sign_update.package.anchors import NewAnchor
from sign_update.package.envelope import Envelope
from sign_update.trust.policy import History
from sign_update.trust.roster import Roster
from support import thefts

HIGHEST = "255.255.65535+4294967295"
ALGORITHMS = (ML_DSA_65, ED25519)
NEW_KEYS = [thefts.key(kind, 100 + i) for i, kind in enumerate("QQQQQQQcccc")]
UNVERIFIED = api.generate_key("ml-dsa-44")


def release(version, signers, revoke=(), add=()):
    """Also what `sign` would refuse to make: a stranger signs first, and is then struck out."""
    package = KeyedProduct([thefts.key("Q", -1)], None, format=2).update(version, 16)
    manifest = replace(
        package.manifest,
        revoked=tuple(key.public.kid for key in revoke),
        added=tuple(NewAnchor.of(key.public) for key in add),
    )
    return functools.reduce(api.cosign, signers, replace(package, envelope=Envelope(manifest, ())))


def summary(roster):
    live = [(place, key.kid, roster.history.marks[place]) for place, key in roster.live.items()]
    return live, roster.sponsors


class Device(HostDevice):
    """Holds each verdict of the gate, and the anchors that it leaves, against the model's."""

    def __init__(self, word, threshold=1, bank=12 * KIB):
        product = KeyedProduct(thefts.keys(word), None, threshold)
        first = list(dict.fromkeys([word.index("Q"), *range(len(word))]))[:threshold]
        folder = build(PROJECT, "host", signature="ml-dsa-65,ed25519", kem="none")
        factory, flash = product.draft("1", 16, by=first).package(), Flash(bank=bank)
        super().__init__(product, factory, flash, program=folder / "host-device")
        self.build = replace(self.build, signatures=ALGORITHMS)
        history = History().after(1 << 56, first, ())
        self.model = Roster(product.identity.policy, history, ALGORITHMS)

    def as_the_tool_reads_it(self):
        areas = [(area.address, self.read(name)) for name, area in self.build.areas.items()]
        return api.Device.from_memory(Memory(areas), self.build)

    def trusts(self, key):
        return bool(self.model.places([key.public.kid]))

    def offer(self, package, *, confirm=True):
        try:
            self.as_the_tool_reads_it().verify(package)
            foretold = "ok"
        except api.PackageError as error:
            foretold = error.name
        self.upload(package.data)
        assert self.boot().status == "ok"
        assert self.outcome()[2] == foretold
        if foretold == "ok":
            if confirm:
                assert self.confirm().status == "ok"
                manifest, tally = package.manifest, self.model.judge(package.envelope)
                self.model = self.model.after(manifest.sequence, tally, manifest.added)
            assert self.boot().status == "ok"
        assert summary(self.as_the_tool_reads_it().roster) == summary(self.model)
        return foretold


def some(draw, keys, counts):
    return draw.sample(keys, min(draw.choice(counts), len(keys)))


def random_histories(seeds):
    verdicts = Counter()
    for draw in map(random.Random, seeds):
        word = draw.choice(["QQ", "QQQ", "cQcQ", "QQcQQQ"])
        threshold, bank = draw.choice([1, 1, 2]), draw.choice([12, 16, 32]) * KIB
        with Device(word, threshold, bank) as device:
            keys, major = [*thefts.keys(word), *NEW_KEYS], 1
            for _ in range(25):
                live = list(filter(device.trusts, keys))
                signers = some(draw, draw.choice([live] * 7 + [keys]), [threshold] * 3 + [2])
                revoke = some(draw, draw.choice([live, live, keys]), [0, 0, 0, 1, 1])
                sponsors = {device.model.live[i] for i in device.model.sponsors.values()}
                if draw.random() < 0.25:  # The spares revoke a key that has added others.
                    signers = thefts.keys(word)[-threshold:]
                    revoke = some(draw, [key for key in live if key.public in sponsors], [1])
                add = some(draw, [*keys, UNVERIFIED], [0, 1, 1, 2, 3])
                major += draw.choice([0, 1, 1, 1])
                before = device.model
                package = release(str(major), signers, revoke, add)
                verdict = device.offer(package, confirm=draw.random() < 0.9)
                verdicts[verdict] += 1
                gone = set(before.live.values()) - set(device.model.live.values())
                verdicts["with its sponsor"] += len(gone - {key.public for key in revoke})
                verdicts["second generation"] += any(
                    sponsor in device.model.sponsors for sponsor in device.model.sponsors.values()
                )
    return verdicts


def test_the_gate_adds_and_revokes_as_the_model_does():
    verdicts = random_histories(range(12))
    errors = "untrusted-signer revocation-not-allowed too-few-signatures rollback cannot-add-anchor"
    for seen in ("ok", "with its sponsor", "second generation", *errors.split()):
        assert verdicts[seen] >= 2, (seen, verdicts)


def test_a_model_that_ranked_new_anchors_last_would_be_noticed(monkeypatch):
    adding = History.adding

    def wrongly(history, new, before):
        order = (*(place for place in history.order if place != new.place), new.place)
        return adding(history, new, before)._replace(order=order)

    monkeypatch.setattr(History, "adding", wrongly)
    with pytest.raises(AssertionError):
        random_histories(range(16))


@pytest.mark.parametrize(("seed", "bank"), [(0, 12), (1, 12), (2, 32), (3, 32)])
def test_a_thief_of_the_everyday_key_is_gone_with_all_that_they_added(seed, bank):
    draw, (everyday, spare), successor = random.Random(seed), thefts.keys("QQ"), NEW_KEYS[0]
    with Device("QQ", bank=bank * KIB) as device:
        held, sent = [everyday, *NEW_KEYS[1:]], []

        def thief(version, **changes):
            signers = [key for key in held if device.trusts(key)]
            signer = draw.choice([key for key in signers if key.algorithm.post_quantum])
            sent.append(release(version, [signer], **changes))
            return device.offer(sent[-1])

        assert thief("9", add=[successor]) == "ok"  # Its public half is no secret.
        # They take all the room that they can, in any order and by any of their keys.
        crowding = enumerate(draw.sample(held, len(held)), 10)
        assert "cannot-add-anchor" in [thief(str(n), add=[key]) for n, key in crowding]
        assert device.model.history.added
        assert thief(HIGHEST) == "ok"
        assert thief(HIGHEST, revoke=[spare]) == "revocation-not-allowed"
        assert device.model.live[device.model.root] == spare.public

        assert device.offer(release("2", [spare], [everyday], [successor])) == "ok"
        assert list(device.model.live.values()) == [successor.public, spare.public]
        assert {device.offer(package) for package in sent} == {"untrusted-signer"}
        assert device.offer(release("3", [successor])) == "ok"


def test_no_replay_brings_a_key_back():
    (everyday, spare), (first, second) = thefts.keys("QQ"), NEW_KEYS[:2]
    with Device("QQ") as device:
        adding = release("2", [spare], [everyday], [first])
        assert device.offer(adding) == "ok"
        assert device.offer(adding) == "ok"  # Its key is live, and so is passed over.
        assert device.offer(release(HIGHEST, [first], add=[second])) == "ok"
        # At the same sequence number, as when releases share a security counter.
        assert device.offer(release("2", [spare], [first])) == "ok"
        assert device.offer(adding) == "rollback"
        assert device.offer(release("3", [spare], add=[everyday])) == "ok"
        assert list(device.model.live.values()) == [spare.public]


def test_a_thief_of_a_rotated_quorum_can_revoke_neither_spare():
    keys, new = thefts.keys("QQQQ"), NEW_KEYS[:2]
    with Device("QQQQ", threshold=2, bank=32 * KIB) as device:
        assert device.offer(release("2", keys[2:], keys[:2], new)) == "ok"
        assert device.offer(release("3", new, [keys[2]])) == "revocation-not-allowed"
        assert device.offer(release("3", keys[2:], new)) == "ok"
