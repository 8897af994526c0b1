"""Deltas, compressed images and receipts, with the example in Renode."""

import json

import pytest

from support.zephyr import run_tool


@pytest.fixture(autouse=True)
def with_deltas(build, example):
    if not build.has("DELTAS"):
        pytest.skip("built without deltas")


@pytest.fixture
def changed(build):
    return build.application.replace(b"example: ready", b"changed: ready")


def test_a_delta_over_smp_is_confirmed_with_a_receipt(build, device, changed, tmp_path):
    delta, log = tmp_path / "delta.bin", tmp_path / "uploads.log"
    release, registry = tmp_path / "release", tmp_path / "fleet.db"
    if not build.has("RECEIPTS"):
        pytest.skip("built without receipts")
    recipient, base = build.inputs["recipient"], build.inputs["application"]
    run_tool("sign-update", "fleet", "import", registry, recipient)
    build.sign(release, build.later, changed, options=["--fleet", registry, "--delta-from", base])
    run_tool("sign-update", "extract", release, "--device", recipient, "--from", base, "-o", delta)
    assert delta.stat().st_size < len(changed) / 4
    device.expect("example: ready")

    report = device.upload(delta, "--log", log)
    assert (report["outcome"], report["running"]) == ("confirmed", build.later)
    assert f"running {build.later} on trial" in device.log
    assert "changed: ready" in device.log

    status = ["fleet", "status", registry, "--release", release, "--log", log, "--json"]
    (told,) = json.loads(run_tool("sign-update", *status))["devices"]
    assert (told["state"], told["evidence"]) == ("confirmed", "proved")


def test_a_delta_over_smp_is_tried_and_reverted(build, swapping, device, changed, tmp_path):
    if "test" not in device.buttons:
        pytest.skip("the example's self-test needs a second button")
    delta = build.sign_delta(tmp_path / "delta.bin", build.later, changed)
    device.expect("example: ready")
    before = device.read("primary")[: len(changed)]

    assert device.upload(delta, "--no-reset")["outcome"] == "pending"
    device.power_cycle(holding="test")
    device.expect(f"example: running {build.later} on trial", step=0.01)
    device.expect(f"example: update {build.later} was reverted: not-confirmed")
    assert device.read("primary").startswith(before)


def test_a_compressed_image_installs_and_spoils_a_deltas_base(build, device, changed, tmp_path):
    device.store(build.sign(tmp_path / "small.bin", build.later, changed, options=["--compress"]))
    device.expect("changed: ready", 60)

    device.store(build.sign_delta(tmp_path / "delta.bin", build.latest, build.application))
    device.power_cycle()
    assert "decapsulated" not in device.expect(f"etsboot: refused {build.latest}: wrong-base")
