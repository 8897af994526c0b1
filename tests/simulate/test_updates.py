"""Updates, refusals and power cuts on the real binaries."""

import random

import pytest

from sign_update import api
from support.emulated import BuiltProduct, EmulatedDevice

OLD, NEW = (random.Random(seed).randbytes(5000) for seed in (1, 2))


def summary(report):
    return report.outcome, report.version, report.action, report.error


@pytest.mark.every_board
def test_a_boot_with_nothing_to_do_touches_neither_key_nor_flash(product):
    report = product.device().boot(run=True)
    assert summary(report) == ("booted", "1.0.0+0", "none", None)
    assert (report.key_reads, report.flash_ops) == (0, 0)
    assert report.log[1:] == ["example: running 1.0.0+0", "example: last update: none"]


def test_the_example_confirms_itself(product):
    device = product.device(OLD)
    report = device.boot(upload=product.release("2.0.0"), run=True)
    assert summary(report) == ("booted", "2.0.0+0", "installed", None)
    assert report.key_reads > 0
    assert report.log[-1] == "example: confirmed"
    report = device.boot(run=True)
    assert summary(report) == ("booted", "2.0.0+0", "none", None)
    assert report.log[-1] == "example: last update: confirmed 2.0.0+0"


@pytest.mark.every_board
def test_an_unconfirmed_image_reverts_and_the_application_learns_why(product):
    device = product.device()
    device.boot(upload=product.release("2.0.0", NEW))
    assert device.runs(NEW)
    assert product.example[64:96] not in device.area("secondary")
    report = device.boot(run=True)
    assert summary(report) == ("booted", "1.0.0+0", "reverted", None)
    assert report.log[-1] == "example: last update: reverted 2.0.0+0: not-confirmed"


def test_a_permanent_install_stays_and_bars_older_releases(product):
    device = product.device(OLD)
    device.boot(upload=product.release("2.0.0", NEW), permanent=True)
    report = device.boot(upload=product.release("1.5.0", OLD))
    assert summary(report) == ("booted", "2.0.0+0", "refused", "rollback")


def test_the_largest_package_installs_and_reverts_and_one_byte_more_is_refused(product):
    overhead = len(product.release("2.0.0", bytes(70_000))) - 70_000
    body = random.Random(3).randbytes(product.board.max_package - overhead)
    device = product.device(OLD)
    report = device.boot(upload=product.release("2.0.0", body + b"!"))
    assert (report.error, report.key_reads) == ("too-large", 0)
    assert device.boot(upload=product.release("2.0.0", body)).action == "installed"
    assert device.runs(body)
    assert device.boot().action == "reverted"
    assert device.runs(OLD)


@pytest.mark.parametrize(
    "body",
    [b"\x01", bytes(16), b"\xff" * 17, b"\x01\x02\0\0" * 2, b"\0\0\0\0\x01\x50\x03\0", b"\xf9" * 8],
    ids=["one byte", "zeros", "ones", "in the bootloader", "in the key", "unmapped"],
)
def test_any_bytes_can_stand_in_for_firmware(nrf, body):
    assert nrf.device(body).boot().outcome == "booted"


def test_a_damaged_primary_does_not_boot_until_a_package_replaces_it(product):
    device = product.device(OLD)
    device.machine.flash.overwrite(product.board.areas["primary"].address + 0x300, b"evil")
    assert summary(device.boot()) == ("no-image", None, "none", "bad-digest")
    assert device.boot(upload=product.release("2.0.0", NEW)).version == "2.0.0+0"


def test_changed_and_truncated_packages_are_refused_with_no_read_of_the_key(nrf):
    package = nrf.release("2.0.0", NEW[:300])
    sample = random.Random(4).sample
    body_end = 0x200 + 300
    changes = [0, 8, 12, 16, 20, 28, 100, 600, *range(body_end, body_end + 60, 7)]
    changes += [*sample(range(body_end, len(package)), 24), len(package) - 1]
    forgeries = [package[:at] + bytes([package[at] ^ 1]) + package[at + 1 :] for at in changes]
    # Erased flash would complete a package that lost only a last 0xff.
    whole = len(package.rstrip(b"\xff"))
    forgeries += [package[:size] for size in (0, 1, 31, 600, *sample(range(whole), 6), whole - 1)]

    device = nrf.device(OLD)
    errors = set()
    for forgery in forgeries:
        report = device.boot(upload=forgery)
        assert summary(report)[:3] == ("booted", "1.0.0+0", "refused")
        assert report.key_reads == 0
        errors.add(report.error)
    assert {"bad-signature", "bad-digest", "bad-tlv"} <= errors
    assert not errors & {None, "unknown"}
    assert device.boot(upload=package).key_reads > 0


@pytest.mark.long
@pytest.mark.parametrize("stage", ["install", "revert"])
def test_a_cut_and_a_cut_of_the_recovery_leave_a_whole_image(product, stage):
    device = product.device(OLD)
    flash, package = device.machine.flash, product.release("2.0.0", NEW)
    upload = package if stage == "install" else None
    if stage == "revert":
        device.boot(upload=package)
    start, before = device.machine.snapshot(), flash.operations
    total = device.boot(upload=upload).flash_ops
    erases = [number - before for number in flash.erases if number > before]
    generator = random.Random(6)
    cuts = {erases[0], erases[len(erases) // 2], erases[-1], generator.randrange(1, total), total}

    for cut in sorted(cuts):
        device.machine.restore(start)
        report = device.boot(upload=upload, cut_at=cut)
        assert (report.outcome, report.flash_ops) == ("power-cut", cut)
        for body in (OLD, NEW):
            assert body[1000:1032] not in device.area("secondary")
        report = device.boot(cut_at=generator.randrange(1, 500))
        if report.outcome == "power-cut":
            report = device.boot()
        assert report.outcome == "booted"
        assert device.runs({"1.0.0+0": OLD, "2.0.0+0": NEW}[report.version])
        if report.version == "2.0.0+0":
            assert stage == "install"
            assert device.boot().action == "reverted"
            assert device.runs(OLD)


@pytest.mark.every_board
@pytest.mark.parametrize("entropy", [bytes, lambda size: None], ids=["stuck", "absent"])
def test_without_entropy_the_old_firmware_boots_and_the_key_is_not_read(product, entropy):
    device = EmulatedDevice(product.board, product.image(OLD), entropy=entropy, counting=False)
    report = device.boot(upload=product.release("2.0.0", NEW))
    assert (report.version, report.error, report.key_reads) == ("1.0.0+0", "no-entropy", 0)


def test_without_entropy_a_swap_resets_until_there_is_some(nrf):
    device = nrf.device(OLD)
    device.boot(upload=nrf.release("2.0.0", NEW), cut_at=4000)
    device.machine.entropy = bytes
    report = device.boot()
    assert (report.outcome, report.error, report.key_reads) == ("no-image", "no-entropy", 0)
    assert report.log.count("etsboot: resuming 2.0.0+0") > 1
    device.machine.entropy = None
    assert device.boot().action == "installed"


@pytest.mark.parametrize(
    ("name", "key", "options"),
    [
        ("update", "device-0", {}),
        *((f"fleet-{n}", f"device-{n}", {}) for n in range(3)),
        ("falcon", "device-0", {"signature": "ml-dsa-65,falcon-1024"}),
        ("x-wing", "x-wing-device", {"kem": "x-wing"}),
    ],
)
def test_packages_of_another_implementation_install(shared, name, key, options):
    folder = shared / "packages"
    signers = ["signer", "falcon-signer"] if name == "falcon" else ["signer"]
    product = BuiltProduct(device_key=api.load_private_key(folder / f"{key}.pem"), **options)
    device = product.device(
        factory=api.read_package(folder / "factory.bin"),
        trust=[api.load_public_key(folder / f"{signer}.pub") for signer in signers],
    )
    report = device.boot(upload=(folder / f"{name}.bin").read_bytes())
    assert summary(report) == ("booted", "1.1.0+0", "installed", None)
    assert (folder / "firmware.bin").read_bytes() in device.area("primary")
