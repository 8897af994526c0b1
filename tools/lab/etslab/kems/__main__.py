"""`make kems`: sizes, costs and round-trip times, and each saving beside its paper's."""

from collections.abc import Mapping, Sequence

import click

from etslab.kems import measure
from etslab.kems.claims import compare
from etslab.kems.library import LEVELS, CortexM4, Kem, scheme_names
from etslab.report import print_table, write_report

_COSTS = {
    "Public key": "public-key",
    "Ciphertext": "ciphertext",
    "Keygen": "keygen",
    "Encaps": "encaps",
    "Decaps": "decaps",
    "Of it, verify": "verify",
}
_TIMES = {"KE": "ke-us", "UAKE": "uake-us", "AKE": "ake-us"}


def _print_figures(
    kems: Sequence[Kem], columns: Mapping[str, str], figures: measure.Figures
) -> None:
    def row(kem: Kem) -> list[object]:
        keys = (f"{kem.name}.{kem.level}.{field}" for field in columns.values())
        return [kem.name, str(kem.level), *(figures.get(key, "") for key in keys)]

    print_table(["Scheme", "Level", *columns], map(row, kems))


def _print_savings(figures: measure.Figures) -> None:
    print_table(
        ["Scheme", "Against", "Level", "Operation", "Saving", "Paper"],
        [
            (c.scheme, c.baseline, str(level), c.operation, f"{saving}%", f"{c.paper[level]}%")
            for c, level, saving in compare(figures)
        ],
    )


@click.command()
@click.option("--scheme", "schemes", multiple=True, help="Only this scheme; may be repeated.")
@click.option(
    "--level",
    "levels",
    type=click.Choice(LEVELS),
    multiple=True,
    help="Only this ML-KEM size; may be repeated.",
)
@click.option(
    "--samples",
    type=click.IntRange(1, 1000),
    default=4,
    show_default=True,
    help="Seeds behind each instruction count.",
)
@click.option(
    "--rounds",
    type=click.IntRange(1, 100_000),
    default=500,
    show_default=True,
    help="Exchanges behind each round-trip time.",
)
def main(schemes: Sequence[str], levels: Sequence[int], samples: int, rounds: int) -> None:
    """Compare EtS with the KEMs of docs/other-kems.md, and write build/reports/kems.json."""
    known = scheme_names()
    if unknown := sorted(set(schemes) - set(known)):
        message = f"{', '.join(unknown)} is not one of {', '.join(known)}"
        raise click.BadParameter(message, param_hint="--scheme")
    names = [name for name in known if name in (schemes or known)]
    kems = [Kem(name, level) for level in sorted(set(levels or LEVELS)) for name in names]
    unsigned = [kem for kem in kems if not kem.signed]

    figures: measure.Figures = {}
    processor = CortexM4()
    try:
        for kem in kems:
            figures |= measure.sizes(kem) | measure.costs(kem, processor, samples)
        print(f"Bytes, and emulated Cortex-M4 instructions (mean of {samples}), with no masking\n")
        _print_figures(kems, _COSTS, figures)

        figures |= measure.round_trips(unsigned, rounds)
        print(f"\nRound trips over loopback TCP, in microseconds (fastest of {rounds})\n")
        _print_figures(unsigned, _TIMES, figures)
    except (measure.DefectError, OSError) as error:
        raise click.ClickException(str(error)) from error

    print("\nSavings; docs/other-kems.md explains where they differ from the papers'\n")
    _print_savings(figures)
    savings = {f"{c.scheme}.{level}.{c.operation}-saving": s for c, level, s in compare(figures)}
    write_report("kems", figures | savings)


if __name__ == "__main__":
    main()
