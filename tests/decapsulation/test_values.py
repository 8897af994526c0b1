"""The decapsulation gives the standard's answers."""

import hashlib
import json
import random
import struct

import pytest
from cryptography.hazmat.primitives.keywrap import aes_key_unwrap

from etslab.leakage.device import derive
from sign_update import api
from sign_update.areas.key import key_area
from support.decapsulation import (
    LEVELS,
    Q,
    area_from_expanded_key,
    decapsulate,
    entropy,
    nist_cases,
    run,
    run_program,
)
from support.long import long

SHARES = [2, 3, long(4), long(8)]


@pytest.mark.parametrize("shares", SHARES)
@pytest.mark.parametrize("level", LEVELS)
def test_nist_vectors(shared, level, shares):
    cases = nist_cases(shared, level)
    inputs = [
        (area_from_expanded_key(level, bytes.fromhex(t["dk"]), shares), bytes.fromhex(t["c"]))
        for t in cases
    ]
    results = decapsulate(f"ml-kem-{level}-{shares}", inputs)
    matches = [
        result == derive(bytes.fromhex(t["k"]), bytes.fromhex(t["c"]))
        for t, result in zip(cases, results, strict=True)
    ]
    # Only re-encryption finds the answer to a modified ciphertext.
    assert matches == [t.get("reason") != "modified ciphertext" for t in cases]
    assert sum(matches) == 30


@pytest.mark.parametrize("shares", SHARES)
@pytest.mark.parametrize("level", LEVELS)
def test_agrees_with_pqclean_on_valid_and_invalid_ciphertexts(level, shares):
    rank, _, size = LEVELS[level]
    generator = random.Random(level + shares)
    invalid = [bytes(size), b"\xff" * size, *(generator.randbytes(size) for _ in range(14))]
    coins = [generator.randbytes(96) for _ in invalid]
    answers = run_program(f"pqclean-{level}", b"".join(map(bytes.__add__, coins, invalid)))

    cases, expected = [], []
    layout = f"{size}s32s32s{384 * rank + 32}s"
    for coin, bad, answer in zip(coins, invalid, struct.iter_unpack(layout, answers), strict=True):
        good, secret, message, public_key = answer
        area = key_area(f"ml-kem-{level}", coin[:64], shares)
        unchecked = hashlib.sha3_512(message + hashlib.sha3_256(public_key).digest()).digest()[:32]
        cases += [(area, good), (area, bad)]
        expected += [derive(secret, good), derive(unchecked, bad)]
    assert decapsulate(f"ml-kem-{level}-{shares}", cases) == expected


def test_x_wing_draft_vectors(shared):
    vectors = json.loads((shared / "vectors/xwing/test-vectors.json").read_text())
    vectors = [{name: bytes.fromhex(value) for name, value in v.items()} for v in vectors]
    cases = [(key_area("x-wing", v["sk"], 3), v["ct"]) for v in vectors]
    assert len(cases) == 3
    assert decapsulate("x-wing-3", cases) == [derive(v["ss"], v["ct"]) for v in vectors]


@pytest.mark.parametrize(
    "name", ["update", "falcon", "revoke", "x-wing", "fleet-0", "fleet-1", "fleet-2"]
)
def test_secrets_of_the_example_packages(shared, name):
    expected = json.loads((shared / "packages/expected.json").read_text())[f"{name}.bin"]
    key = api.load_private_key(shared / "packages" / f"{expected['device']}.pem")
    recipient = api.read_package(shared / "packages" / f"{name}.bin").recipient
    kem = key.algorithm.name

    [secrets] = decapsulate(f"{kem}-3", [(key_area(kem, key.secret, 3), recipient.ciphertext)])
    assert secrets.hex() == expected["K"] + expected["backup_secret"]
    assert aes_key_unwrap(secrets[:32], recipient.wrapped_key).hex() == expected["content_key"]


def rounding_error(share):
    return (share * 2**16 + Q // 2) // Q - share * 2**16 / Q


@pytest.mark.parametrize("shares", SHARES)
@pytest.mark.parametrize("sharing", ["random", "rounded up", "rounded down", "unreduced"])
def test_compression_of_every_value(shares, sharing):
    generator = random.Random(shares)
    by_error = sorted(range(Q), key=rounding_error)
    pool = {"rounded up": by_error[-8:], "rounded down": by_error[:8]}.get(sharing, range(Q))
    excess = 386 * Q if sharing == "unreduced" else 0

    values = [n % Q for n in range(14 * 256)]
    requests = []
    for first in range(0, len(values), 256):
        rows = [generator.choices(pool, k=256) for _ in range(shares - 1)]
        columns = zip(values[first : first + 256], *rows, strict=True)
        rows.append([(value - sum(rest)) % Q for value, *rest in columns])
        words = [share + excess for row in rows for share in row]
        requests.append((entropy(first), struct.pack(f"<{len(words)}I", *words)))

    bits = int.from_bytes(run(f"ml-kem-768-{shares}", "compress", requests), "little")
    assert [bits >> n & 1 for n in range(len(values))] == [
        (2 * w + Q // 2) // Q % 2 for w in values
    ]
