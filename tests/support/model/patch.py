"""Patches, from docs/patch-format.md: a decoder, an assembler, and a greedy encoder.

A script has a tuple for each halfword: (COPY,), (ADJUST, n), (LITERAL, halfword),
(TO_BASE, slot, n) or (TO_WINDOW, n).
"""

from support.model import symbols as kind
from support.model.relocation import recount, relocated
from support.model.symbols import WORD, Malformed, Reader, Writer

COPY, ADJUST, LITERAL, TO_BASE, TO_WINDOW = range(5)
STORED = b"\xff\xff"
_UNKNOWN = (None, None, None)


class _Operations:
    """The state of the operations. With `strict` off it goes on where a decoder must refuse."""

    def __init__(self, coder, base, strict):
        self.symbol, self.base, self.strict = coder.symbol, base, strict
        self.made = bytearray()
        self.in_window, self.distance, self.offsets = 0, 2, [0] * 4
        self.history = self.run = self.quiet = self.previous = self.prefix = 0
        self.adjusted, self.adjustment = [0] * 32, [0] * 32

    def predict(self):
        at = len(self.made)
        if self.in_window:
            source, first = self.made, at - self.distance
        else:
            source, first = self.base, at + self.offsets[0]
        low, high = (
            source[p] if p < len(source) else 0 for p in (first % WORD, (first + 1) % WORD)
        )
        return low + 256 * high

    def step(self, wanted=_UNKNOWN, quiet=None):
        predicted = self.predict()
        opcode = predicted // 2048
        operation = self.operation(predicted, opcode, wanted[0], quiet)
        halfword = self.halfword(operation, predicted, opcode, *wanted[1:])
        self.made += halfword.to_bytes(2, "little")
        self.adjusted[opcode] = 2 * (self.adjusted[opcode] % 2) + (operation == ADJUST)
        self.history = 16 * (self.history % 16) + operation
        self.run = self.run + 1 if operation == COPY else 0
        self.prefix = halfword // 512 if self.prefix == 0 and halfword >= 0xE800 else 0
        self.previous = halfword

    def operation(self, predicted, opcode, wanted, quiet):
        history, adjusted, prefix = self.history, self.adjusted[opcode], self.prefix
        span = 2 * self.run.bit_length() + self.in_window
        if self.run % 32 == 0:
            self.quiet = self.run >= 64 and self.symbol(kind.QUIET, quiet, span)
        recent = 4 * history + 2 * (adjusted % 2) + self.in_window
        contexts = recent, predicted // 256, 16 * prefix + history % 16, span
        if self.quiet or not self.symbol(kind.CHANGED, wanted and 1, *contexts):
            return COPY
        contexts = history, prefix > 0, self.previous // 2048, adjusted
        return 1 + self.symbol(kind.OPERATION, wanted and wanted - 1, *contexts)

    def halfword(self, operation, predicted, opcode, first=None, second=None):
        prefix = self.prefix
        if operation == ADJUST:
            n = self.symbol(kind.ADJUSTMENT, first, 0, prefix, self.adjusted[opcode], opcode)
            self.adjustment[opcode] = n or self.adjustment[opcode]
            return (predicted + self.adjustment[opcode]) % 65536
        if operation == LITERAL:
            contexts = prefix > 0, self.previous // 2048, prefix, prefix
            high = self.symbol(kind.HIGH, first and first // 256, *contexts)
            contexts = 2 * (high // 8) + (prefix > 0), high, high // 16
            return 256 * high + self.symbol(kind.LOW, first and first % 256, *contexts)
        if operation == TO_BASE:
            slot = self.symbol(kind.SLOT, first)
            n = self.symbol(kind.MOVE, second, slot)
            offset = (self.offsets[slot] + n) % WORD
            self.offsets.pop(3 if n else slot)
            self.offsets.insert(0, offset)
            self.in_window = 0
        if operation == TO_WINDOW:
            n = self.symbol(kind.DISTANCE, first)
            if self.strict and (n == 1 or n > 2048):
                raise Malformed("distance")
            self.distance, self.in_window = n or self.distance, 1
        return self.predict()

    def result(self):
        return recount(self.made, -1)


def decode(patch, base, size):
    if patch[:2] == STORED and len(patch) == 2 + size:
        return patch[2:]
    count = int.from_bytes(patch[:2], "little")
    if count > 512:
        raise Malformed("header")
    reader = Reader(count, patch[2:])
    address, steps, start, shift = reader.symbol(kind.GAP, None), [], 0, 0
    for _ in range(count):
        following = (start + reader.symbol(kind.GAP, None)) % WORD
        if following <= start:
            raise Malformed("steps out of order")
        start, shift = following, (shift + reader.symbol(kind.SHIFT, None)) % WORD
        steps.append((start, shift))
    operations = _Operations(reader, relocated(base, address, steps), strict=True)
    for _ in range(0, size, 2):
        operations.step()
    reader.end()
    return operations.result()[:size]


def assemble(script, base=b"", address=0, steps=()):
    """The patch of a script, well formed or not, and what a decoder with no checks would make."""
    writer = Writer(len(steps))
    writer.symbol(kind.GAP, address)
    for (start, shift), (last_start, last_shift) in zip(steps, [(0, 0), *steps], strict=False):
        writer.symbol(kind.GAP, start - last_start)
        writer.symbol(kind.SHIFT, shift - last_shift)
    operations = _Operations(writer, relocated(base, address, steps), strict=False)
    for place, wanted in enumerate(script):
        operations.step(wanted, set(script[place : place + 32]) == {(COPY,)})
    return len(steps).to_bytes(2, "little") + writer.end(), operations.result()


def encode(body, base=b""):
    """It copies while it can, and else jumps to a match of 8 bytes, or writes a literal."""
    made, source = recount(body + bytes(len(body) % 2), 1), relocated(base, 0, [])
    script, offset, distance = [], 0, None
    for at in range(0, len(made), 2):
        halfword, ahead = made[at : at + 2], made[at : at + 8]
        text, first = (made, at - distance) if distance else (source, at + offset)
        if text[first : first + 2].ljust(2, b"\0") == halfword:
            script.append((COPY,))
        elif (found := source.find(ahead)) >= 0:
            script.append((TO_BASE, 0, found - at - offset))
            offset, distance = found - at, None
        elif (found := made.rfind(ahead, max(0, at - 2048), at)) >= 0:
            distance = at - found
            script.append((TO_WINDOW, distance))
        else:
            script.append((LITERAL, int.from_bytes(halfword, "little")))
    return assemble(script, base)[0]
