"""Well-signed patches from the model's assembler, which reach what no encoder would write."""

import random

import pytest

import sign_update.patch
from etslab.product import firmware
from support.format2 import (
    DELTA,
    FULL,
    ROOMY,
    SHORT_NEW,
    SHORT_OLD,
    both_take,
    encode,
    factory,
    late_verdict,
    release,
)
from support.host import product
from support.model.patch import (
    ADJUST,
    COPY,
    LITERAL,
    STORED,
    TO_BASE,
    TO_WINDOW,
    assemble,
    decode,
)
from support.model.release import Patch
from support.model.symbols import Malformed

ADDRESS = 0x8000


def delta(data, body, base=SHORT_OLD, **options):
    """A release whose only payload, number 1, claims to make `body`."""
    return release(body, patches=[Patch(data, base)], full=False, **options)


def test_the_pages_example():
    base = bytes.fromhex("10b5 00f0 03f8 10bd 0d10 0000 0120 7047")
    result = bytes.fromhex("10b5 00f0 05f8 10bd 1110 0000 00bf 00bf 0120 6047")
    data = bytes.fromhex("0200 67fe fec9 f548 3bdc 63ae b6b8 5dae 10fd dff8")
    script = [(COPY,)] * 6 + [(LITERAL, 0xBF00), (TO_WINDOW, 0), (TO_BASE, 0, -4), (ADJUST, -16)]
    assert assemble(script, base, 0x1000, [(0x100C, 4), (0x2000, 0)]) == (data, result)
    assert decode(data, base, len(result)) == result


def thumb(chance, size):
    """Bytes that are dense in branches, halves of branches and pointers, at any alignment."""
    parts = [
        lambda: 0xB800F000 | chance.getrandbits(32) & 0x47FF07FF,
        lambda: 0xF800F000 | chance.randrange(size // 2) << 16,
        lambda: ADDRESS + chance.randrange(size),
        lambda: chance.getrandbits(32),
    ]
    words = (chance.choice(parts)().to_bytes(4, "little") for _ in range(size))
    return b"".join(word[: chance.choice([2, 4, 4, 4])] for word in words)[:size]


def any_number(chance):
    return chance.choice([-1, 1]) * chance.getrandbits(chance.choice([0, 2, 6, 11, 17, 32]))


def any_script(chance, length):
    script = []
    while len(script) < length:
        script += chance.choice(
            [
                [(COPY,)] * chance.choice([1, 2, 5, 9, 30, 64, 97]),
                [(ADJUST, any_number(chance))],
                [(LITERAL, chance.getrandbits(16) | chance.choice([0, 0xB800, 0xF000]))],
                [(TO_BASE, chance.randrange(4), chance.choice([0, chance.randrange(-99, 99)]))],
                [(TO_BASE, chance.randrange(4), any_number(chance)), (COPY,), (TO_BASE, 1, 0)],
                [(TO_WINDOW, chance.choice([0, 2, 3, 2047, 2048, chance.randrange(2, 2049)]))],
            ]
        )
    return script[:length]


@pytest.mark.parametrize("seed", range(12))
def test_random_scripts(make_device, seed):
    """The tool and the device make of each what the model does."""
    chance = random.Random(seed)
    base = thumb(chance, chance.randrange(2000, 5000))
    near = [ADDRESS + chance.randrange(len(base)) for _ in range(999)]
    places = sorted({*near, *(chance.randrange(1, 2**32) for _ in range(99))})
    starts = sorted(chance.sample(places, [0, 1, 7, 100, 511, 512][seed % 6]))
    steps = [(start, any_number(chance) % 2**32) for start in starts]
    address = chance.choice([ADDRESS, ADDRESS, ADDRESS + 1, 2**32 - 1000])
    data, body = assemble(any_script(chance, len(base) // 2 + 50), base, address, steps)
    body = body[: len(body) - seed // 6 % 2]
    assert decode(data, base, len(body)) == body
    both_take(make_device(ROOMY, image=factory(base)), delta(data, body, base), 1)


def test_the_model_reads_the_tools_table():
    base = thumb(random.Random(1), 3000)
    script = [(COPY,)] * 500 + [(LITERAL, 0xBF00)] * 4 + [(TO_BASE, 0, -8)] + [(COPY,)] * 999
    body = assemble(script, base, ADDRESS, [(ADDRESS + 1000, 8), (ADDRESS + 3000, 0)])[1]
    data = sign_update.patch.encode(body, base, ADDRESS)
    assert 0 < int.from_bytes(data[:2], "little") <= 512
    assert decode(data, base, len(body)) == body


@pytest.mark.parametrize("offset", [-0x240, -3, len(SHORT_OLD) - 3, 2**31, 2**32 - 1])
def test_a_patch_reads_zeros_around_its_base(device, offset):
    """And not the header, the TLV area, or another part of the flash."""
    data, body = assemble([(TO_BASE, 0, offset)] + [(COPY,)] * 299, SHORT_OLD)
    assert body.strip(b"\0") in SHORT_OLD
    both_take(device, delta(data, body), 1)


def test_a_compressed_image_cannot_read_the_primary_slot(device):
    data, body = assemble([(COPY,)] * 150, SHORT_OLD)
    assert body == SHORT_OLD
    assert late_verdict(device, delta(data, body, None).sign()[1]) == "bad-patch"
    both_take(device, delta(*assemble([(COPY,)] * 150), None), 1)


def test_a_stored_patch(device):
    both_take(device, delta(STORED + SHORT_NEW, SHORT_NEW), 1)


def with_distance(distance):
    return assemble([(COPY,)] * 100 + [(TO_WINDOW, distance)], SHORT_OLD)


def with_starts(*starts):
    return assemble([(COPY,)] * 100, SHORT_OLD, 0, [(start, 0) for start in starts])


def altered(change):
    return change(encode(SHORT_NEW, SHORT_OLD)), SHORT_NEW


def last_byte_raised(data):
    return (int.from_bytes(data, "big") + 1).to_bytes(len(data), "big")


# Each comes with the body that a decoder would make if it lacked that one check.
MALFORMED = {
    "one byte": lambda: (b"\0", b"\0"),
    "a header alone": lambda: (b"\0\0", b"\0"),
    "513 steps": lambda: with_starts(*range(1, 514)),
    "a count of 0xfffe": lambda: (b"\xfe\xff" + SHORT_NEW, SHORT_NEW),
    "a step at 0": lambda: with_starts(0),
    "a repeated step": lambda: with_starts(5, 5),
    "falling steps": lambda: with_starts(5, 4),
    "a step that wraps": lambda: with_starts(2**32 - 1, 2**32 + 1),
    "distance 1": lambda: with_distance(1),
    "distance 2049": lambda: with_distance(2049),
    "distance 65538": lambda: with_distance(65538),
    "distance -2": lambda: with_distance(-2),
    "a byte short": lambda: altered(lambda data: data[:-1]),
    "a byte over": lambda: altered(lambda data: data + b"\0"),
    "a chunk over": lambda: altered(lambda data: data + bytes(4096)),
    "code left over": lambda: altered(last_byte_raised),
    "stored, a byte short": lambda: (STORED + b"firmware", b"firmware\0"),
    "stored, a byte over": lambda: (STORED + b"firmware\0", b"firmware"),
    "operations left over": lambda: (encode(SHORT_NEW), SHORT_NEW[:200]),
    "too few operations": lambda: (encode(SHORT_NEW), SHORT_NEW + bytes(200)),
}


@pytest.mark.parametrize("make", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_patch_leaves_the_primary_slot_alone(device, make):
    data, body = make()
    with pytest.raises(Malformed):
        decode(data, SHORT_OLD, len(body))
    assert late_verdict(device, delta(data, body).sign()[1]) == "bad-patch"


@pytest.mark.parametrize(
    "make",
    [
        lambda: with_starts(*range(1, 513)),
        lambda: with_starts(1, 2**32 - 1),
        lambda: with_distance(2),
        lambda: with_distance(2048),
    ],
)
def test_control_the_nearest_well_formed_patches_are_taken(device, make):
    both_take(device, delta(*make()), 1)


def test_every_changed_byte_of_a_signed_patch(device):
    good, chance = encode(SHORT_NEW, SHORT_OLD), random.Random(1)
    for offset in range(len(good)):
        data = bytearray(good)
        data[offset] ^= chance.randrange(1, 256)
        assert late_verdict(device, delta(bytes(data), SHORT_NEW).sign()[1]) == "bad-patch"


@pytest.mark.parametrize(
    ("kem", "mode"), [("ml-kem-768", "swap"), ("ml-kem-768", "overwrite"), ("none", "swap")]
)
@pytest.mark.parametrize("wrong", [0, 4500, -1])
def test_a_patch_with_another_result(make_device, kem, mode, wrong):
    of, body = product(kem), firmware(5000)
    device = make_device(ROOMY, of=of, image=factory(of=of), mode=mode)
    other = bytearray(body)
    other[wrong] ^= 1
    made = release(body, of=of, patches=[Patch(STORED + other)], header_size=32)
    assert late_verdict(device, made.sign()[1]) == "bad-patch"
    both_take(device, made, FULL)


def test_an_image_whose_padding_is_not_zeros_comes_only_in_full(device):
    made = release(padding=b"\xff")
    assert late_verdict(device, made.sign()[DELTA]) == "bad-patch"
    both_take(device, made, FULL)
