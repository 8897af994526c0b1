"""A key that the device makes, with the example in Renode."""

import pytest

from support.zephyr import run_tool


def test_the_device_makes_its_key_is_enrolled_and_takes_an_update(
    any_build, example, device, tmp_path
):
    build, registry = any_build, tmp_path / "fleet.db"
    if not build.has("KEY_ON_DEVICE"):
        pytest.skip("built without CONFIG_ETSBOOT_KEY_ON_DEVICE")
    blank = device.read("key")
    device.expect("example: ready", 60)
    key = device.read("key")
    assert key != blank

    with device.running():
        enrol = ["--enrol", registry, "--serial-number", 1]
        run_tool("sign-update", "upload", "--serial", device.port, "--timeout", 60, *enrol)
    release = tmp_path / "release"
    build.sign(release, build.later, build.hanging_firmware(), options=["--fleet", registry])
    run_tool("sign-update", "extract", release, "--all", "-o", tmp_path / "packages")
    (package,) = (tmp_path / "packages").glob("*.bin")

    device.store(package)
    device.power_cycle()
    device.expect("etsboot: decapsulated")
    device.expect(f"etsboot: installed {build.later}")
    assert device.read("key") == key
