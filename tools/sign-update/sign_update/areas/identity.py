"""The identity area: which product a device is, and whom it trusts."""

import struct
from dataclasses import dataclass

from sign_update.algorithms import Algorithm, by_cose
from sign_update.areas.cells import Cells, MadeKey
from sign_update.errors import SignUpdateError
from sign_update.keys import PublicKey
from sign_update.trust.policy import Policy

MAGIC = b"ETSI"
_VERSION = 1
_VERSION_WITH_CELLS = 2
_HEADER = struct.Struct("<4sI16s16s32siBB?x")
_ANCHOR = struct.Struct("<i32s4I")


@dataclass(frozen=True)
class Identity:
    vendor_id: bytes
    class_id: bytes
    policy: Policy
    kem: Algorithm | None = None
    device_kid: bytes = bytes(32)
    """Zeros if the device has no key, or none yet."""
    cells: Cells | None = None
    """Only for a device that makes its own key."""
    made_key: MadeKey | None = None

    @property
    def awaits_key(self) -> bool:
        return self.cells is not None and self.made_key is None

    def encode(self, *, prepared: int = 0) -> bytes:
        """The area's bytes, with the first `prepared` ML-DSA anchors also stored expanded."""
        anchors = self.policy.anchors
        header = _HEADER.pack(
            *(MAGIC, _VERSION_WITH_CELLS if self.cells else _VERSION),
            *(self.vendor_id, self.class_id),
            self.cells.encode() if self.cells else self.device_kid,
            self.kem.cose if self.kem else 0,
            *(len(anchors), self.policy.threshold, self.policy.hybrid),
        )
        table, heap = bytearray(), bytearray()

        def place(data: bytes | None) -> tuple[int, int]:
            if not data:
                return 0, 0
            offset = len(header) + len(anchors) * _ANCHOR.size + len(heap)
            heap.extend(data + bytes(-len(data) % 4))
            return offset, len(data)

        for anchor in anchors:
            expanded = _prepare(anchor) if prepared else None
            prepared -= expanded is not None
            places = (*place(anchor.raw), *place(expanded))
            table += _ANCHOR.pack(anchor.algorithm.cose, anchor.kid, *places)
        return header + table + heap

    @classmethod
    def decode(cls, area: bytes) -> "Identity":
        if not area.startswith(MAGIC):
            raise SignUpdateError("the image has no identity: it has not been provisioned")
        try:
            _, version, vendor, product, kid, kem, count, *rule = _HEADER.unpack_from(area)
            if version not in (_VERSION, _VERSION_WITH_CELLS):
                raise SignUpdateError(
                    f"the identity has version {version}: use a newer sign-update"
                )
            anchors = tuple(_anchor(area, index) for index in range(count))
            algorithm, cells, made = by_cose(kem) if kem else None, None, None
            if version == _VERSION_WITH_CELLS:
                if algorithm is None or not algorithm.is_kem:
                    raise ValueError("cells, but no KEM")
                cells = Cells.decode(kid)
                made = cells.made_key(area, algorithm)
                kid = made.public.kid if made else bytes(32)
        except (struct.error, ValueError):
            raise SignUpdateError("the identity area is damaged") from None
        return cls(vendor, product, Policy(anchors, *rule), algorithm, kid, cells, made)


def _prepare(anchor: PublicKey) -> bytes | None:
    from sign_update.areas.prepared import prepare

    return prepare(anchor.algorithm.name, anchor.raw)


def _anchor(area: bytes, index: int) -> PublicKey:
    number, kid, offset, size, _, _ = _ANCHOR.unpack_from(area, _HEADER.size + index * _ANCHOR.size)
    key = PublicKey(by_cose(number), area[offset : offset + size], source=f"anchor {index + 1}")
    if key.kid != kid or size != key.algorithm.public_size:
        raise ValueError("not the key that its kid names")
    return key
