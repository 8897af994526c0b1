"""The secondary slot never holds plain firmware, or a keystream that opens anything else."""

from dataclasses import replace

import pytest

from etslab.product import PLAIN_MARK
from sign_update.package.envelope import Envelope
from support.host import holds, install, product

SIZE = 9000
BODY = 0x200


@pytest.fixture
def old():
    return product().factory(size=SIZE)


@pytest.fixture
def device(make_device, old):
    return make_device(image=old)


def keystream(device, plain):
    stored = device.read("secondary", BODY, len(plain))
    return bytes(a ^ b for a, b in zip(stored, plain, strict=True))


def test_a_plain_factory_image_is_encrypted_too(device):
    assert device.holds(PLAIN_MARK, "primary")
    install(device, product().update("2.0.0", SIZE))
    assert not device.holds(PLAIN_MARK, "secondary", "state")
    before = device.read("secondary")
    device.boot()
    assert device.read("secondary") == before  # a revert writes the trial image nowhere


def test_each_install_has_its_own_keystream(device, old):
    new = product().update("2.0.0", SIZE)
    streams = {
        bytes(a ^ b for a, b in zip(new.body, product().installed(new)[BODY:], strict=False))
    }
    for seed in (1, 2):
        device.upload(new.data)
        device.boot(seed=seed)
        streams.add(keystream(device, old.body))
        device.boot()
    assert len(streams) == 3


def test_a_repeated_nonce_does_not_repeat_the_keystream(device, old):
    new = product().update("2.0.0", SIZE)
    device.upload(new.data, permanent=True)
    device.boot(seed=1)
    first = keystream(device, old.body)
    device.upload(new.data)
    device.boot(seed=1)
    assert keystream(device, product().installed(new)[BODY : BODY + SIZE])[:16] != first[:16]


def test_no_backup_is_written_of_a_primary_slot_that_changed_during_a_cut(device, old):
    device.upload(product().update("2.0.0", SIZE).data)
    start = device.snapshot()
    operations = device.boot(seed=1).operations
    stream = keystream(device, old.body)
    samples = [stream[offset : offset + 16] for offset in range(0, SIZE - 16, 256)]
    for cut in range(1, operations):
        device.restore(start)
        device.boot(seed=1, cut_at=cut)
        device.write("primary", 0, bytes(old.size))  # encrypted, zeros would be the keystream
        device.boot(seed=2)
        assert not any(device.holds(sample, "secondary") for sample in samples), cut


def test_a_zeroed_primary_slot_is_reverted_and_not_saved(device, old):
    install(device, product().update("2.0.0", SIZE))
    before = device.read("secondary")
    device.write("primary", 0, bytes(old.size))
    assert device.boot().version == "1.0.0+0"
    assert device.read("secondary") == before
    assert device.outcome() == ("reverted", "2.0.0+0", "no-package")


@pytest.mark.parametrize("offset", [0, 100, BODY + 5000, BODY + SIZE + 300])
def test_a_bad_backup_leaves_the_trial_image(device, offset):
    new = product().update("2.0.0", SIZE)
    install(device, new)
    device.write("secondary", offset, bytes([device.read("secondary", offset, 1)[0] ^ 1]))
    assert device.boot().version == "2.0.0+0"
    assert holds(device, new)
    assert device.outcome() == ("refused", "2.0.0+0", "bad-backup")
    assert device.boot().operations == 0
    install(device, product().update("1.0.1"))  # no mark rose, and updates go on


@pytest.mark.parametrize("permanent", [False, True])
def test_an_image_that_fails_its_digest_is_reverted(device, old, permanent):
    good = product().update("2.0.0", SIZE)
    envelope = Envelope(replace(good.manifest, image_digest=bytes(32)), ())
    (signature,) = good.signatures
    value = product().signers[0].sign(envelope.message(signature.algorithm, signature.kid))
    bad = replace(good, envelope=replace(envelope, signatures=(signature._replace(value=value),)))
    device.upload(bad.data, permanent=permanent)
    assert device.boot().version == "1.0.0+0"
    assert holds(device, old)
    assert device.outcome() == ("reverted", "2.0.0+0", "bad-digest")


@pytest.mark.parametrize("lasting", [False, True])
@pytest.mark.parametrize("offset", [8, 12, 16, 20, 100, BODY + 5000, *range(9512, 11700, 199)])
def test_a_secondary_slot_that_changes_between_two_reads(device, old, offset, lasting):
    """From each read of a byte in turn, that byte reads otherwise: once, or from then on."""
    new = product().update("2.0.0", SIZE)
    device.upload(new.data)
    start = device.snapshot()
    offset += device.build.update_offset
    for nth in range(1, device.boot(change_offset=offset).changing_reads + 1):
        device.restore(start)
        run = device.boot(change_offset=offset, change_at=nth, change_count=99 if lasting else 1)
        assert not device.holds(PLAIN_MARK, "secondary", "state")
        if run.status == "swap-unfinished":
            run = device.boot()
        assert run.status == "ok", (nth, run.log)
        assert holds(device, new if run.version == "2.0.0+0" else old)
