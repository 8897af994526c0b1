"""SMP's image management in front of the real bootloader core, an `etslab.host_device`.

It answers as Zephyr 4.3 and MCUboot 2.3's recovery do, and like them takes the slots' state from
the trailers that the core leaves.
"""

import hashlib
import struct

import cbor2

from sign_update.layout import area_name
from sign_update.package.targets import BOOTLOADER

SLOTS = ("primary", "secondary")
HEADER = struct.Struct(">BBHHBB")
IMAGE_MAGIC = 0x96F3B83D
TRAILER_MAGIC = bytes.fromhex("77c295f360d2ef7f3552500f2cb67980")

ECHO_CONTROL, RESET, PARAMETERS = (2, 0, 1), (2, 0, 5), (0, 0, 6)
LIST, SET_STATE, UPLOAD = (0, 1, 0), (2, 1, 0), (2, 1, 1)
NOT_SUPPORTED = {"rc": 8}
NO_FREE_SLOT, HASH_NOT_FOUND, TEST_OF_ACTIVE_DENIED = 9, 8, 33


def image_error(code):
    return {"err": {"group": 1, "rc": code}}


class SmpDevice:
    def __init__(self, core):
        self.core = core
        self.buffer_size = 1024
        self.tells_buffer_size = True
        self.outcome_group = 69
        self.knows_targets = True
        self.gives_news = True
        self.recovery = False
        self.button_held = False
        self.on_boot = lambda: None
        """What the application does first, such as confirming itself."""
        self.meddle = lambda command, request, answer: [answer()]
        """Gives the answers to send, to play a bad link or an odd server."""
        self.requests = []
        self.resets = 0
        self.reset_due = False
        self.received = bytearray()
        self.session = None
        self.slot = None

    def restart(self):
        self.resets += 1
        self.session, self.received, self.reset_due = None, bytearray(), False
        self.recovery = self.button_held or self.core.power_on().status != "ok"
        if not self.recovery:
            self.on_boot()

    def count(self, command):
        return sum(seen == command for seen, _ in self.requests)

    def frames_for(self, frame):
        """The frames that answer one. A frame too long for the buffer is dropped, as in Zephyr."""
        if len(frame) + 4 > self.buffer_size:
            return []
        first, _, length, group, sequence, number = HEADER.unpack_from(frame)
        assert length == len(frame) - HEADER.size
        command, request = (first & 7, group, number), cbor2.loads(frame[HEADER.size :])
        self.requests.append((command, request))
        answers = self.meddle(command, request, lambda: self._answer(command, request))
        bodies = [body if isinstance(body, bytes) else cbor2.dumps(body) for body in answers]
        return [HEADER.pack(first + 1, 0, len(b), group, sequence, number) + b for b in bodies]

    def _answer(self, command, request):
        if command == RESET:
            self.reset_due = True
            return {}
        if command == UPLOAD:
            return self._upload(request)
        if self.recovery:
            return {ECHO_CONTROL: {"rc": 0}, LIST: {"images": []}}.get(command, NOT_SUPPORTED)
        if command == PARAMETERS and self.tells_buffer_size:
            return {"buf_size": self.buffer_size, "buf_count": 4}
        if command == LIST:
            return {"images": self.images(), "splitStatus": 0}
        if command == SET_STATE:
            return self._set_state(request)
        if command == (0, self.outcome_group, 0):
            return self._outcome(request.get("target", 0))
        if command == (0, self.outcome_group, 1) and self.gives_news:
            return {"news": self.core.news(request.get("target", 0))}
        if command == (0, self.outcome_group, 2):
            return self._key_piece(request["off"])
        return NOT_SUPPORTED

    def _key_piece(self, offset):
        key = self.core.public_key()
        if key is None:
            return {"error": "bad-device-key"}
        return {"alg": key.algorithm.cose, "kid": key.kid, "data": key.raw[offset : offset + 128]}

    def _outcome(self, target):
        action, version, error = self.core.outcome(target if self.knows_targets else 0)
        answer = {
            "etsboot": 1,
            "action": action,
            "error": error,
            "version": version,
            "trial": self.core.on_trial(),
            "limit": 0 if error == "wrong-target" else self.core.build.max_package,
        }
        if self.knows_targets:
            answer["target"] = target
            if self.core.flash.bootloader:
                answer["bootloader"] = self.core.image(BOOTLOADER)
        return answer

    def _next_boot(self, image=0):
        primary, secondary = (self.core.read(area_name(slot, image), -32) for slot in SLOTS)
        if secondary[16:] == TRAILER_MAGIC:
            return "permanent" if secondary[8] == 1 else "test"
        unconfirmed = primary[16:] == TRAILER_MAGIC and primary[0] == 1 and primary[8] != 1
        return "revert" if unconfirmed else "same"

    def images(self):
        if self.core.flash.images == 1:
            return self._slots_of(0)
        numbers = range(self.core.flash.images)
        return [{"image": image, **slot} for image in numbers for slot in self._slots_of(image)]

    def _slots_of(self, image):
        plan = self._next_boot(image)
        running = {"active": True, "confirmed": plan != "revert"}
        stored = {
            "pending": plan in ("test", "permanent"),
            "permanent": plan == "permanent",
            "confirmed": plan == "revert",
        }
        offset = 0 if plan == "revert" else self.core.build.update_offset
        slots = [
            (self.core.read(area_name("primary", image)), running),
            (self.core.read(area_name("secondary", image), offset), stored),
        ]
        images = []
        for slot, (data, flags) in enumerate(slots):
            magic, header, body, *version, build = struct.unpack_from("<I4xH2xI4xBBHI", data)
            if magic == IMAGE_MAGIC:
                name = ".".join(map(str, [*version, build] if build else version))
                digest = data[header + body + 8 :][:32]
                images.append({"slot": slot, "version": name, "hash": digest, **flags})
        return images

    def _set_state(self, request):
        found = next((each for each in self.images() if each["hash"] == request["hash"]), None)
        if not found:
            return image_error(HASH_NOT_FOUND)
        image = found.get("image", 0)
        if found["slot"] == 1:
            assert self.core.request(permanent=request["confirm"], target=image).status == "ok"
        elif request["confirm"]:
            # Zephyr writes that image's own trailer, which counts only for the first of a set.
            if not any(self._next_boot(earlier) == "revert" for earlier in range(image)):
                assert self.core.confirm().status == "ok"
        else:
            return image_error(TEST_OF_ACTIVE_DENIED)
        return {"images": self.images()}

    def _upload(self, request):
        resumed = not self.recovery and self.session and self.session["sha"] == request.get("sha")
        if request["off"] == 0 and not resumed:
            # Stock recovery would put image 0 in the primary slot.
            assert request["image"] in ([2] if self.recovery else range(self.core.flash.images))
            image = 0 if self.recovery else request["image"]
            assert len(request["data"]) >= 32
            if not self.recovery and self._next_boot(image) != "same":
                return image_error(NO_FREE_SLOT)
            self.slot = area_name("secondary", image)
            self.core.erase(self.slot)
            self.session, self.received = request, bytearray()
        if not self.session or request["off"] != len(self.received):
            return {"off": len(self.received)}
        offset = self.core.build.update_offset + request["off"]
        self.core.write(self.slot, offset, request["data"])
        self.received += request["data"]
        answer = {"off": len(self.received)}
        if len(self.received) == self.session["len"] and self.recovery:
            assert self.core.request().status == "ok"
        elif len(self.received) == self.session["len"]:
            answer["match"] = hashlib.sha256(self.received).digest() == self.session["sha"]
            self.session, self.received = None, bytearray()
        return answer
