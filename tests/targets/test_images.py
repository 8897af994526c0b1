"""Two images on the emulated nRF52840, as one set."""

import json
import random

import pytest
from click.testing import CliRunner

from sign_update.cli import main
from sign_update.image.memory import save_hex
from sign_update.sim import application
from sign_update.sim.log import Fate
from support.emulated import BuiltProduct, EmulatedDevice

BOARD = "nrf52840dk-dual"
MODEM = random.Random("modem").randbytes(9000)
NEXT_MODEM = MODEM[:4000] + b"a new band" + MODEM[4000:]


@pytest.fixture(scope="module")
def product():
    return BuiltProduct(BOARD)


@pytest.fixture(scope="module")
def factory(product):
    images = [product.package("1.0.0"), product.package("5.0.0", MODEM, target=1)]
    return product.image(factory=images)


@pytest.fixture
def device(product, factory):
    return EmulatedDevice(product.board, factory, counting=False)


@pytest.fixture(scope="module")
def next_example(product):
    return (product.folder / "example-next.bin").read_bytes()


@pytest.fixture(scope="module")
def deltas(product, next_example):
    needs = {1: "6.0.0"}
    return [
        product.release("2.0.0", next_example, delta_from=product.example, dependencies=needs),
        product.release("6.0.0", NEXT_MODEM, delta_from=MODEM, target=1, dependencies={0: "2.0.0"}),
    ]


def holds(device, example, modem):
    return device.runs(example) and device.area("primary1")[0x200:].startswith(modem)


def test_a_set_of_deltas_is_installed_and_reverted_as_one(product, device, deltas, next_example):
    report = device.boot(upload=deltas)
    assert report.targets == {"0": Fate("installed", "2.0.0+0"), "1": Fate("installed", "6.0.0+0")}
    assert holds(device, next_example, NEXT_MODEM)

    report = device.boot(run=True)
    assert (report.version, report.action, report.error) == ("1.0.0+0", "reverted", None)
    assert "example: last update of image 1: reverted 6.0.0+0: not-confirmed" in report.log
    assert holds(device, product.example, MODEM)


def test_the_application_confirms_both_and_each_floor_rises(product, device, deltas, next_example):
    assert "example: confirmed" in device.boot(upload=deltas, run=True).log
    assert device.boot().version == "2.0.0+0"
    assert holds(device, next_example, NEXT_MODEM)
    report = device.boot(upload=product.release("5.5.0", MODEM, target=1))
    assert report.targets == {"1": Fate("refused", "5.5.0+0", "rollback")}
    assert device.boot(upload=product.release("2.1.0")).action == "installed"  # below 6.0.0


def test_an_unmet_dependency_refuses_the_set_with_no_key_read(product, device):
    wanting = product.release("2.0.0", dependencies={1: "7.0.0"})
    report = device.boot(upload=[wanting, product.release("6.0.0", NEXT_MODEM, target=1)])
    assert (report.action, report.error, report.key_reads) == ("refused", "unmet-dependency", 0)
    assert report.targets["1"] == Fate("refused", "6.0.0+0", "other-image-failed")
    assert holds(device, product.example, MODEM)


@pytest.mark.parametrize(("target", "slot"), [(0, 1), (1, 0), (2, 1), ("bootloader", 1)])
def test_an_image_for_another_target_is_refused_with_no_key_read(product, device, target, slot):
    package = product.release("9.0.0", MODEM, target=target)
    application.upload(product.board, device.machine.flash, package, image=slot)
    report = device.boot()
    assert report.targets == {str(slot): Fate("refused", "9.0.0+0", "wrong-target")}
    assert (report.version, report.key_reads) == ("1.0.0+0", 0)


@pytest.mark.parametrize("name", ["state", "state1", "primary1"])
def test_the_application_can_erase_a_slot_but_no_state_area(product, name):
    page = product.board.areas[name].end - 4096
    source = (
        f"ldr r0, =0x4001e504\n movs r1, #2\n str r1, [r0]\n ldr r1, ={page}\n str r1, [r0, #4]"
    )
    report = product.device(product.assemble(source)).boot(run=True)
    assert ("locked flash" in report.detail) == name.startswith("state")


def test_simulate_sends_each_upload_to_its_slot(factory, deltas, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_hex("flash.hex", factory)
    for name, package in zip(("app.bin", "modem.bin"), deltas, strict=True):
        (tmp_path / name).write_bytes(package)

    def simulate(line):
        arguments = ["simulate", "--board", BOARD, *line.split()]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    shown = simulate("flash.hex --upload modem.bin --upload app.bin --save trial.hex").output
    assert "image 0:      installed 2.0.0+0\nimage 1:      installed 6.0.0+0\n" in shown
    report = json.loads(simulate("trial.hex --confirm --json").stdout)
    assert (report["version"], report["action"]) == ("2.0.0+0", "none")

    assert "wrong-target" in simulate("flash.hex --upload modem.bin --to-image 0").output
    for line, message in [
        ("--upload app.bin --upload app.bin", "as an earlier upload does"),
        ("--upload app.bin --to-image 2", "has no image 2"),
        ("--to-image 1", "needs exactly one --upload"),
    ]:
        result = simulate(f"flash.hex {line}")
        assert result.exit_code
        assert message in result.output
