import pytest

from support import fleet


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """An empty current folder, but for a signing key and firmware."""
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    fleet.prepare_signing()
    return folder
