"""Our polynomial routines against PQClean's, at the edges that signatures seldom reach."""

import hashlib
import itertools
import struct

import pytest

from etslab.bench.reference import SCHEMES

Q = 8380417

# The fields of an ets_ml_dsa_set, from FIPS 204's table 1.
SETS = {
    "44": (-48, 4, 4, 39, 78, 80, 32, 18, 6, 44),
    "65": (-49, 6, 5, 49, 196, 55, 48, 20, 4, 16),
    "87": (-50, 8, 7, 60, 120, 75, 64, 20, 4, 16),
}
each_set = pytest.mark.parametrize("fields", SETS.values(), ids=SETS)


def poly(values=(0,) * 256):
    return struct.pack("<256i", *values)


def values(data):
    return struct.unpack("<256i", data)


def c_set(fields):
    return struct.pack("b9B", *fields)


def pack_z(z, bits):
    packed = sum((2 ** (bits - 1) - value) << bits * i for i, value in enumerate(z))
    return packed.to_bytes(32 * bits, "little")


def extremes(rng, limit):
    yield [limit] * 256
    yield [-limit] * 256
    for _ in range(10):
        yield [rng.choice((limit, -limit)) for _ in range(256)]
        yield [rng.randint(-limit, limit) for _ in range(256)]


@pytest.fixture
def both(kernels, twin):
    def run(*request):
        ours = kernels.run(*request)
        assert ours == twin.run(*request)
        return ours

    return run


@pytest.fixture
def both_mod_q(kernels, twin):
    def run(*request):
        ours, theirs = (values(device.output(*request)) for device in (kernels, twin))
        assert [value % Q for value in ours] == [value % Q for value in theirs]
        return ours

    return run


@each_set
def test_z_is_refused_exactly_at_its_bound(kernels, twin, rng, fields):
    beta, bits = fields[4], fields[7]
    gamma1 = 2 ** (bits - 1)
    bound = gamma1 - beta
    for value in (0, bound - 1, 1 - bound, bound, -bound, gamma1, 1 - gamma1):
        for index in (0, rng.randrange(256), 255):
            z = [rng.randint(1 - bound, bound - 1) for _ in range(256)]
            z[index] = value
            request = "unpack_z", poly(), c_set(fields), pack_z(z, bits)
            for device in (kernels, twin):
                short, unpacked = device.run(*request)
                assert short == (abs(value) < bound)
                assert not short or unpacked == poly(z)


def test_unpack_t1(both, rng):
    for packed in (b"\xff" * 320, rng.randbytes(320)):
        assert 0 < max(values(both("unpack_t1", poly(), packed)[1])) < Q


@each_set
def test_challenge(both, rng, fields):
    for _ in range(50):
        _, c = both("challenge", b"\xff" * 1024, c_set(fields), rng.randbytes(fields[6]))
        assert sum(map(abs, values(c))) == fields[3]


def test_expand(both, rng):
    for _ in range(300):  # about one entry in five has a rejected draw
        _, entry = both("expand", poly(), rng.randbytes(32), rng.randrange(8), rng.randrange(7))
        assert max(values(entry)) < Q


@pytest.mark.parametrize("draw", [Q - 1, Q])
def test_expand_with_a_draw_at_the_limit(both, draw):
    def has_it(rho):
        place = hashlib.shake_128(rho + bytes(2)).digest(768).find(draw.to_bytes(3, "little"))
        return place % 3 == 0

    rho = next(filter(has_it, (number.to_bytes(32) for number in itertools.count())))
    assert (draw in values(both("expand", poly(), rho, 0, 0)[1])) == (draw < Q)


def test_ntt(both_mod_q, rng):
    for a in extremes(rng, Q - 1):
        assert max(map(abs, both_mod_q("ntt", poly(a)))) < 9 * Q


def test_multiply_add(both_mod_q, rng):
    for a, b in zip(extremes(rng, 9 * Q), extremes(rng, 9 * Q), strict=True):
        total = both_mod_q("multiply_add", poly([7 * Q] * 256), poly(a), poly(b))
        assert max(map(abs, total)) < 8 * Q


@each_set
def test_encode_w1_of_the_largest_sums(both, rng, fields):
    worst = [[(Q // 2) * pow(2, -24, Q) % Q + 7 * Q] * 256]  # the inverse transform grows it most
    for w in [*worst, *extremes(rng, 8 * Q - 1)]:
        hints = bytes(sorted(rng.sample(range(256), fields[5])))
        both("encode_w1", bytes(32 * fields[8]), c_set(fields), poly(w), hints)


@each_set
@pytest.mark.parametrize("hints", [b"", bytes(range(256))], ids=["no hints", "all hints"])
def test_encode_w1_beside_every_rounding_boundary(both, twin, fields, hints):
    gamma2 = (Q - 1) // (2 * fields[9])
    edges = [(edge + step) % Q for edge in range(0, Q, gamma2) for step in (-1, 0, 1)]
    for w in (edges * 3)[:256], (edges * 3)[-256:]:
        transformed = [v * pow(2, -32, Q) % Q for v in values(twin.output("ntt", poly(w)))]
        _, w1 = both("encode_w1", bytes(32 * fields[8]), c_set(fields), poly(transformed), hints)
        fields_of_w1 = {
            int.from_bytes(w1, "little") >> fields[8] * i & 2 ** fields[8] - 1 for i in range(256)
        }
        assert len(fields_of_w1) >= fields[9] - 2


@pytest.mark.parametrize("level", SETS)
def test_signatures_that_only_one_check_refuses(device, twin, level):
    """Under a key with t1 = 0, any z makes a signature, and c changes nothing but the last step."""
    name, fields = f"ml-dsa-{level}", SETS[level]
    _, rows, columns, _, beta, max_hints, challenge_size, z_bits, w1_bits, _ = fields
    key = bytes(SCHEMES[name].public_size)

    def sign(last_of_z):
        z = [0] * 255 + [last_of_z]
        transformed = twin.output("ntt", poly(z))
        tr = hashlib.shake_256(key).digest(64)
        commitment = hashlib.shake_256(hashlib.shake_256(tr + bytes(2) + b"m").digest(64))
        for row in range(rows):
            entry = twin.output("expand", poly(), key[:32], row, columns - 1)
            w = twin.output("multiply_add", poly(), entry, transformed)
            commitment.update(twin.output("encode_w1", bytes(32 * w1_bits), c_set(fields), w, b""))
        packed = pack_z([0] * 256, z_bits) * (columns - 1) + pack_z(z, z_bits)
        return commitment.digest(challenge_size) + packed + bytes(max_hints + rows)

    def accepts(signature):
        verdict = device.accepts(name, key, b"m", signature)
        assert verdict == SCHEMES[name].verify(key, b"m", signature)
        return verdict

    bound = 2 ** (z_bits - 1) - beta
    assert accepts(sign(bound - 1))
    assert not accepts(sign(bound))
    for index in (0, challenge_size - 1):
        changed = bytearray(sign(bound - 1))
        changed[index] ^= 0x80
        assert not accepts(bytes(changed))
