"""Malformed patches, and sources that fail."""

import random

import pytest

from sign_update import patch
from sign_update.errors import PackageError
from sign_update.patch import codec, operations
from sign_update.patch.operations import COPY, JUMP_WINDOW, WINDOW
from sign_update.patch.relocation import MAX_STEPS, Relocation, Step
from support.patches import ADDRESS, Case, decoded, in_c, releases

OLD, NEW = releases(functions=12)
GOOD = Case(patch.encode(NEW, OLD, ADDRESS), OLD, len(NEW))


def refused(case, reason):
    assert in_c([case]) == ["bad-patch"]
    with pytest.raises(PackageError, match=reason):
        patch.decode(case.patch, case.base, case.size)


def test_every_truncation_and_an_extension():
    patches = [GOOD.patch[:size] for size in range(len(GOOD.patch))] + [GOOD.patch + b"\0"]
    cases = [GOOD._replace(patch=each) for each in patches]
    assert decoded(GOOD, *cases) == [NEW] + ["bad-patch"] * len(cases)


def test_a_last_byte_that_would_decode_alike():
    changed = GOOD.patch[:-1] + bytes([GOOD.patch[-1] + 1])
    refused(GOOD._replace(patch=changed), "does not end where")


@pytest.mark.parametrize("size", [0, len(NEW) - 40, 10**6])
def test_a_wrong_size(size):
    refused(GOOD._replace(size=size), "does not end where|ends too soon")


@pytest.mark.parametrize("size", [2, 4])
def test_a_stored_result_of_another_size(size):
    refused(Case(b"\xff\xffabc", b"", size), "stores 3 bytes")


@pytest.mark.parametrize("count", [MAX_STEPS + 1, 800, 0xFFFE])
def test_too_many_steps(count):
    refused(Case(count.to_bytes(2, "little") + bytes(4000), b"", 2), f"has {count} steps")


@pytest.mark.parametrize("starts", [[0], [8, 8], [8, 4], [2**32 - 1, 1]])
def test_steps_out_of_order(monkeypatch, starts):
    with monkeypatch.context() as lenient:
        lenient.setattr(codec, "_check_order", lambda *_: None)
        made = codec.write(Relocation(0, tuple(Step(at, 4) for at in starts)), b"", [(COPY, 1)])
    refused(Case(made, b"", 2), "out of order")


@pytest.mark.parametrize("distance", [1, WINDOW + 1, -2])
def test_a_distance_outside_the_window(monkeypatch, distance):
    with monkeypatch.context() as lenient:
        lenient.setattr(operations, "_checked_distance", lambda _: 2)
        made = codec.write(Relocation(), b"", [(JUMP_WINDOW, distance)])
    refused(Case(made, b"", 2), "a distance of")


def test_the_decoders_agree_on_damaged_patches():
    noise = random.Random(1)
    cases = [GOOD._replace(patch=b"\0\0" + bytes([byte]) * 600) for byte in (0, 0xFF)]
    for _ in range(60):
        damaged = bytearray(GOOD.patch)
        damaged[noise.randrange(len(damaged))] ^= 1 << noise.randrange(8)
        cases.append(GOOD._replace(patch=bytes(damaged)))
    assert set(decoded(*cases)) == {"bad-patch"}


def test_a_failure_of_any_read_is_passed_on():
    answers = in_c([GOOD._replace(good_reads=count) for count in range(100)])
    reads = answers.index(NEW)
    assert reads > len(OLD) // 32
    assert answers[:reads] == ["flash-unreadable"] * reads
