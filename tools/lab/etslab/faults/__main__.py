"""make faults"""

import argparse
import sys
from collections import Counter

from etslab.faults import stage0
from etslab.faults.campaign import Tally
from etslab.faults.controls import CONTROLS
from etslab.faults.device import bare_metal
from etslab.faults.faults import Coverage, Fault
from etslab.faults.judge import Hit
from etslab.faults.runs import Run, Tallies, carry_out_all
from etslab.faults.scenarios import FORGERIES, GENUINE, SCENARIOS
from etslab.released import MissingHistoryError
from etslab.report import print_table, write_report
from sign_update.trust.features import Features

SIGNATURES = ("ml-dsa-65", "falcon-1024")
_EACH_SIGNATURE = ("bad-signature", "unvouched-image")
_OTHER_COUNTS = ("hung", "no-image", "unchecked")


def _replay(run: Run, fault: Fault) -> int:
    campaign = run.campaign()
    if not campaign.walk.go_to(fault.site):
        sys.exit(f"the boot of {run.scenario} does not come to {fault.site} in this build")
    print(campaign.describe(fault.site))
    outcome = campaign.judge(fault)
    print(outcome.log.decode(errors="replace").replace("\r", ""), end="")
    print("It booted." if outcome.booted else "It booted nothing.", "It hung first." * outcome.hung)
    for hit, how in outcome.hits.items():
        print(f"{hit.value}: {how}")
    return int(bool(outcome.hits))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m etslab.faults")
    add = parser.add_argument
    add("--scenario", action="append", choices=SCENARIOS, help="default: all, and the controls")
    add("--control", action="append", choices=CONTROLS, help="default: all, and the scenarios")
    add("--signature", action="append", help="default: see docs/faults.md")
    add("--sites", type=float, default=Coverage.sites, help="executions of each instruction")
    add("--functions", default="", metavar="PATTERN", help="fault only those that match")
    add("--seed", type=int, default=0, help="chooses the sites, the bits and what RAM holds")
    add("--released", action="store_true", help="fault the first release's bootloader")
    add("--replay", type=Fault.parse, metavar="FAULT", help="run one fault of one scenario")
    add("--jobs", type=int, help="processes; default: one for each core")
    options = parser.parse_args()
    if options.replay and len(options.scenario or ()) != 1:
        parser.error("--replay needs the one --scenario in which the fault was listed")
    return options


def _row(name: str, tallies: list[tuple[Tally, Tally]]) -> list[object]:
    single = sum((each.counts for each, _ in tallies), Counter())
    hits = [sum(len(pair[which].hits) for pair in tallies) for which in (0, 1)]
    doubles = sum(each.counts["faults"] for _, each in tallies)
    return [name, single["faults"], single["hung"], single["no-image"], hits[0], doubles, hits[1]]


def _report_scenarios(tallies: Tallies) -> dict[str, int]:
    groups = {name: [name] for name in SCENARIOS}
    groups |= {"**all forgeries**": [*FORGERIES], "**all genuine**": [*GENUINE]}
    rows = {
        name: _row(name, pairs)
        for name, scenarios in groups.items()
        if (pairs := [pair for run, pair in tallies.items() if run.scenario in scenarios])
    }
    headings = ["Scenario", "Faults", "Hung", "No image", "Hits", "Double skips", "Their hits"]
    print_table(headings, rows.values())

    total = sum((single.counts for single, _ in tallies.values()), Counter())
    genuine = (single for run, (single, _) in tallies.items() if run.scenario in GENUINE)
    return {
        "faults": total["faults"],
        "genuine-faults": sum(single.counts["faults"] for single in genuine),
        **{name: total[name] for name in (*(hit.value for hit in Hit), *_OTHER_COUNTS)},
        "double-skips": sum(double.counts["faults"] for _, double in tallies.values()),
        "double-skip-hits": sum(len(double.hits) for _, double in tallies.values()),
    }


def _report_controls(tallies: dict[str, Tally]) -> list[int]:
    rows = [
        (
            name,
            tally.counts["faults"],
            sum(CONTROLS[name].shown_by(hits) for *_, hits in tally.hits),
        )
        for name, tally in tallies.items()
    ]
    if rows:
        print()
        print_table(["Control", "Faults", "Hits of its kind"], rows)
    return [found for *_, found in rows]


def main() -> int:
    options = _options()
    known = [
        n
        for n, each in SCENARIOS.items()
        if each.needs is Features.FORMAT_1 or not options.released
    ]
    if unknown := [name for name in options.scenario or () if name not in known]:
        sys.exit(f"the first release cannot run the scenario {unknown[0]}")
    everything = not (options.scenario or options.control)
    coverage = Coverage(options.sites, options.functions, options.seed)
    runs = [
        Run(scenario, signature, coverage, options.released)
        for scenario in (known if everything else options.scenario or ())
        for signature in options.signature
        or SIGNATURES[: None if scenario in _EACH_SIGNATURE else 1]
    ]
    controls = {
        name: Run.of_control(each, coverage)
        for name, each in CONTROLS.items()
        if everything or name in (options.control or ())
    }
    distinct = list(dict.fromkeys([*runs, *controls.values()]))
    try:
        if any(run.released for run in distinct):
            bare_metal(released=True)
    except MissingHistoryError as error:
        sys.exit(f"The first release's bootloader needs {error}")
    if options.replay:
        return _replay(runs[0], options.replay)

    tallies = carry_out_all(distinct, runs, options.jobs)
    figures = _report_scenarios({run: tallies[run] for run in runs})
    found = _report_controls({name: tallies[run][0] for name, run in controls.items()})
    if whole := everything and not options.released:
        print()
        figures |= stage0.carry_out([*stage0.STEPS], jobs=options.jobs)
    write_report("faults", figures | {"control-hits": sum(found)})
    missed = not all(found) or (whole and stage0.failed(figures))
    return int(any(figures[hit.value] for hit in Hit) or missed)


if __name__ == "__main__":
    sys.exit(main())
