"""The builds of tests/cpus/native, each on an emulator of its own CPU."""

import functools
import hashlib
import os
import random
import struct

import pytest

from etslab.build import build
from etslab.cortex_m import ElfRunner
from etslab.leakage.device import OK, SEAL
from sign_update.areas.build_record import MAGIC, BuildRecord
from sign_update.factory.provisioning import area_contents
from support.crypto_device import NUMBERS, CryptoDriver
from support.long import long

TUNED = ["cortex-m33", "cortex-m7"]
PORTABLE = ["cortex-m0plus", "rv32imac"]
THOROUGH = os.environ.get("ETS_CPUS_THOROUGH") == "1"
"""Every algorithm and every test of tests/crypto, on each CPU. Most of the cost is in compiling."""
PROJECT = "tests/cpus/native"
ENTROPY_SIZE = 4096


def case(cpu, *more):
    """`make test` takes one CPU for the tuned code and one for the portable. The rest are long."""
    return (pytest.param if cpu in (TUNED[0], PORTABLE[0]) else long)(cpu, *more)


@pytest.fixture(scope="session", params=[case(cpu) for cpu in TUNED + PORTABLE])
def cpu(request):
    return request.param


def options():
    if THOROUGH:
        return {"signature": ",".join(NUMBERS), "all_kems": 1}
    return {"signature": "ml-dsa-65,falcon-512"}


def folder(cpu):
    return build(PROJECT, cpu, **options())


def elves(*names):
    """Pairs of a CPU and each of these ELFs that is built for it."""
    return [
        case(cpu, name)
        for cpu in TUNED + PORTABLE
        for name in names
        if THOROUGH or name == "device" or (name == "x-wing-2" and cpu in PORTABLE)
    ]


@functools.cache
def crypto_driver(cpu):
    return CryptoDriver(cpu, project=PROJECT, **options())


class CpuDevice(ElfRunner):
    """An ELF with the port of tests/cpus/native, and erased flash."""

    def __init__(self, cpu, name="device", counting=False):
        super().__init__(folder(cpu) / f"{name}.elf", counting=counting, cpu=cpu)
        code = self.read(self.code.start, len(self.code))
        self.build = BuildRecord.decode(code[code.index(MAGIC) :])
        self.areas = self.build.areas
        start = self.areas["identity"].address
        self.uc.mem_map(start, self.areas["secondary"].end - start)
        for area in self.areas:
            self.store(area, b"")
        self._entropy, self._out = self.allocate(ENTROPY_SIZE), self.allocate(64)

    def store(self, area, data, offset=0):
        """Erase an area, and write into it."""
        extent = self.areas[area]
        self.write(extent.address, (b"\xff" * offset + data).ljust(extent.size, b"\xff"))

    def provision(self, product, image):
        contents = area_contents(self.build, product.identity, image, product.device_key)
        for area in self.areas:
            self.store(area, contents.get(area, b""))

    def upload(self, data):
        self.store("secondary", data, self.build.update_offset)
        assert self.call("ets_request_update", False).value == OK

    def _run_with_entropy(self, seed, function, *arguments):
        self.write(self._entropy, random.Random(seed).randbytes(ENTROPY_SIZE))
        self.write(self.address("next_entropy"), struct.pack("<I", self._entropy))
        self.write(self.address("key_requests"), bytes(4))
        self.last_call = self.call(function, self._out, *arguments, seconds=120)
        assert self.last_call.value == OK
        return self.read(self._out, 64)

    def boot(self, seed=0):
        """Return the version that may run."""
        image = self._run_with_entropy(seed, "ets_boot")
        return "{}.{}.{}".format(*struct.unpack_from("<8xBBH", image))

    def decapsulate(self, key_area, ciphertext, seed=0):
        """Return K and the backup secret."""
        self.store("key", key_area)
        entry = struct.pack("<I", SEAL) + hashlib.sha3_256(ciphertext).digest()
        arguments = entry * self.build.verifications, ciphertext, len(ciphertext)
        return self._run_with_entropy(seed, "ets_kem_decapsulate", *arguments)

    @property
    def asked_for_key(self):
        """Whether the last boot did."""
        return self.read(self.address("key_requests"), 4) != bytes(4)

    def holds(self, image):
        return self.read(self.areas["primary"].address, len(image)) == image
