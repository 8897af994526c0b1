"""The options of `sign` that choose a release's format and its payloads."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import click

from sign_update.cli.options import stack, typed
from sign_update.cli.values import FORMAT
from sign_update.package.payload import MAX_DELTAS
from sign_update.trust.signing import ReleasePlan


class Payloads(NamedTuple):
    """What was asked for."""

    format: int
    compress: bool
    delta_from: Sequence[str]

    @classmethod
    def of(cls, format: int | None, compress: bool, delta_from: Sequence[str]) -> "Payloads":
        """An option wins over a setting that contradicts it."""
        if format == 1 and (compress or delta_from):
            if typed("format") == (typed("compress") or typed("delta_from")):
                raise click.UsageError("--compress and --delta-from need format 2, not 1.")
            if typed("format"):
                return cls(1, False, ())
        if len(delta_from) > MAX_DELTAS:
            raise click.UsageError(
                f"A release has at most {MAX_DELTAS} deltas, not {len(delta_from)}."
            )
        return cls(2 if compress or delta_from else format or 1, compress, delta_from)

    def in_format_2(self, cause: str) -> "Payloads":
        """For an option, `cause`, that format 1 cannot express."""
        if typed("format") and self.format == 1:
            raise click.UsageError(f"{cause} needs format 2, not 1.")
        return self._replace(format=2)

    def narrowed(self, audience: str | None) -> "Payloads":
        """Without the settings that are meant for a product's other kinds of output."""
        bases = () if audience == "plain" and not typed("delta_from") else self.delta_from
        lone_delta = len(bases) == 1 and audience != "fleet" and not typed("compress")
        return Payloads(self.format, self.compress and not lone_delta, bases)

    @property
    def patches(self) -> int:
        return self.compress + len(self.delta_from)

    def sizes(self, plan: ReleasePlan) -> list[str]:
        """A line for each of the release's payloads."""
        whole = len(plan.firmware.body)
        lines = [f"{'Full image':<11}{whole:>10,} bytes"] * plan.full
        origins = [*[""] * self.compress, *(f", from {path}" for path in self.delta_from)]
        for patch, origin in zip(plan.patches, origins, strict=True):
            label, size = "Delta" if origin else "Compressed", len(patch.data)
            lines.append(
                f"{label:<11}{size:>10,} bytes, {size / whole:.1%} of the image's {whole:,}{origin}"
            )
        return lines


def with_payloads(command: Callable[..., None]) -> Callable[..., None]:
    """Add those options to a command, which gets them as its `payloads` argument."""

    @functools.wraps(command)
    def run(format: int | None, compress: bool, delta_from: Sequence[str], **rest: Any) -> None:
        command(payloads=Payloads.of(format, compress, delta_from), **rest)

    return stack(
        click.option(
            "--format",
            type=FORMAT,
            metavar="1|2",
            help="The package format. The bootloader must be built for it. [default: 1]",
        ),
        click.option("--compress", is_flag=True, help="Compress the image, in format 2."),
        click.option(
            "--delta-from",
            multiple=True,
            metavar="OLD",
            help="Make a delta from this earlier INFILE, in format 2. "
            f"Repeat for up to {MAX_DELTAS}.",
        ),
    )(run)
