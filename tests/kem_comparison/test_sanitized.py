import subprocess

import pytest

from etslab.build import build
from etslab.kems.library import LEVELS
from support.kem_models import MODELS


@pytest.mark.long
def test_every_scheme_stays_within_the_sizes_that_it_states():
    driver = build("tests/kem_comparison/native", "sanitized") / "driver"
    output = subprocess.run([driver], stdout=subprocess.PIPE, text=True, check=True).stdout
    assert output.splitlines() == [f"{name} {level} ok" for name in MODELS for level in LEVELS]
