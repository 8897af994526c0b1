"""The log that `upload` and `serve` write, in the combined format."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from sign_update.errors import SignUpdateError
from sign_update.files import check_output
from sign_update.status.log_lines import MONTHS, LineError, LineReader
from sign_update.status.logs import LINE_MAX

_REQUEST_MAX = 8192


def combined_line(client: str, seconds: float, request: str, status: int) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    stamp = f"{moment:%d}/{MONTHS[moment.month - 1]}/{moment:%Y:%H:%M:%S} +0000"
    # Whatever could end the field or the line is escaped, as nginx does.
    escaped = request[:_REQUEST_MAX].encode("unicode_escape").decode().replace('"', r"\x22")
    return f'{client} - - [{stamp}] "{escaped}" {status} - "-" "-"\n'


@contextmanager
def appending(path: Path | None) -> Iterator[Callable[[str, str, int], None]]:
    """Yield a function that logs a client, its request and the status, unless `path` is None.

    Each line is one write, so several stations can share a log.
    """
    if path is None:
        yield lambda client, request, status: None
        return
    check_output(path)
    try:
        if path.is_file() and not _is_plain_log(path):
            raise SignUpdateError(f"{path} is not a plain access log: choose another file")
        file = path.open("ab", buffering=0)
    except OSError as error:
        raise SignUpdateError(f"cannot write {path}: {error.strerror or error}") from error

    def append(client: str, request: str, status: int) -> None:
        file.write(combined_line(client, time.time(), request, status).encode())

    with file:
        yield append


def _is_plain_log(path: Path) -> bool:
    """Whether it is empty or starts with a request. A slip must not append to a package."""
    with path.open("rb") as file:
        line = file.readline(LINE_MAX).decode(errors="replace")
    try:
        return not line or LineReader().request(line) is not None
    except LineError:
        return False
