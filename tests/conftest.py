import os

import hypothesis
import pytest

from etslab.build import ROOT
from support.needs import require

# The tests fill the cores already, and NumPy's threads spin while they wait for each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# No test may reach a real object store, or use the developer's own credentials.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    AWS_ENDPOINT_URL="http://127.0.0.1:0",
    AWS_ACCESS_KEY_ID="none",
    AWS_SECRET_ACCESS_KEY="none",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--without-shared", action="store_true", help="skip the tests of ../shared, even in CI"
    )


@pytest.fixture(scope="session")
def shared(pytestconfig):
    """The folder of public vectors and example packages, which sits beside the checkout."""
    if pytestconfig.getoption("without_shared"):
        pytest.skip("needs ../shared")
    folder = ROOT.parent / "shared"
    require((folder / "vectors").is_dir(), "the vectors and packages of ../shared")
    return folder
