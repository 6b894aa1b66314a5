"""Which cuts the recursion uses when it does not use them all."""

from __future__ import annotations

import numpy as np

from partita import _core
from partita.curves.problem import Problem
from partita.curves.series import Series

FINE_PROBABILITY = 0.04
"""The most that a candidate standing for other cuts may have of being a boundary."""
_FINE_CELLS, _FINE_SPIKES, _MOST_FINE = 256, 1000, 60_000
_ROUGH_PROBABILITY = 0.4
_ROUGH_CELLS, _ROUGH_SPIKES, _MOST_ROUGH = 48, 30, 4_000


def exact(problem: Problem, threads: int | None) -> _core.RunSolution:
    """The solution over every cut."""
    return on(problem, list(range(problem.series.size + 1)), threads)


def on(problem: Problem, cuts: list[int], threads: int | None) -> _core.RunSolution:
    """The solution over just these cuts."""
    return problem.core.solve(cuts, 1.0, 0, threads)


def fine(problem: Problem, threads: int | None) -> _core.RunSolution:
    """A solution on a grid that is fine enough to stand in for the exact one."""
    cuts = _first_cuts(problem.series, _FINE_CELLS, _FINE_SPIKES)
    return problem.core.solve(cuts, FINE_PROBABILITY, _MOST_FINE, threads)


def rough(problem: Problem, threads: int | None) -> _core.RunSolution:
    """A quick solution that finds the sharp boundaries, to compare priors or start chains."""
    cuts = _first_cuts(problem.series, _ROUGH_CELLS, _ROUGH_SPIKES)
    return problem.core.solve(cuts, _ROUGH_PROBABILITY, _MOST_ROUGH, threads)


def _first_cuts(series: Series, cells: int, spikes: int) -> list[int]:
    """Cuts at even steps of rank, of x where values are sparse, and around the sharpest spikes."""
    if series.size <= 2 * cells:
        return list(range(series.size + 1))
    by_rank = np.linspace(0, series.size, cells + 1).round().astype(np.int64)
    by_x = np.searchsorted(series.x, np.linspace(series.x[0], series.x[-1], cells + 1)[1:-1])
    width = np.diff(series.x[np.minimum(by_rank, series.size - 1)])
    is_wide = width > 2 * (series.x[-1] - series.x[0]) / cells
    in_wide = by_x[is_wide[np.searchsorted(by_rank, by_x).clip(1, cells) - 1]]
    # The prior favours short runs, most of all at the two ends, where one boundary makes them.
    short = 2 ** np.arange(int(by_rank[1]).bit_length())
    around = np.concatenate([short, series.size - short, series.spikes[:spikes].ravel()])
    return [int(cut) for cut in np.unique(np.concatenate([by_rank, in_wide, around]))]
