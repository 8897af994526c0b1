import http.client
import re
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from sign_update.fleet.server import Server
from sign_update.status.log_lines import LineReader
from support.fleet import refused, serving

DATA = bytes(range(100))


@pytest.fixture
def site():
    Path("site").mkdir()
    Path("site/a file").write_bytes(DATA)
    return Path("site")


def fetch(port, path, method="GET", **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.getheader("Content-Range"), response.read()


def test_ranges(site):
    cases = {
        "bytes=10-19": (206, "bytes 10-19/100", DATA[10:20]),
        "bytes=90-": (206, "bytes 90-99/100", DATA[90:]),
        "bytes=99-500": (206, "bytes 99-99/100", DATA[99:]),
        "bytes=-5": (206, "bytes 95-99/100", DATA[95:]),
        "bytes=-500": (206, "bytes 0-99/100", DATA),
        "bytes=100-": (416, "bytes */100", b""),
        "bytes=-0": (416, "bytes */100", b""),
        **dict.fromkeys(["bytes=5-1", "bytes=-", "bytes=0-1,5-6", "lines=1-2"], (200, None, DATA)),
    }
    with serving(Server(site, "127.0.0.1", 0)) as port:
        assert {asked: fetch(port, "/a%20file", Range=asked) for asked in cases} == cases
        assert fetch(port, "/a%20file?x", "HEAD") == (200, None, b"")


def test_only_the_folders_visible_files_are_served(site):
    (site / ".lock").touch()
    (site / "signer.pem").touch()
    (site / "link").symlink_to(Path("app.bin").resolve())
    (site / "loop").symlink_to("loop")
    paths = [
        "/",
        "/.lock",
        "/signer.pem",
        "/link",
        "/loop",
        "/../app.bin",
        "/%2e%2e/app.bin",
        "/%00",
    ]
    with serving(Server(site, "127.0.0.1", 0)) as port:
        for path in [*paths, f"/{Path('app.bin').resolve()}", "/" + "x" * 5000]:
            assert fetch(port, path)[0] == 404, path


def test_the_command_listens_on_loopback_logs_and_stops_cleanly(site):
    command = [sys.executable, "-m", "sign_update", "serve", "site", "--port", "0"]
    command += ["--access-log", "access.log"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as server:
        try:
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", server.stdout.readline())[1])
            assert fetch(port, "/a%20file", Range="bytes=1-2")[2] == DATA[1:3]
            assert "cannot listen" in refused("serve site --port", port)
        finally:
            server.send_signal(signal.SIGINT)
        log = server.stderr.read()
    assert server.returncode == 0
    assert "GET /a%20file HTTP/1.1 206 bytes=1-2" in log
    assert LineReader().request(Path("access.log").read_text())[1] == "/a%20file"


def test_refusals(site):
    assert "not a folder" in refused("serve missing")
    assert "cannot use app.bin for TLS" in refused("serve site --tls-cert app.bin")
