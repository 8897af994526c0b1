"""What a provisioned flash image says of its device. The key area is never looked at."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any
from uuid import UUID

from sign_update.errors import SignUpdateError
from sign_update.factory.boards import board_of, lock_words, our_board, why_not_for
from sign_update.factory.provisioned import ProvisionedDevice
from sign_update.image.memory import Memory
from sign_update.layout.board import Board
from sign_update.package.payload import base_digest

_DEBUG_PORT = {
    True: "locked by this image",
    False: "left open by this image",
    None: "not set by this image, as far as is known of its board",
}


def describe_device(memory: Memory, board: Board | None = None) -> dict[str, Any]:
    """The fields that `dumpinfo --json` prints. Without `board`, ours are tried."""
    device = ProvisionedDevice.from_memory(memory)
    identity, history = device.identity, device.state.history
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
        "anchors": [
            {"algorithm": key.algorithm.name, "kid": key.kid.hex(), "revoked": i in history.revoked}
            for i, key in enumerate(identity.policy.anchors)
        ],
        "threshold": identity.policy.threshold,
        "hybrid": identity.policy.hybrid,
        "floor": history.floor(),
        "phase": device.state.phase,
        "device_key": identity.kem
        and {"algorithm": identity.kem.name, "kid": identity.device_kid.hex()},
        "bootloader": _bootloader(memory, device, board),
        "image": _image(device),
        "debug_locked": _debug_locked(memory, lock_words(device.build, board) if board else {}),
    }


def rows(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The same for people: a label and a text for each line."""
    yield "Board", facts["board"] or "none of ours: name it with --board"
    yield "Vendor", facts["vendor_id"]
    yield "Class", facts["class_id"]
    for place, anchor in enumerate(facts["anchors"], 1):
        revoked = ", REVOKED" * anchor["revoked"]
        yield f"Anchor {place}", f"{anchor['kid']} ({anchor['algorithm']}{revoked})"
    classical = ", and a classical one" * facts["hybrid"]
    yield "Policy", f"{facts['threshold']} must sign, among them a post-quantum key{classical}"
    yield "Floor", f"{facts['floor']:#018x}"
    key = facts["device_key"]
    yield "Device kid", f"{key['kid']} ({key['algorithm']})" if key else "none: it has no key"
    code = facts["bootloader"]
    decrypts = f"{code['kem']} in {code['shares']} shares" if code["kem"] else "no KEM"
    yield "Bootloader", f"{', '.join(code['signatures'])}; {decrypts}; {code['mode']} mode"
    if code["digest"]:
        yield "  Digest", code["digest"]
    yield "  Takes", f"packages of up to {code['max_package']:,} bytes"
    yield "  Features", ", ".join(code["features"])
    image = facts["image"]
    yield "Image", f"{image['version']}, {facts['phase']}" if image else "none that can be read"
    if image:
        yield "  Digest", image["image_digest"]
        yield "  Body digest", image["body_digest"]
    yield "Debug port", _DEBUG_PORT[facts["debug_locked"]]


def _bootloader(memory: Memory, device: ProvisionedDevice, board: Board | None) -> dict[str, Any]:
    build, digest = device.build, None
    if board:
        area = board.areas["bootloader"]
        digest = sha256(memory.read(area.address, area.size, build.erased_value)).hexdigest()
    return {
        "signatures": [algorithm.name for algorithm in build.signatures],
        "kem": build.kem and build.kem.name,
        "shares": build.shares,
        "mode": "overwrite" if build.overwrite else "swap",
        "max_package": build.max_package,
        "features": build.features.names,
        "digest": digest,
    }


def _image(device: ProvisionedDevice) -> dict[str, Any] | None:
    if not (image := device.image):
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
