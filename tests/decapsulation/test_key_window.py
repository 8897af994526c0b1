"""The key area is open only briefly, and no single fault copies a share out of it meanwhile."""

import pytest

from support.decapsulation import Q
from support.key_window import KeyWindow

# To another word, to each other buffer on the stack, off the stack, and to another kind of memory.
BITS = (2, *range(8, 14), 26)


def minus(a, b):
    """Of two pairs of coefficients."""
    return ((a >> 16) - (b >> 16)) % Q << 16 | ((a & 0xFFFF) - (b & 0xFFFF)) % Q


def leaks(name, without=()):
    """Yield each fault that leaves a word of a stored share: as it is, or with its mask nearby.

    Each runs with two keys under the same masks, which tells such a word from a chance match.
    """
    windows = KeyWindow(name, 0, without), KeyWindow(name, 1, without)
    stored = set(zip(windows[0].shares.tolist(), windows[1].shares.tolist(), strict=True))
    by_difference = {minus(one, other): one for one, other in stored}
    faults = list(windows[0].faults(BITS))
    assert len(faults) > 1000
    usual, returned = windows[0].leftovers(*faults[0]).items(), 0
    for address, flip in faults:
        left = windows[0].leftovers(address, flip)
        if left is None:
            continue
        returned += 1
        assert not windows[0].is_open, (hex(address), flip)
        if left.items() <= usual:
            continue
        again, words = windows[1].leftovers(address, flip) or {}, set(left.values())
        for place, word in left.items():
            pair = word, again.get(place, 0)
            share = by_difference.get(minus(*pair))
            if pair in stored or (share and {minus(word, share), minus(share, word)} & words):
                yield f"{windows[0].device.symbols.function_at(address)} at {address:#x}: {flip}"
                break
    assert returned > len(faults) / 2


def test_the_key_is_open_only_while_it_is_read():
    window = KeyWindow("ml-kem-768-3")
    callers = {"use_key", "refresh_row", "ets_decrypt_and_g", "ets_port_key"}
    assert window.open_functions == {*callers, "add_masks", "subtract_masks", "ets_scrub"}
    assert window.open_instructions < 25_000
    assert not window.is_open


@pytest.mark.long
def test_no_single_fault_leaves_a_share_in_ram_or_the_key_open():
    assert list(leaks("x-wing-2")) == []  # which runs all that ML-KEM alone does


def test_control_with_every_mask_zero():
    assert next(leaks("ml-kem-768-2", without=["ets_chacha"]), None)
