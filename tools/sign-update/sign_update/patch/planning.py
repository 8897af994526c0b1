"""Plans a patch. The alignment and the table each need the other, so they are made in turn."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sign_update.patch import thumb
from sign_update.patch.fitting import fit
from sign_update.patch.operations import COPY, JUMP_BASE, JUMP_WINDOW
from sign_update.patch.prices import Alignment, Prices
from sign_update.patch.relocation import Relocation
from sign_update.patch.search import align
from sign_update.patch.thumb import Numbers

_FITS = 2


def plan(
    new: bytes, base: bytes, address: int | None
) -> tuple[Relocation, Iterator[tuple[int, int]]]:
    """Return a table, and the operations with their arguments, that make `new` from `base`."""
    wanted = thumb.to_absolute(thumb.units(new, 2))
    here = np.arange(0, len(new), 2)
    relocation = Relocation()

    # Nothing is known yet of where branches lead, so the first alignment overlooks that.
    blurred = thumb.without_targets(wanted) if base else wanted
    found = align(blurred, thumb.without_targets(thumb.units(base, 2)), Prices(blurred), here)
    if address is None:
        address = thumb.infer_address(base)
    for _ in range(_FITS):
        if base:
            origins = np.where(_among_copies(found, 4, 9), found.places, -1)
            relocation = fit(new, base, address, origins)
        last_sure = np.maximum.accumulate(np.where(_among_copies(found, 14, 17), here // 2, 0))
        expected = here + (found.places - here)[last_sure]
        found = align(wanted, relocation.apply(base), Prices(wanted, found), expected)
        if not relocation.steps:
            break

    return relocation, zip(found.operations.data, _arguments(found, wanted).data, strict=True)


def _arguments(found: Alignment, wanted: Numbers) -> Numbers:
    """Return what `Machine.step` takes with each operation."""
    operations, index = found.operations, np.arange(len(wanted))
    others = np.append(np.flatnonzero(operations != COPY), len(wanted))
    arguments: Numbers = np.select(
        [operations == COPY, operations == JUMP_BASE, operations == JUMP_WINDOW],
        [others[np.searchsorted(others, index)] - index, found.places - 2 * index, -found.places],
        wanted,
    )
    return arguments


def _among_copies(found: Alignment, least: int, span: int) -> NDArray[np.bool_]:
    """Return which halfwords the base predicts, with `least` copies among the `span` around."""
    in_base = found.places >= 0
    copies = np.convolve(in_base & (found.operations == COPY), np.ones(span, np.int64))
    return in_base & (copies[span // 2 :][: len(in_base)] >= least)
