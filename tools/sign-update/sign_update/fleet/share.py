"""Which of a release's devices are offered it. app/lib/pull/index.c ranks a device the same way."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from sign_update.errors import SignUpdateError

EVERYONE = 10_000
"""100%. Shares are counted in hundredths of a percent."""
RANKS = 1 << 31


def parse_percent(text: str) -> int:
    """From "12.5" or "12.5%" to 1250."""
    match = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,2})?)%?", text.strip())
    if not match or Decimal(match[1]) > 100:
        raise SignUpdateError(
            f"{text[:40]!r} is not a percentage from 0 to 100, with at most two decimals"
        )
    return int(Decimal(match[1]) * 100)


def percent_text(hundredths: int) -> str:
    return f"{hundredths / 100:g}%"


def rank(kid: bytes, release_id: bytes) -> int:
    """A device's place in the queue. The id is mixed in so that others go first the next time."""
    return (int.from_bytes(kid[28:], "little") ^ int.from_bytes(release_id[:4], "little")) >> 1


def share_of(count: int, hundredths: int) -> int:
    """Rounded up, so that only 0% is nobody."""
    return -(-count * hundredths // EVERYONE)


class Share(NamedTuple):
    """The devices whose rank is below `bound`."""

    release_id: bytes
    bound: int

    @classmethod
    def of(cls, kids: Iterable[bytes], release_id: bytes, hundredths: int) -> "Share":
        """The first of `kids`, which are all the release's devices."""
        if hundredths == EVERYONE:
            return cls(release_id, RANKS)
        ranks = sorted(rank(kid, release_id) for kid in kids)
        taken = share_of(len(ranks), hundredths)
        return cls(release_id, ranks[taken - 1] + 1 if taken else 0)

    def includes(self, kid: bytes) -> bool:
        return rank(kid, self.release_id) < self.bound
