"""What a package says of itself, for programs and for people."""

import json
from typing import Any
from uuid import UUID

from cbor2 import CBORTag

from sign_update.algorithms import cose_name
from sign_update.package import cbor
from sign_update.package.container import Package
from sign_update.package.payload import Payload

# Where the envelope holds CBOR inside a byte string: the keys and indices from its top, with "*"
# for any index. Guessing from the bytes would now and then take a hash for CBOR.
_ENCRYPTION_INFO = (3, 20, "*", 19)
_EMBEDDED = {
    *[(2,), (2, "*"), (2, "*", 0)],
    *[(3,), (3, 3), (3, 3, 4), (3, 3, 4, "*", 3), (3, 7), (3, 9), (3, 20), (3, 20, "*", 3)],
    *[_ENCRYPTION_INFO, (*_ENCRYPTION_INFO, 3, 0, 0)],
    # Format 2's payloads: one sequence, or a list of them.
    *[(3, 20, 3), (3, 20, 3, 1, 3), (3, 20, 3, "*"), (3, 20, 3, "*", 1, 3)],
}
_WIDTH = 96


def describe(package: Package) -> dict[str, Any]:
    """The fields of a package, as `dumpinfo --json` prints them. Nothing is verified."""
    manifest = package.manifest
    carried = next((each for each in manifest.payloads if each.number == package.number), None)
    return {
        "format": package.format,
        "version": str(package.version),
        "sequence": manifest.sequence,
        "vendor_id": str(UUID(bytes=manifest.vendor_id)),
        "class_id": str(UUID(bytes=manifest.class_id)),
        "size": package.size,
        "header_size": len(package.header),
        "body_size": len(package.body),
        "image_digest": manifest.image_digest.hex(),
        "stored_digest": carried and carried.stored_digest.hex(),
        "image_size": manifest.size,
        "target": manifest.target,
        "dependencies": [
            {"image": each.image, "version": str(each.version)} for each in manifest.dependencies
        ],
        "payload": package.number,
        "payloads": list(map(_payload, manifest.payloads)),
        "signatures": [
            {"algorithm": cose_name(each.algorithm), "kid": each.kid.hex(), "pending": each.pending}
            for each in package.signatures
        ],
        "revokes": [kid.hex() for kid in manifest.revoked],
        "adds": [
            {"algorithm": cose_name(each.algorithm), "kid": each.kid.hex()}
            for each in manifest.added
        ],
        "encrypted": package.encrypted,
        "recipient": package.recipient
        and {"algorithm": package.recipient.algorithm.name, "kid": package.recipient.kid.hex()},
        "fleet": _fleet(package),
    }


def diagnostic(package: Package) -> str:
    """The envelope in CBOR diagnostic notation (RFC 8949 and RFC 8610), whole."""
    return _notation(cbor.decode(package.envelope.encode()), (), "")


def _payload(payload: Payload) -> dict[str, Any]:
    return {
        "number": payload.number,
        "kind": payload.kind,
        "stored_size": payload.stored_size,
        "stored_digest": payload.stored_digest.hex(),
        "coding": payload.coding,
        "base_digest": payload.base_digest and payload.base_digest.hex(),
    }


def _fleet(package: Package) -> dict[str, Any] | None:
    fleet, record = package.fleet, package.envelope.record
    if fleet is None or record is None:
        return None
    return {"depth": fleet.depth, "root": fleet.root.hex(), "index": record.position}


def _notation(value: object, path: tuple[object, ...], indent: str) -> str:
    inner = indent + "  "
    match value:
        case bytes() if _is_embedded(path):
            return f"<<{_notation(cbor.decode(value), path, indent)}>>"
        case bytes():
            return f"h'{value.hex()}'"
        case CBORTag():
            return f"{value.tag}({_notation(value.value, path, indent)})"
        case list():
            items = [_notation(item, (*path, i), inner) for i, item in enumerate(value)]
            return _enclose("[", items, "]", indent)
        case dict():
            items = [
                f"{json.dumps(k)}: {_notation(v, (*path, k), inner)}" for k, v in value.items()
            ]
            return _enclose("{", items, "}", indent)
    return json.dumps(value)


def _is_embedded(path: tuple[object, ...]) -> bool:
    return any(
        len(pattern) == len(path) and all(a in ("*", b) for a, b in zip(pattern, path, strict=True))
        for pattern in _EMBEDDED
    )


def _enclose(opening: str, items: list[str], closing: str, indent: str) -> str:
    lines: list[str] = []
    for item in items:
        if lines and len(indent) + len(lines[-1]) + len(item) <= _WIDTH:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    if len(lines) <= 1 and len(indent) + len("".join(lines)) <= _WIDTH:
        return opening + "".join(lines) + closing
    body = f",\n{indent}  ".join(lines)
    return f"{opening}\n{indent}  {body}\n{indent}{closing}"
