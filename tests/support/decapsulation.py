"""The drivers of tests/decapsulation/native, under ASan and UBSan."""

import functools
import hashlib
import json
import random
import re
import struct
import subprocess
from typing import NamedTuple

from etslab.build import ROOT, compile_in, configure
from etslab.leakage.device import SEAL

Q = 3329
SAMPLE_SIZE = 270
LEVELS = {768: (3, -70002, 1088), 1024: (4, -70003, 1568)}
ERR_ENTROPY, ERR_FAULT, ERR_KEY = 3, 4, 8


class Reply(NamedTuple):
    status: int
    key_requests: int
    secrets: bytes


@functools.cache
def _program(name):
    folder = configure(ROOT, "tests/decapsulation/native", "sanitized")
    compile_in(folder, name)
    return folder / name


def run_program(name, data, *arguments):
    command = [_program(name), *arguments]
    result = subprocess.run(command, input=data, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def run(variant, command, requests):
    data = b"".join(struct.pack("<I", len(f)) + f for request in requests for f in request)
    return run_program(variant, data, command)


def entropy(seed=0):
    return random.Random(seed).randbytes(SAMPLE_SIZE)


def token(ciphertext):
    return (struct.pack("<I", SEAL) + hashlib.sha3_256(ciphertext).digest()) * 2


def attempt(variant, requests):
    """Each request is entropy, key area, token and ciphertext."""
    replies = struct.iter_unpack("<II64s", run(variant, "decapsulate", requests))
    return [Reply(*reply) for reply in replies]


def decapsulate(variant, cases):
    """Each case is a key area and a ciphertext; gives K and the backup secret of each."""
    requests = [(entropy(n), key, token(c), c) for n, (key, c) in enumerate(cases)]
    return [reply.secrets for reply in attempt(variant, requests)]


def decode_secret_vector(expanded_key, rank):
    """The first part of FIPS 203's dk."""
    number = int.from_bytes(expanded_key[: 384 * rank], "little")
    return [number >> 12 * n & 0xFFF for n in range(256 * rank)]


def area_from_expanded_key(level, expanded, shares):
    """Written from docs/masking.md, since NIST's cases come without seeds."""
    rank, algorithm, _ = LEVELS[level]
    generator = random.Random(expanded)
    vector = decode_secret_vector(expanded, rank)
    masks = [generator.choices(range(Q), k=len(vector)) for _ in range(shares - 1)]
    masks.append([(value - sum(rest)) % Q for value, *rest in zip(vector, *masks, strict=True)])
    header = b"ETSK" + struct.pack("<IiI", 1, algorithm, shares) + expanded[-64:-32]
    return header + b"".join(struct.pack(f"<{len(share)}H", *share) for share in masks)


def nist_cases(shared, level):
    text = (shared / "vectors/acvp/ML-KEM-encapDecap-FIPS203.json").read_text()
    groups = [g for g in json.loads(text)["testGroups"] if g["function"].endswith("capsulation")]
    return [t for g in groups if g["parameterSet"] == f"ML-KEM-{level}" for t in g["tests"]]


def scrubbed_frame():
    """The bytes of stack that the tuned ets_scrub clears."""
    source = (ROOT / "bootloader/masking/cortex-m4/gadgets.S").read_text()
    return int(re.search(r"PASS_FRAME, (\d+)", source)[1])


def pass_frames(reports, *, x_wing=True):
    """The stack frame of every pass, from the compiler's .su files."""
    sources = [f for part in ("masking", "kem") for f in (ROOT / "bootloader" / part).glob("*.c")]
    sources = [f for f in sources if x_wing or f.name != "x_wing.c"]
    passes = {n for f in sources for n in re.findall(r"ETS_PASS void (\w+)", f.read_text())}
    frames = [found for f in reports for found in re.findall(r":(\w+)\t(\d+)", f.read_text())]
    assert passes
    assert passes <= {name for name, _ in frames}
    return [int(size) for name, size in frames if name in passes]
