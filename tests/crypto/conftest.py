import random

import pytest

from support.cpus import PORTABLE, THOROUGH, TUNED, case, crypto_driver
from support.crypto_device import CryptoDriver


@pytest.fixture(scope="session")
def twin():
    """The portable code, on the host under ASan and UBSan."""
    with CryptoDriver("sanitized") as device:
        yield device


@pytest.fixture(scope="session")
def kernels():
    """Our own kernels, on an emulated Cortex-M4."""
    with CryptoDriver("cortex-m4") as device:
        yield device


@pytest.fixture(scope="session")
def small():
    """The code for OPTIMIZE=size, on the host under ASan and UBSan."""
    with CryptoDriver("sanitized", optimize="size") as device:
        yield device


def _runs(item):
    chosen = item.callspec.params if hasattr(item, "callspec") else {}
    if THOROUGH or chosen.get("device") not in TUNED + PORTABLE:
        return True
    mark = item.get_closest_marker("every_cpu")
    return mark is not None and mark.kwargs.items() <= chosen.items()


def pytest_collection_modifyitems(items):
    items[:] = filter(_runs, items)


@pytest.fixture(params=["twin", "kernels", "small", *map(case, TUNED + PORTABLE)])
def device(request):
    if request.param in TUNED + PORTABLE:
        return crypto_driver(request.param)
    return request.getfixturevalue(request.param)


@pytest.fixture
def rng():
    return random.Random(1)
