"""Opens packages. A package that departs from the pages raises Mismatch, or fails to parse."""

from dataclasses import dataclass

import cbor2
from cbor2 import CBORTag

from support.model import keys, patch
from support.model.release import (
    ANCHORS,
    BASE,
    CIPHER,
    CLASS,
    CODING,
    DEPENDENCIES,
    DEPTH,
    DIGEST,
    ENCRYPTED,
    ENCRYPTION,
    FLEET,
    HEADER,
    HEADER_SIZE,
    MAGIC,
    REVOKED,
    SIZE,
    SOURCE,
    VENDOR,
    cbor,
    digest,
    key_header,
    leaf,
    node,
    suit_digest,
    tlv_area,
    to_be_signed,
)


class Mismatch(Exception):
    """Names what is not as the pages say."""


def need(condition, what):
    if not condition:
        raise Mismatch(what)


def load(data):
    value = cbor2.loads(data)
    need(cbor(value) == data, "deterministic CBOR")
    return value


def untag(tag, value):
    need(isinstance(value, CBORTag) and value.tag == tag, f"tag {tag}")
    return value.value


@dataclass(frozen=True)
class Opened:
    target: int
    number: int
    listed: dict
    """Each payload's parameters, by number."""
    copy_parameters: dict
    body: bytes
    manifest_digest: bytes
    k: bytes | None
    content_key: bytes | None

    @property
    def receipts(self):
        return keys.receipts(self.k, self.manifest_digest)


def open_package(data, signer, device_key=None, base=None):
    """`signer` is a public key, and `base` the body that a delta needs."""
    data = bytes(data)
    magic, number, start, protected, size, flags, *version, form = HEADER.unpack_from(data)
    need((magic, protected, flags & ~ENCRYPTED, form) == (MAGIC, 0, 0, 2), "header")
    need(not any(data[32:start]), "padding")
    stored, area = data[: start + size], data[start + size :]

    envelope = untag(107, load(area[44:]))
    need(envelope.keys() <= {2, 3, "#recipient"}, "envelope")
    _verify(load(envelope[2]), envelope[3], signer)
    target, image, listed, copying = _read_manifest(envelope[3])
    image_digest = load(image[DIGEST])[1]
    need(area == tlv_area(image_digest, area[44:]), "TLV area")

    need(number in listed, "payload number")
    parameters = listed[number]
    need(start == (32 if number else copying[HEADER_SIZE]), "header size")
    need((parameters[DIGEST], parameters[SIZE]) == (suit_digest(stored), len(stored)), "stored")

    payload, k, content_key = stored[start:], None, None
    need(bool(flags) == (ENCRYPTION in copying), "flag")
    if flags:
        k, content_key = _unwrap(copying[ENCRYPTION], envelope.get("#recipient"), device_key)
        payload = keys.crypt(content_key, number, start, payload)

    body, body_size = payload, image[SIZE] - copying[HEADER_SIZE]
    if number:
        need(parameters[CODING] == 1, "coding")
        if BASE in parameters:
            need(base is not None and digest(base) == parameters[BASE], "base")
        body = patch.decode(payload, base if BASE in parameters else b"", body_size)
    header = HEADER.pack(MAGIC, 0, copying[HEADER_SIZE], 0, body_size, flags, *version, 2)
    whole = header.ljust(copying[HEADER_SIZE], b"\0") + body
    need((image[DIGEST], image[SIZE]) == (suit_digest(whole), len(whole)), "image")
    signed = digest(cbor(envelope[3]))
    return Opened(target, number, listed, copying, body, signed, k, content_key)


def _verify(authentication, manifest, signer):
    need(authentication[0] == suit_digest(cbor(manifest)), "manifest digest")
    blocks = [untag(18, load(block)) for block in authentication[1:]]
    protected = key_header(signer)
    signatures = [block[3] for block in blocks if block[:3] == [protected, {}, None]]
    need(len(signatures) == 1, "signer")
    need(signer.verify(to_be_signed(protected, manifest), signatures[0]), "signature")


def _read_manifest(encoded):
    """The target, the image's parameters, each payload's, and those of the copy."""
    manifest = load(encoded)
    need(manifest.keys() == {1, 2, 3, 7, 9, 20} and manifest[1] == 1, "manifest")
    need([load(manifest[7]), load(manifest[9])] == [[12, 0, 3, 15], [12, 0, 23, 2]], "commands")
    common = load(manifest[3])
    [target] = name = common[2][0][0]
    need(common.keys() == {2, 4} and common[2] == [[name, b"\0"], [name, b"\1"]], "components")
    shared = load(common[4])
    image = shared.pop(3)
    need(shared == [12, 0, 20, 1, 15, 2, 15], "shared sequence")
    need(image.keys() == {VENDOR, CLASS, DIGEST, SIZE}, "image parameters")

    install, optional = load(manifest[20]), {ENCRYPTION, REVOKED, DEPENDENCIES, ANCHORS}
    copying, sequences, command = install.pop(7), install.pop(3), install.pop(2)
    need(install == [12, 1, 12, 0, 20, 22, 15, 3, 15], "install sequence")
    need(copying.keys() - optional == {SOURCE, HEADER_SIZE}, "copy parameters")
    need(copying[SOURCE] == 1 and 32 <= copying[HEADER_SIZE] < image[SIZE], "copy parameters")
    need(command == 32 or (command == 15 and len(sequences) > 1), "choice")

    payloads = []
    for sequence in map(load, [sequences] if command == 32 else sequences):
        payloads.append(sequence.pop(1))
        need(sequence == [20, 3, 15], "payload sequence")
    listed = dict(enumerate(payloads, int(CODING in payloads[0])))
    for number, parameters in listed.items():
        if number:
            need(parameters.keys() - {BASE} == {DIGEST, SIZE, CODING}, "patch parameters")
            need(number <= 9 and parameters[SIZE] > 32, "patch parameters")
        else:
            need(parameters.keys() == {DIGEST, SIZE}, "full payload")
            need(parameters[SIZE] == image[SIZE], "full payload")
    return target, image, listed, copying


def _unwrap(info, record, device_key):
    """K and the content key."""
    *fixed, [recipient] = untag(96, load(info))
    need(fixed == [b"", {1: CIPHER}, None], "encryption info")
    if record is not None:
        recipient = _prove(recipient, record)
    protected, unprotected, wrapped = recipient
    need(protected == key_header(device_key.public) and unprotected.keys() == {-4}, "recipient")
    k = keys.kem_key(device_key.decapsulate(unprotected[-4]), unprotected[-4])
    content_key = keys.unwrap(k, wrapped)
    need(content_key, "tag")
    return k, content_key


def _prove(fleet, record):
    """The recipient in a fleet's record."""
    depth = load(fleet[0])[DEPTH]
    index, recipient = int.from_bytes(record[:4], "big"), load(record[4 + 32 * depth :])
    value = leaf(recipient)
    for height in range(depth):
        sibling = record[4 + 32 * height :][:32]
        value = node(sibling, value) if index >> height & 1 else node(value, sibling)
    need(index < 2**depth and fleet == [cbor({1: FLEET, DEPTH: depth}), {}, value], "fleet proof")
    return recipient
