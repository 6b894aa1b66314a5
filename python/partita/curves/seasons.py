"""Which seasons a default fit tries, and how it reports the one that it keeps."""

import dataclasses
import math
from typing import Literal

import numpy as np

from partita.arrays import Floats
from partita.curves import noise
from partita.curves.periods import find_period
from partita.curves.problem import Adjusted, Problem
from partita.curves.season import FittedSeason, fit_season, moving_average
from partita.curves.series import Series
from partita.data.scales import is_wild
from partita.errors import ModelError

_MOST_HARMONICS = 100
_SEARCH_COST = 3.0
"""The log evidence that a season must gain, beyond that of looking through every period."""


def candidates(
    series: Series,
    y: Floats,
    season: float | Literal[False] | None,
    zero: float | None,
    *,
    may_add: bool = True,
) -> list[FittedSeason | None]:
    """The seasons to compare by their evidence, for `y` in order of x. None stands for no season.

    With a `zero`, the season may multiply the level's distance from it.
    """
    if season is False:
        return [None]
    x, y = series.ordered_x, np.where(is_wild(y), np.median(y), y)
    if season is None:
        means = series.totals(y) / series.totals(np.ones(len(y)))
        if (found := find_period(series, means)) is None:
            return [None]
        period, count = found[0], 2 * found[1] + 6
    else:
        period, count = _checked(series, season), _MOST_HARMONICS
    count = max(1, min(count, int(period / series.spacing / 2 + 0.1), _MOST_HARMONICS, len(x) // 6))
    ones = np.ones(len(y))
    options: list[tuple[Floats, float | None]] = [(ones, None)] if may_add else []
    if zero is not None:
        options.append((moving_average(x, y, period) - zero, zero))
    fits = [fit_season(x, y, by, ones[1:], period, count, at) for by, at in options]
    fitted = min(fits, key=lambda fit: _roughness(fit, x, y)) if len(fits) > 1 else fits[0]
    if season is not None:
        return [fitted]
    cost = fitted.ln_cost + math.log(series.size) + _SEARCH_COST
    return [None, dataclasses.replace(fitted, ln_cost=cost)]


def _checked(series: Series, season: float) -> float:
    name, scale = series.x_column.name, series.units.x_scale
    unit = "" if series.x_column.kind == "number" else " days"
    least, most = 2 * series.spacing * scale, (series.x[-1] - series.x[0] + series.spacing) * scale
    if len(series.y) < 8 or not 0.95 * least <= season <= most / 1.5:
        raise ModelError(
            f"season={season:g}{unit} cannot be fitted: it needs 8 rows, two values of {name!r} a "
            f"period and one and a half periods, but {name!r} covers {most:.4g}{unit} in steps of "
            f"{least / 2:.4g}"
        )
    return season / scale


def _roughness(fit: FittedSeason, x: Floats, y: Floats) -> float:
    """The log of the size of the steps that the season leaves, on the response's own scale."""
    shift, gain = fit.season.effect(fit.season.profile(x))
    steps = np.diff((y - shift) / gain)
    return math.log(noise.spread(steps - np.median(steps)) + 1e-300) + float(np.log(gain).mean())


def trend(problem: Problem, ends: list[int], threads: int | None) -> Floats:
    """The curve that these runs give each row, in order of x."""
    series = problem.series
    sizes = np.diff(series.rows_before()[[0, *ends]])
    origins = series.x[np.array(ends) - 1]
    runs = problem.core.describe(ends, origins.tolist(), 0.5, threads)
    offsets, values = series.ordered_x - origins.repeat(sizes), np.zeros(len(series.y))
    for power in reversed(range(runs["terms"].max())):
        values = values * offsets + runs["coefficients"][:, power, 0].repeat(sizes)
    return values


def sentences(rows: Adjusted) -> list[str]:
    if (season := rows.season) is None:
        return []
    series = rows.series
    unit = "" if series.x_column.kind == "number" else " days"
    shift, gain = rows.effect(series.x[:10_000])
    if season.zero is None:
        shift = shift * series.units.y_scale
        effect = f"adds from {shift.min():.3g} to {shift.max():.3g}"
    else:
        effect = f"multiplies the level by {gain.min():.3g} to {gain.max():.3g}"
    period = season.period * series.units.x_scale
    return [f"All runs share a season of period {period:.5g}{unit}, which {effect}."]
