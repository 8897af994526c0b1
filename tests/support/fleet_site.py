"""A published site on loopback, whose server keeps a log and can misbehave."""

import socketserver
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from sign_update.fleet.server import tls_context
from sign_update.fleet.site import publish, read_index


def response(body, status="200 OK", *headers):
    lines = [f"HTTP/1.1 {status}", f"Content-Length: {len(body)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + body


def redirect(location, status="302 Found"):
    return response(b"Moved", status, f"Location: {location}")


def certify(folder, *names):
    """Write NAME.crt and NAME.key for each host, and all.crt. Returns each server's settings."""
    for name in names:
        command = "openssl req -x509 -newkey ed25519 -nodes -days 1"
        command += f" -subj /CN={name} -keyout {name}.key -out {name}.crt"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "all.crt").write_text("".join((folder / f"{n}.crt").read_text() for n in names))
    return [tls_context(folder / f"{name}.crt", folder / f"{name}.key") for name in names]


@dataclass
class Site:
    folder: Path
    port: int = 0
    log: list = field(default_factory=list)

    def publish(self, package):
        """Returns the file that is served."""
        path = self.folder.parent / "update.bin"
        path.write_bytes(package.data)
        publish(path, self.folder, force=True)
        return self.folder / "releases" / read_index(self.folder)[0].id.hex() / "package"

    def ranges(self):
        """Where each request for a package began, since the last call."""
        lines, self.log[:] = self.log[:], []
        return [int(line.split("bytes=")[1].split("-")[0]) for line in lines if "/package" in line]


class _Script(socketserver.StreamRequestHandler):
    def handle(self):
        lines = list(iter(lambda: self.rfile.readline().decode().rstrip(), ""))
        self.server.requests.append(lines)
        headers = dict(line.split(": ", 1) for line in lines[1:])
        first, _, last = headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
        target = lines[0].split()[1]
        if early := self.server.intercept(target):
            self.wfile.write(early)
            return
        name = target.partition("?")[0].removeprefix(self.server.prefix)
        if not (self.server.folder / name).is_file():
            self.wfile.write(response(b"", "404 Not Found"))
            return
        whole = (self.server.folder / name).read_bytes()
        part = slice(int(first), int(last) + 1 if last else len(whole))
        self.wfile.write(self.server.answer(name, whole, part))


def honest(name, whole, part):
    content_range = f"Content-Range: bytes {part.start}-{part.stop - 1}/{len(whole)}"
    return response(whole[part], "206 Partial Content", content_range)


class ScriptedServer(socketserver.TCPServer):
    """Sends `answer(name, file's bytes, slice asked for)`, then closes without having said so.

    If `intercept(path and query)` gives bytes, it sends those instead.
    """

    def __init__(self, folder, answer=honest, prefix="/", intercept=lambda target: None, tls=None):
        super().__init__(("127.0.0.1", 0), _Script)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.port, self.intercept = self.server_address[1], intercept
        self.folder, self.answer, self.prefix, self.requests = folder, answer, prefix, []
