"""The news that a poll sends, and that nothing which happens to it holds up an update."""

from dataclasses import replace

import pytest

from etslab.host_device import Flash
from sign_update.package.proof import Record
from sign_update.package.recipient import Recipient
from sign_update.status.news import parse_news
from support.fleet import serving
from support.fleet_site import ScriptedServer, redirect, response


@pytest.fixture(scope="module")
def with_receipts(product):
    return replace(product, format=2).update("2.0.0+7", 5000)


@pytest.fixture
def device(device, site):
    device.start(site.port, news=True)
    return device


def told(site):
    """The news since the last call: its running version, action, version, error and receipt."""
    lines, site.log[:] = site.log[:], []
    return [parse_news(line.split()[2][1:])[3:] for line in lines if "/news" in line]


def receipts(product, package):
    found = package.recipient.receipts(product.device_key, package.envelope.digest)
    return [receipt.hex() for receipt in found]


def test_each_change_is_told_once(device, site, product, with_receipts):
    installed, confirmed, _ = receipts(product, with_receipts)
    site.publish(with_receipts)
    assert device.poll().result == "ready"
    assert f"GET /news.v1/{product.device_key.public.kid.hex()}/" in site.log[-1]
    assert told(site) == [("1.0.0.0", "none", "0.0.0.0", "ok", None)]

    device.boot()
    device.start(site.port, news=True)
    assert [device.poll().result for _ in range(2)] == ["on-trial"] * 2
    assert told(site) == [("2.0.0.7", "installed", "2.0.0.7", "ok", installed)]
    device.confirm()
    assert [device.poll().result for _ in range(2)] == ["up-to-date"] * 2
    device.boot()
    device.poll()
    assert told(site) == [("2.0.0.7", "confirmed", "2.0.0.7", "ok", confirmed)]


def test_a_revert(device, site, product, with_receipts):
    site.publish(with_receipts)
    device.upload(with_receipts.data)
    device.boot()
    device.boot()
    assert device.poll().result == "failed-before"
    reverted = receipts(product, with_receipts)[2]
    assert told(site) == [("1.0.0.0", "reverted", "2.0.0.7", "not-confirmed", reverted)]


@pytest.mark.parametrize("permanent", [False, True])
def test_format_1_gives_a_claim(device, update, permanent):
    device.upload(update.data, permanent=permanent)
    device.boot()
    action = "confirmed" if permanent else "installed"
    assert device.news().endswith(f"/2.0.0.0/{action}/2.0.0.0/ok/none")


def test_the_clients_own_refusal(device, site, product):
    site.publish(product.update("0.255.65535+4294967295"))
    assert [device.poll().result for _ in range(2)] == ["refused"] * 2
    assert told(site)[1:] == [("1.0.0.0", "refused", "0.255.65535.4294967295", "rollback", None)]


def test_a_plain_poll_tells_nothing(device, site, update):
    site.publish(update)
    device.start(site.port)
    assert (device.poll().result, told(site)) == ("ready", [])


def test_news_is_repeated_every_24_polls(device, site, update):
    site.publish(update)
    polls = [number for number in range(50) if device.poll() and told(site)]
    assert polls == [0, 24, 48]


def test_waits_start_short_on_trial_only(device, site, update):
    site.publish(update)
    assert device.poll().wait_s >= 1800
    device.boot()
    device.start(site.port, news=True)
    for mean in [min(10 << number, 3600) for number in range(40)]:
        assert mean // 2 <= device.poll().wait_s <= mean * 3 // 2


@pytest.mark.parametrize(
    ("answer", "requests"),
    [
        (response(b"", "403 Forbidden"), 1),
        (response(b"", "503 Service Unavailable"), 1),
        (response(b"x" * 20_000), 1),
        (redirect("http://elsewhere.example/"), 1),
        (b"HTTP/1.1 40", 2),
        (b"not HTTP\r\n\r\n", 2),
    ],
    ids=["403", "503", "a long page", "a redirect", "cut off", "not HTTP"],
)
def test_any_answer_will_do_and_none_stops_an_update(device, site, update, answer, requests):
    site.publish(update)
    server = ScriptedServer(site.folder, intercept=lambda target: "/news" in target and answer)
    with serving(server):
        device.start(server.port, path="/?token=abc", headers="Key: 1\r\n", news=True)
        polls = [device.poll() for _ in range(2)]
    assert [(poll.result, poll.wait_s >= 1800) for poll in polls] == [("ready", True)] * 2
    news = [lines for lines in server.requests if "/news" in lines[0]]
    assert len(news) == requests
    assert news[0][0].endswith("/none?token=abc HTTP/1.1")
    assert "Key: 1" in news[0]
    assert device.boot().version == "2.0.0+0"


def test_news_that_a_captive_portal_took_is_told_again(device, site):
    portal = ScriptedServer(site.folder, intercept=lambda target: response(b"<html>Log in"))
    with serving(portal):
        device.start(portal.port, news=True)
        assert [device.poll().result for _ in range(2)] == ["bad-response"] * 2
    assert sum("/news" in lines[0] for lines in portal.requests) == 2


def test_each_target_is_told_with_the_budget(make_device, site, product, update):
    device = make_device(Flash(images=2, bootloader=4096))
    device.start(site.port, news=True)
    site.publish(update)
    device.poll()
    assert [parse_news(line.split()[2][1:])[1:4] for line in site.log if "/news" in line] == [
        ("4of4", "0", "1.0.0.0"),
        ("4of4", "1", "0.0.0.0"),
        ("4of4", "255", "0.0.0.0"),
    ]


def test_a_failed_decapsulation_shows_in_the_budget(device, product):
    recipient = Recipient.wrap(product.device_key.public, bytes(32))._replace(wrapped_key=bytes(40))
    record = Record(0, (bytes(32),), recipient)
    device.upload(
        product.draft("2.0.0").fleet_package(bytes(32), 1, record.root(), record.encode()).data
    )
    device.boot()
    assert device.news().endswith("/3of4/0/1.0.0.0/refused/2.0.0.0/key-unwrap-failed/none")
