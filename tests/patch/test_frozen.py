"""Patches that were made once, and must decode alike for good."""

import re

from etslab.build import ROOT
from support.patches import Case, decoded, releases

DELTA = bytes.fromhex(
    "04005d8a87c80a89181eee4beee76df30159ce213cfae9f6b15447b25cb3965f935e80f8b3e9d72fede0e177bfc1"
    "1d672ebb37e96c4de60e43a1a50b97f385c094d4fbd8bb3daf9ee964453c0d599faa7acd90e2709bfcb323552cbe"
    "4e667749512afc988b31ef52bd9a0613a3"
)
COMPRESSED = bytes.fromhex(
    "0000a9a9191eef862a4863c487a7c6252d70b26a3a6035a782231a94b3a4178bbb2bded24f0a248e06b33db8cb62"
    "cccf3b4afc920091f6bd63c5ef19c27f805d84f5aa"
)


def test_the_example_of_the_page():
    page = (ROOT / "docs/patch-format.md").read_text("utf-8")
    lines = re.findall(r"^(?:base|result|patch)  +([0-9a-f ]+)$", page, re.MULTILINE)
    base, result, patch = map(bytes.fromhex, lines)
    assert decoded(Case(patch, base, len(result))) == [result]


def test_a_delta():
    old, new = releases(functions=200)
    assert decoded(Case(DELTA, old, len(new))) == [new]


def test_a_compressed_text():
    text = b"".join(b"sensor %d reads %d\n" % (n % 7, n * n) for n in range(12))
    assert decoded(Case(COMPRESSED, b"", len(text))) == [text]
