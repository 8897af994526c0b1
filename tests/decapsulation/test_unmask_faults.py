"""No skipped instruction gives the right K with a wrong backup secret, on the compiled code."""

import contextlib

from unicorn import UC_HOOK_CODE, UC_PROT_EXEC, UC_PROT_READ, UcError

from etslab.leakage.device import OK, Decapsulator, kem_only_elf
from etslab.leakage.inputs import Inputs
from etslab.leakage.tracer import REGISTERS

STACK, STACK_SIZE, RETURN = 0x3001_C000, 0x4000, 0x3200_0000
SKIPPED = {
    "use_key",
    "ets_kem_decapsulate",
    "ets_kem_decapsulate_masked",
    "unmask_half",
    "ets_unmask",
}


def unnoticed_skips(sabotage=None):
    """Skip in turn each instruction of the decapsulation and of `ets_unmask`, after a hash."""
    device = Decapsulator(kem_only_elf("ml-kem-768-2"))
    uc, inputs = device.uc, Inputs(device.options, 0)
    device.load_key(inputs.key_area(inputs.fixed_key))
    if sabotage:
        sabotage(device)
    states, started = [], False

    def snapshot(_uc, address, size, _data):
        nonlocal started
        started |= address == device.entry("squeeze")
        if started and device.symbols.function_at(address) in SKIPPED:
            memory = device.read(STACK, STACK_SIZE), device.read(device.secrets, 64)
            states.append((address + size, uc.context_save(), *memory))

    hook = uc.hook_add(UC_HOOK_CODE, snapshot)
    uc.ctl_flush_tb()
    device.decapsulate(inputs.ciphertext)
    uc.hook_del(hook)
    uc.ctl_flush_tb()
    assert len(states) > 1000

    for start, last, _ in list(uc.mem_regions()):
        if last < 0x2000_0000:  # the code, which no stray store may change
            uc.mem_protect(start, last + 1 - start, UC_PROT_READ | UC_PROT_EXEC)
    unnoticed = []
    for after, context, stack, secrets in states:
        uc.context_restore(context)
        device.write(STACK, stack)
        device.write(device.secrets, secrets)
        with contextlib.suppress(UcError):
            uc.emu_start(after | 1, RETURN, count=10_000)
        returned = uc.reg_read(REGISTERS[15]) == RETURN and uc.reg_read(REGISTERS[0]) == OK
        result = device.read(device.secrets, 64)
        if returned and result[:32] == inputs.secrets[:32] and result != inputs.secrets:
            unnoticed.append(hex(after))
    return unnoticed


def test_no_skip_spoils_the_backup_secret_alone():
    assert unnoticed_skips() == []


def test_control_without_the_comparison():
    always_equal = bytes.fromhex("0120 7047")  # movs r0, #1; bx lr
    assert unnoticed_skips(lambda device: device.patch("ets_equal", always_equal))
