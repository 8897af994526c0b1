"""A stored format of a newer version is refused by name. A torn one is survived."""

import random
import struct
import zlib

import pytest

from sign_update.areas.build_record import BuildRecord
from sign_update.areas.identity import Identity
from sign_update.areas.state import PHASES, State
from sign_update.errors import SignUpdateError
from support.host import holds, install, product, refusal

TWO, THREE = struct.pack("<I", 2), struct.pack("<I", 3)
HEADER_SIZE = 160


def with_crc(data):
    return data + struct.pack("<I", zlib.crc32(data))


def set_bank_version(device, bank, version, *, whole):
    header = device.read("state", bank, HEADER_SIZE)
    header = header[:4] + version + header[8:]
    device.write("state", bank, with_crc(header[:-4]) if whole else header)


@pytest.fixture
def updated(device):
    """Both banks are valid, and the older one has the lower floor."""
    install(device, product().update("2.0.0"))
    device.confirm()
    device.boot()
    return device


@pytest.mark.parametrize("live", [True, False])
def test_a_newer_state_bank_is_refused_by_every_reader(updated, live):
    set_bank_version(updated, updated.flash.bank * live, TWO, whole=True)
    updated.store(product().update("1.5.0").data)

    boot = updated.boot()
    assert (boot.status, boot.log) == ("state-too-new", ["no image: state-too-new"])
    assert (boot.operations, boot.key_reads) == (0, 0)
    assert updated.outcome()[2] == updated.check_update().status == "state-too-new"
    with pytest.raises(SignUpdateError, match="state area has version 2: use a newer"):
        State.decode(updated.read("state"))


@pytest.mark.parametrize("version", [3, 0xFFFF_FF01])
def test_a_torn_version_is_not_a_newer_one(updated, version):
    set_bank_version(updated, 0, struct.pack("<I", version), whole=False)
    assert updated.boot().version == "2.0.0+0"
    assert refusal(updated, product().update("1.5.0").data) == "rollback"
    assert max(State.decode(updated.read("state")).history.marks) == 2 << 56


def test_a_newer_identity_is_refused_by_every_reader(device):
    device.upload(product().update("2.0.0").data)
    device.write("identity", 4, THREE)

    boot = device.boot()
    assert (boot.status, boot.key_reads) == ("identity-too-new", 0)
    assert device.check_update().status == "identity-too-new"
    with pytest.raises(SignUpdateError, match="identity has version 3: use a newer"):
        Identity.decode(device.read("identity"))


def test_a_newer_key_area_refuses_the_update_and_keeps_the_image(make_device):
    old = product().factory()
    device = make_device(image=old)
    device.write("key", 4, TWO)
    device.upload(product().update("2.0.0").data)

    assert device.boot().version == "1.0.0+0"
    assert device.outcome() == ("refused", "2.0.0+0", "device-key-too-new")
    assert holds(device, old)


def test_a_newer_build_record_is_refused(device):
    record = device.build.encode()
    with pytest.raises(SignUpdateError, match="build record has version 2: use a newer"):
        BuildRecord.decode(record[:12] + TWO + record[16:])


def maybe_torn(chance, data):
    """A cut write leaves some bits erased."""
    at = chance.randrange(len(data))
    return data if chance.random() < 0.8 else data[:at] + b"\xff" + data[at + 1 :]


def random_anchors(chance):
    return chance.choice([0, 1 << chance.randrange(8), chance.randrange(256)])


def random_bank(chance):
    version, generation = chance.choice([1] * 12 + [0, 2]), chance.randrange(3)
    marks, tlvs = [chance.getrandbits(60) for _ in range(8)], chance.choice([0, 50, 64])
    fields = (b"ETSS", version, generation, random_anchors(chance), *marks, tlvs)
    bank = maybe_torn(chance, with_crc(struct.pack("<4sIIB3x8Q8xI64x", *fields)))
    bank += bytes(96 if tlvs else 0)
    for _ in range(chance.randrange(6)):
        image, phase = chance.choice([0, 0, 0, 1]), chance.choice(list(PHASES))
        fields = (image, phase, chance.randrange(256), chance.getrandbits(64))
        anchors = (random_anchors(chance), random_anchors(chance))
        record = maybe_torn(chance, with_crc(struct.pack("<BB6xB7xQBB2x", *fields, *anchors)))
        bank += record if chance.random() < 0.9 else b"\xff" * 32
    return bank


def test_the_two_readers_of_the_state_agree(device):
    chance = random.Random(0)
    seen = {read_both_ways(device, random_bank(chance), random_bank(chance)) for _ in range(500)}
    assert seen == {"ok", "state-too-new", "bad-state"}


def read_both_ways(device, first, second):
    device.erase("state")
    device.write("state", 0, first)
    device.write("state", device.flash.bank, second)
    core = device.stored_state()

    if core.status != "ok":
        reason = {"state-too-new": "use a newer", "bad-state": "no valid bank"}[core.status]
        with pytest.raises(SignUpdateError, match=reason):
            State.decode(device.read("state"))
        return core.status
    tool = State.decode(device.read("state"))
    phase, revoked, *marks = core.numbers
    assert (tool.phase, str(tool.version)) == (PHASES[phase], core.version)
    assert sum(1 << index for index in tool.history.revoked) == revoked
    assert list(tool.history.marks) == marks
    return core.status
