"""A device's news, as app/lib/portable/news.c writes it. Anyone can send such a line."""

import re
from functools import lru_cache
from typing import NamedTuple

PREFIX = "news.v1/"

_VERSION = r"([0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,5}\.[0-9]{1,10})"
_NEWS = re.compile(
    rf"{re.escape(PREFIX)}([0-9a-f]{{64}})/(none|[0-9]{{1,3}}of[0-9]{{1,3}})/(0|[1-9][0-9]{{0,2}})"
    rf"/{_VERSION}/(none|installed|confirmed|reverted|refused)"
    rf"/{_VERSION}/([a-z][a-z0-9-]{{0,31}})/(?:([0-9a-f]{{32}})|none)"
)


class News(NamedTuple):
    """The fields as they were sent. Versions have the form 1.2.3.4."""

    kid: str
    budget: str
    """Such as "3of4": the failed decapsulations that are left, of how many. Or "none"."""
    target: str
    running: str
    action: str
    version: str
    error: str
    receipt: str | None

    def __str__(self) -> str:
        return PREFIX + "/".join([*self[:-1], self.receipt or "none"])


def parse_news(text: str) -> News | None:
    """None unless `text` is exactly one piece of news."""
    match = _NEWS.fullmatch(text)
    return News._make(match.groups()) if match else None


@lru_cache(maxsize=64)
def failures_left(budget: str) -> int | None:
    """None unless some of the budget has been spent."""
    left, _, whole = budget.partition("of")
    return int(left) if whole and int(left) < int(whole) else None


def dotted(version: str) -> str:
    """1.2.3+4 as news has it."""
    return version.replace("+", ".")


def undotted(version: str) -> str:
    return "+".join(version.rsplit(".", 1))
