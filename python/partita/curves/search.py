"""The search for the prior's scales of highest evidence."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

type Scales = dict[str, float]

_STEP_COST = 0.2
"""The log evidence that a scale must gain for the square of its steps from the start."""


class Range(NamedTuple):
    """Where the search for one scale starts and may go, and the factor by which it steps."""

    start: float
    least: float
    most: float
    step: float
    cost: float = _STEP_COST


ALPHA = Range(0.03, 0.001, 100, 3, cost=0.5)
"""At its start, most series are expected to have no change."""


def starts(ranges: Mapping[str, Range]) -> Scales:
    return {name: each.start for name, each in ranges.items()}


def merit(ln_evidence: float, scales: Scales, ranges: Mapping[str, Range]) -> float:
    """The log evidence with a normal prior on each scale's logarithm."""
    return ln_evidence - sum(
        each.cost * math.log(scales[name] / each.start, each.step) ** 2
        for name, each in ranges.items()
    )


def climb(
    ln_evidence: Callable[[Scales], float],
    scales: Scales,
    ranges: Mapping[str, Range],
    stride: float = 1.0,
) -> tuple[Scales, float]:
    """Steps each scale in turn for as long as the merit rises. Returns them with that merit."""
    best = merit(ln_evidence(scales), scales, ranges)
    for name, (_, least, most, step, _) in ranges.items():
        before = scales[name]
        for factor in (step**stride, step**-stride):
            while (
                trial := {**scales, name: min(max(scales[name] * factor, least), most)}
            ) != scales:
                if not (value := merit(ln_evidence(trial), trial, ranges)) > best:
                    break
                scales, best = trial, value
            if scales[name] != before:
                break
    return scales, best
