"""Devices of the host port, and what their tests keep asking."""

import contextlib
import functools
from dataclasses import replace

import pytest

from etslab.host_device import KIB, Flash, HostDevice
from etslab.product import KeyedProduct
from sign_update.package.envelope import Signature

EVERYTHING = Flash(bank=8 * KIB, images=3, bootloader=4 * KIB)
"""Tests of sets and of self-updates share its build."""


@functools.cache
def product(kem="ml-kem-768"):
    """Falcon-512 keeps packages small and verification quick."""
    return KeyedProduct.make("falcon-512", kem=kem)


@pytest.fixture
def make_device():
    """Makes devices that run version 1.0.0, unless given another image."""
    with contextlib.ExitStack() as stack:

        def make(flash=None, *, of=None, image=None, **options):
            of = of or product()
            return stack.enter_context(HostDevice(of, image or of.factory(), flash, **options))

        yield make


@pytest.fixture
def device(make_device):
    return make_device()


def holds(device, package):
    """Is the package in the primary slot, plain and whole?"""
    image = device.product.installed(package)
    return device.read("primary", 0, len(image)) == image


def install(device, package, permanent=False):
    device.upload(package.data, permanent=permanent)
    run = device.boot()
    assert (run.status, run.version) == ("ok", str(package.version)), run.log
    assert holds(device, package)
    return run


def refusal(device, data, permanent=False):
    """Uploads what must be refused before the key or the primary slot is touched. Gives why."""
    before = device.read("primary")
    device.upload(data, permanent=permanent)
    run = device.boot()
    action, _, error = device.outcome()
    assert (run.status, run.key_reads, action) == ("ok", 0, "refused"), run.log
    assert error not in ("ok", "unknown")
    assert device.read("primary") == before
    return error


def with_signature(package, algorithm, kid, value):
    """Needs no key: the list of signatures is not signed."""
    signatures = (*package.signatures, Signature(algorithm, kid, value))
    return replace(package, envelope=replace(package.envelope, signatures=signatures))


def boot_with_a_weak_end(device):
    """The boot's last write reads as whole for one more boot, and as torn after it."""
    start = device.snapshot()
    operations = device.boot().operations
    device.restore(start)
    assert device.boot(cut_at=operations, fade=True).status == "power-cut"


def after_each_cut(device, boots=3):
    """Cuts the next boot at each operation in turn, and lets the device recover."""
    start = device.snapshot()
    for cut in range(1, device.boot().operations + 1):
        device.restore(start)
        device.boot(cut_at=cut)
        assert [device.boot().status for _ in range(boots)][-1] == "ok", cut
        yield cut
