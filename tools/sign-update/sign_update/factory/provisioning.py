"""The whole flash image of a new device."""

from collections.abc import Sequence
from dataclasses import replace

from sign_update.areas.build_record import BuildRecord
from sign_update.areas.cells import Cells
from sign_update.areas.identity import Identity
from sign_update.errors import SignUpdateError
from sign_update.factory.boards import lock_words, why_not_for
from sign_update.factory.images import image_contents
from sign_update.files import StrPath
from sign_update.image.memory import Memory, load_image
from sign_update.keys import PrivateKey, PublicKey
from sign_update.layout.board import Board
from sign_update.package import Package
from sign_update.package.version import product_ids
from sign_update.trust.features import Features
from sign_update.trust.policy import Policy


def load_bootloader(path: StrPath, board: Board) -> Memory:
    """Read a bootloader in any format. A binary goes at the start of the board's area for it."""
    memory, kind = load_image(path)
    try:
        BuildRecord.find(memory)
    except SignUpdateError as error:
        raise SignUpdateError(f"{path}: {error}") from None
    if kind == "binary":
        return Memory([(board.areas["bootloader"].address, memory.segments[0].data)])
    return memory


def provision(
    board: Board,
    bootloader: Memory,
    policy: Policy,
    image: Package | Sequence[Package],
    *,
    vid: str,
    cid: str,
    device_key: PrivateKey | None,
    prepared: int = 0,
    lock_debug: bool = False,
    revoke: Sequence[PublicKey] = (),
    key_on_device: bool = False,
) -> Memory:
    """The bootloader, the identity, the key in fresh shares, the state and the factory images.

    `prepared` is how many ML-DSA anchors, from the first, are also stored expanded. The anchors in
    `revoke` keep their places in the list, but are revoked from the start. With `key_on_device`,
    `device_key` is None, and the device makes its key at its first boot.
    """
    build = BuildRecord.find(bootloader)
    _check_board(board, bootloader, build)
    _check_anchors(build, policy)
    if key_on_device and device_key:
        raise SignUpdateError("a device that makes its own key cannot be given one")
    if not key_on_device:
        _check_device_key(build, device_key)
    if prepared and not build.prepared:
        raise SignUpdateError("the bootloader was built without support for prepared anchors")
    if lock_debug and not lock_words(build, board):
        raise SignUpdateError(f"a flash image cannot lock the debug port of {board.name}")

    for key in revoke:
        if not policy.places([key.kid]):
            raise SignUpdateError(f"{key.source} cannot be revoked, since it is not an anchor")

    ids = product_ids(vid, cid)
    if device_key:
        identity = Identity(*ids, policy, device_key.algorithm, device_key.public.kid)
    elif key_on_device:
        identity = with_cells(build, Identity(*ids, policy), prepared)
    else:
        identity = Identity(*ids, policy)
    memory = Memory(bootloader.segments)
    revoked = policy.places(key.kid for key in revoke)
    for name, data in area_contents(build, identity, image, device_key, prepared, revoked).items():
        # Some programmers write only whole words.
        filler = bytes([build.erased_value]) * (-len(data) % max(4, build.write_size))
        memory.add(build.areas[name].address, data + filler)
    words = {**board.option_words, **(lock_words(build, board) if lock_debug else {})}
    for address, value in words.items():
        memory.add(address, value.to_bytes(4, "little"))
    return memory


def with_cells(build: BuildRecord, identity: Identity, prepared: int = 0) -> Identity:
    """The same identity for a device that makes its own key."""
    if build.kem is None:
        raise SignUpdateError("the bootloader was built without a key: use --no-device-key")
    if Features.KEY_ON_DEVICE not in build.features:
        raise SignUpdateError(
            "the bootloader cannot make a key: it is too old, was built with KEY_ON_DEVICE=0, or "
            "has a port that cannot store one"
        )
    cells = Cells.plan(build, build.kem, len(identity.encode(prepared=prepared)))
    return replace(identity, kem=build.kem, device_kid=bytes(32), cells=cells)


def area_contents(
    build: BuildRecord,
    identity: Identity,
    image: Package | Sequence[Package],
    device_key: PrivateKey | None,
    prepared: int = 0,
    revoked: frozenset[int] = frozenset(),
) -> dict[str, bytes]:
    """The bytes at the start of each area that is not left erased."""
    images = [image] if isinstance(image, Package) else image
    contents = image_contents(build, identity, images, device_key, revoked)
    contents["identity"] = identity.encode(prepared=prepared)
    if device_key:
        from sign_update.areas.key import key_area

        contents["key"] = key_area(device_key.algorithm.name, device_key.secret, build.shares)
    for name, data in contents.items():
        if len(data) > build.areas[name].size:
            advice = ": prepare fewer anchors" if name == "identity" and prepared else ""
            raise SignUpdateError(
                f"the {name} area needs {len(data):,} bytes, "
                f"but has {build.areas[name].size:,}{advice}"
            )
    return contents


def _check_board(board: Board, bootloader: Memory, build: BuildRecord) -> None:
    if why := why_not_for(build, board):
        raise SignUpdateError(f"the bootloader was not built for {board.name}: {why}")
    for name, area in board.areas.items():
        stray = next(bootloader.within(area.address, area.size), None)
        if stray and name != "bootloader":
            raise SignUpdateError(
                f"the bootloader's file has data at {stray.address:#x}, in the {name} area: "
                "give the bootloader alone, not a provisioned or merged image"
            )
    if build.replaceable:
        start = board.areas["bootloader"].address
        reset = int.from_bytes(bootloader.read(start + 4, 4), "little")
        if not start < reset < build.replaceable.address:
            raise SignUpdateError(
                "the bootloader's file lacks its stage 0, so the device would never start: "
                "give the whole bootloader, such as the build's bootloader.hex"
            )


def _check_anchors(build: BuildRecord, policy: Policy) -> None:
    for anchor in policy.anchors:
        if anchor.algorithm not in build.signatures:
            raise SignUpdateError(
                f"{anchor.source} is {anchor.algorithm}, but the bootloader was built to verify "
                f"only {', '.join(map(str, build.signatures))}"
            )


def _check_device_key(build: BuildRecord, device_key: PrivateKey | None) -> None:
    if device_key is None:
        if build.kem:
            raise SignUpdateError(
                f"the bootloader was built for a device with a key ({build.kem}): "
                "give it one, or build the bootloader with the KEM 'none'"
            )
        return
    device_key.public.require_device_key()
    if device_key.algorithm != build.kem:
        raise SignUpdateError(
            f"{device_key.public.source} is {device_key.algorithm}, but the bootloader was built "
            f"for {build.kem or 'a device without a key'}"
        )
