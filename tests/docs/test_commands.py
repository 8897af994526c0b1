"""Runs the `sign-update` commands that the docs show, a code block at a time."""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import chdir
from dataclasses import replace

import pytest

from etslab.build import ROOT, build
from sign_update import api
from sign_update.areas import build_table
from sign_update.areas.build_record import BuildRecord
from sign_update.cli import keyring
from sign_update.fleet.server import Server
from sign_update.image.memory import Memory, load_memory
from support.needs import require
from support.tool import PRODUCT, make_key, sign_update

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_HARDWARE = re.compile(r"sign-update (flash|upload) |pkcs11:|s3://")
OPENSSL = ROOT / "build/tools/openssl/bin/openssl"


def commands(block):
    lines = (line.strip() for line in block.replace("\\\n", " ").splitlines())
    lines = (line.removeprefix("$ ") for line in lines if not NEEDS_HARDWARE.search(line))
    return [line for line in lines if line.startswith(("sign-update ", "openssl pkeyutl "))]


def blocks():
    for page in PAGES:
        text = page.read_text()
        for found in re.finditer(r"^ *```\w*\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE):
            if lines := commands(found[1]):
                line = text.count("\n", 0, found.start()) + 1
                yield pytest.param(lines, id=f"{page.name}:{line}")


def write_zephyr_bootloader(path, bare_metal):
    """A stand-in for the build with two images: the same records, and a table of the board."""
    board = api.load_board(str(ROOT / "zephyr/maps/nrf52840dk-large-dual"))
    record = BuildRecord.find(load_memory(bare_metal))
    record = replace(record, areas=board.areas, table=tuple(build_table.rows_of(board)))
    api.save_hex(path, Memory([(0, record.encode())]))


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """The files that the pages take for granted."""
    folder = tmp_path_factory.mktemp("stock")
    firmware = build(".", "cortex-m4", board="nrf52840dk-compact")
    description = re.search(r"```toml\n(.*?)```", (ROOT / "docs/sign-update.md").read_text(), re.S)
    (folder / "sensor.toml").write_text(description[1])
    for name in ("bootloader.hex", "bootloader-update.bin", "example.bin", "example-next.bin"):
        shutil.copy(firmware / name, folder)
    (folder / "app.bin").write_bytes(bytes(0x200) + (folder / "example.bin").read_bytes())
    shutil.copy(folder / "app.bin", folder / "old.bin")
    with chdir(folder):
        for name in ("app.hex", "zephyr.hex"):
            copy = ["-Ibinary", "-Oihex", "--change-addresses=0x1c000", "app.bin", name]
            subprocess.run(["arm-none-eabi-objcopy", *copy], check=True)
        for name in ("signer", "spare", "second"):
            make_key(name, "ml-dsa-65")
        for name in ("device", "A-0042"):
            make_key(name, "ml-kem-768")
        shutil.copytree(".", "keys", ignore=lambda _, names: [n for n in names if ".p" not in n])

        config = ("--config", "sensor.toml")
        sign_update("sign", *config, "--plain", "-v", "1.0.0", "app.bin", "factory.bin")
        sign_update("sign", *config, "-v", "1.1.0", "app.bin", "update.bin")
        images = ("--bootloader", "bootloader.hex", "--image", "factory.bin")
        sign_update("provision", *config, *images, "--device-key", "device.pem", "-o", "flash.hex")
    (folder / "build/nrf52840dk-dual").mkdir(parents=True)
    dual = build(".", "cortex-m4", board="nrf52840dk-dual")
    for name in ("bootloader.hex", "example.bin"):
        shutil.copy(dual / name, folder / "build/nrf52840dk-dual")
    (folder / "build/mcuboot/zephyr").mkdir(parents=True)
    write_zephyr_bootloader(folder / "build/mcuboot/zephyr/zephyr.hex", dual / "bootloader.hex")
    (folder / "modem.bin").write_bytes(bytes(range(256)) * 40)
    shutil.copy(folder / "update.bin", folder / "build")
    return folder


@pytest.fixture
def workspace(stock, tmp_path, monkeypatch):
    shutil.copytree(stock, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TAG", "v1.2.0")
    monkeypatch.setenv("KEY_PASSPHRASE", "a long passphrase")
    monkeypatch.setattr(keyring, "_require_terminal", lambda *_: None)
    monkeypatch.setattr(keyring, "_prompt", lambda *_, **__: b"a long passphrase")
    monkeypatch.setattr(Server, "serve_forever", lambda _: None)
    return tmp_path


def with_a_fleet(folder):
    """A fleet that has had its first release."""
    (folder / "fleet").mkdir()
    shutil.copy("A-0042.pub", "fleet")
    for number in range(50):
        make_key(f"fleet/B-{number}", "ml-kem-768")
    sign_update("fleet", "import", "fleet.db", "fleet")
    options = ("-k", "signer.pem", "-v", "1.2.0", "-H", "0x200", *PRODUCT, "--fleet", "fleet.db")
    sign_update("sign", *options, "--format", "2", "app.hex", "release-1.2")
    shutil.copy("app.hex", "app-1.2.hex")
    sign_update("publish", "release-1.2", "site/sensor")
    (folder / "access.log").touch()


def run_block(folder, lines):
    text = "\n".join(lines)
    if re.search(r"fleet\.db|release-1\.2", text) and "--enrol" not in text:
        with_a_fleet(folder)
    for name in re.findall(r"(?:keygen -k|--new-key|-o) (\S+)", text):
        (folder / name).unlink(missing_ok=True)  # the block makes its own
    for line in lines:
        program, *arguments = shlex.split(os.path.expandvars(line), comments=True)
        if arguments[0] == "serve":
            sign_update(*(word for word in arguments if word != "&"), "--port", 0)
        elif program == "sign-update":
            sign_update(*arguments)
        else:
            require(OPENSSL.exists(), "OpenSSL 3.5: run tools/setup/hsm.sh")
            subprocess.run([OPENSSL, *arguments], check=True)


@pytest.mark.parametrize("lines", list(blocks()))
def test_block(workspace, lines):
    run_block(workspace, lines)


def test_a_wrong_command_fails(workspace):
    with pytest.raises(AssertionError, match="No such option"):
        run_block(workspace, commands("sign-update dumpinfo \\\n --jsno update.bin"))
