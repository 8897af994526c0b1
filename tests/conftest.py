import os

import hypothesis
import pytest

from etslab.build import ROOT

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public vectors and example packages, which sits beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "vectors").is_dir():
        reason = "needs the vectors and packages of ../shared"
        if os.environ.get("CI") == "true":
            pytest.fail(reason)
        pytest.skip(reason)
    return folder
