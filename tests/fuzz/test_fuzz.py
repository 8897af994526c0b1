"""Short runs of the libFuzzer targets. FUZZ_RUNS makes them longer.

Each must get further than its seeds, and to every case that its source marks as REACHED.
"""

import os
import re
import struct
import subprocess
from dataclasses import replace

import pytest

from etslab.build import ROOT, build
from etslab.product import KeyedProduct
from sign_update import patch
from sign_update.fleet.index import Offer, encode_index
from sign_update.package import Signature, Version
from sign_update.package.container import make_header
from support.patches import ADDRESS, releases

PROJECT = "tests/fuzz/native"
# A child inherits the peak memory of the pytest process, so only its allocations are limited.
_MEMORY = "-rss_limit_mb=0", "-malloc_limit_mb=2048"


def packages():
    of = KeyedProduct.make("falcon-512", "falcon-512")
    draft = of.draft("1.0.0", 1, by=[1], revoke=[0], header_size=32)
    for package in (draft.package(), of.seal(draft), of.seal_for_fleet(draft, 2, 1)):
        # Short signatures leave more of the mutations for the structure.
        short = tuple(Signature(-49, bytes([n]) * 32, b"short") for n in range(2))
        yield replace(package, envelope=replace(package.envelope, signatures=short)).data


def state_areas():
    """Four bytes of troubles, and then one bank or two. The target mends the CRCs."""

    def bank(generation, tlv_size=0, version=1):
        header = struct.pack("<4sII68x3I", b"ETSS", version, generation, 32, 100, tlv_size)
        copy = bytes(32 + tlv_size if 0 < tlv_size < 512 else 0)
        records = b"\0\1".ljust(32, b"\0") * 2
        return (header.ljust(160, b"\0") + copy + records).ljust(512, b"\xff")

    yield bytes([0, 7, 0, 0]) + bank(1).rstrip(b"\xff")  # its second record is unreadable
    yield bytes(4) + bank(1, 32) + bank(2, 32)
    yield bytes(4) + bank(1) + bank(2, version=2)
    yield bytes(4) + bank(1, 2**32 - 64)  # a size that wraps the log's start round


def conversations():
    """What servers say, to a client with and without other hosts and TLS."""
    body = "x" * 24
    whole = f"200 OK\r\nContent-Length: 24\r\n\r\n{body}"
    chunked = f"200 OK\r\nTransfer-Encoding: chunked\r\n\r\n18\r\n{body}\r\n0\r\n\r\n"
    part = f"206 Part\r\nContent-Range: bytes 100-123/999\r\nContent-Length: 24\r\n\r\n{body}"

    def redirect(location):
        return f"302 Found\r\nLocation: {location}\r\nContent-Length: 0\r\n\r\n"

    for options, responses in [
        (0, [chunked, part]),
        (0, [redirect("../c/index.v1"), whole, "404 No\r\n\r\n"]),
        (0, [redirect("/" + "long" * 90), *[redirect("again")] * 4, whole]),
        (0, [redirect("again")] * 6),
        (1, [redirect("http://[::1]:8080/x"), redirect("//example.com/y"), whole, part]),
        (3, [whole, redirect("https://cdn.example.com/p?signed=1"), part]),
    ]:
        yield bytes([options, 0]) + "".join(f"HTTP/1.1 {text}\f" for text in responses).encode()


def indexes():
    """Two bytes for the server, and an index. The device's kid is all zeros."""

    def offer(number, format=2, shared_size=900, **fields):
        header = make_header(bytes(64), 500, Version(number, 0, 0, 0), True, format)[:32]
        return Offer(bytes([number]).ljust(16, b"\0"), header, bytes(32), shared_size, 60, **fields)

    members = (offer(1).id, offer(2).id)
    packed = offer(3, buckets=30, bucket_slots=1)._replace(id=struct.pack("<4xI8x", 20))
    bucket_20 = b"\0\0\0\1" + bytes(6)
    yield b"\2\0" + encode_index(1, [offer(1, 1), offer(2, 1)])
    yield b"\1\0" + encode_index(2, [offer(n + 1, target=n, together=members) for n in (0, 1)])
    yield b"\4\x40" + encode_index(2, [offer(1, shared_size=9000), offer(2, target=255)])
    yield bytes(2) + encode_index(2, [packed]).ljust(200, b"\0") + bucket_20


def patches():
    """The result's size, the base's in words, and a piece's; then the base and the patch."""
    old, new = releases(functions=16)
    for result, base in [(new, old), (new[:301], b""), (bytes(400), bytes(400)), (b"ab", b"")]:
        sizes = struct.pack("<2HB", len(result), len(base) // 4, 6)
        yield sizes + base + patch.encode(result, base, ADDRESS)


def fuzz(name, folder, runs):
    """Gives the number of edges that were reached, and the names of the cases."""
    fuzzer = build(PROJECT, "fuzzer") / f"fuzz-{name}"
    command = [fuzzer, "-seed=1", *_MEMORY, f"-runs={runs}", "-max_len=8192", "."]
    done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace", check=False)
    assert done.returncode == 0, done.stderr
    edges = int(re.findall(r"cov: (\d+)", done.stderr)[-1])
    return edges, set(re.findall(r"reached: (.+)", done.stderr))


@pytest.mark.parametrize(
    ("name", "seeds", "runs", "floor"),
    [
        ("parser", packages, 150_000, 100),
        ("state", state_areas, 30_000, 50),
        ("http", conversations, 60_000, 100),
        ("site", indexes, 8_000, 100),
        ("patch", patches, 1_500, 100),
    ],
    ids=["parser", "state", "http", "site", "patch"],
)
def test_target(tmp_path, name, seeds, runs, floor):
    for index, seed in enumerate(seeds()):
        (tmp_path / f"seed-{index}").write_bytes(seed)
    from_seeds, seeded_cases = fuzz(name, tmp_path, 0)
    edges, cases = fuzz(name, tmp_path, os.environ.get("FUZZ_RUNS", runs))
    print(f"{from_seeds} edges, then {edges}; cases that no seed has: {cases - seeded_cases}")
    assert edges > from_seeds > floor
    assert cases == set(re.findall(r'REACHED\("(.+?)"', (ROOT / PROJECT / f"{name}.c").read_text()))


def test_control_a_patch_decoder_that_reads_past_its_base_is_found(tmp_path):
    (tmp_path / "seed").write_bytes(next(patches()))
    fuzz("patch-control", tmp_path, 0)  # the seed alone does not show it
    with pytest.raises(AssertionError, match="in read_base"):
        fuzz("patch-control", tmp_path, 50_000)  # it stops at the find, mostly within 2,000
