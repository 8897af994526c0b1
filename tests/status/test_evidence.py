"""What `fleet status` believes, and what a forger or an eavesdropper can change."""

import json
import random
from pathlib import Path

import pytest

from support import fleet

CONFIRMED = ("confirmed", "proved", None)
REVERTED = ("reverted", "proved", "not-confirmed")
ON_TRIAL = ("on-trial", "proved", None)
FORMAT_1 = "fleet status fleet.db --release format-1 --log access.log"


@pytest.mark.parametrize(
    ("actions", "shown"),
    [
        ("installed", ON_TRIAL),
        ("installed confirmed", CONFIRMED),
        ("installed reverted", REVERTED),
        ("installed reverted installed confirmed", CONFIRMED),
        # The last of each of these is a replay.
        ("installed confirmed installed", CONFIRMED),
        ("installed reverted installed", REVERTED),
        ("reverted confirmed reverted", CONFIRMED),
    ],
)
def test_proofs_rank_by_kind(devices, actions, shown):
    devices.log(*(devices.proof(0, action) for action in actions.split()))
    assert devices.shown() == shown


def test_a_replay_changes_neither_the_time_nor_the_reason(devices):
    devices.log(devices.proof(0, "reverted"), devices.proof(0, "reverted", error="bad-digest"))
    assert devices.shown() == REVERTED
    assert devices.json()["devices"][0]["since"] == "2026-09-21T14:13:20Z"


@pytest.mark.parametrize(
    "source",
    [(0, "installed"), (0, "reverted"), (1, "confirmed"), (0, "confirmed", "other")],
    ids=["its trial's", "its revert's", "another device's", "another release's"],
)
def test_no_other_receipt_proves_a_confirmation(devices, source):
    devices.log(devices.news(0, "confirmed", receipt=devices.receipt(*source)))
    assert devices.shown() == ("confirmed", "claimed", None)
    assert devices.json()["logs"]["wrong_receipts"] == 1


@pytest.mark.parametrize("action", ["none", "refused"])
def test_a_receipt_proves_no_action_that_has_none(devices, action):
    devices.log(devices.news(0, action, receipt=devices.receipt(0, "confirmed")))
    assert devices.shown()[1] != "proved"


@pytest.mark.parametrize(("action", "shown"), [("confirmed", CONFIRMED), ("installed", ON_TRIAL)])
def test_a_claim_after_a_proof_only_disputes_it(devices, action, shown):
    devices.log(devices.proof(0, action), devices.news(0, "reverted"))
    assert devices.shown() == shown
    assert devices.json()["disputed"] == 1
    assert "disputed" in devices.run("--list", shown[0]).stdout


def test_a_revert_is_disputing_only_if_it_is_new(devices):
    actions = [
        (0, "confirmed"),
        (0, "reverted"),
        (1, "reverted"),
        (1, "confirmed"),
        (1, "reverted"),
    ]
    devices.log(*(devices.proof(*each) for each in actions))
    assert [each["disputed"] for each in devices.json("--list", "confirmed")["devices"]] == [1, 0]


def test_a_refusal_that_was_overcome_is_no_dispute(devices):
    devices.log(devices.news(0, "refused", error="flash-failed"), devices.proof(0, "confirmed"))
    assert (devices.shown(), devices.json()["disputed"]) == (CONFIRMED, 0)


def test_a_claim_hides_a_failure_only_where_there_are_no_receipts(devices):
    devices.log(devices.news(0, "refused"), devices.news(0, "confirmed"))
    assert devices.shown() == ("refused", "claimed", "rollback")
    assert devices.shown(command=FORMAT_1) == ("confirmed", "claimed", None)
    assert "format 1 has no receipts" in devices.run(command=FORMAT_1).stderr


@pytest.mark.parametrize(
    ("action", "version", "running", "error", "shown"),
    [
        ("none", "0.0.0.0", "1.0.0.0", "ok", ("waiting", None, "runs-earlier-version")),
        (
            "reverted",
            "1.5.0.0",
            "1.0.0.0",
            "not-confirmed",
            ("waiting", None, "runs-earlier-version"),
        ),
        ("confirmed", "10.0.0.0", "10.0.0.0", "ok", ("waiting", None, "runs-later-version")),
        ("none", "0.0.0.0", "2.0.0.0", "ok", ("confirmed", "claimed", None)),
        ("reverted", "3.0.0.0", "2.0.0.0", "not-confirmed", ("confirmed", "claimed", None)),
        ("refused", "2.0.0.0", "2.0.0.0", "bad-digest", ("confirmed", "claimed", None)),
        ("refused", "2.0.0.0", "2.0.0.0", "bad-backup", ("refused", "claimed", "bad-backup")),
    ],
)
def test_the_running_version_counts_too(devices, action, version, running, error, shown):
    devices.log(devices.news(0, action, version=version, running=running, error=error))
    assert devices.shown() == shown


def test_releases_of_one_image_count_together(devices):
    receipt = devices.receipt(1, "confirmed", "other")
    devices.log(devices.proof(0, "confirmed"), devices.news(1, "confirmed", receipt=receipt))
    found = devices.json("--release", "other")
    assert (found["total"], found["states"]["confirmed"]["proved"]) == (10, 2)

    fleet.sign_fleet("fleet.db", "next", version="2.1.0")
    assert "next holds another image" in devices.run("--release", "next", status=1).stderr


def test_the_order_of_the_lines_does_not_matter(devices):
    chance = random.Random(1)
    lines = []
    for _ in range(20):  # so that many lines share a time
        news = []
        for _ in range(4):
            number, error = chance.randrange(10), chance.choice(["bad-patch", "bad-backup"])
            action = chance.choice(["installed", "confirmed", "reverted", "refused"])
            proved = action != "refused" and chance.random() < 0.2
            news.append((devices.proof if proved else devices.news)(number, action, error=error))
        lines += devices.lines(*news)
    results = []
    for _ in range(4):
        chance.shuffle(lines)
        Path("access.log").write_text("".join(lines))
        results.append((devices.json(), devices.json(command=FORMAT_1)))
    assert results == results[:1] * 4


def test_news_of_another_target_is_not_about_the_release(devices):
    devices.log(devices.news(0, "confirmed")._replace(target="1"))
    assert devices.shown() == ("waiting", None, "silent")


def test_a_spent_budget_cannot_be_talked_away(devices):
    news = devices.news(3, "none", version="0.0.0.0")
    devices.log(news._replace(budget="1of4", target="255"), news._replace(budget="2of4"), news)
    result = devices.run("--list", "budget-spent", "--json")
    [device] = json.loads(result.stdout)["devices"]
    assert (device["serial"], device["failures_left"]) == ("SN3", 1)
    assert "Warning: Devices that claim failed decapsulations: 1." in result.stderr
