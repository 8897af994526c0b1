"""A bootloader that replaces itself, with the example in Renode.

`--new-bootloader` names the new one. Without it, the build's own is installed again.
"""

import pytest

from sign_update.areas.build_record import BuildRecord
from sign_update.image.memory import Memory
from support.zephyr import run_tool

VERSION = "200.0.0+0"
UDF = b"\x00\xde"
SLEEP_FOR_EVER = b"\x30\xbf\xfd\xe7"  # wfi, and a branch back to it


@pytest.fixture(autouse=True)
def with_stage0(build, example):
    if not build.has("SELF_UPDATE"):
        pytest.skip("built without a stage 0")


@pytest.fixture
def old(build):
    return (build.folder / "bootloader-update.bin").read_bytes()


@pytest.fixture
def new(old, pytestconfig):
    given = pytestconfig.getoption("--new-bootloader")
    return given.read_bytes() if given else old


def sign(build, folder, bootloader):
    options = ["--target", "bootloader", "--board", build.bootloader.with_suffix(".hex")]
    return build.sign(folder / "bootloader.bin", VERSION, bootloader, options=options)


def in_place(device, bootloader):
    return device.renode.read(device.build.board.replaceable.address, len(bootloader)) == bootloader


def test_it_is_replaced_over_smp_and_the_application_keeps_its_floor(
    build, device, update, new, tmp_path
):
    device.store(update)
    device.expect("example: ready")
    device.power_cycle()
    device.expect(f"etsboot: confirmed {build.later}")
    device.expect("example: ready")
    kept = ("identity", "key", "primary")
    before = [device.read(area) for area in kept]

    report = device.upload(sign(build, tmp_path, new))
    assert (report["outcome"], report["running"]) == ("confirmed", VERSION)
    assert in_place(device, new)
    assert [device.read(area) for area in kept] == before

    device.store(build.sign(tmp_path / "older.bin", build.version, build.hanging_firmware()))
    device.power_cycle()
    device.expect(f"etsboot: refused {build.version}: rollback")
    device.expect(f"example: running {build.later}\n")


def test_the_new_one_verifies_an_algorithm_that_the_old_did_not(build, device, old, new, tmp_path):
    had, has = (BuildRecord.find(Memory([(0, code)])).signatures for code in (old, new))
    gained = [each for each in has if each not in had and each.post_quantum]
    if not gained or not build.has("ADD_TRUST"):
        pytest.skip("needs added anchors, and a --new-bootloader with another algorithm")
    key, public = tmp_path / "key.pem", tmp_path / "key.pub"
    run_tool("sign-update", "keygen", "-k", key, "-t", gained[0].name)
    run_tool("sign-update", "getpub", "-k", key, "-o", public)
    adding = build.sign(tmp_path / "adding.bin", build.later, options=["--add-trust", public])
    by_new_key = build.sign(tmp_path / "last.bin", build.latest, build.hanging_firmware(), [key])

    for package, outcome in (
        (adding, f"refused {build.later}: cannot-add-anchor"),
        (sign(build, tmp_path, new), f"installed {VERSION} (bootloader)"),
        (adding, f"installed {build.later}"),
    ):
        device.store(package)
        device.power_cycle()
        device.expect(f"etsboot: {outcome}", 60)
        device.expect("example: ready")
    device.store(by_new_key)
    device.power_cycle()
    device.expect(f"etsboot: installed {build.latest}")


def test_the_application_feeds_the_new_ones_watchdog(build, device, old, new, tmp_path):
    timeout = int(build.options["SB_CONFIG_ETSBOOT_WATCHDOG_MS"]) / 1000
    if not timeout or new == old:
        pytest.skip("needs a watchdog, and a --new-bootloader, which may have a shorter timeout")
    device.store(sign(build, tmp_path, new))
    device.expect(f"etsboot: installed {VERSION} (bootloader)", 60)
    device.expect("example: ready")
    device.power_cycle()  # the old one's watchdog outlives a soft reset
    device.expect("example: ready")

    boots = device.log.count("etsboot: booting")
    device.renode.run_for(timeout)
    assert device.log.count("etsboot: booting") == boots


@pytest.mark.parametrize("code", [UDF, SLEEP_FOR_EVER], ids=["faults", "hangs"])
def test_a_broken_one_is_taken_back(build, device, old, code, tmp_path):
    at = build.bootloader_symbols["ets_boot"].start - build.board.replaceable.address
    device.store(sign(build, tmp_path, old[:at] + code + old[at + len(code) :]))

    # Renode has no RESETREAS, by which stage 0 tells a hang from a fault.
    device.expect(f"etsboot: reverted {VERSION} (bootloader): bootloader-reset", 90, step=1)
    device.expect(f"example: running {build.version}\n")
    assert in_place(device, old)
