import json
import shutil
from pathlib import Path

import pytest

from sign_update.fleet.release import FleetRelease
from sign_update.status.news import News
from sign_update.status.own_log import combined_line
from support import fleet
from support.tool import sign_update

DEVICES = 10
START = 1_790_000_000  # 2026-09-21T14:13:20Z
STATUS = "fleet status fleet.db --release release --log access.log"


@pytest.fixture(scope="session")
def signed(tmp_path_factory):
    """A registry of SN0 to SN9, and 2.0.0 for them three times: once in format 1."""
    folder = tmp_path_factory.mktemp("signed")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        fleet.prepare_signing()
        fleet.make_registry(DEVICES)
        fleet.run("fleet group fleet.db canary SN0 SN1")
        fleet.sign_fleet("fleet.db", "release", "--format", "2")
        fleet.sign_fleet("fleet.db", "other", "--format", "2")
        fleet.sign_fleet("fleet.db", "format-1")
    return folder


class Fleet:
    """Writes the news of those devices, and asks for their status."""

    def news(self, number, action, *, receipt=None, error=None, version="2.0.0.0", running=None):
        """A claim, unless there is a receipt."""
        running = running or (version if action in ("installed", "confirmed") else "1.0.0.0")
        error = error or {"reverted": "not-confirmed", "refused": "rollback"}.get(action, "ok")
        kid = fleet.device(number).public.kid.hex()
        return News(kid, "4of4", "0", running, action, version, error, receipt)

    def receipt(self, number, action, release="release"):
        key = fleet.device(number)
        package = FleetRelease(release).package_for(key.public)
        return getattr(package.recipient.receipts(key, package.envelope.digest), action).hex()

    def proof(self, number, action, **fields):
        return self.news(number, action, receipt=self.receipt(number, action), **fields)

    def lines(self, *news):
        """A minute apart."""
        return [
            combined_line("192.0.2.7", START + 60 * minute, f"GET /a/{each} HTTP/1.1", 404)
            for minute, each in enumerate(news)
        ]

    def log(self, *news):
        Path("access.log").write_text("".join(self.lines(*news)))

    def run(self, *options, command=STATUS, status=0):
        return sign_update(*command.split(), *options, status=status)

    def json(self, *options, **keywords):
        return json.loads(self.run("--json", *options, **keywords).stdout)

    def shown(self, number=0, **keywords):
        device = self.json(**keywords)["devices"][number]
        return device["state"], device["evidence"], device["reason"]


@pytest.fixture
def devices(signed, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(signed, tmp_path / "work"))
    Path("access.log").touch()
    return Fleet()
