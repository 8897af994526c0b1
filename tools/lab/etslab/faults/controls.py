"""Bootloaders with known defects, which the campaign must find with its ordinary coverage."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from etslab.faults.judge import TWO_TEXTS, Hit


@dataclass(frozen=True)
class Control:
    scenario: str
    hit: Hit
    how: str = ""
    """A pattern for what the judge says of the hit."""
    released: bool = True
    verifications: int = 2
    without: tuple[str, ...] = ()
    """Functions that return success at once."""
    functions: str = ""
    """To save time, only these are faulted."""

    def shown_by(self, hits: Mapping[Hit, str]) -> bool:
        return self.hit in hits and bool(re.search(self.how, hits[self.hit]))


CONTROLS = {
    "body-hashed-once": Control("changed-image", Hit.FORGERY_BOOTED),
    "backup-without-key": Control("install", Hit.SECRET_LEAKED, r"\d{5} bytes .* no key protects"),
    "keystream-used-twice": Control("install", Hit.SECRET_LEAKED, TWO_TEXTS),
    "key-left-open": Control("install", Hit.SECRET_LEAKED, "shares in the state area"),
    "one-verification": Control("old-release", Hit.KEY_REACHED, released=False, verifications=1),
    "no-veil": Control(
        "delta",
        Hit.SECRET_LEAKED,
        "plain firmware",
        released=False,
        without=("ets_veil_toggle",),
        functions="read_piece|memcpy|ets_flash_copy",
    ),
    "no-second-read": Control(
        "install-2",
        Hit.SECRET_LEAKED,
        TWO_TEXTS,
        released=False,
        without=("ets_flash_compare",),
        functions="ets_port_read|ets_flash_read",
    ),
}
