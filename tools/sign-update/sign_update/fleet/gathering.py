"""The devices that a release is to be made for."""

from collections.abc import Iterator, Sequence, Set
from itertools import islice, pairwise
from pathlib import Path

from sign_update.algorithms import Algorithm
from sign_update.errors import SignUpdateError
from sign_update.fleet.device_keys import check_key, keys_in_file, keys_in_folder
from sign_update.fleet.progress import counter
from sign_update.fleet.records import KID_SIZE, MAX_DEVICES, entry_position, index_entry
from sign_update.fleet.registry import is_database, open_registry
from sign_update.keys import PublicKey


def read_keys(source: Path, groups: Sequence[str]) -> Iterator[PublicKey]:
    if source.exists() and not source.is_dir() and not source.is_file():
        raise SignUpdateError(f"{source} is a pipe or a device: save the keys in a file")
    if not source.is_dir() and is_database(source):
        with open_registry(source) as registry:
            yield from (device.key for device in registry.devices(groups))
    elif groups:
        raise SignUpdateError(f"{source} has no groups: only a fleet registry does")
    elif source.is_dir():
        yield from (key for _, key in keys_in_folder(source))
    else:
        yield from keys_in_file(source)


def gather_keys(
    source: Path, groups: Sequence[str], served: Set[bytes], spool: Path
) -> tuple[Algorithm, list[bytes]]:
    """Check every key whose kid is not in `served`, and copy it to `spool`.

    Returns their KEM and the sorted index.
    """

    def wanted() -> Iterator[PublicKey]:
        return (key for key in read_keys(source, groups) if key.kid not in served)

    first = None
    index = []
    with spool.open("wb", 1 << 20) as file, counter("Checking keys") as show:
        for position, key in enumerate(wanted()):
            check_key(key)
            first = first or key
            if key.algorithm is not first.algorithm:
                raise SignUpdateError(
                    f"{key.source} is {key.algorithm}, but {first.source} is {first.algorithm}: "
                    "a release takes one KEM, so make one for each"
                )
            if position == MAX_DEVICES:
                raise SignUpdateError(f"a release takes at most {MAX_DEVICES:,} devices")
            index.append(index_entry(key.kid, position))
            file.write(key.raw)
            show(position)
    if first is None:
        lacking = ".pub files" if source.is_dir() else "active devices"
        lacking += " in that group" * bool(groups) + " without a record already" * bool(served)
        raise SignUpdateError(f"{source} has no {lacking}")

    index.sort()
    for pair in pairwise(index):
        if pair[0][:KID_SIZE] == pair[1][:KID_SIZE]:
            # Names are not kept, to save memory: read up to the two again.
            earlier, later = (
                next(islice(wanted(), position, None), first).source
                for position in sorted(map(entry_position, pair))
            )
            raise SignUpdateError(f"{later} repeats {earlier}: every device needs its own key")
    return first.algorithm, index
