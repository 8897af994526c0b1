"""Signs deltas between releases of real firmware, and installs each on the emulated nRF52840."""

import argparse
import io
import json
import resource
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from statistics import geometric_mean

from etslab.build import ROOT, build
from etslab.report import print_table, write_report
from sign_update import api
from sign_update.package import parse_package
from sign_update.sim import application
from sign_update.sim.machine import Machine
from sign_update.sim.session import power_up

BOARD = "nrf52840dk"
LIMITS = {
    "ratio": 0.55,
    "worst-ratio": 0.85,
    "compressed-ratio": 1.07,
    "instructions": 170_000_000,
    "sign-seconds": 30,
}
"""Each figure must stay under its limit."""

_NPM_PACKAGE = "@pybricks/firmware"
_CACHE = ROOT / "build/deltas"
_HEADER_SIZE = 0x200
_VID, _CID = "example.com", "sensor"


class CampaignError(Exception):
    """Firmware could not be had, or an update did not give it."""


@dataclass(frozen=True)
class Pair:
    name: str
    old: bytes
    new: bytes
    address: int
    best_peer: int
    best_small_peer: int
    xz: int


@dataclass(frozen=True)
class Result:
    pair: Pair
    delta: int
    compressed: int
    instructions: int
    seconds: float
    """Of the CPU, for the slower of the two `sign` commands."""


def _run(*command: str | Path, folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise CampaignError(f"{' '.join(map(str, command))} failed: {done.stderr.strip()}")


def _firmware(hub: str, version: str, digest: str) -> bytes:
    """Return one hub's firmware from that version of the npm package, which is kept in build/."""
    folder = _CACHE / version
    if not folder.exists():
        _CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_CACHE) as scratch:
            download = Path(scratch, "download")
            download.mkdir()
            _run("npm", "pack", "--ignore-scripts", f"{_NPM_PACKAGE}@{version}", folder=download)
            download.rename(folder)
    with tarfile.open(next(folder.glob("*.tgz"))) as archive:
        member = archive.extractfile(f"package/build/{hub}.zip")
        assert member is not None
        firmware = zipfile.ZipFile(io.BytesIO(member.read())).read("firmware-base.bin")
    if sha256(firmware).hexdigest() != digest:
        raise CampaignError(f"{hub} in {folder} has the wrong SHA-256")
    return firmware


def read_pairs(path: Path) -> list[Pair]:
    return [
        Pair(
            f"{entry['firmware']} {entry['old']} to {entry['new']}",
            _firmware(entry["firmware"], entry["old"], entry["sha256"][0]),
            _firmware(entry["firmware"], entry["new"], entry["sha256"][1]),
            int(entry["address"], 0),
            entry["best_peer"],
            entry["best_small_peer"],
            entry["xz"],
        )
        for entry in json.loads(path.read_text())
    ]


class Bench:
    """The default build of the bootloader, and keys in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._board = api.load_board(BOARD)
        firmware = build(".", "cortex-m4", board=BOARD)
        self._bootloader = api.load_bootloader(firmware / "bootloader.hex", self._board)
        self._tool("keygen", "-k", "signer.pem", "-t", "ml-dsa-65")
        self._tool("keygen", "-k", "device.pem", "-t", "ml-kem-768")
        self._tool("getpub", "-k", "device.pem", "-o", "device.pub")
        self._signer = api.load_private_key(folder / "signer.pem")
        self._device_key = api.load_private_key(folder / "device.pem")

    def measure(self, pair: Pair) -> Result:
        (self._folder / "old.bin").write_bytes(pair.old)
        (self._folder / "new.bin").write_bytes(pair.new)
        delta, seconds = self._sign(pair, "--delta-from", "old.bin")
        compressed, more_seconds = self._sign(pair, "--compress")
        return Result(
            pair,
            delta=len(parse_package(delta).body),
            compressed=len(parse_package(compressed).body),
            instructions=self.install(pair, delta),
            seconds=max(seconds, more_seconds),
        )

    def install(self, pair: Pair, package: bytes) -> int:
        """Return the instructions from reset to the jump, on a device that ran `pair.old`."""
        image = api.provision(
            self._board,
            self._bootloader,
            api.Policy([self._signer.public]),
            api.sign(pair.old, [self._signer], version="1.0.0", vid=_VID, cid=_CID),
            vid=_VID,
            cid=_CID,
            device_key=self._device_key,
        )
        machine = Machine(self._board, image)
        application.upload(self._board, machine.flash, package)
        machine.reset(power=True)
        report = power_up(machine)
        if (report.outcome, report.action) != ("booted", "installed"):
            raise CampaignError(f"{pair.name} was not installed: {report.error}")
        start = self._board.areas["primary"].address + _HEADER_SIZE
        if machine.flash.read(start, len(pair.new)) != pair.new:
            raise CampaignError(f"{pair.name} installed other bytes than the new firmware's")
        return report.instructions

    def _sign(self, pair: Pair, *options: str) -> tuple[bytes, float]:
        before = _children_seconds()
        self._tool(
            *("sign", "-k", "signer.pem", "-E", "device.pub", "-v", "2.0.0"),
            *("--vid", _VID, "--cid", _CID, "-H", hex(_HEADER_SIZE), "--pad-header"),
            *("-x", hex(pair.address - _HEADER_SIZE), *options, "new.bin", "update.bin"),
        )
        return (self._folder / "update.bin").read_bytes(), _children_seconds() - before

    def _tool(self, *arguments: str) -> None:
        _run(sys.executable, "-m", "sign_update", *arguments, folder=self._folder)


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def figures_of(results: Sequence[Result]) -> dict[str, float]:
    ratios = [each.delta / each.pair.best_peer for each in results]
    compressed = [each.compressed / each.pair.xz for each in results]
    return {
        "ratio": round(geometric_mean(ratios), 3),
        "worst-ratio": round(max(ratios), 3),
        "compressed-ratio": round(geometric_mean(compressed), 3),
        "instructions": round(geometric_mean(each.instructions for each in results)),
        "sign-seconds": round(max(each.seconds for each in results), 1),
    }


def missed_limits(figures: Mapping[str, float]) -> list[str]:
    return [
        f"{name} is {figures[name]:,}, and must be under {limit:,}"
        for name, limit in LIMITS.items()
        if figures[name] >= limit
    ]


def _print_results(results: Sequence[Result]) -> None:
    print_table(
        ["Pair", "Image", "Delta", "Best peer", "Ratio", "Small peer", "Boot", "Compressed", "xz"],
        [
            (
                each.pair.name,
                len(each.pair.new),
                each.delta,
                each.pair.best_peer,
                f"{each.delta / each.pair.best_peer:.2f}",
                each.pair.best_small_peer,
                f"{each.instructions / 1e6:.0f} M",
                each.compressed,
                each.pair.xz,
            )
            for each in results
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m etslab.deltas", description=__doc__)
    parser.add_argument(
        "--pairs",
        type=Path,
        default=ROOT.parent / "shared/firmware/pairs.json",
        help="the versions, their hashes and the peers' sizes (default: %(default)s)",
    )
    options = parser.parse_args()
    if not options.pairs.is_file():
        sys.exit(f"{options.pairs} is missing: name the list of pairs with --pairs")

    results = []
    try:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(Path(folder))
            for pair in read_pairs(options.pairs):
                print(f"Signing and installing {pair.name}", file=sys.stderr)
                results.append(bench.measure(pair))
    except CampaignError as error:
        sys.exit(str(error))

    figures = figures_of(results)
    _print_results(results)
    print()
    print_table(["Figure", "Value", "Limit"], [(n, figures[n], LIMITS[n]) for n in LIMITS])
    write_report("deltas", figures)
    if problems := missed_limits(figures):
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
