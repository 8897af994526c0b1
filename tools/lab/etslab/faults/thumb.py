"""Turns Capstone's text for a Thumb instruction into an operation for tools/lab/faults/cpu.c."""

import ctypes
import functools
import re
from enum import IntEnum, IntFlag
from typing import NamedTuple

import capstone

NAMES = (*(f"r{n}" for n in range(9)), "sb", "sl", "fp", "ip", "sp", "lr", "pc")
SP, LR, PC, NEGATIVE, ZERO, CARRY, OVERFLOW, _NIL, _SINK, _PRIMASK, _BASEPRI, _CONTROL = range(
    13, 25
)

Kind = IntEnum(
    "Kind",
    "UNDEFINED NOTHING WAIT SPIN IT AND BIC ORR ORN EOR SHIFT ADD ADC SUB SBC RSB INSERT EXTRACT "
    "MULTIPLY MULTIPLY_HALVES MULTIPLY_LONG DIVIDE SATURATE CLZ REV REV16 RBIT LOAD STORE "
    "STORE_EXCLUSIVE LOAD_PAIR STORE_PAIR LOAD_MANY STORE_MANY BRANCH BRANCH_IF_ZERO CALL EXCHANGE "
    "TABLE STACK_POINTER",
)


class Option(IntFlag):
    FLAGS = 1
    FLAGS_OUTSIDE_IT = 2
    SIGNED = 4
    NEGATED = 8
    """Subtract the product; count addresses down; branch unless zero."""
    WRITE_BACK = 16
    AFTER = 32
    """The base register moves after the access."""
    ACCUMULATE = 64
    ROTATED = 128
    """The immediate sets the carry flag."""


class Operation(ctypes.Structure):
    """Mostly: d = n, combined with (m shifted by amount) + immediate. `a` is a fourth register."""

    _fields_ = (
        *((name, ctypes.c_uint8) for name in ("kind", "size", "d", "n", "m", "a", "shift")),
        *((name, ctypes.c_uint8) for name in ("amount", "width", "options", "condition")),
        ("immediate", ctypes.c_uint32),
    )


class Instruction(NamedTuple):
    text: str
    operation: Operation

    @property
    def writes(self) -> list[int]:
        """The registers that it writes, but for pc and the flags."""
        op = self.operation
        written = [op.n] if op.options & Option.WRITE_BACK else []
        if op.kind == Kind.LOAD_MANY:
            written += [r for r in range(PC) if op.immediate >> r & 1]
        elif op.kind in (Kind.LOAD_PAIR, Kind.MULTIPLY_LONG):
            written += [op.d, op.a]
        elif op.kind not in (Kind.STORE, Kind.STORE_PAIR):
            written.append(op.d)
        return [r for r in written if r < PC]

    def sets_flags(self, in_it_block: bool) -> bool:
        setting = Option.FLAGS if in_it_block else Option.FLAGS | Option.FLAGS_OUTSIDE_IT
        return bool(self.operation.options & setting)


Fields = dict[str, int]
_DECODER = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
_CONDITIONS = (
    "eq",
    "ne",
    "hs",
    "lo",
    "mi",
    "pl",
    "vs",
    "vc",
    "hi",
    "ls",
    "ge",
    "lt",
    "gt",
    "le",
    "",
)
_SHIFTS = ("lsl", "lsr", "asr", "ror", "rrx")
_WIDTHS = {"b": 1, "h": 2, "": 4, "d": 8}
_MASKS = {"primask": _PRIMASK, "basepri": _BASEPRI, "control": _CONTROL}
_STACK_POINTERS = {"msp": 0, "psp": 2}
_COMPARISONS = {"tst": "and", "teq": "eor", "cmp": "sub", "cmn": "add"}
_MOVES = {"mov": "orr", "mvn": "orn"}


@functools.cache
def decode(code: bytes, address: int) -> Instruction:
    """The instruction that starts the 4 bytes of `code`. An unknown one is UNDEFINED."""
    size = 4 if code[1] >= 0xE8 else 2
    fields: Fields = {"kind": Kind.UNDEFINED}
    text = "undefined"
    if code[1] == 0xBF and code[0] & 0xF:  # kept from Capstone, which would remember it
        text, fields = "it", {"kind": Kind.IT, "immediate": code[0]}
    elif found := next(_DECODER.disasm_lite(code, address, 1), None):
        text = f"{found[2]} {found[3]}".strip()
        name = found[2].removesuffix(".w")
        operands = re.findall(r"[^\s,\[\]{}!#]+", found[3])
        try:
            fields = (
                _branch(name, operands, address)
                or _transfer(name, operands, found[3], address)
                or _arithmetic(name, operands, code[:size], address)
                or _bits(name, operands)
                or _multiply(name, operands)
                or _system(name, operands)
                or fields
            )
        except (ValueError, KeyError):  # an operand that makes no sense, as when data is run
            text += " (not modelled)"
    unused = {"d": _SINK, "n": _NIL, "m": _NIL, "a": _NIL}
    return Instruction(text, Operation(size=size, **unused | fields))


def _source(name: str) -> int:
    return NAMES[:PC].index(name)


def _second(operands: list[str], address: int = 0) -> Fields:
    """An immediate, or a register with its shift."""
    first, *shift = operands
    if first == "pc":
        return {"immediate": address + 4}
    if first not in NAMES:
        return {"immediate": int(first, 0)}
    if not shift:
        return {"m": _source(first)}
    amount = 1 if shift == ["rrx"] else int(shift[1], 0)
    return {"m": _source(first), "shift": _SHIFTS.index(shift[0]), "amount": amount}


def _branch(name: str, operands: list[str], address: int) -> Fields | None:
    if name[0] == "b" and name[1:] in _CONDITIONS:
        target = int(operands[0], 0)
        kind = Kind.SPIN if (name, target) == ("b", address) else Kind.BRANCH
        return {"kind": kind, "condition": _CONDITIONS.index(name[1:]), "immediate": target}
    if name in ("cbz", "cbnz"):
        test = {"n": _source(operands[0]), "options": Option.NEGATED * (name == "cbnz")}
        return {"kind": Kind.BRANCH_IF_ZERO, "immediate": int(operands[1], 0), **test}
    if name == "bl":
        return {"kind": Kind.CALL, "d": LR, "immediate": int(operands[0], 0) | 1}
    if name == "blx":
        return {"kind": Kind.CALL, "d": LR, "m": _source(operands[0])}
    if name == "bx":
        return {"kind": Kind.EXCHANGE, "m": _source(operands[0])}
    if name in ("tbb", "tbh"):
        base = {"immediate": address + 4} if operands[0] == "pc" else {"n": _source(operands[0])}
        return {"kind": Kind.TABLE, "width": _WIDTHS[name[2]], **base, **_second(operands[1:])}
    return None


def _transfer(name: str, operands: list[str], text: str, address: int) -> Fields | None:
    if name in ("push", "pop"):
        name, operands, text = "stmdb" if name == "push" else "ldm", ["sp", *operands], "!"
    if name in ("ldm", "ldmdb", "stm", "stmdb"):
        return {
            "kind": Kind.LOAD_MANY if name[0] == "l" else Kind.STORE_MANY,
            "n": _source(operands[0]),
            "width": 4 * len(operands[1:]),
            "immediate": sum(1 << NAMES.index(each) for each in operands[1:]),
            "options": Option.WRITE_BACK * ("!" in text) | Option.NEGATED * name.endswith("db"),
        }
    if name.startswith("strex") and (store := _transfer("str" + name[5:], operands[1:], "", 0)):
        return store | {"kind": Kind.STORE_EXCLUSIVE, "d": _source(operands[0]), "a": store["d"]}
    if not (match := re.fullmatch(r"(ld|st)r(?:ex)?(s?)([bhd]?)", name)):
        return None
    loading, pair = match[1] == "ld", match[3] == "d"
    kinds = (Kind.STORE_PAIR, Kind.LOAD_PAIR) if pair else (Kind.STORE, Kind.LOAD)
    fields = {"kind": kinds[loading], "d": NAMES.index(operands[0]), "width": _WIDTHS[match[3]]}
    if pair:
        fields["a"] = _source(operands[1])
    base, *offset = operands[1 + pair :]
    fields |= _second(offset or ["0"])
    if base == "pc":
        fields["immediate"] += address + 4 & ~3
    else:
        fields["n"] = _source(base)
    moves = Option.WRITE_BACK * ("!" in text) | (Option.WRITE_BACK | Option.AFTER) * ("]," in text)
    return fields | {"options": moves | Option.SIGNED * bool(match[2])}


def _arithmetic(name: str, operands: list[str], code: bytes, address: int) -> Fields | None:
    if name == "adr":
        name, operands = "add", [operands[0], "pc", operands[1]]
    names = "and|bic|orr|orn|eor|add|adc|sub|sbc|rsb|mov|mvn|tst|teq|cmp|cmn|lsl|lsr|asr|ror|rrx"
    if not (match := re.fullmatch(f"({names})([sw]?)", name)):
        return None
    name, (first, *rest) = match[1], operands
    options = (Option.FLAGS if len(code) == 4 else Option.FLAGS_OUTSIDE_IT) * (match[2] == "s")
    if len(code) == 4 and code[1] & 0xFA == 0xF0 and (code[1] & 4 or code[3] & 0x40):
        options |= Option.ROTATED
    fields: Fields = {"d": NAMES.index(first)}

    if name in _SHIFTS:
        rest = [first, *rest] if len(rest) == 1 and name != "rrx" else rest
        if rest[-1] in NAMES and name != "rrx":
            shift = {"n": _source(rest[0]), "m": _source(rest[1]), "shift": _SHIFTS.index(name)}
            return fields | shift | {"kind": Kind.SHIFT, "options": options}
        name, rest = "mov", [rest[0], name, *rest[1:]]
    if name in _COMPARISONS:
        name, fields, options = _COMPARISONS[name], {"n": _source(first)}, options | Option.FLAGS
    elif name in _MOVES:
        name = _MOVES[name]
    elif len(rest) == 1:
        fields["n"] = _source(first)
    elif rest[0] == "pc":
        offset = int(rest[1], 0) * (-1 if name == "sub" else 1)
        name, rest = "orr", [str((address + 4 & ~3) + offset)]
    else:
        fields["n"] = _source(rest.pop(0))
    return fields | _second(rest, address) | {"kind": Kind[name.upper()], "options": options}


def _bits(name: str, operands: list[str]) -> Fields | None:
    if name in ("movt", "bfc", "bfi"):
        d = _source(operands[0])
        insert = {"kind": Kind.INSERT, "d": d, "n": d}
        if name == "movt":
            return insert | {"a": 16, "width": 16, "immediate": int(operands[1], 0) << 16}
        low, width = (int(each, 0) for each in operands[-2:])
        source = {"m": _source(operands[1]), "amount": low} if name == "bfi" else {}
        return insert | source | {"a": low, "width": width}
    extract = {"kind": Kind.EXTRACT, "options": Option.SIGNED * (name[0] == "s")}
    if name in ("ubfx", "sbfx"):
        d, m, low, width = *map(_source, operands[:2]), *(int(each, 0) for each in operands[2:])
        return extract | {"d": d, "m": m, "amount": low, "width": width}
    if match := re.fullmatch(r"[us]xt(a?)([bh])", name):
        extract |= {"d": _source(operands[0]), "width": 8 * _WIDTHS[match[2]]}
        extract |= {"n": _source(operands[1])} if match[1] else {}
        return extract | _second(operands[1 + len(match[1]) :])
    if name in ("pkhbt", "pkhtb"):
        halves = {"d": _source(operands[0]), "n": _source(operands[1]), "width": 16}
        return {"kind": Kind.INSERT, "a": 16 * (name == "pkhbt"), **halves, **_second(operands[2:])}
    if name == "ssat":
        limit = {"d": _source(operands[0]), "width": int(operands[1], 0)}
        return {"kind": Kind.SATURATE, **limit, **_second(operands[2:])}
    if name in ("clz", "rev", "rev16", "rbit"):
        return {"kind": Kind[name.upper()], "d": _source(operands[0]), "m": _source(operands[1])}
    return None


def _multiply(name: str, operands: list[str]) -> Fields | None:
    order, signed = "dnma", Option.SIGNED * (name[0] == "s")
    fields: Fields
    if name in ("mul", "muls", "mla", "mls"):
        options = Option.FLAGS_OUTSIDE_IT * (name == "muls") | Option.NEGATED * (name == "mls")
        fields = {"kind": Kind.MULTIPLY, "options": options}
    elif re.fullmatch(r"sm(ul|la)[bt][bt]", name):
        halves = {"shift": 16 * (name[4] == "t"), "amount": 16 * (name[5] == "t")}
        fields = {"kind": Kind.MULTIPLY_HALVES, **halves}
    elif name in ("umull", "smull", "umlal", "smlal", "umaal"):
        order, options = "danm", signed | Option.ACCUMULATE * (name[2] != "u")
        fields = {"kind": Kind.MULTIPLY_LONG, "options": options, "amount": 32 * (name != "umaal")}
    elif name in ("udiv", "sdiv"):
        fields = {"kind": Kind.DIVIDE, "options": signed}
    else:
        return None
    return fields | dict(zip(order, map(_source, operands), strict=False))


def _system(name: str, operands: list[str]) -> Fields | None:
    if name in ("nop", "dmb", "dsb", "isb", "pld", "clrex", "sev", "yield"):
        return {"kind": Kind.NOTHING}
    if name in ("wfi", "wfe"):
        return {"kind": Kind.WAIT}
    if name in ("cpsid", "cpsie"):
        return {"kind": Kind.ORR, "d": _PRIMASK, "immediate": name == "cpsid"}
    if name not in ("mrs", "msr"):
        return None
    register, special = operands if name == "mrs" else operands[::-1]
    special = special.removesuffix("_max")  # with no interrupts, the priority changes nothing
    if special in _STACK_POINTERS:
        ends = {"d": _source(register)} if name == "mrs" else {"d": SP, "m": _source(register)}
        return {"kind": Kind.STACK_POINTER, "immediate": _STACK_POINTERS[special], **ends}
    if name == "mrs":  # the code is never in a handler
        return {"kind": Kind.ORR, "d": _source(register), "m": (_MASKS | {"ipsr": _NIL})[special]}
    kind = Kind.STACK_POINTER if special == "control" else Kind.ORR
    return {"kind": kind, "d": _MASKS[special], "m": _source(register)}
