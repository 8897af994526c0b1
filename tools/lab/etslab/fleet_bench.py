"""Times `sign-update sign --fleet` against bare encapsulation, on one core; and `fleet status`.

The targets are judged on CPU time, which other work on the machine disturbs least.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PublicKey

from etslab import status_bench
from etslab.build import ROOT
from etslab.report import print_table, write_report
from sign_update import api
from sign_update.algorithms import ML_KEM_768
from sign_update.fleet.registry import DEFAULT_GROUP, EnrolledDevice, now, open_registry
from sign_update.fleet.release import FleetRelease
from sign_update.trust.verification import plain_body

TIMES_BARE_MAX = 3
TIMES_SMALL_MAX = 12
MEMORY_MAX_MIB = 512
EXTRA_BYTES_MAX = 2048
FILES_MAX = 1000
FORMAT_2 = "registry-format-2"


class Cost(NamedTuple):
    cpu: float
    wall: float
    memory_mib: float = 0


class Bench:
    """A signer, a firmware image and fleets' keys, in a scratch folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.firmware = os.urandom(256 * 1024)
        self.signer = api.generate_key("ml-dsa-65")
        self.device = api.generate_key("ml-kem-768")
        (folder / "firmware.bin").write_bytes(self.firmware)
        api.save_private_key(folder / "signer.pem", self.signer)

    def keys(self, count: int) -> Iterator[api.PublicKey]:
        """Valid, distinct keys: the last is real, and the others give it another matrix seed.

        They cost as much to encapsulate to as any, and far less to make.
        """
        vector = self.device.public.raw[:-32]
        for number in range(count - 1):
            yield api.PublicKey(ML_KEM_768, vector + number.to_bytes(32))
        yield self.device.public

    def write_keys(self, kind: str, count: int) -> Path:
        path = self.folder / f"{kind}-{count}"
        if kind == "registry":
            # In small transactions, since a child's peak memory starts from that of this process.
            keys = enumerate(self.keys(count))
            with open_registry(path, create=True) as registry:
                for _ in range(0, count, 2000):
                    with registry.transaction():
                        for number, key in islice(keys, 2000):
                            serial = f"SN{number:08}"
                            registry.add(EnrolledDevice(serial, key, DEFAULT_GROUP, now()))
        elif kind == "folder":
            path.mkdir()
            for number, key in enumerate(self.keys(count)):
                (path / f"SN{number:08}.pub").write_bytes(key.pem())
        else:
            with path.open("wb") as file:
                file.writelines(key.raw if kind == "raw" else key.pem() for key in self.keys(count))
                file.flush()
                os.fsync(file.fileno())
        return path

    def bare(self, raw_keys: Path) -> Cost:
        """Loading raw keys and encapsulating to them, and nothing else: not even starting up."""
        cpu, wall = time.process_time(), time.perf_counter()
        with raw_keys.open("rb", 1 << 20) as file:
            while key := file.read(ML_KEM_768.public_size):
                MLKEM768PublicKey.from_public_bytes(key).encapsulate()
        return Cost(time.process_time() - cpu, time.perf_counter() - wall)

    def run(self, *arguments: str) -> Cost:
        """A whole command's cost."""
        command = [sys.executable, "-m", "sign_update", *arguments]
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        wall = time.perf_counter() - start
        if process.returncode:
            raise SystemExit(f"{arguments[0]} failed")
        return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024)

    def sign(self, keys: Path, format: int = 1) -> tuple[Cost, int]:
        """Its cost, and how much longer than a single device's its packages are."""
        release = self.folder / "release"
        shutil.rmtree(release, ignore_errors=True)
        options = ["-k", "signer.pem", "-v", "2.0.0", "--vid", "example.com", "--cid", "sensor"]
        options += ["-H", "0x200", "--pad-header", f"--format={format}", "--fleet", keys.name]
        cost = self.run("sign", *options, "firmware.bin", release.name)

        package = FleetRelease(release).package_for(self.device.public)
        if plain_body(package, self.device) != self.firmware:
            raise SystemExit("the last device cannot decrypt the release")
        single = api.sign(
            self.firmware,
            [self.signer],
            version="2.0.0",
            vid="example.com",
            cid="sensor",
            encrypt_to=self.device.public,
            format=format,
        )
        return cost, package.size - single.size

    def pack(self) -> tuple[Cost, int]:
        """The cost of publishing the last release packed, and the number of the site's files."""
        site = self.folder / "site"
        cost = self.run("publish", "--packed", "--percent=10", "release", site.name)
        files = sum(path.is_file() for path in site.rglob("*"))
        shutil.rmtree(site)
        return cost, files


def measure(folder: Path, devices: int, kinds: list[str], large: bool) -> dict[str, float]:
    """The figures, by `WHAT.DEVICES.QUANTITY`."""
    bench = Bench(folder)
    figures: dict[str, float] = {}

    def note(name: str, cost: Cost) -> None:
        figures.update({f"{name}.{key}": round(value, 3) for key, value in cost._asdict().items()})
        print(f"{name}: {cost.cpu:.1f} s", file=sys.stderr)

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        note(f"bare.{devices}", bench.bare(bench.write_keys("raw", devices)))
        for kind in kinds:
            # A million key files would measure the file system.
            for count in [devices, 10 * devices] if large and kind != "folder" else [devices]:
                keys = bench.write_keys("registry" if kind == FORMAT_2 else kind, count)
                cost, extra = bench.sign(keys, 2 if kind == FORMAT_2 else 1)
                figures[f"{kind}.{count}.extra-bytes"] = extra
                note(f"{kind}.{count}", cost)
                if kind == FORMAT_2:
                    cost, figures[f"packing.{count}.files"] = bench.pack()
                    note(f"packing.{count}", cost)
                if kind == "registry" and count == devices and len(cores) > 1:
                    os.sched_setaffinity(0, cores)
                    note(f"registry-{len(cores)}-cores.{count}", bench.sign(keys)[0])
                    os.sched_setaffinity(0, {max(cores)})
                shutil.rmtree(keys) if keys.is_dir() else keys.unlink()
    finally:
        os.sched_setaffinity(0, cores)
    return figures


def measure_status(folder: Path, lines: int) -> dict[str, dict[str, float]]:
    """The figures of `fleet status`, by the log's format."""
    bench = Bench(folder)
    registry = bench.write_keys("registry", lines // status_bench.LINES_A_DEVICE)
    bench.sign(registry, 2)
    kids = status_bench.plant_receipts(folder / "release")
    figures = {}
    for kind in status_bench.FORMATS:
        figures[kind] = status_bench.measure(registry, folder / "release", kids, kind)
        print(f"status-{kind}.{lines}: {figures[kind]['cpu']:.1f} s", file=sys.stderr)
    return figures


def misses(figures: dict[str, float], devices: int, kinds: list[str]) -> Iterator[str]:
    if figures.get(f"packing.{10 * devices}.files", 0) > FILES_MAX:
        yield f"a packed release is over {FILES_MAX} files"
    for kind in kinds:
        small, large = f"{kind}.{devices}", f"{kind}.{10 * devices}"
        if figures[f"{small}.cpu"] > TIMES_BARE_MAX * figures[f"bare.{devices}.cpu"]:
            yield f"{small} takes over {TIMES_BARE_MAX} times as long as bare encapsulation"
        if figures.get(f"{large}.cpu", 0) > TIMES_SMALL_MAX * figures[f"{small}.cpu"]:
            yield f"{large} takes over {TIMES_SMALL_MAX} times as long as {small}"
        for name in (small, large):
            if figures.get(f"{name}.memory_mib", 0) >= MEMORY_MAX_MIB:
                yield f"{name} takes {MEMORY_MAX_MIB} MiB or more"
            if figures.get(f"{name}.extra-bytes", 0) >= EXTRA_BYTES_MAX:
                yield f"{name} adds {EXTRA_BYTES_MAX} bytes or more to a package"


def _print_signing(figures: dict[str, float], devices: int) -> None:
    rows = []
    for name in (key.removesuffix(".cpu") for key in figures if key.endswith(".cpu")):
        kind, count = name.split(".")
        cpu, wall, memory = (figures[f"{name}.{field}"] for field in Cost._fields)
        ratio = cpu / figures[f"bare.{devices}.cpu"]
        times = [f"{cpu:.1f}", f"{wall:.1f}", f"{ratio:.2f}"]
        extra = figures.get(f"{name}.extra-bytes", "")
        files = figures.get(f"{name}.files", "")
        rows.append([kind, int(count), *times, round(memory) or "", extra, files])
    headings = ["CPU s", "Wall s", "CPU / bare", "Peak MiB", "Bytes more", "Files"]
    print_table(["Keys", "Devices", *headings], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=100_000, help="the smaller fleet's size")
    parser.add_argument("--small-only", action="store_true", help="skip the fleet ten times that")
    kinds = ["registry", FORMAT_2, "pem", "folder"]
    parser.add_argument("--keys", nargs="+", choices=kinds, default=kinds, help="how they are kept")
    parser.add_argument("--log-lines", type=int, default=1_000_000, help="for `fleet status`")
    parser.add_argument("--only", choices=["sign", "status"])
    options = parser.parse_args()

    (ROOT / "build").mkdir(exist_ok=True)  # not the system's temporary folder, which may be RAM
    scratch = partial(tempfile.TemporaryDirectory, prefix="fleet-bench-", dir=ROOT / "build")
    figures: dict[str, float] = {}
    missed: list[str] = []
    if options.only != "status":
        with scratch() as folder:
            figures = measure(Path(folder), options.devices, options.keys, not options.small_only)
        _print_signing(figures, options.devices)
        missed += misses(figures, options.devices, options.keys)
    if options.only != "sign":
        with scratch() as folder:
            status = measure_status(Path(folder), options.log_lines)
        print_table(
            ["Log", "Lines", "CPU s", "Wall s", "Peak MiB", "Progress updates"],
            [[kind, *found.values()] for kind, found in status.items()],
        )
        for kind, found in status.items():
            figures |= {f"status-{kind}.{name}": value for name, value in found.items()}
            missed += status_bench.misses(kind, found)
    write_report("fleet-bench", figures)
    if missed:
        raise SystemExit("\n".join(missed))


if __name__ == "__main__":
    main()
