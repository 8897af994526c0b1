"""Redirects and tokens. The test's link takes every host name for this computer."""

import pytest

from support.fleet import serving
from support.fleet_site import ScriptedServer, certify, redirect, response

SECRETS = {"headers": "Authorization: Bearer secret\r\n", "path": "/a/b?token=secret"}


@pytest.fixture(autouse=True)
def published(site, product):
    site.publish(product.update("2.0.0"))


def moved_to(location, status="302 Found"):
    """Redirects each file of /a/b to `location`, with its name in the place of NAME."""

    def intercept(target):
        if target.startswith("/a/b/"):
            name = target.partition("?")[0].removeprefix("/a/b/")
            up = "../" * name.count("/")
            return redirect(location.replace("NAME", name).replace("UP/", up), status)

    return intercept


def test_a_token_in_the_query_goes_with_every_request(device, site):
    server = ScriptedServer(site.folder, prefix="/a/")
    with serving(server) as port:
        device.start(port, path="/a?sig=x%2F/?&b")
        assert device.poll().result == "ready"
    targets = [request[0].split()[1] for request in server.requests]
    assert targets[:2] == ["/a/index.v2?sig=x%2F/?&b", "/a/index.v1?sig=x%2F/?&b"]
    assert all(target.endswith("/package?sig=x%2F/?&b") for target in targets[2:])


@pytest.mark.parametrize(
    ("status", "location"),
    [
        (301, "/a/new/NAME"),
        (302, "http://Updates.example/a/new/NAME#part"),
        (303, "HTTP://updates.example:80/a/new/NAME \t"),
        (307, "//updates.example/a/new/NAME"),
        (308, "./UP/../new/NAME"),
        (302, "UP/../../../../a/new/NAME"),
    ],
)
@pytest.mark.parametrize("others", [False, True])
def test_redirects_within_the_server_need_nothing_of_the_link(
    device, site, status, location, others
):
    server = ScriptedServer(site.folder, prefix="/a/new/", intercept=moved_to(location, status))
    with serving(server) as port:
        device.start(port, host="updates.example", **SECRETS)
        if others:
            device.allow_other_hosts(tls=False)
        assert device.poll(piece=1 if others else 512).result == "ready"
    assert server.requests[1][:2] == ["GET /a/new/index.v2 HTTP/1.1", "Host: updates.example"]
    assert all("Authorization: Bearer secret" in request for request in server.requests)


def test_a_redirect_that_adds_only_a_query(device, site):
    server = ScriptedServer(site.folder, intercept=lambda to: "?" not in to and redirect("?key=1"))
    with serving(server) as port:
        device.start(port)
        assert device.poll().result == "ready"


@pytest.mark.parametrize("host", ["cdn.example", "updates.example", "[::1]"])
def test_another_server_gets_no_credential(device, site, host):
    """Another port of the same host is another server. Its own redirects stay with it."""
    store = ScriptedServer(
        site.folder, prefix="/new/", intercept=moved_to(f"/new/NAME?sig={'s' * 1900}")
    )
    front = ScriptedServer(site.folder, intercept=moved_to(f"http://{host}:{store.port}/a/b/NAME"))
    with serving(store), serving(front):
        device.start(front.port, host=f"updates.example:{front.port}", **SECRETS)
        assert device.poll()[:3] == ("bad-response", "ok", 302)
        assert store.requests == []

        device.allow_other_hosts(tls=False)
        assert device.poll(break_after=9000).result == "link-failed"
        assert device.poll().result == "ready"
    assert device.boot().version == "2.0.0+0"
    assert {request[1] for request in store.requests} == {f"Host: {host}:{store.port}"}
    assert "secret" not in str(store.requests)
    assert all(str(request).count("secret") == 2 for request in front.requests)


@pytest.mark.parametrize(
    ("first", "second", "host", "result"),
    [
        ("https", "https", "cdn.example", "ready"),
        ("http", "https", "cdn.example", "ready"),
        ("https", "http", "cdn.example", "bad-response"),
        ("https", "https", "impostor.example", "link-failed"),
    ],
)
def test_tls_is_checked_and_never_given_up(device, site, tmp_path, first, second, host, result):
    ours, theirs = certify(tmp_path, "localhost", "cdn.example")
    store = ScriptedServer(site.folder, tls=second == "https" and theirs)
    intercept = moved_to(f"{second}://{host}:{store.port}/NAME")
    front = ScriptedServer(site.folder, intercept=intercept, tls=first == "https" and ours)
    with serving(store), serving(front):
        device.start(front.port, authority=tmp_path / "all.crt", **SECRETS)
        device.allow_other_hosts(tls=first == "https")
        assert device.poll().result == result
    assert bool(store.requests) == (result == "ready")


def test_tls_that_a_redirect_brought_is_not_given_up_either(device, site, tmp_path):
    [tls] = certify(tmp_path, "cdn.example")
    store = ScriptedServer(site.folder, tls=tls)
    front = ScriptedServer(
        site.folder, intercept=moved_to(f"https://cdn.example:{store.port}/a/b/NAME")
    )
    store.intercept = moved_to(f"http://localhost:{front.port}/NAME")
    with serving(store), serving(front):
        host = f"localhost:{front.port}"
        device.start(front.port, host=host, authority=tmp_path / "all.crt", **SECRETS)
        device.allow_other_hosts(tls=False)
        assert device.poll()[:3] == ("bad-response", "ok", 302)
    assert len(front.requests) == len(store.requests) == 2  # one for each index


@pytest.mark.parametrize(("hops", "result"), [(5, "ready"), (6, "bad-response")])
def test_the_limit_of_redirects(device, site, hops, result):
    def intercept(target):
        return not target.startswith("/x" * hops) and redirect(f"/x{target}")

    server = ScriptedServer(site.folder, prefix="/x" * hops + "/", intercept=intercept)
    with serving(server) as port:
        device.start(port)
        assert device.poll().result == result


@pytest.mark.parametrize(("others", "limit"), [(False, 400), (True, 2048)])
def test_the_limit_of_a_location(device, site, others, limit):
    server = ScriptedServer(site.folder)
    with serving(server) as port:
        for size, result in [(limit + 1, "bad-response"), (limit, "ready")]:
            server.intercept = lambda to, size=size: (
                "?" not in to and redirect(f"{to}?".ljust(size, "x"))
            )
            device.start(port)
            if others:
                device.allow_other_hosts(tls=False)
            assert device.poll().result == result


def test_a_malformed_location_is_not_followed(device, site):
    server = ScriptedServer(site.folder)
    here = f"localhost:{server.port}"
    locations = [
        *["", "#", "/a b", "/é", "http:/index.v1", "http://", "//", f"ftp://{here}/"],
        *[f"http://user@{here}/", f"http://{here}@{here}/", f"http://{here}x/", f"//{here}\\a"],
        *[f"//localhost:{server.port + 65536}/", "//localhost:0/", f"//[::1:{server.port}/"],
        *[f"//{'h' * 254}:{server.port}/", "/index.v1\r\nLocation: ?a"],
    ]
    with serving(server):
        device.start(server.port, host=here)
        device.allow_other_hosts(tls=False)
        for answer in [response(b"", "302 Found"), *map(redirect, locations)]:
            server.intercept = lambda target, answer=answer: answer
            poll = device.poll()
            assert (poll.result, poll.connections) == ("bad-response", 2), answer  # two indexes
