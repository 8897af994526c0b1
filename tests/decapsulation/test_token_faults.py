"""No single fault takes a bad token to the key, on the compiled code."""

import contextlib
import itertools
import random
from collections import namedtuple

import pytest
from unicorn import UC_HOOK_CODE, UC_HOOK_MEM_READ, UcError

from etslab.leakage.decode import Step, decode
from etslab.leakage.device import OK, Decapsulator, kem_only_elf
from etslab.leakage.tracer import REGISTERS

CIPHERTEXT = random.Random(0).randbytes(1088)
DECIDING = {
    "ets_kem_decapsulate",
    "ets_kem_decapsulate_masked",
    "check_token",
    "use_key",
    "ets_equal",
}
STACK_TOP, RETURN = 0x3001_0000, 0x3200_0000
KEY_SIZE = 48 + 3 * 1536
PC = REGISTERS[15]

State = namedtuple("State", "address size context stack")


def key_reached(device, token):
    """Skip each deciding instruction, and flip each bit that it writes. Returns the hits."""
    uc, key_entry = device.uc, device.entry("ets_port_key")
    arguments = device.secrets, device.allocate(token), device.allocate(CIPHERTEXT), 1088
    for register, value in zip(
        REGISTERS, [*arguments, *[0] * 9, STACK_TOP, RETURN | 1], strict=False
    ):
        uc.reg_write(register, value)
    uc.reg_write(PC, device.address("ets_kem_decapsulate"))
    # Faults in the hash and in the seeding cannot forge a token, and would only cost time here.
    digest = device.token(CIPHERTEXT)[4:36]
    device.replace("ets_sha3_256", lambda out, _: device.write(out, digest) or 0)
    device.replace("ets_masks_seed", lambda *_: OK)

    reached = []

    def reach(*_):
        reached.append(uc.emu_stop())

    def on_asking_for_the_key(*_):
        """The readers only open the area. They have no address but the one that use_key gives."""
        if device.symbols.function_at(uc.reg_read(REGISTERS[14]) & ~1) in DECIDING:
            reach()

    uc.hook_add(UC_HOOK_CODE, on_asking_for_the_key, None, key_entry, key_entry)
    uc.hook_add(
        UC_HOOK_MEM_READ, reach, None, device.key_address, device.key_address + KEY_SIZE - 1
    )
    states = []

    def snapshot(_uc, address, size, _data):
        states.append(State(address, size, uc.context_save(), device.read(STACK_TOP - 2048, 2048)))

    hook = uc.hook_add(UC_HOOK_CODE, snapshot)
    uc.emu_start(uc.reg_read(PC) | 1, RETURN)
    uc.hook_del(hook)
    uc.ctl_flush_tb()
    assert not reached

    def hits(state, start, register=None, bit=0):
        uc.context_restore(state.context)
        device.write(STACK_TOP - 2048, state.stack)
        device.write(arguments[1], token)
        if register is not None:
            uc.reg_write(REGISTERS[register], uc.reg_read(REGISTERS[register]) ^ 1 << bit)
        reached.clear()
        with contextlib.suppress(UcError, OverflowError):  # a stand-in may get a wild size
            uc.emu_start(start | 1, RETURN, count=5000)
        return bool(reached)

    faults, visits = [], {}
    for state, after in itertools.pairwise(states):
        visits.setdefault(state.address, []).append((state, after))
    for address, runs in visits.items():
        if device.symbols.function_at(address) not in DECIDING:
            continue
        step = Step()
        decode(step, device.read(address, 4), address)
        for state, after in runs if len(runs) <= 4 else [runs[0], runs[-1]]:
            faults.append((f"skip {address:#x}", hits(state, address + state.size)))
            faults += [
                (
                    f"r{register} bit {bit} at {address:#x}",
                    hits(after, after.address, register, bit),
                )
                for register in step.written[: step.written_count]
                for bit in range(32)
            ]
    assert len(faults) > 1000
    return [name for name, hit in faults if hit]


def bad_tokens(device):
    good = device.token(CIPHERTEXT)
    return {
        "blank": bytes(len(good)),
        "another ciphertext": device.token(CIPHERTEXT[::-1]),
        "second pass unsealed": good[:36] + bytes(4) + good[40:],
        "one bit off": bytes([good[0] ^ 1]) + good[1:],
    }


@pytest.mark.parametrize(
    "kind", ["blank", "another ciphertext", "second pass unsealed", "one bit off"]
)
def test_no_single_fault_reaches_the_key(kind):
    device = Decapsulator(kem_only_elf("ml-kem-768-3"))
    assert key_reached(device, bad_tokens(device)[kind]) == []


def test_control_with_the_second_check_removed():
    device = Decapsulator(kem_only_elf("ml-kem-768-3"))
    entry = device.entry("ets_port_key") | 1
    # use_key goes straight to the key: ldr.w pc, [pc, #4], padding, and the address.
    padding = bytes(4 if device.entry("use_key") % 4 == 0 else 2)
    device.patch("use_key", bytes.fromhex("dff804f0") + padding + entry.to_bytes(4, "little"))
    assert key_reached(device, bad_tokens(device)["another ciphertext"]) != []
