"""The time and the path of a request, from one line of an access log.

A client chooses much of a line, such as its user name and its User-Agent. So each field is found
by its place, and none by searching for what it should look like. Lines are cut with the methods of
`str`, which take half the time of a regular expression.
"""

import json
import re
from datetime import datetime
from functools import lru_cache

MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905

_TIME_LIMIT = 4_102_444_800  # the year 2100, so that a time fits in 32 bits
_MINUTES_KEPT = 1 << 16
_SECONDS = {f":{second:02}": second for second in range(61)}
_STAMP_SIZE = len("[06/Feb/2026:13:05:38 +0100] ")
_S3_FIELDS_AFTER_TIME = 5
_CLOUDFRONT_FIELDS = ("date", "time", "cs-uri-stem")
_CLOUDFRONT_USUAL_PLACES = (0, 1, 7)


class LineError(Exception):
    """The line is in no format that we know."""


class LineReader:
    """Reads the lines of one file in order, since CloudFront names its columns at the top."""

    def __init__(self) -> None:
        self._places: tuple[int, ...] = _CLOUDFRONT_USUAL_PLACES

    def request(self, line: str) -> tuple[int, str] | None:
        """Seconds since 1970, and the path without its query. None for a heading or a comment."""
        try:
            if line[0] == "#":
                if line.startswith("#Fields:"):
                    self._places = ()  # without the columns that we need, no row can be read
                    self._places = tuple(map(line.split()[1:].index, _CLOUDFRONT_FIELDS))
                return None
            if line[0] == "{":
                record = json.loads(line)
                return _cloudfront(*(str(record[name]) for name in _CLOUDFRONT_FIELDS))
            if "] " in line:  # CloudFront escapes every space
                return _combined(line)
            date, time, path = self._places
            cells = line.split("\t", max(self._places) + 1)
            return _cloudfront(cells[date], cells[time], cells[path])
        except (ValueError, LookupError, RecursionError):
            raise LineError from None


def _combined(line: str) -> tuple[int, str]:
    """For nginx, Apache and S3."""
    # The time is the last bracket before the request's quotation mark. A user name may have
    # brackets, but servers escape that mark in it. Apache writes an empty name as "".
    head, _, rest = line.partition('"')
    if rest.startswith('" ['):
        head, _, rest = rest[1:].partition('"')
    if head.endswith("\\"):  # Apache's escape: this mark is the client's, and so may the time be
        raise LineError
    start = head.rindex("[")
    stamp, between = head[start : start + _STAMP_SIZE], head[start + _STAMP_SIZE :]
    time = _combined_minute(stamp[:18], stamp[21:]) + _SECONDS[stamp[18:21]]
    if between and between.count(" ") != _S3_FIELDS_AFTER_TIME:
        if between.split(" ")[_S3_FIELDS_AFTER_TIME] != "-":
            raise LineError
        return time, ""  # an action of S3's own, with a dash for the request
    words = rest[: rest.index('"')].split(" ", 2)
    return time, words[1].partition("?")[0] if len(words) > 1 else ""


def _cloudfront(date: str, time: str, path: str) -> tuple[int, str]:
    if not path.startswith(("/", "-")):  # the columns have moved
        raise LineError
    return _iso_minute(date, time[:5], "+0000") + _SECONDS[time[5:]], path


@lru_cache(maxsize=_MINUTES_KEPT)
def _combined_minute(start: str, end: str) -> int:
    """From the text around the seconds. Not by strptime, whose month names follow the locale."""
    match = re.fullmatch(r"\[(..)/(...)/(....):(..:..) (.....)\] ", start + end)
    if not match:
        raise LineError
    day, month, year, time, zone = match.groups()
    return _iso_minute(f"{year}-{MONTHS.index(month) + 1:02}-{day}", time, zone)


@lru_cache(maxsize=_MINUTES_KEPT)
def _iso_minute(date: str, time: str, zone: str) -> int:
    text = f"{date} {time}{zone}"
    if not re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d[-+]\d{4}", text, re.ASCII):
        raise LineError
    seconds = int(datetime.fromisoformat(text).timestamp())
    if not 0 < seconds < _TIME_LIMIT:
        raise LineError
    return seconds
