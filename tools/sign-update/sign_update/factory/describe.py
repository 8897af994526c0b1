"""What a provisioned flash image says of its device. The key area is never looked at."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any
from uuid import UUID

from sign_update.areas.identity import Identity
from sign_update.errors import SignUpdateError
from sign_update.factory.boards import board_of, lock_words, our_board, why_not_for
from sign_update.factory.provisioned import ProvisionedDevice
from sign_update.image.memory import Memory
from sign_update.layout.board import Board
from sign_update.package import Package
from sign_update.package.payload import base_digest

_DEBUG_PORT = {
    True: "locked by this image",
    False: "left open by this image",
    None: "not set by this image, as far as is known of its board",
}


def describe_device(memory: Memory, board: Board | None = None) -> dict[str, Any]:
    """The fields that `dumpinfo --json` prints. Without `board`, ours are tried."""
    device = ProvisionedDevice.from_memory(memory)
    identity, gate = device.identity, device.gate
    if board and (why := why_not_for(device.build, board)):
        raise SignUpdateError(f"its bootloader was not built for {board.name}: {why}")
    if not board:
        board = our_board(device.build)
        if device.build.table:
            board = board_of(device.build, board.name if board else "as its bootloader says")
    return {
        "board": board and board.name,
        "vendor_id": str(UUID(bytes=identity.vendor_id)),
        "class_id": str(UUID(bytes=identity.class_id)),
        "anchors": _anchors(device),
        "threshold": identity.policy.threshold,
        "hybrid": identity.policy.hybrid,
        "floor": gate.floor(),
        "phase": device.state.phase,
        "device_key": _device_key(identity),
        "bootloader": _bootloader(memory, device, board),
        "image": _image(device.image),
        "other_images": [
            {"floor": gate.floor(n), "phase": state.phase, "image": _image(device.images.get(n))}
            for n, state in enumerate(device.states[1:], 1)
        ],
        "debug_locked": _debug_locked(memory, lock_words(device.build, board) if board else {}),
    }


def rows(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The same for people: a label and a text for each line."""
    yield "Board", facts["board"] or "none of ours: name it with --board"
    yield "Vendor", facts["vendor_id"]
    yield "Class", facts["class_id"]
    for place, anchor in enumerate(facts["anchors"], 1):
        remarks = [anchor["algorithm"], *["REVOKED"] * anchor["revoked"]]
        if sponsor := anchor.get("added_by"):
            remarks.append(f"added by {sponsor[:16]}")
        if (left := anchor.get("budget")) is not None:
            remarks.append(f"{left} failed decapsulations left" if left else "BUDGET SPENT")
        yield f"Anchor {place}", f"{anchor['kid']} ({', '.join(remarks)})"
    classical = ", and a classical one" * facts["hybrid"]
    yield "Policy", f"{facts['threshold']} must sign, among them a post-quantum key{classical}"
    yield "Floor", f"{facts['floor']:#018x}"
    key = facts["device_key"]
    if key:
        origin = ", made on the device" if key.get("made_on_device") else ""
        yield (
            "Device kid",
            f"{key['kid'] or 'none until its first boot'} ({key['algorithm']}{origin})",
        )
    else:
        yield "Device kid", "none: it has no key"
    code = facts["bootloader"]
    decrypts = f"{code['kem']} in {code['shares']} shares" if code["kem"] else "no KEM"
    yield "Bootloader", f"{', '.join(code['signatures'])}; {decrypts}; {code['mode']} mode"
    if code["version"]:
        yield "  Version", code["version"]
    if code["digest"]:
        yield "  Digest", code["digest"]
    yield "  Takes", f"packages of up to {code['max_package']:,} bytes"
    yield "  Features", ", ".join(code["features"])
    for number, each in enumerate([facts, *facts["other_images"]]):
        image, label = each["image"], f"Image {number or ''}"
        yield label, f"{image['version']}, {each['phase']}" if image else "none that can be read"
        if image:
            yield "  Digest", image["image_digest"]
            yield "  Body digest", image["body_digest"]
        if number:
            yield "  Floor", f"{each['floor']:#018x}"
    yield "Debug port", _DEBUG_PORT[facts["debug_locked"]]


def _anchors(device: ProvisionedDevice) -> list[dict[str, Any]]:
    """In order of rank. A provisioned one that is revoked stays where it was listed."""
    roster, budget = device.roster, device.budget
    keys, ranked = list(device.identity.policy.anchors), list(roster.live.values())
    for place, key in reversed(roster.live.items()):
        if place in roster.sponsors:  # Directly before the live anchor of the next rank.
            keys.insert(keys.index(ranked[ranked.index(key) + 1]), key)
    places = {key.kid: place for place, key in roster.live.items()}
    listed = []
    for key in keys:
        facts: dict[str, Any] = {"algorithm": key.algorithm.name, "kid": key.kid.hex()}
        facts["revoked"] = key.kid not in places
        if (at := places.get(key.kid)) is not None:
            if at in roster.sponsors:
                facts["added_by"] = roster.live[roster.sponsors[at]].kid.hex()
            if key.algorithm.post_quantum and budget.allowed:
                facts["budget"] = budget.left(roster, at)
        listed.append(facts)
    return listed


def _device_key(identity: Identity) -> dict[str, Any] | None:
    if identity.kem is None:
        return None
    kid = None if identity.awaits_key else identity.device_kid.hex()
    origin = {"made_on_device": True} if identity.cells else {}
    return {"algorithm": identity.kem.name, "kid": kid, **origin}


def _bootloader(memory: Memory, device: ProvisionedDevice, board: Board | None) -> dict[str, Any]:
    build, digest = device.build, None
    if board:
        area = board.areas["bootloader"]
        digest = sha256(memory.read(area.address, area.size, build.erased_value)).hexdigest()
    return {
        "signatures": [algorithm.name for algorithm in build.signatures],
        "kem": build.kem and build.kem.name,
        "shares": build.shares,
        "mode": build.mode,
        "version": build.version_record and str(device.state.bootloader.version),
        "max_package": build.max_package,
        "features": build.features.names,
        "digest": digest,
    }


def _image(image: Package | None) -> dict[str, Any] | None:
    if not image:
        return None
    return {
        "version": str(image.version),
        "image_digest": image.image_digest.hex(),
        "body_digest": base_digest(image.body).hex(),
    }


def _debug_locked(memory: Memory, words: dict[int, int]) -> bool | None:
    """None where a HEX file cannot lock the port, or the board is unknown."""
    if not words:
        return None
    return all(
        [part.data for part in memory.within(address, 4)] == [value.to_bytes(4, "little")]
        for address, value in words.items()
    )
