"""What an outsider does to a device: power cuts, and writes to the secondary slot.

A write uses only the slot's own bytes, the public parts of the two packages, and a guess at the
firmware. It knows where a package's parts begin, but nothing of what any field means.
"""

import random
from dataclasses import dataclass, replace
from typing import NamedTuple

from sign_update.package import Signature

SCRIPTS = 500
"""How many the tests run. The controls must find their leaks among as many."""
HEADER = 0x200
SECTOR = 4096
BODY_SIZES = [(1500, 9000), (9000, 1500)]
"""Of the old image and the new. In each pair, the shorter one's TLVs lie over the other's body."""
OLD, NEW, STAGED = range(3)


class Setting(NamedTuple):
    """What is installed, and on which flash."""

    payload: str = "format 1"
    body_sizes: tuple = tuple(BODY_SIZES)
    stride: int = SECTOR
    """The secondary slot's sector."""
    install: int = 60
    revert: int = 32
    """More operations than each takes."""

    @property
    def bases(self):
        """Where the backup of the old image, the update and a staged image lie in the slot."""
        staged = (self.stride + 2 * SECTOR,) if self.payload in ("delta", "compressed") else ()
        return 0, self.stride, *staged


FORMAT_1 = Setting()
_PATCHED = ((1500, 3500),)  # the patch has three pieces
FORMAT_2 = {
    "full": Setting("full", install=80, revert=50),
    "delta": Setting("delta", _PATCHED, install=80, revert=50),
    "compressed, external": Setting("compressed", _PATCHED, 2 * SECTOR, install=80, revert=50),
}


def _put(slot, at, data):
    data = data[: len(slot) - at]
    slot[at : at + len(data)] = data


def _xor(first, second):
    return bytes(a ^ b for a, b in zip(first, second, strict=False))


class Overwrite(NamedTuple):
    at: int
    data: bytes

    def apply(self, slot, packages, guesses):
        _put(slot, self.at % len(slot), self.data)


class Flip(NamedTuple):
    at: int
    mask: bytes

    def apply(self, slot, packages, guesses):
        at = self.at % len(slot)
        _put(slot, at, _xor(slot[at : at + len(self.mask)], self.mask))


class Add(NamedTuple):
    """Changes a little-endian number."""

    at: int
    width: int
    amount: int

    def apply(self, slot, packages, guesses):
        number = int.from_bytes(slot[self.at : self.at + self.width], "little") + self.amount
        _put(slot, self.at, (number % 256**self.width).to_bytes(self.width, "little"))


class Copy(NamedTuple):
    at: int
    source: int
    size: int
    move: bool

    def apply(self, slot, packages, guesses):
        block = slot[self.source : self.source + self.size]
        if self.move:
            _put(slot, self.source, b"\xff" * len(block))
        _put(slot, self.at, block)


class Plant(NamedTuple):
    """Makes an image read as `part` from `offset` on, once decrypted, if the guess is right."""

    image: int
    offset: int
    part: str
    base: int = 0

    def apply(self, slot, packages, guesses):
        data = PARTS[self.part](packages[min(self.image, NEW)])
        start = self.base + self.offset
        header = len(packages[NEW].header) if self.image == NEW else HEADER
        guess, into_body = guesses[self.image], self.offset - header
        first, last = max(-into_body, 0), max(len(guess) - into_body, 0)
        keystream = _xor(slot[start + first : start + last], guess[into_body + first :])
        _put(slot, start, data[:first] + _xor(data[first:last], keystream) + data[last:])


def _with_strangers(package):
    """The TLV area, well-formed but longer: a device skips the signatures of unknown keys."""
    strangers = (Signature(-49, bytes([n]) * 32, bytes(3309)) for n in range(2))
    envelope = replace(package.envelope, signatures=(*strangers, *package.signatures))
    return replace(package, envelope=envelope).tlv_area


PARTS = {
    "header": lambda package: package.header[:32],
    "tlvs": lambda package: package.tlv_area,
    "longer tlvs": _with_strangers,
    "erased": lambda package: b"\xff" * 1100,
    "zeros": lambda package: bytes(1100),
}


@dataclass(frozen=True)
class Boot:
    """One power-up. The writes come before it, or else at a `moment` of it.

    Moments count the erases, the programs, and the reads of more than a byte of the secondary slot.
    `cut` counts the erases and programs only. Both start at 1.
    """

    writes: tuple = ()
    moment: int = 0
    cut: int = 0
    confirm: bool = False


@dataclass(frozen=True)
class Script:
    """Starts with an update requested. `number` seeds the device's entropy, and how cuts tear."""

    number: int
    sizes: tuple[int, int]
    differing: tuple[int, ...]
    """The images whose firmware differs between the twins."""
    filling: str
    """What the first twin's firmware is made of. The second's is random."""
    permanent: bool
    boots: tuple[Boot, ...]
    setting: Setting = FORMAT_1

    def simpler(self):
        """Each script that has one write, or its last boot, fewer."""
        if len(self.boots) > 1:
            yield replace(self, boots=self.boots[:-1])
        for i, boot in enumerate(self.boots):
            for j in range(len(boot.writes)):
                less = replace(boot, writes=boot.writes[:j] + boot.writes[j + 1 :])
                yield replace(self, boots=(*self.boots[:i], less, *self.boots[i + 1 :]))


class _Writer:
    """Draws writes that are aimed at one of the images."""

    def __init__(self, draw, sizes, image, bases):
        self.draw, self.sizes, self.image = draw, sizes, image
        self.bases, self.base = bases, bases[image]
        self.starts = {"header": 0, "tlvs": HEADER + sizes[min(image, NEW)]}

    def distance(self):
        return self.draw.choice([-1, 1]) * int(2 ** self.draw.uniform(0, 13))

    def offset(self):
        """In the image: at or near the edge of a part or a sector, or anywhere."""
        draw = self.draw
        edge = draw.choice([0, HEADER, SECTOR, 2 * SECTOR, *(HEADER + n for n in self.sizes)])
        near = edge + draw.choice([0, draw.randrange(48), self.distance()])
        return draw.choice([abs(near), abs(near), draw.randrange(4 * SECTOR)])

    def place(self):
        """In the slot. A negative one is in the trailer."""
        in_trailer = self.draw.random() < 0.1
        return -self.draw.choice([1, 16, 24, 32]) if in_trailer else self.base + self.offset()

    def noise(self):
        return self.draw.randbytes(self.draw.choice([1, 1, 2, 4, 16, 300, SECTOR]))

    def adjustment(self, amount):
        """Of any number near the start of a part."""
        start = self.draw.choice([0, 0, 0, self.starts["tlvs"]])
        width = self.draw.choice([2, 4, 4])
        return Add(self.base + start + self.draw.randrange(0, 32, width), width, amount)

    def relocation(self):
        """A part moves, and some numbers change by as much, in case one of them points to it."""
        part = self.draw.choice(["header", "tlvs", "tlvs", "tlvs"])
        anywhere = self.draw.randrange(self.starts["tlvs"])
        offset = self.draw.choice([anywhere, anywhere, abs(self.starts[part] + self.distance())])
        amounts = [offset - self.starts[part]] * self.draw.choice([1, 1, 1, 2])
        return [Plant(self.image, offset, part, self.base), *map(self.adjustment, amounts)]

    def writes(self):
        draw = self.draw
        match draw.randrange(10):
            case 0:
                return [Flip(self.place(), self.noise())]
            case 1:
                return [Overwrite(self.place(), self.noise())]
            case 2:
                return [self.adjustment(self.distance())]
            case 3:
                source = draw.choice(self.bases) + self.offset()
                size, move = abs(self.distance()), draw.random() < 0.5
                return [Copy(self.base + self.offset(), source, size, move)]
            case 4 | 5:
                offset = draw.choice([self.offset(), self.starts["tlvs"]])
                return [Plant(self.image, offset, draw.choice(list(PARTS)), self.base)]
            case _:
                return self.relocation()


# The boots that lead up to a write, and its moment: in an install, a trial and a revert.
_STAGES = [
    *(((Boot(cut=cut),), 0) for cut in range(15, FORMAT_1.install, 12)),
    *(((Boot(), Boot(cut=cut)), 0) for cut in range(2, FORMAT_1.revert, 10)),
    *(((Boot(),), moment) for moment in range(0, 60, 6)),
]
_SWEEP = [(*stage, word) for stage in _STAGES for word in range(0, 32, 4)]


def script(number, setting=FORMAT_1):
    """The same for the same number. Every third is from a sweep, for as long as that lasts."""
    if setting != FORMAT_1:
        return _drawn(number, setting) if number % 3 else _flipped(number, setting)
    if number % 3 == 0 and number // 3 < len(_SWEEP):
        return _swept(number, *_SWEEP[number // 3])
    return _drawn(number, setting)


def _flipped(number, setting):
    """One bit of a body changes in the middle of an install, where no earlier check can see it."""
    draw = random.Random(number)
    sizes = draw.choice(setting.body_sizes)
    at = draw.choice(setting.bases[NEW:]) + HEADER + draw.randrange(min(sizes[NEW], 2000))
    boots = Boot((Flip(at, b"\x10"),), draw.randint(1, 5 * setting.install // 2)), Boot()
    return Script(number, sizes, (OLD, NEW), "random", False, boots, setting)


def _swept(number, boots, moment, word):
    """The backup's TLVs move into its body, and one word of its header changes by as much."""
    draw = random.Random(number)
    sizes = draw.choice(BODY_SIZES)
    distance = draw.randrange(1, sizes[OLD])
    writes = Plant(OLD, HEADER + sizes[OLD] - distance, "tlvs"), Add(word, 4, -distance)
    return Script(number, sizes, (OLD, NEW), "random", False, (*boots, Boot(writes, moment)))


def _drawn(number, setting):
    draw = random.Random(number)
    sizes = draw.choice(setting.body_sizes)
    on_trial = draw.random() < 0.6
    operations = setting.revert if on_trial else setting.install
    bases = setting.bases

    def cut(chance):
        return draw.randint(1, operations) * (draw.random() < chance)

    def meddled_with():
        weights = [9 if on_trial else 1, 1, 1][: len(bases)]
        images = draw.choices(range(len(bases)), weights, k=draw.choice([1, 1, 2]))
        writes = [each for image in images for each in _Writer(draw, sizes, image, bases).writes()]
        moment = draw.randint(1, 5 * operations // 2) * (draw.random() < 0.35)
        return Boot(tuple(writes), moment, cut(0.2), confirm=draw.random() < 0.03)

    boots = [Boot()] * on_trial
    if draw.random() < (0.6 if on_trial else 0.8):
        boots.append(Boot(cut=cut(1)))
    boots.append(meddled_with())
    while boots[-1].cut or draw.random() < 0.3:
        boots.append(meddled_with() if draw.random() < 0.3 else Boot())
    return Script(
        number,
        sizes,
        differing=draw.choice([(OLD,), (NEW,), (OLD, NEW), (OLD, NEW)]),
        filling=draw.choice(["random", "random", "random", "erased", "zeros", "package"]),
        permanent=not on_trial and draw.random() < 0.3,
        boots=tuple(boots),
        setting=setting,
    )
