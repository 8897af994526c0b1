"""A short form of `make deltas`, on made-up firmware."""

from dataclasses import replace

import pytest

from etslab import deltas
from support.patches import ADDRESS, releases

OLD, NEW = releases(functions=60)
PAIR = deltas.Pair("made up", OLD, NEW, ADDRESS, best_peer=400, best_small_peer=500, xz=3000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("deltas")


@pytest.fixture(scope="module")
def bench(folder):
    return deltas.Bench(folder)


@pytest.fixture(scope="module")
def result(bench):
    return replace(bench.measure(PAIR), seconds=0)


def test_a_delta_is_installed_within_the_limits(result):
    assert 96 < result.delta < result.compressed < len(NEW)
    assert deltas.missed_limits(deltas.figures_of([result])) == []


def test_control_a_better_peer_fails_the_campaign(result):
    beaten = replace(result, pair=replace(PAIR, best_peer=result.delta))
    missed = deltas.missed_limits(deltas.figures_of([beaten]))
    assert [line.split()[0] for line in missed] == ["ratio", "worst-ratio"]


@pytest.mark.usefixtures("result")
def test_control_a_wrong_install_fails_the_campaign(bench, folder):
    compressed = (folder / "update.bin").read_bytes()
    with pytest.raises(deltas.CampaignError, match="other bytes"):
        bench.install(replace(PAIR, new=OLD), compressed)
    with pytest.raises(deltas.CampaignError, match="was not installed"):
        bench.install(PAIR, compressed[:40] + b"!" + compressed[41:])
