"""Each command is killed at each of its file operations in turn."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from etslab import fleet_bench
from etslab.build import build
from sign_update import api
from sign_update.areas.build_record import AREAS, BuildRecord
from sign_update.errors import SignUpdateError
from sign_update.fleet.registry import open_registry
from sign_update.fleet.release import FleetRelease
from sign_update.fleet.site import read_index
from sign_update.image.memory import load_memory
from support.fleet import SIGN, device, listed, make_registry, run, sign_fleet, signer, tree_of

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(sys.platform != "linux", reason="needs LD_PRELOAD"),
]


@pytest.fixture
def aftermaths(workplace, monkeypatch):
    """Enters the folder that each killed run of a command left, and last the finished run's."""

    def enter(line):
        results = workplace.with_name("results")
        script = Path(__file__).with_name("native") / "kill_everywhere.py"
        preload = {"LD_PRELOAD": str(build("tests/fleet/native") / "libkill_switch.so")}
        command = [sys.executable, "-B", script, workplace, results, *line.split()]
        subprocess.run(command, env=os.environ | preload, check=True, stdout=subprocess.DEVNULL)
        for folder in sorted(results.iterdir(), key=lambda path: int(path.name)):
            monkeypatch.chdir(folder)
            yield

    return enter


def assert_intact():
    with closing(sqlite3.connect("fleet.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def prepare_provisioning():
    """Provisioning reads only a bootloader's build record, so that stands for all of it."""
    board = api.load_board("nrf52840dk")
    record = BuildRecord(
        signatures=(signer().algorithm,),
        kem=device(0).algorithm,
        shares=2,
        verifications=2,
        overwrite=False,
        prepared=True,
        areas={name: board.areas[name] for name in AREAS},
        write_size=board.write_size,
        erased_value=board.erased_value,
    )
    Path("boot.bin").write_bytes(record.encode())
    run(f"{SIGN} -v 1.0.0 app.bin factory.bin")
    return (
        "provision --board nrf52840dk --bootloader boot.bin --trust signer.pub --vid example.com "
        "--cid sensor --image factory.bin --enrol fleet.db --serial NEW -o flash.hex"
    )


def active_kids():
    return {entry["serial"]: entry["kid"] for entry in listed("--status", "active")}


def kid_in_image():
    identity = api.load_board("nrf52840dk").areas["identity"]
    return load_memory("flash.hex").read(identity.address + 40, 32).hex()


@pytest.mark.parametrize("enrolled", [0, 2])
def test_enrolment(aftermaths, enrolled):
    make_registry(enrolled)
    before = active_kids() if enrolled else {}
    provision = prepare_provisioning()
    states = set()
    for _ in aftermaths(provision):
        handed_out = Path("flash.hex").exists()
        if not handed_out:
            run(provision, "--re-enrol")
        assert active_kids() == {**before, "NEW": kid_in_image()}
        assert_intact()
        states.add((handed_out, len(listed()) - enrolled))
    # Killed before the record, between the record and the image, and after both.
    assert states == {(False, 1), (False, 2), (True, 1)}


def test_import(aftermaths):
    make_registry(20, path="source.db")
    run("fleet export source.db -o all.csv")
    make_registry(2)
    counts = set()
    for _ in aftermaths("fleet import fleet.db all.csv"):
        counts.add(len(listed()))
        assert_intact()
    assert counts == {2, 20}


def test_a_plain_copy_after_any_kill_is_whole_or_refused(aftermaths):
    make_registry(40)
    Path("list.txt").write_text("".join(f"SN{number}\n" for number in range(40)))
    active = set()
    for _ in aftermaths("fleet retire fleet.db --from list.txt"):
        shutil.copy("fleet.db", "copy.db")
        try:
            with open_registry("copy.db") as copy:
                active.add(len(list(copy.devices())))
        except SignUpdateError as error:
            active.add(str(error).partition(":")[0])
    assert active == {40, "copy.db is damaged", 0}


def test_release(aftermaths):
    make_registry(3)
    registry = Path("fleet.db").read_bytes()
    finished = set()
    for _ in aftermaths(f"{SIGN} -v 2.0.0 --fleet fleet.db app.bin release"):
        assert Path("fleet.db").read_bytes() == registry
        finished.add(done := Path("release").exists())
        if not done:
            sign_fleet()
            assert not list(Path().glob(".*"))
        for number in range(3):
            FleetRelease("release").package_for(device(number).public)
    assert finished == {False, True}


def test_publishing(aftermaths):
    make_registry(2)
    whole = {}
    for version in "12":
        sign_fleet("fleet.db", f"r{version}", version=version)
        run(f"publish r{version} only{version}")
        whole[int(version)] = tree_of(f"only{version}")
    run("publish r1 site")
    offered = set()
    for _ in aftermaths("publish --prune r2 site"):
        [offer] = read_index(Path("site"))
        offered.add(offer.version.major)
        assert whole[offer.version.major].items() <= tree_of("site").items()
        run("publish r1 site")
        assert whole[1].items() <= tree_of("site").items()
    assert offered == {1, 2}


def test_workers_do_not_outlive_a_killed_release():
    Path("bench").mkdir()
    keys = fleet_bench.Bench(Path("bench")).write_keys("pem", 8192)
    # Dies at the first sign of progress, when the workers have started.
    script = (
        "import multiprocessing, os, sys\n"
        "from etslab.product import KeyedProduct\n"
        "from sign_update.fleet import recipients, signing\n"
        "run = recipients.Wrapping.run\n"
        "def die(*arguments):\n"
        "    for _ in run(*arguments):\n"
        "        print(len(multiprocessing.active_children()), flush=True)\n"
        "        os.kill(os.getpid(), 9)\n"
        "        yield\n"
        "recipients.Wrapping.run = die\n"
        "plan = KeyedProduct.make('ml-dsa-65').draft('2.0.0')\n"
        "signing.write_release(plan, sys.argv[1], 'release', jobs=2)\n"
    )
    # The workers share its output, which therefore ends only when they all have.
    result = subprocess.run([sys.executable, "-c", script, keys], capture_output=True, timeout=300)
    assert (result.returncode, result.stdout) == (-9, b"2\n")
    assert not Path("release").exists()
