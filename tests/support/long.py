"""`make test` leaves out the tests that are marked `long`, to keep CI short."""

import pytest


def long(*values):
    """A case of a parametrised test, with that mark."""
    return pytest.param(*values, marks=pytest.mark.long)
