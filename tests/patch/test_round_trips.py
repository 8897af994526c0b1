"""What the encoder makes, both decoders turn back into the firmware."""

import random

import pytest

from sign_update import patch
from sign_update.errors import SignUpdateError
from sign_update.patch import thumb
from sign_update.patch.codec import write
from sign_update.patch.operations import ADJUST, COPY, JUMP_BASE, JUMP_WINDOW, LITERAL, WINDOW
from sign_update.patch.relocation import MAX_STEPS, Relocation, Step
from support.patches import ADDRESS, Case, branch, decoded, in_c, link, releases

NOISE = random.Random(1).randbytes(3000)
TEXT = b"".join(b"sensor %d reads %d\n" % (n % 7, n * n) for n in range(150))
OLD, NEW = releases(functions=200)


def round_trip(new, old, address=None):
    made = patch.encode(new, old, address)
    assert decoded(Case(made, old or b"", len(new))) == [new]
    assert len(made) <= len(new) + 2
    return made


@pytest.mark.parametrize(
    ("new", "old", "most"),
    [
        pytest.param(NEW, NEW, 30, id="unchanged"),
        pytest.param(OLD, NEW, 60, id="functions removed"),
        pytest.param(NEW[:2001], OLD[:1999], 400, id="odd sizes"),
        pytest.param(bytes(20_000), None, 20, id="zeros"),
        pytest.param(b"\xff" * 20_001, b"\0", 30, id="erased flash"),
        pytest.param(NOISE, None, len(NOISE) + 2, id="noise"),
        pytest.param(NOISE, NOISE[::-1], len(NOISE) + 2, id="an unrelated base"),
        pytest.param(b"x" + NOISE, NOISE, 100, id="moved by an odd number"),
        pytest.param(NOISE[1500:] + NOISE[:1500], NOISE, 100, id="halves exchanged"),
        pytest.param(TEXT, b"", len(TEXT) // 3, id="text"),
        pytest.param(TEXT.replace(b"reads", b"is"), TEXT, 400, id="edited text"),
        pytest.param(TEXT[:WINDOW] * 3, None, WINDOW // 3, id="the whole window back"),
    ],
)
def test_kinds_of_input(new, old, most):
    assert len(round_trip(new, old)) <= most


@pytest.mark.parametrize("size", [0, 1, 2, 3, 4, 5, 31, 32, 33, 34, 35, 129])
def test_small_sizes(size):
    calls = b"".join(branch(4 * n, 0) for n in range(40))
    for new in (calls[:size], (b"\0\0" + calls)[:size]):
        for old in (None, b"\xf0", new, calls):
            round_trip(new, old)


def test_pieces_of_any_size():
    made = patch.encode(NEW[:-1], OLD)
    cases = [Case(made, OLD, len(NEW) - 1, piece) for piece in (1, 2, 3, 511, 10**6)]
    assert in_c(cases) == [NEW[:-1]] * len(cases)


def test_relocation_pays(monkeypatch):
    made = round_trip(NEW, OLD, ADDRESS)
    assert len(made) < 160  # the new functions have 96 bytes
    monkeypatch.setattr("sign_update.patch.planning.fit", lambda *_: Relocation())
    assert len(round_trip(NEW, OLD, ADDRESS)) > 2 * len(made)


def test_the_address_is_inferred():
    assert thumb.infer_address(OLD) == ADDRESS
    assert patch.encode(NEW, OLD) == patch.encode(NEW, OLD, ADDRESS)


@pytest.mark.parametrize("address", [0, 1, 2**32 - 2])
def test_a_wrong_address_only_costs_bytes(address):
    round_trip(NEW[:3000], OLD[:3000], address)


def test_more_moves_than_the_table_holds():
    names = list(range(800))
    old, new = link(names, 0), link(random.Random(1).sample(names, len(names)), 0)
    assert MAX_STEPS / 2 < int.from_bytes(round_trip(new, old, ADDRESS)[:2], "little") <= MAX_STEPS


def test_limits():
    large = bytes(patch.MAX_SIZE + 1)
    for call in (
        lambda: patch.encode(large),
        lambda: patch.encode(b"a", large),
        lambda: patch.decode(b"", None, len(large)),
    ):
        with pytest.raises(SignUpdateError, match="the limit is 8,388,608"):
            call()
    with pytest.raises(SignUpdateError, match="does not fit 32 bits"):
        patch.encode(NEW, OLD, 2**32)


def wild_case(seed):
    """Operations and steps that are well-formed, but that the encoder would never choose."""
    noise = random.Random(seed)
    tops = [0xF0, 0xF7, 0xF8, 0xB8, 0]
    base = bytes(noise.choice([*tops, noise.randrange(256)]) for _ in range(noise.randrange(300)))
    starts = sorted(noise.sample(range(1, 2**32), noise.choice([0, 1, 2, 30, MAX_STEPS])))
    steps = tuple(Step(start, noise.getrandbits(32)) for start in starts)
    operations = []
    while len(operations) < 400:
        at = 2 * len(operations)
        place = noise.choice([noise.randrange(-5, len(base) + 5), -1, noise.getrandbits(32)])
        operations += noise.choice(
            [
                [(COPY, left) for left in range(noise.choice([1, 3, 64, 97]), 0, -1)],
                [(ADJUST, noise.getrandbits(16))],
                [(LITERAL, noise.choice(tops) << 8 | noise.getrandbits(8))],
                [(JUMP_BASE, place - at)],
                [(JUMP_WINDOW, noise.choice([2, 3, WINDOW - 1, WINDOW, noise.randint(2, 99)]))],
            ]
        )
    made = write(Relocation(noise.getrandbits(32), steps), base, operations)
    return Case(made, base, 2 * len(operations) - seed % 2, noise.randint(1, 9))


def test_the_decoders_agree_on_all_that_the_format_allows():
    assert "bad-patch" not in decoded(*map(wild_case, range(20)))
