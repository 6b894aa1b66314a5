"""Which cuts the recursion uses when it does not use them all."""

import numpy as np

from partita import _core
from partita.arrays import Floats, Integers
from partita.curves.noise import spread
from partita.curves.problem import Adjusted, Problem

FINE_PROBABILITY = 0.04
"""The most that a candidate standing for other cuts may have of being a boundary."""
_SPIKE = 4.5
"""Standard deviations."""
_FINE_CELLS, _FINE_SPIKES, _MOST_FINE = 256, 1000, 60_000
_ROUGH_PROBABILITY = 0.4
_ROUGH_CELLS, _ROUGH_SPIKES, _MOST_ROUGH = 48, 30, 4_000


def exact(problem: Problem, threads: int | None) -> _core.CurveSolution:
    """The solution over every cut."""
    return on(problem, list(range(problem.series.size + 1)), threads)


def on(problem: Problem, cuts: list[int], threads: int | None) -> _core.CurveSolution:
    """The solution over just these cuts."""
    return problem.core.solve(cuts, 1.0, 0, threads)


def fine(problem: Problem, threads: int | None) -> _core.CurveSolution:
    """A solution on a grid that is fine enough to stand in for the exact one."""
    cuts = _first_cuts(problem.rows, _FINE_CELLS, _FINE_SPIKES)
    return problem.core.solve(cuts, FINE_PROBABILITY, _MOST_FINE, threads)


def rough(problem: Problem, threads: int | None) -> _core.CurveSolution:
    """A quick solution that finds the sharp boundaries, to compare priors or start chains."""
    cuts = _first_cuts(problem.rows, _ROUGH_CELLS, _ROUGH_SPIKES)
    return problem.core.solve(cuts, _ROUGH_PROBABILITY, _MOST_ROUGH, threads)


def _first_cuts(rows: Adjusted, cells: int, spikes: int) -> list[int]:
    """Cuts at even steps of rank, of x where values are sparse, and around the sharpest spikes."""
    series = rows.series
    if series.size <= 2 * cells:
        return list(range(series.size + 1))
    by_rank = np.linspace(0, series.size, cells + 1).round().astype(np.int64)
    by_x = np.searchsorted(series.x, np.linspace(series.x[0], series.x[-1], cells + 1)[1:-1])
    width = np.diff(series.x[np.minimum(by_rank, series.size - 1)])
    is_wide = width > 2 * (series.x[-1] - series.x[0]) / cells
    in_wide = by_x[is_wide[np.searchsorted(by_rank, by_x).clip(1, cells) - 1]]
    # The prior favours short runs, most of all at the two ends, where one boundary makes them.
    short = 2 ** np.arange(int(by_rank[1]).bit_length())
    around = np.concatenate([short, series.size - short, _spikes(rows)[:spikes].ravel()])
    return [int(cut) for cut in np.unique(np.concatenate([by_rank, in_wide, around]))]


def _spikes(rows: Adjusted) -> Integers:
    """(spikes, 2): the cuts around stretches that stand out from both neighbours, most first.

    A short feature inside one cell of a grid may leave too little trace to refine it.
    """
    weights = rows.series.totals(rows.exposure if rows.are_counts else np.ones(len(rows.y)))
    sums = rows.series.totals(rows.y)
    found: list[Integers] = [np.empty((0, 2), np.int64)]
    width, heights = 1, [np.empty(0)]
    while len(weights) >= 64:
        means, variances = sums / weights, 1 / weights
        bend: Floats = means[1:-1] - (means[:-2] + means[2:]) / 2
        bend /= np.sqrt(variances[1:-1] + (variances[:-2] + variances[2:]) / 4)
        height = np.abs(bend) / (spread(bend[:: 1 + len(bend) // 8192]) or spread(bend) or 1.0)
        blocks = np.flatnonzero(height > _SPIKE)
        found.append(np.column_stack([blocks + 1, blocks + 2]) * width)
        heights.append(height[blocks])
        even, width = len(weights) // 2 * 2, 2 * width
        weights, sums = (each[:even:2] + each[1:even:2] for each in (weights, sums))
    return np.asarray(np.concatenate(found)[np.argsort(-np.concatenate(heights), kind="stable")])
