"""Sites with releases for several targets, alone and in sets."""

from dataclasses import replace
from pathlib import Path

import pytest

from etslab.product import KeyedProduct
from sign_update.fleet.release import FleetRelease
from sign_update.fleet.signing import write_release
from sign_update.fleet.site import read_index
from support.fleet import device, make_registry, refused, run, signer, tree_of
from support.tool import sign_update

COUNT = 20


@pytest.fixture(autouse=True)
def registry(workplace):
    Path("keys.pem").write_bytes(b"".join(device(n).public.pem() for n in range(COUNT)))


def sign(name, keys="keys.pem", format=2):
    """The name gives the target and the major version: a1 is the application, r2 a radio."""
    plan = KeyedProduct([signer()], None, format=format).draft(name[1], 100)
    write_release(replace(plan, target={"a": 0, "r": 1, "b": 255}[name[0]]), keys, name)


def offered():
    """Each release's name, with those of a set joined."""
    names = {FleetRelease(path).id: path.name for path in Path().glob("[arb][0-9]")}
    members = dict.fromkeys(offer.members for offer in read_index("site"))
    return ["+".join(names[member] for member in each) for each in members]


def with_records(name):
    return {path.name for path in Path("site/releases", FleetRelease(name).id.hex()).glob("??/*")}


def test_a_release_replaces_only_those_of_its_target():
    for name in ("a1", "r5", "b3", "a2"):
        sign(name)
        assert "older" not in sign_update("publish", name, "site").stderr
    assert offered() == ["a2", "b3", "r5"]
    index = Path("site/index.v2").read_bytes()
    assert [index[start + 4 : start + 6] for start in (12, 124, 236)] == [
        b"\0\0",
        b"\xff\0",
        b"\1\0",
    ]
    lines = run("publish --list site").splitlines()
    assert ("the bootloader" in lines[2], "image 1" in lines[3]) == (True, True)


def test_a_new_partner_widens_nothing():
    for name in ("a1", "r1", "a2", "r2", "a3"):
        sign(name)
    run("publish a1 r1 site")
    run("publish --percent 25 a2 r1 site")
    run("publish a2 r2 site")
    assert (offered()[0], len(with_records("r2"))) == ("a2+r2", COUNT // 4)
    run("publish a3 r1 site")  # r1 is already for all
    assert len(with_records("a3")) == COUNT


def test_a_forgotten_site():
    for name in ("a1", "r1"):
        sign(name)
    before = tree_of("r1")
    assert "r1 is a release's folder" in refused("publish a1 r1")
    assert tree_of("r1") == before


def test_a_set_is_widened_replaced_and_withdrawn_as_one():
    for name in ("a1", "r1", "a2", "r2", "r3"):
        sign(name)
    run("publish a1 r1 site")
    run("publish --percent 25 r2 a2 site")
    assert offered() == ["a2+r2", "a1+r1"]
    assert with_records("a2") == with_records("r2")
    assert len(with_records("r2")) == COUNT // 4
    index = Path("site/index.v2").read_bytes()
    assert [index[start + 5] for start in range(12, len(index), 112)] == [1, 1, 2, 2]

    before = tree_of("site")
    assert "in a set" in refused("publish --percent 50 a2 site")
    run("publish a2 r2 site")
    assert tree_of("site") == before

    run("publish r3 site")
    assert offered() == ["r3", "a2+r2", "a1+r1"]
    run("publish --withdraw r1 site")
    assert offered() == ["r3", "a2+r2"]
    run("publish --replace --percent 100 a2 r2 site")
    assert offered() == ["a2+r2"]


def test_a_release_in_two_sets_serves_both():
    for name in ("a1", "a2", "r1"):
        sign(name)
    run("publish --percent 50 a1 r1 site")
    run("publish --percent 10 a2 r1 site")
    assert with_records("r1") == with_records("a1") | with_records("a2")
    run("publish --packed a2 r1 site")
    assert [offer.packed for offer in read_index("site")] == [True, True, False, True]


def test_what_cannot_be_a_set():
    make_registry(COUNT - 1)
    for name in ("a1", "a2", "r1", "b1"):
        sign(name)
    sign("r2", "fleet.db")
    sign("a3", format=1)
    for names, reason in [
        ("a1 a2", "the same image"),
        ("a1 a1", "the same image"),
        ("a1 b1", "published alone"),
        ("a1 r2", "not for the same devices"),
        ("a3 r1", "needs format 2"),
    ]:
        assert reason in refused(f"publish {names} site")
    assert not Path("site").exists()
