"""A published site on loopback, whose server keeps a log and can misbehave."""

import socketserver
from dataclasses import dataclass, field
from pathlib import Path

from sign_update.fleet.site import publish, read_index


def response(body, status="200 OK", *headers):
    lines = [f"HTTP/1.1 {status}", f"Content-Length: {len(body)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + body


@dataclass
class Site:
    folder: Path
    port: int = 0
    log: list = field(default_factory=list)

    def publish(self, package):
        """Returns the file that is served."""
        path = self.folder.parent / "update.bin"
        path.write_bytes(package.data)
        publish(path, self.folder)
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
        name = lines[0].split()[1].removeprefix(self.server.prefix)
        whole = (self.server.folder / name).read_bytes()
        part = slice(int(first), int(last) + 1 if last else len(whole))
        self.wfile.write(self.server.answer(name, whole, part))


def honest(name, whole, part):
    content_range = f"Content-Range: bytes {part.start}-{part.stop - 1}/{len(whole)}"
    return response(whole[part], "206 Partial Content", content_range)


class ScriptedServer(socketserver.TCPServer):
    """Sends `answer(name, file's bytes, slice asked for)`, then closes without having said so."""

    def __init__(self, folder, answer, prefix="/"):
        super().__init__(("127.0.0.1", 0), _Script)
        self.folder, self.answer, self.prefix, self.requests = folder, answer, prefix, []
