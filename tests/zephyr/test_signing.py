"""Sysbuild's signing step. The bare-metal bootloader stands in for MCUboot."""

import shutil
import subprocess
import sys

import pytest

from etslab.build import ROOT
from etslab.build import build as build_project
from sign_update import api
from sign_update.image.memory import load_memory
from support.emulated import EmulatedDevice
from support.tool import startable
from support.zephyr import run_tool

BODY = startable(b"firmware" * 100)


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "a workspace"
    folder.mkdir()
    (folder / "app.bin").write_bytes(bytes(0x200) + BODY)
    return folder


def sysbuild(workspace, **options):
    """Configure and build in a pristine folder. Returns whether that worked, and the output."""
    firmware = build_project(".", "cortex-m4", board="nrf52840dk")
    options = {
        "BOARD": "nrf52840dk",
        "SIGNATURE": "ml-dsa-65",
        "KEM": "ml-kem-768",
        "VENDOR": "example.com",
        "CLASS": "-a $class",
    } | options
    variables = {f"SB_CONFIG_ETSBOOT_{name}": value for name, value in options.items()} | {
        "ZEPHYR_ETSBOOT_MODULE_DIR": ROOT,
        "WEST_TOPDIR": workspace,
        "APP_DIR": workspace,
        "PYTHON_EXECUTABLE": sys.executable,
        "CONFIG_MCUBOOT_IMGTOOL_SIGN_VERSION": "1.2.3+4",
        "CONFIG_ROM_START_OFFSET": "0x200",
        "BYPRODUCT_KERNEL_BIN_NAME": workspace / "app.bin",
        "BYPRODUCT_KERNEL_HEX_NAME": firmware / "bootloader.hex",
    }
    folder = workspace / "build"
    shutil.rmtree(folder, ignore_errors=True)
    configure = ["-GNinja", "-S", ROOT / "tests/zephyr/signing", "-B", folder]
    configure += [f"-D{name}={value}" for name, value in variables.items()]
    output = ""
    for arguments in (configure, ["--build", folder]):
        result = subprocess.run(["cmake", *arguments], capture_output=True, text=True, check=False)
        output += " ".join((result.stdout + result.stderr).split())
        if result.returncode:
            return False, output
    return True, output


def save_key(path, algorithm):
    api.save_private_key(path, api.generate_key(algorithm))
    return path.name


def test_demo_keys_outlive_the_build_and_are_refused_in_a_release(workspace):
    built, output = sysbuild(workspace)
    assert built, output
    assert "using the demo key" in output
    device = EmulatedDevice(
        api.load_board("nrf52840dk"), load_memory(workspace / "build/factory.hex")
    )

    assert sysbuild(workspace)[0]
    update = (workspace / "build/update.bin").read_bytes()
    assert BODY[:32] not in update
    report = device.boot(upload=update)
    assert (report.action, report.version) == ("installed", "1.2.3+4")

    shutil.copy(workspace / "etsboot-demo-keys/ml-dsa-65.pem", workspace / "renamed.pem")
    device_key = save_key(workspace / "device.pem", "ml-kem-768")
    built, output = sysbuild(
        workspace, RELEASE="y", SIGNING_KEYS="renamed.pem", DEVICE_KEY=device_key
    )
    assert not built
    assert "demo key" in output
    assert not (workspace / "build/update.bin").exists()


def test_a_delta_and_a_compressed_update(workspace):
    (workspace / "old.bin").write_bytes(bytes(0x200) + BODY + b"earlier")
    built, output = sysbuild(workspace, SIGN_FORMAT_2="y", COMPRESS="y", DELTA_FROM="old.bin")
    assert built, output
    device = EmulatedDevice(
        api.load_board("nrf52840dk"), load_memory(workspace / "build/factory.hex")
    )
    update, delta = ((workspace / "build" / n).read_bytes() for n in ("update.bin", "delta.bin"))
    assert device.boot(upload=delta).error == "wrong-base"
    assert len(api.read_package(workspace / "build/update.bin").body) < len(BODY)
    assert device.boot(upload=update).action == "installed"


def test_with_a_key_made_on_the_device_only_its_public_half_gives_an_update(workspace):
    built, output = sysbuild(workspace, KEY_ON_DEVICE="y")
    assert built, output
    assert not (workspace / "build/update.bin").exists()
    board, factory = api.load_board("nrf52840dk"), load_memory(workspace / "build/factory.hex")
    device = EmulatedDevice(board, factory)
    device.boot()
    dump, identity = workspace / "dump.bin", board.areas["identity"]
    dump.write_bytes(device.machine.flash.read(identity.address, identity.size))
    run_tool("sign-update", "getpub", "--flash", dump, "-o", workspace / "made.pub")

    built, output = sysbuild(workspace, KEY_ON_DEVICE="y", DEVICE_PUBLIC_KEY="made.pub")
    assert built, output
    assert device.boot(upload=(workspace / "build/update.bin").read_bytes()).action == "installed"


def test_a_release_with_keys_of_its_own(workspace):
    signers = [save_key(workspace / f"signer {n}.pem", "ml-dsa-65") for n in (1, 2)]
    options = {"RELEASE": "y", "SIGNING_KEYS": ";".join(signers)}
    built, output = sysbuild(workspace, **options)
    assert not built
    assert "takes no demo key: set SB_CONFIG_ETSBOOT_DEVICE_KEY" in output

    device_key = save_key(workspace / "device.pem", "ml-kem-768")
    built, output = sysbuild(workspace, DEVICE_KEY=device_key, **options)
    assert built, output
    assert len(api.read_package(workspace / "build/update.bin").signatures) == 2
    assert not (workspace / "etsboot-demo-keys").exists()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"SIGNING_KEYS": "lost.pem"}, "lost.pem, which does not exist"),
        ({"BOARD": "unheard_of"}, "etsboot has no board 'unheard_of'"),
    ],
)
def test_a_wrong_path_is_named(workspace, options, reason):
    built, output = sysbuild(workspace, **options)
    assert not built
    assert reason in output
