"""The formats of access logs, and what a client can put into them."""

import gzip
import json
from pathlib import Path

import pytest

from etslab.status_bench import FORMATS, cloudfront_line
from sign_update.status.logs import LINE_MAX
from support.tool import saved_every_way

NOON = 1_790_856_000
STAMP = "[01/Oct/2026:12:00:00 +0000]"
FIELDS = "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem"
HEADING = f"#Version: 1.0\n#Fields: {FIELDS}\n"
JSON = {"date": "2026-10-01", "time": "12:00:00", "cs-uri-stem": "PATH", "sc-status": "403"}
LOGS = {
    **{name: write(NOON, "PATH") for name, write in FORMATS.items()},
    "a time zone": '::1 - - [01/Oct/2026:06:30:00 -0530] "GET PATH HTTP/2.0" 404 153 "-" "-"\n',
    "a query": f'::1 - - {STAMP} "GET PATH?token=a/b HTTP/1.1" 404 153 "-" "-"\n',
    "a virtual host": f'example.com:443 ::1 - - {STAMP} "GET PATH HTTP/1.1" 404 153 "-" "-"\n',
    "the common format": f'::1 - ann {STAMP} "GET PATH HTTP/1.1" 404 -\n',
    "an empty user": f'::1 - "" {STAMP} "GET PATH HTTP/1.1" 404 153 "-" "-"\n',
    "a time as the user": f'::1 - {STAMP.replace("26", "20")} a b c {STAMP} "GET PATH" 404 1\n',
    "cloudfront's heading": HEADING + cloudfront_line(NOON, "PATH"),
    "chosen fields": "#Fields: cs-uri-stem c-ip time date\nPATH\t::1\t12:00:00\t2026-10-01\n",
    "cloudfront's json": json.dumps(JSON) + "\n",
}


@pytest.fixture
def path(devices):
    return f"/sensor/{devices.proof(0, 'confirmed')}"


def read_as_confirmed_at_noon(devices, *options):
    found = devices.json(*options)
    device = found["devices"][0]
    assert found["logs"]["unreadable_lines"] == 0
    return (device["evidence"], device["since"]) == ("proved", "2026-10-01T12:00:00Z")


@pytest.mark.parametrize("name", LOGS)
def test_formats(devices, path, name):
    data = LOGS[name].replace("PATH", path).encode()
    for saved in (data, gzip.compress(data[:30]) + gzip.compress(data[30:])):
        Path("access.log").write_bytes(saved)
        assert read_as_confirmed_at_noon(devices)


def test_a_log_that_was_saved_another_way(devices, path):
    for data in saved_every_way(LOGS["cloudfront's heading"].replace("PATH", path)).values():
        Path("access.log").write_bytes(data)
        assert read_as_confirmed_at_noon(devices)


def test_many_files_and_folders(devices, path):
    Path("logs/2026").mkdir(parents=True)
    Path("logs/.DS_Store").write_bytes(b"\0\1")
    Path("logs/2026/a").write_text(LOGS["s3"].replace("PATH", path))
    Path("b.log").write_text(HEADING)
    assert read_as_confirmed_at_noon(devices, "b.log", "logs", "--log", "b.log")
    assert devices.json("b.log", "logs", "--log", "b.log")["logs"]["files"] == 3


@pytest.mark.parametrize(
    "line",
    [
        f'::1 - - {STAMP} "GET / HTTP/1.1" 200 1 "PATH" "GET PATH HTTP/1.1"',
        f'::1 - - {STAMP} "GET /?PATH HTTP/1.1" 200 1 "-" "-"',
        f'::1 - - {STAMP} "\\x16\\x03\\x01" 400 1 "-" "-"',
        f'::1 - - {STAMP} "" 400 0 "-" "-"',
        f"a b {STAMP} - AmazonS3 1F S3.EXPIRE.OBJECT index.v1 - - - - 5 - - - - -",
        # S3 escapes nothing in a User-Agent.
        FORMATS["s3"](NOON, "/a").replace("etsboot", f'" {STAMP} "GET PATH HTTP/1.1'),
    ],
)
def test_news_counts_only_as_the_path(devices, path, line):
    Path("access.log").write_text(line.replace("PATH", path))
    logs = devices.json()["logs"]
    assert (logs["requests"], logs["news"]) == (1, 0)


@pytest.mark.parametrize("error", ["<script>", "=cmd", "a" * 33, "\x1b[2J", "ü", "a/b"])
def test_other_text_in_news_goes_nowhere(devices, error):
    devices.log(devices.news(0, "refused", error=error))
    assert devices.shown() == ("waiting", None, "silent")
    assert "News that is malformed: 1." in devices.run().stderr


def test_unreadable_lines_are_counted_and_located(devices):
    good = devices.lines(devices.proof(0, "confirmed"))[0]
    bad = [good[:100], good.replace("21/Sep", "31/Sep"), good.replace("2026", "9999")]
    bad += ["{" + '"a":[' * 9999, '{"date": 1}', "\0\udcff", cloudfront_line(NOON, "a\t/")]
    bad += [f'::1 - {STAMP} a b c d e \\"GET / x\\" {STAMP} "GET / HTTP/1.1" 401 1']
    Path("access.log").write_text(good + "\n".join(bad), errors="surrogateescape")
    assert "could not be read, from access.log:2: 8." in devices.run().stderr
    assert devices.shown()[0] == "confirmed"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"2026/10/01 12:00:00 [error] 7#7: open() failed\n", "is not an access log"),
        (b"#Fields: date time c-ip\n2026-10-01\t12:00:00\t::1\n", "and cs-uri-stem"),
        (gzip.compress(LOGS["s3"].encode() * 99)[:-9], "is damaged or cut short"),
        (gzip.compress(b"a" * (LINE_MAX + 1)), "access.log has a line of over 262,144 characters"),
    ],
    ids=["an error log", "too few fields", "cut short", "a long line"],
)
def test_what_is_no_log_is_refused(devices, data, message):
    Path("access.log").write_bytes(data)
    result = devices.run("--html", "out.html", status=1)
    assert message in result.stderr
    assert (result.stdout, Path("out.html").exists()) == ("", False)


def test_a_missing_log_and_an_empty_folder_are_refused(devices):
    Path("logs").mkdir()
    assert "the folder logs has no logs" in devices.run("logs", status=1).stderr
    assert "cannot read none.log" in devices.run("none.log", status=1).stderr
