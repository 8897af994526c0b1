"""Fleet releases, from the registry to the primary slot."""

import pytest

from etslab import fleet_rollout
from etslab.build import ROOT
from etslab.fleet_client import Nginx, nginx_program
from etslab.product import KeyedProduct
from sign_update.algorithms import KEMS
from sign_update.fleet.index import Offer, encode_index
from sign_update.fleet.registry import enrol
from sign_update.keys import save_private_key
from sign_update.package.proof import MAX_DEPTH, record_size
from support import fleet
from support.fleet_site import ScriptedServer, honest, redirect, response
from support.needs import require


@pytest.fixture
def nginx():
    require(nginx_program(), "nginx")


@pytest.fixture
def devices(make_device, product, tmp_path, monkeypatch):
    """A canary and another, enrolled in the current folder."""
    monkeypatch.chdir(tmp_path)
    save_private_key("signer.pem", product.signers[0])
    (tmp_path / "app.bin").write_bytes(fleet.FIRMWARE)
    for number, group in enumerate(["canary", "default"]):
        enrol("fleet.db", fleet.device(number).public, f"SN{number}", group)
    return [make_device(product=KeyedProduct(product.signers, fleet.device(n))) for n in range(2)]


def test_a_staged_rollout(devices, site):
    canary, other = devices
    fleet.sign_fleet("fleet.db", "first", "--group", "canary", version="3.0.0")
    fleet.run("publish first site")
    assert other.poll().result == "no-release"

    fleet.sign_fleet("fleet.db", "stable", version="2.0.0")
    fleet.run("publish stable site")
    fleet.run("publish first site")
    for device, version in [(canary, "3.0.0+0"), (other, "2.0.0+0")]:
        assert device.poll(break_after=9000).result == "link-failed"
        assert device.poll().result == "ready"
        assert device.boot().version == version
        device.confirm()
        device.start(site.port)
        assert device.poll().result == "up-to-date"

    fleet.sign_fleet("fleet.db", "everyone", version="3.0.0")
    fleet.run("publish everyone site")
    assert [canary.poll().result, other.poll().result] == ["up-to-date", "ready"]
    assert other.boot().version == "3.0.0+0"


def test_another_devices_record_is_refused_before_the_body(devices, site):
    fleet.sign_fleet()
    fleet.run("publish release site")
    ours, theirs = (
        next(site.folder.rglob(fleet.device(number).public.kid.hex())) for number in range(2)
    )
    ours.write_bytes(theirs.read_bytes())
    theirs.write_bytes(theirs.read_bytes()[:-1] + bytes([theirs.read_bytes()[-1] ^ 1]))
    errors = [device.poll()[:2] for device in devices]
    assert errors == [("refused", "wrong-recipient"), ("refused", "bad-fleet-proof")]
    assert 32 not in site.ranges()


PAGE = b"<!DOCTYPE html><title>Welcome to the hotel</title>" + b"<p>Sign in.</p>" * 3000
PORTALS = {
    "a page": response(PAGE),
    "a short page": response(PAGE[:300]),
    "a page with no length": b"HTTP/1.0 200 OK\r\n\r\n" + PAGE,
    "a redirect to a page": redirect("/login"),
    "status 511": response(PAGE, "511 Network Authentication Required"),
}


@pytest.mark.parametrize("portal", PORTALS)
def test_a_captive_portal_delays_an_update_by_one_retry(devices, site, portal):
    device = devices[0]
    fleet.sign_fleet()
    fleet.run("publish release site")
    blank = device.snapshot()
    server = ScriptedServer(site.folder)
    with fleet.serving(server) as port:
        # The page in the place of index.v2 alone only leads on to index.v1.
        for hit, request in enumerate(["index.v1", "record", "envelope", "body"], 1):
            answers = [None] * hit + [PORTALS[portal]]
            server.intercept = lambda target, answers=answers: (
                response(PAGE) if target == "/login" else answers and answers.pop(0)
            )
            device.restore(blank)
            device.start(port)
            poll = device.poll()
            assert (poll.result, poll.stored, answers) == ("bad-response", 0, []), request
            assert poll.wait_s <= 15
            assert device.poll().result == "ready", request
    assert device.boot().version == "2.0.0+0"


def test_the_index_and_a_record_may_come_in_parts(devices, site):
    def meagre(name, whole, part):
        most = 2000 if "package" in name else 40
        return honest(name, whole, slice(part.start, min(part.stop, part.start + most)))

    fleet.sign_fleet()
    fleet.run("publish release site")
    with fleet.serving(ScriptedServer(site.folder, meagre)) as port:
        devices[0].start(port)
        assert devices[0].poll().result == "ready"
    assert devices[0].boot().version == "2.0.0+0"


def test_the_largest_record_fits_the_clients_buffer():
    largest = max(record_size(kem, MAX_DEPTH) for kem in KEMS)
    header = (ROOT / "app/lib/pull/include/ets/pull.h").read_text()
    assert largest <= int(header.partition("#define ETS_PULL_RECORD_MAX ")[2].partition("U")[0])


@pytest.mark.usefixtures("nginx")
def test_the_largest_fleet_costs_a_device_under_2_kib(make_device, site, product, update, tmp_path):
    with Nginx(tmp_path) as server:

        def download():
            device = make_device()
            device.start(server.port)
            poll = device.poll()
            assert (poll.result, device.boot().version) == ("ready", "2.0.0+0")
            return poll.received

        site.publish(update)
        single = download()

        # One device's files of a release for 16 million.
        package = product.seal_for_fleet(product.draft("2.0.0", 20_000), MAX_DEPTH, 12345)
        shared, kid = package.data[: -len(package.record)], package.recipient.kid.hex()
        offer = Offer.of(package, shared)
        folder = site.folder / "releases" / offer.id.hex()
        (folder / kid[:2]).mkdir(parents=True)
        (folder / kid[:2] / kid).write_bytes(package.record)
        (folder / "package").write_bytes(shared)
        (site.folder / "index.v1").write_bytes(encode_index(1, [offer]))
        extra = download() - single
    print(f"{extra} bytes more, HTTP headers included")
    assert extra < 2048


@pytest.mark.usefixtures("nginx")
def test_a_short_rollout_through_nginx(tmp_path):
    figures = fleet_rollout.roll_out(
        tmp_path, 20, 10, "sanitized", packed=True, released_client=False
    )
    assert fleet_rollout.defects(figures) == []
    assert fleet_rollout.defects(figures | {"status-wrong": 1, "control.status-wrong": 0}) == [
        "status-wrong is not 0",
        "the run had no control.status-wrong",
    ]
