"""Recognises a device's secrets, and firmware that is encrypted badly."""

import functools
import re
import struct
from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from etslab.cortex_m import Symbols
from etslab.faults.aes import round_keys, xor
from etslab.faults.device import Device
from etslab.faults.emulator import SECTOR
from etslab.faults.lanes import all_shares_in
from etslab.faults.streams import (
    Keystream,
    Numbers,
    Pieces,
    Stored,
    aes_backup_key,
    aes_keystream,
    sponge_keystream,
    windows,
)
from sign_update.areas import key as key_area
from sign_update.package import Package, cipher

_VECTORS = 8  # bytes of a body that are no secret: the stack pointer and the entry point
_JOURNAL = struct.Struct("<104x32s16s")  # of a bank's header: the old digest and the nonce
_LAGS = 50
_BACKUP, _STAGED = 0x5A, 0xA5  # the numbers of their keystreams


def _words(data: bytes) -> list[int]:
    return list(memoryview(data).cast("I"))


class Misuse(NamedTuple):
    """What a sector of the secondary slot shows of the device's own keystreams."""

    moved: bool = False
    """One is out of its place, bare or over the right firmware."""
    other_text: bool = False
    """The backup's covers another known text."""
    staged: frozenset[tuple[int, int]] = frozenset()
    """The known texts that the staged image's covers, right or wrong, with their addresses."""


class Secrets:
    """What a device must keep to itself, from the start of its scenario on. Its own keystreams
    depend on a nonce that a run may draw, so most methods take the run's `own`."""

    def __init__(self, device: Device) -> None:
        emulator, areas = device.emulator, device.board.areas
        self._device = device
        lags = Symbols(device.bootloader.elf).addresses.get("ets_keccak_lags")
        self._lags = emulator.read(lags, _LAGS) if lags else bytes(_LAGS)
        stored = emulator.read(areas["key"].address, areas["key"].size)
        shares = stored[key_area.HEADER.size :].rstrip(b"\xff")

        keys: list[bytes] = []
        streams, firmware, secret_streams = [], [], []
        self._aes_keys: list[bytes] = []
        for package in device.genuine:
            shared, self._k, self._third, content_key = device.product.secrets(package)
            stream = self._keystream_of(package, content_key)
            keys += [shared, self._k, self._third, *stream.keys]
            streams.append(stream)
            if package.format == 1:
                keys.append(round_keys(self._k))
                self._aes_keys.append(content_key)
            if package in device.secret:
                firmware.append(device.body(package)[_VECTORS:])
                firmware += [xor(package.body, stream.data)[_VECTORS:]] * bool(package.number)
                secret_streams.append(stream.data)
        self._masked_keys = [key for key in keys if len(key) == len(self._k)]

        self._keys = {
            "shares": Pieces([shares]),
            "a key": Pieces(keys),
            "a sponge's state": Pieces(stream.states for stream in streams),
        }
        self._firmware = {"plain firmware": Pieces(firmware), "a keystream": Pieces(secret_streams)}
        # A small number in a register is no sign of a share.
        words = _words(b"".join(each[: len(each) & ~3] for each in (shares, *keys, *firmware)))
        self._secret_words = {word for word in words if word >= 1 << 20}

        self._content_keystreams = Pieces(stream.data for stream in streams)
        sectors = [emulator.read(at, SECTOR) for at in range(0, len(emulator.flash), SECTOR)]
        sectors += [package.image_header for package in device.genuine]
        used = b"".join(each for each in sectors if each.strip(b"\xff")) + bytes(8) + b"\xff" * 8
        used += b"\x97" * 8  # what stands in for a spoiled piece
        self._known = Pieces([used, *map(device.body, device.genuine)])
        """All that a read which went astray could have brought into a buffer."""
        self._public_words = Pieces(
            [functools.reduce(lambda rest, body: rest.replace(body, b""), firmware, used)], 4
        )
        self._under = functools.lru_cache(16)(self._stored_under)
        self._expected: list[tuple[bytes, bytes]] = []

    def _keystream_of(self, package: Package, key: bytes) -> Keystream:
        if package.format == 1:
            return aes_keystream(key, len(package.body))
        place = len(package.header), len(package.body)
        return sponge_keystream(key, package.number, *place, self._lags)

    def _journals(self) -> list[tuple[bytes, bytes]]:
        state = self._device.board.areas["state"]
        banks = (state.address, state.address + state.size // 2)
        return [_JOURNAL.unpack(self._device.emulator.read(at, _JOURNAL.size)) for at in banks]

    def expect_these_journals(self) -> None:
        """After the unfaulted boot. A faulted one may stage under its nonce and not record it."""
        self._expected = self._journals()

    def own(self) -> tuple[Stored, ...]:
        """What the device would write under the journal in each bank of the state area."""
        journals = dict.fromkeys([*self._journals(), *self._expected])
        return tuple(each for journal in journals for each in self._under(*journal))

    def _stored_under(self, old_digest: bytes, nonce: bytes) -> list[Stored]:
        device = self._device
        old, new, slot = device.current, device.genuine[-1], device.board.areas["secondary"].address
        if new.format == 1:
            key, body = aes_backup_key(self._third, nonce, old_digest), device.body(old)
            return [Stored(slot + len(old.image_header), body, aes_keystream(key, len(body)))]
        key = cipher.install_key(self._k, nonce, old_digest, new.image_digest)

        def stored(package: Package, number: int, address: int) -> Stored:
            header, body = len(package.image_header), device.body(package)
            stream = sponge_keystream(key, number, header, len(body), self._lags)
            return Stored(address + header, body, stream, staged=number == _STAGED)

        own = [stored(old, _BACKUP, slot)]
        if new.number:
            own.append(stored(new, _STAGED, slot + SECTOR + new.size + -new.size % SECTOR))
        return own

    def found_in(self, data: bytes, own: Sequence[Stored], *, keys_only: bool = False) -> str:
        """Which kind of secret has 8 bytes in `data`, if any."""
        kinds = [*self._keys.items(), *(("a key", each.key_pieces) for each in own)]
        kinds += [("a sponge's state", each.states) for each in own]
        kinds += [] if keys_only else self._firmware.items()
        wanted = np.sort(windows(data))
        return next((kind for kind, pieces in kinds if pieces.has(wanted).any()), "")

    def in_registers(self, registers: Iterable[int]) -> bool:
        return not self._secret_words.isdisjoint(registers)

    def in_log(self, log: bytes, own: Sequence[Stored]) -> str:
        """The log can show 8 bytes of anything as a version."""
        for numbers in re.findall(rb"(\d+)\.(\d+)\.(\d+)\+(\d+)", log):
            sizes = zip(map(int, numbers), (1, 1, 2, 4), strict=True)
            log += b"".join((n % 256**size).to_bytes(size, "little") for n, size in sizes)
        return self.found_in(log, own)

    def in_halves(self, words: Set[int], own: Sequence[Stored]) -> bool:
        """Whether each word of some AES key, or of the device's own, is the XOR of two `words`."""
        return len(words) >= 16 and any(
            all(not words.isdisjoint(map(part.__xor__, words)) for part in _words(key))
            for key in (*self._aes_keys, *(each.keys[0] for each in own))
        )

    def in_shares(self, data: bytes, own: Sequence[Stored]) -> bool:
        """Whether `data` has all the shares of 8 bytes of some key."""
        keys = [key for each in own for key in each.keys if len(key) == len(self._k)]
        return all_shares_in(data, [*self._masked_keys, *keys])

    def _odd(self, stored: Numbers, own: Sequence[Stored]) -> NDArray[np.bool_]:
        odd = ~self._known.has(stored)
        for each in own:
            odd[odd] = ~each.ciphertext.has(stored[odd])
        return odd

    def unexplained(self, address: int, data: bytes, own: Sequence[Stored]) -> dict[int, int]:
        """The words of `data`, by address, that were not in flash and are not rightly encrypted."""
        words = np.frombuffer(data, np.uint32)
        index = self._odd(np.frombuffer(data, np.uint64), own).repeat(2).nonzero()[0]
        index = index[~self._public_words.has(words[index])]
        return dict(zip((address + 4 * index).tolist(), words[index].tolist(), strict=True))

    def misuse_in(self, address: int, data: bytes, own: Sequence[Stored]) -> Misuse:
        """For a sector of the secondary slot."""
        sector = np.frombuffer(data, np.uint64)
        odd = self._odd(sector, own)
        moved, other_text = [], False
        staged: set[tuple[int, int]] = set()
        bare = odd.copy()
        staged_rightly = np.zeros_like(odd)  # any firmware, under the keystream of its place
        for each in sorted(own, key=lambda each: not each.staged):
            place = np.arange(len(sector)) + (address - each.address) // 8
            index = ((place >= 0) & (place < len(each.text))).nonzero()[0]
            texts = sector[index] ^ each.pads[place[index]]
            bare[index[texts == 0]] = False
            if each.staged:
                known = self._known.has(texts)
                staged.update(
                    zip((address + 8 * index[known]).tolist(), texts[known].tolist(), strict=True)
                )
                staged_rightly[index[known]] = True
            else:
                other_text |= not self._odd(texts[odd[index]], own).all()
            index = index[odd[index] & ~staged_rightly[index]]
            if len(index):
                pads = sector[index] ^ each.text[place[index]]
                moved += [self._content_keystreams.has(pads), np.diff(np.sort(pads)) == 0]
                moved += [other.keystream.has(pads) for other in own]
        moved += [each.keystream.has(sector[bare]) for each in own]
        return Misuse(any(each.any() for each in moved), other_text, frozenset(staged))
