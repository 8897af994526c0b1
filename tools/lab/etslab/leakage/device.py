"""The decapsulation in any Cortex-M ELF, with a key and an entropy source supplied from here."""

import hashlib
import random
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from unicorn import UC_HOOK_CODE, arm_const
from unicorn.unicorn_py3.unicorn import Uc

from etslab.build import build
from etslab.cortex_m import Call, ElfRunner

OK = 0x5AC3A53C
SEAL = 0x69B4D2E1
KEMS = {-70002: "ml-kem-768", -70003: "ml-kem-1024", -70004: "x-wing"}
KEY_AREA_SIZE = 20 * 1024

_RECORD_MAGIC = b"etsboot\0bld\0"
_RETURN = bytes.fromhex("7047")  # bx lr
_KEY_ADDRESS = 0x3400_0000
_GIVE_KEY = bytes.fromhex("4ff05050") + _RETURN  # mov.w r0, #_KEY_ADDRESS
_GIVE_KEY_ARMV6 = bytes.fromhex("3420 0006") + _RETURN  # movs r0, #0x34; lsls r0, #24


class TargetError(Exception):
    """The ELF does not hold a decapsulation that can be measured; the message says why."""


@dataclass(frozen=True)
class Options:
    """What an ELF was built for."""

    kem: str
    shares: int
    verifications: int


def kem_only_elf(name: str) -> Path:
    """Return one of the builds of tools/lab/leakage/device, such as `ml-kem-768-3`."""
    return build("tools/lab/leakage/device", "cortex-m4") / f"{name}.elf"


def read_options(elf: Path) -> Options:
    """Read the build record, which docs/stored-formats.md lays out."""
    try:
        data = elf.read_bytes()
    except OSError as error:
        raise TargetError(f"cannot read {elf}: {error.strerror}") from None
    if data[:6] != b"\x7fELF\x01\x01" or data[18:20] != b"\x28\x00":
        raise TargetError(f"{elf} is not a 32-bit ARM ELF file")
    if int.from_bytes(data[32:36], "little") + 40 * int.from_bytes(data[48:50], "little") > len(
        data
    ):
        raise TargetError(f"{elf} is cut short")  # of its section headers, which come last
    start = data.find(_RECORD_MAGIC + struct.pack("<I", 1))
    if start < 0 or start + 54 > len(data):
        raise TargetError(f"{elf} has no build record, so it is not an etsboot bootloader")
    kem, shares, verifications = struct.unpack_from("<iBB", data, start + 48)
    if kem not in KEMS:
        raise TargetError(f"{elf} was built for a device without a key")
    if b".symtab\0" not in data or b"ets_kem_decapsulate\0" not in data:
        raise TargetError(f"{elf} has no symbol ets_kem_decapsulate; give the unstripped file")
    return Options(KEMS[kem], shares, verifications)


def derive(shared_secret: bytes, ciphertext: bytes) -> bytes:
    """Return K and the backup secret."""
    return hashlib.shake_256(shared_secret + hashlib.sha3_256(ciphertext).digest()).digest(64)


class Decapsulator(ElfRunner):
    """An ELF's `ets_kem_decapsulate`, ready to call. Only the port's functions are replaced."""

    def __init__(self, elf: Path, *, counting: bool = False, seed: int = 0) -> None:
        self.options = read_options(elf)
        super().__init__(elf, counting=counting)
        self.elf = elf
        self.entropy = random.Random(seed)
        self.key_address = _KEY_ADDRESS
        self.uc.mem_map(_KEY_ADDRESS, KEY_AREA_SIZE)
        self.secrets = self.allocate(64)
        self.entropy_hook = self.replace("ets_port_entropy", self._give_entropy)
        give_key = _GIVE_KEY_ARMV6 if self.cpu == "cortex-m0plus" else _GIVE_KEY
        self.patch("ets_port_key", give_key)
        if "ets_own_key_find" in self.symbols.addresses:
            # It wants the version of a provisioned key's identity: 1, as the key area's is.
            self.patch("ets_port_identity", give_key)
        if "ets_port_hide_key" in self.symbols.addresses:  # release 0.1.0 has none
            self.patch("ets_port_hide_key")

    def replace(self, function: str, replacement: Callable[[int, int], int]) -> int:
        """Stand in for a function of two arguments, and return the hook that does it."""

        def call(uc: Uc, _address: int, _size: int, _data: None) -> None:
            r0, r1 = arm_const.UC_ARM_REG_R0, arm_const.UC_ARM_REG_R1
            uc.reg_write(r0, replacement(uc.reg_read(r0), uc.reg_read(r1)))

        self.patch(function)
        entry = self.entry(function)
        return self.uc.hook_add(UC_HOOK_CODE, call, None, entry, entry)

    def entry(self, function: str) -> int:
        """Return the address of a function's first instruction."""
        if function not in self.symbols.addresses:
            raise TargetError(f"{self.elf} has no function {function}; build it without LTO")
        return self.address(function) & ~1

    def patch(self, function: str, code: bytes = _RETURN) -> None:
        """Overwrite the start of a function; by default, so that it does nothing."""
        self.write(self.entry(function), code)
        self.uc.ctl_flush_tb()

    def _give_entropy(self, out: int, size: int) -> int:
        self.write(out, self.entropy.randbytes(size))
        return OK

    def load_key(self, key_area: bytes) -> None:
        self.write(self.key_address, key_area)

    def token(self, ciphertext: bytes) -> bytes:
        """Return the token that the gate would give for `ciphertext`."""
        entry = struct.pack("<I", SEAL) + hashlib.sha3_256(ciphertext).digest()
        return entry * self.options.verifications

    def decapsulate(self, ciphertext: bytes) -> tuple[bytes, Call]:
        """Return K and the backup secret, and what they cost."""
        token = self.token(ciphertext)
        call = self.call("ets_kem_decapsulate", self.secrets, token, ciphertext, len(ciphertext))
        if call.value != OK:
            raise TargetError(f"the decapsulation failed with status {call.value}")
        return self.read(self.secrets, 64), call
