"""Where a release, or a set of them, goes among a site's offers, and which of those stay."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

from sign_update.errors import SignUpdateError
from sign_update.fleet.index import MAX_OFFERS, Offer
from sign_update.fleet.publication import Publication
from sign_update.fleet.share import EVERYONE
from sign_update.package.targets import BOOTLOADER


class Wishes(NamedTuple):
    """What the user has said. None is left to the release and to the site."""

    keep: bool | None
    hundredths: int | None
    packed: bool | None

    def check(self, releases: Sequence[Publication]) -> None:
        """Refuse what these releases cannot do. They are in order of target."""
        for release in releases:
            # A client may pass over a later format than 1, and then take the next offer.
            if self.keep and release.offer.format == 1:
                release.require_fleet("--keep")
            if self.hundredths is not None:
                release.require_fleet("--percent")
            if self.packed:
                release.require_fleet("--packed")
        if len(releases) > 1:
            _check_set(releases)

    def keeps(self, releases: Sequence[Publication]) -> bool:
        if self.keep is not None:
            return self.keep
        staged = (release.records and release.records.layout.staged for release in releases)
        return self.hundredths is not None or any(staged)


def _check_set(releases: Sequence[Publication]) -> None:
    for release in releases:
        if release.offer.target == BOOTLOADER:
            raise SignUpdateError(f"{release.source} is a bootloader, which is published alone")
        if release.offer.format == 1:
            raise SignUpdateError(f"{release.source} is in format 1, but a set needs format 2")
    for first, second in pairwise(releases):
        both = f"{first.source} and {second.source}"
        if first.offer.target == second.offer.target:
            raise SignUpdateError(f"{both} are for the same image, but a set has one of each")
        if first.audience != second.audience or any(
            a != b for a, b in zip_longest(first.kids(), second.kids())
        ):
            raise SignUpdateError(f"{both} are not for the same devices, as a set must be")


def line_up(
    releases: Sequence[Publication], before: Sequence[Offer], wishes: Wishes
) -> list[Offer]:
    """Arrange the releases, and return all the offers, with theirs in its place."""
    members = tuple(release.offer.id for release in releases)
    groups = [list(group) for _, group in groupby(before, lambda offer: offer.members)]
    same = [group for group in groups if group[0].members == members]
    others = [group for group in groups if group not in same]
    adds_to = []
    if all(release.records and release.records.layout.addition for release in releases):
        images = [release.offer.image_digest for release in releases]
        adds_to = [group for group in others if [old.image_digest for old in group] == images]

    models = [group[0] for group in (*same, *adds_to)]
    hundredths = wishes.hundredths
    if hundredths is None and same:
        hundredths = same[0][0].hundredths
    elif hundredths is None:
        hundredths = min(_share_so_far(release, before) for release in releases)
    for release in releases:
        packings = [old.packed for old in before if old.id == release.offer.id]
        packed = [*packings, *(model.packed for model in models), False][0]
        packed = packed if wishes.packed is None else wishes.packed
        release.arrange(members if len(members) > 1 else (), hundredths, packed)
    ours = [release.offer for release in releases]

    if hundredths != EVERYONE:
        wishes = wishes._replace(hundredths=hundredths)
    if not wishes.keeps(releases):
        targets = {offer.target for offer in ours}
        others = [group for group in others if any(old.target not in targets for old in group)]
        place = 0
    elif same and wishes.hundredths is not None:
        place = groups.index(same[0])
    else:
        # Behind the release that it adds to, whose devices then never ask for a record in it.
        place = others.index(adds_to[-1]) + 1 if adds_to else 0
    offers = [offer for group in (*others[:place], ours, *others[place:]) for offer in group]
    if max(Counter(offer.target for offer in offers).values()) > MAX_OFFERS:
        raise SignUpdateError(
            f"the site offers {MAX_OFFERS} releases for that target, the most that a device reads: "
            "--withdraw one, or --replace them all"
        )
    return [_packed_as(offer, ours) for offer in offers]


def _share_so_far(release: Publication, before: Sequence[Offer]) -> int:
    """Only --percent widens a rollout: not a new partner, a new signature or more devices."""
    if own := [old.hundredths for old in before if old.id == release.offer.id]:
        return max(own)
    layout = release.records and release.records.layout
    if not layout or (layout.staged and not layout.addition):
        return EVERYONE  # Its devices were chosen when it was signed.
    image = (release.offer.target, release.offer.image_digest)
    alike = (old.hundredths for old in before if (old.target, old.image_digest) == image)
    return min(alike, default=EVERYONE)


def _packed_as(offer: Offer, ours: Sequence[Offer]) -> Offer:
    """A release that is in several sets has its files only once."""
    for new in ours:
        if new.id == offer.id:
            return offer._replace(buckets=new.buckets, bucket_slots=new.bucket_slots)
    return offer


def check_not_in_a_set(release: Publication, before: Sequence[Offer]) -> None:
    """Refuse what would part a release from its set, as when its partners have been forgotten."""
    offers = [offer for offer in before if offer.id == release.offer.id]
    if offers and all(offer.together for offer in offers):
        raise SignUpdateError(
            f"{release.source} is on offer in a set: name all of that, or add --force to offer "
            "it alone"
        )
