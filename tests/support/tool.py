"""Running `sign-update` in tests."""

import struct
import subprocess
import sys

from click.testing import CliRunner

from sign_update.cli import main
from sign_update.layout.board import load_board
from sign_update.package import read_package

PRODUCT = ("--vid", "example.com", "--cid", "sensor")


def sign_update(*arguments, status=0, env=None):
    """Run a command in this process, check its exit status if given, and return the result."""
    result = CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert status in (None, result.exit_code), result.output
    return result


def refusal(*arguments, env=None):
    """Run a command that must fail with one line, and return that line."""
    [line] = sign_update(*arguments, status=1, env=env).stderr.splitlines()
    return line


def misuse(*arguments):
    """Run a command that is wrong usage, and return its message."""
    return sign_update(*arguments, status=2).stderr.splitlines()[-1]


def run(*arguments, **keywords):
    """Run a command as a process of its own, with no terminal."""
    command = [sys.executable, "-m", "sign_update", *map(str, arguments)]
    keywords = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "timeout": 120, **keywords}
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **keywords)


def make_key(name, algorithm, *options):
    """Write NAME.pem and NAME.pub in the current folder."""
    sign_update("keygen", "-k", f"{name}.pem", "-t", algorithm, *options)
    sign_update("getpub", "-k", f"{name}.pem", "-o", f"{name}.pub")


def sign_arguments(*options, key="signer.pem", source="app.bin", output="update.bin", pad=True):
    """A whole `sign` command. `options` come last, so they override."""
    fixed = ["-v", "1.2.3+4", "-H", "0x200", *PRODUCT, *["--pad-header"] * pad]
    return ["sign", *["-k", key] * bool(key), *fixed, *options, source, output]


def sign(*options, **keywords):
    """Run that command, and return the package."""
    arguments = sign_arguments(*options, **keywords)
    sign_update(*arguments)
    return read_package(arguments[-1])


def startable(code, board="nrf52840dk", header_size=0x200):
    """`code` after a vector table with which it could start on a board."""
    target = load_board(board)
    reset = target.areas["primary"].address + header_size + 8
    return struct.pack("<II", target.ram[0].stop, reset | 1) + code


def saved_every_way(text):
    """The bytes of a text as editors, shells and operating systems save it."""
    return {
        "crlf": text.replace("\n", "\r\n").encode(),
        "cr": text.replace("\n", "\r").encode(),
        "bom": text.encode("utf-8-sig"),
        "utf-16": text.replace("\n", "\r\n").encode("utf-16"),
        "utf-16-be": ("\ufeff" + text).encode("utf-16-be"),
        "blank lines": ("\n\n" + text.replace("\n", "\n\n")).encode(),
        "spaces": ("  " + text.replace("\n", " \t\n  ")).encode(),
        "no last line end": text.rstrip().encode(),
        "comment": ("# für Gerät 7\n" + text).encode(),
    }
