"""A rollout over time, as a stacked chart in SVG. The page's style sheet gives the colours."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import accumulate

from sign_update.status.evidence import State
from sign_update.status.rollout import Kind, Sums

# From the bottom. Failures lie on the axis, where a thin band is easiest to see.
_STACK = (State.REFUSED, State.REVERTED, State.CONFIRMED, State.ON_TRIAL)
_WIDTH, _HEIGHT = 900, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 870, 16, 276
_COLUMNS = 266
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_TIME_STEPS = [n * _MINUTE for n in (1, 2, 5, 10, 30)] + [n * _HOUR for n in (1, 2, 3, 6, 12)]
_TICKS_MAX = 8


def bands(sums: Sums) -> list[Kind]:
    """The kinds that the chart shows, from the bottom."""
    kinds = [(state, proved) for state in _STACK for proved in (True, False)]
    return [kind for kind in kinds if kind in sums.changes]


def css_class(kind: Kind) -> str:
    return f"{kind[0]} {'proved' if kind[1] else 'claimed'}"


def chart(sums: Sums, last_time: int) -> str:
    """From just before the first change until `last_time`. There must be a change."""
    first = min(min(changes) for changes in sums.changes.values())
    span = max(last_time - first, 4 * _MINUTE)
    start, span = first - span // 40, span + span // 40 + 1

    tops = [[0] * _COLUMNS]
    for kind in bands(sums):
        gains = [0] * _COLUMNS
        for time, gain in sums.changes[kind].items():
            gains[(time - start) * _COLUMNS // span] += gain
        tops.append([below + own for below, own in zip(tops[-1], accumulate(gains), strict=True)])
    offered = sums.offered_kinds.total()
    step = _round_step(max(*tops[-1], offered) / 5)
    ceiling = step * math.ceil(max(*tops[-1], offered) / step)

    def height(count: int) -> str:
        return f"{_BOTTOM - (_BOTTOM - _TOP) * count / ceiling:.1f}"

    parts = [f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Devices over time">']
    for count in range(0, ceiling + 1, step):
        parts.append(f'<path class="grid" d="M{_LEFT} {height(count)}H{_RIGHT}"/>')
        parts.append(
            f'<text class="end" x="{_LEFT - 8}" y="{height(count)}" dy="4">{count:,}</text>'
        )
    column = (_RIGHT - _LEFT) / _COLUMNS
    for kind, below, top in zip(bands(sums), tops, tops[1:], strict=False):
        there = "".join(f"V{height(count)}h{column:g}" for count in top)
        back = "".join(f"V{height(count)}h{-column:g}" for count in reversed(below))
        parts.append(f'<path class="{css_class(kind)}" d="M{_LEFT} {_BOTTOM}{there}{back}z"/>')
    parts.append(f'<path class="offered" d="M{_LEFT} {height(offered)}H{_RIGHT}"/>')
    return "\n".join([*parts, *_time_axis(start, span), "</svg>"])


def _round_step(least: float) -> int:
    """The smallest of 1, 2, 5, 10, 20 and so on that is at least this."""
    steps: list[int] = [n * 10**power for power in range(10) for n in (1, 2, 5)]
    return next(step for step in steps if step >= least)


def _time_axis(start: int, span: int) -> Iterator[str]:
    least = span / _TICKS_MAX
    step = next((each for each in _TIME_STEPS if each >= least), _DAY * _round_step(least / _DAY))
    for tick in range(start + -start % step, start + span, step):
        x = f"{_LEFT + (_RIGHT - _LEFT) * (tick - start) / span:.1f}"
        time = datetime.fromtimestamp(tick, UTC)
        yield f'<path class="grid" d="M{x} {_BOTTOM}v6"/>'
        yield f'<text x="{x}" y="{_BOTTOM + 20}">{time:%H:%M}</text>'
        yield f'<text x="{x}" y="{_BOTTOM + 36}">{time:%b %d}</text>'
