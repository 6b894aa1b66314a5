"""What follows from one partition into runs, in the data's units."""

from collections.abc import Callable

import numpy as np
import polars as pl

from partita.arrays import Floats, Integers
from partita.curves.problem import Problem
from partita.curves.series import Series
from partita.memory import require_memory

_JUMPS_AT_A_TIME = 500


def as_runs(series: Series, partition: Integers) -> tuple[Integers, Integers] | None:
    """The end and the label of each run, or None if the clusters are not runs."""
    by_value = partition[series.row_of_value()].astype(np.int64)
    ends = np.append(np.flatnonzero(np.diff(by_value)) + 1, series.size)
    if len(ends) != partition.max() + 1 or (by_value[series.value_of_row] != partition).any():
        return None
    return ends, by_value[ends - 1]


def coefficients(
    problem: Problem, ends: Integers, level: float, threads: int | None
) -> pl.DataFrame:
    """Each run's rate, or its `degree`, coefficients of powers of x - `origin` and noise."""
    series, units = problem.series, problem.series.units
    origins = np.zeros(len(ends))
    if problem.is_centred:  # Far from its run a polynomial's coefficients mean nothing.
        origins = series.x[(np.append(0, ends[:-1]) + ends - 1) // 2]
    runs = problem.laws.describe(ends.tolist(), origins.tolist(), level, threads)
    values = runs["coefficients"][:, : runs["terms"].max()] * units.y_scale
    if problem.rows.are_counts:
        return pl.DataFrame(with_limits("rate", values[:, 0]))
    columns = with_limits("intercept", values[:, 0] + units.y_centre)
    for power in range(1, values.shape[1]):
        with np.errstate(over="ignore", under="ignore"):
            values[:, power:] /= units.x_scale
        term = series.x_column.name if power == 1 else f"{series.x_column.name}^{power}"
        columns |= with_limits(f"beta[{term}]", values[:, power])
    if "noise" in runs:
        columns |= with_limits("noise", runs["noise"] * units.y_scale)
    origin = series.x_column.from_numbers(origins * units.x_scale)
    return pl.DataFrame({"degree": runs["terms"] - 1, "origin": origin, **columns})


def with_limits(name: str, values: Floats) -> dict[str, Floats]:
    """Three columns, from rows of a mean and its limits."""
    return dict(zip([name, f"{name}_lower", f"{name}_upper"], values.T, strict=True))


def jumps(
    problem: Problem,
    x: pl.Series,
    ends: Integers,
    boundaries: Floats,
    together: Callable[[list[int]], Floats],
    level: float,
    threads: int | None,
) -> pl.DataFrame:
    """The table of `CurveFit.jumps`. `boundaries` is by cut, from 1."""
    middles = ((np.append(0, ends[:-1]) + ends - 1) // 2).tolist()
    unbroken = [
        np.diagonal(together(middles[first : first + _JUMPS_AT_A_TIME + 1]), 1)
        for first in range(0, len(middles), _JUMPS_AT_A_TIME)
    ]
    probability = 1 - np.concatenate(unbroken)
    limits = np.empty((len(ends) - 1, 2), np.int64)
    for index, cut in enumerate(ends[:-1].tolist()):
        # The nearest cuts that hold `level` of this boundary; any other nearby adds its own mass.
        cuts = np.arange(middles[index], middles[index + 1]) + 1
        cuts = cuts[np.argsort(np.abs(cuts - cut), kind="stable")]
        mass = boundaries[cuts - 1]
        held = np.searchsorted(np.cumsum(mass), level * min(probability[index], mass.sum())) + 1
        likely = np.append(cuts[:held][mass[:held] > 1e-3 * mass[:held].max()], cut)
        limits[index] = likely.min(), likely.max()
    units, changes = problem.series.units, problem.laws.jumps(ends.tolist(), level, threads)
    columns = with_limits("size", changes["size"] * units.y_scale)
    if not problem.rows.are_counts:
        slopes = changes["slope_change"] * units.y_scale / units.x_scale
        columns |= with_limits("slope_change", slopes)
    places = {"at": x[ends[:-1]], "at_lower": x[limits[:, 0]], "at_upper": x[limits[:, 1]]}
    return pl.DataFrame({**places, "probability": probability, **columns})


def places(problem: Problem, x: Floats, ends: Integers, labels: Integers) -> Floats:
    """(rows, k + 1): given these runs, the probability that each x joins each or opens its own."""
    require_memory(24 * len(x) * (len(ends) + 1), "assign()", "ask for fewer rows at a time")
    weights = problem.core.places(ends.tolist(), x)[:, np.append(np.argsort(labels), len(ends))]
    weights /= weights.sum(axis=1, keepdims=True)
    return weights
