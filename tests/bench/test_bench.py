import pytest

from etslab.bench import charts, counts, firmware, limits, page, primitives
from etslab.bench.results import Results, WrongResultError

HOW = "if that is intended, run: make bench ARGS=--record"


def test_the_whole_bootloader_meets_its_targets_and_has_not_grown():
    results = Results()
    firmware.measure(results, profile=False)
    figures, recorded = results.figures, limits.recorded()
    assert limits.missed_targets(figures) == []
    assert limits.regressions(figures, {name: recorded[name] for name in figures}) == [], HOW


@pytest.mark.long
def test_counts_and_sizes_meet_their_targets_and_have_not_grown():
    figures = counts.measure().figures
    assert {name for name in limits.TARGETS if not limits.is_timed(name)} <= figures.keys()
    assert limits.missed_targets(figures) == []
    assert limits.regressions(figures, limits.recorded()) == [], HOW


def test_growth_past_two_percent_is_caught():
    assert limits.regressions({"flash": 1020, "ram": 1}, {"flash": 1000, "ram": 1000}) == []
    assert limits.regressions({"flash": 1021}, {"flash": 1000}) == [
        "flash grew from 1,000 to 1,021"
    ]
    assert len(limits.regressions({"new": 1}, {"gone": 1, "sign.4m-hex": 1})) == 2


def test_a_missed_target_is_caught():
    assert limits.missed_targets({"flash": 49_152}) == []
    assert len(limits.missed_targets({"flash": 49_153, "sign.4m-hex": 0.26})) == 2


def test_a_wrong_result_gives_no_figure(monkeypatch):
    monkeypatch.setattr(primitives, "_key_and_signature", lambda _: (bytes(1312), bytes(2420)))
    with pytest.raises(WrongResultError, match="ml-dsa-44"):
        primitives.measure(Results())


def test_the_page_shows_the_recorded_figures():
    text, figures = page.PAGE.read_text("utf-8"), limits.recorded()
    assert page.with_figures(text, figures) == text, HOW
    assert "| 1,234,567 |" in page.with_figures(text, figures | {"flash": 1_234_567})


@pytest.mark.parametrize("draw", [charts.cost_by_shares, charts.cost_by_verifications])
def test_charts_change_only_with_the_figures(tmp_path, draw):
    def chart(changes):
        draw(limits.recorded() | changes, tmp_path / "chart.svg")
        return (tmp_path / "chart.svg").read_text("utf-8")

    assert chart({}) == chart({}) != chart({"decapsulate.5": 1_000_000})
