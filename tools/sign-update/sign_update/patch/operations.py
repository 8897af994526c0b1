"""The operations of a patch, one for each halfword of the result, and their contexts."""

from typing import Final

from sign_update.patch import thumb
from sign_update.patch.coder import WORD, Coder, Kind, malformed, signed

COPY: Final = 0
ADJUST: Final = 1
LITERAL: Final = 2
JUMP_BASE: Final = 3
JUMP_WINDOW: Final = 4

WINDOW = 2048
OFFSETS = 4
OPCODES = 32
_STRETCH = 32


class Machine:
    """Builds a result from operations, which `coder` writes or reads.

    Throughout, branches are absolute; `base` is relocated too.
    """

    def __init__(self, coder: Coder, base: bytes) -> None:
        self._coder = coder
        self._base = base
        self._made = bytearray(WINDOW)  # zeros, and then the result
        self._position = 0
        self._from_window = self._quiet = False
        self._distance = 2
        self._offsets = [0] * OFFSETS
        self._history = self._run = self._previous = self._prefix = 0
        self._adjusted = [0] * OPCODES
        self._adjustment = [0] * OPCODES

    @property
    def result(self) -> bytes:
        """What has been made, with its branches relative again."""
        return thumb.to_bytes(thumb.to_relative(thumb.units(bytes(self._made[WINDOW:]), 2)))

    def step(self, operation: int = COPY, argument: int = 0) -> None:
        """Add a halfword. An encoder gives the operation, and with it:

        for a copy, how many copies there are from here on; for a jump, the offset or the distance;
        and otherwise the halfword.
        """
        predicted = halfword = self._predict()
        quiet = self._is_quiet(argument if operation == COPY else 0)
        operation = COPY if quiet else self._operation(operation, predicted)
        if operation == ADJUST:
            halfword = self._adjust(argument, predicted)
        elif operation == LITERAL:
            halfword = self._literal(argument)
        elif operation == JUMP_BASE:
            self._jump_to_base(argument)
            halfword = self._predict()
        elif operation == JUMP_WINDOW:
            self._jump_to_window(argument)
            halfword = self._predict()

        opcode = predicted >> 11
        self._adjusted[opcode] = self._adjusted[opcode] % 2 << 1 | (operation == ADJUST)
        self._history = self._history % 16 << 4 | operation
        self._run = self._run + 1 if operation == COPY else 0
        self._prefix = halfword >> 9 if not self._prefix and halfword >= 0xE800 else 0
        self._previous = halfword
        self._made += halfword.to_bytes(2, "little")
        self._position += 2

    def _predict(self) -> int:
        if self._from_window:
            return self._made[-self._distance] | self._made[1 - self._distance] << 8
        base = self._base
        low = self._position + self._offsets[0] & WORD
        high = low + 1 & WORD
        return (base[low] if low < len(base) else 0) | (base[high] << 8 if high < len(base) else 0)

    def _run_context(self) -> int:
        return self._run.bit_length() << 1 | self._from_window

    def _is_quiet(self, copies: int) -> bool:
        if self._run % _STRETCH == 0:
            self._quiet = False
            if self._run >= 2 * _STRETCH:
                self._coder.symbol(Kind.QUIET, self._run_context())
                self._quiet = bool(self._coder.bit(0, copies >= _STRETCH))
        return self._quiet

    def _operation(self, operation: int, predicted: int) -> int:
        coder, history, adjusted = self._coder, self._history, self._adjusted[predicted >> 11]
        coder.symbol(
            Kind.CHANGED,
            history << 2 | adjusted % 2 << 1 | self._from_window,
            predicted >> 8,
            self._prefix << 4 | history % 16,
            self._run_context(),
        )
        if not coder.bit(0, operation != COPY):
            return COPY
        coder.symbol(Kind.OPERATION, history, self._prefix != 0, self._previous >> 11, adjusted)
        return ADJUST + coder.bits(2, operation - ADJUST)

    def _adjust(self, halfword: int, predicted: int) -> int:
        opcode = predicted >> 11
        wanted = signed(halfword - predicted, 16)
        self._coder.symbol(Kind.ADJUSTMENT, 0, self._prefix, self._adjusted[opcode], opcode)
        if number := self._coder.number(0 if wanted == self._adjustment[opcode] else wanted):
            self._adjustment[opcode] = number
        return predicted + self._adjustment[opcode] & 0xFFFF

    def _literal(self, halfword: int) -> int:
        coder, prefix = self._coder, self._prefix
        coder.symbol(Kind.HIGH, prefix != 0, self._previous >> 11, prefix, prefix)
        high = coder.bits(8, halfword >> 8)
        coder.symbol(Kind.LOW, high >> 3 << 1 | (prefix != 0), high, high >> 4)
        return high << 8 | coder.bits(8, halfword & 0xFF)

    def _jump_to_base(self, offset: int) -> None:
        coder, offsets = self._coder, self._offsets
        lengths = [signed(offset - recent, 32).bit_length() for recent in offsets]
        coder.symbol(Kind.SLOT)
        slot = coder.bits(2, lengths.index(min(lengths)))
        coder.symbol(Kind.MOVE, slot)
        move = coder.number(signed(offset - offsets[slot], 32))
        offset = offsets[slot] + move & WORD
        offsets.pop(-1 if move else slot)
        offsets.insert(0, offset)
        self._from_window = False

    def _jump_to_window(self, distance: int) -> None:
        self._coder.symbol(Kind.DISTANCE)
        if number := self._coder.number(0 if distance == self._distance else distance):
            self._distance = _checked_distance(number & WORD)
        self._from_window = True


def _checked_distance(distance: int) -> int:
    if not 2 <= distance <= WINDOW:
        raise malformed(f"it refers to a distance of {distance}")
    return distance
