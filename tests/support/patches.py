"""Made-up Thumb firmware, and the two patch decoders side by side."""

import random
import struct
import subprocess
from typing import NamedTuple

from etslab.build import build
from sign_update import patch
from sign_update.errors import PackageError

PROJECT = "tests/patch/native"
ADDRESS = 0x2_7000
OK = 0x5AC3A53C
ERRORS = {2: "flash-unreadable", 39: "bad-patch"}


def branch(origin, target):
    distance = (target - origin - 4) // 2
    return struct.pack("<2H", 0xF000 | distance >> 11 & 0x7FF, 0xF800 | distance & 0x7FF)


def link(names, ram):
    """Functions of 48 bytes. Each calls three others, and points to a fourth and to a variable."""
    places = {name: 48 * index for index, name in enumerate(names)}
    lasting = sorted(name for name in names if name >= 0)
    image = b""
    for name in names:
        noise = random.Random(name)
        image += struct.pack("<H", 0xB5F0)
        for _ in range(3):
            image += struct.pack("<4H", *(noise.randrange(0x2000, 0x7000) for _ in range(4)))
            image += branch(len(image), places[noise.choice(lasting)])
        pointer = ADDRESS + places[noise.choice(lasting)] + 1
        image += struct.pack("<H2I", 0xBDF0, pointer, ram + 4 * noise.randrange(64))
    return image


def releases(functions):
    """The second has two more functions, and its variables have moved."""
    old = list(range(functions))
    new = [*old[: functions // 3], -1001, *old[functions // 3 : -3], -1002, *old[-3:]]
    return link(old, 0x2000_0000), link(new, 0x2000_0010)


class Case(NamedTuple):
    patch: bytes
    base: bytes
    size: int
    piece: int = 512
    good_reads: int = 2**32 - 1


def in_c(cases):
    """For each case, the result or the error's name, from the decoder under the sanitizers."""
    request = b"".join(
        struct.pack("<5I", len(case.patch), len(case.base), *case[2:]) + case.patch + case.base
        for case in cases
    )
    driver = build(PROJECT, "sanitized") / "driver"
    done = subprocess.run([driver], input=request, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    answers, at = [], 0
    for case in cases:
        (status,) = struct.unpack_from("<I", done.stdout, at)
        at += 4 + case.size
        answers.append(done.stdout[at - case.size : at] if status == OK else ERRORS[status])
    return answers


def in_python(case):
    try:
        return patch.decode(case.patch, case.base, case.size)
    except PackageError as error:
        return error.name


def decoded(*cases):
    """What both decoders make of each case. They must agree."""
    answers = in_c(cases)
    assert answers == [in_python(case) for case in cases]
    return answers
