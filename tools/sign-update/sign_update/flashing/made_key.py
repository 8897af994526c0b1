"""The key that a chip makes at its first boot, as a probe sees it."""

import time

from sign_update.areas.identity import Identity
from sign_update.errors import SignUpdateError
from sign_update.flashing import transfer
from sign_update.flashing.chip import ProbedChip
from sign_update.keys import PublicKey
from sign_update.layout.board import Board

_PATIENCE_SECONDS = 20.0
_POLL_SECONDS = 1.0


def await_key(chip: ProbedChip, identity: Identity, board: Board) -> PublicKey:
    """Start the chip, and halt it again once it has made its key. `identity` is its image's."""
    assert identity.cells is not None
    assert identity.kem is not None
    cells = identity.cells
    start, size = board.areas["identity"].address, cells.end(identity.kem) - cells.offset
    deadline = time.monotonic() + _PATIENCE_SECONDS
    chip.target.reset()
    while time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        # Halted, or the bytes might be of two moments. A reset would cost the device a try.
        chip.target.halt()
        area = bytes(cells.offset) + transfer.read(chip, start + cells.offset, size)
        try:
            made = cells.made_key(area, identity.kem)
        except ValueError:
            raise SignUpdateError("the public key that the chip holds is damaged") from None
        if made and made.settled:
            chip.restart()
            return made.public
        chip.target.resume()
    raise SignUpdateError(
        f"the device made no key in {_PATIENCE_SECONDS:g} s: its console says why not"
    )
