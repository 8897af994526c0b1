"""Making a fleet release: a record for each device, and one signature."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from sign_update.errors import SignUpdateError
from sign_update.files import StrPath, write_bytes
from sign_update.fleet.folders import atomic_folder
from sign_update.fleet.gathering import gather_keys
from sign_update.fleet.progress import counter
from sign_update.fleet.recipients import Wrapping
from sign_update.fleet.records import Layout, receipt_hash
from sign_update.fleet.release import (
    RECORDS_NAME,
    FleetRelease,
    open_records,
    patch_name,
    write_shared,
)
from sign_update.fleet.tree import HASH_SIZE, build_tree, depth_for
from sign_update.package.cipher import RECEIPT_SIZE, receipts_of
from sign_update.package.proof import record_size
from sign_update.package.recipient import CONTENT_KEY_SIZE
from sign_update.trust.signing import ReleasePlan

_RECEIPT_KEY_SIZE = 32


def write_release(
    plan: ReleasePlan,
    keys: StrPath,
    outdir: StrPath,
    *,
    groups: Sequence[str] = (),
    except_in: Sequence[StrPath] = (),
    jobs: int | None = None,
) -> int:
    """Make the folder `outdir`, whole or not at all, and return the number of devices.

    `keys` is a registry, a folder of .pub files, or a file of PEM keys. Devices that have a record
    in one of the releases `except_in` are left out. Workers are spawned, so a script that calls
    this needs `if __name__ == "__main__"`.
    """
    if not plan.full:
        raise SignUpdateError("a fleet release needs the full image, for devices to fall back on")
    content_key = os.urandom(CONTENT_KEY_SIZE)
    with atomic_folder(Path(outdir)) as draft:
        spool, records = draft / "keys", draft / RECORDS_NAME
        algorithm, index = gather_keys(Path(keys), groups, _kids_in(except_in), spool)
        layout = Layout(
            len(index),
            record_size(algorithm, 0) - 4,
            staged=bool(groups or except_in),
            addition=bool(except_in),
            has_receipts=plan.format > 1,
        )
        records.write_bytes(layout.header())

        leaves, receipt_keys = bytearray(), []
        batches = Wrapping(algorithm, content_key, plan.format, spool, records, layout).run(jobs)
        with counter("Encapsulating", layout.count) as show, closing(batches):
            for batch in batches:
                leaves += batch.leaves
                receipt_keys.append(batch.receipt_keys)
                show(len(leaves) // HASH_SIZE)
        spool.unlink()

        levels, root = build_tree(bytes(leaves))
        with records.open("r+b") as file:
            file.seek(layout.level_offsets[0])
            file.writelines(levels)
            file.writelines(index)
            file.truncate(layout.file_size)
            file.flush()
            with open_records(records) as written:
                record = written.record(0)
            full, *patches = plan.fleet_packages(content_key, depth_for(layout.count), root, record)
            file.writelines(_receipt_hashes(receipt_keys, full.envelope.digest))
            file.flush()
            os.fsync(file.fileno())
        write_shared(draft, full.data, record)
        for patch in patches:
            write_bytes(draft / patch_name(patch.number), patch.header + patch.body)
    return layout.count


def _receipt_hashes(batches: Iterable[bytes], manifest_digest: bytes) -> Iterator[bytes]:
    for keys in batches:
        for start in range(0, len(keys), _RECEIPT_KEY_SIZE):
            receipts = receipts_of(keys[start : start + _RECEIPT_KEY_SIZE], manifest_digest)
            for place in range(0, len(receipts), RECEIPT_SIZE):
                yield receipt_hash(receipts[place : place + RECEIPT_SIZE])


def _kids_in(releases: Sequence[StrPath]) -> set[bytes]:
    kids: set[bytes] = set()
    for folder in releases:
        with FleetRelease(folder).records() as records:
            kids.update(kid for kid, _ in records.devices())
    return kids
