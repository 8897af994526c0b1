"""Two images, with the example in Renode."""

import random

import pytest

MODEM = random.Random(1).randbytes(5000)


@pytest.fixture(autouse=True)
def with_two_images(build, example):
    if build.board.images < 2:
        pytest.skip("built for one image")


def modem(build, folder, major):
    options = ["--target", 1, "--pad-header"]
    body = MODEM + bytes([major])
    return build.sign(folder / f"modem-{major}.bin", f"{major}.0.0", body, options=options)


def application(build, folder, version, needs):
    """The example again. SMP tells images apart by digest, which covers the version."""
    options = ["-d", f"(1,{needs}.0.0)"]
    if build.has("DELTAS"):  # which makes the upload short
        options += ["--delta-from", build.inputs["application"]]
    return build.sign(folder / f"application-{version}.bin", version, options=options)


def test_a_set_over_smp_is_confirmed_and_the_next_is_reverted(build, device, tmp_path):
    device.expect("example: image 1 is no-package")
    device.expect("example: ready")
    reports = device.upload(application(build, tmp_path, build.later, 1), modem(build, tmp_path, 1))
    assert [(each["outcome"], each["running"]) for each in reports] == [
        ("confirmed", build.later),
        ("confirmed", "1.0.0+0"),
    ]
    device.expect("example: image 1 is 1.0.0+0")
    device.expect("example: ready")
    assert MODEM in device.read("primary1")

    # With no reset since the confirmation, the device takes the next set.
    later = application(build, tmp_path, build.latest, 2), modem(build, tmp_path, 2)
    device.upload(*later, "--no-reset")
    device.power_cycle(holding="test")
    device.expect(f"example: running {build.latest} on trial", 60)
    device.expect("example: image 1 is 2.0.0+0")
    device.expect(f"example: running {build.later}\n", 60)
    device.expect("example: image 1 is 1.0.0+0")


def test_the_second_image_alone(build, device, tmp_path):
    device.expect("example: ready")
    report = device.upload(modem(build, tmp_path, 1))
    assert (report["outcome"], report["target"]) == ("confirmed", 1)

    device.power_cycle()
    device.expect("etsboot: confirmed 1.0.0+0 (image 1)")
    device.expect("example: image 1 is 1.0.0+0")


def test_an_unmet_dependency_is_refused_before_the_key_is_read(build, device, tmp_path):
    device.store(application(build, tmp_path, build.later, 2))
    device.store(modem(build, tmp_path, 1), "secondary1")
    device.expect(f"etsboot: refused {build.later}: unmet-dependency")
    device.expect(f"example: running {build.version}\n")
    assert "decapsulated" not in device.log
