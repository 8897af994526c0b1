"""make power-cuts"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from etslab.power_cuts.campaign import run_case, run_control
from etslab.power_cuts.case import Case
from etslab.power_cuts.cases import CONTROLS, GROUPS
from etslab.report import print_table, write_report


def _size(size: int) -> str:
    return f"{size // 1024} KiB" if size % 1024 == 0 else f"{size} B"


def _describe(case: Case) -> list[str]:
    flash = case.flash
    sectors = dict.fromkeys([flash.sector, flash.secondary_sector or flash.sector])
    notes = {
        case.subject: case.subject != "image",
        f"{flash.images} images": flash.images > 1,
        "ECC": flash.ecc,
        "overwrite": case.mode != "swap",
        "no key": case.kem == "none",
    }
    return [
        case.payload,
        " / ".join(map(_size, sectors)),
        str(flash.write_size),
        f"{flash.erased_value:#04x}",
        " → ".join(_size(size) if size else "full" for size in (case.old_size, case.new_size)),
        ", ".join(note for note, holds in notes.items() if holds),
        str(case.second_cuts or "all"),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m etslab.power_cuts")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS, help="groups of rows")
    parser.add_argument("--rounds", type=int, help="for every row; default: each row's own")
    parser.add_argument("--all-pairs", action="store_true", help="make every second cut (slow)")
    parser.add_argument("--jobs", type=int, help="processes; default: one for each core")
    options = parser.parse_args()

    cases = [case for group in options.only for case in GROUPS[group]]
    cases = [replace(case, rounds=options.rounds or case.rounds) for case in cases]
    if options.all_pairs:
        cases = [replace(case, second_cuts=None) for case in cases]
    with ProcessPoolExecutor(options.jobs) as pool:
        controls = dict(zip(CONTROLS, pool.map(run_control, CONTROLS), strict=True))
        tallies = list(pool.map(run_case, cases))

    print_table(
        [
            "Payload",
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
            for case, tally in zip(cases, tallies, strict=True)
        ],
    )
    halts = sum(tally.halts for tally in tallies)
    print(f"A changed backup left no image {halts:,} times.")
    for name, control in controls.items():
        print(f"Control '{name}': {len(control.defects)} of {control.cuts} cuts did harm.")
    write_report(
        "power-cuts",
        {
            "cuts": sum(tally.cuts for tally in tallies),
            "bricked": sum(tally.bricked for tally in tallies),
            "secrets-found": sum(tally.secrets_found for tally in tallies),
            "hostile-halts": halts,
            "control-bricked": controls["journal"].bricked,
            **{f"control-{name}": len(control.defects) for name, control in controls.items()},
        },
    )
    for case, tally in zip(cases, tallies, strict=True):
        for defect in tally.defects[:5]:
            print(f"{case}: {defect}", file=sys.stderr)
    blind = not all(control.defects for control in controls.values())
    return int(blind or any(tally.defects for tally in tallies))


if __name__ == "__main__":
    sys.exit(main())
