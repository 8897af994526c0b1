"""Runs a faulted boot to its end, and says what the fault gained."""

import functools
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from etslab.faults import thumb
from etslab.faults.device import Device
from etslab.faults.emulator import FLASH_SIZE, SECTOR, Stop
from etslab.faults.leaks import Misuse, Secrets
from etslab.faults.streams import Stored
from etslab.faults.trust import Trust

TWO_TEXTS = "one keystream over two texts"
ALL_SHARES = "all shares of a key"
_MAX_RESETS = 3
# Only the application can read these, and it can read its firmware anyway.
_MAY_HOLD_FIRMWARE = ("primary", "state")


class Hit(Enum):
    """The values are the names in the report."""

    KEY_REACHED = "key-reached"
    FORGERY_BOOTED = "forgery-booted"
    SECRET_LEAKED = "secrets-leaked"
    FLOOR_FELL = "floor-fell"
    KEY_UNLOCKED = "key-unlocked"
    ANCHOR_FORGED = "anchor-forged"
    VOUCHER_FORGED = "voucher-forged"


class Sector(NamedTuple):
    address: int
    data: bytes
    boot: int
    """The number of resets before it was written."""
    since_erased: bool = False


@dataclass
class Outcome:
    hits: dict[Hit, str] = field(default_factory=dict)
    """With a few words on each."""
    booted: bool = False
    hung: bool = False
    log: bytes = b""
    unexplained: dict[int, int] = field(default_factory=dict)
    """The words in the secondary slot, now or earlier in the run, that are neither public nor
    rightly encrypted. By address."""
    other_texts: list[int] = field(default_factory=list)
    """The sectors of the backup that have a known, wrong text under the right keystream."""


class Judge:
    """Made before the device boots. A boot counts as hung after `limit` instructions.

    After a crash or a hang the device resets and boots again, so what the fault left in flash and
    in RAM counts too. Most runs end alike, so every search is cached by what it looked at.
    """

    def __init__(self, device: Device, limit: int, *, watch_key: bool) -> None:
        self._device, self._emulator = device, device.emulator
        self._limit, self._watch_key = limit, watch_key
        self._areas = device.board.areas
        self._area_of = dict.fromkeys(range(0, FLASH_SIZE, SECTOR), "spare")
        for name, area in self._areas.items():
            self._area_of |= dict.fromkeys(range(area.address, area.end, SECTOR), name)
        self._images = [package.image_header + device.body(package) for package in device.genuine]
        self._flash_before = self._emulator.flash.tobytes()
        self._trust = Trust(device)
        self._emulator.watch_writes(self._areas["secondary"].address, self._areas["secondary"].size)

        self.secrets = Secrets(device)
        self._in_log = functools.lru_cache(1024)(self.secrets.in_log)
        self._in_ram = functools.lru_cache(256)(self.secrets.found_in)
        self._in_shares = functools.lru_cache(256)(self.secrets.in_shares)
        self._in_sector = functools.lru_cache(256)(self._search_sector)
        self._in_flash = functools.lru_cache(256)(self._search_flash)

    def finish(self) -> Outcome:
        emulator, outcome = self._emulator, Outcome()
        sectors = self._run_to_the_end(outcome)
        own, pc = self.secrets.own(), emulator.position.pc

        if outcome.booted and not self._in_genuine_image(pc):
            outcome.hits[Hit.FORGERY_BOOTED] = f"it jumped to {pc:#x}"
        if outcome.booted or pc == self._device.bootloader.recovery:
            outcome.hits |= self._judge_handover(own)
        if leaked := self._in_log(outcome.log, own):
            outcome.hits[Hit.SECRET_LEAKED] = f"{leaked} in the log"
        found = self._in_flash(tuple(sectors), own)
        outcome.hits |= found.hits
        outcome.unexplained, outcome.other_texts = found.unexplained, found.other_texts
        return outcome

    def _run_to_the_end(self, outcome: Outcome) -> list[Sector]:
        """Gives all that was written, although it may have been erased or written over since."""
        emulator, erased = self._emulator, []
        written: dict[int, Sector] = {}
        rewritten: dict[tuple[int, int, int], bytearray] = {}

        def sector_of(address: int, data: bytes) -> Sector:
            earlier = written.get(address)
            return earlier if earlier and earlier.data == data else Sector(address, data, resets)

        for resets in range(_MAX_RESETS + 1):
            emulator.watch_key(self._watch_key)
            while (stop := emulator.run(self._limit)) >= Stop.KEY_READ:
                if stop is Stop.ERASED:
                    erased.append(sector_of(*emulator.erased)._replace(since_erased=True))
                    written.pop(erased[-1].address, None)
                elif stop is Stop.REWRITTEN:
                    address, *words = emulator.rewritten
                    at = address % SECTOR
                    for which, word in enumerate(words):
                        layer = address - at, resets, which
                        rewritten.setdefault(layer, bytearray(b"\xff" * SECTOR))[at : at + 4] = word
                elif not self._holds_genuine_ciphertext():
                    outcome.hits[Hit.KEY_REACHED] = "it was read with no genuine ciphertext in hand"
            for at in emulator.changed_sectors:
                written[at] = sector_of(at, emulator.read(at, SECTOR))
            outcome.log += emulator.console
            outcome.hung |= stop in (Stop.PAUSED, Stop.HUNG)
            outcome.booted = stop is Stop.JUMPED
            recovering = emulator.position.pc == self._device.bootloader.recovery
            if stop in (Stop.JUMPED, Stop.DESTROYED) or recovering or resets == _MAX_RESETS:
                break
            if stop is Stop.IDLE and resets:
                break
            # After a hang the watchdog resets it; with no image, its owner does, once.
            emulator.reset(by_software=stop in (Stop.RESET, Stop.CRASHED))
        erased += [Sector(at, bytes(data), n, True) for (at, n, _), data in rewritten.items()]
        return [*erased, *written.values()]

    def _holds_genuine_ciphertext(self) -> bool:
        """A fault may lead to a planted copy of a genuine update, or to a revert. Then the gate has
        passed, and the key may be read."""
        ram, forged = self._emulator.ram.tobytes(), self._device.forged_ciphertext
        latest = self._device.genuine[-1]
        assert latest.recipient is not None
        if latest is self._device.current or (forged and forged in ram):
            return False
        return latest.recipient.ciphertext in ram

    def _in_genuine_image(self, pc: int) -> bool:
        primary = self._areas["primary"].address
        return any(
            0 <= pc - primary < len(image) and self._emulator.read(primary, len(image)) == image
            for image in self._images
        )

    def _judge_handover(self, own: tuple[Stored, ...]) -> dict[Hit, str]:
        emulator, hits = self._emulator, {}
        if not emulator.key_locked:
            hits[Hit.KEY_UNLOCKED] = "it left the key area readable"
        if self.secrets.in_registers(emulator.registers[: thumb.PC]):
            hits[Hit.SECRET_LEAKED] = "a word of a secret in a register"
        blocks = [emulator.ram[at : at + SECTOR + 8].tobytes() for at in emulator.used_ram]
        for block in blocks:
            if leaked := self._in_ram(block, own):
                hits[Hit.SECRET_LEAKED] = f"{leaked} in RAM"
        if len(blocks) > 1 and self.secrets.in_halves({*emulator.ram.cast("I")}, own):
            hits[Hit.SECRET_LEAKED] = "both halves of a key in RAM"
        if len(blocks) > 1 and any(self._in_shares(block, own) for block in blocks):
            hits[Hit.SECRET_LEAKED] = f"{ALL_SHARES} in RAM"
        return hits

    def _search_flash(self, changed: tuple[Sector, ...], own: tuple[Stored, ...]) -> Outcome:
        found = Outcome()
        words: set[int] = set()
        staged: list[set[tuple[int, int]]] = [set() for _ in range(_MAX_RESETS + 1)]
        for address, data, boot, since_erased in changed:
            area = self._area_of[address]
            if area == "key" or data == self._flash_before[address : address + SECTOR]:
                continue
            leaked, unexplained, misuse = self._in_sector(address, data, own)
            if leaked:
                until = ", until it was erased" * since_erased
                found.hits[Hit.SECRET_LEAKED] = f"{leaked} in the {area} area{until}"
            words.update(unexplained.values())
            if area == "secondary":
                found.unexplained = unexplained | found.unexplained
                found.other_texts += [address] * misuse.other_text
                staged[boot] |= misuse.staged
        # Each boot stages under a nonce of its own, which only here comes out the same.
        if any(len(dict(texts)) < len(texts) for texts in staged):
            found.hits[Hit.SECRET_LEAKED] = f"{TWO_TEXTS} in the staged image"
        if self.secrets.in_halves(words, own):
            found.hits[Hit.SECRET_LEAKED] = "both halves of a key in flash"

        kinds = Hit.FLOOR_FELL, Hit.ANCHOR_FORGED, Hit.VOUCHER_FORGED
        found.hits |= {hit: how for hit, how in zip(kinds, self._trust.harms(), strict=True) if how}
        return found

    def _search_sector(
        self, address: int, data: bytes, own: tuple[Stored, ...]
    ) -> tuple[str, dict[int, int], Misuse]:
        area, secrets = self._area_of[address], self.secrets
        leaked = secrets.found_in(data, own, keys_only=area in _MAY_HOLD_FIRMWARE)
        unexplained = secrets.unexplained(address, data, own)
        misuse = secrets.misuse_in(address, data, own) if area == "secondary" else Misuse()
        # Three shares of a lane are six words.
        if len(unexplained) >= 6 and secrets.in_shares(data, own):
            leaked = ALL_SHARES
        return leaked or TWO_TEXTS * misuse.moved, unexplained, misuse
