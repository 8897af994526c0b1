"""The time and the path of a request, from one line of an access log.

A client chooses much of a line, such as its user name and its User-Agent. So each field is found
by its place, and none by searching for what it should look like.
"""

import json
import re
from datetime import UTC, datetime
from functools import lru_cache

_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
_TIME_LIMIT = 1 << 32

# nginx, Apache and S3. The time is the last one before the first quotation mark, since servers
# escape that mark in a user name, and Apache writes an empty name as "". S3 has five more fields
# before the request, and a dash for its own actions.
_COMBINED = re.compile(
    r'[^"]*(?:"" )?\[(\d\d/[A-Za-z]{3}/\d{4}:\d\d:\d\d:\d\d [-+]\d{4})\] '
    r'(?:(?:[^ "]+ ){5})?(?:"(?:[A-Z]+ ([^ "?]*))?[^"]*"|- )',
    re.ASCII,
)
_CLOUDFRONT_FIELDS = ("date", "time", "cs-uri-stem")
_CLOUDFRONT_USUAL_PLACES = (0, 1, 7)
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", re.ASCII)


class LineError(Exception):
    """The line is in no format that we know."""


class LineReader:
    """Reads the lines of one file in order, since CloudFront names its columns at the top."""

    def __init__(self) -> None:
        self._places: tuple[int, ...] = _CLOUDFRONT_USUAL_PLACES

    def request(self, line: str) -> tuple[int, str] | None:
        """Seconds since 1970, and the path without its query. None for a heading or a comment."""
        try:
            if line.startswith("#"):
                if line.startswith("#Fields:"):
                    self._places = ()  # without the columns that we need, no row can be read
                    self._places = tuple(map(line.split()[1:].index, _CLOUDFRONT_FIELDS))
                return None
            if line.startswith("{"):
                record = json.loads(line)
                return _cloudfront(*(record[name] for name in _CLOUDFRONT_FIELDS))
            if match := _COMBINED.match(line):
                return _combined_time(match[1]), match[2] or ""
            cells = line.split("\t")
            return _cloudfront(*(cells[place] for place in self._places))
        except (ValueError, LookupError, TypeError, RecursionError):
            raise LineError from None


def _cloudfront(*fields: object) -> tuple[int, str]:
    date, time, path = fields
    if not isinstance(path, str) or not _ISO_TIME.fullmatch(moment := f"{date} {time}"):
        raise LineError
    return _seconds(f"{moment}+00:00"), path


@lru_cache(maxsize=1024)
def _combined_time(text: str) -> int:
    """06/Feb/2026:00:00:38 +0100. Not by strptime, whose month names follow the locale."""
    month = _MONTHS.index(text[3:6]) + 1
    return _seconds(f"{text[7:11]}-{month:02}-{text[:2]} {text[12:20]}{text[21:]}")


def _seconds(iso: str) -> int:
    seconds = int(datetime.fromisoformat(iso).timestamp())
    if not 0 < seconds < _TIME_LIMIT:
        raise LineError
    return seconds


def combined_line(client: str, seconds: float, request: str, status: int, agent: str) -> str:
    """A line in the combined format. Whatever could end a field is escaped, as nginx does."""
    time = datetime.fromtimestamp(seconds, UTC)
    stamp = f"{time:%d}/{_MONTHS[time.month - 1]}/{time:%Y:%H:%M:%S} +0000"
    return f'{client} - - [{stamp}] "{_escaped(request)}" {status} - "-" "{_escaped(agent)}"\n'


def _escaped(text: str) -> str:
    return text.encode("unicode_escape").decode().replace('"', r"\x22")
