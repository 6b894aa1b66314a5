"""Draws of parameters, back in the data's units."""

import numpy as np
import polars as pl

from partita.arrays import Floats, Integers
from partita.mixture.chains import Chains
from partita.mixture.problem import Problem
from partita.parts.priors import Beta, Gamma


def may_stop(problem: Problem) -> bool:
    """As fitted, which for a saved fit need not be what its model would now choose."""
    return problem.settings["response"]["regression"].get("stopping") is not None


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
    """Shared coefficients, cut points, whatever has a hyperprior, and a few subjects'
    predictions."""
    names, drawn = shared_draws(problem, chains)
    found = {f"beta[{name}]": drawn[:, :, at] for at, name in enumerate(names)}
    if problem.encoding.by_occasion:
        found["tau2"] = (
            chains.part("occasion_variance")[:, :, 0] * problem.encoding.response.scale**2
        )
    cuts, response = chains.part("cuts"), problem.encoding.response
    found |= {f"cut[{at + 1}]": cuts[:, :, at] for at in range(1, cuts.shape[2])}
    for at, (name, value) in enumerate(vars(problem.spec.cohesion).items(), 1):
        if isinstance(value, Gamma | Beta):
            found[name] = chains.part("cohesion")[:, :, at]
    for at, subject in enumerate(problem.settings["watched"]):
        found[f"prediction[{subject}]"] = (
            response.centre + response.scale * chains.part("predictions")[:, :, at]
        )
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
    stopping = 1 - drawn[:, :, -3:-2] if may_stop(problem) else drawn[:, :, :0]
    drawn = drawn[:, :, : -3 if may_stop(problem) else None] * encoding.response.scale
    drawn[:, :, slopes] /= predictors.scales
    shared = np.concatenate(list(shared_draws(problem, chains)[1]))[chosen, : len(encoding.shared)]
    drawn[:, :, 0] += encoding.response.centre - drawn[:, :, slopes] @ predictors.centres
    drawn[:, :, 0] -= (shared @ encoding.shared.centres)[:, None]
    names = ["intercept", *(f"beta[{name}]" for name in predictors.names)]
    names += problem.spec.likelihood.extra_parameters
    if problem.spec.likelihood.has_noise:
        names.append("noise")
    names += ["stopping"] * may_stop(problem)
    summary = _interval(np.dstack([drawn, stopping]), level)
    suffixes = ("", "_lower", "_upper")
    return pl.DataFrame(
        {
            name + suffix: summary[row, :, at]
            for at, name in enumerate(names)
            for row, suffix in enumerate(suffixes)
        }
    )
