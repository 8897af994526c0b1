"""To whom a site offers each of its releases."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from sign_update.errors import SignUpdateError
from sign_update.files import StrPath
from sign_update.fleet.index import Offer
from sign_update.fleet.packing import DIRECTORY_NAME, bucket_size, directory_lists
from sign_update.fleet.publication import record_kid
from sign_update.fleet.registry import open_registry
from sign_update.fleet.site import Indexes, open_store
from sign_update.fleet.store import Store


class Audience(NamedTuple):
    offer: Offer
    groups: dict[str, tuple[int, int]]
    """For each group of a registry: how many active devices are offered it, out of how many."""


def read_audiences(site: StrPath, registry: StrPath | None = None) -> list[Audience]:
    store = open_store(site)
    indexes = Indexes(store)
    indexes.require_some()
    offers = [_counted(store, offer) for offer in indexes.offers()]
    if registry is None:
        return [Audience(offer, {}) for offer in offers]
    with open_registry(registry) as opened:
        devices = [(device.key.kid, device.group) for device in opened.devices()]
    sizes = sorted(Counter(group for _, group in devices).items())
    audiences = []
    for offer in offers:
        has_record = _record_finder(store, offer)
        offered = Counter(
            group for kid, group in devices if offer.share.includes(kid) and has_record(kid)
        )
        audiences.append(Audience(offer, {group: (offered[group], size) for group, size in sizes}))
    return audiences


def _counted(store: Store, offer: Offer) -> Offer:
    """index.v1 does not say how many devices a release has."""
    if offer.devices or not offer.record_size:
        return offer
    return offer._replace(devices=len(_published_kids(store, offer)))


def _published_kids(store: Store, offer: Offer) -> set[bytes]:
    return set(filter(None, map(record_kid, store.files(offer.id.hex()))))


def _record_finder(store: Store, offer: Offer) -> Callable[[bytes], bool]:
    if not offer.record_size:
        return lambda kid: True
    if not offer.packed:
        return _published_kids(store, offer).__contains__
    name = f"releases/{offer.id.hex()}/{DIRECTORY_NAME}"
    size = offer.buckets * bucket_size(offer.bucket_slots)
    directory = store.read(name, size)
    if directory is None or len(directory) != size:
        raise SignUpdateError(f"{store}/{name} is missing or cut short: publish the release again")
    return lambda kid: directory_lists(directory, offer, kid)
