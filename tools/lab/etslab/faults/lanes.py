"""Format 2's secrets as the bootloader holds them: in Keccak's lanes, and in shares."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

RATE = 136
_LANES = 25
_SHARES = 3
_FARTHEST = 128  # lanes from one share to the next
_FILTER = 1 << 16


def _halves(data: bytes) -> NDArray[np.uint32]:
    """A row for each 8 bytes: the word of their even bits, and that of their odd bits."""
    bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little").reshape(-1, 32, 2)
    return np.packbits(bits.swapaxes(1, 2), bitorder="little").view(np.uint32).reshape(-1, 2)


def as_lanes(key: bytes) -> bytes:
    """What the XOR of its shares is: see ets_lane in bootloader/masking/gadgets.h."""
    return _halves(key).tobytes()


def as_states(blocks: bytes, size: int, lags: bytes) -> bytes:
    """The words that each `size` bytes are at the start of a state of the Cortex-M4's Keccak: see
    bootloader/crypto/cortex-m4/keccak_lanes.c."""
    words = _halves(blocks).reshape(-1, size // 8, 2).swapaxes(1, 2).astype(np.uint64)
    turns = np.frombuffer(lags, np.uint8).reshape(2, _LANES)[:, : size // 8]
    return ((words | words << np.uint64(32)) >> turns).astype(np.uint32).tobytes(order="C")


def all_shares_in(data: bytes, keys: Iterable[bytes]) -> bool:
    """Whether three lanes of `data`, equally far apart, are the shares of a lane of some key."""
    wanted = np.frombuffer(as_lanes(b"".join(keys)), np.uint64)
    likely = np.zeros(_FILTER, bool)
    likely[wanted.astype(np.uint16)] = True
    count = len(data) // 4
    padded = data + bytes(8 * _SHARES * _FARTHEST)
    lanes: NDArray[Any] = np.ndarray(len(padded) // 4 - 1, np.uint64, padded, strides=(4,))

    def combined(numbers: NDArray[Any]) -> NDArray[Any]:
        """A row for each distance."""
        step, shape = numbers.strides[0], (_FARTHEST + 1, count)
        shares = [as_strided(numbers, shape, (2 * n * step, step)) for n in range(_SHARES)]
        return np.asarray(shares[0] ^ shares[1] ^ shares[2])

    # The low 16 bits rule out nearly all.
    distance, at = np.divmod(
        likely.take(combined(lanes.astype(np.uint16))).ravel().nonzero()[0], count
    )
    found = lanes[at] ^ lanes[at + 2 * distance] ^ lanes[at + 4 * distance]
    return bool(np.isin(found, wanted).any())
