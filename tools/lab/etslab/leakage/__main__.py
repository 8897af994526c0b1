"""Test the compiled decapsulation for power leakage, and for secret branches and addresses."""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

from etslab.build import build
from etslab.leakage import constant_time, payload, shuffling
from etslab.leakage.acquisition import Acquisition
from etslab.leakage.device import TargetError, read_options
from etslab.leakage.ttest import Campaign, Result
from etslab.report import print_table, write_report

SHORT_TRACES = 400
SHORT_SHUFFLED_TRACES = 64
CONTROL_TRACES = 20
THIRD_ORDER_TRACES = 8000
"""With fewer, the leak of three shares at third order need not show."""

# For each number of shares: the traces of the t-tests, and those of the correlations. 6,400 keep
# chance under shuffling.LIMIT over a whole trace. The shuffles do not change with the shares.
FULL_TRACES = {
    2: (10_000, SHORT_SHUFFLED_TRACES),
    3: (10_000, 6400),
    4: (2000, SHORT_SHUFFLED_TRACES),
}
PAYLOAD_SHARE = 4
"""Format 2's keys get one in so many of the traces, since theirs are twice as long."""
ALL_PAIRS_SHARES = 3
"""The most shares at which all pairs are tested: the pairs grow with the fourth power."""


@dataclass(frozen=True)
class Measurements:
    """All that is measured on one ELF."""

    shares: int
    masked: Result
    unmasked: Result
    shuffles: shuffling.Result
    timing: list[str]
    format_2: payload.Result | None = None

    def defects(self) -> list[str]:
        found = self.masked.defects() + self.timing + self.shuffles.defects()
        found += self.format_2.defects() if self.format_2 else []
        if not self.unmasked.leaks:
            found.append("the control with zero masks did not leak")
        if self.masked.pairs and self.shares == 2 and not self.masked.pairs.leaks:
            found.append("the control on all pairs did not leak")
        must_show = self.shares == 2 or (
            self.shares == 3 and self.masked.traces >= THIRD_ORDER_TRACES
        )
        if must_show and not self.masked.like_points[self.shares].hits.any():
            found.append(f"the control at order {self.shares} did not leak")
        return [f"{self.shares} shares: {defect}" for defect in found]


def measure(elf: Path, traces: int, shuffled_traces: int = SHORT_SHUFFLED_TRACES) -> Measurements:
    shares = read_options(elf).shares
    print(f"Tracing {elf}: {shares} shares, {traces:,} traces", file=sys.stderr)
    timing = constant_time.check(elf, runs=max(4, traces // 200))
    shuffles = shuffling.measure(elf, shuffled_traces)
    unmasked = Campaign(Acquisition(elf, masked=False)).run(CONTROL_TRACES)
    masked = Campaign(Acquisition(elf), all_pairs=shares <= ALL_PAIRS_SHARES).run(traces)
    format_2 = None
    if payload.has_format_2(elf):
        format_2 = payload.measure(elf, traces // PAYLOAD_SHARE, CONTROL_TRACES)
    return Measurements(shares, masked, unmasked, shuffles, timing, format_2)


def print_results(results: list[Measurements]) -> None:
    rows = []
    for each in results:
        masked = each.masked
        tests = [
            ("first order", masked.traces, masked.first_order),
            ("first order, masks zero", each.unmasked.traces, each.unmasked.first_order),
        ]
        if keys := each.format_2:
            tests.append(("first order, to the chunk keys", keys.traces, keys.masked))
            tests.append(("the same, masks zero", CONTROL_TRACES, keys.unmasked))
        if masked.pairs:
            tests.append(("second order, all pairs", masked.traces, masked.pairs.test))
        for order, test in masked.like_points.items():
            tests.append((f"order {order}, like points", masked.traces, test))
        for name, traces, test in tests:
            figures = f"{test.threshold:.2f}", f"{test.max_t:.2f}", int(test.hits.sum())
            rows.append([name, each.shares, traces, test.tests, *figures])
    print_table(["Test", "Shares", "Traces", "Tests", "Threshold", "Largest t", "Hits"], rows)

    for each in results:
        shuffles = each.shuffles
        print(
            f"\n{each.shares} shares: {len(shuffles.in_order)} instructions escape the shuffling."
        )
        if shuffles.traces == SHORT_SHUFFLED_TRACES:  # the correlations would be all noise
            continue
        print(
            f"Over {shuffles.traces:,} traces of {shuffles.samples:,} samples, chance stays under"
            f" {shuffles.noise:.3f}. With shuffling off: {shuffles.control:.3f}."
        )
        print_table(
            ["Best correlation with what this writes", "Coefficients, or a bit", "Bit-sliced word"],
            [
                [row.writer, f"{row.value:.3f}", f"{row.word:.3f}" if row.word else ""]
                for row in shuffles.rows
            ],
        )


def report(results: list[Measurements]) -> dict[str, float]:
    """`traces` is the first ELF's. Any other figure without a number of shares is the worst over
    the ELFs; for the correlations, over those that had the most traces."""
    most = max(each.shuffles.traces for each in results)
    shuffles = [each.shuffles for each in results if each.shuffles.traces == most]
    figures = {
        "traces": results[0].masked.traces,
        "max-t.order-1": max(each.masked.first_order.max_t for each in results),
        "max-t.control": min(each.unmasked.first_order.max_t for each in results),
        "threshold": min(each.masked.first_order.threshold for each in results),
        "max-correlation.shuffled": max(each.max_value for each in shuffles),
        "max-correlation.bit-sliced-word": max(each.max_word for each in shuffles),
        "in-order-accesses": sum(len(each.shuffles.in_order) for each in results),
        "defects": sum(len(each.defects()) for each in results),
    }
    if keys := [each.format_2 for each in results if each.format_2]:
        figures["max-t.payload"] = max(each.masked.max_t for each in keys)
        figures["max-t.payload.control"] = min(each.unmasked.max_t for each in keys)
    for each in results:
        second = each.masked.pairs.test if each.masked.pairs else each.masked.like_points[2]
        figures[f"traces.{each.shares}"] = each.masked.traces
        figures[f"max-t.order-1.{each.shares}"] = each.masked.first_order.max_t
        figures[f"max-t.order-2.{each.shares}"] = second.max_t
        figures[f"correlation.plain.{each.shares}"] = each.shuffles.control
        if each.shuffles.traces == most:
            figures[f"correlation.shuffled.{each.shares}"] = each.shuffles.max_value
    return {name: round(value, 3) for name, value in figures.items()}


def _plan(elf: Path, traces: int | None) -> tuple[int, int]:
    """Return the traces for the t-tests and for the correlations."""
    full, shuffled = FULL_TRACES[min(read_options(elf).shares, max(FULL_TRACES))]
    if traces is None:
        return full, shuffled
    return traces, SHORT_SHUFFLED_TRACES if traces == SHORT_TRACES else traces


def _trace_count(text: str) -> int:
    if not text.isdecimal() or int(text) < SHORT_TRACES:
        raise argparse.ArgumentTypeError(f"the controls need a number of at least {SHORT_TRACES}")
    return int(text)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m etslab.leakage", description=__doc__)
    parser.add_argument(
        "elf",
        nargs="*",
        type=Path,
        help="any unstripped bootloader, Zephyr's too (default: the nRF52840's at 2 to 4 shares)",
    )
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--traces", type=_trace_count, help="for each test (default: by the shares)")
    size.add_argument("--short", action="store_true", help=f"take {SHORT_TRACES} traces")
    parser.add_argument("--plots", type=Path, metavar="FOLDER", help="draw the t-tests there")
    options = parser.parse_args(arguments)
    traces = SHORT_TRACES if options.short else options.traces

    elves = options.elf or [
        build(".", "cortex-m4", board="nrf52840dk", shares=2) / "bootloader.elf",
        build(".", "cortex-m4", board="nrf52840dk") / "bootloader.elf",
        build(".", "cortex-m4", board="nrf52840dk", shares=4) / "bootloader.elf",
    ]
    try:
        plans = [_plan(elf, traces) for elf in elves]  # refuses a bad file before any long run
        results = [measure(elf, *plan) for elf, plan in zip(elves, plans, strict=True)]
    except TargetError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1

    print_results(results)
    write_report("leakage", report(results))
    if options.plots:
        from etslab.leakage.plots import save_plots  # matplotlib is slow to load

        masked = [(each.shares, each.masked) for each in results]
        save_plots(options.plots, masked, results[0].unmasked)
    defects = [defect for each in results for defect in each.defects()]
    print(*defects or ["No leak found, and no secret branch, address or division."], sep="\n")
    return 1 if defects else 0


if __name__ == "__main__":
    sys.exit(main())
