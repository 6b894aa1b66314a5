"""How much each covariate matters to the response, and to the clusters."""

from collections.abc import Callable

import numpy as np
import polars as pl

from partita.arrays import Integers
from partita.data.rows import unnamed
from partita.data.scales import centre_and_scale, without_wild
from partita.mixture.chains import Chains
from partita.mixture.new_rows import NewRows
from partita.mixture.problem import Problem

_ROWS, _DRAWS = 200, 100


def table(
    problem: Problem, chains: Chains, rows_like: Callable[[pl.DataFrame, int], NewRows]
) -> pl.DataFrame:
    """Each covariate's importance and power, and the share of it that lies between the clusters."""
    frame, names = problem.layout.subjects, problem.spec.covariates
    count = max(1, min(25, 10**6 // frame.height))
    draws = chains.some_labels(np.linspace(0, chains.patch_labels.shape[1] - 1, count).astype(int))
    columns = {
        "covariate": names,
        "importance": _importances(problem, rows_like),
        "power": [problem.powers[name] for name in names],
        "explained": [_between(frame[name], draws) for name in names],
    }
    return pl.DataFrame(columns).sort("importance", "power", descending=True, maintain_order=True)


def _importances(
    problem: Problem, rows_like: Callable[[pl.DataFrame, int], NewRows]
) -> list[float]:
    """Half the mean squared change in a prediction when a column is shuffled: Sobol's total
    index."""
    rng, used, response = (
        np.random.default_rng(0),
        problem.needed,
        problem.encoding.response,
    )
    frame = problem.layout.rows[used]
    if not used:
        return [0.0] * len(problem.spec.covariates)
    sample, others = (frame[np.resize(rng.permutation(frame.height), _ROWS)] for _ in range(2))
    usual = response.profile(rows_like(sample, _DRAWS))

    def importance(name: str) -> float:
        shuffled = response.profile(rows_like(sample.with_columns(others[name]), _DRAWS))
        return float(np.mean((shuffled - usual) ** 2) / 2)

    return [importance(name) if name in used else 0.0 for name in problem.spec.covariates]


def _between(series: pl.Series, draws: Integers) -> float:
    """Adjusted R², averaged over draws. For a categorical it is over its levels' indicators."""
    series = unnamed(series)
    draws, series = draws[:, series.is_not_null().to_numpy()], series.drop_nulls()
    count, slots = len(series), int(draws.max(initial=0)) + 1
    clusters = (draws + slots * np.arange(len(draws))[:, None]).ravel()  # Distinct across draws.
    sizes = np.bincount(clusters)
    if series.dtype.is_numeric() or series.dtype.is_temporal():
        values = without_wild(series.to_physical().to_numpy().astype(np.float64))
        centre, scale = centre_and_scale(values)
        values = np.nan_to_num((values - centre) / (scale or 1.0))
        sums = np.bincount(clusters, np.tile(values, len(draws)))
        total, between = values @ values, (sums**2 / sizes.clip(1)).sum() / len(draws)
    else:
        codes = series.cast(pl.String).rank("dense").to_numpy().astype(np.intp)
        cells, counts = np.unique(
            np.tile(codes, len(draws)) * len(sizes) + clusters, return_counts=True
        )
        overall = (np.bincount(codes) ** 2).sum() / max(count, 1)
        total = count - overall
        between = (counts**2 / sizes[cells % len(sizes)]).sum() / len(draws) - overall
    spare = count - np.count_nonzero(sizes) / len(draws)
    if total <= 0 or spare <= 0:
        return 0.0
    return max(0.0, float(1 - (1 - between / total) * (count - 1) / spare))
