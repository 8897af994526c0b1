"""Releases for other images and for the bootloader, and those that add signers."""

import dataclasses
import json
import struct
from pathlib import Path

import pytest

from sign_update import api
from sign_update.algorithms import FALCON_512, ML_DSA_65, ML_KEM_768, ML_KEM_1024
from sign_update.areas.build_record import BuildRecord
from sign_update.areas.records import VersionRecord
from sign_update.image.memory import Memory, load_memory
from sign_update.layout import Extent
from sign_update.package import Manifest
from sign_update.trust.features import Features
from support.tool import PRODUCT, make_key, misuse, refusal, sign, sign_arguments, sign_update

DUAL = api.load_board("nrf52840dk-dual")
BUILD = BuildRecord(
    *((ML_DSA_65,), ML_KEM_768, 3, 2, True),
    areas={
        name: area for name, area in DUAL.areas.items() if name not in ("bootloader", "storage")
    },
    write_size=4,
    erased_value=0xFF,
    replaceable=DUAL.replaceable,
    mailbox=DUAL.mailbox,
    features=~Features(0),
    version_record=VersionRecord(api.Version(1, 5)),
)
UPDATE = ["-E", "device.pub", "-v", "2"]
JUDGES = [["--device", "flash.hex"], ["--config", "p.toml"]]
DESCRIPTION = """
vid = "example.com"
cid = "sensor"
board = "nrf52840dk-dual"
trust = ["signer.pub", "spare.pub"]
bootloader = "bootloader.hex"
image = ["factory.bin", "modem.bin"]
device-key = "device.pem"
"""
PROVISION = ["provision", "--config", "p.toml", "-o", "flash.hex"]


def bootloader(**changes):
    """A vector table and the records, which are all of a bootloader that the tool looks at."""
    vectors = (DUAL.ram[0].stop, DUAL.replaceable.address + 9)
    table = b"".join(word.to_bytes(4, "little") for word in vectors)
    return table + dataclasses.replace(BUILD, **changes).encode()


@pytest.fixture
def device(app):
    """A device with the application in version 1 and a modem's image in version 1.5."""
    make_key("spare", "ml-dsa-65")
    stage0 = (0, struct.pack("<II", DUAL.ram[0].stop, 9))
    api.save_hex("bootloader.hex", Memory([stage0, (DUAL.replaceable.address, bootloader())]))
    api.save_hex("update.hex", Memory([(DUAL.replaceable.address, bootloader())]))
    sign("-v", "1", "-d", "(1,1.0)", output="factory.bin")
    Path("radio.bin").write_bytes(app[::-1])
    sign("-v", "1.5", "--target", "1", source="radio.bin", output="modem.bin")
    Path("p.toml").write_text(DESCRIPTION)
    sign_update(*PROVISION)


def answer(*options):
    """What `verify` says of update.bin, the same from the flash image as from the description."""
    commands = (["verify", *judge, "--device-key", "device.pem", *options] for judge in JUDGES)
    results = (sign_update(*each, "--json", "update.bin", status=None) for each in commands)
    [error] = {json.loads(result.stdout)["error"] for result in results}
    return error


def test_the_records_survive_a_round_trip():
    assert BuildRecord.find(Memory([(0, bootloader())])) == BUILD


def test_the_options_imply_format_2_and_show_in_dumpinfo(app):
    make_key("new", "falcon-512")
    sign("-d", "(2, 3.0.0+1), (1,1.2)", "--add-trust", "new.pub")
    facts = json.loads(sign_update("dumpinfo", "--json", "update.bin").stdout)
    assert (facts["format"], facts["target"]) == (2, 0)
    assert facts["dependencies"] == [
        {"image": 1, "version": "1.2.0+0"},
        {"image": 2, "version": "3.0.0+1"},
    ]
    kid = api.load_public_key("new.pub").kid.hex()
    assert facts["adds"] == [{"algorithm": "falcon-512", "kid": kid}]
    assert kid in sign_update("dumpinfo", "update.bin").stdout
    assert kid in sign_update("tosign", "-k", "signer.pub", "update.bin", "message").stderr
    assert (sign("--target", "0").format, sign("--target", "3").manifest.target) == (1, 3)


def test_a_repeated_option_loses_no_dependency(app):
    both = sign("-d", "(1,1.2), (2,3)").manifest.dependencies
    assert sign("-d", "(2,3)", "-d", "(1,1.2)").manifest.dependencies == both
    for setting in ('"(1,1.2), (2,3)"', '["(1,1.2)", "(2,3)"]'):
        Path("release.toml").write_text(f"dependencies = {setting}")
        assert sign("--config", "release.toml").manifest.dependencies == both


def test_an_added_kid_must_be_its_keys(app):
    make_key("new", "falcon-512")
    encoded = sign("--add-trust", "new.pub").manifest.encode()
    assert Manifest.decode(encoded, 2).added
    with pytest.raises(api.PackageError, match="bad-manifest"):
        Manifest.decode(encoded.replace(api.load_public_key("new.pub").kid, bytes(32)), 2)


@pytest.mark.parametrize(
    ("check", "options", "cause"),
    [
        (misuse, "--target 4", "from 0 to 3"),
        (misuse, "--target 255", "'bootloader'"),
        (misuse, "--target 1 --format 1", "needs format 2"),
        (misuse, "-d 1,1.0", "(IMAGE,VERSION)"),
        (misuse, "-d (1,1.0)(2", "(IMAGE,VERSION)"),
        (misuse, "-d (1,new)", "not a version"),
        (refusal, "-d (0,1.0)", "on itself"),
        (refusal, "-d (4,1.0)", "images 0 to 3"),
        (refusal, "-d (1,1.0),(1,2.0)", "only once"),
        (refusal, "--target bootloader -d (0,1.0)", "cannot depend"),
        (refusal, "--target bootloader --delta-from app.bin", "as a delta"),
        (refusal, "--target 1 --add-trust signer.pub", "only a release of the application"),
        (refusal, "--target 1 --board nrf52840dk-compact", "no such image"),
        (refusal, "-d (2,1.0) --board nrf52840dk-dual", "needs image 2"),
        (refusal, "--target bootloader --board nrf52840dk", "cannot replace"),
        (refusal, "--target bootloader --board nrf52840dk-dual", "no build record"),
        (refusal, "--add-trust device.pub", "a device key"),
        (refusal, "--add-trust signer.pub --add-trust signer.pem", "the same key"),
    ],
)
def test_wrong_requests(app, check, options, cause):
    assert cause in check(*sign_arguments(*options.split()))
    assert not Path("update.bin").exists()


def test_another_image_has_its_own_slots(app):
    own = DUAL.of_image(1)
    sign("--target", "1", "--board", DUAL.name, "--pad", output="update.hex")
    assert load_memory("update.hex").start == own.areas["primary"].address
    Path("app.bin").write_bytes(bytes(own.max_package))
    assert "too large" in refusal(*sign_arguments("--target", "1", "--board", DUAL.name))
    sign("--board", DUAL.name)


def test_each_image_is_provisioned_with_its_own_floor(device, app):
    facts = json.loads(sign_update("dumpinfo", "--json", "flash.hex").stdout)
    [modem] = facts["other_images"]
    assert (modem["image"]["version"], facts["bootloader"]["version"]) == ("1.5.0+0", "1.5.0+0")
    assert (facts["floor"], modem["floor"]) == (1 << 56, 1 << 56 | 5 << 48)
    sign(*UPDATE, "-v", "1.2")
    assert answer() is None
    sign(*UPDATE, "-v", "1.2", "--target", "1")
    assert answer() == "rollback"
    sign(*UPDATE, "--target", "2")
    assert answer() == "wrong-target"
    for base, error in [("radio.bin", None), ("app.bin", "wrong-base")]:
        sign(*UPDATE, "--target", "1", "--delta-from", base)
        assert answer() == error


def test_wrong_factory_images(device):
    assert "needs image 1" in refusal(*PROVISION, "--image", "factory.bin")
    assert "for the application" in refusal(*PROVISION, "--image", "modem.bin")
    sign("--add-trust", "spare.pub")
    assert "cannot add signers" in refusal(*PROVISION, "--image", "update.bin")
    sign()
    twice = sign_update(*PROVISION, "--image", "factory.bin", "--image", "update.bin")
    assert "left out factory.bin" in twice.stderr
    assert list(api.Device.load("flash.hex").images) == [0]


@pytest.mark.parametrize("name", ["update.bin", "update.hex"])
def test_a_bootloader_without_its_stage_0_is_not_provisioned(device, name):
    Path("update.bin").write_bytes(bootloader())
    assert "lacks its stage 0" in refusal(*PROVISION, "--bootloader", name)


def test_a_rotation_with_its_keys_mixed_up_draws_warnings(device):
    make_key("next", "ml-dsa-65")

    def warnings(key, added, revoked):
        options = [*UPDATE, "--add-trust", f"{added}.pub", "--revoke", f"{revoked}.pub"]
        signed = sign_update(*sign_arguments(*options, key=f"{key}.pem"))
        checked = sign_update("verify", "--device", "flash.hex", "update.bin", status=None)
        return [line for line in (signed.stderr + checked.stderr).splitlines() if "Warn" in line]

    assert warnings("spare", "next", "signer") == []
    revoking, adding = warnings("spare", "signer", "next")
    assert "does not trust" in revoking
    assert "as anchor 1" in adding
    [own] = warnings("next", "next", "signer")
    assert "only the keys that it adds" in own


def test_verify_names_the_target(device):
    assert "1.5.0+0 (image 1)." in sign_update("verify", "-k", "signer.pub", "modem.bin").stdout


def test_dependencies_are_met_by_the_device_or_by_the_set(device):
    sign(*UPDATE, "-d", "(1,1.5)")
    assert answer() is None
    sign(*UPDATE, "-d", "(1,2)")
    assert answer() == "unmet-dependency"
    sign(*UPDATE, "--target", "1", "-d", "(0,2)", output="other.bin")
    assert answer("--with", "other.bin") is None
    sign(*UPDATE, "--target", "1", "--cid", "lamp", output="other.bin")
    assert answer("--with", "other.bin") == "other-image-failed"
    sign(*UPDATE, "-d", "(1,1.5)", "--revoke", "signer.pub", key="spare.pem")
    assert answer() == "unmet-dependency"


def test_a_descriptions_revocations_are_for_the_application_alone(device):
    Path("p.toml").write_text(DESCRIPTION + 'revoke = "signer.pub"\ntarget = 1\n')
    described = [*UPDATE, "--config", "p.toml"]
    assert not sign(*described, key="spare.pem").manifest.revoked
    assert sign(*described, "--target", "0", key="spare.pem").manifest.revoked


def test_a_signer_that_the_bootloader_cannot_verify_is_not_added(device):
    make_key("new", "falcon-512")
    sign(*UPDATE, "--add-trust", "new.pub")
    assert answer() == "cannot-add-anchor"
    described = sign_arguments(*UPDATE, "--config", "p.toml", "--add-trust", "new.pub")
    assert "cannot-add-anchor" in refusal(*described)


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"signatures": (ML_DSA_65, FALCON_512)}, None),
        ({"signatures": (FALCON_512,)}, "unsuitable-bootloader"),
        ({"kem": ML_KEM_1024}, "unsuitable-bootloader"),
        ({"shares": 2}, "unsuitable-bootloader"),
        ({"overwrite": True}, "unsuitable-bootloader"),
        ({"mailbox": Extent(0x1000, 0x1000, 0x1000)}, "unsuitable-bootloader"),
        ({"features": BUILD.features & ~Features.ADD_TRUST}, "unsuitable-bootloader"),
        ({"features": BUILD.features & ~Features.PATCHES}, None),
        ({"version_record": None}, "unsuitable-bootloader"),
        ({"version_record": VersionRecord(api.Version(2), (1, 1, 0, 1))}, "unsuitable-bootloader"),
        ({"version_record": VersionRecord(api.Version(1, 4))}, "rollback"),
    ],
)
def test_a_bootloader_must_suit_the_device(device, changes, error):
    Path("new.bin").write_bytes(bootloader(**changes))
    how = {"key": "spare.pem", "source": "new.bin", "pad": False}
    sign(*UPDATE, "--target", "bootloader", **how)
    assert answer() == error
    described = sign_arguments(*UPDATE, "--target", "bootloader", "--config", "p.toml", **how)
    if error:
        assert error in refusal(*described)
    else:
        assert "built as version 1.5.0+0, but is signed as 2" in sign_update(*described).stderr
        assert sign_update(*described, "-v", "1.5").stderr == ""


def test_only_the_root_signs_a_bootloader_and_it_must_fit(device):
    Path("new.bin").write_bytes(bootloader())
    options = [*UPDATE, "--target", "bootloader", "--config", "p.toml"]
    arguments = sign_arguments(*options, source="new.bin")
    assert "not-signed-by-root" in sign_update(*arguments).stderr
    assert answer() == "not-signed-by-root"
    sign_update("cosign", "-k", "spare.pem", "--firmware", "new.bin", "update.bin")
    assert answer() is None
    assert "no factory image" in refusal(*PROVISION, "--image", "update.bin")

    whole = sign_update(*sign_arguments(*options, source="update.hex"))
    assert "cannot start" not in whole.stderr
    api.save_hex("whole.hex", Memory([(0, bytes(DUAL.replaceable.address) + bootloader())]))
    assert "cannot start" in refusal(*sign_arguments(*options, "--release", source="whole.hex"))
    Path("new.bin").write_bytes(bootloader().ljust(DUAL.replaceable.size + 1))
    assert "too-large" in refusal(*arguments)


def test_the_api(app):
    signer, new = api.load_private_key("signer.pem"), api.generate_key("ed25519").public
    names = {"version": "1", "vid": PRODUCT[1], "cid": PRODUCT[3], "board": DUAL}
    facts = api.describe(api.sign(app, [signer], **names, dependencies={1: "2"}, add_trust=[new]))
    assert (facts["dependencies"][0]["image"], facts["adds"][0]["kid"]) == (1, new.kid.hex())
    assert api.sign(bootloader(), [signer], **names, target="bootloader").manifest.target == 255
    for wrong in ({"target": "bootloader"}, {"target": 2}, {"target": 1, "format": 1}):
        with pytest.raises(api.SignUpdateError):
            api.sign(app, [signer], **names, **wrong)
