"""Rolls a release out through nginx, to host-port devices that run the real pull client and core.

One signature serves every stage, with deltas from two bases. Links drop, devices reset, revert and
fall silent, and nginx is restarted. After each stage `fleet status` must agree with every device.
Then the server is sent forged and replayed news, which must prove nothing.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from etslab import fleet_forgeries
from etslab.build import Target
from etslab.fleet_client import Nginx, PullDevice
from etslab.fleet_lives import BASES, FIRMWARE, FLASH, VERSION, Fate, Life
from etslab.host_device import KIB, build_options
from etslab.product import CLASS, VENDOR, KeyedProduct
from etslab.released import RELEASED
from etslab.report import print_table, write_report
from sign_update.errors import PackageError
from sign_update.fleet.registry import enrol
from sign_update.fleet.release import FleetRelease
from sign_update.fleet.tree import depth_for
from sign_update.keys import PrivateKey, generate_key, save_private_key
from sign_update.package.proof import Record
from sign_update.status.logs import LogTotals, read_news
from sign_update.status.news import News, parse_news

STAGES = (1, 10, 100)
OTHER_RELEASE_DEVICES = 10

Status = dict[str, dict[str, Any]]
"""The devices of `fleet status --json`, by serial number."""


class Rollout:
    """A registry of `count` devices and one retired, and a signed release for them."""

    def __init__(self, folder: Path, count: int, target: Target) -> None:
        self.folder = folder
        # Slow enough that downloads are under way when it is restarted.
        self.server = Nginx(folder, bytes_per_second=16 * KIB)
        signer = generate_key("ml-dsa-65")
        *self.lives, self.retired = (
            Life(number, KeyedProduct([signer], generate_key("ml-kem-768")), self.server, target)
            for number in range(count + 1)
        )
        for number, life in enumerate([*self.lives, self.retired]):
            enrol(folder / "fleet.db", _key(life).public, life.serial, f"site-{number % 3}")
        save_private_key(folder / "signer.pem", signer)
        for name, body in {"app": FIRMWARE, **BASES}.items():
            (folder / f"{name}.bin").write_bytes(body)
        self.tool(f"fleet retire fleet.db {self.retired.serial}")
        self.sign("release", VERSION, *(f"--delta-from {base}.bin" for base in BASES))
        self.release = FleetRelease(folder / "release")

    def tool(self, line: str) -> str:
        command = [sys.executable, "-m", "sign_update", *line.split()]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"sign-update {line}: {done.stderr}")
        return done.stdout

    def sign(self, name: str, version: str, *options: str) -> None:
        self.tool(
            f"sign -k signer.pem --vid {VENDOR} --cid {CLASS} -v {version} -H 0x200 --pad-header "
            f"{' '.join(options)} --fleet fleet.db app.bin {name}"
        )

    def status(self, options: str = "--log access.log") -> Status:
        """Call it while nginx is stopped, since that logs a request only after answering it."""
        text = self.tool(f"fleet status fleet.db --release release --site site --json {options}")
        return {device["serial"]: device for device in json.loads(text)["devices"]}

    def stage(self, percent: int, at_once: int, packed: bool) -> None:
        self.tool(f"publish release site --percent {percent}{' --packed' * packed}")
        due = [each for each in self.lives if not each.offered and each.fate != Fate.STAYS_OFFLINE]
        unlucky = due[len(due) // 2]
        with self.server, ThreadPoolExecutor(at_once) as pool:
            list(pool.map(lambda life: life.go_online(outage=life is unlucky), due))

    def wrong_in(self, status: Status) -> int:
        """The devices whose state, reason, evidence or offer is not as `status` has it."""

        def agrees(life: Life, shown: dict[str, Any]) -> bool:
            state, reason = life.truth
            evidence = {"waiting": None, "refused": "claimed"}.get(state, "proved")
            if state == "waiting":
                reason = "silent" if shown["offered"] else "not-offered"
            found = (shown["state"], shown["reason"], shown["evidence"])
            return found == (state, reason, evidence) and life.offered in (None, shown["offered"])

        wrong = sum(not agrees(life, status[life.serial]) for life in self.lives)
        return wrong + len(status) - len(self.lives)

    def wrong_without(self, word: str) -> int:
        """A control: the same, from a log that lacks the lines with this word."""
        lines = (self.folder / "access.log").read_text().splitlines(keepends=True)
        (self.folder / "less.log").write_text("".join(line for line in lines if word not in line))
        return self.wrong_in(self.status("--log less.log"))

    def forge(self) -> int:
        """Send every kind of false news, and return how many pieces."""
        seen = [news for _, news in read_news([self.folder / "access.log"], LogTotals())]
        kids = [_key(life).public.kid.hex() for life in self.lives]
        lines = [*fleet_forgeries.forgeries(kids, VERSION, seen), *self._news_of_another_release()]
        time.sleep(1)  # so that in the log, which counts seconds, they are the latest word
        with self.server:
            fleet_forgeries.send(self.server.port, lines)
        return len(lines)

    def _news_of_another_release(self) -> list[News]:
        """True confirmations of the same image, signed again, by copies of the offline devices."""
        self.sign("other", VERSION, "--format 2")
        other = FleetRelease(self.folder / "other")
        found = []
        offline = [life for life in self.lives if life.fate is Fate.STAYS_OFFLINE]
        for life in offline[:OTHER_RELEASE_DEVICES]:
            with life.powered() as device:
                device.upload(other.package_for(_key(life).public).data, permanent=True)
                device.boot()
                found.append(parse_news(device.news()))
        return [news for news in found if news]

    def retired_device_is_shut_out(self) -> bool:
        """It is offered nothing, and refuses a neighbour's package without reading its key."""
        with self.server, self.retired.powered() as device:
            device.start(self.server.port)
            offered = device.poll().result
            device.upload(self.release.sample())
            found = (offered, device.boot().key_reads, *device.outcome())
        return found == ("no-release", 0, "refused", VERSION, "wrong-recipient")

    def records_opened_by(self, key: PrivateKey) -> int:
        """What the holder of a key could unwrap, with no bootloader to stop them."""
        opened = 0
        with self.release.records() as records:
            for _, record in records:
                recipient = Record.decode(record, depth_for(len(self.lives))).recipient
                with suppress(PackageError):
                    recipient._replace(kid=key.public.kid).unwrap(key, 2)
                    opened += 1
        return opened

    def released_client_updates(self) -> bool:
        """From the same site, once that offers a release in format 1 too."""
        self.sign("format-1", "2.0.1")
        self.tool("publish format-1 site --keep")
        product = self.lives[0].product
        program = RELEASED[0].build("tests/pull/native", **build_options()) / "host-device"
        with self.server, PullDevice(product, product.factory(), FLASH, program=program) as device:
            device.start(self.server.port)
            found = device.poll().result, device.boot().version
            body = device.read("primary", 0x200, len(FIRMWARE))
        return (*found, body) == ("ready", "2.0.1+0", FIRMWARE)


def _key(life: Life) -> PrivateKey:
    assert life.product.device_key is not None
    return life.product.device_key


def _proofs_changed(before: Status, after: Status) -> int:
    def proof(device: dict[str, Any]) -> object:
        return device["evidence"] == "proved" and [device[k] for k in ("state", "reason", "since")]

    return sum(proof(before[serial]) != proof(after[serial]) for serial in before)


def roll_out(
    folder: Path,
    count: int,
    at_once: int,
    target: Target = "host",
    *,
    packed: bool = False,
    released_client: bool = True,
) -> dict[str, int]:
    rollout = Rollout(folder, count, target)
    figures = Counter({"devices": count, "status-wrong": 0})
    for percent in STAGES:
        print(f"Offering it to {percent}%", file=sys.stderr)
        rollout.stage(percent, at_once, packed)
        status = rollout.status()
        figures["status-wrong"] += rollout.wrong_in(status)
        figures[f"offered-at-{percent}"] = sum(device["offered"] for device in status.values())
    for life in rollout.lives:
        figures.update(life.events)
        figures[life.truth[0]] += 1
    figures["control.status-wrong"] = rollout.wrong_without("/reverted/")

    figures["forged-news"] = rollout.forge()
    figures["forged-receipts-accepted"] = _proofs_changed(status, rollout.status())
    # A control: when the other release counts too, its receipts are good.
    fooled = rollout.status("--log access.log --release other")
    figures["control.forged-receipts-accepted"] = _proofs_changed(status, fooled)

    figures["retired-shut-out"] = int(rollout.retired_device_is_shut_out())
    figures["records-opened-by-retired-key"] = rollout.records_opened_by(_key(rollout.retired))
    figures["records-opened-by-active-key"] = rollout.records_opened_by(_key(rollout.lives[0]))
    if released_client:
        figures["released-client-updated"] = int(rollout.released_client_updates())
    figures["fates-not-met"] = sum(life.truth[0] != life.fate.end for life in rollout.lives)
    return dict(figures)


def defects(figures: dict[str, int]) -> list[str]:
    wanted = {
        "status-wrong": 0,
        "forged-receipts-accepted": 0,
        "fates-not-met": 0,
        "retired-shut-out": 1,
        "records-opened-by-retired-key": 0,
        "records-opened-by-active-key": 1,
        "released-client-updated": 1,
        **{f"offered-at-{n}": -(-figures["devices"] * n // 100) for n in STAGES},
    }
    needed = ["dropped-links", "found-server-down", "full-images"]
    needed += [f"deltas-from-{base}" for base in BASES]
    needed += ["control.status-wrong", "control.forged-receipts-accepted"]
    wrong = [f"{name} is not {n}" for name, n in wanted.items() if figures.get(name, n) != n]
    return wrong + [f"the run had no {name}" for name in needed if not figures.get(name)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=1000, help="at least 20")
    parser.add_argument("--at-once", type=int, default=50, help="how many are online together")
    parser.add_argument("--packed", action="store_true", help="publish with --packed")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this new folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.keep:
            options.keep.mkdir(parents=True)
        folder = options.keep or Path(scratch)
        figures = roll_out(folder, options.devices, options.at_once, packed=options.packed)
    print_table(["Rollout", "Count"], sorted(figures.items()))
    write_report("fleet-rollout", figures)
    if found := defects(figures):
        raise SystemExit("\n".join(found))


if __name__ == "__main__":
    main()
