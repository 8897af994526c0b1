import pytest

from sign_update.board import board_names
from support.emulated import Product


@pytest.fixture(scope="session")
def nrf():
    return Product("nrf52840dk")


@pytest.fixture(scope="session", params=board_names())
def product(request):
    return Product(request.param)
