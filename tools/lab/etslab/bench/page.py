"""Keeps the tables of docs/performance.md equal to the recorded figures.

Each table stands between the lines `<!-- table: NAME -->` and `<!-- end -->`.
"""

import re
from collections.abc import Sequence

from etslab.bench import peers
from etslab.bench.results import Figures
from etslab.build import ROOT

PAGE = ROOT / "docs/performance.md"

Table = Sequence[Sequence[str | float | None]]


def _bootloader(figures: Figures) -> Table:
    rows = [
        ("boot.256k", 15_570_798, 34_504_936, 28_082_659),
        ("update.256k", 120_017_098, 506_163_797, 428_991_952),
        ("update-format-2.256k", 120_017_098, 506_163_797, 428_991_952),
        ("flash", 49_364, 29_352, 37_980),
        ("ram", 37_504, 16_640, 37_632),
        ("erases.update.256k", 132, 132, 132),
        ("revert.256k", None, None, None),
        ("revert-format-2.256k", None, None, None),
        ("boot-verified.256k", None, None, None),
        ("boot-prepared.256k", None, None, None),
        ("erases.update.256k.compact", 132, 132, 132),
        ("flash.smallest", None, None, None),
        ("flash.stage0", None, None, None),
        ("boot.256k.smallest", None, None, None),
    ]
    return [
        ("Figure", "etsboot", "MCUboot, Ed25519", "P-256, TinyCrypt", "RSA-2048"),
        *((f"`{name}`", figures[name], *theirs) for name, *theirs in rows),
    ]


def _signatures(figures: Figures) -> Table:
    names = ["ml-dsa-44", "ml-dsa-65", "ml-dsa-87", "falcon-512", "falcon-1024"]
    columns = ["verify", "verify-prepared", "stack.verify", "code"]
    return [
        ("Algorithm", "`verify`", "`verify-prepared`", "Stack", "Code"),
        *(
            (name, *(figures.get(f"{column}.{name}") for column in columns))
            for name in [*names, "ecdsa-p256", "ed25519"]
        ),
    ]


def _kernels(figures: Figures) -> Table:
    def both(name: str) -> tuple[float, float]:
        return figures[name], figures[f"portable.{name}"]

    def per_byte(name: str) -> list[str]:
        return [f"{count / 1024:.1f}" for count in both(name)]

    return [
        ("Routine", "Cortex-M4 kernels", "Portable", "Peers"),
        ("SHA-256, a byte", *per_byte("sha256.1k"), "mbedTLS: 40.1 to 42.8"),
        ("AES-256-CTR, a byte", *per_byte("aes-ctr.1k"), "mbedTLS: 66.4; fixsliced: 104.3"),
        ("Keccak-f[1600]", *both("keccak-f1600"), "pqm4: 9,162; PQClean: 15,626"),
        ("ML-DSA-65", "above", figures["portable.verify.ml-dsa-65"], "above"),
        ("Falcon-1024", "above", figures["portable.verify.falcon-1024"], "above"),
    ]


def _shares(figures: Figures) -> Table:
    return [
        ("Shares", "`decapsulate`", "Stack", "`decrypt-and-g`", "pqm4_masked", "mkm4"),
        *(
            (
                n,
                figures[f"decapsulate.{n}"],
                figures[f"stack.decapsulate.{n}"],
                figures[f"decrypt-and-g.{n}"],
                peers.PQM4_MASKED_DECRYPT_AND_G.get(n),
                peers.MKM4_DECRYPT_AND_G.get(n),
            )
            for n in peers.SHARES
        ),
    ]


def _thousands(cost: float | None) -> int | None:
    return None if cost is None else round(cost / 1000)


def _baselines() -> Table:
    columns = [peers.PAPER_FO, *peers.PAPER_ETS.values(), peers.PQM4_MASKED_FO, peers.MKM4_FO]
    paper = ("Paper: FO", "Paper: EtS, Dilithium 3", "Paper: EtS, Falcon-1024")
    return [
        ("Shares", *paper, "pqm4_masked: FO", "mkm4: FO"),
        *((n, *(_thousands(column.get(n)) for column in columns)) for n in peers.SHARES),
    ]


def _ets(figures: Figures) -> Table:
    def cells(signature: str, n: int) -> list[str | int | None]:
        cost = figures[f"verify.{signature}"] + figures[f"decapsulate.{n}"]
        baselines = (peers.PAPER_FO, peers.PQM4_MASKED_FO)
        return [_thousands(cost), *(f"{cost / fo[n]:.1%}" if n in fo else None for fo in baselines)]

    shares_of = ("Of the paper's FO", "Of pqm4_masked")
    return [
        ("Shares", "With ML-DSA-65", *shares_of, "With Falcon-1024", *shares_of),
        *((n, *cells("ml-dsa-65", n), *cells("falcon-1024", n)) for n in peers.SHARES),
    ]


def _signing(figures: Figures) -> Table:
    def row(label: str, name: str) -> tuple[str, ...]:
        times = (f"{figures[f'{name}.{key}']:,.0f} ms" for key in ("ms", "imgtool-ms"))
        return label, *times, f"{figures[name]:.2f}"

    return [
        ("Input", "`sign-update`", "imgtool 2.5.0", "Ratio"),
        row("256 KiB binary", "sign.256k-bin"),
        row("4 MiB Intel HEX", "sign.4m-hex"),
    ]


def _markdown(table: Table) -> str:
    lines = [
        [cell if isinstance(cell, str) else "" if cell is None else f"{cell:,}" for cell in row]
        for row in table
    ]
    lines.insert(1, ["---", *["--:"] * (len(lines[0]) - 1)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def with_figures(text: str, figures: Figures) -> str:
    """Return the page's text with its tables rewritten."""
    tables = {
        "bootloader": _bootloader(figures),
        "signatures": _signatures(figures),
        "kernels": _kernels(figures),
        "shares": _shares(figures),
        "baselines": _baselines(),
        "ets": _ets(figures),
        "signing": _signing(figures),
    }
    return re.sub(
        r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)",
        lambda match: f"{match[1]}\n{_markdown(tables[match[2]])}\n{match[3]}",
        text,
        flags=re.DOTALL,
    )
