"""A record that a cut left weak reads as whole for one boot, and as torn after it."""

import functools
from dataclasses import replace

import pytest

from etslab.host_device import ENTROPY_ABSENT, KIB, Flash
from etslab.product import KeyedProduct
from sign_update.trust.signing import cosign
from support.host import after_each_cut, boot_with_a_weak_end, with_signature

TWO = Flash(bank=8 * KIB, images=2)
IDLE, INSTALLING, TRIAL, REVERTING = 1, 2, 3, 4


@functools.cache
def product():
    return KeyedProduct.make("falcon-512", "falcon-512", format=2)


def release(target=0, version="2.0.0", **options):
    return product().seal(product().draft(version, target=target, **options))


@pytest.fixture
def device(make_device):
    return make_device(Flash(bank=12 * KIB), of=product(), target="host", options={"quick_boot": 1})


@pytest.fixture
def dual(make_device):
    other = product().draft("1.0.0", target=1).package()
    return make_device(TWO, of=product(), others=[other], target="host")


def weak_starts(device, most=None):
    """Leaves each write of the next boot weak in turn."""
    start = device.snapshot()
    for cut in range(1, (most or device.boot().operations) + 1):
        device.restore(start)
        device.boot(cut_at=cut, fade=True)
        yield cut


def padded_to_leave(device, package, room):
    """With signatures of unknown keys, so that a bank keeps `room` bytes after the journal."""
    for n in (1, 2):
        package = with_signature(package, 1, bytes([n]) * 32, b"x" * 3500)
    taken = 192 + len(with_signature(package, 1, bytes(32), b"x" * 300).tlv_area)
    return with_signature(package, 1, bytes(32), b"x" * (300 + device.flash.bank - room - taken))


def failing():
    """A well-signed release whose key does not unwrap."""
    draft = product().draft("2.0.0")
    package = product().seal(draft)
    to = package.recipient._replace(wrapped_key=bytes(40))
    manifest = replace(package.manifest, encryption=package.manifest.encryption._replace(to=to))
    package = replace(package, envelope=replace(package.envelope, manifest=manifest))
    return cosign(package, draft.signers[0])


@pytest.mark.parametrize("attempts", [0, 3])
@pytest.mark.parametrize("vouched", [False, True])
@pytest.mark.parametrize(("format", "records"), [(1, 8), (2, 26)])
def test_the_fullest_bank_outlives_a_weak_first_record(device, format, records, vouched, attempts):
    for _ in range(attempts):
        device.upload(failing().data)
        device.boot()
    keyed = replace(product(), format=format)
    draft = keyed.draft("2.0.0", 9000)
    package = keyed.patch(draft) if format == 2 else keyed.seal(draft)
    least = 32 * records + 128 * attempts
    device.upload(padded_to_leave(device, package, least - 32).data)
    device.boot()
    assert device.outcome()[2] == "too-large"

    device.upload(padded_to_leave(device, package, least + 256 * vouched).data)
    for first in weak_starts(device):
        device.boot(cut_at=3)  # in the erase of the other bank, if the boot begins with that
        assert [device.boot().status for _ in range(2)][-1] == "ok", first
    assert device.outcome()[1] == "2.0.0+0"


@pytest.mark.parametrize("target", [0, 1])
def test_a_refusal_keeps_the_floor_of_a_weak_confirmation(dual, target):
    dual.upload(release(target).data, target=target)
    dual.boot()
    dual.confirm()
    start = dual.snapshot()
    operations = dual.boot().operations
    for cut in range(1, operations + 1):
        dual.restore(start)
        dual.boot(cut_at=cut, fade=True)
        dual.upload(b"no package", target=target)
        for _ in range(3):
            dual.boot()
        dual.upload(release(target, "1.5.0").data, target=target)
        dual.boot()
        assert dual.outcome(target)[2] == "rollback", cut


def test_and_its_revocation(device):
    device.upload(release(by=[1], revoke=[0]).data)
    device.boot()
    device.confirm()
    boot_with_a_weak_end(device)
    device.upload(b"no package")
    for _ in range(3):
        device.boot()
    device.upload(release(0, "1.5.0").data)
    device.boot()
    assert device.outcome()[2] == "untrusted-signer"


def test_discarding_a_first_image_loses_no_state(make_device):
    dual = make_device(TWO, of=product(), target="host")
    dual.upload(release(0).data)
    dual.upload(release(1).data, target=1)
    dual.boot()
    for first in weak_starts(dual, most=25):
        weak = dual.snapshot()
        for second in range(1, 12):
            dual.restore(weak)
            dual.boot(cut_at=second, seed=second)
            run = [dual.boot() for _ in range(3)][-1]
            found = run.status, run.version, dual.stored_state(1).status
            assert found == ("ok", "1.0.0+0", "ok"), (first, second)


@pytest.mark.parametrize("spoiled", [False, True], ids=["permanent", "image 1 is spoiled"])
def test_a_members_weak_trial_record_bricks_nothing(dual, spoiled):
    dual.upload(release(0).data, permanent=not spoiled)
    dual.upload(release(1).data, target=1)
    cut_on_reaching(dual, (TRIAL, INSTALLING), fade=True)
    if spoiled:
        dual.write("secondary1", dual.build.update_offset + 600, b"spoiled")
    assert list(after_each_cut(dual, boots=4))


def phases(device):
    return tuple(device.stored_state(n).numbers[0] for n in (0, 1))


def cut_on_reaching(device, wanted, **troubles):
    """Cuts the next boot at the first operation after which the phases are these."""
    start = device.snapshot()
    for cut in range(1, device.boot().operations + 1):
        device.restore(start)
        device.boot(cut_at=cut, **troubles)
        if phases(device) == wanted:
            return
    raise AssertionError(f"never {wanted}")


def bricking_cuts(device, most):
    start, bricked = device.snapshot(), []
    for cut in range(1, most + 1):
        device.restore(start)
        device.boot(cut_at=cut)
        if (status := [device.boot().status for _ in range(5)][-1]) != "ok":
            bricked.append((cut, status, phases(device)))
    return bricked


def test_a_weak_reverting_record_of_member_0(dual):
    dual.upload(release(0).data)
    dual.upload(release(1).data, target=1)
    cut_on_reaching(dual, (INSTALLING, INSTALLING))
    dual.write("secondary", dual.build.update_offset + 600, b"spoiled")
    cut_on_reaching(dual, (REVERTING, INSTALLING), fade=True)
    assert bricking_cuts(dual, 25) == []


def test_a_weak_refusal_of_a_spoiled_first_image(make_device):
    dual = make_device(TWO, of=product(), target="host")
    dual.upload(release(0).data)
    dual.upload(release(1).data, target=1)
    cut_on_reaching(dual, (TRIAL, INSTALLING))
    dual.write("secondary1", dual.build.update_offset + 600, b"spoiled")
    cut_on_reaching(dual, (TRIAL, IDLE), fade=True)
    assert bricking_cuts(dual, 12) == []


def test_a_weak_permanent_install_of_another_image(dual):
    dual.upload(release(1).data, target=1, permanent=True)
    boot_with_a_weak_end(dual)
    dual.upload(release(0).data)
    weak = dual.snapshot()
    operations = dual.boot().operations
    dual.restore(weak)
    dual.boot(cut_at=operations - 8)
    assert ([dual.boot().status for _ in range(6)][-1], phases(dual)) == ("ok", (IDLE, IDLE))


@pytest.mark.parametrize("weak", [False, True])
def test_a_weak_confirmation_is_not_reverted_with_a_later_image(dual, weak):
    dual.upload(release(0).data)
    dual.upload(release(1).data, target=1)
    dual.boot()
    dual.confirm()
    dual.upload(release(0, "3.0.0").data)
    cut_on_reaching(dual, (TRIAL, IDLE), fade=weak)
    for _ in range(4):
        dual.boot()
    assert (dual.image(0), dual.image(1)) == ("2.0.0+0", "2.0.0+0"), dual.outcome(1)


def test_a_reset_loop_does_not_keep_making_records_firm(dual):
    dual.upload(release(0).data)
    start, operations = dual.snapshot(), dual.boot().operations
    dual.restore(start)
    dual.boot(cut_at=operations - 5)
    runs = [dual.boot(entropy=ENTROPY_ABSENT) for _ in range(4)]
    assert [(run.status, run.operations) for run in runs[2:]] == [("swap-unfinished", 0)] * 2
    assert dual.boot().version == "2.0.0+0"
