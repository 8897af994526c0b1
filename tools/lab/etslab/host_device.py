"""A device of the host port: the real core, in a process of its own, on flash that both share."""

import ctypes
import mmap
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from etslab.build import Target, build
from etslab.host_bootloader import bootloader, with_version
from etslab.product import KeyedProduct
from sign_update.areas import records
from sign_update.areas.build_record import AREAS, BuildRecord
from sign_update.factory.provisioning import area_contents, with_cells
from sign_update.image.memory import Memory
from sign_update.keys import PublicKey
from sign_update.layout import IMAGE_AREAS, Extent, area_name
from sign_update.layout.board import Board
from sign_update.package import Package
from sign_update.trust.features import Features

KIB = 1024
ENTROPY_STUCK, ENTROPY_REPEATING, ENTROPY_ABSENT = 1, 2, 3
PROJECT = "bootloader/port/host"
BOOTLOADER = 255
_AREA_RECORD = 31 * KIB  # ETS_HOST_AREA_RECORD
_AREA_MAGIC = b"etsboot\0map\0"
_MOST_RESETS = 40
_ERASE_COUNT_UNIT = 512
_SHARES = 2
_SIGNATURES = "ml-dsa-44,ml-dsa-65,ml-dsa-87,falcon-512,falcon-1024"


def build_options(kem: str = "ml-kem-768", mode: str = "swap") -> dict[str, Any]:
    return {"signature": _SIGNATURES, "kem": kem, "shares": _SHARES, "mode": mode}


def build_device(
    target: Target,
    *,
    kem: str = "ml-kem-768",
    mode: str = "swap",
    project: str = PROJECT,
    **options: str | int,
) -> Path:
    return build(project, target, **build_options(kem, mode) | options)


@cache
def _features(program: Path, _built_at: int) -> Features:
    """From the feature record in a host device's program."""
    return records.find_features(Memory([(0, program.read_bytes())]), ())


@dataclass(frozen=True)
class Flash:
    """A flash chip and its map. By default the secondary slot is a stride longer."""

    write_size: int = 4
    erased_value: int = 0xFF
    sector: int = 4 * KIB
    secondary_sector: int | None = None
    slot: int = 32 * KIB
    bank: int = 32 * KIB
    ecc: bool = False
    """With ECC a unit takes one write between erases; without, two."""
    secondary_slot: int | None = None
    images: int = 1
    """Each has a state area and slots of the same sizes."""
    bootloader: int = 0
    """With a stage 0, the size of the replaceable bootloader."""

    @property
    def options(self) -> dict[str, int]:
        """What the core must be built with."""
        images = {"images": self.images} if self.images > 1 else {}
        return images | ({"stage0": 1} if self.bootloader else {})

    @classmethod
    def of(cls, board: Board) -> Self:
        """The geometry of a board's state area and slots."""
        primary, secondary = board.areas["primary"], board.areas["secondary"]
        return cls(
            board.write_size,
            board.erased_value,
            primary.sector_size,
            secondary.sector_size,
            slot=primary.size,
            bank=board.areas["state"].size // 2,
            ecc=board.ecc,
            secondary_slot=secondary.size,
        )

    def areas(self) -> dict[str, Extent]:
        other = self.secondary_sector or self.sector
        sizes = {
            "identity": (32 * KIB, self.sector),
            "key": (20 * KIB, self.sector),
            "state": (2 * self.bank, min(self.sector, self.bank)),
            "primary": (self.slot, self.sector),
            "secondary": (self.secondary_slot or self.slot + max(self.sector, other), other),
        }
        for image in range(1, self.images):
            sizes |= {area_name(area, image): sizes[area] for area in IMAGE_AREAS}
        if self.bootloader:
            sizes["bootloader"] = self.bootloader, self.sector
            sizes["mailbox"] = self.sector, self.sector
        areas, address = {}, 0
        for name, (size, sector) in sizes.items():
            areas[name] = Extent(address, size, sector)
            address += size
        return areas


def _words(names: str) -> list[tuple[str, type[ctypes.c_uint32]]]:
    return [(name, ctypes.c_uint32) for name in names.split()]


class _Troubles(ctypes.Structure):
    _fields_ = _words(
        "seed cut_at fade fail_at fail_count fail_silently read_fail_at read_fail_count "
        "change_offset change_at change_count entropy"
    )


class _Counts(ctypes.Structure):
    _fields_ = (
        *_words("operations erases reads changing_reads key_reads worn_writes unfed log_size"),
        ("log", ctypes.c_char * 1024),
    )


class _Header(ctypes.Structure):
    """ets_host_device."""

    _fields_ = (
        ("extents", ctypes.c_uint32 * (3 * len(AREAS))),
        *_words("write_size erased_value flash_size write_limit ecc weak_boots weak_bit"),
        ("troubles", _Troubles),
        ("counts", _Counts),
    )


class Run(NamedTuple):
    """What one call into the core gave. `status` is "ok", an error's name, or "power-cut"."""

    status: str
    version: str
    word: str
    log: list[str]
    operations: int
    erases: int
    reads: int
    changing_reads: int
    key_reads: int
    worn_writes: int
    unfed: int

    @property
    def numbers(self) -> list[int]:
        return [int(number) for number in self.word.split(",")[:-1]]


class Anchor(NamedTuple):
    """A live anchor, as ets_get_anchor() gives it."""

    place: int
    rank: int
    failures_left: int
    kid: bytes
    """Its first four bytes."""


class HostDevice:
    """A provisioned device. Troubles are the fields of ets_host_troubles, as keywords."""

    def __init__(
        self,
        product: KeyedProduct,
        image: Package,
        flash: Flash | None = None,
        *,
        target: Target = "sanitized",
        mode: str = "swap",
        project: str = PROJECT,
        program: Path | None = None,
        others: Sequence[Package] = (),
        options: Mapping[str, str | int] | None = None,
        key_on_device: bool = False,
    ) -> None:
        """`program` is a host device that was built elsewhere, such as from a released commit.

        `others` are the factory images beside the application, and `options` are those of
        `etslab.build.build`.

        With `key_on_device`, the product's key only says of which KEM the device makes its own.
        """
        self.product = product
        self.started: list[bytes] = []
        self.flash = flash = flash or Flash()
        key = product.device_key
        kem = key.algorithm.name if key else "none"
        if program is None:
            chosen: dict[str, Any] = {**flash.options, **(options or {})}
            folder = build_device(target, kem=kem, mode=mode, project=project, **chosen)
            program = folder / "host-device"
        self.areas = areas = flash.areas()
        self.build = BuildRecord(
            signatures=tuple(signer.algorithm for signer in product.signers),
            kem=key.algorithm if key else None,
            shares=_SHARES,
            verifications=2,
            overwrite=mode == "overwrite",
            prepared=True,
            areas={name: areas[name] for name in areas if name not in ("bootloader", "mailbox")},
            replaceable=areas.get("bootloader"),
            mailbox=areas.get("mailbox"),
            write_size=flash.write_size,
            erased_value=flash.erased_value,
            features=_features(program, program.stat().st_mtime_ns),
        )
        self._folder = tempfile.TemporaryDirectory()
        self.path = Path(self._folder.name) / "device"
        self._create()
        identity = product.identity
        if key_on_device:
            identity, key = with_cells(self.build, identity), None
        first = with_version(self.build, "0.0.0") if flash.bootloader else self.build
        for area, data in area_contents(first, identity, [image, *others], key).items():
            self.write(area, 0, data)
        if flash.options:
            record = self.build.encode().partition(_AREA_MAGIC)[2]
            self.write("identity", _AREA_RECORD, _AREA_MAGIC + record)
        if flash.bootloader:
            self.write("bootloader", 0, bootloader(self.build, "0.0.0"))

        self._process = subprocess.Popen(
            [program, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def _create(self) -> None:
        flash, areas = self.flash, self.areas
        size = max(area.end for area in areas.values())
        self._cells = ctypes.sizeof(_Header)
        self._wear = self._cells + size
        self._erases = self._wear + size // flash.write_size
        with self.path.open("w+b") as file:
            file.truncate(self._erases + size // _ERASE_COUNT_UNIT * 4)
            self._map = mmap.mmap(file.fileno(), 0)
        self._map[self._cells : self._wear] = bytes([flash.erased_value]) * size
        self._header = header = _Header.from_buffer(self._map)
        self._set_geometry(areas, flash.write_size, flash.erased_value)
        header.flash_size, header.ecc, header.write_limit = size, flash.ecc, 2 - flash.ecc

    def _set_geometry(self, areas: Mapping[str, Extent], write_size: int, erased: int) -> None:
        extents = [areas[name] for name in AREAS]
        self._header.extents[:] = [n for e in extents for n in (e.address, e.size, e.sector_size)]
        self._header.write_size, self._header.erased_value = write_size, erased

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
        self._folder.cleanup()

    def _call(self, command: bytes, troubles: dict[str, int], target: int = 0) -> Run:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._header.troubles = _Troubles(**troubles)
        self._process.stdin.write(bytes([ord("@"), target]) + command if target else command)
        self._process.stdin.flush()
        answer = self._process.stdout.readline().decode().split()
        if not answer:
            raise RuntimeError(f"the device's process died with status {self._process.wait()}")
        counts = self._header.counts
        log = [line.removeprefix("etsboot: ") for line in counts.log.decode().splitlines()]
        numbers = [getattr(counts, name) for name in Run._fields[4:]]
        return Run._make([*answer, log, *numbers])

    def boot(self, **troubles: int) -> Run:
        return self._call(b"b", troubles)

    def stage0(self, *, after_watchdog: bool = False, **troubles: int) -> Run:
        """One run of stage 0. The word is what comes next: "reset", "start" or "try"."""
        return self._call(b"0", troubles, after_watchdog)

    def power_on(
        self, *, hangs: bytes | None = None, fails: bytes | None = None, **troubles: int
    ) -> Run:
        """Follow stage 0 and the bootloader through their resets, to the application or a halt.

        Operations count on from one reset to the next. The one core stands for every bootloader,
        except that the body `hangs` does nothing until the watchdog bites, and that the body
        `fails` finds no entropy. `started` then holds the bootloader's area at each start.
        """
        if not self.flash.bootloader:
            return self.boot(**troubles)
        runs: list[Run] = []
        hung = False
        self.started = []

        def left() -> dict[str, int]:
            done = sum(run.operations for run in runs)
            later = {n: max(troubles[n] - done, 0) for n in ("cut_at", "fail_at") if n in troubles}
            return troubles | later

        for _ in range(_MOST_RESETS):
            runs.append(self.stage0(after_watchdog=hung, **left()))
            if runs[-1].status == "power-cut":
                break
            if runs[-1].word == "reset":
                continue
            self.started.append(area := self.read("bootloader"))
            if hangs and area.startswith(hangs):
                hung = True  # a chip remembers the causes of its resets until it loses power
            else:
                flaw = {"entropy": ENTROPY_ABSENT} if fails and area.startswith(fails) else {}
                runs.append(self.boot(**left() | flaw))
                if "restarting" not in runs[-1].log:
                    break
        else:
            runs[-1] = runs[-1]._replace(status="reset-loop")
        sums = [sum(column) for column in zip(*(run[4:] for run in runs), strict=True)]
        return Run._make([*runs[-1][:3], [line for run in runs for line in run.log], *sums])

    def confirm(self, **troubles: int) -> Run:
        return self._call(b"c", troubles)

    def request(self, *, permanent: bool = False, target: int = 0, **troubles: int) -> Run:
        return self._call(b"p" if permanent else b"r", troubles, target)

    def on_trial(self) -> bool:
        return self._call(b"t", {}).status == "on-trial"

    def outcome(self, target: int = 0) -> tuple[str, str, str]:
        """ets_last_outcome_of(): the action, the version and the error."""
        run = self._call(b"o", {}, target)
        return run.word, run.version, run.status

    def news(self, target: int = 0) -> str:
        """ets_news_of_outcome()."""
        return self._call(b"n", {}, target).word

    def public_key(self) -> PublicKey | None:
        """ets_device_public_key(). ets_device_kid() must agree with it."""
        run = self._call(b"y", {})
        if run.status != "ok" or self.build.kem is None:
            return None
        answer = bytes.fromhex(run.word)
        key = PublicKey(self.build.kem, answer[32:])
        if key.kid != answer[:32]:
            raise RuntimeError("the device's kid is not that of its public key")
        return key

    def check_update(self) -> Run:
        """ets_check_update() on the stored package."""
        return self._call(b"k", {})

    def stored_state(self, image: int = 0) -> Run:
        """What the state area holds. The numbers are the phase, the revoked set and the marks."""
        return self._call(b"s", {}, image)

    def anchors(self) -> list[Anchor]:
        """The live anchors, in order of place."""
        run = self._call(b"a", {})
        if run.status != "ok":
            raise RuntimeError(f"the anchors cannot be read: {run.status}")
        rows = (run.numbers[at : at + 4] for at in range(0, len(run.numbers), 4))
        return [Anchor(a, b, c, kid.to_bytes(4, "little")) for a, b, c, kid in rows]

    def image(self, target: int) -> str:
        """A target's version, or the error, by ets_check_image() or ets_bootloader_version()."""
        run = self._call(b"i", {}, target)
        return run.version if run.status == "ok" else run.status

    def judge_layout(self, areas: Mapping[str, Extent], write_size: int, erased_value: int) -> Run:
        """The core's view of another geometry. The numbers are the update's offset and limit."""
        own = bytes(self._header)
        self._set_geometry(areas, write_size, erased_value)
        run = self._call(b"l", {})
        self._map[: len(own)] = own
        return run

    def store(self, package: bytes, target: int = 0) -> None:
        """Erase a target's secondary slot and write a package into it."""
        slot = area_name("secondary", 0 if target == BOOTLOADER else target)
        self.erase(slot)
        self.write(slot, self.build.update_offset, package)

    def upload(self, package: bytes, *, permanent: bool = False, target: int = 0) -> None:
        """Store a package and request its install, as an application would."""
        self.store(package, target)
        status = self.request(permanent=permanent, target=target).status
        if status != "ok":
            raise RuntimeError(f"the request failed: {status}")

    def _span(self, area: str, offset: int = 0, size: int | None = None) -> tuple[int, int]:
        extent = self.areas[area]
        offset %= extent.size
        size = extent.size - offset if size is None else size
        if offset + size > extent.size:
            raise ValueError(f"outside the {area} area")
        return extent.address + offset, extent.address + offset + size

    def read(self, area: str, offset: int = 0, size: int | None = None) -> bytes:
        """A negative offset counts from the area's end."""
        start, end = self._span(area, offset, size)
        return self._map[self._cells + start : self._cells + end]

    def write(self, area: str, offset: int, data: bytes) -> None:
        """Set bytes, whatever the rules of flash: as provisioning or an attacker would."""
        start, end = self._span(area, offset, len(data))
        self._map[self._cells + start : self._cells + end] = data

    def erase(self, area: str) -> None:
        start, end = self._span(area)
        self.write(area, 0, bytes([self.flash.erased_value]) * (end - start))
        first, last = start // self.flash.write_size, end // self.flash.write_size
        self._map[self._wear + first : self._wear + last] = bytes(last - first)
        if start <= self._header.weak_bit // 8 < end:
            self._header.weak_boots = 0

    def holds(self, needle: bytes, *areas: str) -> bool:
        spans = (self._span(area) for area in areas)
        return any(self._map.find(needle, self._cells + a, self._cells + b) >= 0 for a, b in spans)

    def erase_counts(self, area: str) -> list[int]:
        """How often the core has erased each sector."""
        extent = self.areas[area]
        counts = memoryview(self._map[self._erases :]).cast("I")
        sectors = range(extent.address, extent.end, extent.sector_size)
        return [counts[address // _ERASE_COUNT_UNIT] for address in sectors]

    def snapshot(self) -> bytes:
        return self._map[:]

    def restore(self, snapshot: bytes) -> None:
        self._map[:] = snapshot
