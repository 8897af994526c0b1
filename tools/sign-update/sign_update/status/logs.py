"""Access logs as a stream of news: files and folders, gzipped or not."""

import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from sign_update.errors import SignUpdateError
from sign_update.files import KIB, open_input, text_stream
from sign_update.fleet.progress import counter
from sign_update.status.log_lines import LineError, LineReader
from sign_update.status.news import PREFIX, News, parse_news

LINE_MAX = 256 * KIB

_GZIP_MAGIC = b"\x1f\x8b"
_NEWS_IN_PATH = f"/{PREFIX}"


@dataclass
class LogTotals:
    files: int = 0
    requests: int = 0
    news: int = 0
    malformed_news: int = 0
    unreadable_lines: int = 0
    first_unreadable: str | None = None
    """As FILE:LINE."""
    last_time: int = 0


def log_files(paths: Iterable[Path]) -> list[Path]:
    """The files, and all but the hidden ones below each folder, once each."""

    def refuse(error: OSError) -> None:
        raise SignUpdateError(f"cannot read {error.filename}: {error.strerror}")

    found: list[Path] = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        before = len(found)
        for folder, folders, names in os.walk(path, onerror=refuse):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            found += [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
        if len(found) == before:
            raise SignUpdateError(f"the folder {path} has no logs")
    return list(dict.fromkeys(found))


def read_news(files: Iterable[Path], totals: LogTotals) -> Iterator[tuple[int, News]]:
    """Each piece of news and when it was logged. Adds to `totals` as it goes."""
    with counter("Reading log lines") as show:
        for path in files:
            requests, unreadable = totals.requests, totals.unreadable_lines
            with _open_log(path) as text:
                lines = _lines(path, text, lambda: show(totals.requests))
                yield from _news_in(path, lines, totals)
            if totals.requests == requests and totals.unreadable_lines > unreadable:
                raise SignUpdateError(
                    f"{path} is not an access log in the combined format of nginx and Apache, "
                    "in S3's, or in CloudFront's with the fields date, time and cs-uri-stem"
                )
            totals.files += 1


@contextmanager
def _open_log(path: Path) -> Iterator[TextIO]:
    with open_input(path) as file:
        zipped = cast(io.BufferedReader, file).peek(2).startswith(_GZIP_MAGIC)
        try:
            with text_stream(cast(BinaryIO, gzip.open(file)) if zipped else file) as text:
                yield text
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise SignUpdateError(f"{path} is damaged or cut short: copy it again") from None


def _lines(path: Path, text: TextIO, progress: Callable[[], None]) -> Iterator[str]:
    """Read in blocks, which is much quicker through gzip than by `readline`."""
    unfinished = ""
    while block := text.read(LINE_MAX):
        progress()
        lines = (unfinished + block).split("\n")
        if len(lines[0]) > LINE_MAX:
            raise SignUpdateError(
                f"{path} has a line of over {LINE_MAX:,} characters: is it a log?"
            )
        unfinished = lines.pop()
        yield from lines
    yield unfinished


def _news_in(path: Path, lines: Iterable[str], totals: LogTotals) -> Iterator[tuple[int, News]]:
    read = LineReader().request
    for number, line in enumerate(map(str.strip, lines), 1):
        try:
            request = read(line) if line else None
        except LineError:
            totals.unreadable_lines += 1
            totals.first_unreadable = totals.first_unreadable or f"{path}:{number}"
            continue
        if request is None:
            continue
        time, target = request
        totals.requests += 1
        if time > totals.last_time:
            totals.last_time = time
        if start := target.rfind(_NEWS_IN_PATH) + 1:
            if news := parse_news(target[start:]):
                totals.news += 1
                yield time, news
            else:
                totals.malformed_news += 1
