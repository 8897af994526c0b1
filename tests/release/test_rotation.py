"""Signers rotate, and a thief spends a budget, on the emulated nRF52840 and with the commands."""

import dataclasses
import json
from pathlib import Path

import pytest

from etslab.build import build
from sign_update import api
from sign_update.image.memory import load_memory
from sign_update.package.envelope import Envelope
from support.emulated import EmulatedDevice
from support.tool import PRODUCT, make_key, refusal, sign, sign_update

BOARD = api.load_board("nrf52840dk-compact")
VERIFY = ["verify", "--device", "flash.hex", "update.bin"]


@pytest.fixture
def offer(_folder):
    """Provisions a device. The function installs update.bin for good, and gives the error."""
    for name in ("key-0", "spare"):
        make_key(name, "ml-dsa-65")
    make_key("device", "ml-kem-768")
    Path("app.bin").write_bytes(bytes(100))
    sign("-v", "1", key="key-0.pem", output="factory.bin")
    bootloader = build(".", "cortex-m4", board=BOARD.name) / "bootloader.hex"
    keys = ["--trust", "key-0.pub", "--trust", "spare.pub", "--device-key", "device.pem"]
    files = ["--bootloader", bootloader, "--image", "factory.bin", "-o", "flash.hex"]
    sign_update("provision", "--board", BOARD.name, *PRODUCT, *keys, *files)
    device = EmulatedDevice(BOARD, load_memory("flash.hex"), counting=False)

    def install():
        report = device.boot(upload=Path("update.bin").read_bytes(), permanent=True)
        assert report.action == ("refused" if report.error else "installed")
        api.save_hex("flash.hex", device.machine.image())
        return report.error

    return install


def anchors():
    return json.loads(sign_update("dumpinfo", "--json", "flash.hex").stdout)["anchors"]


def kid(name):
    return api.load_public_key(f"{name}.pub").kid.hex()


def rotate(number):
    make_key(f"key-{number}", "ml-dsa-65")
    change = ["--add-trust", f"key-{number}.pub", "--revoke", f"key-{number - 1}.pub"]
    sign("-E", "device.pub", "-v", f"1.{number}", *change, key="spare.pem")


@pytest.mark.long
def test_twenty_rotations(offer):
    for number in range(1, 21):
        rotate(number)
        sign_update(*VERIFY)
        assert offer() is None
    listed = [(each["kid"], each["revoked"], each.get("added_by")) for each in anchors()]
    assert listed == [
        (kid("key-0"), True, None),
        (kid("key-20"), False, kid("spare")),
        (kid("spare"), False, None),
    ]
    sign("-E", "device.pub", "-v", "2", key="key-19.pem")
    assert "untrusted-signer" in refusal(*VERIFY)
    assert offer() == "untrusted-signer"
    sign("-E", "device.pub", "-v", "2", key="key-20.pem")
    assert "added key" in sign_update(*VERIFY).stdout
    assert offer() is None


def guess(signer):
    """Write update.bin as a thief would: well signed, with a wrapped key that is wrong."""
    package = sign("-E", "device.pub", "-v", "2", key=signer)
    encryption = package.manifest.encryption
    wrong = encryption._replace(to=encryption.to._replace(wrapped_key=bytes(40)))
    envelope = Envelope(dataclasses.replace(package.manifest, encryption=wrong), ())
    package = dataclasses.replace(package, envelope=envelope)
    Path("update.bin").write_bytes(api.cosign(package, api.load_private_key(signer)).data)


def test_verify_and_dumpinfo_follow_the_budget(offer):
    rotate(1)
    assert offer() is None
    for left in (3, 2, 1, 0):
        guess("key-1.pem")
        sign_update(*VERIFY)
        assert offer() == "key-unwrap-failed"
        assert [each.get("budget") for each in anchors()] == [None, left, 4]
    sign_update(*VERIFY)  # The same attempt is free.
    assert offer() == "key-unwrap-failed"
    sign("-E", "device.pub", "-v", "2", key="key-1.pem")
    assert "budget-spent" in refusal(*VERIFY)
    assert offer() == "budget-spent"
    assert "BUDGET SPENT" in sign_update("dumpinfo", "flash.hex").stdout
    rotate(2)
    assert offer() is None
    assert [each.get("budget") for each in anchors()] == [None, 4, 4]
