"""The model's releases on devices of the host port, and the tool's view of those devices."""

import functools

import pytest

from etslab.host_device import KIB, Flash
from etslab.product import edited, firmware
from sign_update import api
from sign_update.image.memory import Memory
from support.host import product, refusal
from support.model import patch
from support.model.release import Patch, Release

FULL, COMPRESSED, DELTA = range(3)
every_payload = pytest.mark.parametrize(
    "number", [FULL, COMPRESSED, DELTA], ids=["full", "compressed", "delta"]
)

# These reach into a second group of chunks. The others keep a boot short.
OLD = firmware(17_000, "old")
NEW = edited(OLD)
ROOMY = Flash(slot=48 * KIB)
SHORT_OLD = firmware(300, "old")
SHORT_NEW = edited(SHORT_OLD)
SMALL = Flash(sector=1 * KIB, slot=12 * KIB, bank=8 * KIB)

encode = functools.cache(patch.encode)


def release(body=SHORT_NEW, base=SHORT_OLD, major=2, *, of=None, **options):
    """The model's release for a product. By default it has the three kinds of payload."""
    of = of or product()
    if "patches" not in options:
        options["patches"] = [Patch(encode(body)), Patch(encode(body, base), base)]
    options.setdefault("devices", [of.device_key.public] if of.device_key else [])
    return Release(body, (major, 0, 0, 0), of.signers[:1], **options)


def factory(body=SHORT_OLD, *, of=None):
    """The model's plain package of version 1."""
    return api.parse_package(release(body, major=1, of=of, devices=[], patches=[]).sign()[FULL])


def foretold(device, data):
    """What `verify --device --device-key` says of a package: "ok", or an error's name."""
    memory = Memory((area.address, device.read(name)) for name, area in device.build.areas.items())
    view = api.Device.from_memory(memory, device.build)
    try:
        view.verify(api.parse_package(data), device.product.device_key)
    except api.PackageError as error:
        return error.name
    return "ok"


def verdict(device, data):
    """The name by which the tool and the device both refuse a package, before the key is read."""
    name = foretold(device, data)
    assert refusal(device, data) == name
    return name


def late_verdict(device, data):
    """The same for a package that passes the gate. The primary slot must stay as it is."""
    name, before = foretold(device, data), (device.read("primary"), device.erase_counts("primary"))
    device.upload(data)
    run = device.boot()
    assert (run.status, run.key_reads > 0) == ("ok", bool(device.product.device_key)), run.log
    assert device.outcome()[::2] == ("refused", name)
    assert (device.read("primary"), device.erase_counts("primary")) == before
    return name


def take(device, made, number, *, permanent=False):
    """Installs a payload of the model's release. Returns what the primary slot now starts with."""
    data = made.sign()[number]
    device.upload(data, permanent=permanent)
    run = device.boot()
    assert (run.status, run.version) == ("ok", "{}.{}.{}+{}".format(*made.version)), run.log
    installed = made.image + data[len(made.stored[number]) :]
    assert device.read("primary", 0, len(installed)) == installed
    return installed


def both_take(device, made, number, **options):
    """The same, after the tool has foretold it."""
    assert foretold(device, made.sign()[number]) == "ok"
    return take(device, made, number, **options)
