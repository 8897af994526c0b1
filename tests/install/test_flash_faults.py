"""Flash that fails, and markers that are torn."""

import pytest

from etslab.host_device import KIB, Flash
from support.host import holds, install, product

ECC = Flash(8, sector=1 * KIB, slot=6 * KIB, bank=4 * KIB, ecc=True)


@pytest.fixture
def old():
    return product().factory(size=2000)


@pytest.fixture
def new():
    return product().update("2.0.0", 2000)


@pytest.fixture(params=["install", "revert"])
def poised(request, make_device, old, new):
    """A device just before a swap, and the package that the swap should leave."""
    device = make_device(ECC, image=old)
    device.upload(new.data, permanent=request.param == "install")
    if request.param == "revert":
        device.boot()
    return device, new if request.param == "install" else old


@pytest.mark.parametrize("silently", [False, True])
def test_one_failed_operation_is_retried(poised, silently):
    device, expected = poised
    start = device.snapshot()
    for nth in range(1, device.boot().operations + 1):
        device.restore(start)
        run = device.boot(seed=nth, fail_at=nth, fail_count=1, fail_silently=silently)
        assert run.status == "ok", (nth, run.log)
        assert holds(device, expected), nth
        assert device.boot().version == str(expected.version)


@pytest.mark.parametrize("kind", ["operations", "reads"])
def test_flash_that_stops_working_loses_nothing(poised, old, new, kind):
    device, expected = poised
    start = device.snapshot()
    total = getattr(device.boot(), kind)
    prefix = "read_" if kind == "reads" else ""
    for nth in range(1, total + 1, 1 + total // 150):
        for count in (3, 1 << 20):
            device.restore(start)
            run = device.boot(seed=nth, **{f"{prefix}fail_at": nth, f"{prefix}fail_count": count})
            assert run.status in ("ok", "swap-unfinished"), (nth, run.log)
            assert device.boot().status == "ok"
            if expected is new and device.outcome()[::2] == ("refused", "flash-failed"):
                assert holds(device, old)
            else:
                assert holds(device, expected), (nth, run.log)


@pytest.mark.parametrize("seed", range(12))
def test_a_torn_request(make_device, new, seed):
    device = make_device(ECC)
    device.store(new.data)
    device.request(cut_at=1, seed=seed)
    run = device.boot()
    if run.version == "1.0.0+0":
        assert device.outcome()[::2] in [("none", "ok"), ("refused", "bad-request")]
        assert device.boot().operations == 0
        run = install(device, new)
    assert run.version == "2.0.0+0"


@pytest.mark.parametrize("seed", range(12))
def test_a_torn_confirmation(make_device, old, new, seed):
    device = make_device(ECC, image=old)
    install(device, new)
    device.confirm(cut_at=1, seed=seed)
    expected = old if device.on_trial() else new
    device.boot()
    assert holds(device, expected)
    assert device.boot().operations == 0


def test_the_model_has_each_kind_of_damage(make_device, new):
    """The control for the two tests above: tears do leave unreadable and half-written words."""
    device = make_device(ECC)
    device.store(new.data)
    start = device.snapshot()
    markers, errors = set(), set()
    for seed in range(40):
        device.restore(start)
        device.request(cut_at=1, seed=seed)
        markers.add(device.read("secondary", -16))
        again = device.request()
        errors.add((again.status, again.worn_writes))
    assert len(markers) > 10
    assert errors == {("ok", 0), ("flash-failed", 0), ("flash-failed", 1)}
