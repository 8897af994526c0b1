"""The range coder of docs/patch-format.md, in both directions.

Each method takes the value to write, or None when reading, and returns the value.
"""

from collections import Counter

QUIET, CHANGED, OPERATION, HIGH, LOW, ADJUSTMENT, SLOT, MOVE, DISTANCE, GAP, SHIFT = range(11)
WIDTHS = {OPERATION: 2, HIGH: 8, LOW: 8, SLOT: 2}
WORD = 2**32


class Malformed(Exception):
    """The page says to refuse the patch."""


class Coder:
    def __init__(self, count):
        self.weights = [0] * (6400 - 8 * count)
        self.range, self.carry, self.seen = WORD - 1, 0, Counter()

    def symbol(self, kind, value, *contexts):
        self.rate = 80 if kind == CHANGED else 20 + 32768 // (512 + self.seen[kind])
        self.seen[kind] += 1
        four = enumerate((*contexts, 0, 0, 0, 0)[:4])
        self.keys = [context * 16384 + kind * 1024 + i * 256 for i, context in four]
        if kind in (QUIET, CHANGED):
            return self.bit(0, value)
        return self.bits(WIDTHS[kind], value) if kind in WIDTHS else self.number(value)

    def bits(self, width, value):
        node = 1
        for place in reversed(range(width)):
            node = 2 * node + self.bit(node, value and value >> place & 1)
        return node - 2**width

    def number(self, value):
        """It writes any magnitude below 2³², with either sign."""
        size = value and abs(value)
        if not self.bit(0, size and 1):
            return 0
        negative = self.bit(32, value and value < 0)
        m = 1
        for d in reversed(range(self.bits(5, size and size.bit_length() - 1))):
            m = 2 * m + self.bit(64 + 2 * min(d, 3) + m % 2, size and size >> d & 1)
        return (-m if negative else m) % WORD

    def bit(self, node, value):
        weights = self.weights
        count = len(weights)
        places = [((key + node) * 0x9E3779B1 % WORD >> 16) * count >> 16 for key in self.keys]
        total = sum([weights[place] for place in places])
        odds = (32 + abs(total) % 32) << abs(total) // 32
        chance = 2**21 // (32 + odds) + 1
        if total > 0:
            chance = 65536 - chance

        bound = (self.range >> 16) * chance
        b = self.split(bound, value)
        self.range = bound if b else self.range - bound
        while self.range < 2**24:
            self.range *= 256
            self.shift()

        step, self.carry = divmod(self.carry + (b * 65536 - chance) * self.rate, 2**19)
        for place in places if step else ():
            weights[place] = max(-128, min(127, weights[place] + step))
        return b


class Reader(Coder):
    def __init__(self, count, data):
        super().__init__(count)
        self.data, self.at, self.code = data, 0, 0
        for _ in range(4):
            self.shift()

    def split(self, bound, _):
        if self.code < bound:
            return 1
        self.code -= bound
        return 0

    def shift(self):
        if self.at == len(self.data):
            raise Malformed("cut short")
        self.code = (self.code * 256 + self.data[self.at]) % WORD
        self.at += 1

    def end(self):
        if self.at < len(self.data) or self.code:
            raise Malformed("something is left over")


class Writer(Coder):
    def __init__(self, count):
        super().__init__(count)
        self.written, self.low = bytearray(), 0

    def split(self, bound, value):
        if not value:
            self.low += bound
        return int(value)

    def shift(self):
        overflow, self.low = divmod(self.low, WORD)
        place = len(self.written)
        while overflow:
            place -= 1
            overflow, self.written[place] = divmod(self.written[place] + overflow, 256)
        self.written.append(self.low >> 24)
        self.low = self.low * 256 % WORD

    def end(self):
        for _ in range(4):
            self.shift()
        return bytes(self.written)
