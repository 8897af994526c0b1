"""A host device whose application is the real pull client, and an nginx for it to ask."""

import json
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from etslab.build import Target
from etslab.host_device import Flash, HostDevice
from etslab.product import KeyedProduct
from sign_update.package import Package

NEVER = 2**32 - 1


class Poll(NamedTuple):
    """An ets_pull_report, and what the poll cost."""

    result: str
    error: str
    http_status: int
    version: str
    wait_s: int
    received: int
    """Bytes from the server, headers included."""
    connections: int
    stored: int
    """The last progress that it reported, or 0."""
    target: int = 0


class PullDevice(HostDevice):
    """Call `start` to power up the application, and again for each reset of it."""

    def __init__(
        self,
        product: KeyedProduct,
        image: Package,
        flash: Flash | None = None,
        *,
        target: Target = "sanitized",
        mode: str = "swap",
        **options: Any,
    ) -> None:
        """The options are those of `HostDevice`."""
        project = "tests/pull/native"
        super().__init__(
            product, image, flash, target=target, mode=mode, project=project, **options
        )
        assert isinstance(self._process.args, list)
        self.program: Path = self._process.args[0].with_name("pull-device")
        self._application: subprocess.Popen[str] | None = None

    def start(
        self,
        port: int,
        *,
        host: str = "localhost",
        path: str = "/",
        headers: str = "",
        authority: Path | None = None,
        seed: int = 1,
        interval_s: int = 0,
        retry_s: int = 0,
        permanent: bool = False,
        news: bool = False,
    ) -> None:
        """It connects to `port` on loopback, whatever the host's name; by TLS with `authority`."""
        self._stop()
        command = [self.program, self.path, port, host, path, headers, authority]
        self._application = subprocess.Popen(
            [str(word) for word in command if word is not None],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._tell(f"init {seed} {interval_s} {retry_s} {permanent:d}")
        if news:
            self._tell("tell")

    def poll(self, *, break_after: int = NEVER, piece: int = NEVER, **troubles: int) -> Poll:
        """The link breaks after `break_after` bytes, and gives at most `piece` at a time."""
        assert self._application is not None
        assert self._application.stdout is not None
        self._header.troubles = type(self._header.troubles)(**troubles)
        self._tell(f"poll {break_after} {piece}")
        answer = self._application.stdout.readline()
        if not answer:
            raise RuntimeError(f"the application died with status {self._application.wait()}")
        if self._header.counts.key_reads or self._header.counts.unfed:
            raise RuntimeError("the application read the key, or starved the watchdog")
        return Poll(*json.loads(answer))

    @property
    def operations(self) -> int:
        """The erases and programs of the last poll."""
        return int(self._header.counts.operations)

    def allow_other_hosts(self, *, tls: bool) -> None:
        """Follow redirects to any port of loopback. `tls` is for the device's own server."""
        self._tell(f"allow {tls:d}")

    def forgive(self) -> None:
        self._tell("forgive")

    def _tell(self, line: str) -> None:
        assert self._application is not None
        print(line, file=self._application.stdin, flush=True)

    def _stop(self) -> None:
        if self._application:
            self._application.communicate()

    def __exit__(self, *details: object) -> None:
        self._stop()
        super().__exit__(*details)


def nginx_program() -> str | None:
    return shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


class Nginx:
    """Serves `folder`/site on loopback, as one process, with its own files in `folder`."""

    def __init__(self, folder: Path, bytes_per_second: int = 0) -> None:
        self.folder = folder.resolve()
        self.run: int | None = None
        """Tells one run of the server from the next. None while it is down."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid;
            events {{}}
            http {{
                {" ".join(f"{kind}_temp_path nginx-temp;" for kind in kinds)}
                access_log access.log;
                server {{ listen 127.0.0.1:{self.port}; root site; limit_rate {bytes_per_second}; }}
            }}""")

    def start(self) -> None:
        program = nginx_program()
        if program is None:
            raise RuntimeError("nginx is not installed")
        command = [program, "-p", f"{self.folder}/", "-c", "nginx.conf", "-e", "stderr"]
        with (self.folder / "error.log").open("a") as log:
            self._process = subprocess.Popen(command, stderr=log)
        while self._process.poll() is None:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
                self.run = self._process.pid
                return
            time.sleep(0.02)
        raise RuntimeError((self.folder / "error.log").read_text())

    def kill(self) -> None:
        """Drops every connection at once, but logs the requests that it has answered."""
        self.run = None
        self._process.terminate()
        self._process.wait()

    @contextmanager
    def down(self) -> Iterator[None]:
        self.kill()
        yield
        self.start()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
