"""What the client takes, and what it leaves alone."""

from dataclasses import replace

import pytest

from etslab.host_device import Flash
from etslab.product import KeyedProduct
from sign_update.fleet.server import Server
from support.fleet import serving
from support.fleet_site import certify


def test_an_update_from_poll_to_confirmation(device, site, product, update):
    site.publish(update)
    poll = device.poll()
    assert (poll.result, poll.version, poll.stored) == ("ready", "2.0.0+0", update.size)
    assert poll.connections == 1
    assert site.ranges() == [update.manifest.size, 32]  # the envelope comes first
    assert poll.received < update.size + 1024  # and only once
    again = device.poll()
    assert (again.result, again.connections) == ("ready", 0)

    assert device.boot().version == "2.0.0+0"
    assert device.read("primary", 0, update.size) == product.installed(update)
    device.start(site.port)
    device.confirm()
    assert device.poll().result == "up-to-date"
    assert site.ranges() == []


def test_nothing_is_fetched_during_a_trial(device, site, product, update):
    site.publish(update)
    device.poll()
    device.boot()
    device.start(site.port)
    site.publish(product.update("3.0.0"))
    backup = device.read("secondary")
    poll = device.poll()
    assert (poll.result, poll.connections) == ("on-trial", 0)
    assert device.read("secondary") == backup
    device.confirm()
    assert device.poll().result == "ready"
    assert device.boot().version == "3.0.0+0"


def test_a_permanent_install(device, site, update):
    site.publish(update)
    device.start(site.port, permanent=True)
    device.poll()
    assert [device.boot().version, device.boot().version] == ["2.0.0+0"] * 2


def test_the_running_firmware_is_not_fetched_when_signed_again(device, site, product, update):
    device.upload(update.data, permanent=True)
    device.boot()
    site.publish(product.update("2.0.0", 20_000))
    assert device.poll().result == "up-to-date"


@pytest.mark.parametrize("error", ["not-confirmed", "key-unwrap-failed"])
def test_a_version_that_failed_is_not_fetched_again(device, site, product, update, error):
    if error == "key-unwrap-failed":
        update = product.seal_for_fleet(product.draft("2.0.0"), 1, 0)
        record = update.envelope.record
        record = record._replace(recipient=record.recipient._replace(wrapped_key=bytes(40)))
        update = product.draft("2.0.0").fleet_package(bytes(32), 1, record.root(), record.encode())
    site.publish(update)
    assert device.poll().result == "ready"
    device.boot()
    assert device.boot().version == "1.0.0+0"

    site.ranges()
    for _ in range(2):
        device.start(site.port)
        assert {device.poll()[:2] for _ in range(3)} == {("failed-before", error)}
    assert site.ranges() == []
    device.forgive()
    assert device.poll().result == "ready"

    device.start(site.port)
    site.publish(product.update("2.0.0+1"))
    assert device.poll().result == "ready"
    assert device.boot().version == "2.0.0+1"


def test_a_forged_upload_cannot_block_a_version(device, site, update):
    device.upload(replace(update, body=bytes(len(update.body))).data)
    device.boot()
    site.publish(update)
    assert device.poll()[:2] == ("failed-before", "bad-digest")
    device.poll()  # finds the forgery in the slot, and discards it
    assert device.poll().result == "ready"


def unwanted(product, error):
    draft = product.draft("0.9.0" if error == "rollback" else "2.0.0", 20_000)
    stranger = KeyedProduct.make("ml-dsa-65")
    return {
        "rollback": lambda: product.seal(draft),
        "bad-signature": lambda: product.seal(draft),
        "untrusted-signer": lambda: product.seal(replace(draft, signers=stranger.signers)),
        "wrong-class": lambda: product.seal(replace(draft, cid="toaster")),
        "wrong-recipient": lambda: stranger.seal(draft),
        "not-encrypted": draft.package,
    }[error]()


@pytest.mark.parametrize(
    "error",
    [
        "rollback",
        "bad-signature",
        "untrusted-signer",
        "wrong-class",
        "wrong-recipient",
        "not-encrypted",
    ],
)
def test_a_bad_envelope_costs_no_body_and_no_erase(device, site, product, update, error):
    package = unwanted(product, error)
    served = site.publish(package)
    if error == "bad-signature":
        data = bytearray(package.data)
        data[package.manifest.size + 1000] ^= 1
        served.write_bytes(data)
    assert {device.poll()[:2] for _ in range(25)} == {("refused", error)}
    assert site.ranges() == [package.manifest.size]
    assert not any(device.erase_counts("secondary"))

    device.poll()
    assert site.ranges() == [package.manifest.size]  # in case a cache was at fault
    site.publish(update)
    assert device.poll().result == "ready"


def test_the_largest_package_and_one_byte_more(device, site, product):
    room = device.build.max_package - product.update("2.0.0", 1000).size + 1000
    site.publish(product.update("2.0.0", room + 1))
    assert device.poll()[:2] == ("refused", "too-large")
    site.publish(product.update("2.0.0", room))
    assert device.poll().stored == device.build.max_package
    assert device.boot().version == "2.0.0+0"


def test_a_damaged_body_is_never_requested_and_soon_given_up(device, site, update):
    site.publish(update).write_bytes(replace(update, body=update.body[::-1]).data)
    results = [device.poll()[:2] for _ in range(6)]
    assert results == [("bad-response", "bad-digest"), *[("refused", "bad-digest")] * 5]
    assert site.ranges().count(32) == 2
    device.boot()
    assert device.outcome()[0] == "none"


def test_a_device_without_a_key_in_overwrite_mode(make_device, site):
    keyless = KeyedProduct.make("ml-dsa-65", kem="none")
    device = make_device(Flash(), keyless, mode="overwrite")
    site.publish(keyless.update("2.0.0", 20_000))
    assert device.poll(break_after=15_000).result == "link-failed"
    assert device.poll().result == "ready"
    assert device.boot().version == "2.0.0+0"


def test_over_tls(device, site, update, tmp_path):
    tls, _ = certify(tmp_path, "localhost", "other")
    site.publish(update)
    with serving(Server(site.folder, "127.0.0.1", 0, tls)) as port:
        device.start(port, authority=tmp_path / "other.crt")
        assert device.poll().result == "link-failed"
        device.start(port, authority=tmp_path / "localhost.crt")
        assert device.poll(break_after=15_000).stored > 0
        assert device.poll().result == "ready"
    assert device.boot().version == "2.0.0+0"
