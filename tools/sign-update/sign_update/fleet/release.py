"""A fleet release: a folder with the bytes that all devices share, and every device's record."""

import mmap
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice, pairwise
from pathlib import Path

from sign_update.algorithms import Algorithm
from sign_update.errors import PackageError, SignUpdateError
from sign_update.files import StrPath, open_input, read_bytes, write_bytes
from sign_update.fleet.device_keys import check_key, keys_in_file, keys_in_folder
from sign_update.fleet.folders import atomic_folder
from sign_update.fleet.progress import counter
from sign_update.fleet.recipients import Wrapping
from sign_update.fleet.records import (
    KID_SIZE,
    MAX_DEVICES,
    Layout,
    Records,
    entry_position,
    index_entry,
)
from sign_update.fleet.registry import is_database, open_registry
from sign_update.fleet.tree import HASH_SIZE, build_tree, depth_for
from sign_update.image.memory import MAX_DATA
from sign_update.keys import PublicKey
from sign_update.package import Package, parse_package
from sign_update.package.container import digest_of
from sign_update.package.proof import record_size

SHARED_NAME = "shared.bin"
RECORDS_NAME = "records.bin"


def write_release(
    keys: StrPath,
    outdir: StrPath,
    content_key: bytes,
    build: Callable[[int, bytes, bytes], bytes],
    *,
    groups: Sequence[str] = (),
    jobs: int | None = None,
) -> int:
    """Make the folder `outdir`, whole or not at all, and return the number of devices.

    `keys` is a registry, a folder of .pub files, or a file of PEM keys. `build` is called once,
    with the tree's depth and root and one device's record, and returns that device's package.
    Workers are spawned, so a script that calls this needs `if __name__ == "__main__"`.
    """
    with atomic_folder(Path(outdir)) as draft:
        spool, records = draft / "keys", draft / RECORDS_NAME
        algorithm, index = _gather_keys(Path(keys), groups, spool)
        layout = Layout(len(index), record_size(algorithm, 0) - 4, staged=bool(groups))
        records.write_bytes(layout.header())

        leaves = bytearray()
        batches = Wrapping(algorithm, content_key, spool, records, layout).run(jobs)
        with counter("Encapsulating", layout.count) as show, closing(batches):
            for batch in batches:
                leaves += batch
                show(len(leaves) // HASH_SIZE)
        spool.unlink()

        levels, root = build_tree(bytes(leaves))
        with records.open("ab") as file:
            file.writelines(levels)
            file.writelines(index)
            file.flush()
            os.fsync(file.fileno())
        with _open_records(records) as written:
            record = written.record(0)
        _write_shared(draft, build(depth_for(layout.count), root, record), record)
    return layout.count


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


def _gather_keys(source: Path, groups: Sequence[str], spool: Path) -> tuple[Algorithm, list[bytes]]:
    """Check every key, and copy it to `spool`. Returns their KEM and the sorted index."""
    first = None
    index = []
    with spool.open("wb", 1 << 20) as file, counter("Checking keys") as show:
        for position, key in enumerate(read_keys(source, groups)):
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
        raise SignUpdateError(f"{source} has no {lacking}{' in that group' if groups else ''}")

    index.sort()
    for pair in pairwise(index):
        if pair[0][:KID_SIZE] == pair[1][:KID_SIZE]:
            # Names are not kept, to save memory: read up to the two again.
            earlier, later = (
                next(islice(read_keys(source, groups), position, None), first).source
                for position in sorted(map(entry_position, pair))
            )
            raise SignUpdateError(f"{later} repeats {earlier}: every device needs its own key")
    return first.algorithm, index


def _write_shared(folder: Path, package: bytes, record: bytes) -> None:
    if parse_package(package).record != record:
        raise SignUpdateError(f"that package is not from the release in {folder}")
    write_bytes(folder / SHARED_NAME, package[: -len(record)], in_place=True)


@contextmanager
def _open_records(path: Path) -> Iterator[Records]:
    with open_input(path) as file:
        if not os.fstat(file.fileno()).st_size:
            raise SignUpdateError(f"{path} is empty: copy or sign it again")
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with data:
        yield Records(path, data)


def require_finished(package: Package, name: StrPath) -> None:
    """Refuse what no device could install: a missing signature, or a damaged body."""
    if package.pending:
        raise SignUpdateError(f"{name} still needs a signature: see `sign-update attach`")
    if digest_of(package.header, package.body) != package.payload.stored_digest:
        raise PackageError("bad-digest", f"{name} is damaged: its body is not the signed one")


class FleetRelease:
    """A folder that `write_release` made."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        if not (self.folder / SHARED_NAME).is_file():
            raise SignUpdateError(f"{folder} is not a fleet release: `sign --fleet` makes those")
        self.shared = read_bytes(self.folder / SHARED_NAME, MAX_DATA, "release")

    @contextmanager
    def records(self) -> Iterator[Records]:
        with _open_records(self.folder / RECORDS_NAME) as records:
            yield records

    def sample(self, kids: Iterable[bytes] = ()) -> bytes:
        """One device's package, which may still lack signatures: that of one of `kids`, if any."""
        with self.records() as records:
            found = filter(None, map(records.find, kids))
            return self._complete(next(found, None) or records.record(0)).data

    def resign(self, package: bytes) -> None:
        """Take the signatures of `package`, which is the sample with others attached."""
        with self.records() as records:
            record = records.record(0)
        _write_shared(self.folder, package, record)
        self.shared = package[: -len(record)]

    def package_for(self, device: PublicKey) -> Package:
        device.require_device_key()
        with self.records() as records:
            record = records.find(device.kid)
        if record is None:
            raise SignUpdateError(
                f"{self.folder} was not made for {device.source}: "
                "that device was retired, in another group, or not yet enrolled"
            )
        package = self._complete(record)
        require_finished(package, self.folder)
        return package

    def _complete(self, record: bytes) -> Package:
        try:
            package = parse_package(self.shared + record)
        except PackageError as error:
            raise PackageError(error.name, f"{self.folder}: {error.message}") from None
        fleet, proof = package.fleet, package.envelope.record
        if not fleet or not proof or proof.root() != fleet.root:
            raise PackageError(
                "bad-fleet-proof", f"{self.folder}: {RECORDS_NAME} is damaged, or another release's"
            )
        return package
