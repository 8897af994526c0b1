"""Running sign-update in the current folder, for the tests of fleets."""

import functools
import json
import threading
from contextlib import contextmanager
from pathlib import Path

from sign_update import api
from sign_update.algorithms import by_name
from sign_update.fleet.registry import enrol
from support.tool import refusal, sign_update

FIRMWARE = bytes(range(256)) * 20
SIGN = "sign -k signer.pem --vid example.com --cid sensor -H 0x200 --pad-header"


def run(line, *more):
    """The output of a command that must succeed."""
    return sign_update(*line.split(), *more).stdout


def refused(line, *more):
    return refusal(*line.split(), *more)


@functools.cache
def signer():
    return api.generate_key("ml-dsa-65")


@functools.cache
def device(number, kem="ml-kem-768"):
    algorithm = by_name(kem)
    return api.PrivateKey.from_secret(algorithm, number.to_bytes(algorithm.secret_size, "little"))


def make_registry(count, kem="ml-kem-768", path="fleet.db"):
    """Devices SN0, SN1 and so on."""
    for number in range(count):
        enrol(path, device(number, kem).public, f"SN{number}")


def listed(*options, path="fleet.db"):
    return json.loads(run("fleet list --json", path, *options))


def prepare_signing():
    api.save_private_key("signer.pem", signer())
    Path("signer.pub").write_bytes(signer().public.pem())
    Path("app.bin").write_bytes(FIRMWARE)


def sign_fleet(keys="fleet.db", out="release", *more, version="2.0.0"):
    return run(f"{SIGN} -v {version} --fleet", keys, "app.bin", out, *more)


def tree_of(folder):
    """Every file below `folder`, hidden ones too, and its bytes."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@contextmanager
def serving(server):
    """Run a socketserver in a thread, and yield its port."""
    with server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
            thread.join()
