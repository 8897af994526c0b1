"""What someone who has seen all of a fleet's news could send to its server."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from http.client import HTTPConnection

from sign_update.status.news import News, dotted

_OUTCOMES = {
    "installed": "ok",
    "confirmed": "ok",
    "reverted": "not-confirmed",
    "refused": "rollback",
}


def forgeries(kids: Sequence[str], version: str, seen: Sequence[News]) -> Iterator[News]:
    """For each device, its own news again, last first; then each outcome, with wrong receipts."""
    yield from reversed(seen)
    version = dotted(version)
    own: dict[str, dict[str, str]] = defaultdict(dict)
    latest: dict[str, list[News]] = defaultdict(list)
    for news in seen:
        if news.receipt:
            own[news.kid][news.action] = news.receipt
            latest[news.action] = [news, *(n for n in latest[news.action] if n.kid != news.kid)][:2]
    for kid in kids:
        for action, error in _OUTCOMES.items():
            relabelled = [receipt for other, receipt in own[kid].items() if other != action]
            borrowed = [news.receipt for news in latest[action] if news.kid != kid][:1]
            for receipt in [*relabelled, *borrowed, os.urandom(16).hex(), None]:
                yield News(kid, "none", "0", version, action, version, error, receipt)


def send(port: int, lines: Sequence[News]) -> None:
    """To the lab's own server, on loopback."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        for news in lines:
            connection.request("GET", f"/{news}")
            connection.getresponse().read()
