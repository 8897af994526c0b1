"""The entropy coding of a patch: a binary range coder, and the model that it learns as it goes.

Both directions run the same code. Each method takes a value and returns one: an `Encoder` writes
the value and returns it, and a `Decoder` ignores it and returns what it reads.
"""

from abc import ABC, abstractmethod
from enum import IntEnum
from functools import lru_cache

from sign_update.errors import PackageError

WORD = 0xFFFF_FFFF
_ONE = 65536
_GOLDEN = 0x9E37_79B1
_CARRY_BITS = 19
_NODE_NONZERO, _NODE_NEGATIVE, _NODE_DIGITS = 0, 32, 64


class Kind(IntEnum):
    """What a symbol means. Each kind learns apart from the others."""

    QUIET = 0
    CHANGED = 1
    OPERATION = 2
    HIGH = 3
    LOW = 4
    ADJUSTMENT = 5
    SLOT = 6
    MOVE = 7
    DISTANCE = 8
    GAP = 9
    SHIFT = 10


def malformed(reason: str) -> PackageError:
    return PackageError("bad-patch", f"the patch is malformed: {reason}")


def signed(value: int, bits: int) -> int:
    """Return the number nearest to 0 that equals `value` modulo 2^bits."""
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


def _probability(total: int) -> int:
    odds = 32 + abs(total) % 32 << abs(total) // 32
    lesser = 32 * _ONE // (32 + odds) + 1
    return _ONE - lesser if total > 0 else lesser


# Both are indexed by signed numbers, so the negative ones come last.
_PROBABILITY = [_probability(total) for total in (*range(512), *range(-512, 0))]
_SATURATED = [max(-128, min(weight, 127)) for weight in (*range(256), *range(-256, 0))]


@lru_cache(maxsize=4)
def _indices(weight_count: int) -> list[int]:
    """Return the weight that each 16-bit hash stands for."""
    return [hashed * weight_count >> 16 for hashed in range(65536)]


class Coder(ABC):
    """Logistic regression on four hashed contexts."""

    def __init__(self, weight_count: int) -> None:
        self._weights = [0] * weight_count
        self._index = _indices(weight_count)
        self._symbols = [0] * len(Kind)
        self._keys = (0, 0, 0, 0)
        self._rate = self._carry = 0
        self._range = WORD

    @abstractmethod
    def _code(self, chance: int, bit: int) -> int:
        """Code a bit that is 1 with probability `chance` / 65536."""

    def symbol(self, kind: Kind, a: int = 0, b: int = 0, c: int = 0, d: int = 0) -> None:
        """Begin a symbol with these contexts. One of the next three methods then codes it."""
        tag = kind << 10
        self._keys = (
            a << 14 | tag,
            b << 14 | tag | 0x100,
            c << 14 | tag | 0x200,
            d << 14 | tag | 0x300,
        )
        self._rate = 80 if kind == Kind.CHANGED else 20 + 32768 // (512 + self._symbols[kind])
        self._symbols[kind] += 1

    def bit(self, node: int, bit: int) -> int:
        # Written out four times over, since most of a patch's time is spent here.
        weights, index = self._weights, self._index
        a, b, c, d = self._keys
        a = index[(a + node) * _GOLDEN >> 16 & 0xFFFF]
        b = index[(b + node) * _GOLDEN >> 16 & 0xFFFF]
        c = index[(c + node) * _GOLDEN >> 16 & 0xFFFF]
        d = index[(d + node) * _GOLDEN >> 16 & 0xFFFF]
        chance = _PROBABILITY[weights[a] + weights[b] + weights[c] + weights[d]]
        bit = self._code(chance, bit)
        total = self._carry + (bit * _ONE - chance) * self._rate
        change = total >> _CARRY_BITS
        self._carry = total - (change << _CARRY_BITS)
        if change:
            weights[a] = _SATURATED[weights[a] + change]
            weights[b] = _SATURATED[weights[b] + change]
            weights[c] = _SATURATED[weights[c] + change]
            weights[d] = _SATURATED[weights[d] + change]
        return bit

    def bits(self, width: int, value: int) -> int:
        node = 1
        for digit in reversed(range(width)):
            node = node << 1 | self.bit(node, value >> digit & 1)
        return node - (1 << width)

    def number(self, value: int) -> int:
        """Code a number whose magnitude is below 2^32."""
        if not self.bit(_NODE_NONZERO, value != 0):
            return 0
        negative = self.bit(_NODE_NEGATIVE, value < 0)
        magnitude = 1
        for digit in reversed(range(self.bits(5, value.bit_length() - 1))):
            node = _NODE_DIGITS + 2 * min(digit, 3) + magnitude % 2
            magnitude = magnitude << 1 | self.bit(node, abs(value) >> digit & 1)
        return -magnitude if negative else magnitude


class Encoder(Coder):
    def __init__(self, weight_count: int) -> None:
        super().__init__(weight_count)
        self._low = 0
        self._written = bytearray()

    def _code(self, chance: int, bit: int) -> int:
        bound = (self._range >> 16) * chance
        if bit:
            self._range = bound
        else:
            self._range -= bound
            self._low += bound
        while self._range < 1 << 24:
            self._range <<= 8
            self._write_byte()
        return bit

    def _write_byte(self) -> None:
        if self._low > WORD:  # a carry into the bytes before
            last = -1
            while self._written[last] == 0xFF:
                self._written[last] = 0
                last -= 1
            self._written[last] += 1
        self._written.append(self._low >> 24 & 0xFF)
        self._low = self._low << 8 & WORD

    def finish(self) -> bytes:
        for _ in range(4):
            self._write_byte()
        return bytes(self._written)


class Decoder(Coder):
    def __init__(self, weight_count: int, stream: bytes) -> None:
        super().__init__(weight_count)
        self._stream = iter(stream)
        self._value = 0
        for _ in range(4):
            self._read_byte()

    def _code(self, chance: int, bit: int) -> int:
        bound = (self._range >> 16) * chance
        bit = self._value < bound
        if bit:
            self._range = bound
        else:
            self._range -= bound
            self._value -= bound
        while self._range < 1 << 24:
            self._range <<= 8
            self._read_byte()
        return bit

    def _read_byte(self) -> None:
        byte = next(self._stream, None)
        if byte is None:
            raise malformed("it ends too soon")
        self._value = self._value << 8 & WORD | byte

    def finish(self) -> None:
        if self._value != 0 or next(self._stream, None) is not None:
            raise malformed("it does not end where its result does")
