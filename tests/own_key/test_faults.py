"""Single faults in the nRF52840's bootloader, while it makes its key and once it has one."""

import random
import re
import struct

from etslab.cortex_m import Symbols
from etslab.faults import thumb
from etslab.faults.emulator import AIM_GRAIN, FLASH_SIZE, Emulator, Stop
from etslab.faults.faults import DOUBLE_SKIP, SKIP, inject
from sign_update.errors import SignUpdateError
from support.emulated import BuiltProduct
from support.own_key import image_of, key_in

LIMIT = 10_000_000
DECIDING = "ets_boot|ets_make_key_once|ets_own_key_find|ets_flash_read|ets_port_read|within"
MAKING = "make_|finish_|fill_|run_pass|write_|ets_keygen|sample_|cbd2|ets_sha3_512|ets_entropy_"


class Board:
    """It stops where the gate would begin."""

    def __init__(self, entropy=1, always_equal=False):
        product = BuiltProduct("nrf52840dk")
        image = image_of(product)
        self.areas = product.board.areas
        self.symbols = Symbols(product.folder / "bootloader.elf")
        if always_equal:
            start = product.symbols["ets_equal"] & ~1
            flash = bytearray(image.read(0, FLASH_SIZE))
            flash[start : start + 4] = struct.pack("<2H", 0x2001, 0x4770)  # return 1
            image = type(image)([(0, bytes(flash))])
        self.emulator = Emulator(product.board, image)
        self.emulator.idle_at(product.symbols["ets_gate"] & ~1)
        self.emulator.start(b"", entropy)

    def area(self, name):
        return self.emulator.read(self.areas[name].address, self.areas[name].size)

    def key(self):
        """The public key and the shares; None unless it is sealed."""
        try:
            public = key_in(self.area("identity"))
        except SignUpdateError:
            return "damaged"
        return public and (public, self.area("key")[: 48 + 3 * 1536])

    def boot(self):
        """Once, with no fault. Later runs start from the flash that this leaves."""
        assert self.emulator.run(LIMIT) is Stop.IDLE
        self.emulator.start(b"", 2)

    def times(self, functions):
        """When each instruction of these functions first runs, in each chain of calls."""
        with self.emulator.exactly():
            places = self.emulator.survey(LIMIT, bytes(8 + FLASH_SIZE // AIM_GRAIN), 0)
        self.emulator.restore()
        names = map(self.symbols.function_at, places["pc"].tolist())
        times = zip(names, places["time"][:, 0].tolist(), strict=True)
        return [time for name, time in times if re.match(functions, name)]

    def faults_at(self, time, chance):
        self.emulator.restore()
        self.emulator.run(time)
        writes = self.emulator.instruction_at(self.emulator.position.pc).writes
        flips = [f"{thumb.NAMES[register]}.{chance.randrange(16)}" for register in writes]
        return [SKIP, DOUBLE_SKIP, "Z", "C", *flips]

    def key_after(self, time, fault):
        self.emulator.restore()
        with self.emulator.exactly():
            self.emulator.run(time)
            inject(self.emulator, fault)
            self.emulator.run(LIMIT)
        return self.key()


def test_no_fault_replaces_or_erases_a_key():
    board, chance = Board(), random.Random(0)
    board.boot()
    key, times = board.key(), board.times(DECIDING)
    assert len(times) > 150
    for time in times:
        for fault in board.faults_at(time, chance):
            assert board.key_after(time, fault) == key, (time, fault)


def test_control_without_its_seals_a_key_is_replaced():
    board = Board()
    board.boot()
    key = board.key()
    board.emulator.overwrite(board.areas["identity"].end - 4096, b"\xff" * 4096)
    board.emulator.overwrite(board.areas["key"].address + 4864, b"\xff" * 32)
    board.boot()
    assert board.key() not in (None, key)


def harmful_faults(count, **options):
    """Those that seal a key which is neither the right one, nor a whole one from fresh entropy."""
    board, twin, chance = Board(**options), Board(entropy=3, **options), random.Random(0)
    times, [generating, *_] = board.times(MAKING), board.times("ets_sha3_512")
    right = board.key_after(0, "Z")
    for time in chance.sample(times, count):
        fault = chance.choice(board.faults_at(time, chance))
        key = board.key_after(time, fault)
        # A fault in drawing one sample gives another key, which the other sample must still decide.
        from_entropy = time <= generating and key != "damaged"
        if key not in (None, right) and not (from_entropy and key != twin.key_after(time, fault)):
            yield time, fault


def test_no_fault_seals_a_weak_or_broken_key():
    assert list(harmful_faults(120)) == []


def test_control_without_the_second_pass_one_does():
    assert next(harmful_faults(120, always_equal=True), None)
