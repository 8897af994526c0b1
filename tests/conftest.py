import hypothesis
import pytest

from etslab.build import ROOT
from support.needs import require

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public vectors and example packages, which sits beside the checkout."""
    folder = ROOT.parent / "shared"
    require((folder / "vectors").is_dir(), "the vectors and packages of ../shared")
    return folder
