"""What `fleet status` prints, and its exit status."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from etslab import status_bench
from sign_update.fleet.registry import enrol
from support import fleet

SUMMARY = """\
2.0.0+0 is offered to 10 of 10 devices.

state      devices  proved  claimed
waiting          2
on-trial         1       1        0
confirmed        5       4        1
reverted         1       1        0
refused          1                1

group    devices  waiting  on-trial      confirmed  reverted        refused
canary         2        0         0              2         0              0
default        8        2         1  3 (1 claimed)         1  1 (1 claimed)

reason                   devices  proved
waiting: silent                2
refused: rollback              1
reverted: not-confirmed        1       1
"""


@pytest.fixture
def busy(devices):
    devices.log(
        *(devices.proof(number, "installed") for number in range(6)),
        *(devices.proof(number, "confirmed") for number in range(4)),
        devices.proof(4, "reverted"),
        devices.news(6, "confirmed"),
        devices.news(7, "refused"),
    )
    return devices


def test_the_summary(busy):
    result = busy.run()
    assert (result.stdout, result.stderr) == (SUMMARY, "")


def test_lists(busy):
    rows = busy.run("--list", "reverted", "--list", "refused").stdout.splitlines()
    assert [" ".join(row.split()) for row in rows] == [
        "serial group state evidence reason since running",
        "SN4 default reverted proved not-confirmed 2026-09-21T14:23:20Z 1.0.0+0",
        "SN7 default refused claimed rollback 2026-09-21T14:25:20Z 1.0.0+0",
    ]
    assert [each["serial"] for each in busy.json("--list", "waiting")["devices"]] == ["SN8", "SN9"]


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ("--min-confirmed 40", "pass"),
        ("--min-confirmed 40.01", "wait"),
        ("--min-confirmed 50% --trust-claims", "pass"),
        ("--min-confirmed 40 --max-failed 20", "pass"),
        ("--min-confirmed 90 --max-failed 19.99", "halt"),
        ("--min-confirmed 100 --max-failed 0 --group canary", "pass"),
        ("--max-failed 100 --percent 0", "wait"),
    ],
)
def test_the_gate(busy, options, verdict):
    status = 0 if verdict == "pass" else 1
    assert busy.json(*options.split(), status=status)["gate"]["verdict"] == verdict


def test_claims_do_not_pass_the_gate(devices):
    devices.log(*(devices.news(number, "confirmed", receipt="0" * 32) for number in range(10)))
    assert devices.run("--min-confirmed", "1", status=1).stderr.endswith(
        "0 of 10 offered devices have proved a confirmation, under 1%; 10 more only claim it\n"
    )


@pytest.mark.parametrize(
    "options", ["--max-failed nan", "--percent 101", "--site a --percent 1", "--trust-claims"]
)
def test_wrong_usage(devices, options):
    devices.run(*options.split(), status=2)


def test_the_site_says_who_is_offered_it(devices):
    def offered(*options):
        return [each["serial"] for each in devices.json(*options)["devices"] if each["offered"]]

    assert "nothing is published in site" in devices.run("--site", "site", status=1).stderr
    fleet.run("publish other site")
    assert offered("--site", "site") == []
    fleet.run("publish release site --percent 30")
    assert len(offered("--site", "site")) == 3
    assert offered("--site", "site") == offered("--percent", "30")
    assert "waiting: not-offered        7" in devices.run("--site", "site").stdout


def test_a_release_in_two_sets_is_offered_by_both(devices):
    for name, percent in [("radio-1", 10), ("radio-2", 60)]:
        fleet.sign_fleet("fleet.db", name, "--target", "1", version=name[-1])
        fleet.run(f"publish --percent {percent} release {name} site")
    assert devices.json("--site", "site")["offered"] == 6


def test_devices_that_came_and_went(busy):
    fleet.run("fleet retire fleet.db SN4")
    enrol("fleet.db", fleet.device(10).public, "SN10")
    Path("more.log").write_text(busy.lines(busy.news(10, "refused"))[0])
    found = busy.json("more.log")
    assert (found["total"], found["retired"], found["not_in_release"]) == (9, 1, 1)
    assert found["logs"]["news_of_other_devices"] == 1


def test_a_registry_that_lacks_devices(busy):
    Path("fleet.db").unlink()
    enrol("fleet.db", fleet.device(10).public, "SN10")
    assert "has none of the release's devices" in busy.run(status=1).stderr
    enrol("fleet.db", fleet.device(0).public, "SN0")
    assert busy.json()["groups"]["(not enrolled)"]["reverted"]["proved"] == 1


def test_the_page(busy):
    fleet.run("fleet group fleet.db", "<img src=x>", "SN4")
    busy.run("--html", "out.html", "--max-failed", "0", status=1)
    page = Path("out.html").read_text()
    assert "<td>SN4</td><td>&lt;img src=x&gt;</td><td>reverted</td>" in page
    assert "<b>Halt:</b>" in page
    assert not re.search("<script|<img|<link|href|url\\(", page)

    def last_height(band):
        """In devices: the chart is 260 high, for 10."""
        edges = re.findall(r"V([0-9.]+)h", band.get("d"))
        return (float(edges[len(edges) // 2]) - float(edges[len(edges) // 2 - 1])) / 26

    chart = ElementTree.fromstring(re.search("<svg.*</svg>", page, re.DOTALL)[0])
    bands = [each for each in chart if each.get("d", "").endswith("z")]
    assert {band.get("class"): last_height(band) for band in bands} == {
        "refused claimed": 1,
        "reverted proved": 1,
        "confirmed proved": 4,
        "confirmed claimed": 1,
        "on-trial proved": 1,
    }


def test_the_page_of_an_empty_log_says_so(devices):
    devices.run("--html", "out.html")
    assert "The logs hold no news" in Path("out.html").read_text()
    assert "is also an input" in devices.run("--html", "access.log", status=1).stderr


@pytest.mark.usefixtures("devices")
def test_a_short_benchmark():
    kids = status_bench.plant_receipts(Path("release"))
    figures = status_bench.measure(Path("fleet.db"), Path("release"), kids, "s3")
    assert (figures["lines"], figures["progress-updates"] > 0) == (50, True)
    assert len(list(status_bench.misses("s3", {**figures, "cpu": 30, "memory_mib": 512}))) == 2
