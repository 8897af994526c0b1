"""`sign-update upload` with sets of images, and with bootloaders."""

import json

import pytest

from etslab.host_bootloader import bootloader
from etslab.host_device import KIB, Flash, HostDevice
from sign_update.package.targets import BOOTLOADER
from sign_update.status.logs import LogTotals, read_news
from support.smp_device import SET_STATE, UPLOAD, SmpDevice
from support.tool import misuse, refusal
from support.transcript import error_of, output_of


@pytest.fixture
def device(product):
    """It runs 1.0.0, and has no image 1 yet."""
    with HostDevice(product, product.factory(), Flash(images=2, bootloader=4 * KIB)) as core:
        assert core.power_on().status == "ok"
        yield SmpDevice(core)


@pytest.fixture
def signed(product, device, tmp_path):
    def sign(version, target=0, **options):
        """The package's file."""
        if target == BOOTLOADER:
            options |= {"body": bootloader(device.core.build, version), "by": [1]} | options
        path = tmp_path / f"{target}-{version}.bin"
        path.write_bytes(product.seal(product.draft(version, target=target, **options)).data)
        return path

    return sign


def test_a_set_is_sent_whole_then_tried_and_confirmed_as_one(upload, device, signed, tmp_path):
    both = signed("2.0.0", needs={1: "5.0.0"}).read_bytes(), str(signed("5.0.0", 1))
    assert [json.loads(line) for line in output_of(upload(*both, "--json")).splitlines()] == [
        {"outcome": "on-trial", "version": "2.0.0+0", "running": "2.0.0+0", "error": None},
        {"outcome": "on-trial", "version": "5.0.0+0", "running": "5.0.0+0", "error": None}
        | {"target": 1},
    ]
    writes = [command for command, _ in device.requests if command in (UPLOAD, SET_STATE)]
    assert writes.index(SET_STATE) == len(writes) - 2

    log = tmp_path / "uploads.log"
    assert output_of(upload(*both, "--confirm", "--log", str(log))).splitlines() == [
        "2.0.0+0 is installed and confirmed.",
        "5.0.0+0 (image 1) is installed and confirmed.",
    ]
    news = [news for _, news in read_news([log], LogTotals())]
    assert [(each.target, each.running, each.action, len(each.receipt)) for each in news] == [
        ("0", "2.0.0.0", "confirmed", 32),
        ("1", "5.0.0.0", "confirmed", 32),
    ]
    assert output_of(upload(*both)).count("is already running") == 2
    device.restart()
    assert [device.core.image(image) for image in (0, 1)] == ["2.0.0+0", "5.0.0+0"]


def test_a_member_that_is_running_is_left_out(upload, device, product, signed):
    result = upload(product.factory(), str(signed("5.0.0", 1)), "--confirm")
    assert output_of(result).splitlines() == [
        "1.0.0+0 is already running; nothing was sent.",
        "5.0.0+0 (image 1) is installed and confirmed.",
    ]
    assert not device.core.on_trial()


def test_each_member_of_a_refused_set_gives_its_reason(upload, signed):
    error = error_of(upload(signed("0.9.0").read_bytes(), str(signed("5.0.0", 1))))
    assert "(rollback); the device runs 1.0.0+0. 5.0.0+0 (image 1) was refused" in error
    assert "(other-image-failed); the device has none" in error


def test_a_waiting_or_tried_image_stops_another_upload(upload, device, signed):
    upload(signed("5.0.0", 1).read_bytes(), "--no-reset")
    application = signed("2.0.0").read_bytes()
    assert "5.0.0+0 (image 1) is waiting" in error_of(upload(application))
    device.restart()
    assert "5.0.0+0 (image 1) is still on trial" in error_of(upload(application))


def test_a_bootloader(upload, device, signed):
    result = upload(signed("1.0.0", BOOTLOADER).read_bytes(), quiet=False)
    assert output_of(result).strip() == "1.0.0+0 (bootloader) is installed and confirmed."
    assert "The bootloader is 0.0.0+0" in result.stderr
    assert device.core.news(BOOTLOADER).endswith("/4of4/255/1.0.0.0/confirmed/1.0.0.0/ok/none")

    error = error_of(upload(signed("2.0.0", BOOTLOADER, by=[0]).read_bytes()))
    assert "(bootloader) was refused: not-signed-by-root; the device runs 1.0.0+0" in error


@pytest.mark.parametrize(("target", "knows"), [(2, True), (1, False), (BOOTLOADER, False)])
def test_nothing_is_sent_to_a_target_that_is_not_there(upload, device, signed, target, knows):
    device.knows_targets = knows
    assert "takes no update of" in error_of(upload(signed("2.0.0", target).read_bytes()))
    assert device.count(UPLOAD) == 0


def test_recovery_takes_only_the_application(upload, device, signed):
    device.recovery = True
    assert "takes only the application" in error_of(upload(signed("5.0.0", 1).read_bytes()))


def test_sets_that_no_device_takes(signed, port):
    command = ("upload", *port.flags, signed("2.0.0"))
    assert "are both for the application" in refusal(*command, signed("3.0.0"))
    assert "a bootloader is installed alone" in refusal(*command, signed("2.0.0", BOOTLOADER))
    assert "PACKAGE" in misuse("upload", *port.flags)
