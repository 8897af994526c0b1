import re

from etslab.build import ROOT
from sign_update import api

PAGE = (ROOT / "docs/python-api.md").read_text()


def test_the_documented_example_runs():
    [example] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    names = {}
    exec(example, names)
    assert names["received"].version == api.Version(1, 2, 3, 4)


def test_every_public_name_is_documented():
    assert [name for name in api.__all__ if not re.search(rf"`{name}\b", PAGE)] == []
