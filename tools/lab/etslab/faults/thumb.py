"""What the campaign must know of a Thumb instruction."""

from typing import NamedTuple

import capstone
from unicorn import arm_const

CPSR = arm_const.UC_ARM_REG_CPSR
_IT_BITS = 0x0600_FC00
_REGISTERS = {
    name: getattr(arm_const, f"UC_ARM_REG_{name.upper()}")
    for name in (*(f"r{n}" for n in range(9)), "sb", "sl", "fp", "ip", "sp", "lr")
}
_DECODER = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
_DECODER.detail = True


class Instruction(NamedTuple):
    size: int
    text: str
    writes: dict[str, int]
    """Unicorn's number for each register that it writes, but for pc. "flags" is one of them."""
    opens_it: int
    """For an IT instruction, the state that it sets; else 0."""


def decode(code: bytes, address: int) -> Instruction:
    if code[1] == 0xBF and code[0] & 0xF:  # kept from capstone, which would remember it
        return Instruction(2, "it", {}, code[0])
    found = next(_DECODER.disasm(code, address, 1))
    names = [found.reg_name(register) for register in found.regs_access()[1]]
    writes = {name: _REGISTERS[name] for name in names if name in _REGISTERS}
    if found.update_flags:
        writes["flags"] = CPSR
    return Instruction(found.size, f"{found.mnemonic} {found.op_str}", writes, 0)


def with_it(cpsr: int, state: int) -> int:
    return cpsr & ~_IT_BITS | (state >> 2) << 10 | (state & 3) << 25


def advance_it(state: int) -> int:
    return state & 0xE0 | state << 1 & 0x1F if state & 7 else 0


def condition_holds(state: int, cpsr: int) -> bool:
    n, z, c, v = (bool(cpsr >> bit & 1) for bit in (31, 30, 29, 28))
    holds = (z, c, n, v, c and not z, n == v, n == v and not z, True)[state >> 5]
    return holds != bool(state & 0x10)
