"""Unicorn keeps its translation of code even when the flash under it changes."""

from unicorn.unicorn_py3.unicorn import Uc

from sign_update.layout.board import Board
from sign_update.sim.counter import Counter
from sign_update.sim.nor import NorFlash


class Translations:
    """Drops no more of them than it must, since making them again is slow."""

    def __init__(self, uc: Uc, board: Board, flash: NorFlash, counter: Counter) -> None:
        self._uc = uc
        self._board = board
        self._flash = flash
        self._counter = counter
        self._bootloader = b""
        self.ran_elsewhere = False
        """Whether any code outside the bootloader has run since `forget_changed`."""

    def forget_changed(self) -> None:
        """Drop translations of code that may since have changed."""
        area = self._board.areas["bootloader"]
        if (bootloader := self._flash.read(area.address, area.size)) != self._bootloader:
            self._bootloader = bootloader
            self._counter.forget_code()
            self._uc.ctl_remove_cache(area.address, area.end)
        if self.ran_elsewhere:
            self.ran_elsewhere = False
            self._counter.forget_code()
            areas = [
                area
                for name, area in self._board.areas.items()
                if name not in ("bootloader", "key") and not self._board.is_external(name)
            ]
            for span in (*self._board.ram, *(range(area.address, area.end) for area in areas)):
                self._uc.ctl_remove_cache(span.start, span.stop)

    def forget_running(self) -> None:
        """Drop the bootloader's and the application's, so that a new hook takes effect."""
        for name in ("bootloader", "primary"):
            self._uc.ctl_remove_cache(self._board.areas[name].address, self._board.areas[name].end)
