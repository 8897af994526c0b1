"""A board: a layout, and what else the tool and the build must know of its chip."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sign_update.errors import SignUpdateError
from sign_update.layout.model import Layout

MAX_SECTORS = 65536
MAX_MEMORY = 256 * 1024 * 1024
_EXTERNAL_AREAS = ("secondary", "storage")


@dataclass(frozen=True, kw_only=True)
class Board(Layout):
    """What a board.toml or a bootloader's build record says. Only the second knows the mode."""

    name: str
    cpu: str
    sectors: Sequence[range]
    """The addresses of each unit of erasing in the chip's own flash, in order."""
    ram: Sequence[range]
    external_sectors: Sequence[range] = ()
    """The same for a flash chip beside it, at the addresses by which a HEX file holds that."""
    ecc: bool = False
    """Whether reading a torn word of the chip's own flash raises a fault."""
    locks_state: bool = False
    """Whether the bare-metal port keeps the application from writing the state area."""
    option_words: Mapping[int, int] = field(default_factory=dict)
    """32-bit words outside the flash array that every device needs, by address."""
    lock_debug_words: Mapping[int, int] = field(default_factory=dict)
    """The same for closing the debug port; empty if a HEX file cannot do it."""
    folders: Sequence[Path] = ()
    """Its own folder, then that of the board that it is like. A build record gives none."""
    description: str = ""
    probe_target: str | None = None
    """pyOCD's name for the chip."""
    protection: str | None = None
    """The chip's procedure for its debug port, in sign_update.flashing."""

    @property
    def flash(self) -> range:
        """The addresses of the chip's whole flash array."""
        return range(self.sectors[0].start, self.sectors[-1].stop)

    @property
    def external(self) -> range | None:
        """The addresses of the external flash, if there is one."""
        sectors = self.external_sectors
        return range(sectors[0].start, sectors[-1].stop) if sectors else None

    @property
    def folder(self) -> Path:
        if not self.folders:
            raise SignUpdateError(f"this needs a board's folder, and {self.name} has none")
        return self.folders[0]

    def files(self, pattern: str) -> list[Path]:
        """The board's files that match. One of its own hides that of the board that it is like."""
        found = {
            path.relative_to(folder): path
            for folder in reversed(self.folders)
            for path in folder.glob(pattern)
        }
        return [found[name] for name in sorted(found)]

    def is_external(self, area: str) -> bool:
        return self.areas[area].address in (self.external or ())

    def check(self) -> None:
        if not self.ram:
            raise ValueError("ram needs at least one bank")
        _require_apart(
            [(range(area.address, area.end), f"areas.{name}") for name, area in self.areas.items()]
            + [(bank, "ram") for bank in self.ram]
        )
        if self.external:
            _require_apart([(self.flash, "flash"), (self.external, "external_flash")])
        for name in self.areas:
            if self.is_external(name) and name not in _EXTERNAL_AREAS:
                raise ValueError(f"areas.{name} must be in the chip's own flash")
        if self.replaceable and self.is_external("secondary"):
            raise ValueError("a stage 0 needs areas.secondary in the chip's own flash")
        super().check()


def _require_apart(spans: Sequence[tuple[range, str]]) -> None:
    ordered = sorted((span.start, span.stop, name) for span, name in spans)
    for (_, end, first), (start, _, second) in itertools.pairwise(ordered):
        if start < end:
            raise ValueError(f"{first} and {second} overlap")
