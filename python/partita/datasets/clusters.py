"""Regressions that differ between groups of subjects."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from partita.checks import integer

_CENTRES = np.array([[-3.0, 3.0], [0.0, 0.0], [3.0, 3.0]])
_RATES = np.array([0.1, 0.5, 0.9])
_COEFFICIENTS = np.array([[1, 5, 2, 1, 0], [4, 2, -2, 1, -1], [-1, -5, -2, -1, 1]])


def three_regressions(n: int = 200, seed: int = 0) -> pl.DataFrame:
    """The simulation of the 2018 paper on covariate-driven clustering: `y, x1..x4, group`.

    The groups hold 3/8, 3/8 and 1/4 of the rows, in that order. x1 and x2 are Gaussian, and x3
    and x4 are 0 or 1.
    """
    n = integer("n", n, least=1)
    rng = np.random.default_rng(seed)
    group = np.searchsorted([0.375 * n, 0.75 * n], np.arange(n), side="right")
    continuous = rng.normal(_CENTRES[group], np.sqrt(0.5))
    binary = (rng.random((n, 2)) < _RATES[group, None]).astype(np.int64)
    design = np.column_stack([np.ones(n), continuous, binary])
    y = rng.normal((design * _COEFFICIENTS[group]).sum(axis=1), np.sqrt(0.5))
    x = {f"x{c + 1}": column for c, column in enumerate([*continuous.T, *binary.T])}
    return pl.DataFrame({"y": y, **x, "group": group})


def separated_groups(
    n: int = 2000, groups: int = 20, covariates: int = 2, seed: int = 0
) -> pl.DataFrame:
    """Equal groups in random order, each with its own regression: `y, x1, x2, ..., group`.

    Covariates have unit variance within a group, and any two centres are at least 10 apart.
    """
    n, groups = integer("n", n, least=1), integer("groups", groups, least=1)
    covariates = integer("covariates", covariates, least=1)
    rng = np.random.default_rng(seed)
    side = max(2, int(np.ceil(groups ** (1 / covariates))))
    corners: dict[tuple[int, ...], None] = {}
    while len(corners) < groups:
        corners[tuple(rng.integers(side, size=covariates))] = None
    centres = 10.0 * np.array(list(corners))
    levels = rng.normal(0, 5, groups)
    slopes = rng.normal(0, 2 / np.sqrt(covariates), (groups, covariates))
    group = rng.permutation(n) % groups
    offsets = rng.normal(size=(n, covariates))
    y = rng.normal(levels[group] + (offsets * slopes[group]).sum(axis=1), 0.5)
    x = {f"x{c + 1}": column for c, column in enumerate((centres[group] + offsets).T)}
    return pl.DataFrame({"y": y, **x, "group": group})


def misclassified(labels: ArrayLike, groups: ArrayLike) -> float:
    """The share of subjects outside their true group, under the best one-to-one matching."""
    from scipy.optimize import linear_sum_assignment
    from scipy.stats.contingency import crosstab

    counts = np.asarray(crosstab(np.asarray(labels), np.asarray(groups)).count)
    matched = counts[linear_sum_assignment(counts, maximize=True)].sum()
    return float(1 - matched / counts.sum())
