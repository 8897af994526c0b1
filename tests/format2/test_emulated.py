"""The model's packages on the shipped nRF52840 bootloader, emulated, and through the commands."""

import json
from pathlib import Path

import pytest

from etslab.product import PLAIN_MARK
from sign_update import api
from support import tool
from support.emulated import BuiltProduct
from support.format2 import COMPRESSED, DELTA, FULL, NEW, OLD, release
from support.model.release import CODING, DIGEST, Patch, suit_digest


@pytest.fixture(scope="module")
def nrf():
    return BuiltProduct("nrf52840dk")


@pytest.mark.parametrize("number", [FULL, DELTA], ids=["full", "delta"])
def test_revert_and_confirm(nrf, number):
    device, made = nrf.device(OLD), release(NEW, OLD, of=nrf)
    package = made.sign()[number]
    assert device.boot(upload=package).action == "installed"
    assert device.area("primary").startswith(made.image)
    assert PLAIN_MARK not in device.area("secondary")
    assert made.receipts()["installed"] in device.area("state")
    assert (device.boot().action, device.runs(OLD)) == ("reverted", True)
    assert made.receipts()["reverted"] in device.area("state")

    assert device.boot(upload=package).action == "installed"
    device.boot(confirm=True)
    report = device.boot()
    assert (report.version, report.flash_ops, device.runs(NEW)) == ("2.0.0+0", 0, True)


def changed(package, offset):
    return package[:offset] + bytes([package[offset] ^ 1]) + package[offset + 1 :]


def refusals(nrf):
    """Each error's name, a package that earns it, and whether that takes the key."""
    yield "bad-digest", changed(release(NEW, OLD, of=nrf).sign()[COMPRESSED], 40), False
    yield "wrong-base", release(OLD, NEW, of=nrf).sign()[DELTA], False
    yield "bad-patch", release(of=nrf, patches=[Patch(b"?")]).sign()[1], True
    for name, part, changes in [
        ("bad-manifest", "patch", {CODING: 0}),
        ("unsupported-payload", "patch", {CODING: 2}),
        ("bad-patch", "image", {DIGEST: suit_digest(b"")}),
    ]:
        made = release(NEW, OLD, of=nrf, full=False)
        (made.listed[-1] if part == "patch" else made.image_parameters).update(changes)
        yield name, made.sign()[DELTA], name == "bad-patch"


def test_verify_and_simulate_refuse_by_the_same_name(nrf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    api.save_hex("flash.hex", nrf.image(OLD), private=True)
    api.save_private_key("device.pem", nrf.device_key)
    verify = ["verify", "--device", "flash.hex", "--device-key", "device.pem", "update.bin"]
    simulate = [
        "simulate",
        "--board",
        "nrf52840dk",
        "flash.hex",
        "--upload",
        "update.bin",
        "--json",
    ]

    for name, package, keyed in refusals(nrf):
        Path("update.bin").write_bytes(package)
        assert name in tool.refusal(*verify)
        report = json.loads(tool.sign_update(*simulate).stdout)
        assert (report["action"], report["error"]) == ("refused", name)
        assert (report["version"], report["key_reads"] > 0) == ("1.0.0+0", keyed)

    Path("update.bin").write_bytes(release(NEW, OLD, of=nrf).sign()[DELTA])
    tool.sign_update(*verify)
    assert json.loads(tool.sign_update(*simulate).stdout)["action"] == "installed"
