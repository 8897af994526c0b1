"""Flash that a released tool and bootloader left, under the present bootloader (emulated)."""

import shutil

import pytest
from intelhex import IntelHex

from support.long import long
from support.versions import DEFAULT, FLASH, HYBRID, KEYLESS_OVERWRITE, overlay, replace_bootloader


@pytest.fixture
def make_device(old, new):
    """Makes a released device. Gives the function that hands it to the present bootloader."""

    def make(design):
        design.make_keys(old)
        design.provision(old, design.firmware(old))
        return lambda: replace_bootloader(design.firmware(new))

    return make


@pytest.mark.parametrize("design", [DEFAULT, long(HYBRID)], ids=str)
def test_a_new_device_boots_and_updates(old, new, design, make_device):
    make_device(design)()
    assert design.boot(new) == ("none", "1.0.0", None)
    assert design.boot(new, "--upload", design.sign(old, "2.0.0")) == ("installed", "2.0.0", None)


def test_a_released_bootloader_refuses_a_device_that_makes_its_key(old, new):
    design = DEFAULT
    design.make_keys(new)
    design.provision(new, design.firmware(new), key=["--key-on-device"])
    replace_bootloader(design.firmware(old))
    report = design.simulate(new)
    assert (report["outcome"], report["flash_ops"]) == ("no-image", 0)
    assert report["error"] in ("identity-too-new", "bad-identity")  # 0.1.0 has only the second


def test_a_trial_is_reverted_from_the_released_backup(old, new, make_device):
    design = DEFAULT
    hand_over = make_device(design)
    design.boot(old, "--upload", design.sign(old, "2.0.0"))
    hand_over()
    assert design.boot(new) == ("reverted", "1.0.0", None)


@pytest.mark.parametrize("confirmed", ["before", "after"])
def test_a_revocation_and_the_rollback_floor_hold(old, new, make_device, confirmed):
    design = DEFAULT
    hand_over = make_device(design)
    revoking = design.sign(old, "2.0.0", "--revoke", "signer.pub", key="spare")
    design.boot(old, "--upload", revoking)
    if confirmed == "before":
        design.boot(old, "--confirm")
    hand_over()
    assert design.boot(new, *["--confirm"] * (confirmed == "after")) == ("none", "2.0.0", None)

    stolen, older = design.sign(old, "3.0.0"), design.sign(old, "1.5.0", key="spare")
    assert design.boot(new, "--upload", stolen) == ("refused", "2.0.0", "untrusted-signer")
    assert design.boot(new, "--upload", older) == ("refused", "2.0.0", "rollback")
    later = design.sign(new, "3.0.1", key="spare")
    assert design.boot(new, "--upload", later) == ("installed", "3.0.1", None)


def cut(design, old, part, *options):
    """Cut the power of a released boot, after that part of its flash operations."""
    shutil.copy(FLASH, "before.hex")
    count = design.simulate(old, *options)["flash_ops"]
    shutil.copy("before.hex", FLASH)
    assert design.simulate(old, *options, "--cut-at", int(count * part))["outcome"] == "power-cut"


@pytest.mark.parametrize(
    ("design", "part"), [(DEFAULT, 0.1), (DEFAULT, 0.5), (DEFAULT, 0.9), long(HYBRID, 0.7)], ids=str
)
def test_a_cut_swap_is_finished_and_can_be_reverted(old, new, design, part, make_device):
    hand_over = make_device(design)
    cut(design, old, part, "--upload", design.sign(old, "2.0.0"))
    hand_over()
    assert design.boot(new) == ("installed", "2.0.0", None)
    assert design.boot(new) == ("reverted", "1.0.0", None)


def test_a_cut_revert_is_finished(old, new, make_device):
    hand_over = make_device(DEFAULT)
    DEFAULT.boot(old, "--upload", DEFAULT.sign(old, "2.0.0"))
    cut(DEFAULT, old, 0.5)
    hand_over()
    assert DEFAULT.boot(new) == ("reverted", "1.0.0", None)


def test_a_cut_overwrite_is_finished(old, new, make_device):
    design = KEYLESS_OVERWRITE
    hand_over = make_device(design)
    cut(design, old, 0.5, "--upload", design.sign(old, "2.0.0"))
    hand_over()
    assert design.boot(new) == ("installed", "2.0.0", None)


def test_a_released_application_reads_the_present_state_and_confirms(old, new, make_device):
    code = (DEFAULT.firmware(old) / "example.bin").read_bytes()
    make_device(DEFAULT)()
    report = DEFAULT.simulate(new, "--upload", DEFAULT.sign(old, "2.0.0", code=code), "--run")
    assert report["log"][-2:] == ["example: last update: installed 2.0.0+0", "example: confirmed"]
    report = DEFAULT.simulate(new, "--upload", DEFAULT.sign(old, "1.5.0"), "--run")
    assert report["log"][-1] == "example: last update: refused 1.5.0+0: rollback"


def test_control_a_bootloader_with_another_backup_key_is_noticed(old, new, make_device):
    """Such a bootloader agrees with itself, so only a released backup can show the change."""
    hand_over = make_device(DEFAULT)
    DEFAULT.boot(old, "--upload", DEFAULT.sign(old, "2.0.0"))
    hand_over()
    bootloader = IntelHex(str(DEFAULT.firmware(new) / "bootloader.hex"))
    bootloader.puts(bootloader.find(b"etsboot backup"), b"etsboot BACKUP")
    overlay(FLASH, bootloader)
    assert DEFAULT.boot(new) == ("refused", "2.0.0", "bad-backup")
