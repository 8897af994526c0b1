"""`provision`, on a stand-in bootloader. tests/policy boots its output on the real one."""

import hashlib
import json
import os
import stat
from pathlib import Path

import pytest

from sign_update import api
from sign_update.image.memory import load_memory
from support.stand_in import BOARD, provision, write_bootloader
from support.tool import PRODUCT, make_key, misuse, refusal, sign, sign_update, startable

KEYED = ["--device-key", "device.pem"]
DEBUGCTRL, APPROTECT = 0x1000_1210, 0x1000_1208


def area(name, path="flash.hex"):
    extent = BOARD.areas[name]
    return b"".join(part.data for part in load_memory(path).within(extent.address, extent.size))


@pytest.fixture(autouse=True)
def factory(app):
    write_bootloader()
    return sign(output="factory.bin")


def test_the_image_holds_every_part(factory):
    sign_update(*provision(*KEYED))
    assert stat.S_IMODE(Path("flash.hex").stat().st_mode) == 0o600 or os.name != "posix"
    assert area("bootloader") == write_bootloader()
    assert area("primary").startswith(factory.data)
    assert not area("secondary")
    device = api.Device.load("flash.hex")
    assert device.identity.policy == api.Policy((api.load_public_key("signer.pub"),))
    assert device.identity.device_kid == api.load_public_key("device.pub").kid
    assert device.state.history.marks == (factory.manifest.sequence, *[0] * 7)


def test_the_shares_are_fresh_and_the_seed_is_absent():
    sign_update(*provision(*KEYED))
    first = area("key")
    sign_update(*provision(*KEYED))
    assert sum(a == b for a, b in zip(first, area("key"), strict=True)) < len(first) / 10
    assert api.load_private_key("device.pem").secret[:32] not in first


def test_the_boards_option_words():
    for options, approtect in [([], 0xFF), (["--lock-debug"], 0x00)]:
        sign_update(*provision(*KEYED, *options))
        memory = load_memory("flash.hex")
        assert memory.read(DEBUGCTRL, 4) == b"\0\0\xff\xff"
        assert memory.read(APPROTECT, 1)[0] == approtect


def test_a_bootloader_as_a_binary():
    Path("bootloader.bin").write_bytes(write_bootloader())
    sign_update(*provision(*KEYED, "--bootloader", "bootloader.bin"))
    assert area("bootloader") == Path("bootloader.bin").read_bytes()


def test_exactly_one_source_of_key_is_needed():
    assert "--no-device-key" in misuse(*provision())
    assert "together" in misuse(*provision(*KEYED, "--no-device-key"))
    assert "--serial" in misuse(*provision("--enrol", "fleet.db"))
    assert "--enrol" in misuse(*provision(*KEYED, "--serial", "7"))


def test_what_the_bootloader_was_not_built_for_is_refused():
    make_key("falcon", "falcon-512")
    make_key("big", "ml-kem-1024")
    for options, cause in [
        ([*KEYED, "--trust", "falcon.pub"], "falcon-512, but the bootloader was built to verify"),
        (["--device-key", "big.pem"], "ml-kem-1024, but the bootloader was built for ml-kem-768"),
        (["--no-device-key"], "built for a device with a key"),
        ([*KEYED, "--board", "stm32f4_disco"], "not built for stm32f4_disco"),
        ([*KEYED, "--bootloader", "app.bin"], "no build record"),
    ]:
        assert cause in refusal(*provision(*options))
    write_bootloader(prepared=False)
    assert "prepared anchors" in refusal(*provision(*KEYED, "--prepared", 1))
    assert not Path("flash.hex").exists()


def test_a_provisioned_image_is_not_a_bootloader():
    sign_update(*provision(*KEYED, "-o", "other.hex"))
    assert "bootloader alone" in refusal(*provision(*KEYED, "--bootloader", "other.hex"))


def test_policies_that_nothing_could_meet():
    make_key("classical", "ed25519")
    for options, cause in [
        (["--threshold", 2], "cannot be met"),
        (["--hybrid"], "needs an ed25519"),
        (["--trust", "signer.pem"], "same key"),
        (["--trust", "device.pub"], "is a device key"),
        (["--trust", "classical.pub"] * 8, "1 to 8"),
    ]:
        assert cause in refusal(*provision(*KEYED, *options))


def test_a_factory_image_that_would_not_boot(app, factory):
    make_key("second", "ml-dsa-65")
    sign(key="second.pem", output="stranger.bin")
    Path("changed.bin").write_bytes(factory.data.replace(app[:8], bytes(8)))
    Path("app.bin").write_bytes(bytes(BOARD.max_package))
    sign(output="big.bin")
    for options, name in [
        (["--image", "stranger.bin"], "untrusted-signer"),
        (["--image", "changed.bin"], "bad-digest"),
        (["--image", "big.bin"], "too-large"),
        (["--vid", "example.org"], "wrong-vendor"),
        (["--cid", "lamp"], "wrong-class"),
        (["--trust", "second.pub", "--threshold", 2], "too-few-signatures"),
    ]:
        assert name in refusal(*provision(*KEYED, *options))


def test_an_encrypted_factory_image_is_stored_plain(app):
    package = sign("-E", "device.pub", output="factory.bin")
    sign_update(*provision(*KEYED))
    assert area("primary").startswith(package.header + app + package.tlv_area)


def test_prepared_anchors_must_fit():
    trust = []
    for name in "ab":
        make_key(name, "ml-dsa-65")
        trust += ["--trust", f"{name}.pub"]
    sizes = []
    for count in (0, 1):
        sign_update(*provision(*KEYED, *trust, "--prepared", count))
        sizes.append(len(area("identity")))
    assert sizes[0] < 8000 < 20_000 < sizes[1] < 48_000
    assert "prepare fewer" in refusal(*provision(*KEYED, *trust, "--prepared", 3))


def test_a_device_without_a_key():
    write_bootloader(kem=None)
    assert "without a key" in refusal(*provision(*KEYED))
    assert "without a key" in refusal(*provision("--new-key", "new.pub"))
    sign_update(*provision("--no-device-key"))
    assert not area("key")
    sign_update("verify", "--device", "flash.hex", "factory.bin")
    sign("-E", "device.pub")
    assert "only plain updates" in refusal("verify", "--device", "flash.hex", "update.bin")


def test_a_key_made_here_is_never_lost():
    sign_update(*provision("--new-key", "new.pub"))
    kid = api.load_public_key("new.pub").kid
    assert "flash.hex already exists" in refusal(*provision("--new-key", "newer.pub"))
    assert "new.pub already exists" in refusal(*provision("--new-key", "new.pub", "-o", "b.hex"))
    assert not Path("newer.pub").exists()
    assert not Path("b.hex").exists()
    assert api.Device.load("flash.hex").identity.device_kid == kid


def test_enrolment():
    enrol = ["--enrol", "fleet.db", "--serial", "SN-1"]
    sign_update(*provision(*enrol, "--group", "pilot"))
    assert "SN-1" in refusal(*provision(*enrol, "-o", "again.hex"))
    assert not Path("again.hex").exists()
    sign_update(*provision(*enrol, "--re-enrol", "-o", "again.hex"))
    release = ["-k", "signer.pem", "-v", "2", "-H", "32", "--pad-header", *PRODUCT]
    sign_update("sign", *release, "--fleet", "fleet.db", "--group", "pilot", "app.bin", "release")
    sign_update("verify", "--device", "again.hex", "release")
    result = sign_update("verify", "--json", "--device", "flash.hex", "release", status=1)
    assert json.loads(result.stdout)["error"] == "wrong-recipient"


def test_a_release_does_not_trust_a_demo_key():
    make_key("demo", "ml-dsa-65", "--demo")
    make_key("demo-device", "ml-kem-768", "--demo")
    Path("app.bin").write_bytes(startable(b"code"))
    sign(output="factory.bin")
    sign_update(*provision(*KEYED, "--release"))
    assert "demo.pub" in refusal(*provision(*KEYED, "--trust", "demo.pub", "--release"))
    assert "demo-device.pem" in refusal(*provision("--device-key", "demo-device.pem", "--release"))


def test_images_that_are_no_device():
    for name, cause in [("bootloader.hex", "not been provisioned"), ("app.bin", "no addresses")]:
        assert cause in refusal("verify", "--device", name, "factory.bin")
    sign_update(*provision(*KEYED))
    for name, offset, cause in [("identity", 200, "damaged"), ("state", 20, "no valid bank")]:
        memory = load_memory("flash.hex")
        memory.write(BOARD.areas[name].address + offset, b"damage")
        api.save_hex("damaged.hex", memory)
        assert cause in refusal("verify", "--device", "damaged.hex", "factory.bin")


def test_dumpinfo_explains_what_a_factory_made(factory):
    make_key("old", "ed25519")
    policy = ["--trust", "old.pub", "--revoke", "old.pub"]
    sign_update(*provision(*KEYED, *policy, "--lock-debug"))
    facts = json.loads(sign_update("dumpinfo", "--json", "flash.hex").stdout)
    signer, old, device = (
        api.load_public_key(f"{n}.pub").kid.hex() for n in ("signer", "old", "device")
    )
    code = write_bootloader().ljust(BOARD.areas["bootloader"].size, b"\xff")
    assert facts == {
        "board": "nrf52840dk",
        "vendor_id": api.describe(factory)["vendor_id"],
        "class_id": api.describe(factory)["class_id"],
        "anchors": [
            {"algorithm": "ml-dsa-65", "kid": signer, "revoked": False},
            {"algorithm": "ed25519", "kid": old, "revoked": True},
        ],
        "threshold": 1,
        "hybrid": False,
        "floor": factory.manifest.sequence,
        "phase": "idle",
        "device_key": {"algorithm": "ml-kem-768", "kid": device},
        "bootloader": {
            "signatures": ["ml-dsa-65", "ed25519"],
            "kem": "ml-kem-768",
            "shares": 3,
            "mode": "swap",
            "max_package": BOARD.max_package,
            "features": ["format-1"],
            "version": None,
            "digest": hashlib.sha256(code).hexdigest(),
        },
        "image": {
            "version": "1.2.3+4",
            "image_digest": factory.image_digest.hex(),
            "body_digest": hashlib.sha256(factory.body).hexdigest(),
        },
        "other_images": [],
        "debug_locked": True,
    }
    text = sign_update("dumpinfo", "flash.hex").stdout
    assert all(part in text for part in (signer, device, "REVOKED", "locked by this image"))
    sign_update(*provision(*KEYED))
    assert "left open" in sign_update("dumpinfo", "flash.hex").stdout
    assert "not built for" in refusal("dumpinfo", "--board", "stm32f4_disco", "flash.hex")
    assert "not been provisioned" in refusal("dumpinfo", "bootloader.hex")


def test_nothing_that_dumpinfo_prints_depends_on_the_key_area():
    sign_update(*provision(*KEYED))
    memory, key = load_memory("flash.hex"), BOARD.areas["key"]
    memory.write(key.address, bytes(key.size))
    api.save_hex("wiped.hex", memory)
    assert area("key") != area("key", "wiped.hex")
    for options in ([], ["--json"]):
        whole, wiped = (sign_update("dumpinfo", *options, n) for n in ("flash.hex", "wiped.hex"))
        assert whole.output == wiped.output
