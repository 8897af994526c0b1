"""The first-order t-test of format 2's keys, from the device key's shares to the chunk keys."""

import struct
from dataclasses import dataclass
from pathlib import Path

from etslab.leakage.acquisition import Acquisition
from etslab.leakage.device import TargetError
from etslab.leakage.stats import Test
from etslab.leakage.tracer import REGISTERS
from etslab.leakage.ttest import first_order
from sign_update.package import cipher

# From payload/vault.h.
_CONTENT, _OWN, _TO_READ, _TO_WRITE = 0, 8, 16, 32
_STRUCTS = 8192  # enough zeros for a verdict, a package or a journal
_LAST_PART = 0.05  # of a trace, which lies within the last derivation of chunk keys


def _call(at: int, function: int) -> bytes:
    """Thumb's BL, for a target within 4 MiB."""
    offset = (function - at - 4) >> 1
    return struct.pack("<HH", 0xF000 | offset >> 11 & 0x7FF, 0xF800 | offset & 0x7FF)


class PayloadAcquisition(Acquisition):
    """`ets_vault_open`, and then the chunk keys of a payload and of a backup, still in shares.

    The wrapped key is public, so it is the same in both classes: all zeros. The tag then fails for
    every key. The comparison is traced whole, and its answer is then overruled.
    """

    def _start(self) -> int:
        device, tracer = self.device, self.tracer
        device.patch("ets_port_feed_watchdog")
        self._structs = [device.allocate(bytes(_STRUCTS)) for _ in range(3)]
        spare_code = device.entry("ets_boot")  # which is not run here

        self._open(returning_to=0)
        tracer.run(device.entry("ets_masked_equal"))
        caller = (tracer.register(14) & ~1) - 4
        device.write(caller, _call(caller, spare_code))
        code = bytes.fromhex("10b5")  # push {r4, lr}
        code += _call(spare_code + len(code), device.entry("ets_masked_equal"))
        code += bytes.fromhex("0120 10bd")  # movs r0, #1; pop {r4, pc}

        driver = spare_code + len(code)
        for out, key in (_TO_READ, _CONTENT), (_TO_WRITE, _OWN):
            # mov r0, r4; movs r1, #out; movs r2, #key; movs r3, #0; str r3, [sp]
            code += struct.pack("<5H", 0x4620, 0x2100 | out, 0x2200 | key, 0x2300, 0x9300)
            code += _call(spare_code + len(code), device.entry("ets_vault_derive"))
        device.write(spare_code, code)
        device.uc.ctl_flush_tb()
        tracer.forget_code()
        self._open(returning_to=driver)
        return spare_code + len(code)

    def _open(self, returning_to: int) -> None:
        """Run up to the decapsulation, whose arguments show where its inputs belong."""
        device, tracer, ciphertext = self.device, self.tracer, self.inputs.ciphertext
        tracer.prepare_call("ets_vault_open", tracer.spare, *self._structs)
        device.uc.reg_write(REGISTERS[4], tracer.spare)
        device.uc.reg_write(REGISTERS[14], returning_to | 1)
        tracer.run(device.entry("ets_kem_decapsulate_masked"))
        device.write(tracer.register(2), device.token(ciphertext))
        device.write(tracer.register(3), ciphertext)
        device.write(tracer.register(13), struct.pack("<I", len(ciphertext)))

    def _check_result(self) -> None:
        device = self.device
        k = cipher.derive_k(self.inputs.shared_secret, self.inputs.ciphertext)
        pad = cipher.key_wrapper(bytes(32))(k)[0][:32]
        device.call("ets_vault_chunk_key", device.secrets, self.tracer.spare, _TO_READ, 0)
        if device.read(device.secrets, 32) != cipher.chunk_keys(pad, 0, 0)[0]:
            raise TargetError("the traced derivation gave the wrong chunk key")


@dataclass(frozen=True)
class Result:
    traces: int
    masked: Test
    leaks: list[str]
    unmasked: Test

    def defects(self) -> list[str]:
        found = [f"first-order leak in format 2's keys at {leak}" for leak in self.leaks]
        hits = self.unmasked.hits
        if not hits[-int(_LAST_PART * len(hits)) :].any():
            found.append("the control with zero masks did not leak in the chunk keys")
        return found


def has_format_2(elf: Path) -> bool:
    return b"ets_vault_open\0" in elf.read_bytes()


def measure(elf: Path, traces: int, control_traces: int) -> Result:
    unmasked, _ = first_order(PayloadAcquisition(elf, masked=False), control_traces)
    return Result(traces, *first_order(PayloadAcquisition(elf), traces), unmasked)
