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


def shares_on(site: str, releases: Sequence[FleetRelease]) -> list[Share]:
    """As the site has it now. A release that it does not offer goes to nobody."""
    indexes = Indexes(open_store(site))
    indexes.require_some()
    shares = {offer.id: offer.share for offer in indexes.offers()}
    return [shares.get(release.id, Share(release.id, 0)) for release in releases]
