"""`sign-update simulate`, and the demo that is built on it."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from etslab import demo
from etslab.build import build
from sign_update.cli import main
from sign_update.image.memory import Memory, load_memory, save_hex


@pytest.fixture
def simulate(nrf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_hex("flash.hex", nrf.image())
    (tmp_path / "update.bin").write_bytes(nrf.release("1.2.3+4"))
    return lambda line, board="nrf52840dk": CliRunner().invoke(
        main, ["simulate", "--board", board, *line.split()], catch_exceptions=False
    )


def report(result):
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_a_trial_is_cut_resumed_and_then_confirmed_or_reverted(simulate, tmp_path):
    cut = report(simulate("flash.hex --upload update.bin --cut-at 3000 --save cut.hex --json"))
    assert (cut["outcome"], cut["version"], cut["flash_ops"]) == ("power-cut", None, 3000)
    assert (tmp_path / "cut.hex").stat().st_mode & 0o777 == 0o600

    trial = report(simulate("cut.hex --save trial.hex --json"))
    expected = {"outcome": "booted", "version": "1.2.3+4", "action": "installed", "error": None}
    assert trial.items() >= expected.items()
    assert min(trial["key_reads"], trial["flash_ops"], trial["instructions"]) > 1000

    assert report(simulate("trial.hex --confirm --json"))["version"] == "1.2.3+4"
    reverted = report(simulate("trial.hex --json"))
    assert reverted.items() >= (expected | {"version": "1.0.0+0", "action": "reverted"}).items()


def test_a_permanent_update_in_hex_form_and_a_cut_that_never_comes(simulate, tmp_path):
    save_hex("update.hex", Memory([(0x3A000, (tmp_path / "update.bin").read_bytes())]))
    simulate("flash.hex --upload update.hex --permanent --cut-at 999999 --save flash.hex")
    assert report(simulate("flash.hex --json"))["version"] == "1.2.3+4"


def test_saving_keeps_every_byte_and_the_uicr(simulate):
    assert "booted 1.0.0+0" in simulate("flash.hex --save out.hex").output
    before, after = load_memory("flash.hex"), load_memory("out.hex")
    assert after.read(0, 1 << 20) == before.read(0, 1 << 20)
    assert after.read(0x10001210, 4) == b"\x00\x00\xff\xff"


def test_a_plain_boot_on_another_map_draws_a_warning(simulate):
    result = simulate("flash.hex --json", "nrf52840dk-compact")
    assert report(result)["outcome"] == "booted"
    assert "built for nrf52840dk," in result.stderr


def test_a_broken_bootloader_is_reported_as_a_crash(simulate):
    image = load_memory("flash.hex")
    image.write(int.from_bytes(image.read(4, 4), "little") - 1, b"\x00\xde")  # udf
    save_hex("flash.hex", image)
    crash = report(simulate("flash.hex --json"))
    assert (crash["outcome"], crash["instructions"]) == ("crashed", 0)
    assert "the bootloader faulted" in crash["detail"]


@pytest.mark.parametrize(
    ("line", "board", "status", "message"),
    [
        ("flash.hex --permanent", "nrf52840dk", 2, "needs --upload"),
        ("flash.hex --cut-at 0", "nrf52840dk", 2, "--cut-at"),
        ("flash.hex", "nrf52", 1, "choose from nrf52840dk"),
        ("flash.hex", "stm32f4_disco", 1, "another board"),
        ("flash.hex --upload update.bin", "nrf52840dk-compact", 1, "built for nrf52840dk,"),
        ("flash.hex --confirm", "nrf52840dk-dual", 1, "built for nrf52840dk,"),
        ("missing.hex", "nrf52840dk", 1, "missing.hex"),
        ("update.bin", "nrf52840dk", 1, "no addresses"),
        ("slot.hex", "nrf52840dk", 1, "no bootloader"),
        ("flash.hex --upload huge.bin", "nrf52840dk", 1, "does not fit"),
        ("flash.hex --upload flash.hex", "nrf52840dk", 1, "has gaps"),
    ],
)
def test_bad_input_gets_a_message_and_no_output(simulate, tmp_path, line, board, status, message):
    (tmp_path / "huge.bin").write_bytes(bytes(380 * 1024))
    save_hex("slot.hex", Memory([(0x3A000, b"firmware")]))
    result = simulate(f"{line} --save out.hex", board)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
    assert not (tmp_path / "out.hex").exists()


def test_the_demo_shows_every_step():
    firmware = build(".", "cortex-m4", board=demo.BOARD)
    command = [sys.executable, "-m", "etslab.demo", "--firmware", firmware]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    steps = ["keygen", "running 1.0.0", "refused 2.0.0", "verified 2.0.0", "decapsulated\n"]
    steps += ["installed 2.0.0", "running 2.0.0", "etsboot: confirmed 2.0.0"]
    steps += ["% of the image's", "installed 3.0.0", "example: this line is new"]
    places = [output.index(step) for step in steps]
    assert places == sorted(places)
