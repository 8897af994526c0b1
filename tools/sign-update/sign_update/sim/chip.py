"""The base of each board's emulator.py, which models a chip's peripherals."""

import functools
import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Protocol

from sign_update.errors import SignUpdateError
from sign_update.image.memory import Memory
from sign_update.layout.board import Board
from sign_update.sim.nor import NorFlash
from sign_update.sim.spi_flash import SpiBus
from sign_update.sim.stop import Halt, Stop

Entropy = Callable[[int], bytes | None]
"""Gives so many bytes of a hardware generator's output, or None if it has none."""


class Surroundings(Protocol):
    """What a chip's model may use of the machine."""

    flash: NorFlash
    options: Memory
    spi_bus: SpiBus

    @property
    def instructions(self) -> int: ...

    def transmit(self, byte: int) -> None: ...

    def draw_entropy(self, size: int) -> bytes | None: ...

    def read_ram(self, address: int, size: int) -> bytes: ...

    def write_ram(self, address: int, data: bytes) -> None: ...


class Chip(ABC):
    """A register without behaviour keeps what was written. Snapshots copy every attribute."""

    WINDOWS: ClassVar[Sequence[range]]
    """The addresses of the peripherals."""
    OPTION_AREA: ClassVar[range] = range(0)
    """Where a flash image may have data outside the flash array."""
    WRITES_PER_UNIT: ClassVar[int] = 1
    """How often a unit of flash may be written between erases."""
    CLOCK_HZ: ClassVar[int]

    def __init__(self, machine: Surroundings) -> None:
        self.machine = machine
        self.registers: dict[int, int] = {}
        self.flash_seconds = 0.0
        """How long the CPU has waited for flash, by the datasheet's longest times."""
        self.watchdog_period: float | None = None
        """In seconds; None while the watchdog is stopped."""
        self.longest_unfed = 0.0
        self._fed_at = self.seconds

    @abstractmethod
    def store(self, address: int, size: int, value: int) -> None:
        """The CPU stores to an address in the flash array."""

    def read(self, address: int) -> int:
        return self.registers.get(address, 0)

    def write(self, address: int, value: int) -> None:
        self.registers[address] = value

    def reset(self) -> None:
        """A reset by software. After any other, the machine makes a new chip."""
        self.registers = {}
        self.watchdog_period = None

    def note_watchdog_reset(self) -> None:  # noqa: B027 (few chips' models need it)
        """This chip is new because the last one's watchdog fired."""

    def may_read(self, address: int) -> bool:
        """Whether the chip's locks let the CPU read this address in the key area."""
        return True

    def load_torn(self, unit: int) -> bool:
        """The CPU loads from a unit of flash that fails its ECC check. True raises the NMI."""
        raise Halt(Stop.FAULT, f"read of the torn flash at {unit:#x}")

    def unpowered_ram(self) -> Sequence[range]:
        """The RAM that is switched off. From the next reset, using it is a fault."""
        return ()

    @property
    def seconds(self) -> float:
        """A rough clock: one cycle an instruction, and the waits for flash."""
        return self.machine.instructions / self.CLOCK_HZ + self.flash_seconds

    @property
    def unfed(self) -> float:
        """The seconds since a running watchdog was last fed; 0 if none runs."""
        return 0 if self.watchdog_period is None else self.seconds - self._fed_at

    def start_watchdog(self, period: float) -> None:
        self.watchdog_period = period
        self._fed_at = self.seconds

    def feed_watchdog(self) -> None:
        """A feed that comes too late stops the CPU."""
        if self.watchdog_period is not None:
            unfed = self.unfed
            self.longest_unfed = max(self.longest_unfed, unfed)
            self._fed_at += unfed
            if unfed > self.watchdog_period:
                raise Halt(Stop.WATCHDOG, f"the watchdog was not fed for {unfed:.2f} s")


@functools.cache
def _import_model(path: str) -> type[Chip]:
    spec = importlib.util.spec_from_file_location("board_emulator", path)
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    model = getattr(module, "Model", None)
    if not (isinstance(model, type) and issubclass(model, Chip)):
        raise SignUpdateError(f"{path} must define Model, a subclass of sign_update.sim.chip.Chip")
    return model


def model_of(board: Board) -> type[Chip]:
    """The class `Model` of the board's emulator.py."""
    path = next(iter(board.files("emulator.py")), board.folder / "emulator.py")
    if board.cpu != "cortex-m4":
        raise SignUpdateError(f"only a cortex-m4 can be simulated, not {board.cpu}")
    if not path.is_file():
        raise SignUpdateError(f"board {board.name} cannot be simulated: {path} is missing")
    return _import_model(str(path))
