"""Test the compiled decapsulation for power leakage, and for secret branches and addresses."""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

from etslab.build import build
from etslab.leakage import constant_time, shuffling
from etslab.leakage.acquisition import Acquisition
from etslab.leakage.device import TargetError, read_options
from etslab.leakage.ttest import Campaign, Result
from etslab.report import print_table, write_report

FULL_TRACES = 20_000
SHORT_TRACES = 400
CONTROL_TRACES = 20


@dataclass(frozen=True)
class Measurements:
    """All that is measured on one ELF."""

    shares: int
    masked: Result
    unmasked: Result
    shuffles: shuffling.Result
    timing: list[str]

    def defects(self) -> list[str]:
        found = [f"first-order leak at {leak}" for leak in self.masked.leaks] + self.timing
        if not self.unmasked.leaks:
            found.append("the control with zero masks did not leak")
        if self.shares == 2 and not self.masked.second_order.hits.any():
            found.append("the second-order control did not leak")
        if not self.shuffles.passed:
            found.append(f"shuffling leaves a correlation of {self.shuffles.shuffled.max():.3f}")
        return [f"{self.shares} shares: {defect}" for defect in found]


def measure(elf: Path, traces: int) -> Measurements:
    shares = read_options(elf).shares
    print(f"Tracing {elf}: {shares} shares, {traces:,} traces", file=sys.stderr)
    timing = constant_time.check(elf, runs=max(4, traces // 200))
    unmasked = Campaign(Acquisition(elf, masked=False)).run(CONTROL_TRACES)
    masked = Campaign(Acquisition(elf)).run(traces)
    return Measurements(shares, masked, unmasked, shuffling.measure(elf, traces), timing)


def print_results(results: list[Measurements]) -> None:
    rows = []
    for each in results:
        for name, result, test in [
            ("first order", each.masked, each.masked.first_order),
            ("first order, masks zero", each.unmasked, each.unmasked.first_order),
            ("second order", each.masked, each.masked.second_order),
            *[(f"order {each.shares}", each.masked, each.masked.all_shares)] * (each.shares > 2),
        ]:
            figures = f"{test.threshold:.2f}", f"{test.max_t:.2f}", int(test.hits.sum())
            rows.append([name, each.shares, result.traces, len(test.t), *figures])
    print_table(["Test", "Shares", "Traces", "Points", "Threshold", "Largest t", "Hits"], rows)
    print()
    print_table(
        ["Best correlation", "Shares", "In order", "Shuffled"],
        [
            [step, each.shares, f"{plain:.3f}", f"{shuffled:.3f}"]
            for each in results
            for step, plain, shuffled in zip(
                shuffling.STEPS, each.shuffles.plain, each.shuffles.shuffled, strict=True
            )
        ],
    )


def report(results: list[Measurements]) -> dict[str, float]:
    """The first four figures are the worst over all the ELFs."""
    figures = {
        "traces": results[0].masked.traces,
        "max-t.order-1": max(each.masked.first_order.max_t for each in results),
        "max-t.control": min(each.unmasked.first_order.max_t for each in results),
        "threshold": min(each.masked.first_order.threshold for each in results),
        "defects": sum(len(each.defects()) for each in results),
    }
    for each in results:
        figures[f"max-t.order-1.{each.shares}"] = each.masked.first_order.max_t
        figures[f"max-t.order-2.{each.shares}"] = each.masked.second_order.max_t
        figures[f"correlation.plain.{each.shares}"] = float(each.shuffles.plain.min())
        figures[f"correlation.shuffled.{each.shares}"] = float(each.shuffles.shuffled.max())
    return {name: round(value, 3) for name, value in figures.items()}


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
        help="any unstripped bootloader, Zephyr's too (default: the nRF52840's at 2 and 3 shares)",
    )
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--traces", type=_trace_count, help=f"for each ELF (default: {FULL_TRACES})")
    size.add_argument("--short", action="store_true", help=f"take {SHORT_TRACES} traces")
    parser.add_argument("--plots", type=Path, metavar="FOLDER", help="draw the t-tests there")
    options = parser.parse_args(arguments)
    traces = options.traces or (SHORT_TRACES if options.short else FULL_TRACES)

    elves = options.elf or [
        build(".", "cortex-m4", board="nrf52840dk", shares=2) / "bootloader.elf",
        build(".", "cortex-m4", board="nrf52840dk") / "bootloader.elf",
    ]
    try:
        for elf in elves:  # before any long run
            read_options(elf)
        results = [measure(elf, traces) for elf in elves]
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
    print(*defects or ["No first-order leak, and no secret branch, address or division."], sep="\n")
    return 1 if defects else 0


if __name__ == "__main__":
    sys.exit(main())
