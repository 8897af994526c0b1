"""Writing a provisioned image to a chip: erase, program, read back, and only then lock.

The image holds the device key. No message may quote its bytes.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from pyocd.core.exceptions import Error as ProbeError  # type: ignore[import-untyped]

from sign_update.areas.identity import MAGIC, Identity
from sign_update.errors import SignUpdateError
from sign_update.flashing import probe, transfer
from sign_update.flashing.chip import ProbedChip, Target
from sign_update.flashing.made_key import await_key
from sign_update.flashing.nrf52840 import Nrf52840
from sign_update.flashing.stm32f4 import Stm32f4
from sign_update.image.memory import Memory
from sign_update.keys import PublicKey
from sign_update.layout.board import Board
from sign_update.progress import Progress

_CHIPS: dict[str, type[ProbedChip]] = {"nrf52840": Nrf52840, "stm32f4": Stm32f4}

_KID = slice(40, 72)  # in the identity area
_WITH_CELLS = MAGIC + (2).to_bytes(4, "little")


@dataclass(frozen=True)
class Settings:
    probe_id: str | None
    hertz: int
    erase: bool
    """Go on even if the chip is locked, or holds a key that is not the image's."""
    lock: bool
    breakpoints: bool


def flash(
    image: Memory,
    board: Board,
    settings: Settings,
    progress: Progress,
    enrol: Callable[[PublicKey], str] | None = None,
) -> list[str]:
    """Make the chip hold `image` and nothing else, and start it. Return the lines of a report.

    `enrol` is given the key that the device makes, and returns a line.
    """
    if not board.folders:
        raise SignUpdateError(
            f"`flash` needs a board's folder, and {board.name} has none: "
            "write the image with `west flash --erase`, or the chip maker's tool"
        )
    if board.probe_target is None:
        raise SignUpdateError(f"{board.name}'s board.toml needs probe.target, pyOCD's chip name")
    kind = _chip_kind(board)
    _check_image(image, board, kind)
    words = _option_words(image, board, kind)
    if settings.lock and not kind.can_lock:
        raise SignUpdateError(f"--lock-debug needs probe.protection in {board.name}'s board.toml")
    if kind.words_lock(words) and not settings.lock:
        raise SignUpdateError("the image locks the debug port: add --lock-debug if you mean that")
    identity = _identity_with_cells(image, board) if enrol else None

    with probe.connect(
        board.probe_target, settings.probe_id, settings.hertz, erase=settings.erase
    ) as target:
        chip = kind(target)
        chip.check_model()
        chip.feed_watchdog()
        _check_flash_map(target, board)
        if chip.is_locked() and not settings.erase:
            raise probe.LockedError
        if not settings.erase:
            _protect_other_key(chip, image, board)
        chip.restart()  # This lifts the locks that the bootloader set.
        # All of it: a state bank or an update left from before would outrank the image.
        with progress.waiting("Erasing the chip", chip.erase_seconds):
            chip.erase()
        try:
            transfer.program(chip, image, board, progress)
            transfer.check(chip, image, board, progress)
            report = chip.write_options(words, breakpoints=settings.breakpoints)
            if enrol and identity:
                with progress.waiting("Waiting for the device's key", 2):
                    key = await_key(chip, identity, board)
                report.append(enrol(key))
            if settings.lock:
                chip.lock()
            else:
                chip.keep_open()
        except (SignUpdateError, ProbeError) as error:
            raise SignUpdateError(f"{error}; {_abandon(chip)}") from error
        _start(target, locked=settings.lock)

    if settings.lock:
        return [*report, "The debug port locks at the next power-up: cycle the power now."]
    return [*report, "The debug port is OPEN, so a probe can read the device (see --lock-debug)."]


def _chip_kind(board: Board) -> type[ProbedChip]:
    if board.protection is None:
        return ProbedChip
    if board.protection not in _CHIPS:
        raise SignUpdateError(
            f"{board.name}'s probe.protection must be {' or '.join(_CHIPS)}, "
            f"not {board.protection!r}"
        )
    return _CHIPS[board.protection]


def _check_image(image: Memory, board: Board, kind: type[ProbedChip]) -> None:
    for segment in image.segments:
        home = kind.option_area if segment.address in kind.option_area else board.flash
        if segment.address not in home or segment.end > home.stop:
            stray = home.stop if segment.address in home else segment.address
            raise SignUpdateError(
                f"the image has data at {stray:#010x}, outside the flash of {board.name}"
            )
    identity = image.read(board.areas["identity"].address, len(MAGIC))
    bootloader = board.areas["bootloader"]
    if identity != MAGIC or not any(image.within(bootloader.address, bootloader.size)):
        raise SignUpdateError(
            f"this is no whole flash image for {board.name}: make one with `sign-update provision`"
        )


def _identity_with_cells(image: Memory, board: Board) -> Identity:
    area = board.areas["identity"]
    identity = Identity.decode(image.read(area.address, area.size, board.erased_value))
    if not identity.awaits_key:
        raise SignUpdateError("--enrol needs a new image from `provision --key-on-device`")
    return identity


def _option_words(image: Memory, board: Board, kind: type[ProbedChip]) -> dict[int, int]:
    """The board's option words and the image's. Where both give one, the image's stands."""
    words = dict(board.option_words)
    for address in words:
        if address not in kind.option_area[::4]:
            raise SignUpdateError(
                f"{board.name}'s option word at {address:#010x} is not one that `flash` can write"
            )
    for address in kind.option_area[::4]:
        if any(image.within(address, 4)):
            words[address] = int.from_bytes(image.read(address, 4), "little")
    return words


def _check_flash_map(target: Target, board: Board) -> None:
    for sector in board.sectors:
        region = target.memory_map.get_region_for_address(sector.start)
        if region is None or not region.is_flash or region.flash is None:
            raise SignUpdateError(
                f"pyOCD's target {board.probe_target} has no flash at {sector.start:#010x}"
            )


def _protect_other_key(chip: ProbedChip, image: Memory, board: Board) -> None:
    """A device's key may exist nowhere else, and releases are encrypted to it."""
    address = board.areas["identity"].address
    held = transfer.read(chip, address, _KID.stop)
    kid = held[_KID]
    if held.startswith(_WITH_CELLS):
        kid = _made_kid(chip, board)
    if held.startswith(MAGIC) and any(kid) and kid != image.read(address, _KID.stop)[_KID]:
        raise SignUpdateError(
            f"the chip holds another device key (kid {kid.hex()[:16]}): --erase destroys it"
        )


def _made_kid(chip: ProbedChip, board: Board) -> bytes:
    area = board.areas["identity"]
    try:
        return Identity.decode(transfer.read(chip, area.address, area.size)).device_kid
    except SignUpdateError as error:
        raise SignUpdateError(
            f"the chip may hold a key that it made, but {error}: --erase destroys it"
        ) from None


def _abandon(chip: ProbedChip) -> str:
    """Try to leave no key behind on a board that is bound for the reject bin."""
    try:
        chip.restart()
        chip.erase()
    except (SignUpdateError, ProbeError):
        return "the chip may hold the device key, with its debug port open"
    return "the chip was erased again"


def _start(target: Target, *, locked: bool) -> None:
    if not locked:
        target.reset()
        return
    # The reset may shut us out before pyOCD sees it finish.
    target.session.options["reset.core_recover.timeout"] = 0
    with suppress(ProbeError):
        target.reset()
