"""A device of the host port: the real core, in a process of its own, on flash that both share."""

import ctypes
import mmap
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from etslab.build import Target, build
from etslab.product import KeyedProduct
from sign_update.areas import feature_record
from sign_update.areas.build_record import AREAS, BuildRecord
from sign_update.factory.provisioning import area_contents
from sign_update.image.memory import Memory
from sign_update.layout import Extent
from sign_update.layout.board import Board
from sign_update.package import Package
from sign_update.trust.features import Features

KIB = 1024
ENTROPY_STUCK, ENTROPY_REPEATING, ENTROPY_ABSENT = 1, 2, 3
PROJECT = "bootloader/port/host"
_ERASE_COUNT_UNIT = 512
_SHARES = 2
_SIGNATURES = "ml-dsa-44,ml-dsa-65,ml-dsa-87,falcon-512,falcon-1024"


def build_options(kem: str = "ml-kem-768", mode: str = "swap") -> dict[str, Any]:
    return {"signature": _SIGNATURES, "kem": kem, "shares": _SHARES, "mode": mode}


def build_device(
    target: Target, *, kem: str = "ml-kem-768", mode: str = "swap", project: str = PROJECT
) -> Path:
    return build(project, target, **build_options(kem, mode))


@cache
def _features(program: Path, _built_at: int) -> Features:
    """From the feature record in a host device's program."""
    return feature_record.find(Memory([(0, program.read_bytes())]), ())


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
    ) -> None:
        """`program` is a host device that was built elsewhere, such as from a released commit."""
        self.product = product
        self.flash = flash = flash or Flash()
        key = product.device_key
        kem = key.algorithm.name if key else "none"
        program = (
            program or build_device(target, kem=kem, mode=mode, project=project) / "host-device"
        )
        self.build = BuildRecord(
            signatures=tuple(signer.algorithm for signer in product.signers),
            kem=key.algorithm if key else None,
            shares=_SHARES,
            verifications=2,
            overwrite=mode == "overwrite",
            prepared=True,
            areas=flash.areas(),
            write_size=flash.write_size,
            erased_value=flash.erased_value,
            features=_features(program, program.stat().st_mtime_ns),
        )
        self._folder = tempfile.TemporaryDirectory()
        self.path = Path(self._folder.name) / "device"
        self._create()
        for area, data in area_contents(self.build, product.identity, image, key).items():
            self.write(area, 0, data)

        self._process = subprocess.Popen(
            [program, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def _create(self) -> None:
        flash, areas = self.flash, self.build.areas
        size = areas["secondary"].end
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

    def _call(self, command: bytes, troubles: dict[str, int]) -> Run:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._header.troubles = _Troubles(**troubles)
        self._process.stdin.write(command)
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

    def confirm(self, **troubles: int) -> Run:
        return self._call(b"c", troubles)

    def request(self, *, permanent: bool = False, **troubles: int) -> Run:
        return self._call(b"p" if permanent else b"r", troubles)

    def on_trial(self) -> bool:
        return self._call(b"t", {}).status == "on-trial"

    def outcome(self) -> tuple[str, str, str]:
        """ets_last_outcome(): the action, the version and the error."""
        run = self._call(b"o", {})
        return run.word, run.version, run.status

    def news(self) -> str:
        """ets_news_of_outcome()."""
        return self._call(b"n", {}).word

    def check_update(self) -> Run:
        """ets_check_update() on the stored package."""
        return self._call(b"k", {})

    def stored_state(self) -> Run:
        """What the state area holds. The numbers are the phase, the revoked set and the marks."""
        return self._call(b"s", {})

    def judge_layout(self, areas: Mapping[str, Extent], write_size: int, erased_value: int) -> Run:
        """The core's view of another geometry. The numbers are the update's offset and limit."""
        own = bytes(self._header)
        self._set_geometry(areas, write_size, erased_value)
        run = self._call(b"l", {})
        self._map[: len(own)] = own
        return run

    def store(self, package: bytes) -> None:
        """Erase the secondary slot and write a package into it."""
        self.erase("secondary")
        self.write("secondary", self.build.update_offset, package)

    def upload(self, package: bytes, *, permanent: bool = False) -> None:
        """Store a package and request its install, as an application would."""
        self.store(package)
        status = self.request(permanent=permanent).status
        if status != "ok":
            raise RuntimeError(f"the request failed: {status}")

    def _span(self, area: str, offset: int = 0, size: int | None = None) -> tuple[int, int]:
        extent = self.build.areas[area]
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
        extent = self.build.areas[area]
        counts = memoryview(self._map[self._erases :]).cast("I")
        sectors = range(extent.address, extent.end, extent.sector_size)
        return [counts[address // _ERASE_COUNT_UNIT] for address in sectors]

    def snapshot(self) -> bytes:
        return self._map[:]

    def restore(self, snapshot: bytes) -> None:
        self._map[:] = snapshot
