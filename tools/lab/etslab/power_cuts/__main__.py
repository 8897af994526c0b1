"""make power-cuts"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from etslab.power_cuts.campaign import CASES, Case, run_case
from etslab.report import print_table, write_report


def _size(size: int) -> str:
    return f"{size // 1024} KiB" if size % 1024 == 0 else f"{size} B"


def _describe(case: Case) -> list[str]:
    flash = case.flash
    sectors = dict.fromkeys([flash.sector, flash.secondary_sector or flash.sector])
    notes = {"ECC": flash.ecc, "overwrite": case.mode != "swap", "no key": case.kem == "none"}
    return [
        " / ".join(map(_size, sectors)),
        str(flash.write_size),
        f"{flash.erased_value:#04x}",
        " → ".join(_size(size) if size else "full" for size in (case.old_size, case.new_size)),
        ", ".join(note for note, holds in notes.items() if holds),
        str(case.second_cuts or "all"),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m etslab.power_cuts")
    parser.add_argument("--rounds", type=int, default=4, help="for the geometries cut at all pairs")
    parser.add_argument("--jobs", type=int, help="processes; default: one for each core")
    options = parser.parse_args()

    control = run_case(replace(CASES[0], second_cuts=0), project="tools/lab/sabotage")
    rounds = [1 if case.second_cuts else options.rounds for case in CASES]
    with ProcessPoolExecutor(options.jobs) as pool:
        tallies = list(pool.map(run_case, CASES, rounds))

    print_table(
        [
            "Sectors",
            "Write",
            "Erased",
            "Bodies",
            "Also",
            "Second cuts",
            "Cuts",
            "Bricked",
            "Secrets",
        ],
        [
            [*_describe(case), tally.cuts, tally.bricked, tally.secrets_found]
            for case, tally in zip(CASES, tallies, strict=True)
        ],
    )
    print(f"Control, with a broken journal: {control.bricked} of {control.cuts} cuts did harm.")
    write_report(
        "power-cuts",
        {
            "cuts": sum(tally.cuts for tally in tallies),
            "bricked": sum(tally.bricked for tally in tallies),
            "secrets-found": sum(tally.secrets_found for tally in tallies),
            "control-bricked": control.bricked,
        },
    )
    for case, tally in zip(CASES, tallies, strict=True):
        for defect in tally.defects[:5]:
            print(f"{case}: {defect}", file=sys.stderr)
    return int(any(tally.defects for tally in tallies) or not control.bricked)


if __name__ == "__main__":
    sys.exit(main())
