"""The emulated nRF52840 replaces its bootloader, or takes the new one back."""

import copy
import json
import struct

import pytest
from click.testing import CliRunner

from etslab.cortex_m import Symbols
from sign_update import api
from sign_update.cli import main
from sign_update.errors import SignUpdateError
from sign_update.image.memory import save_hex
from sign_update.sim import application
from sign_update.sim.log import Fate
from sign_update.sim.session import power_up
from sign_update.sim.stop import Halt, Stop
from support.emulated import BuiltProduct, EmulatedDevice

BOARD = "nrf52840dk-compact"
AREA = api.load_board(BOARD).replaceable
NVMC_CONFIG, NVMC_ERASEPAGE, ACL = 0x4001E504, 0x4001E508, 0x4001E800
WDT_START, WDT_CRV = 0x4001_0000, 0x4001_0504


@pytest.fixture(scope="module")
def product():
    return BuiltProduct(BOARD)


@pytest.fixture(scope="module")
def old(product):
    return (product.folder / "bootloader-update.bin").read_bytes()


@pytest.fixture(scope="module")
def new():
    options = {"signature": "ml-dsa-65,falcon-1024", "optimize": "size", "version": "2.0.0"}
    built = BuiltProduct(BOARD, **options)
    return (built.folder / "bootloader-update.bin").read_bytes()


def release(product, body, version="2.0.0", **keywords):
    """Unchecked by the tool, since judging it is the device's part here."""
    return product.release(version, body, target="bootloader", **keywords)


def signed_by(product, *signers):
    other = copy.copy(product)
    other.signers = signers
    return other


def bootloader_of(device, size):
    return device.machine.flash.read(AREA.address, size)


def patched(body, offset, data):
    return body[:offset] + data + body[offset + len(data) :]


def store(address, value):
    return f"ldr r0, ={address}\n ldr r1, ={value}\n str r1, [r0]\n"


@pytest.fixture(scope="module")
def updated(product, new):
    """The flash before and after a self-update, and its report. The floor is at 1.5.0."""
    device = product.device(factory=product.package("1.5.0", encrypted=False))
    before = device.machine.image()
    report = device.boot(upload=release(product, new), run=True)
    return before, device.machine.image(), report


def test_a_bootloader_is_replaced_and_the_application_and_its_floor_stay(product, new, updated):
    before, after, report = updated
    assert (report.outcome, report.version, report.action) == ("booted", "1.5.0+0", "installed")
    assert report.targets == {"bootloader": Fate("installed", "2.0.0+0")}
    assert "example: bootloader 2.0.0+0, last update: installed 2.0.0+0" in report.log
    assert "example: last update: none" in report.log

    assert after.read(AREA.address, AREA.size) == new.ljust(AREA.size, b"\xff")
    assert after.read(0, AREA.address) == before.read(0, AREA.address)
    for name in ("identity", "key", "primary"):
        area = product.board.areas[name]
        assert after.read(area.address, area.size) == before.read(area.address, area.size), name

    device = EmulatedDevice(product.board, after, counting=False)
    assert device.boot().flash_ops == 0
    assert device.machine.chip.watchdog_period is None
    assert device.boot(upload=product.release("1.4.0")).error == "rollback"
    assert device.boot(upload=product.release("1.6.0")).action == "installed"


def test_the_bootloader_has_a_floor_of_its_own(product, old, new, updated):
    device = EmulatedDevice(product.board, updated[1], counting=False)
    for body, version in [(new, "1.9.0"), (old, "3.0.0")]:  # an older release, and an older build
        report = device.boot(upload=release(product, body, version))
        assert (report.action, report.error) == ("refused", "rollback")
    assert bootloader_of(device, len(new)) == new


def test_a_device_moves_from_ml_dsa_to_falcon_with_no_probe(product, updated):
    falcon = api.generate_key("falcon-1024")
    adding = product.release("1.6.0", add_trust=[falcon.public])
    before = EmulatedDevice(product.board, updated[0], counting=False)
    assert before.boot(upload=adding).error == "cannot-add-anchor"

    device = EmulatedDevice(product.board, updated[1], counting=False)
    assert device.boot(upload=adding, permanent=True).action == "installed"
    by_falcon = signed_by(product, falcon)
    assert device.boot(upload=by_falcon.release("1.7.0"), permanent=True).action == "installed"

    # The root cannot be revoked, but a bootloader without its algorithm ignores it.
    built = BuiltProduct(BOARD, signature="falcon-1024", optimize="size", version="3.0.0")
    falcon_only = (built.folder / "bootloader-update.bin").read_bytes()
    report = device.boot(upload=release(product, falcon_only, "3.0.0"))
    assert (report.action, report.error) == ("reverted", "untrusted-signer")
    both = signed_by(product, *product.signers, falcon)
    assert device.boot(upload=release(both, falcon_only, "3.0.0")).action == "installed"

    report = device.boot(upload=product.release("1.8.0"))
    assert (report.error, report.version, report.key_reads) == ("untrusted-signer", "1.7.0+0", 0)
    assert device.boot(upload=by_falcon.release("1.8.0")).action == "installed"


# Thumb code for the start of a function.
UDF, SLEEP, COUNT_FOR_EVER = b"\x00\xde", b"\x30\xbf\xfd\xe7", b"\x01\x30\xfd\xe7"
RETURN_BAD_KEY = b"\x08\x20\x70\x47"


@pytest.mark.parametrize(
    ("function", "code", "error"),
    [
        ("ets_start", UDF, "bootloader-reset"),
        ("ets_boot", SLEEP, "bootloader-hung"),
        ("ets_boot", COUNT_FOR_EVER, "bootloader-hung"),
        ("ets_kem_decapsulate_masked", RETURN_BAD_KEY, "bad-device-key"),
    ],
    ids=["faults", "sleeps", "spins", "cannot-decapsulate"],
)
def test_one_that_does_not_work_is_taken_back(product, old, function, code, error):
    broken = patched(old, (product.symbols[function] & ~1) - AREA.address, code)
    device = product.device(counting=code == COUNT_FOR_EVER)
    report = device.boot(upload=release(product, broken), run=True)
    assert (report.outcome, report.action, report.error) == ("booted", "reverted", error)
    assert f"example: bootloader 0.0.0+0, last update: reverted 2.0.0+0: {error}" in report.log
    assert bootloader_of(device, len(old)) == old
    assert device.machine.chip.watchdog_period is None
    assert device.boot().action == "none"


def test_a_new_bootloader_cannot_erase_stage_0_or_the_way_back(product, old):
    device = product.device()
    machine = device.machine
    application.upload(product.board, machine.flash, release(product, old))
    assert machine.run() is Stop.RESET
    (old_copy,) = struct.unpack("<I", machine.flash.read(product.board.mailbox.address + 48, 4))
    machine.reset()
    product.pause_at(machine, "ets_boot")
    machine.chip.write(NVMC_CONFIG, 2)
    for page in (0, AREA.address, old_copy, old_copy + AREA.size - 4096):
        with pytest.raises(Halt, match="locked flash"):
            machine.chip.write(NVMC_ERASEPAGE, page)
    machine.chip.write(NVMC_ERASEPAGE, product.board.areas["storage"].address)  # the control


@pytest.mark.long
def test_a_watchdog_that_the_application_left_running_is_fed_throughout(product, old):
    changed = old + b"a change"
    one_second = store(WDT_CRV, 32767) + store(WDT_START, 1)
    machine = product.device(product.assemble(one_second), counting=True).machine
    power_up(machine, run=True)
    application.upload(product.board, machine.flash, release(product, changed))
    machine.reset()
    assert power_up(machine).action == "installed"
    assert machine.chip.watchdog_period == 1
    assert machine.chip.longest_unfed < 0.5


def changed_record(body, magic, offset, data):
    return patched(body, body.index(b"etsboot\0" + magic + b"\0") + offset, data)


UNSUITABLE = {
    "no-build-record": (b"bld", 0, b"x"),
    "no-anchors-algorithm": (b"bld", 16, struct.pack("<i", -70202)),
    "kem": (b"bld", 48, struct.pack("<i", -70003)),
    "shares": (b"bld", 52, b"\x04"),
    "mode": (b"bld", 54, b"\x01"),
    "primary-slot": (b"bld", 93, b"\xd0"),
    "mailbox": (b"map", 29, b"\xe0"),
    "no-self-update": (b"opt", 13, b"\x00"),
    "older-state": (b"ver", 22, b"\x00"),
}


@pytest.fixture(scope="module")
def unchanged(product):
    return product.image()


@pytest.mark.parametrize("case", UNSUITABLE)
def test_an_unsuitable_one_is_refused_by_name(product, old, unchanged, case):
    device = EmulatedDevice(product.board, unchanged, counting=False)
    body = changed_record(old, *UNSUITABLE[case])
    assert body != old
    report = device.boot(upload=release(product, body))
    assert report.targets == {"bootloader": Fate("refused", "2.0.0+0", "unsuitable-bootloader")}
    assert report.outcome == "booted"
    assert all(address >= AREA.end for address in device.machine.flash.erases.values())


def test_one_that_is_too_large_or_not_the_roots_is_refused_with_no_key_read(product, old):
    root = api.generate_key("ml-dsa-65")
    device = product.device(trust=[product.signers[0].public, root.public])
    large = old.ljust(AREA.size + 4, b"\0")
    for signer, body, error in [(root, large, "too-large"), (None, old, "not-signed-by-root")]:
        package = release(signed_by(product, signer) if signer else product, body)
        report = device.boot(upload=package)
        assert (report.action, report.error, report.key_reads) == ("refused", error, 0)


@pytest.mark.parametrize("page", [0, AREA.address, AREA.end - 4096, AREA.end, AREA.end + 4096])
def test_the_application_cannot_erase_stage_0_the_bootloader_or_the_mailbox(product, page):
    unlock = "".join(store(register, 0) for register in range(ACL, ACL + 64, 4))
    source = unlock + store(NVMC_CONFIG, 2) + store(NVMC_ERASEPAGE, page)
    device = product.device(product.assemble(source))
    report = device.boot(run=True)
    assert report.detail == f"the application faulted: write to locked flash at {page:#x}"
    assert not any(device.machine.chip.read(ACL + 64 + 4 * n) for n in range(16)), "regions 4 to 7"


def test_stage_0_is_small_and_has_no_key_or_signature_code(product):
    assert (product.folder / "stage0.bin").stat().st_size <= 4096
    names = " ".join(Symbols(product.folder / "stage0.elf").addresses)
    assert "sha256" in names
    assert not any(word in names for word in ("verify", "dsa", "falcon", "keccak", "kem", "key"))


def test_simulate_counts_a_cut_across_the_resets_and_then_finishes(
    product, old, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    changed = old + b"a change"
    device = product.device()
    application.upload(product.board, device.machine.flash, release(product, changed))
    save_hex("flash.hex", device.machine.image())
    assert device.machine.run() is Stop.RESET
    cut_at = device.machine.flash.operations + 1000

    def simulate(line):
        arguments = ["simulate", "--board", BOARD, "--json", *line.split()]
        return json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)

    cut = simulate(f"flash.hex --cut-at {cut_at} --save flash.hex")
    assert (cut["outcome"], cut["flash_ops"]) == ("power-cut", cut_at)
    assert int(cut["detail"].split()[-1], 16) in range(AREA.address, AREA.end)
    with pytest.raises(SignUpdateError, match="while the bootloader is being replaced"):
        application.upload(product.board, device.machine.flash, b"")
    done = simulate("flash.hex")
    assert (done["outcome"], done["version"], done["action"]) == ("booted", "1.0.0+0", "installed")
    assert done["targets"] == {
        "bootloader": {"action": "installed", "version": "2.0.0+0", "error": None}
    }
