"""Wrapping a content key for every device of a fleet, on all cores."""

import os
import signal
import threading
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path

from sign_update.algorithms import Algorithm
from sign_update.errors import SignUpdateError
from sign_update.fleet.records import Layout
from sign_update.package.proof import leaf_hash
from sign_update.package.recipient import recipient_maker

_BATCH = 1024
# A worker takes about as long to start as these take to wrap.
_BATCHES_PER_WORKER = 4


@dataclass(frozen=True)
class Batch:
    """What some devices' wrapping gives, each joined."""

    leaves: bytes
    receipt_keys: bytes = field(repr=False)
    """Secret, and so never written to a file. Format 1 has none."""


@dataclass(frozen=True)
class Wrapping:
    """The job: from a file of raw keys, end to end, to the recipients in a records file."""

    algorithm: Algorithm
    content_key: bytes = field(repr=False)
    format: int
    keys: Path
    records: Path
    layout: Layout

    def batch(self, first: int) -> Batch:
        """Write the recipients of the batch that starts at `first`."""
        size = self.algorithm.public_size
        with self.keys.open("rb") as file:
            file.seek(first * size)
            keys = file.read(_BATCH * size)
        wrap = recipient_maker(self.algorithm, self.content_key, self.format)
        wrapped = (wrap(keys[start : start + size]) for start in range(0, len(keys), size))
        recipients, receipt_keys = zip(*wrapped, strict=True)
        with self.records.open("r+b") as file:
            file.seek(self.layout.recipient_offset(first))
            file.write(b"".join(recipients))
        return Batch(b"".join(map(leaf_hash, recipients)), b"".join(receipt_keys))

    def run(self, jobs: int | None) -> Generator[Batch, None, None]:
        """Yield the batches in order."""
        firsts = range(0, self.layout.count, _BATCH)
        workers = min(jobs or _cores(), len(firsts) // _BATCHES_PER_WORKER)
        if workers <= 1:
            yield from map(self.batch, firsts)
            return

        from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
        from multiprocessing import get_context

        # Not forked, so that no worker has a copy of the signing keys or of a token's session.
        pool = ProcessPoolExecutor(workers, get_context("spawn"), _follow_parent)
        try:
            yield from pool.map(self.batch, firsts)
        except BrokenProcessPool:
            raise SignUpdateError("a worker process died: try again with fewer --jobs") from None
        finally:
            pool.shutdown(cancel_futures=True)


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return min(os.cpu_count() or 1, 61)  # the most that a pool may have on Windows


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it with the content key in memory."""
    from multiprocessing import parent_process

    def wait() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
