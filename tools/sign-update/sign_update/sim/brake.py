"""Stops Unicorn from a hook, a timer or Ctrl-C, and keeps the reason."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from unicorn.unicorn_py3.unicorn import Uc

from sign_update.sim.stop import Halt, Stop


class Brake:
    """Of several reasons to stop one run, the first counts."""

    def __init__(self, uc: Uc) -> None:
        self._uc = uc
        self.reason: Halt | None = None

    def halt(self, reason: Halt) -> None:
        self.reason = self.reason or reason
        self._uc.emu_stop()

    @contextmanager
    def interruptible(self, seconds: float | None) -> Iterator[None]:
        """End the run at its time limit, and at Ctrl-C, which a hook would otherwise swallow."""
        interrupted = Halt(Stop.PAUSED, "interrupted")
        with ExitStack() as undo:
            if threading.current_thread() is threading.main_thread():
                before = signal.signal(signal.SIGINT, lambda *_: self.halt(interrupted))
                undo.callback(signal.signal, signal.SIGINT, before)
            if seconds is not None:
                late = Halt(Stop.LIMIT, f"was still running after {seconds} s")
                timer = threading.Timer(seconds, self.halt, [late])
                timer.start()
                undo.callback(timer.cancel)
            yield
        if self.reason is interrupted:
            raise KeyboardInterrupt
