"""Measure instructions, stack, code size and signing time, and check them against their limits."""

import argparse
import sys
from collections.abc import Mapping

from etslab.bench import charts, counts, limits, page
from etslab.bench.results import Figures
from etslab.report import print_table, write_report
from etslab.sign_speed import sign_speeds

_PROFILES = ["boot.256k", "update.256k", "verify.ml-dsa-65", "verify.falcon-1024", "decapsulate.3"]


def _signing_times() -> dict[str, float]:
    figures, timings = {}, sign_speeds()
    for name, timing in (("sign.256k-bin", timings["bin"]), ("sign.4m-hex", timings["hex"])):
        figures[name] = round(timing.ratio, 3)
        figures[f"{name}.ms"] = round(1000 * timing.ours)
        figures[f"{name}.imgtool-ms"] = round(1000 * timing.imgtool)
    return figures


def _print_figures(figures: Figures, before: Figures) -> None:
    rows = []
    for name, value in figures.items():
        change = f"{value / before[name] - 1:+.1%}" if name in before else ""
        rows.append((name, value, limits.TARGETS.get(name, ""), change))
    print_table(["Figure", "Value", "Target", "Since recorded"], rows)


def _print_profile(name: str, profile: Mapping[str, int]) -> None:
    total = sum(profile.values())
    rows = [(function, count) for function, count in profile.items() if count >= total / 100]
    rows.append(("the rest", total - sum(count for _, count in rows)))
    print()
    print_table([name, "Instructions", "Share"], [(*row, f"{row[1] / total:.1%}") for row in rows])


def _record(figures: Figures) -> None:
    limits.record(figures)
    page.PAGE.write_text(page.with_figures(page.PAGE.read_text("utf-8"), figures), "utf-8")
    charts.cost_by_shares(figures, page.PAGE.with_name("performance-shares.svg"))
    charts.cost_by_verifications(figures, page.PAGE.with_name("performance-verifications.svg"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m etslab.bench", description=__doc__)
    parser.add_argument(
        "--profile",
        action="append",
        metavar="FIGURE",
        help=f"print this figure's cost by function (default: {', '.join(_PROFILES)})",
    )
    parser.add_argument(
        "--no-timing", action="store_true", help="leave out the signing times, as on a busy machine"
    )
    parser.add_argument(
        "--record",
        action="store_true",
        help="make these the recorded figures, and put them in docs/performance.md and its charts",
    )
    options = parser.parse_args()
    profiles = options.profile or _PROFILES

    before = limits.recorded()
    results = counts.measure(profile_boots=any(name.endswith(".256k") for name in profiles))
    if unknown := [name for name in profiles if name not in results.profiles]:
        parser.error(f"no profile of {unknown[0]}; there are: {', '.join(results.profiles)}")
    figures = results.figures | ({} if options.no_timing else _signing_times())

    _print_figures(figures, before)
    for name in profiles:
        _print_profile(name, results.profiles[name])
    print()
    write_report("bench", figures)

    problems = limits.missed_targets(figures)
    if options.record:
        _record({name: before[name] for name in filter(limits.is_timed, before)} | figures)
    else:
        problems += limits.regressions(figures, before)
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
