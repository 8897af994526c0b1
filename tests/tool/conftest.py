import random
from pathlib import Path

import pytest

from support.tool import make_key


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, whose name is not ASCII, and inherits no secrets."""
    folder = tmp_path / "Gerät 固件"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name in ("PASSPHRASE", "PIN", "PKCS11_MODULE"):
        monkeypatch.delenv(f"SIGN_UPDATE_{name}", raising=False)


@pytest.fixture
def app(_folder):
    """Writes signer.{pem,pub}, device.{pem,pub} and app.bin, and is the bytes of the last."""
    make_key("signer", "ml-dsa-65")
    make_key("device", "ml-kem-768")
    body = random.Random(1).randbytes(3001)
    Path("app.bin").write_bytes(body)
    return body
