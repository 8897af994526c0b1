"""Version 1 of the identity and state areas, packed here from docs/stored-formats.md alone.

Devices in the field hold these bytes, so this file changes only by gaining a version.
"""

import struct
import zlib

from support.host import holds, install, product, refusal

IDLE, INSTALLING, ON_TRIAL = 1, 2, 3
INSTALLED, CONFIRMED = 1, 2


def sealed(data):
    return data + struct.pack("<I", zlib.crc32(data))


def header(generation, marks=(), journal=bytes(76)):
    marks = (*marks, *[0] * 8)[:8]
    return sealed(struct.pack("<4sIIBB2x8Q", b"ETSS", 1, generation, 0, 0, *marks) + journal)


def record(phase, action=0, major=0, sequence=0, signers=0, notes=0):
    fields = (0, phase, action, 0, 0, major, 0, 0, 0, sequence, signers, 0, notes)
    return sealed(struct.pack("<4BI2BHIQ2BH", *fields))


def journal(old, new, nonce):
    shapes = [size for p in (new, old) for size in (len(p.header), len(p.body), len(p.tlv_area))]
    return struct.pack("<6I32s16sB3x", *shapes, old.image_digest, nonce, 0)


def test_provisioning_writes_them(device):
    identity, anchor = product().identity, product().signers[0].public
    ids = (identity.vendor_id, identity.class_id, identity.device_kid)
    expected = struct.pack("<4sI16s16s32si3Bx", b"ETSI", 1, *ids, -70002, 1, 1, 0)
    expected += struct.pack("<i32s4I", -70201, anchor.kid, 132, 897, 0, 0) + anchor.raw
    assert device.read("identity").startswith(expected)
    assert device.read("state", 0, 193) == header(1, [1 << 56]) + record(IDLE) + b"\xff"


def test_the_bootloader_writes_them(make_device):
    old, new = product().factory(), product().update("2.0.0")
    device = make_device(image=old)
    install(device, new)
    device.confirm()
    device.boot()

    bank = device.read("state", device.flash.bank).rstrip(b"\xff")
    bank += b"\xff" * (-len(bank) % 32)
    start = header(2, [1 << 56], journal(old, new, nonce=bank[136:152]))
    assert bank.startswith(start + new.header[:32] + new.tlv_area)
    trial, confirmed = (
        record(ON_TRIAL, INSTALLED, 2),
        record(IDLE, CONFIRMED, 2, 2 << 56, 1, 1 << 7),
    )
    no_failures = sealed(struct.pack("<2I24xI8x16x", 0x87, 1, 0xC7))
    assert bank.endswith(trial + no_failures + confirmed)


def test_the_bootloader_resumes_from_them(make_device):
    old, new = product().factory(), product().update("2.0.0")
    device = make_device(image=old)
    bank = header(7, [1 << 56], journal(old, new, bytes(16))) + new.header[:32] + new.tlv_area
    bank += b"\xff" * (-len(bank) % 32) + record(INSTALLING, major=2)
    device.write("state", device.flash.bank, bank)
    device.store(new.data)

    assert device.boot().log[0] == "resuming 2.0.0+0"
    assert holds(device, new)
    device.boot()
    assert holds(device, old)
    assert refusal(device, product().update("0.9.0").data) == "rollback"
