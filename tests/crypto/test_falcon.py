import hashlib
import math
import struct

import pytest

from etslab.bench.reference import SCHEMES

Q = 12289
BOUNDS = {512: 34034726, 1024: 70265242}
NONCE = bytes(40)


def draws(message):
    return struct.unpack(">2000H", hashlib.shake_256(NONCE + message).digest(4000))


# HashToPoint keeps the draws below 5q. This message has one on each side of that limit.
MESSAGE = b"34658"
assert {5 * Q - 1, 5 * Q} <= set(draws(MESSAGE)[:512])


@pytest.fixture(params=BOUNDS)
def n(request):
    return request.param


def to_bytes(bits, size):
    return int(bits.ljust(8 * size, "0"), 2).to_bytes(size)


def encode_key(h):
    return bytes([len(h).bit_length() - 1]) + to_bytes(
        "".join(f"{v:014b}" for v in h), len(h) * 14 // 8
    )


def compress(value):
    return f"{value < 0:b}{abs(value) % 128:07b}" + "0" * (abs(value) // 128) + "1"


def encode_signature(codes):
    n = len(codes)
    room = SCHEMES[f"falcon-{n}"].signature_size - 41
    return bytes([0x30 + n.bit_length() - 1]) + NONCE + to_bytes("".join(codes), room)


def key_for(s1, s2_constant):
    """The key under which (s1, s2) solves s1 + s2 h = c, for an s2 that is a constant."""
    c = [draw for draw in draws(MESSAGE) if draw < 5 * Q]
    return [(a - b) * pow(s2_constant, -1, Q) % Q for a, b in zip(c, s1, strict=False)]


@pytest.fixture
def accepts(device, n):
    """The device's verdict, which must also be PQClean's."""

    def verdict(h, codes):
        case = encode_key(h), MESSAGE, encode_signature(codes)
        ours = device.accepts(f"falcon-{n}", *case)
        assert ours == SCHEMES[f"falcon-{n}"].verify(*case)
        return ours

    return verdict


@pytest.mark.parametrize("form", ["falcon-padded", "falcon"])
@pytest.mark.every_cpu(n=512)
def test_known_answers(device, shared, n, form):
    lines = (shared / f"vectors/falcon/{form}-{n}.nistkat.rsp").read_text().splitlines()
    fields = dict(line.split(" = ") for line in lines if " = " in line)
    key, message, signed = (bytes.fromhex(fields[name]) for name in ("pk", "msg", "sm"))
    size = SCHEMES[f"falcon-{n}"].signature_size
    if form == "falcon-padded":
        signature = signed[:size]
    else:  # a length, the nonce, the message, a header, and s2
        header, s2 = signed[42 + len(message)], signed[43 + len(message) :]
        signature = (bytes([header + 0x10]) + signed[2:42] + s2).ljust(size, b"\0")
    assert device.accepts(f"falcon-{n}", key, message, signature)
    assert not device.accepts(f"falcon-{n}", key, message[:-1], signature)


@pytest.mark.parametrize("constant", [1, -2047])
@pytest.mark.parametrize("excess", [0, 1])
def test_the_norm_is_refused_exactly_past_its_bound(accepts, rng, n, constant, excess):
    s1, left = [], BOUNDS[n] + excess - constant**2
    while left:
        s1.append(min(math.isqrt(left), Q // 2) * rng.choice((1, -1)))
        left -= s1[-1] ** 2
    s1 = [0] * (n - len(s1)) + s1
    codes = [compress(constant)] + [compress(0)] * (n - 1)
    assert accepts(key_for(s1, constant), codes) == (excess == 0)


def test_a_norm_past_32_bits_does_not_wrap_around(accepts, n):
    s1 = [4096] * 256 + [0] * (n - 256)
    assert not accepts(key_for(s1, 1), [compress(1)] + [compress(0)] * (n - 1))


def test_there_is_one_encoding(device, accepts, n):
    h = key_for([0] * n, 1)
    codes = [compress(1)] + [compress(0)] * (n - 1)
    assert accepts(h, codes)
    assert not accepts(h, [*codes[:-1], "100000001"])  # minus zero
    assert not accepts(h, [*codes[:-1], codes[-1] + "1"])  # padding
    index = h.index(min(h))
    assert not accepts([*h[:index], h[index] + Q, *h[index + 1 :]], codes)

    name, key, signature = f"falcon-{n}", encode_key(h), encode_signature(codes)
    assert not device.accepts(name, key, MESSAGE, signature[:-1] + b"\x01")
    assert not device.accepts(name, key, MESSAGE, signature.rstrip(b"\0"))
    assert not device.accepts(name, key, MESSAGE, bytes([signature[0] ^ 3]) + signature[1:])
    assert not device.accepts(name, bytes([key[0] ^ 3]) + key[1:], MESSAGE, signature)
