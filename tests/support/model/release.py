"""Makes packages. A test can alter any part of a release before it is signed."""

import os
import struct
import uuid
from dataclasses import dataclass
from hashlib import sha3_256, sha256

import cbor2
from cbor2 import CBORTag

from support.model import keys

MAGIC, ENCRYPTED = 0x96F3B83D, 0x08
HEADER = struct.Struct("<IIHHIIBBHII")
ALGORITHMS = {
    "ml-dsa-44": -48,
    "ml-dsa-65": -49,
    "ml-dsa-87": -50,
    "falcon-512": -70201,
    "falcon-1024": -70202,
    "ml-kem-768": -70002,
    "ml-kem-1024": -70003,
    "x-wing": -70004,
}
VENDOR, CLASS, DIGEST, SIZE, ENCRYPTION, SOURCE = 1, 2, 3, 14, 19, 22
REVOKED, HEADER_SIZE, CODING, BASE, DEPENDENCIES, ANCHORS = range(-300, -306, -1)
CIPHER, FLEET, DEPTH = -70300, -70100, -70101


def cbor(value):
    return cbor2.dumps(value, canonical=True)


def digest(data):
    return sha256(data).digest()


def suit_digest(data):
    return cbor([-16, digest(data)])


def key_header(public):
    return cbor({1: ALGORITHMS[public.algorithm.name], 4: sha3_256(public.raw).digest()})


def dependency(image, version):
    return struct.pack("<IBBHI", image, *version)


def anchor(algorithm, raw):
    return struct.pack("<i32sI", ALGORITHMS[algorithm], sha3_256(raw).digest(), len(raw)) + raw


def to_be_signed(protected, manifest):
    return cbor(["Signature1", protected, b"", suit_digest(cbor(manifest))])


def leaf(recipient):
    return digest(b"\0" + cbor(recipient))


def node(left, right):
    return digest(b"\1" + left + right)


def fleet_tree(recipients):
    """The depth, the root, and each device's record."""
    depth = max(1, (len(recipients) - 1).bit_length())
    level = [*map(leaf, recipients)] + [bytes(32)] * (2**depth - len(recipients))
    records = [index.to_bytes(4, "big") for index in range(len(recipients))]
    for height in range(depth):
        records = [record + level[index >> height ^ 1] for index, record in enumerate(records)]
        level = [*map(node, level[::2], level[1::2])]
    return depth, level[0], [a + cbor(b) for a, b in zip(records, recipients, strict=True)]


@dataclass(frozen=True)
class Patch:
    data: bytes
    base: bytes | None = None
    """The body that a delta needs."""


class Release:
    """An image and its payloads, for the devices' public keys; with none it is plain.

    `stored` has each payload's header and bytes by number, and `listed` their parameters in the
    manifest's order. `image_parameters`, `copy_parameters` and `components` are the manifest's too.
    """

    def __init__(
        self,
        body,
        version,
        signers,
        devices=(),
        *,
        patches=(),
        full=True,
        fleet=False,
        header_size=0x200,
        padding=b"\0",
        target=0,
        revoke=(),
    ):
        self.body, self.version, self.signers = body, version, signers
        self.sequence = int.from_bytes(struct.pack(">BBHI", *version), "big")
        self.content_key = os.urandom(32) if devices else None
        self.kem_keys, self.records = [], []
        self.image = self.header(0, header_size, len(body)).ljust(header_size, padding) + body

        self.stored, self.listed = {}, []
        if full:
            self.listed.append(self.store(0, self.image[:header_size], body))
        for number, patch in enumerate(patches, 1):
            listing = self.store(number, self.header(number, 32, len(patch.data)), patch.data)
            base = {} if patch.base is None else {BASE: digest(patch.base)}
            self.listed.append(listing | {CODING: 1} | base)

        vendor = uuid.uuid5(uuid.NAMESPACE_DNS, "example.com")
        self.components = [[bytes([target]), slot] for slot in (b"\0", b"\1")]
        self.image_parameters = {
            VENDOR: vendor.bytes,
            CLASS: uuid.uuid5(vendor, "sensor").bytes,
            DIGEST: suit_digest(self.image),
            SIZE: len(self.image),
        }
        self.copy_parameters = {SOURCE: 1, HEADER_SIZE: header_size}
        if revoke:
            self.copy_parameters[REVOKED] = b"".join(sha3_256(key.raw).digest() for key in revoke)
        if devices:
            self.copy_parameters[ENCRYPTION] = self._encryption_info(devices, fleet)

    def header(self, number, header_size, size):
        flags = ENCRYPTED if self.content_key else 0
        return HEADER.pack(MAGIC, number, header_size, 0, size, flags, *self.version, 2)

    def store(self, number, header, payload):
        """Encrypts and keeps a payload, and returns its digest and size as parameters."""
        if self.content_key:
            payload = keys.crypt(self.content_key, number, len(header), payload)
        self.stored[number] = header + payload
        return {DIGEST: suit_digest(header + payload), SIZE: len(header + payload)}

    def _encryption_info(self, devices, fleet):
        recipients = []
        for public in devices:
            shared_secret, ciphertext = public.encapsulate()
            self.kem_keys.append(keys.kem_key(shared_secret, ciphertext))
            wrapped = keys.wrap(self.kem_keys[-1], self.content_key)
            recipients.append([key_header(public), {-4: ciphertext}, wrapped])
        if fleet:
            depth, root, self.records = fleet_tree(recipients)
            recipients = [[cbor({1: FLEET, DEPTH: depth}), {}, root]]
        return cbor(CBORTag(96, [b"", {1: CIPHER}, None, recipients]))

    def choice(self):
        """The command that picks among the payloads, and its argument."""
        sequences = [cbor([20, parameters, 3, 15]) for parameters in self.listed]
        return [32, sequences[0]] if len(sequences) == 1 else [15, sequences]

    def manifest(self):
        shared = [12, 0, 20, self.image_parameters, 1, 15, 2, 15]
        install = [12, 1, *self.choice(), 12, 0, 20, self.copy_parameters, 22, 15, 3, 15]
        return cbor(
            {
                1: 1,
                2: self.sequence,
                3: cbor({2: self.components, 4: cbor(shared)}),
                7: cbor([12, 0, 3, 15]),
                9: cbor([12, 0, 23, 2]),
                20: cbor(install),
            }
        )

    def receipts(self, device=0):
        return keys.receipts(self.kem_keys[device], digest(cbor(self.manifest())))

    def sign(self, device=0):
        """Returns the packages of one device, by payload number."""
        manifest = self.manifest()
        authentication = [suit_digest(cbor(manifest))]
        for signer in self.signers:
            protected = key_header(signer.public)
            signature = signer.sign(to_be_signed(protected, manifest))
            authentication.append(cbor(CBORTag(18, [protected, {}, None, signature])))
        record = {"#recipient": self.records[device]} if self.records else {}
        envelope = cbor(CBORTag(107, {2: cbor(authentication), 3: manifest} | record))
        image_digest = cbor2.loads(self.image_parameters[DIGEST])[1]
        area = tlv_area(image_digest, envelope)
        return {number: stored + area for number, stored in self.stored.items()}


def tlv_area(image_digest, envelope):
    tlvs = struct.pack("<HH32sHH", 0x10, 32, image_digest, 0xA0, len(envelope)) + envelope
    return struct.pack("<HH", 0x6907, 4 + len(tlvs)) + tlvs
