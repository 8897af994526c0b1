"""Whether a new bootloader can take the place of the one that a device runs."""

from collections.abc import Collection

from sign_update.algorithms import Algorithm
from sign_update.areas.build_record import BuildRecord
from sign_update.errors import PackageError, SignUpdateError
from sign_update.factory.boards import why_not_for
from sign_update.image.memory import Memory
from sign_update.layout.board import Board
from sign_update.trust.features import Features

_ALWAYS_NEEDED = Features.FORMAT_2 | Features.SELF_UPDATE
_NEVER_DROPPED = Features.ADD_TRUST | Features.KEY_ON_DEVICE


def check_successor(
    body: bytes,
    running: BuildRecord | None = None,
    board: Board | None = None,
    anchors: Collection[Algorithm] | None = None,
) -> BuildRecord:
    """Check a bootloader against all that is known of a device, and give its record.

    `anchors` are the algorithms of the device's live post-quantum anchors.
    """
    try:
        new = BuildRecord.find(Memory([(0, body)]))
    except SignUpdateError as error:
        raise _unsuitable(f"{error}; give the build's bootloader-update.bin") from None
    if not (new.replaceable and new.version_record) or _ALWAYS_NEEDED not in new.features:
        raise _unsuitable("it was not built to run under a stage 0")
    if len(body) > new.replaceable.size:
        raise PackageError(
            "too-large",
            f"the bootloader has {len(body):,} bytes, and at most {new.replaceable.size:,} fit",
        )
    if board and (why := why_not_for(new, board)):
        raise _unsuitable(f"it was not built for {board.name}: {why}")
    if running and (why := _difference(new, running)):
        raise _unsuitable(why)
    if anchors is not None and not set(anchors).intersection(new.signatures):
        raise _unsuitable(
            f"it verifies only {', '.join(map(str, new.signatures))}, "
            "and so none of the device's post-quantum keys"
        )
    old = running and running.version_record
    if old and new.version_record.version < old.version:
        raise PackageError(
            "rollback",
            f"the bootloader was built as version {new.version_record.version}, "
            f"and the device runs {old.version}",
        )
    return new


def _difference(new: BuildRecord, running: BuildRecord) -> str | None:
    def geometry(build: BuildRecord) -> object:
        return build.areas, build.replaceable, build.mailbox, build.write_size, build.erased_value

    if geometry(new) != geometry(running):
        return "it was built for another flash map"
    for name, ours, theirs in [
        ("KEM", new.kem or "none", running.kem or "none"),
        ("number of shares", new.shares, running.shares),
        ("mode", new.mode, running.mode),
    ]:
        if ours != theirs:
            return f"its {name} is {ours}, and the device's is {theirs}"
    if dropped := (running.features & _NEVER_DROPPED & ~new.features).names:
        return f"it lacks the feature {dropped[0]}, which the device's bootloader has"
    if new.version_record and running.version_record:
        versions = zip(new.version_record.reads, running.version_record.reads, strict=True)
        if any(ours < theirs for ours, theirs in versions):
            return "it reads older stored formats than the device's bootloader"
    return None


def _unsuitable(why: str) -> PackageError:
    return PackageError("unsuitable-bootloader", f"the bootloader would not suit the device: {why}")
