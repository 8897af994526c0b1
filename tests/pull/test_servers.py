"""Servers that are odd, broken or absent, and how long the client then waits."""

import socket
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etslab.product import KeyedProduct
from support.fleet import serving
from support.fleet_site import ScriptedServer, honest, response


def chunked(name, whole, part):
    body = whole[part]
    pieces = [body[start : start + 77] for start in range(0, len(body), 77)]
    head = f"HTTP/1.1 206 OK\r\nCONTENT-range:  BYTES {part.start}-{part.stop - 1}/*\r\n"
    chunks = b"".join(b"%x;a=b\r\n%b\r\n" % (len(piece), piece) for piece in [*pieces, b""])
    return head.encode() + b"Transfer-Encoding: chunked\r\n\r\n" + chunks


ODD = {
    "closes silently": honest,
    "chunked": chunked,
    "ignores Range": lambda name, whole, part: response(whole),
    "HTTP/1.0": lambda name, whole, part: b"HTTP/1.0 200 OK\r\n\r\n" + whole,
    "at most 700 bytes an answer": lambda name, whole, part: honest(
        name, whole, slice(part.start, min(part.stop, part.start + 700))
    ),
    "starts at a 4 KiB boundary": lambda name, whole, part: honest(
        name, whole, slice(part.start // 4096 * 4096, part.stop)
    ),
    "starts at 0": lambda name, whole, part: honest(name, whole, slice(0, len(whole))),
    "chunked, one 2 KiB block an answer": lambda name, whole, part: chunked(
        name, whole, slice(start := part.start // 2048 * 2048, min(len(whole), start + 2048))
    ),
    "long headers": lambda name, whole, part: response(whole, "200 OK", "Cookie: " + "x" * 7000),
}


@pytest.mark.parametrize("piece", [1, 512])
@pytest.mark.parametrize("kind", ODD)
def test_odd_but_lawful_servers(device, site, product, kind, piece):
    site.publish(product.update("2.0.0"))
    with serving(ScriptedServer(site.folder, ODD[kind])) as port:
        device.start(port)
        assert device.poll(piece=piece).result == "ready"
    assert device.boot().version == "2.0.0+0"


def for_package(answer):
    return lambda name, *file: answer(*file) if "package" in name else honest(name, *file)


def index_with(offset, data):
    def answer(name, whole, part):
        if name == "index.v1":
            whole = whole[:offset] + data + whole[offset + len(data) :]
        return honest(name, whole, part)

    return answer


CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
BAD = ("bad-response", "ok")
TOO_NEW = ("refused", "format-too-new")
BROKEN = {
    "not HTTP": (lambda *_: b"SSH-2.0-OpenSSH\r\n", BAD),
    "silent": (lambda *_: b"", ("link-failed", "ok")),
    "a login page": (lambda *_: response(b"<html>" * 100), BAD),
    "endless redirects": (lambda *_: response(b"", "302 Found", "Location: /index.v1"), BAD),
    "overloaded": (lambda *_: response(b"", "503 Busy"), BAD),
    "nothing published": (lambda *_: response(b"", "404 Not Found"), BAD),
    "endless headers": (lambda *_: b"HTTP/1.1 200 OK\r\n" + b"A: b\r\n" * 10_000, BAD),
    "endless chunk size": (lambda *_: CHUNKED + b"1;" + b"x" * 60_000, BAD),
    "huge length": (
        lambda *_: b"HTTP/1.1 200 OK\r\nContent-Length: " + b"9" * 30 + b"\r\n\r\n",
        BAD,
    ),
    "two answers": (lambda name, whole, _: response(whole[:12]) + response(whole[12:]), BAD),
    "a newer index": (index_with(4, b"\2"), TOO_NEW),
    "a newer index of another shape": (lambda *_: response(b"ETSP\2\0\0\0"), TOO_NEW),
    "an index of version 0": (index_with(4, b"\0"), BAD),
    "a torn index": (lambda name, whole, _: response(whole[:50]), BAD),
    "an empty index": (lambda *_: response(b""), BAD),
    "a newer package": (index_with(12 + 16 + 28, b"\x7f"), TOO_NEW),
    "too many offers": (index_with(8, b"\x09"), BAD),
    "a short index": (index_with(8, b"\2"), BAD),
    "no offers": (index_with(8, b"\0"), ("no-release", "ok")),
    "no shared bytes": (index_with(92, bytes(4)), BAD),
    "sizes that overflow": (index_with(92, b"\xff" * 8), BAD),
    "a huge record": (index_with(96, struct.pack("<I", 2449)), BAD),
    "a size past the end": (index_with(93, b"\x70"), ("refused", "bad-tlv")),
    "another digest": (index_with(60, bytes(32)), ("refused", "bad-digest")),
    "a later range": (
        for_package(lambda whole, p: honest("", whole, slice(p.start + 1, p.stop))),
        BAD,
    ),
    "a range that ends too soon": (
        for_package(lambda whole, _: honest("", whole, slice(0, 64))),
        BAD,
    ),
    "a range past 4 GiB": (
        for_package(lambda *_: response(b"", "206 OK", "Content-Range: bytes 0-4294967295/*")),
        BAD,
    ),
    "no range": (for_package(lambda whole, part: response(whole[part], "206 Partial")), BAD),
    "a short file": (for_package(lambda whole, _: response(whole[:-3000])), BAD),
}


@pytest.mark.parametrize("kind", BROKEN)
def test_broken_servers_cost_little_and_no_flash(device, site, update, kind):
    answer, expected = BROKEN[kind]
    site.publish(update)
    with serving(ScriptedServer(site.folder, answer)) as port:
        device.start(port)
        poll = device.poll()
    assert poll[:2] == expected
    assert poll.received < (update.size if kind == "a short file" else 9000)
    assert not any(device.erase_counts("secondary"))


def test_an_envelope_that_changes_after_its_check_is_not_requested(make_device, site):
    """This one is too large to keep, so its start comes a second time."""
    product = KeyedProduct.make(*["ml-dsa-65"] * 3)
    update = product.seal(product.draft("2.0.0", by=range(3)))
    at = update.manifest.size + 1000

    def two_faced(whole, part):
        return honest(
            "", whole[:at] + bytes(8) + whole[at + 8 :] if part.start == 32 else whole, part
        )

    device = make_device(product=product)
    site.publish(update)
    with serving(ScriptedServer(site.folder, for_package(two_faced))) as port:
        device.start(port)
        assert device.poll()[:2] == ("bad-response", "bad-signature")
    device.boot()
    assert device.outcome()[0] == "none"

    device.start(site.port)
    poll = device.poll()
    assert (poll.result, device.boot().version) == ("ready", "2.0.0+0")
    assert poll.received < update.size + len(update.tlv_area) // 2


def test_damaged_responses_never_give_a_wrong_update(device, site, product):
    package = product.update("2.0.0")
    site.publish(package)
    blank = device.snapshot()
    server = ScriptedServer(site.folder, honest)

    @settings(max_examples=80)
    @given(st.integers(0, 3), st.integers(0, 260), st.integers(0, 8), st.binary(max_size=8))
    def check(which, at, removed, inserted):
        def answer(*request):
            data = chunked(*request)
            hit = len(server.requests) == which + 1
            return data[:at] + inserted + data[at + removed :] if hit else data

        server.answer, server.requests = answer, []
        device.restore(blank)
        device.start(server.server_address[1])
        if device.poll().result == "ready":
            assert device.read("secondary", device.build.update_offset).startswith(package.data)

    with serving(server):
        check()


def test_the_request(device, site, update):
    site.publish(update)
    prefix = "/a%20b/" + "c" * 900
    server = ScriptedServer(site.folder, honest, prefix + "/")
    with serving(server) as port:
        device.start(
            port, host="example.com:81", path=prefix, headers="Authorization: Bearer x\r\n"
        )
        assert device.poll().result == "ready"
    first, *_, last = server.requests
    assert first[:2] == [f"GET {prefix}/index.v2 HTTP/1.1", "Host: example.com:81"]
    assert last[-2:] == ["Authorization: Bearer x", f"Range: bytes=32-{update.manifest.size - 1}"]


@pytest.mark.parametrize(
    "config",
    [
        *({"host": host} for host in ["", "a b", "http://a", "a\r\nB: c"]),
        *({"path": path} for path in ["", "a", "/a b", "/a#b", "?a", "/é", "/" * 1025]),
        *({"headers": headers} for headers in ["A: b", "A: b\n", "A: b\r\n\r\n", "A\r\n"]),
    ],
)
def test_a_bad_configuration_sends_nothing(device, site, config):
    device.start(site.port, **config)
    poll = device.poll()
    assert (poll.result, poll.connections) == ("bad-config", 0)


def near(waits, means):
    return all(mean / 2 <= wait <= mean * 1.5 for wait, mean in zip(waits, means, strict=True))


def test_waits_double_up_to_the_interval_and_differ_between_devices(device):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # and never listens
        runs = []
        for seed in range(20):
            device.start(ours.getsockname()[1], seed=seed, interval_s=1000, retry_s=100)
            runs.append([device.poll().wait_s for _ in range(40 if seed == 0 else 6)])
    assert near(runs[0][6:], [1000] * 34)
    assert all(near(waits[:6], [100, 200, 400, 800, 1000, 1000]) for waits in runs)
    firsts = [waits[0] for waits in runs]
    assert min(firsts) < 75 < 125 < max(firsts)


def test_progress_earns_a_quick_retry_and_success_the_interval(device, site, update):
    site.publish(update)
    waits = [device.poll(break_after=0).wait_s for _ in range(5)]
    waits += [device.poll(break_after=9000).wait_s for _ in range(3)]
    assert near([*waits, device.poll().wait_s], [10, 20, 40, 80, 160, 10, 10, 10, 3600])


def test_a_server_that_keeps_changing_releases_cannot_wear_the_flash_quickly(device, site, product):
    waits = []
    for build in range(11):
        site.publish(product.update(f"2.0.0+{build}", 20_000))
        waits.append(device.poll(break_after=9000).wait_s)
    assert near(waits, [min(3600, 10 * 2**step) for step in range(11)])
