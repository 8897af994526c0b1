"""Why an emulated CPU stopped."""

from enum import Enum, auto


class Stop(Enum):
    JUMP = auto()
    """It left the bootloader, and has not yet run the instruction that it went to."""
    IDLE = auto()
    """It waits for an interrupt, or branches to itself."""
    RESET = auto()
    """It asked for a reset."""
    POWER_CUT = auto()
    FAULT = auto()
    """The chip would raise a fault."""
    VIOLATION = auto()
    """It broke a rule that the chip may not enforce, such as programming unerased flash."""
    WATCHDOG = auto()
    LIMIT = auto()
    """It used up its instructions or its time."""
    PAUSED = auto()
    """A hook of the caller's stopped it."""


class Halt(Exception):
    """Raised by a model of the hardware to stop the CPU."""

    def __init__(self, stop: Stop, detail: str) -> None:
        super().__init__(detail)
        self.stop = stop
        self.detail = detail
