"""make faults"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from etslab.faults.campaign import DECISIONS, Coverage, Tally, attack
from etslab.faults.forgeries import FORGERIES, make_target
from etslab.faults.victim import HITS, Result
from etslab.report import print_table, write_report

SIGNATURES = ("ml-dsa-65", "falcon-1024")
Run = tuple[str, str, bool, Coverage]


def _attack(run: Run) -> Tally:
    signature, forgery, control, coverage = run
    tally = attack(make_target(signature, forgery, control=control), coverage)
    name = f"{signature}, {forgery}" + ", control" * control
    print(f"{name}: {tally.results.total():,} faults, {len(tally.hits)} hits", file=sys.stderr)
    for hit in [] if control else tally.hits:
        print(f"  {hit.where}: {hit.what}: {hit.result.value}", file=sys.stderr)
    return tally


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m etslab.faults")
    parser.add_argument(
        "--every",
        type=int,
        default=Coverage.every,
        help="fault one in so many repeated executions; 1 is all of them, and takes hours",
    )
    parser.add_argument("--signature", action="append", help=f"default: {', '.join(SIGNATURES)}")
    parser.add_argument("--forgery", action="append", choices=FORGERIES, help="default: all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, help="processes; default: one for each core")
    return parser.parse_args()


def main() -> int:
    options = _options()
    signatures, forgeries = options.signature or SIGNATURES, options.forgery or FORGERIES
    cases = [(signature, forgery) for signature in signatures for forgery in forgeries]
    coverages = [Coverage(options.every, seed=100 * options.seed + n) for n in range(len(cases))]
    runs = [(*case, False, coverage) for case, coverage in zip(cases, coverages, strict=True)]
    sample = replace(coverages[0], every=1000, always=DECISIONS)
    runs += [(signatures[-1], forgery, True, sample) for forgery in forgeries]
    with ProcessPoolExecutor(options.jobs) as pool:
        tallies = list(pool.map(_attack, runs))

    columns = (Result.HUNG, *HITS)
    print_table(
        ["Build", "Forgery", "Faults", "Hung", "Key read", "Forgery booted", "Key unlocked"],
        [
            [signature + ", control" * control, forgery, tally.results.total()]
            + [tally.results[result] for result in columns]
            for (signature, forgery, control, _), tally in zip(runs, tallies, strict=True)
        ],
    )
    shipped, controls = tallies[: len(cases)], tallies[len(cases) :]
    figures = {
        "faults": sum(tally.results.total() for tally in shipped),
        "key-reached": sum(tally.results[Result.KEY_REACHED] for tally in shipped),
        "forgery-booted": sum(tally.results[Result.FORGERY_BOOTED] for tally in shipped),
        "key-unlocked": sum(tally.results[Result.KEY_UNLOCKED] for tally in shipped),
        "control-hits": sum(len(tally.hits) for tally in controls),
    }
    write_report("faults", figures)
    return int(any(tally.hits for tally in shipped) or not figures["control-hits"])


if __name__ == "__main__":
    sys.exit(main())
