"""Packages that a trusted key has signed, but that are not of the format's one shape."""

import struct
from hashlib import sha256

import cbor2
import pytest
from cbor2 import CBORTag, dumps

from support.host import install, product, refusal


class Forge:
    """A good package taken apart, to be put together again wrongly and signed."""

    def __init__(self):
        self.package = product().update("2.0.0")
        self.header = bytearray(self.package.header)
        self.manifest = cbor2.loads(self.package.manifest.encode())
        self.install = cbor2.loads(self.manifest[20])
        self.protected = {1: -70201, 4: product().signers[0].public.kid}
        self.unprotected = {}
        self.others = []
        self.members = {}
        self.extra_tlv = b""
        self.edit_manifest = self.edit_envelope = lambda data: data

    def stranger(self, size=10, kid=bytes(32)):
        self.others.append(dumps(CBORTag(18, [dumps({1: -1, 4: kid}), {}, None, b"s" * size])))

    @property
    def data(self):
        manifest = self.edit_manifest(dumps(self.manifest | {20: dumps(self.install)}))
        digest = dumps([-16, sha256(dumps(manifest)).digest()])
        protected = dumps(self.protected)
        value = product().signers[0].sign(dumps(["Signature1", protected, b"", digest]))
        self.signature = dumps(CBORTag(18, [protected, self.unprotected, None, value]))
        others = [self.signature if other is None else other for other in self.others]
        members = {2: dumps([digest, self.signature, *others]), 3: manifest} | self.members
        envelope = self.edit_envelope(dumps(CBORTag(107, members)))
        tlvs = struct.pack("<HH32sHH", 0x10, 32, self.package.image_digest, 0xA0, len(envelope))
        tlvs += envelope + self.extra_tlv
        return self.header + self.package.body + struct.pack("<HH", 0x6907, 4 + len(tlvs)) + tlvs


def edit(part, change):
    return lambda forge: setattr(forge, f"edit_{part}", change)


def header_word(offset, value):
    return lambda forge: struct.pack_into("<I", forge.header, offset, value)


def revoking(kids):
    def change(forge):
        *first, last = forge.install[9].items()
        forge.install[9] = dict([*first, (-300, kids), last])

    return change


WRONG = {
    "format 3": (header_word(28, 3), "format-too-new"),
    "format 2 over a format 1 manifest": (header_word(28, 2), "bad-manifest"),
    "format 0": (header_word(28, 0), "bad-header"),
    "load address": (header_word(4, 0x1000), "bad-header"),
    "unknown flag": (header_word(16, 0x18), "bad-header"),
    "empty body": (header_word(12, 0), "bad-header"),
    "body that wraps around": (header_word(12, 0xFFFFFF00), "too-large"),
    "encrypted but not flagged": (header_word(16, 0), "bad-manifest"),
    "another version in the header": (header_word(20, 3), "bad-digest"),
    "extra TLV": (lambda f: setattr(f, "extra_tlv", b"\x50\x00\x04\x00abcd"), "bad-tlv"),
    "unsigned member": (lambda f: f.members.update({23: b""}), "bad-envelope"),
    "record without a fleet": (lambda f: f.members.update({"#recipient": b""}), "bad-envelope"),
    "byte after the envelope": (edit("envelope", lambda data: data + b"\0"), "bad-envelope"),
    "indefinite map": (
        edit("envelope", lambda d: d[:2] + b"\xbf" + d[3:] + b"\xff"),
        "bad-envelope",
    ),
    "long tag": (edit("envelope", lambda data: b"\xd9\x00" + data[1:]), "bad-envelope"),
    "envelope over 24 KiB": (edit("envelope", lambda data: data.ljust(24577)), "too-large"),
    "unprotected header": (lambda f: f.unprotected.update({4: b""}), "bad-envelope"),
    "extra protected header": (lambda f: f.protected.update({5: b""}), "bad-envelope"),
    "another algorithm's number": (lambda f: f.protected.update({1: -70202}), "bad-signature"),
    "the same signer twice": (lambda f: f.others.append(None), "bad-envelope"),
    "a stranger twice": (lambda f: [f.stranger(), f.stranger()], "bad-envelope"),
    "a stranger's oversized signature": (lambda f: f.stranger(4628), "bad-envelope"),
    "five signatures": (
        lambda f: [f.stranger(kid=bytes([n]) * 32) for n in range(4)],
        "bad-envelope",
    ),
    "extra member": (lambda f: f.manifest.update({4: "uri"}), "bad-manifest"),
    "missing member": (lambda f: f.manifest.pop(9), "bad-manifest"),
    "repeated member": (edit("manifest", lambda d: b"\xa7\x01\x01" + d[1:]), "bad-manifest"),
    "long integer": (edit("manifest", lambda d: b"\xa6\x01\x18\x01" + d[3:]), "bad-manifest"),
    "byte after the manifest": (edit("manifest", lambda data: data + b"\0"), "bad-manifest"),
    "negative sequence number": (lambda f: f.manifest.update({2: -1}), "bad-manifest"),
    "extra command": (lambda f: f.install.extend([21, 2]), "bad-manifest"),
    "another stored size": (lambda f: f.install[3].update({14: 1511}), "bad-manifest"),
    "another header size": (lambda f: f.install[9].update({-301: 32}), "bad-manifest"),
    "no revoked kids": (revoking(b""), "bad-manifest"),
    "part of a kid": (revoking(bytes(33)), "bad-manifest"),
    "nine revoked kids": (revoking(bytes(9 * 32)), "bad-manifest"),
}

RIGHT = {
    "unchanged": lambda forge: None,
    "three strangers": lambda f: [f.stranger(4627, bytes([n]) * 32) for n in range(3)],
    "eight unknown kids revoked": revoking(bytes(8 * 32)),
    "the highest sequence number": lambda f: f.manifest.update({2: 2**64 - 1}),
}


@pytest.mark.parametrize("name", WRONG)
def test_refused(device, name):
    change, error = WRONG[name]
    forge = Forge()
    change(forge)
    assert refusal(device, bytes(forge.data)) == error


@pytest.mark.parametrize("name", RIGHT)
def test_accepted(device, name):
    forge = Forge()
    RIGHT[name](forge)
    device.upload(bytes(forge.data))
    assert device.boot().version == "2.0.0+0"


@pytest.mark.parametrize(("depth", "position"), [(1, 0), (1, 1), (24, 2**24 - 1)])
def test_fleet_depths(device, depth, position):
    install(device, product().seal_for_fleet(product().draft("2.0.0"), depth, position))
