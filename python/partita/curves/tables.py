"""What follows from one partition into runs, in the data's units."""

from __future__ import annotations

import numpy as np
import polars as pl

from partita.arrays import Floats, Integers
from partita.curves.given import term_names
from partita.curves.problem import Problem
from partita.curves.series import Series
from partita.memory import require_memory

_OWN_COLUMNS = ("cluster", "from", "to", "size", "origin", "intercept", "sd")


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
    """Each run's `origin`, its coefficients of powers of (x - origin), and its noise `sd`."""
    series, units = problem.series, problem.series.units
    origins = np.zeros(len(ends))
    if problem.is_centred and (problem.terms > 2 or series.x_column.kind != "number"):
        # Far from its run a polynomial's coefficients mean nothing.
        origins = series.x[(np.append(0, ends[:-1]) + ends - 1) // 2]
    values = np.array(problem.core.describe(ends.tolist(), origins.tolist(), level, threads))
    values *= units.y_scale
    values[:, 0] += units.y_centre
    with np.errstate(over="ignore", under="ignore"):
        for power in range(1, problem.terms):
            values[:, power : problem.terms] /= units.x_scale
    x = series.x_column.name
    is_taken = x.removesuffix("_lower").removesuffix("_upper") in _OWN_COLUMNS
    names = term_names(f"({x})" if is_taken else x, problem.terms) + ["sd"] * (
        not problem.is_binary
    )
    columns = {
        name + suffix: values[:, term, part]
        for term, name in enumerate(names)
        for part, suffix in enumerate(["", "_lower", "_upper"])
    }
    return pl.DataFrame(
        {"origin": series.x_column.from_numbers(origins * units.x_scale), **columns}
    )


def places(problem: Problem, x: Floats, ends: Integers, labels: Integers) -> Floats:
    """(rows, k + 1): given these runs, the probability that each x joins each or opens its own."""
    values, k = problem.series.x, len(ends)
    require_memory(8 * len(x) * (k + 1), "assign()", "ask for fewer rows at a time")
    sizes, rows = np.diff(ends, prepend=0), np.arange(len(x))
    # The runs of the nearest values at or below x and at or above it; -1 and k beyond the ends.
    below = np.searchsorted(values[np.append(0, ends[:-1])], x, "right") - 1
    above = np.searchsorted(values[ends - 1], x)
    weights = np.zeros((len(x), k + 1))
    for run in (below.clip(0), above.clip(max=k - 1)):
        weights[rows, labels[run]] = sizes[run] / (sizes[run] + 1)
    weights[below != above, k] = problem.prior["alpha"] / (k + 1)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def with_binary_limits(rows: Floats, level: float) -> Floats:
    """Adds to the probability and its band the limits for a new response, which are 0 or 1."""
    tail, probability = (1 - level) / 2, rows[:, 0]
    return np.column_stack([rows, probability > 1 - tail, probability > tail])


def binary_masses(probability: Floats, grid: Floats) -> Floats:
    """The probability of each point of `grid`, where 1 is the event and 0 the other value."""
    masses: Floats = np.outer(probability, grid == 1) + np.outer(1 - probability, grid == 0)
    return masses
