"""Times `sign-update fleet status` on a large log, as a part of `make fleet-bench`.

The log is the slowest kind: every line is news of a known device, with a receipt to check.
"""

import gzip
import json
import os
import pty
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import shake_128
from pathlib import Path

from sign_update.fleet.records import receipt_hash
from sign_update.fleet.release import RECORDS_NAME, FleetRelease
from sign_update.status.news import News
from sign_update.status.own_log import combined_line

CPU_MAX_S = 30
MEMORY_MAX_MIB = 512
LINES_A_DEVICE = 5

_START = 1_790_000_000
_SPAN_S = 14 * 86_400


def s3_line(seconds: int, path: str) -> str:
    stamp = combined_line("", seconds, "", 0).partition("[")[2].partition("]")[0]
    return (
        f"{'7e' * 32} updates [{stamp}] 192.0.2.7 - 4C1D0B52E96A77F3 REST.GET.OBJECT {path[1:]} "
        f'"GET {path} HTTP/1.1" 403 AccessDenied 243 - 9 - "-" "etsboot" - {"Qk" * 38} - '
        "ECDHE-RSA-AES128-GCM-SHA256 - updates.s3.example.com TLSv1.2 - -\n"
    )


def cloudfront_line(seconds: int, path: str) -> str:
    moment = f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}"
    rest = (
        "403 - etsboot - - Error " + "Qk" * 28 + " updates.example.com https 290 0.041" + " -" * 14
    )
    return f"{moment} FRA56-P1 512 192.0.2.7 GET cdn.example.com {path} {rest}\n".replace(" ", "\t")


FORMATS: dict[str, Callable[[int, str], str]] = {
    "combined": lambda at, path: combined_line("192.0.2.7", at, f"GET {path} HTTP/1.1", 404),
    "s3": s3_line,
    "cloudfront": cloudfront_line,
}


def _receipt(position: int, place: int) -> bytes:
    return shake_128(b"%d %d" % (position, place)).digest(16)


def plant_receipts(release: Path) -> list[str]:
    """Replace the release's receipt hashes, since synthetic keys can give no receipts.

    Returns the kids, by position.
    """
    with FleetRelease(release).records() as records:
        layout = records.layout
        kids = [kid.hex() for kid, _ in sorted(records.index(), key=lambda entry: entry[1])]
    with (release / RECORDS_NAME).open("r+b") as file:
        file.seek(layout.receipts_offset(0))
        for position in range(len(kids)):
            file.writelines(receipt_hash(_receipt(position, place)) for place in range(3))
    return kids


def _lines(kids: list[str], write: Callable[[int, str], str]) -> Iterator[str]:
    """Every device is on trial, and then one in fifty reverts. The times are in no order."""
    chance = random.Random(1)
    positions = list(range(len(kids)))
    for turn in range(LINES_A_DEVICE):
        chance.shuffle(positions)
        for position in positions:
            place = 0 if turn == 0 else 1 if position % 50 else 2
            action = ("installed", "confirmed", "reverted")[place]
            running, error = ("1.0.0.0", "not-confirmed") if place == 2 else ("2.0.0.0", "ok")
            receipt = _receipt(position, place).hex()
            news = News(kids[position], "4of4", "0", running, action, "2.0.0.0", error, receipt)
            yield write(_START + chance.randrange(_SPAN_S), f"/sensor/{news}")


def measure(registry: Path, release: Path, kids: list[str], kind: str) -> dict[str, float]:
    """The whole command's cost on a gzipped log, with its page, and a terminal to show progress."""
    log, output = release.with_name("access.log.gz"), release.with_name("status.json")
    with gzip.open(log, "wt", compresslevel=1) as file:
        file.writelines(_lines(kids, FORMATS[kind]))
    command = [sys.executable, "-m", "sign_update", "fleet", "status", str(registry)]
    command += ["--release", str(release), "--log", str(log), "--json", "--list", "reverted"]
    command += ["--html", str(release.with_name("status.html"))]
    screen, terminal = pty.openpty()
    start = time.perf_counter()
    with (
        output.open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=terminal) as process,
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux ends a terminal
            while piece := os.read(screen, 4096):
                shown += piece
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    wall = time.perf_counter() - start
    os.close(screen)
    if process.returncode:
        raise SystemExit(f"fleet status failed: {shown[-500:].decode(errors='replace')}")

    found = json.loads(output.read_text())
    reverted = len(range(0, len(kids), 50))
    proved = [found["states"][state]["proved"] for state in ("confirmed", "reverted")]
    if proved != [len(kids) - reverted, reverted]:
        raise SystemExit(f"fleet status miscounted the {kind} log: {found['states']}")
    return {
        "lines": found["logs"]["news"],
        "cpu": round(usage.ru_utime + usage.ru_stime, 3),
        "wall": round(wall, 3),
        "memory_mib": round(usage.ru_maxrss / 1024, 3),
        "progress-updates": shown.count(b"Reading log lines"),
    }


def misses(kind: str, figures: dict[str, float]) -> Iterator[str]:
    if figures["cpu"] >= CPU_MAX_S:
        yield f"the status of the {kind} log takes {CPU_MAX_S} CPU seconds or more"
    if figures["memory_mib"] >= MEMORY_MAX_MIB:
        yield f"the status of the {kind} log takes {MEMORY_MAX_MIB} MiB or more"
    if not figures["progress-updates"]:
        yield f"the status of the {kind} log showed no progress"
