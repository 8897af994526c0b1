"""Shares the scenarios of a campaign out among processes."""

import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import NamedTuple

from etslab.faults.campaign import Campaign, Tally
from etslab.faults.controls import Control
from etslab.faults.device import bare_metal
from etslab.faults.faults import Coverage

_DENSE = 16  # sites, where few functions are faulted


class Run(NamedTuple):
    scenario: str
    signature: str
    coverage: Coverage
    released: bool = False
    verifications: int = 2
    without: tuple[str, ...] = ()

    @classmethod
    def of_control(cls, control: Control, coverage: Coverage) -> "Run":
        if control.functions:
            coverage = replace(coverage, sites=_DENSE, functions=control.functions)
        build = control.released, control.verifications, control.without
        return cls(control.scenario, "ml-dsa-65", coverage, *build)

    def campaign(self) -> Campaign:
        bootloader = bare_metal(
            self.signature, verifications=self.verifications, released=self.released
        )
        return Campaign(bootloader.without(self.without), self.scenario, self.coverage)


Tallies = dict[Run, tuple[Tally, Tally]]


def _carry_out(run: Run) -> tuple[Tally, Tally]:
    start = time.process_time()
    single, double = run.campaign().run()
    summary = f"{single.counts['faults']:,} faults, {len(single.hits)} hits"
    summary += f", {time.process_time() - start:.0f} CPU-seconds"
    print(f"{run.scenario}, {run.signature}: {summary}", file=sys.stderr, flush=True)
    return single, double


def _list_hits(run: Run, tally: Tally) -> None:
    """One example of each gain in each function."""
    groups = defaultdict(list)
    for fault, where, hits in tally.hits:
        gained = "; ".join(f"{hit.value}: {how}" for hit, how in hits.items())
        groups[where.rpartition("` ")[2], *hits].append(f"{fault}  {where}: {gained}")
    for first, *more in groups.values():
        print(
            f"{run.scenario}, {run.signature}: {first}" + f" (and {len(more)} more)" * bool(more),
            flush=True,
        )


def carry_out_all(runs: list[Run], listed: list[Run], jobs: int | None) -> Tallies:
    """Prints the hits of those that are `listed`, as each ends."""
    tallies = {}
    # A process for each, since an emulator keeps a few hundred megabytes of calls.
    with ProcessPoolExecutor(jobs, max_tasks_per_child=1) as pool:
        for run, pair in zip(runs, pool.map(_carry_out, runs), strict=True):
            tallies[run] = pair
            for tally in pair if run in listed else ():
                _list_hits(run, tally)
    return tallies
