"""One line of progress on standard error, if that is a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PERIOD_S = 0.1


@contextmanager
def counter(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number done. The line is erased when the block ends."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda done: None
        return
    line = ""
    due = 0.0

    def show(done: int) -> None:
        nonlocal line, due
        if time.monotonic() >= due:
            due = time.monotonic() + _PERIOD_S
            line = f"{label}: {done:,}" + (f" of {total:,} ({done / total:.0%})" if total else "")
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)
