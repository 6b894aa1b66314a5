"""A prior on the coefficients of 1, x, x², ... in the data's units, as the user gives it."""

from typing import Any

import numpy as np

from partita.curves import noise
from partita.curves.problem import Adjusted, Problem, partition_prior
from partita.curves.series import Series
from partita.errors import ModelError
from partita.parts.priors import Normal, NormalInverseGamma, as_matrix, as_vector

_LEAST_NOISE = 1e-4


def term_names(x: str, terms: int) -> list[str]:
    """The names of a polynomial's coefficients."""
    return ["intercept", x, *(f"{x}^{power}" for power in range(2, terms))][:terms]


def degrees_of(prior: Normal | NormalInverseGamma, degree: int | None) -> list[int]:
    """The degrees to average: the one asked for, or that the prior's size implies, or all."""
    if degree is not None:
        return [degree]
    sizes = [len(value) for value in (prior.mean, prior.cov) if isinstance(value, tuple)]
    return [min(sizes[0] - 1, 3)] if sizes else [0, 1, 2, 3]


def with_given_prior(
    series: Series, prior: Normal | NormalInverseGamma, alpha: float, degree: int | None
) -> Problem:
    """The problem in standard units. Whatever the prior leaves out follows the data."""
    segment: dict[str, Any] = {"family": "probit"}
    variance = 1.0
    if isinstance(prior, NormalInverseGamma):
        a, deviation = prior.a or 2.0, noise.deviation(series.ordered_x, series.y[series.order])
        b = prior.b / series.units.y_scale**2 if prior.b else a * max(deviation, _LEAST_NOISE) ** 2
        segment, variance = {"family": "gaussian", "noise": {"a": a, "b": b}}, b / a
    degrees = degrees_of(prior, degree)
    _require_digits(series, max(degrees))
    families = [_family(series, prior, each, variance, 1 / len(degrees)) for each in degrees]
    segment["coefficients"] = {"margin": None, "families": families}
    partition = partition_prior(series, alpha, by_rank=True)
    return Problem(Adjusted(series), {"partition": partition, "segment": segment})


def _family(
    series: Series, prior: Normal | NormalInverseGamma, degree: int, variance: float, weight: float
) -> dict[str, Any]:
    units, names = series.units, term_names(series.x_column.name, degree + 1)
    powers = units.x_scale ** np.arange(degree + 1.0)
    mean = np.zeros(degree + 1)
    if prior.mean is not None:
        mean = as_vector("mean", prior.mean, names) * powers
        mean[0] -= units.y_centre
    if prior.cov is not None:
        cov = as_matrix("cov", prior.cov, names)
        scales = np.sqrt(np.diag(cov))
        precision = np.linalg.inv(cov / np.outer(scales, scales))
        precision /= np.outer(scales * powers, scales * powers)
    else:
        # The curve may stray from the mean by about twice the response's spread, across all x.
        nodes = np.linspace(series.x[0] - series.spacing, series.x[-1] + series.spacing, 16)
        design = np.vander(nodes, degree + 1, increasing=True)
        precision = design.T @ design / len(nodes) * variance / 4
    if not (np.isfinite(precision).all() and np.isfinite(mean).all()):
        raise ModelError("the prior's mean and cov are too far from the data's scale")
    return {
        "mean": (mean / units.y_scale).tolist(),
        "precision": ((precision + precision.T) / 2).tolist(),
        "weights": [0.0] * degree + [weight],
    }


def _require_digits(series: Series, degree: int) -> None:
    """Powers of an x that is far from 0, beside its range, are collinear to the last digit."""
    distance = abs(series.x[0]) / ((series.x[-1] - series.x[0]) or abs(series.x[0]) or 1.0)
    if degree > 1 and distance ** (degree - 1) > 1e4:
        raise ModelError(
            f"{series.x_column.name!r} is too far from 0, beside its range, for a prior on its "
            f"powers up to {degree}; subtract a central value from it, or leave out the prior's "
            "mean and cov"
        )
