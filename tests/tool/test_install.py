"""The tool works when it is installed, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from etslab.build import ROOT
from support.long import long
from support.tool import sign_arguments

SOURCES = ["pyproject.toml", "README.md", "LICENSE", "tools/sign-update", "boards"]


def call(*command, **keywords):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **keywords).stdout


def wheel():
    """Built from the source archive, so that both are checked."""
    call(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", Path.cwd(), cwd=ROOT)
    shutil.unpack_archive(next(Path().glob("*.tar.gz")), "unpacked")
    [source] = Path("unpacked").iterdir()
    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd(), cwd=source)
    return next(Path().glob("*.whl"))


def git_url():
    clone = Path.cwd().parent / "clone"
    for name in SOURCES:
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, clone / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Test"]):
        call("git", *arguments, cwd=clone)
    return f"git+{clone.as_uri()}"


@pytest.mark.parametrize("source", [wheel, long(git_url)])
def test_installed(source):
    # The dependencies come from this environment, so that no network is needed. -S keeps out its
    # editable install.
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
    call(sys.executable, "-m", "pip", "install", *offline, "--target", "site", source())
    path = os.pathsep.join([str(Path("site").resolve()), str(Path(click.__file__).parents[1])])

    def python(*arguments):
        return call(sys.executable, "-S", *arguments, env={**os.environ, "PYTHONPATH": path})

    board = Path(
        python(
            "-c", "from sign_update.layout.board import *; print(load_board('nrf52840dk').folder)"
        ).strip()
    )
    assert board.is_relative_to(Path("site").resolve())
    assert (board / "emulator.py").exists()
    assert not Path("site/etslab").exists()

    Path("app.bin").write_bytes(b"\0firmware")
    for arguments in (
        ["keygen", "-k", "signer.pem", "-t", "falcon-512"],
        ["keygen", "-k", "device.pem", "-t", "ml-kem-768"],
        sign_arguments("-E", "device.pem", "--board", "nrf52840dk"),
        ["verify", "-k", "signer.pem", "update.bin"],
        ["decrypt", "-k", "signer.pem", "--device-key", "device.pem", "update.bin", "out"],
    ):
        python("site/bin/sign-update", *arguments)
    assert Path("out").read_bytes() == b"\0firmware"
