"""`upload --log` writes the device's news where `fleet status` can read it."""

from dataclasses import replace

import pytest

from sign_update.status.logs import LogTotals, read_news
from support.smp_device import UPLOAD
from support.transcript import error_of

NEWS = (0, 69, 1)


@pytest.fixture(scope="module")
def update(product):
    return replace(product, format=2).update("1.1.0+7", 5000)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "uploads.log"


def logged(log):
    return [(news.kid, *news[3:]) for _, news in read_news([log], LogTotals())]


def test_each_outcome_is_added_with_its_receipt(upload, product, update, log):
    assert upload(update, "--log", log).exit_code == 0
    assert upload(update, "--log", log, "--confirm").exit_code == 0
    assert upload(product.update("0.9.0"), "--log", log).exit_code == 1
    receipts = update.recipient.receipts(product.device_key, update.envelope.digest)
    kid = product.device_key.public.kid.hex()
    assert logged(log) == [
        (kid, "1.1.0.7", "installed", "1.1.0.7", "ok", receipts.installed.hex()),
        (kid, "1.1.0.7", "confirmed", "1.1.0.7", "ok", receipts.confirmed.hex()),
        (kid, "1.1.0.7", "refused", "0.9.0.0", "rollback", None),
    ]


@pytest.mark.parametrize("answer", [{"rc": 8}, {"news": 'a"\nb'}, {"news": 1}])
def test_a_device_without_news_is_logged_as_a_claim(upload, device, product, update, log, answer):
    device.meddle = lambda command, request, usual: [answer if command == NEWS else usual()]
    assert upload(update, "--log", log).exit_code == 0
    kid = product.device_key.public.kid.hex()
    assert logged(log) == [(kid, "1.1.0.7", "installed", "1.1.0.7", "ok", None)]


def test_a_refusal_is_not_logged_in_another_devices_name(upload, device, product, log):
    device.gives_news = False
    neighbour = replace(product, device_key=product.make().device_key)
    assert "nothing was added to" in upload(neighbour.update("1.1.0"), "--log", log).stderr
    assert logged(log) == []


def test_news_is_asked_for_only_with_a_log(upload, device, update):
    assert (upload(update).exit_code, device.count(NEWS)) == (0, 0)


def test_a_bad_log_stops_it_before_the_upload(upload, device, update, tmp_path):
    (tmp_path / "notes.txt").write_text("Not a log\n")
    assert "is not a plain access log" in error_of(upload(update, "--log", tmp_path / "notes.txt"))
    assert "cannot write" in error_of(upload(update, "--log", tmp_path / "none/a.log"))
    assert device.count(UPLOAD) == 0
