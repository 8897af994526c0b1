"""`upload --enrol`, in front of the real core."""

import json

import pytest
from click.testing import CliRunner

from etslab.host_device import HostDevice
from sign_update.cli import main
from sign_update.fleet.registry import open_registry
from support.smp_device import SmpDevice
from support.transcript import error_of, output_of


@pytest.fixture
def device(request, product):
    own = getattr(request, "param", True)
    with HostDevice(product, product.factory(), key_on_device=own) as core:
        assert core.boot().status == "ok"
        yield SmpDevice(core)


@pytest.fixture
def registry(tmp_path):
    return tmp_path / "devices.db"


@pytest.fixture
def enrol(port, registry):
    def run(serial, *flags):
        arguments = [*port.flags, "--enrol", str(registry), "--serial-number", serial, *flags]
        return CliRunner().invoke(main, ["upload", *arguments])

    return run


def test_it_enrols_the_key_once(enrol, device, registry):
    key = device.core.public_key()
    answer = json.loads(output_of(enrol("SN 1", "--group", "beta", "--json")))
    assert answer == {"serial": "SN 1", "kid": key.kid.hex()}
    assert "already" in output_of(enrol("SN 1"))
    assert "the same key as 'SN 1'" in error_of(enrol("SN 2"))
    with open_registry(registry) as opened:
        assert (opened.find("SN 1").key, opened.find("SN 1").group) == (key, "beta")
    assert device.resets == 0


def test_it_can_update_in_the_same_step(upload, device, product, registry):
    package = product.draft("2.0.0").package(device.core.public_key())
    output = output_of(upload(package, "--enrol", str(registry), "--serial-number", "7"))
    assert "Enrolled '7'" in output
    assert "on trial" in output


@pytest.mark.parametrize("device", [False], indirect=True)
def test_a_device_that_was_given_its_key_shows_none(enrol, registry):
    assert "--key-on-device" in error_of(enrol("7"))
    assert not registry.exists()


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"data": bytes(32)}, "does not match its kid"),
        ({"data": b""}, "no piece of a key"),
        ({"alg": "x"}, "no piece of a key"),
        ({"alg": 5}, "unknown algorithm"),
    ],
)
def test_a_garbled_key_is_not_enrolled(enrol, device, registry, change, why):
    device.meddle = lambda command, _, answer: [answer() | (change if command[2] == 2 else {})]
    assert why in error_of(enrol("7"))
    assert not registry.exists()
