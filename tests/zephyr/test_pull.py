"""The application on native_sim pulls an update, and the bare-metal bootloader installs it.

For a build with TLS, the server's certificate and key are in server.pem, beside the root's file.
"""

import asyncio
import random
import re
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from sign_update import api
from sign_update.fleet.index import encode_index
from sign_update.fleet.server import Server, tls_context
from sign_update.image.memory import Memory
from sign_update.smp import server as smp
from sign_update.smp.endpoints import Serial
from sign_update.smp.link import Link
from sign_update.status.news import parse_news
from support.emulated import NAMES, BuiltProduct, EmulatedDevice
from support.fleet_site import ScriptedServer, redirect
from support.zephyr import read_settings, run_tool, wait_until

BODY = random.Random(1).randbytes(200_000)
PIECE = 70_000
SIMULATED_FLASH = 2 * 1024 * 1024


class Relay:
    """Stands between the device and the server. After PIECE bytes of answers it drops the
    connection, and after as many more it goes silent."""

    def __init__(self, port, server):
        self.listener = socket.create_server(("127.0.0.1", port))
        self.server, self.passed, self.troubles = server, 0, ["drop", "silence"]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                far = socket.create_connection(self.server)
                for job in (self._requests, self._answers):
                    threading.Thread(target=job, args=(near, far), daemon=True).start()

    def _requests(self, near, far):
        with near, far, suppress(OSError):
            while data := near.recv(4096):
                far.sendall(data)

    def _answers(self, near, far):
        with suppress(OSError):
            while data := far.recv(4096):
                near.sendall(data)
                self.passed += len(data)
                if self.troubles and self.passed > PIECE * (3 - len(self.troubles)):
                    if self.troubles.pop(0) == "silence":
                        return
                    break
            near.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def options(native_build):
    options = read_settings(native_build / "zephyr/.config")
    assert options["CONFIG_APP_PULL_HOST"] in ("127.0.0.1", "localhost"), "needs a loopback server"
    return options


@pytest.fixture
def tls(options):
    if "CONFIG_APP_PULL_TLS" not in options:
        return None
    return tls_context(Path(options["CONFIG_APP_PULL_CA"]).with_name("server.pem"), None)


@contextmanager
def running(server):
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def serving(server, options):
    """Run `server` where the device looks for it."""
    with running(server):
        relay = Relay(int(options["CONFIG_APP_PULL_PORT"]), server.server_address)
        with relay.listener:
            yield relay
            relay.listener.shutdown(socket.SHUT_RDWR)


@contextmanager
def powered(native_build, flash):
    """Run the application, and yield a function that gives its log. Leaving is a power cut."""
    log = flash.with_suffix(".log")
    command = [native_build / "zephyr/zephyr.exe", f"--flash={flash}"]
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        try:
            yield log.read_text
        finally:
            process.kill()
            print(log.read_text())


def publish(folder):
    """Write flash.bin, update.bin and site/, and return the board and the update."""
    product = BuiltProduct("nrf52840dk")
    update = product.release("2.0.0", BODY)
    (folder / "update.bin").write_bytes(update)
    run_tool("sign-update", "publish", folder / "update.bin", folder / "site")
    (folder / "flash.bin").write_bytes(product.image().read(0, SIMULATED_FLASH, 0xFF))
    return product.board, update


def test_pull_follows_a_redirect_to_another_server(native_build, options, tls, tmp_path):
    _, update = publish(tmp_path)
    with running(Server(tmp_path / "site", "127.0.0.1", 0, tls)) as store:
        scheme, host = "https" if tls else "http", options["CONFIG_APP_PULL_HOST"]
        origin = f"{scheme}://{host}:{store.server_address[1]}"
        front = ScriptedServer(tmp_path, intercept=lambda path: redirect(origin + path), tls=tls)
        with serving(front, options), powered(native_build, tmp_path / "flash.bin") as log:
            wait_until(lambda: "pull: " in log(), "the first poll")
            assert "pull: ready" in log()
    assert update in (tmp_path / "flash.bin").read_bytes()


def test_pull_through_a_dropped_connection_and_a_restart(native_build, options, tls, tmp_path):
    board, update = publish(tmp_path)
    flash = tmp_path / "flash.bin"
    start = board.areas["secondary"].address + board.update_offset

    def stored(offset):
        return flash.read_bytes()[start + offset :][:64] == update[offset:][:64]

    with serving(Server(tmp_path / "site", "127.0.0.1", 0, tls), options) as relay:
        with powered(native_build, flash) as log:
            wait_until(lambda: not relay.troubles and stored(PIECE * 3 // 2), "the second piece")
            assert "pull: link-failed" in log()

            port = re.search(r"pseudotty: (\S+)", log())[1]
            upload = ["--port", port, "--timeout", 30, "image", "upload", tmp_path / "update.bin"]
            assert "rc=10" in run_tool("smpmgr", *upload, status=1)  # busy
        assert not stored(len(BODY))

        with powered(native_build, flash) as log:
            wait_until(lambda: "pull: ready" in log(), "the rest")
        # Had either attempt begun again from 0, a whole piece would have come twice.
        assert relay.passed < len(update) + PIECE

        device = EmulatedDevice(board, Memory([(0, flash.read_bytes()[: len(board.flash)])]))
        report = device.boot()
        assert (report.action, report.version) == ("installed", "2.0.0+0")
        assert device.runs(BODY)

        installed = device.machine.flash.read(0, len(board.flash))
        flash.write_bytes(bytes(installed).ljust(SIMULATED_FLASH, b"\xff"))
        with powered(native_build, flash) as log:
            wait_until(lambda: "pull: up-to-date" in log(), "the next poll")
            assert re.search(r"running 2\.0\.0\+0 on trial.*confirmed", log(), re.DOTALL)
            time.sleep(1)  # the next poll is several seconds off
            assert log().count("pull:") == 1


def test_the_same_news_goes_to_the_server_and_over_smp(native_build, options, tls, tmp_path):
    async def ask(port):
        device = smp.Server(Link(Serial(port, 115_200), 10), 69, None)
        try:
            return await device.news(0), await device.status(3)
        finally:
            await device.link.close()

    publish(tmp_path)
    (tmp_path / "site/index.v1").write_bytes(encode_index(1, []))
    requests = []
    server = Server(tmp_path / "site", "127.0.0.1", 0, tls, requests.append)
    with serving(server, options), powered(native_build, tmp_path / "flash.bin") as log:
        wait_until(lambda: "pull: no-release" in log(), "the first poll")
        news, other = asyncio.run(ask(re.search(r"pseudotty: (\S+)", log())[1]))
    assert parse_news(news)[2:5] == ("0", "1.0.0.0", "none")
    assert f"/{news} " in requests[-1]
    assert (other.error, other.limit) == ("wrong-target", None)


def test_a_delta_is_pulled_tried_and_reverted(native_build, options, tls, tmp_path):
    if "CONFIG_ETSBOOT_ADD_TRUST" not in options or "CONFIG_ETSBOOT_DELTAS" not in options:
        pytest.skip("built without deltas or added anchors")
    product = BuiltProduct("nrf52840dk")
    board, flash, changed = product.board, tmp_path / "flash.bin", b"changed" + BODY
    device, added = product.device(), api.generate_key("ml-dsa-65")
    # The client then has to find the release's signer in the state area.
    first = product.release("2.0.0", BODY, add_trust=[added.public])
    assert device.boot(upload=first, permanent=True).action == "installed"

    api.save_private_key(tmp_path / "added.pem", added)
    api.save_private_key(tmp_path / "device.pem", product.device_key)
    run_tool("sign-update", "getpub", "-k", tmp_path / "device.pem", "-o", tmp_path / "device.pub")
    for name, body in (("old.bin", BODY), ("new.bin", changed)):
        (tmp_path / name).write_bytes(bytes(0x200) + body)
    sign = ["sign", "-k", tmp_path / "added.pem", "--fleet", tmp_path / "device.pub", "-v", "3.0.0"]
    sign += ["--vid", NAMES["vid"], "--cid", NAMES["cid"], "-H", 0x200, "--board", "nrf52840dk"]
    sign += ["--delta-from", tmp_path / "old.bin", tmp_path / "new.bin", tmp_path / "release"]
    run_tool("sign-update", *sign)
    run_tool("sign-update", "publish", tmp_path / "release", tmp_path / "site")

    def poll(device):
        """Returns the application's log, and the device as it has left that."""
        contents = bytes(device.machine.flash.read(0, len(board.flash)))
        flash.write_bytes(contents.ljust(SIMULATED_FLASH, b"\xff"))
        with powered(native_build, flash) as log:
            wait_until(lambda: "pull: " in log(), "a poll")
        return log(), EmulatedDevice(board, Memory([(0, flash.read_bytes()[: len(board.flash)])]))

    with serving(Server(tmp_path / "site", "127.0.0.1", 0, tls), options) as relay:
        log, device = poll(device)
        assert "pull: ready" in log
        assert relay.passed < len(BODY) / 10

        assert (device.boot().action, device.runs(changed)) == ("installed", True)
        assert (device.boot().action, device.runs(BODY)) == ("reverted", True)
        assert "pull: failed-before (version 3.0.0+0, error not-confirmed" in poll(device)[0]
