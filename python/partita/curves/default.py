"""The default prior: Legendre polynomials on each run's own span, scaled by the evidence."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from partita.arrays import Floats
from partita.curves import grids
from partita.curves.problem import Prior, Problem
from partita.curves.series import Series
from partita.models.priors import NormalInverseGamma

_MARGIN = 2.0
"""A run's span reaches this many typical spacings beyond its first and last x."""
_DEGREES = (0, 1, 3, 5)
_ROUNDS = 2


class _Range(NamedTuple):
    """Where the search for one scale may go, and the factor by which it steps."""

    least: float
    most: float
    step: float


def for_gaussian(
    series: Series, given: NormalInverseGamma, alpha: float, degree: int | None, threads: int | None
) -> tuple[Problem, list[str]]:
    """The problem with the scales of highest evidence, and sentences on them."""
    degrees = _DEGREES if degree is None else (degree,)
    margin, y_scale = _MARGIN * series.spacing(), series.units.y_scale
    rounding = 1e-15 * max(len(series.y), 1000)

    def prior(scales: Mapping[str, float]) -> Prior:
        a = given.a or scales["a"]
        b = given.b / y_scale**2 if given.b else a * scales["noise"] ** 2
        shapes = [scales["shape"] * scales["decay"] ** power for power in range(max(degrees))]
        deviations = np.array([scales["level"], *shapes]) / math.sqrt(b / a)
        families = [_family(0.0, deviations, degrees, 1.0)]
        return {"alpha": alpha, "noise": {"a": a, "b": b}, "margin": margin, "families": families}

    least = math.sqrt(rounding)
    scales = {"noise": max(series.noise(), least), "a": 8, "shape": 0.5, "decay": 0.5, "level": 1}
    ranges = {
        "noise": _Range(least, 4, 1.3),
        "a": _Range(1, 512, 8),
        "shape": _Range(1e-3, 30, 2),
        "decay": _Range(0.1, 1.3, 1.5),
        "level": _Range(0.03, 30, 2),
    }
    problem = Problem(series, prior(scales), rounding)
    for _ in range(_ROUNDS):
        scales = _climb(problem, prior, scales, ranges, threads)
        problem = problem.under(prior(scales))
    return problem, []


def for_probit(series: Series, alpha: float, degree: int | None) -> tuple[Problem, list[str]]:
    """Scales are fixed, since the latent response has unit noise."""
    degrees = (0, 1, 2) if degree is None else (degree,)
    deviations = np.array([1.0, 1.0, 0.5, 0.25])[: max(degrees) + 1]
    families = [_family(0.0, deviations, degrees, 1.0)]
    margin = _MARGIN * series.spacing()
    prior = {"alpha": alpha, "noise": None, "margin": margin, "families": families}
    return Problem(series, prior), []


def _climb(
    problem: Problem,
    prior: Callable[[Mapping[str, float]], Prior],
    scales: dict[str, float],
    ranges: Mapping[str, _Range],
    threads: int | None,
) -> dict[str, float]:
    """Steps each scale in turn for as long as the evidence, on a rough grid, rises."""
    cuts = grids.rough(problem, threads).cuts()

    def evidence(scales: Mapping[str, float]) -> float:
        return problem.sums.ln_evidences(json.dumps([prior(scales)]), cuts, threads)[0]

    best = evidence(scales)
    for name, (least, most, step) in ranges.items():
        start = scales[name]
        for factor in (step, 1 / step):
            while True:
                trial = {**scales, name: min(max(scales[name] * factor, least), most)}
                if trial == scales or (value := evidence(trial)) <= best:
                    break
                scales, best = trial, value
            if scales[name] != start:
                break
    return scales


def _family(
    level: float, deviations: Floats, degrees: Sequence[int], share: float
) -> dict[str, Any]:
    """Independent normal coefficients on the Legendre basis, with `share` spread over `degrees`."""
    terms = len(deviations)
    root = _legendre(terms) / deviations[:, None]
    return {
        "mean": [level] + [0.0] * (terms - 1),
        "precision": (root.T @ root).tolist(),
        "weights": [share / len(degrees) * (degree in degrees) for degree in range(terms)],
    }


@cache
def _legendre(terms: int) -> Floats:
    """Takes the coefficients of powers of u to those of the orthonormal polynomials on (-1, 0)."""
    nodes, weights = np.polynomial.legendre.leggauss(terms)
    basis = np.polynomial.legendre.legvander(nodes, terms - 1) * np.sqrt(2 * np.arange(terms) + 1)
    return np.triu((basis.T * weights / 2) @ np.vander((nodes - 1) / 2, terms, increasing=True))
