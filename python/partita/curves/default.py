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
from partita.parts.priors import NormalInverseGamma

_MARGIN = 3.0
"""A run's span reaches this many typical spacings beyond its first and last x."""
_DEGREES = (0, 1, 2, 3, 5, 7)
_SPREADS = (0.5, 1.0, 2.0)
"""Multiples of the best scale of a run's shape, which each run averages over."""
_SHORT = 500
"""Longer series hang less on the prior, so they get one multiple and a coarser search."""
_PROBIT_DEGREES, _PROBIT_ALPHA = (0, 1, 2), 0.1
_PROBIT_DEVIATIONS = np.array([1.5, 1.0, 0.5, 0.25])
_PULL = 0.2
"""The log evidence that a scale must gain for the square of its steps from the start."""


class _Range(NamedTuple):
    """Where the search for one scale starts and may go, and the factor by which it steps."""

    start: float
    least: float
    most: float
    step: float


def for_gaussian(
    series: Series,
    given: NormalInverseGamma,
    alpha: float | None,
    degree: int | None,
    threads: int | None,
) -> tuple[Problem, list[str]]:
    """The problem with the scales of highest evidence, and sentences on them."""
    degrees = _DEGREES if degree is None else (degree,)
    spreads = _SPREADS if series.size <= _SHORT and degree != 0 else (1.0,)
    margin, y_scale, rows = _MARGIN * series.spacing(), series.units.y_scale, len(series.y)
    rounding = 1e-15 * max(rows, 1000)

    def prior(scales: Mapping[str, float]) -> Prior:
        a = given.a or scales["a"]
        b = given.b / y_scale**2 if given.b else a * scales["noise"] ** 2
        weights = {each: scales.get("tilt", 1.0) ** each for each in degrees}
        shape = scales["shape"] * scales["decay"] ** np.arange(max(degrees))
        deviations = [np.append(1.0, spread * shape) / math.sqrt(b / a) for spread in spreads]
        return {
            "alpha": alpha or scales["alpha"],
            "noise": {"a": a, "b": b},
            "margin": margin,
            "families": [_family(each, weights, 1 / len(spreads)) for each in deviations],
        }

    # A large `a` says that all runs share one noise level; it may not outweigh the rows themselves.
    most_a = min(max(rows / 4, 2), 128)
    ranges = {
        "noise": _Range(max(series.noise(), math.sqrt(rounding)), math.sqrt(rounding), 4, 1.4),
        "a": _Range(min(8, most_a), 2, most_a, 4),
        "shape": _Range(0.5, 1e-3, 30, 2),
        "decay": _Range(0.8, 0.1, 1.3, 1.5),
        "alpha": _Range(1, 0.01, 100, 3),
        "tilt": _Range(1, 1 / 16, 16, 2),
    }
    for name, fixed in [("noise", given.b), ("a", given.a), ("alpha", alpha), ("tilt", degree)]:
        if fixed is not None:
            del ranges[name]
    scales = {name: each.start for name, each in ranges.items()}
    problem = Problem(series, prior(scales), rounding)
    for fineness in range(3 if series.size <= _SHORT else 2):
        scales = _climb(problem, prior, scales, ranges, 0.5**fineness, threads)
        problem = problem.under(prior(scales))
    noise = problem.prior["noise"]
    scaled = (
        "Its scales were chosen by the evidence: the noise's deviation is about "
        f"{math.sqrt(noise['b'] / noise['a']) * y_scale:.3g} (a = {noise['a']:.3g}), and "
        f"alpha = {problem.prior['alpha']:.3g}."
    )
    return problem, [f"{_description(degrees, len(spreads))} {scaled}"]


def for_probit(
    series: Series, alpha: float | None, degree: int | None
) -> tuple[Problem, list[str]]:
    """Scales are fixed, since the latent response has unit noise."""
    degrees = _PROBIT_DEGREES if degree is None else (degree,)
    families = [_family(_PROBIT_DEVIATIONS[: max(degrees) + 1], dict.fromkeys(degrees, 1.0), 1.0)]
    margin, alpha = _MARGIN * series.spacing(), alpha or _PROBIT_ALPHA
    prior = {"alpha": alpha, "noise": None, "margin": margin, "families": families}
    return Problem(series, prior), [f"{_description(degrees, 1)} alpha = {alpha:.3g}."]


def _description(degrees: Sequence[int], spreads: int) -> str:
    averaged = [f"degrees {', '.join(map(str, degrees))}"] * (len(degrees) > 1)
    averaged += [f"{spreads} prior scales"] * (spreads > 1)
    clause = f", which averages {' and '.join(averaged)} by their evidence" if averaged else ""
    return f"The prior is centred on each run{clause}."


def _climb(
    problem: Problem,
    prior: Callable[[Mapping[str, float]], Prior],
    scales: dict[str, float],
    ranges: Mapping[str, _Range],
    stride: float,
    threads: int | None,
) -> dict[str, float]:
    """Steps each scale in turn for as long as the evidence, on a rough grid, rises."""
    cuts = grids.rough(problem, threads).cuts()

    def merit(scales: Mapping[str, float]) -> float:
        steps = (math.log(scales[name] / each.start, each.step) for name, each in ranges.items())
        evidence = problem.sums.ln_evidence(json.dumps(prior(scales)), cuts, threads)
        return evidence - _PULL * sum(step**2 for step in steps)

    best = merit(scales)
    for name, (_, least, most, step) in ranges.items():
        before = scales[name]
        for factor in (step**stride, step**-stride):
            while True:
                trial = {**scales, name: min(max(scales[name] * factor, least), most)}
                if trial == scales or (value := merit(trial)) <= best:
                    break
                scales, best = trial, value
            if scales[name] != before:
                break
    return scales


def _family(deviations: Floats, weights: Mapping[int, float], share: float) -> dict[str, Any]:
    """Independent normal coefficients on the Legendre basis, with `share` divided among degrees."""
    terms, total = len(deviations), sum(weights.values())
    root = _legendre(terms) / deviations[:, None]
    return {
        "mean": [0.0] * terms,
        "precision": (root.T @ root).tolist(),
        "weights": [share * weights.get(degree, 0.0) / total for degree in range(terms)],
    }


@cache
def _legendre(terms: int) -> Floats:
    """Takes the coefficients of powers of u to those of the orthonormal polynomials on (-1, 0)."""
    nodes, weights = np.polynomial.legendre.leggauss(terms)
    basis = np.polynomial.legendre.legvander(nodes, terms - 1) * np.sqrt(2 * np.arange(terms) + 1)
    return np.triu((basis.T * weights / 2) @ np.vander((nodes - 1) / 2, terms, increasing=True))
