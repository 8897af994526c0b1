"""A device's SMP server: Zephyr's management groups and ours, or MCUboot's serial recovery."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from smp.header import OP

from sign_update.algorithms import by_cose
from sign_update.errors import SignUpdateError
from sign_update.keys import PublicKey
from sign_update.layout.model import MAX_IMAGES
from sign_update.package.targets import APPLICATION
from sign_update.smp.link import Command, Link, Message, RejectionError, SilenceError, printable

_ECHO_CONTROL = Command("control its echo", OP.WRITE, 0, 1)
_RESET = Command("reset", OP.WRITE, 0, 5)
_PARAMETERS = Command("give its buffer size", OP.READ, 0, 6)
_LIST = Command("list its images", OP.READ, 1, 0)
_MARK = Command("mark the update for install", OP.WRITE, 1, 0)
_CONFIRM = Command("confirm the update", OP.WRITE, 1, 0)
_UPLOAD = Command("take the upload", OP.WRITE, 1, 1)

# To an application, a number names an image, whose secondary slot takes the update. To stock
# recovery, 0 is the primary slot and 2 is the secondary.
_RECOVERY_IMAGE = 2
_RECOVERY_BUFFER = 512  # half of MCUboot's default, which it does not tell

_ERASE_SECONDS = 30.0  # The first piece may wait for a whole slot to be erased.
_HEADER_SIZE = 32  # Zephyr wants it all in the first piece.
_MAX_SETBACKS = 8


@dataclass(frozen=True)
class Slot:
    """An entry of the image list."""

    version: str
    digest: object
    confirmed: bool
    pending: bool
    permanent: bool


class Slots(NamedTuple):
    running: Slot | None
    stored: Slot | None

    @property
    def pending(self) -> Slot | None:
        return self.stored if self.stored and self.stored.pending else None


@dataclass(frozen=True)
class Status:
    """The answer of etsboot's own group: ets_last_outcome(), and what limits the next update."""

    action: str
    error: str
    version: str
    trial: bool
    limit: int | None
    bootloader: str | None
    """Its version, if it can replace itself."""


class Server:
    def __init__(self, link: Link, outcome_group: int, buffer_size: int | None) -> None:
        self.link = link
        self._status = Command("give the last outcome", OP.READ, outcome_group, 0)
        self._news = Command("give its news", OP.READ, outcome_group, 1)
        self._key = Command("give its public key", OP.READ, outcome_group, 2)
        self._buffer_size = buffer_size

    async def in_recovery(self, *, tries: int = 3) -> bool:
        """Recovery acknowledges this command and does nothing. Zephyr does not have it."""
        return await self._optional(_ECHO_CONTROL, {"echo": 0}, tries) is not None

    async def slots(self) -> list[Slots]:
        """For each image that a device can have. The application's, the first, is running."""
        images = (await self.link.ask(_LIST, {})).get("images")
        entries = [e for e in (images if isinstance(images, list) else ()) if isinstance(e, dict)]

        def find(image: int, slot: int) -> Slot | None:
            found = (e for e in entries if (e.get("image", 0), e.get("slot")) == (image, slot))
            return next(map(_slot, found), None)

        if find(APPLICATION, 0) is None:
            raise SignUpdateError(f"{self.link.endpoint} lists no running image")
        return [Slots(find(image, 0), find(image, 1)) for image in range(MAX_IMAGES)]

    async def status(self, target: int = APPLICATION) -> Status | None:
        """None if the application lacks the group, or uses its number for something else.

        Also if it is from before there were targets, and answers about the wrong one.
        """
        answer = await self._optional(self._status, _about(target))
        if answer is None or "etsboot" not in answer or answer.get("target", APPLICATION) != target:
            return None
        limit = answer.get("limit")
        return Status(
            action=printable(answer.get("action")),
            error=printable(answer.get("error")),
            version=printable(answer.get("version")),
            trial=answer.get("trial") is True,
            limit=limit if isinstance(limit, int) and 0 < limit < 1 << 32 else None,
            bootloader=printable(answer["bootloader"]) if "bootloader" in answer else None,
        )

    async def news(self, target: int) -> str | None:
        """The line of ets/news.h, unchecked. None from an application that does not give it."""
        if await self.status(target) is None:
            return None  # Command 1 of someone else's group could do anything.
        text = (await self._optional(self._news, _about(target)) or {}).get("news")
        return text if isinstance(text, str) else None

    async def public_key(self) -> PublicKey:
        """The key that the device has made. Nothing proves that it comes from that device."""
        if await self.status() is None:  # Command 2 of someone else's group could do anything.
            raise SignUpdateError("the device runs no application with etsboot's SMP group")
        raw = b""
        while True:
            answer = await self.link.ask(self._key, {"off": len(raw)})
            if "error" in answer:
                raise SignUpdateError(
                    f"the device shows no key ({printable(answer['error'])}): it was not "
                    "provisioned with --key-on-device, or its boot log says why it made none"
                )
            number, piece = answer.get("alg"), answer.get("data")
            if not isinstance(number, int) or not isinstance(piece, bytes) or not piece:
                raise SignUpdateError("the device's answer holds no piece of a key")
            raw += piece
            key = PublicKey(by_cose(number), raw, source="the device's key")
            if len(raw) >= key.algorithm.public_size:
                break
        if len(raw) != key.algorithm.public_size or key.kid != answer.get("kid"):
            raise SignUpdateError("the device's public key does not match its kid: run again")
        return key

    async def upload(
        self, data: bytes, image: int, recovery: bool, advance: Callable[[int], None]
    ) -> None:
        """Store `data` in the secondary slot. The server says where to go on, so it can resume."""
        await self._learn_buffer_size(recovery)
        offset = setbacks = 0
        while offset < len(data):
            try:
                if offset == 0:
                    answer = await self._first_piece(data, image, recovery)
                else:
                    answer = await self.link.ask(_UPLOAD, self._piece({"off": offset}, data))
            except SilenceError as error:
                raise SilenceError(
                    f"{error}, after {offset:,} of {len(data):,} bytes: run again to go on"
                ) from None
            wanted = answer.get("off")
            if not isinstance(wanted, int) or not 0 <= wanted <= len(data):
                raise SignUpdateError("the device asked for an offset outside the package")
            if answer.get("match") is False:
                raise SignUpdateError("the device's copy differs from the package: run again")
            setbacks += wanted <= offset
            if setbacks > _MAX_SETBACKS:
                raise SignUpdateError(f"the upload is stuck: the device keeps asking for {wanted}")
            offset = wanted
            advance(offset)

    async def mark(self, digest: bytes, *, permanent: bool) -> None:
        await self.link.ask(_MARK, {"hash": digest, "confirm": permanent})

    async def confirm(self, digest: bytes) -> None:
        await self.link.ask(_CONFIRM, {"hash": digest, "confirm": True})

    async def reset(self) -> bool:
        """True if the device acknowledged. Sent once: a second reset would end a trial."""
        try:
            await self.link.ask(_RESET, {}, tries=1)
        except SilenceError:
            return False
        finally:
            await self.link.close()
        return True

    async def _first_piece(self, data: bytes, image: int, recovery: bool) -> Message:
        # Only this piece names the slot, and a device that restarted may have changed modes.
        request: Message = {
            "off": 0,
            "image": _RECOVERY_IMAGE if recovery else image,
            "len": len(data),
            "sha": hashlib.sha256(data).digest(),
        }
        request = self._piece(request, data)
        if len(request["data"]) < _HEADER_SIZE:
            raise SignUpdateError("the link's frames are too small to start an upload")
        for last in (False, True):
            if await self.in_recovery() != recovery:
                change = "left" if recovery else "entered"
                raise SignUpdateError(f"the device {change} recovery during the upload: run again")
            try:
                answer = await self.link.ask(_UPLOAD, request, tries=1, timeout=_ERASE_SECONDS)
                break
            except SilenceError:
                if last:
                    raise
        return answer

    def _piece(self, request: Message, data: bytes) -> Message:
        # Whole multiples of any flash's write size, since recovery drops the remainder.
        size = max(0, self.link.room({**request, "data": b""})) // 32 * 32
        return {**request, "data": data[request["off"] : request["off"] + size]}

    async def _learn_buffer_size(self, recovery: bool) -> None:
        size = self._buffer_size
        if size is None:
            told = (await self._optional(_PARAMETERS, {}) or {}).get("buf_size")
            if isinstance(told, int) and told >= 64:
                size = min(told, 0xFFFF)
            elif recovery:
                size = _RECOVERY_BUFFER
        self.link.set_buffer_size(size)

    async def _optional(self, command: Command, request: Message, tries: int = 3) -> Message | None:
        try:
            return await self.link.ask(command, request, tries=tries)
        except RejectionError:
            return None


def _about(target: int) -> Message:
    return {} if target == APPLICATION else {"target": target}


def _slot(entry: Message) -> Slot:
    # Zephyr writes 1.2.3+4 as 1.2.3.4, and 1.2.3+0 as 1.2.3.
    version = printable(entry.get("version"))
    if parts := re.fullmatch(r"(\d+\.\d+\.\d+)(?:\.(\d+))?", version):
        version = f"{parts[1]}+{parts[2] or 0}"
    return Slot(
        version=version,
        digest=entry.get("hash"),
        confirmed=entry.get("confirmed") is True,
        pending=entry.get("pending") is True,
        permanent=entry.get("permanent") is True,
    )
