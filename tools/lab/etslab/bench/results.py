"""What the benchmarks gather."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from elftools.elf.elffile import ELFFile

from etslab.cortex_m import Call

Figures = Mapping[str, float]


class WrongResultError(Exception):
    """The code under measurement did not do its job, so its cost means nothing."""


def check(condition: bool, what: str) -> None:
    if not condition:
        raise WrongResultError(f"wrong result from {what}")


@dataclass
class Results:
    figures: dict[str, float] = field(default_factory=dict)
    profiles: dict[str, Mapping[str, int]] = field(default_factory=dict)

    def add_call(self, name: str, call: Call) -> None:
        self.figures[name] = call.instructions
        self.figures[f"stack.{name}"] = call.stack
        self.profiles[name] = call.profile


def flash_and_static_ram(elf: Path) -> tuple[int, int]:
    """Return the bytes that an ELF's sections take in each. Initialised data is in both."""
    writable, allocated = 1, 2
    with elf.open("rb") as file:
        sections = [s.header for s in ELFFile(file).iter_sections() if s["sh_flags"] & allocated]
    return (
        sum(section.sh_size for section in sections if section.sh_type != "SHT_NOBITS"),
        sum(section.sh_size for section in sections if section.sh_flags & writable),
    )
