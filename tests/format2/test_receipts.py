"""A device gives the model's receipts, and each only when it is due."""

import copy

from support.format2 import DELTA, every_payload, late_verdict, release, take
from support.host import install, product
from support.model.release import REVOKED, Patch


def told(device, made):
    """Which receipts of this release are in the device's news."""
    return [name for name, token in made.receipts().items() if token.hex() in device.news()]


def kept(device, made):
    """Which of them an application could find by reading the state area."""
    return [name for name, token in made.receipts().items() if device.holds(token[:8], "state")]


@every_payload
def test_installed_and_then_confirmed(device, number):
    made = release()
    take(device, made, number)
    assert told(device, made) == ["installed"]
    device.confirm()
    device.boot()
    assert told(device, made) == ["confirmed"]
    assert kept(device, made) == ["installed", "confirmed"]


@every_payload
def test_reverted(device, number):
    made = release()
    take(device, made, number)
    device.boot()
    assert told(device, made) == kept(device, made) == ["reverted"]


def test_a_permanent_install_counts_as_confirmed(device):
    made = release()
    take(device, made, DELTA, permanent=True)
    assert told(device, made) == ["confirmed"]


def test_a_refused_patch_earns_none(device):
    made = release(patches=[Patch(b"?")])
    assert late_verdict(device, made.sign()[1]) == "bad-patch"
    assert told(device, made) + kept(device, made) == []


def test_a_later_update_does_not_repeat_them(device):
    made = release()
    take(device, made, DELTA, permanent=True)
    install(device, product().update("3.0.0"))
    assert told(device, made) == []


def test_another_manifest_with_the_same_recipient_earns_others(device):
    """As when the thief of a key signs a copy of the release that revokes it."""
    genuine = release(revoke=[product("none").signers[0].public])
    forged = copy.copy(genuine)
    forged.copy_parameters = {**genuine.copy_parameters}
    del forged.copy_parameters[REVOKED]
    take(device, forged, DELTA)
    assert (told(device, forged), kept(device, genuine)) == (["installed"], [])
