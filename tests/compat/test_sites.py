"""Published sites and pull clients of different versions. A released bootloader installs."""

import subprocess
from pathlib import Path

import pytest
from intelhex import IntelHex

from etslab.build import build
from support.versions import DEFAULT, FLASH, overlay

FLASH_SIZE = 1024 * 1024  # the nRF52840's


@pytest.fixture(params=["present site, released client", "released site, present client"])
def roles(request, old, new):
    """The version that signs, publishes and serves, and the folder of the other's client."""
    if request.param.startswith("present"):
        return new, build("tests/compat/host", checkout=str(old.tree))
    return old, build("tests/compat/host", checkout=str(new.tree), released=str(old.tree))


def poll(server, client):
    """Run the client on the device's flash. Gives its result, its error and the version."""
    image = IntelHex(FLASH)
    before = image.tobinstr(0, FLASH_SIZE - 1)
    Path("flash.bin").write_bytes(before)
    with server.serving("site") as port:
        command = [client / "puller", "flash.bin", str(port)]
        output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    after = Path("flash.bin").read_bytes()
    changes = {address: byte for address, byte in enumerate(after) if byte != before[address]}
    overlay(FLASH, IntelHex(changes))
    return output.stdout.strip()


def test_a_single_package(old, roles):
    publisher, client = roles
    DEFAULT.make_keys(old)
    DEFAULT.provision(old, DEFAULT.firmware(old))
    publisher.tool("publish", DEFAULT.sign(publisher, "2.0.0"), "site")
    assert poll(publisher, client) == "ready ok 2.0.0+0"
    assert DEFAULT.boot(old) == ("installed", "2.0.0", None)


def test_a_staged_rollout_that_the_release_began(old, roles):
    """The device is no canary, so it must pass over the first offer."""
    publisher, client = roles
    DEFAULT.make_keys(old)
    DEFAULT.provision(old, DEFAULT.firmware(old), key=["--enrol", "fleet.db", "--serial", "A"])
    old.tool("fleet", "import", "fleet.db", "device.pub", "--group", "canary")
    fleet = ["--fleet", "fleet.db"]
    old.tool("publish", DEFAULT.sign(old, "1.5.0", to=fleet), "site")

    publisher.tool("publish", DEFAULT.sign(publisher, "2.0.0", to=fleet), "site")
    publisher.tool("publish", DEFAULT.sign(publisher, "3.0.0", "--group=canary", to=fleet), "site")
    assert poll(publisher, client) == "ready ok 2.0.0+0"
    assert DEFAULT.boot(old) == ("installed", "2.0.0", None)


def test_a_released_client_follows_a_rollout_by_percent(old, new):
    """It reads only index.v1, and so it never sees the release in format 2."""
    client = build("tests/compat/host", checkout=str(old.tree))
    DEFAULT.make_keys(old)
    DEFAULT.provision(old, DEFAULT.firmware(old), key=["--enrol", "fleet.db", "--serial", "A"])
    old.tool("fleet", "import", "fleet.db", "device.pub")
    release = DEFAULT.sign(new, "2.0.0", to=["--fleet", "fleet.db"])
    later = DEFAULT.sign(new, "3.0.0", "--format=2", to=["--fleet", "fleet.db"])

    def publish(*arguments):
        new.tool("publish", *arguments, "site")

    publish("--percent=50", release)
    publish("--keep", "--packed", later)
    publish("--percent=0", release)
    assert poll(new, client) == "no-release ok 0.0.0+0"
    publish("--percent=99", release)
    assert poll(new, client) == "ready ok 2.0.0+0"
    assert DEFAULT.boot(old) == ("installed", "2.0.0", None)
