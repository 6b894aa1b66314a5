"""Draws of parameters, back in the data's units."""

from __future__ import annotations

import numpy as np
import polars as pl

from partita.arrays import Floats, Integers
from partita.data.scales import centre_and_scale, tamed
from partita.mixture.chains import Chains
from partita.mixture.problem import Problem
from partita.parts.likelihoods import SkewNormal
from partita.parts.priors import Beta, Gamma


def shared_draws(problem: Problem, chains: Chains) -> tuple[list[str], Floats]:
    """The names of the shared and by-occasion coefficients, and (chains, draws, coefficients)."""
    encoding, drawn = problem.encoding, chains.part("shared")
    fixed, varying = encoding.shared, encoding.by_occasion
    occasions = (drawn.shape[2] - len(fixed)) // max(len(varying), 1)
    names = fixed.names + [
        f"{name}[gap {t + 1}]" for t in range(occasions) for name in varying.names
    ]
    scales = np.concatenate([fixed.scales, np.tile(varying.scales, occasions)])
    return names, drawn * encoding.response.scale / scales


def traces(problem: Problem, chains: Chains) -> dict[str, Floats]:
    """Shared coefficients, cut points, and whatever else has a hyperprior."""
    names, drawn = shared_draws(problem, chains)
    found = {f"beta[{name}]": drawn[:, :, at] for at, name in enumerate(names)}
    if chains.layout["occasion_variance"]:
        found["tau2"] = (
            chains.part("occasion_variance")[:, :, 0] * problem.encoding.response.scale**2
        )
    cuts = chains.part("cuts")
    found |= {f"cut[{at + 1}]": cuts[:, :, at] for at in range(1, cuts.shape[2])}
    for at, (name, value) in enumerate(vars(problem.recipe.cohesion).items(), 1):
        if isinstance(value, Gamma | Beta):
            found[name] = chains.part("cohesion")[:, :, at]
    return found


def _interval(draws: Floats, level: float) -> Floats:
    """The mean, lower and upper limit, along the first axis."""
    limits = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return np.array([draws.mean(axis=0), *limits])


def shared_table(problem: Problem, chains: Chains, level: float) -> pl.DataFrame:
    names, drawn = shared_draws(problem, chains)
    mean, lower, upper = _interval(np.concatenate(list(drawn)), level)
    return pl.DataFrame(
        {"name": pl.Series(names, dtype=pl.String), "mean": mean, "lower": lower, "upper": upper}
    )


def cluster_table(
    problem: Problem, chains: Chains, chosen: Integers, drawn: Floats, level: float
) -> pl.DataFrame:
    """`drawn` is (chosen draws, clusters, parameters) on the sampler's scale."""
    encoding = problem.encoding
    predictors, slopes = encoding.predictors, slice(1, len(encoding.predictors) + 1)
    drawn = drawn * encoding.response.scale
    drawn[:, :, slopes] /= predictors.scales
    shared = np.concatenate(list(shared_draws(problem, chains)[1]))[chosen, : len(encoding.shared)]
    drawn[:, :, 0] += encoding.response.centre - drawn[:, :, slopes] @ predictors.centres
    drawn[:, :, 0] -= (shared @ encoding.shared.centres)[:, None]
    names = ["intercept", *(f"beta[{name}]" for name in predictors.names)]
    names += ["skewness"] * isinstance(problem.recipe.likelihood, SkewNormal)
    names += ["noise"] * (encoding.response.levels is None)
    summary = _interval(drawn, level)
    suffixes = ("", "_lower", "_upper")
    return pl.DataFrame(
        {
            name + suffix: summary[row, :, at]
            for at, name in enumerate(names)
            for row, suffix in enumerate(suffixes)
        }
    )


def relevance_table(problem: Problem, labels: Integers) -> pl.DataFrame:
    """Each covariate's power, and the share of its variation that lies between the clusters."""
    frame, names = problem.layout.subjects, problem.recipe.covariates
    count = max(1, min(25, 10**6 // frame.height))
    draws = np.concatenate(list(labels[:, np.linspace(0, labels.shape[1] - 1, count).astype(int)]))
    shares = [_between(frame[name], draws) for name in names]
    table = {
        "covariate": names,
        "power": [problem.powers[name] for name in names],
        "explained": shares,
    }
    return pl.DataFrame(table).sort("power", "explained", descending=True, maintain_order=True)


def _between(series: pl.Series, draws: Integers) -> float:
    """Adjusted R², averaged over draws. For a categorical it is over its levels' indicators."""
    draws, series = draws[:, series.is_not_null().to_numpy()], series.drop_nulls()
    count, slots = len(series), int(draws.max(initial=0)) + 1
    clusters = (draws + slots * np.arange(len(draws))[:, None]).ravel()  # Distinct across draws.
    sizes = np.bincount(clusters)
    if series.dtype.is_numeric() or series.dtype.is_temporal():
        values = tamed(series.to_physical().to_numpy().astype(np.float64))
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
