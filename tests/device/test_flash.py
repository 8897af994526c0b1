"""`sign-update flash`, through pyOCD and its flash algorithms, on simulated chips."""

import json
import random
import threading
import zlib
from contextlib import contextmanager

import pytest
from click.testing import CliRunner
from pyocd.coresight.coresight_target import CoreSightTarget
from pyocd.probe import aggregator
from pyocd.probe.jlink_probe import JLinkProbe
from pyocd.target.builtin import target_STM32F412xx

from etslab.build import build
from sign_update.cli import main
from sign_update.flashing import made_key, nrf52840
from sign_update.fleet.registry import open_registry
from sign_update.image.memory import Memory, save_hex
from sign_update.layout.board import load_board
from sign_update.progress import Progress
from support.debug_chips import Nrf52840, Stm32f407
from support.debug_probe import ProbeDriver, SimulatedProbe
from support.emulated import BuiltProduct, EmulatedDevice
from support.own_key import image_of, key_in
from support.transcript import error_of, output_of

NRF, STM = load_board("nrf52840dk"), load_board("stm32f4_disco")
APPROTECT, DEBUGCTRL, CUSTOMER = Nrf52840.APPROTECT, Nrf52840.DEBUGCTRL, 0x1000_1080
KEY = random.Random("key").randbytes(700)


def nrf(hardened=False):
    key = NRF.areas["key"]
    return Nrf52840(hardened, guarded=range(key.address, key.end))


def image(board, kid=b"A" * 32, words=()):
    """As much of a provisioned image as `flash` looks at. The key's page is written last."""
    at = {name: area.address for name, area in board.areas.items()}
    return Memory(
        [
            (at["bootloader"], random.Random("code").randbytes(5001)),
            (at["identity"], b"ETSI" + bytes(36) + kid),
            (at["key"], KEY),
            *((address, value.to_bytes(4, "little")) for address, value in words),
        ]
    )


def holds(chip, memory):
    return chip.flash.data == memory.read(chip.flash.span.start, len(chip.flash.span))


def is_blank(chip):
    return holds(chip, Memory())


@pytest.fixture
def probes(monkeypatch, tmp_path):
    """The probes that pyOCD finds. Its USB drivers are never asked."""
    connected = []
    monkeypatch.setattr(aggregator, "PROBE_CLASSES", {"simulated": ProbeDriver(connected)})
    # pyOCD parses 2 MB of register descriptions in each session, for debuggers to show.
    monkeypatch.setattr(CoreSightTarget, "load_svd", lambda self: None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyocd.yaml").write_text("reset.post_delay: 0\nauto_unlock: true\n")
    return connected


@pytest.fixture
def flash(probes):
    def run(chip, board, memory, *flags, quiet=True):
        if chip:
            probes[:] = [SimulatedProbe(chip, "1001")]
        save_hex("device.hex", memory)
        name = getattr(board, "name", board)
        flags += ("-q",) * quiet
        return CliRunner().invoke(main, ["flash", "--board", str(name), *flags, "device.hex"])

    return run


@pytest.fixture(params=["nrf52840", "stm32f407"])
def target(request):
    return (nrf(), NRF) if request.param == "nrf52840" else (Stm32f407(), STM)


def test_the_chip_holds_the_image_and_nothing_else(flash, probes, target):
    chip, board = target
    chip.flash.program(board.areas["state"].end - 4, 4, 0x1234)
    result = flash(chip, board, image(board), "--speed", "4000", quiet=False)
    assert result.exit_code == 0, result.output
    assert holds(chip, image(board))
    assert chip.algorithm_calls >= 4
    assert chip.booted
    assert not chip.halted
    assert "debug port is OPEN" in result.stdout
    assert result.stderr.splitlines() == ["Erasing the chip", "Writing", "Reading back"]
    assert (probes[0].frequency, probes[0].is_open) == (4_000_000, False)


def test_a_provisioned_image_boots_from_what_was_flashed(probes, target):
    chip, board = target
    firmware = build(".", "cortex-m4", board=board.name)
    probes.append(SimulatedProbe(chip, "1001"))

    def run(line, *paths):
        return output_of(CliRunner().invoke(main, [*line.split(), *map(str, paths)]))

    ids, on_board = "--vid example.com --cid sensor", f"--board {board.name}"
    run("keygen -k signer.pem -t ml-dsa-65")
    run("getpub -k signer.pem -o signer.pub")
    run(f"sign -k signer.pem -v 1.0.0 {ids} -H 0x200 --pad-header", firmware / "example.bin", "app")
    run(
        f"provision {on_board} --trust signer.pub --new-key device.pub {ids} --image app "
        "-o device.hex --bootloader",
        firmware / "bootloader.hex",
    )
    run(f"flash {on_board} --lock-debug device.hex")
    save_hex("chip.hex", Memory([(board.flash.start, chip.flash.data)]))
    assert json.loads(run(f"simulate {on_board} --json chip.hex"))["outcome"] == "booted"


def test_the_key_does_not_stay_in_ram(flash, target):
    chip, board = target
    assert flash(chip, board, image(board)).exit_code == 0
    assert KEY[:16] not in chip.read_ram()
    assert KEY[-16:] not in chip.read_ram()
    assert zlib.crc32(KEY.ljust(4096, b"\xff")).to_bytes(4, "little") not in chip.read_ram()
    # The control: a page that is not the key's does stay.
    other = image(board)
    other.add(board.areas["primary"].address, KEY)
    assert flash(chip, board, other).exit_code == 0
    assert KEY[64:] in chip.read_ram()  # the CRCs have passed through its start


@pytest.mark.parametrize(("hardened", "word"), [(False, 0xFFFF_FFFF), (True, 0xFFFF_FF5A)])
def test_an_nrf52840_stays_open_with_its_flash_patch_unit_off(flash, hardened, word):
    chip = nrf(hardened)
    assert chip.flash_patch_on
    result = flash(chip, NRF, image(NRF, words=[(CUSTOMER, 0xC0FFEE)]), "--erase")
    assert "flash patch unit is off" in result.stdout, result.output
    chip.power_cycle()
    assert chip.debug_open
    assert not chip.flash_patch_on
    assert not chip.trace_on
    assert [chip.uicr.word(at) for at in (APPROTECT, DEBUGCTRL, CUSTOMER)] == [
        word,
        0xFFFF_0000,
        0xC0FFEE,
    ]
    # Its bootloader now guards the key area, which must not stop a second run.
    assert flash(chip, NRF, image(NRF)).exit_code == 0
    assert chip.uicr.word(CUSTOMER) == 0xFFFF_FFFF


def test_an_image_that_left_trace_on_is_flashed_with_it_off_and_a_live_reset_button(flash):
    chip = nrf()
    assert (chip.trace_on, chip.reset_pin) == (True, None)
    assert flash(chip, NRF, image(NRF, words=[(DEBUGCTRL, 0xFFFF_00FF)])).exit_code == 0
    assert (chip.trace_on, chip.reset_pin) == (False, 18)
    disconnected = [(address, 0xFFFF_FFFF) for address in Nrf52840.PSELRESET]
    assert flash(chip, NRF, image(NRF, words=disconnected)).exit_code == 0
    assert chip.reset_pin is None


def behind_a_slow_probe(probes, chip):
    """2 kB a second, and a watchdog of one second that counts even while the core is halted."""
    chip.watchdog, chip.watchdog_channels = 1.0, 0b1000_0101
    probes[:] = [SimulatedProbe(chip, "1001")]
    probes[0].seconds_a_word = 4 / 2000
    return chip


def test_a_running_watchdog_is_fed_and_little_crosses_a_slow_probe(flash, probes, target):
    chip, board = target
    behind_a_slow_probe(probes, chip)
    result = flash(None, board, image(board), "--lock-debug")
    assert result.exit_code == 0, result.output
    assert holds(chip, image(board))
    assert chip.watchdog_resets == 0
    assert chip.seconds < 30  # reading the flash over this wire would take 524


def test_the_control_without_feeding_the_watchdog_resets_the_chip(flash, probes, monkeypatch):
    chip = behind_a_slow_probe(probes, nrf())
    monkeypatch.setattr(nrf52840.Nrf52840, "feed_watchdog", lambda self: None)
    flash(None, NRF, image(NRF))
    assert chip.watchdog_resets == 1


def test_a_chip_for_which_pyocd_has_no_crc_is_read_over_the_wire(flash, probes, monkeypatch):
    monkeypatch.setitem(target_STM32F412xx.FLASH_ALGO, "analyzer_supported", False)
    chip = behind_a_slow_probe(probes, Stm32f407())
    chip.flash.stuck[len(STM.flash) - 1] = 0xFE
    assert "read-back failed at 0x080fffff" in error_of(flash(None, STM, image(STM)))
    assert (chip.seconds > 524, chip.watchdog_resets) == (True, 0)


def test_ram_that_the_old_firmware_powered_down_is_powered(flash):
    chip = nrf()
    chip.ram_blocks_off = set(range(1, 9))
    assert flash(chip, NRF, image(NRF)).exit_code == 0
    assert holds(chip, image(NRF))


@pytest.mark.parametrize("wired", [True, False])
def test_a_sleeping_stm32_is_reached_under_reset(flash, probes, wired):
    chip = Stm32f407()
    chip.asleep = True
    probes.append(SimulatedProbe(chip, "1001"))
    probes[0].reset_is_wired = wired
    result = flash(None, STM, image(STM))
    if wired:
        assert holds(chip, image(STM)), result.output
    else:
        assert "with the reset line if the chip sleeps" in error_of(result)
    assert not chip.held_in_reset


def test_an_stm32_is_erased_once_under_a_moving_bar(flash, monkeypatch):
    chip, moved, seen = Stm32f407(), threading.Event(), []

    @contextmanager
    def bar(self, label, total):
        yield lambda done: label == "Erasing the chip" and done < total and moved.set()

    monkeypatch.setattr(Progress, "bar", bar)
    chip.flash.erase = lambda: seen.append(moved.wait(60))
    assert flash(chip, STM, image(STM)).exit_code == 0
    assert (chip.mass_erases, seen) == (1, [True])


def test_a_j_link_without_seggers_library_is_explained(flash, monkeypatch):
    def no_library(**_):
        raise TypeError  # as pylink does

    monkeypatch.setattr("pylink.JLink", no_library)
    monkeypatch.setattr(aggregator, "PROBE_CLASSES", {"jlink": JLinkProbe})
    assert "SEGGER's J-Link Software" in error_of(flash(None, NRF, image(NRF)))


def test_breakpoints_can_be_kept_for_development(flash):
    chip = nrf()
    provisioned = image(NRF, words=NRF.option_words.items())
    result = flash(chip, NRF, provisioned, "--allow-breakpoints")
    assert "do not ship" in result.stdout
    assert chip.trace_on
    assert chip.flash_patch_on
    assert flash(chip, NRF, provisioned, "--allow-breakpoints", "--lock-debug").exit_code == 2


@pytest.mark.parametrize("hardened", [False, True])
def test_a_locked_nrf52840_opens_only_with_erase(flash, hardened):
    chip = nrf(hardened)
    result = flash(chip, NRF, image(NRF), "--erase", "--lock-debug")
    assert "cycle the power" in result.stdout, result.output
    chip.power_cycle()
    assert (chip.debug_open, chip.uicr.word(APPROTECT)) == (False, 0xFFFF_FF00)

    other = image(NRF, kid=b"B" * 32)
    assert "debug port is locked" in error_of(flash(chip, NRF, other))
    assert holds(chip, image(NRF))
    assert flash(chip, NRF, other, "--erase").exit_code == 0
    chip.power_cycle()
    assert chip.debug_open
    assert holds(chip, other)


def test_a_hardened_nrf52840_can_be_redone_before_its_lock_takes_hold(flash):
    chip = nrf(hardened=True)
    for _ in range(2):
        assert flash(chip, NRF, image(NRF), "--erase", "--lock-debug").exit_code == 0


def test_an_image_cannot_lock_the_port_by_itself(flash):
    chip = nrf()
    locking = image(NRF, words=NRF.lock_debug_words.items())
    assert "add --lock-debug" in error_of(flash(chip, NRF, locking))
    assert is_blank(chip)
    assert flash(chip, NRF, locking, "--lock-debug").exit_code == 0
    assert not chip.debug_open


def test_a_locked_stm32_opens_only_with_erase_and_keeps_its_other_options(flash):
    brown_out_at_level_3 = Stm32f407.NEW & ~0xC
    chip = Stm32f407(brown_out_at_level_3)
    assert flash(chip, STM, image(STM), "--lock-debug").exit_code == 0
    assert chip.options == brown_out_at_level_3 & ~0xFF00 | 0x5500
    chip.power_cycle()
    assert "debug port is locked" in error_of(flash(chip, STM, image(STM)))
    assert holds(chip, image(STM))
    assert flash(chip, STM, image(STM, kid=b"B" * 32), "--erase").exit_code == 0
    assert chip.options == brown_out_at_level_3
    assert holds(chip, image(STM, kid=b"B" * 32))


def test_an_stm32_that_opens_only_at_power_up(flash):
    chip = Stm32f407(0x0FFF_55EC, opens_at_power_up=True)
    assert "cycle its power" in error_of(flash(chip, STM, image(STM), "--erase"))
    chip.power_cycle()
    assert flash(chip, STM, image(STM)).exit_code == 0


def test_an_stm32s_write_protection_is_lifted(flash):
    chip = Stm32f407(0x0FE0_AAEC)
    assert flash(chip, STM, image(STM)).exit_code == 0
    assert chip.options == Stm32f407.NEW


def test_option_bytes_that_fail_are_not_called_locked(flash):
    chip = Stm32f407()
    chip.options_fail = True
    line = error_of(flash(chip, STM, image(STM), "--lock-debug"))
    assert "option bytes were not written" in line
    assert is_blank(chip)


@pytest.mark.parametrize(("area", "byte"), [("key", 0xFF), ("secondary", 0xFE)])
def test_a_failed_read_back_names_the_place_and_locks_nothing(flash, target, area, byte):
    chip, board = target
    address = board.areas[area].address + 5
    chip.flash.stuck[address - board.flash.start] = byte
    assert error_of(flash(chip, board, image(board), "--lock-debug")) == (
        f"Error: read-back failed at {address:#010x}, in the {area} area; the chip was erased again"
    )
    assert KEY[8:] not in chip.flash.data
    chip.power_cycle()
    assert chip.debug_open
    assert getattr(chip, "level", 0) == 0


@pytest.mark.parametrize("address", [DEBUGCTRL + 1, APPROTECT])
def test_a_failed_read_back_of_the_uicr(flash, address):
    chip = nrf()
    chip.uicr.stuck[address - chip.uicr.span.start] = 0xFF
    line = error_of(flash(chip, NRF, image(NRF), "--lock-debug"))
    assert f"read-back failed at {address & ~3:#010x}, in the UICR" in line
    assert is_blank(chip)


def test_a_probe_that_is_unplugged_half_way(flash, probes):
    chip = nrf()
    probes.append(SimulatedProbe(chip, "1001"))
    probes[0].unplugged = lambda: KEY in chip.flash.data
    line = error_of(flash(None, NRF, image(NRF)))
    assert "unplugged; the chip may hold the device key" in line


def test_another_devices_key_is_not_overwritten_unasked(flash, target):
    chip, board = target
    assert flash(chip, board, image(board)).exit_code == 0
    other = image(board, kid=b"B" * 32)
    assert "another device key (kid 4141414141414141)" in error_of(flash(chip, board, other))
    assert holds(chip, image(board))
    assert chip.booted
    assert flash(chip, board, other, "--erase").exit_code == 0
    assert holds(chip, other)


def test_a_chip_of_another_kind_is_left_alone(flash):
    smaller = nrf()
    smaller.ficr[0x1000_0100] = 0x52832
    for chip, board, cause in [
        (smaller, NRF, "not an nRF52840"),
        (nrf(), STM, "not an STM32F4"),
        (Stm32f407(), NRF, "not the one expected"),
    ]:
        chip.flash.data[:4] = b"mine"
        assert cause in error_of(flash(chip, board, image(board), "--erase"))
        assert chip.flash.data[:4] == b"mine"


def test_an_stm32_at_level_2_cannot_be_reached(flash):
    chip = Stm32f407(0x0FFF_CCEC)
    assert "cannot reach the chip" in error_of(flash(chip, STM, image(STM), "--erase"))
    assert not chip.held_in_reset


def test_choosing_a_probe(flash, probes):
    assert "no debug probe is connected" in error_of(flash(None, NRF, image(NRF)))
    probes += [SimulatedProbe(nrf(), "1001"), SimulatedProbe(nrf(), "2002")]
    assert "--probe: 1001 (etsboot simulated probe), 2002" in error_of(flash(None, NRF, image(NRF)))
    assert "has the id '3003'" in error_of(flash(None, NRF, image(NRF), "--probe", "3003"))
    assert flash(None, NRF, image(NRF), "--probe", "2002").exit_code == 0
    assert [is_blank(probe.chip) for probe in probes] == [True, False]


@pytest.mark.parametrize(
    ("memory", "cause"),
    [
        (image(STM), "data at 0x08000000, outside the flash of nrf52840dk"),
        (image(NRF, words=[(0xF_FFFE, 0)]), "data at 0x00100000, outside"),
        (image(NRF, words=[(0x2000_0000, 0)]), "data at 0x20000000, outside"),
        (Memory([(0, b"only a bootloader")]), "sign-update provision"),
        (Memory(image(NRF).segments[1:]), "sign-update provision"),
    ],
)
def test_a_wrong_file_is_refused_before_any_probe_is_sought(flash, memory, cause):
    assert cause in error_of(flash(None, NRF, memory))


@pytest.mark.parametrize(
    ("probe_table", "flags", "cause"),
    [
        ('target = "stm32f412xg"', (), None),
        ('target = "stm32f412xg"', ("--lock-debug",), "needs probe.protection"),
        ('target = "stm32f412xe"', (), "has no flash at 0x08080000"),
        ('target = "stm32f412xg"\nprotection = "other"', (), "must be nrf52840 or stm32f4"),
        ('target = "no-such-chip"', (), "not recognized"),
        ("", (), "needs probe.target"),
    ],
)
def test_a_board_of_the_users_own(flash, tmp_path, probe_table, flags, cause):
    description = (STM.folder / "board.toml").read_text().partition("[probe]")[0]
    (tmp_path / "board.toml").write_text(f"{description}[probe]\n{probe_table}\n")
    chip = Stm32f407()
    result = flash(chip, str(tmp_path), image(STM), *flags)
    if cause:
        assert cause in error_of(result)
    assert holds(chip, Memory() if cause else image(STM))


@pytest.fixture
def own_key(target, monkeypatch):
    """A chip whose first start runs the real bootloader, in the emulator, and an image for it."""
    chip, board = target
    pretend = chip.run_firmware

    def run_firmware():
        pretend()
        flash = Memory([(board.flash.start, bytes(chip.flash.data))])
        if chip.booted and not key_held(chip, board):
            device = EmulatedDevice(board, flash, counting=False, seed=random.getrandbits(32))
            device.machine.entropy = chip.entropy
            device.boot()
            chip.flash.data[:] = device.machine.flash.read(board.flash.start, len(board.flash))

    chip.run_firmware, chip.entropy = run_firmware, None
    monkeypatch.setattr(made_key, "_POLL_SECONDS", 0.01)
    return chip, board, image_of(BuiltProduct(board.name))


def key_held(chip, board):
    start = board.areas["identity"].address - board.flash.start
    return key_in(bytes(chip.flash.data[start : start + board.areas["identity"].size]))


def test_the_key_that_the_device_makes_is_enrolled_before_the_lock(flash, own_key):
    chip, board, memory = own_key
    enrol = ("--enrol", "devices.db", "--serial", "SN 1")
    assert "Enrolled 'SN 1'" in output_of(flash(chip, board, memory, *enrol, "--lock-debug"))
    with open_registry("devices.db") as registry:
        assert registry.find("SN 1").key == key_held(chip, board)
    assert "--re-enrol" in error_of(flash(chip, board, memory, *enrol, "--erase"))
    assert not is_blank(chip)


@pytest.mark.parametrize("target", ["nrf52840"], indirect=True)
def test_a_key_that_the_chip_has_made_is_protected(flash, own_key):
    chip, board, memory = own_key
    output_of(flash(chip, board, memory))
    assert key_held(chip, board).kid.hex()[:16] in error_of(flash(chip, board, memory))


@pytest.mark.parametrize("target", ["nrf52840"], indirect=True)
def test_a_chip_that_makes_no_key_is_erased_and_not_enrolled(flash, own_key, monkeypatch, tmp_path):
    chip, board, memory = own_key
    chip.entropy = bytes
    monkeypatch.setattr(made_key, "_PATIENCE_SECONDS", 0.01)
    error = error_of(flash(chip, board, memory, "--enrol", "devices.db", "--serial", "1"))
    assert "made no key" in error
    assert is_blank(chip)
    assert not (tmp_path / "devices.db").exists()


def test_enrolling_needs_an_image_without_a_key(flash):
    memory = BuiltProduct("nrf52840dk").image()
    error = error_of(flash(nrf(), NRF, memory, "--enrol", "devices.db", "--serial", "1"))
    assert "provision --key-on-device" in error
