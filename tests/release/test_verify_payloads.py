"""`verify` foretells what the real bootloader, on the emulated nRF52840, does with each payload."""

import dataclasses
import json
from pathlib import Path

import pytest

from etslab.build import build
from etslab.product import KeyedProduct, edited, firmware
from sign_update import api
from sign_update.package import Patch
from sign_update.package.envelope import Envelope
from support.tool import sign_update

BOARD = api.load_board("nrf52840dk-compact")
PRODUCT = KeyedProduct.make("ml-dsa-65", format=2)
OLD = firmware(3000)
NEW = PRODUCT.draft("2.0.0", body=edited(OLD))


def carrying(patch, release=NEW):
    return PRODUCT.seal(dataclasses.replace(release, patches=[patch], full=False))


def resigned(package, **changes):
    envelope = Envelope(dataclasses.replace(package.manifest, **changes), ())
    return api.cosign(dataclasses.replace(package, envelope=envelope), PRODUCT.signers[0])


def at_the_limit(excess):
    """A delta from another base. That is noticed only if it and its result fit."""
    package = carrying(Patch(bytes(30_000), bytes(32)))
    return resigned(package, size=BOARD.slots.staging_room(package.size) + excess)


def as_installed():
    return api.parse_package(PRODUCT.installed(PRODUCT.patch(NEW)))


CASES = {
    "full": (lambda: PRODUCT.seal(NEW), None),
    "compressed": (lambda: PRODUCT.patch(NEW), None),
    "delta": (lambda: PRODUCT.patch(NEW, OLD), None),
    "another base": (lambda: PRODUCT.patch(NEW, OLD[1:]), "wrong-base"),
    "another target": (lambda: resigned(PRODUCT.seal(NEW), target=1), "wrong-target"),
    "a later coding": (lambda: carrying(Patch(b"later", coding=2)), "unsupported-payload"),
    "no patch": (lambda: carrying(Patch(b"\xff" * 40)), "bad-patch"),
    "just fits": (lambda: at_the_limit(0), "wrong-base"),
    "one byte more": (lambda: at_the_limit(1), "too-large"),
    "as installed": (as_installed, "bad-digest"),
}


@pytest.mark.parametrize("case", CASES)
def test_verify_and_the_device_agree(case):
    make, error = CASES[case]
    Path("update.bin").write_bytes(make().data)
    Path("factory.bin").write_bytes(PRODUCT.draft("1.0.0", body=OLD).package().data)
    Path("signer.pub").write_bytes(PRODUCT.signers[0].public.pem())
    api.save_private_key("device.pem", PRODUCT.device_key)
    settings = {
        "vid": "example.com",
        "cid": "sensor",
        "board": BOARD.name,
        "bootloader": str(build(".", "cortex-m4", board=BOARD.name) / "bootloader.hex"),
        "trust": "signer.pub",
        "image": "factory.bin",
        "device-key": "device.pem",
    }
    Path("p.toml").write_text("\n".join(f"{k} = {json.dumps(v)}" for k, v in settings.items()))
    sign_update("provision", "--config", "p.toml", "-o", "flash.hex")

    def answer(*command):
        return json.loads(sign_update(*command, "update.bin", "--json", status=None).stdout)

    report = answer("simulate", "--board", BOARD.name, "flash.hex", "--upload")
    assert (report["action"], report["error"]) == ("refused" if error else "installed", error)
    assert answer("verify", "--config", "p.toml")["error"] == error
    assert answer("verify", "--device", "flash.hex", "--device-key", "device.pem")["error"] == error
