import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from sign_update.errors import SignUpdateError
from sign_update.fleet import registry
from sign_update.fleet.registry import enrol, open_registry
from support.fleet import device, listed, make_registry, refused, run, signer


def column(name, *options):
    return [entry[name] for entry in listed(*options)]


def sql(statement):
    with closing(sqlite3.connect("fleet.db")) as database, database:
        return database.execute(statement).fetchall()


def test_enrolment_records_the_public_key_only():
    enrol("fleet.db", device(1).public, " A-1 ", "line 2")
    [entry] = listed()
    assert (entry["serial"], entry["group"], entry["status"]) == ("A-1", "line 2", "active")
    assert (entry["kem"], entry["kid"]) == ("ml-kem-768", device(1).public.kid.hex())
    assert sql("SELECT public_key FROM devices") == [(device(1).public.raw,)]
    assert sql("PRAGMA user_version") == [(1,)]
    assert "A-1" in run("fleet list fleet.db")


def test_a_serial_number_or_a_key_enrols_once():
    make_registry(2)
    with pytest.raises(SignUpdateError, match=r"'SN0' was enrolled.*--re-enrol"):
        enrol("fleet.db", device(5).public, "SN0")
    with pytest.raises(SignUpdateError, match="'SN0' has the same key as 'SN1'"):
        enrol("fleet.db", device(1).public, "SN0", replace=True)
    assert column("status") == ["active", "active"]


def test_enrolling_again_retires_the_old_key_which_its_kid_can_restore():
    enrol("fleet.db", device(0).public, "A", "canary")
    enrol("fleet.db", device(1).public, "A", replace=True)
    assert column("status") == ["retired", "active"]
    assert column("group") == ["canary", "canary"]
    old = device(0).public.kid.hex()
    assert "in use with another key" in refused("fleet restore fleet.db", old)
    run("fleet retire fleet.db A")
    run("fleet restore fleet.db", old)
    assert column("status") == ["active", "retired"]


@pytest.mark.parametrize("serial", ["", "  ", "a\nb", "a\0", "\x1b[2J", "\udcff", "x" * 129])
def test_bad_serial_numbers_make_no_registry(serial):
    with pytest.raises(SignUpdateError, match="serial number"):
        enrol("fleet.db", device(0).public, serial)
    assert not Path("fleet.db").exists()


def test_a_signing_key_is_not_a_device():
    with pytest.raises(SignUpdateError, match="signing key"):
        enrol("fleet.db", signer().public, "A")


def test_text_stays_text():
    name, serial = "a?mode=ro#%41 ü.db", "x'); DROP TABLE devices;--{0}"
    enrol(name, device(0).public, serial)
    assert Path(name).exists()
    assert serial in run("fleet list", name)


def test_stations_enrol_at_once_into_a_registry_that_does_not_exist_yet():
    def station(line):
        for number in range(line, 24, 4):
            enrol("fleet.db", device(number).public, f"SN{number}")
        try:
            enrol("fleet.db", device(100 + line).public, "contested")
        except SignUpdateError:
            return 0
        return 1

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(station, range(4))) == 1
    assert set(column("serial")) == {"contested", *(f"SN{number}" for number in range(24))}


def test_a_slow_reader_does_not_hold_up_a_station(monkeypatch):
    monkeypatch.setattr(registry, "_PAGE", 2)
    monkeypatch.setattr(registry, "_PATIENCE_S", 0)
    make_registry(5)
    with open_registry("fleet.db") as opened:
        devices = opened.devices()
        next(devices)
        enrol("fleet.db", device(9).public, "late")
        assert [each.serial for each in devices] == ["SN1", "SN2", "SN3", "SN4", "late"]


def test_grouping_retiring_and_restoring():
    make_registry(5)
    assert run("fleet group fleet.db canary SN1 SN2 SN2").endswith(": 2\n")
    run("fleet retire fleet.db SN2 SN4")
    assert column("serial", "--group", "canary", "--status", "active") == ["SN1"]
    assert column("serial", "--status", "retired") == ["SN2", "SN4"]
    counts = [line.split() for line in run("fleet groups fleet.db").splitlines()[1:]]
    assert counts == [["canary", "1", "1"], ["default", "2", "1"]]
    run("fleet restore fleet.db SN4")
    assert column("serial", "--status", "retired") == ["SN2"]
    assert "did you mean 'canary'" in refused("fleet list fleet.db --group canry")


def test_a_random_group_takes_active_devices_only():
    make_registry(4)
    run("fleet retire fleet.db SN0")
    assert "only 3 active" in refused("fleet group fleet.db canary --random 4")
    run("fleet group fleet.db canary --random 3")
    assert column("serial", "--group", "canary") == ["SN1", "SN2", "SN3"]


@pytest.mark.parametrize(
    "text",
    ["SN0\r\n\r\nSN2", "\ufeffSerial number\nSN0\nSN2\n", "why;serial\nlost;SN0\nsold;SN2\n;\n"],
)
def test_devices_named_in_a_file(text):
    make_registry(3)
    Path("list.txt").write_bytes(text.encode())
    run("fleet retire fleet.db --from list.txt")
    assert column("serial", "--status", "retired") == ["SN0", "SN2"]


def test_one_unknown_device_changes_nothing():
    make_registry(2)
    Path("list.txt").write_text("SN0\nSN7\n")
    assert "line 2 of list.txt" in refused("fleet retire fleet.db --from list.txt")
    Path("list.txt").write_text("serial\n")
    assert "no serial numbers" in refused("fleet retire fleet.db --from list.txt")
    assert "no device 'SN7'" in refused("fleet retire fleet.db SN1 SN7")
    assert column("status") == ["active", "active"]


@pytest.mark.parametrize("content", [b"x", b"serial,public_key\n" * 50])
def test_other_files_are_left_alone(content):
    Path("fleet.db").write_bytes(content)
    with pytest.raises(SignUpdateError, match="not a fleet registry"):
        make_registry(1)
    assert Path("fleet.db").read_bytes() == content


def test_other_databases_are_left_alone():
    sql("CREATE TABLE orders (id)")
    with pytest.raises(SignUpdateError, match="not a fleet registry"):
        make_registry(1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 2", "newer sign-update"),
        ("UPDATE devices SET public_key = zeroblob(1184)", "'SN0' in fleet.db is damaged"),
        ("UPDATE devices SET public_key = 'text'", "is damaged"),
    ],
)
def test_a_registry_that_cannot_be_trusted(change, message):
    make_registry(1)
    sql(change)
    assert message in refused("fleet list fleet.db")


def test_a_missing_registry_is_not_made_by_reading():
    assert "there is no registry" in refused("fleet list typo.db")
    assert not Path("typo.db").exists()
