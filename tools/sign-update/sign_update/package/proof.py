"""A fleet's Merkle root, and the record that ties one device's recipient to it."""

from hashlib import sha256
from typing import NamedTuple

from sign_update.algorithms import Algorithm
from sign_update.package import cbor
from sign_update.package.recipient import Recipient

MAX_DEPTH = 24
_FLEET = -70100
_DEPTH = -70101
_HASH_SIZE = 32


class Fleet(NamedTuple):
    """What stands in the manifest in place of a recipient."""

    depth: int
    root: bytes

    def structure(self) -> list[object]:
        return [cbor.encode({1: _FLEET, _DEPTH: self.depth}), {}, self.root]

    @classmethod
    def from_structure(cls, value: object) -> "Fleet":
        match value:
            case [protected, _, bytes(root)] if len(root) == _HASH_SIZE:
                match cbor.decode(protected):
                    case {-70101: depth} if cbor.is_number(depth, 1, MAX_DEPTH):
                        return cls(depth, root)
        raise ValueError("not a fleet")


class Record(NamedTuple):
    """One device's part of a fleet package. `siblings` start at the leaf."""

    position: int
    siblings: tuple[bytes, ...]
    recipient: Recipient

    @classmethod
    def decode(cls, data: bytes, depth: int) -> "Record":
        """Raises ValueError unless `data` is exactly a record of that depth."""
        end = 4 + depth * _HASH_SIZE
        siblings = tuple(data[i : i + _HASH_SIZE] for i in range(4, end, _HASH_SIZE))
        recipient = Recipient.from_structure(cbor.decode(data[end:]))
        record = cls(int.from_bytes(data[:4]), siblings, recipient)
        if record.position >> depth or record.encode() != data:
            raise ValueError("not a record")
        return record

    def encode(self) -> bytes:
        recipient = cbor.encode(self.recipient.structure())
        return b"".join([self.position.to_bytes(4), *self.siblings, recipient])

    def root(self) -> bytes:
        """The root that this record proves."""
        node = leaf_hash(cbor.encode(self.recipient.structure()))
        for level, sibling in enumerate(self.siblings):
            on_right = self.position >> level & 1
            node = node_hash(sibling, node) if on_right else node_hash(node, sibling)
        return node


def leaf_hash(recipient: bytes) -> bytes:
    return sha256(b"\0" + recipient).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


def blank_record(algorithm: Algorithm, depth: int) -> bytes:
    blank = Recipient(algorithm, bytes(32), bytes(algorithm.output_size), bytes(40))
    return Record(0, (bytes(_HASH_SIZE),) * depth, blank).encode()


def record_size(algorithm: Algorithm, depth: int) -> int:
    return len(blank_record(algorithm, depth))
