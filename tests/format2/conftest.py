import pytest

from support.format2 import SMALL, factory
from support.host import make_device  # noqa: F401


@pytest.fixture
def device(make_device):  # noqa: F811
    """A small device that runs SHORT_OLD."""
    return make_device(SMALL, image=factory())
