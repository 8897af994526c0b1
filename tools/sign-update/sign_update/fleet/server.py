"""A small HTTP server for development: static files, with Range."""

import re
import socket
import socketserver
import ssl
import sys
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from io import BufferedReader
from os import fstat
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sign_update.errors import SignUpdateError

_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})", re.IGNORECASE)
_KEY_SUFFIXES = {".pem", ".key"}


def requested_range(header: str, size: int) -> range | None:
    """The bytes that a Range header asks for, perhaps none; or None to send the whole file."""
    match = _RANGE.fullmatch(header.strip())
    if not match or not any(match.groups()):
        return None
    first, last = match.groups()
    if not first:
        return range(max(0, size - int(last)), size)
    if not last:
        return range(int(first), size)
    return range(int(first), min(size, int(last) + 1)) if int(first) <= int(last) else None


class _Handler(BaseHTTPRequestHandler):
    server: "Server"
    server_version = "sign-update"
    sys_version = ""
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_GET(self) -> None:
        file = self._open()
        if file is None:
            self._send_head(HTTPStatus.NOT_FOUND, 0)
            return
        with file:
            size = fstat(file.fileno()).st_size
            # We send no validators, so no If-Range can match.
            asked = "" if "If-Range" in self.headers else self.headers.get("Range", "")
            part = requested_range(asked, size)
            if part is None:
                part = range(size)
                self._send_head(HTTPStatus.OK, size)
            elif part:
                self._send_head(
                    HTTPStatus.PARTIAL_CONTENT, len(part), f"{part[0]}-{part[-1]}/{size}"
                )
            else:
                self._send_head(HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, 0, f"*/{size}")
            if part and self.command == "GET":
                self.connection.sendfile(file, part.start, len(part))

    def _open(self) -> BufferedReader | None:
        """The file, unless it is hidden, outside the folder, or named like a private key."""
        try:
            path = (self.server.folder / unquote(self.path.partition("?")[0]).lstrip("/")).resolve()
            hidden = any(
                name.startswith(".") for name in path.relative_to(self.server.folder).parts
            )
            if hidden or path.suffix.lower() in _KEY_SUFFIXES or not path.is_file():
                return None
            return path.open("rb")
        except (OSError, ValueError, RuntimeError):  # RuntimeError: a loop of links
            return None

    def _send_head(self, status: HTTPStatus, length: int, content_range: str = "") -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/octet-stream")
        self.send_header("Content-Length", str(length))
        self.send_header("Accept-Ranges", "bytes")
        if content_range:
            self.send_header("Content-Range", f"bytes {content_range}")
        self.end_headers()

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        headers = getattr(self, "headers", {})  # absent if the request line was bad
        self.log_message("%s %s %s", self.requestline, code, headers.get("Range", ""))
        self.server.access(self.client_address[0], self.requestline, int(code))

    def log_message(self, format: str, *args: Any) -> None:
        line = (format % args).strip().encode("unicode_escape").decode()
        self.server.log(f"{self.client_address[0]} {line}")


class Server(socketserver.ThreadingTCPServer):
    """Serves `folder`, once `serve_forever` is called."""

    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # there it would share a port that is in use
    request_queue_size = 128

    def __init__(
        self,
        folder: Path,
        host: str,
        port: int,
        tls: ssl.SSLContext | None = None,
        log: Callable[[str], None] = lambda line: None,
        access: Callable[[str, str, int], None] = lambda client, request, status: None,
    ) -> None:
        self.folder = folder.resolve()
        self.log = log
        self.access = access
        self._tls = tls
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except (OSError, TypeError) as error:  # TypeError: a name that IDNA cannot encode
            reason = getattr(error, "strerror", None) or error
            raise SignUpdateError(f"cannot listen on {host}, port {port}: {reason}") from error

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        scheme = "https" if self._tls else "http"
        return f"{scheme}://[{host}]:{port}/" if ":" in host else f"{scheme}://{host}:{port}/"

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = self.socket.accept()
        if self._tls:
            # The handshake happens in the client's thread, where a slow one holds up nobody.
            connection = self._tls.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        return connection, address

    def handle_error(self, request: Any, client_address: Any) -> None:
        error = sys.exception()
        if isinstance(error, OSError):  # devices drop connections all the time
            self.log(f"{client_address[0]} {error}")
        else:
            super().handle_error(request, client_address)


def tls_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    """A server's TLS settings. Without `key`, the certificate's file holds that too."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password=lambda: b"")
    except OSError as error:
        raise SignUpdateError(
            f"cannot use {certificate} for TLS: it needs a PEM certificate and its key, "
            f"with no passphrase ({error.strerror})"
        ) from error
    return context
