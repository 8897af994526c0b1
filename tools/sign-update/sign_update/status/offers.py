"""Which of a release's devices are offered it."""

from collections.abc import Sequence

from sign_update.fleet.release import FleetRelease
from sign_update.fleet.share import EVERYONE, Share
from sign_update.fleet.site import Indexes, open_store


def share_at(release: FleetRelease, hundredths: int | None) -> Share:
    """As `publish --percent` would choose them. None is all."""
    with release.records() as records:
        kids = (kid for kid, _ in records.index())
        return Share.of(kids, release.id, EVERYONE if hundredths is None else hundredths)


def shares_on(site: str, releases: Sequence[FleetRelease]) -> list[tuple[FleetRelease, Share]]:
    """As the site has them now: one for each set that a release is in, or one of nobody."""
    indexes = Indexes(open_store(site))
    indexes.require_some()
    found = []
    for release in releases:
        shares = [offer.share for offer in indexes.offers() if offer.id == release.id]
        found += [(release, share) for share in shares or [Share(release.id, 0)]]
    return found
