"""The default for counts: one rate on each run, times any season."""

import math

import numpy as np

from partita.curves import grids, noise, search, seasons
from partita.curves.problem import Adjusted, Problem, partition_prior
from partita.curves.search import Range, Scales
from partita.curves.season import FittedSeason, fit_season
from partita.curves.series import CurveSpec, Series


def resolve(series: Series, model: CurveSpec, threads: int | None) -> tuple[Problem, list[str]]:
    """The problem of highest evidence, and sentences on it."""
    rates = (series.y / series.exposure)[series.order]
    candidates = seasons.candidates(series, rates, model.season, 0.0, may_add=False)
    scored = [(*_scaled(series, model, season, threads), season) for season in candidates]
    if len(scored) > 1:  # Quasi-likelihoods can be compared only at one dispersion.
        dispersion = scored[1][0].segment["dispersion"]
        merits = [_scaled(series, model, None, threads, dispersion)[1], scored[1][1]]
        scored = [scored[merits[1] > merits[0]]]
    problem, _, season = scored[0]
    if season is not None:
        problem = _scaled(series, model, _refitted(problem, season, threads), threads)[0]
    shape, dispersion = problem.segment["shape"], problem.segment["dispersion"]
    sentences = [
        f"Each run has one rate, from a gamma law of shape {shape:.3g} about the overall rate, and "
        f"alpha = {problem.settings['partition']['alpha']:.3g}. These were chosen by the evidence."
    ]
    if dispersion > 1:
        sentences.append(
            f"The counts are overdispersed: {dispersion:.3g} times Poisson's variance."
        )
    return problem, [*seasons.sentences(problem.rows), *sentences]


def ln_constant(problem: Problem) -> float:
    """The log of the factor that the core leaves out of every partition's likelihood."""
    dispersion = problem.segment["dispersion"]
    counts, times = np.unique(problem.rows.y / dispersion, return_counts=True)
    factorials = sum(n * math.lgamma(count + 1) for count, n in zip(counts, times, strict=True))
    powers = problem.rows.y @ np.log(problem.rows.exposure / dispersion) / dispersion
    return float(powers - factorials - np.count_nonzero(problem.rows.y) * math.log(dispersion))


def _scaled(
    series: Series,
    model: CurveSpec,
    season: FittedSeason | None,
    threads: int | None,
    dispersion: float | None = None,
) -> tuple[Problem, float]:
    """The problem at its best scales, and their merit."""
    rows = Adjusted(series, None if season is None else season.season, are_counts=True)
    dispersion = dispersion or noise.dispersion(rows.y, rows.exposure)
    mean = (rows.y.sum() + 0.5) / rows.exposure.sum()

    def problem(scales: Scales) -> Problem:
        shape = scales["shape"]
        segment = {
            "family": "counts",
            "shape": shape,
            "rate": shape / mean,
            "dispersion": dispersion,
        }
        partition = partition_prior(series, model.alpha or scales["alpha"])
        return Problem(rows, {"partition": partition, "segment": segment})

    ranges = {"shape": Range(2, 0.1, 1000, 3)}
    if model.alpha is None:
        ranges["alpha"] = search.ALPHA
    scales = search.starts(ranges)
    cuts = grids.rough(problem(scales), threads).cuts()
    for stride in (1.0, 0.5):
        scales, merit = search.climb(
            lambda scales: problem(scales).core.ln_evidence(cuts, threads), scales, ranges, stride
        )
    best = problem(scales)
    return best, merit + ln_constant(best) - (0.0 if season is None else season.ln_cost)


def _refitted(problem: Problem, season: FittedSeason, threads: int | None) -> FittedSeason:
    """The season of what the runs leave, with each row weighted by its expected count."""
    series = problem.series
    ends = grids.rough(problem, threads).least_loss("vi")
    expected = seasons.trend(problem, ends, threads) * series.exposure[series.order]
    root, independent = np.sqrt(expected), np.zeros(len(expected) - 1)
    residuals, period = (problem.rows.y - expected) / root, season.season.period
    return fit_season(series.ordered_x, residuals, root, independent, period, season.harmonics, 0.0)
