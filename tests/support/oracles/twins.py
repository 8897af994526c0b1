"""Runs a script on two devices that differ only in their firmware's plain bytes.

The twins have the same keys, sizes, versions, entropy and torn writes. What cannot be the same is
public: digests, signatures and ciphertexts. Now and then that shows, as when a byte is overwritten
with the value that it had on one twin. So a difference is tried again in further *draws*, which
keep the two firmwares and renew all of that. It is a leak if one firmware then always gives the
same event at that place, and the other never does.

A patch's size, and the order of the decoder's accesses, show in an honest install. So the twins of
a patch are chosen to be alike in those, and anything more is the outsider's doing.
"""

import functools
import os
import random
from dataclasses import replace
from itertools import count, zip_longest
from typing import NamedTuple

from etslab.product import CLASS, VENDOR, KeyedProduct
from sign_update import api
from sign_update.package.container import apply_keystream, digest_of
from sign_update.package.payload import Patch, base_digest
from sign_update.patch import codec
from sign_update.patch.operations import COPY, LITERAL
from sign_update.patch.relocation import Relocation
from support.oracles.scripts import FORMAT_1, HEADER, NEW, OLD, STAGED

SCALE = int(os.environ.get("ETS_ORACLE_SCALE", "1"))
DRAWS = 10
"""Even an accident that is as likely as not passes for a leak only once in 4 ** DRAWS tries."""


@functools.cache
def product():
    return KeyedProduct.make("ml-dsa-65")


@functools.cache
def _body(sizes, image, filling):
    size = sizes[image]
    if filling in ("erased", "zeros"):
        return (b"\xff" if filling == "erased" else b"\0") * size
    noise = random.Random(f"{filling} {image}").randbytes(size)
    if filling != "package":
        return noise
    # Firmware may hold anything, even TLVs just where those of the other image belong.
    return (noise[: sizes[1 - image]] + product().factory().tlv_area + noise)[:size]


@functools.cache
def _package(body, image, draw):
    """The header's padding is hashed with the body, so each draw has digests of its own."""
    package = api.sign(
        api.Firmware(body, random.Random(draw).randbytes(HEADER)),
        product().signers,
        version=str(1 + image),
        vid=VENDOR,
        cid=CLASS,
        encrypt_to=product().device_key.public if image == NEW else None,
    )
    return _with_iv(package, body, random.Random(f"iv {draw}").randbytes(16))


def _with_iv(package, body, iv):
    """Twins share the IV, since a carry in AES's counter takes time. Their content keys differ."""
    if not package.encrypted:
        return package
    stored = apply_keystream(package.recipient.unwrap(product().device_key), iv, body)
    manifest = replace(
        package.manifest,
        encryption=package.manifest.encryption._replace(iv=iv),
        stored_digest=digest_of(package.header, stored),
    )
    package = replace(package, body=stored, envelope=replace(package.envelope, manifest=manifest))
    return api.cosign(package, product().signers[0])


@functools.cache
def _package_2(body, image, draw, patch=None):
    """Format 2's padding is zeros, so here the build number gives each draw its digests."""
    keys = replace(product(), format=2)
    release = keys.draft(f"{1 + image}.0.0+{draw}", body=body, header_size=HEADER)
    if patch:
        release = replace(release, patches=[patch], full=False)
    return keys.seal(release) if image == NEW else release.package()


@functools.cache
def _patched(sizes, payload):
    """For each twin: the old body, the new, and the patch. Six bits a byte can be compressed."""

    def make(seed):
        old, fresh = (
            bytes(b % 64 for b in random.Random(f"{seed} {n}").randbytes(n)) for n in sizes
        )
        base = old if payload == "delta" else b""
        new = base[:300] + fresh[len(base[:300]) :]
        operations = [
            (COPY, 0) if at < len(base[:300]) else (LITERAL, new[at] | new[at + 1] << 8)
            for at in range(0, len(new), 2)
        ]
        data = codec.write(Relocation(0, ()), base, operations)
        return old, new, Patch(data, base_digest(base) if base else None)

    by_size = {}
    for made in map(make, count()):
        if (other := by_size.setdefault(len(made[2].data), made)) is not made:
            return other, made
    raise AssertionError


def _observe_patched(rig, script, draw):
    pair = _patched(script.sizes, script.setting.payload)
    old, new, patch = pair[0]
    guesses = [old, patch.data, new]
    return [
        rig.run(script, [_package_2(old, OLD, draw), _package_2(new, NEW, draw, patch)], guesses)
        for old, new, patch in pair
    ]


def observe(rig, script, draw=0):
    """The events of each twin. The outsider's guess is the first twin's firmware."""
    if len(script.setting.bases) > STAGED:
        return _observe_patched(rig, script, draw)
    package = _package if script.setting == FORMAT_1 else _package_2
    guesses = [_body(script.sizes, image, script.filling) for image in (OLD, NEW)]
    others = [
        _body(script.sizes, image, "other") if image in script.differing else guesses[image]
        for image in (OLD, NEW)
    ]
    return [
        rig.run(script, [package(bodies[i], i, draw) for i in (OLD, NEW)], guesses)
        for bodies in (guesses, others)
    ]


class Difference(NamedTuple):
    """The first event that is not the same on both twins."""

    place: int
    events: tuple
    leak: bool


def compare(rig, script):
    """None if the twins show the same."""
    pairs = enumerate(zip_longest(*observe(rig, script)))
    place, events = next(((i, pair) for i, pair in pairs if pair[0] != pair[1]), (None, None))
    if place is None:
        return None
    first, second = ({event} for event in events)
    for draw in range(1, DRAWS):
        for seen, run in zip((first, second), observe(rig, script, draw), strict=True):
            seen.add(run[place] if place < len(run) else None)
        if first & second or min(len(first), len(second)) > 1:
            return Difference(place, events, leak=False)
    return Difference(place, events, leak=True)


def leaks(rig, script):
    difference = compare(rig, script)
    return difference is not None and difference.leak


def simplest(rig, script):
    """A script that leaks, less the writes and boots that it can do without."""
    simpler = next((each for each in script.simpler() if leaks(rig, each)), None)
    return script if simpler is None else simplest(rig, simpler)


def accidents(rig, scripts):
    """Fails at the first leak. Returns the number of differences that were not leaks."""
    differences = 0
    for each in scripts:
        if difference := compare(rig, each):
            assert not difference.leak, simplest(rig, each)
            differences += 1
    print(f"{differences} accidents")
    return differences
