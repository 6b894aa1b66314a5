"""The likelihood's priors on the sampler's scale: the user's, or defaults from the data."""

from __future__ import annotations

from typing import Any

import numpy as np

from partita.arrays import Floats
from partita.data.scales import tamed
from partita.mixture.encoding import Encoding, Subjects
from partita.mixture.recipe import Recipe
from partita.parts.likelihoods import Ordinal, Probit, SkewNormal
from partita.parts.priors import Normal, NormalInverseGamma, as_matrix, as_vector

SHAPE = 2.0
NOISE_SHARE = 0.25
"""The prior's scale for a cluster's variance, as a share of least squares' residual variance."""
SHARED_SPREAD = 5.0
"""The prior standard deviation of a standardised shared coefficient."""


def likelihood_settings(recipe: Recipe, encoding: Encoding, subjects: Subjects) -> dict[str, Any]:
    """The `likelihood` part of the core's settings."""
    likelihood, response = recipe.likelihood, encoding.response
    is_ordinal = isinstance(likelihood, Probit | Ordinal)
    mean, variance = (
        least_squares(subjects)[:2] if not is_ordinal else (_probit_mean(subjects), 1.0)
    )
    scale = 1.0 if is_ordinal else NOISE_SHARE * variance
    slopes = len(mean) - 1
    spread = np.array([1.0] + [1 / max(slopes, 1)] * slopes)
    names = ["intercept", *encoding.predictors.names]
    if isinstance(likelihood, SkewNormal):
        mean, spread, names = np.append(mean, 0.0), np.append(spread, 1.0), [*names, "skewness"]
    precision, shape = np.diag(scale / spread), SHAPE

    prior = likelihood.prior or Normal()
    to_standard = _standardising(encoding, len(names))
    if prior.mean is not None:
        mean = to_standard @ as_vector("mean", prior.mean, names) / response.scale
        mean[0] -= response.centre / response.scale
    if isinstance(prior, NormalInverseGamma):
        shape = prior.a or shape
        scale = scale * shape / SHAPE if prior.b is None else prior.b / response.scale**2
    if prior.cov is not None:
        from_standard = np.linalg.inv(to_standard)
        precision = (
            from_standard.T @ np.linalg.inv(as_matrix("cov", prior.cov, names)) @ from_standard
        )

    family: object = "skew_normal" if isinstance(likelihood, SkewNormal) else "gaussian"
    is_learnt = likelihood.prior is None and not isinstance(likelihood, SkewNormal)
    hierarchy = _hierarchy(subjects, scale, is_ordinal) if is_learnt else None
    if hierarchy is not None:
        spreads = np.clip(np.diag(precision) ** -0.5, 0.01, hierarchy["most_spread"] / 2)
        precision = np.diag(spreads**-2.0)
    return {
        "family": {"ordinal": {"levels": len(response.levels or ())}} if is_ordinal else family,
        "mean": mean.tolist(),
        "precision": precision.ravel().tolist(),
        "shape": shape,
        "scale": scale,
        "hierarchy": hierarchy,
        "shared": _shared_prior(recipe, encoding, subjects),
    }


def least_squares(subjects: Subjects) -> tuple[Floats, float, Floats]:
    """The cluster-level coefficients of one regression on all rows, its residual variance, and
    its residuals. A ridge stands in where rows are too few."""
    own = subjects.rows.shape[1] - 1
    design, y = subjects.rows[:, :own], subjects.rows[:, own]
    if subjects.shared is not None:
        design = np.hstack([design, subjects.shared])
    design, y = tamed(design, to_mean=True), tamed(y, to_mean=True)
    rows, size = design.shape
    gram = design.T @ design
    ridge = 1e-9 * rows if rows > 2 * size + 4 else size
    inverse = np.linalg.inv(gram + ridge * np.eye(size))
    coefficients = inverse @ (y @ design)
    residuals = y - design @ coefficients
    variance = residuals @ residuals / max(rows - np.trace(inverse @ gram), 1)
    return coefficients[:own], max(float(variance), 1e-8), residuals


def _probit_mean(subjects: Subjects) -> Floats:
    return np.zeros(subjects.rows.shape[1] - 1)


def _standardising(encoding: Encoding, size: int) -> Floats:
    """Maps coefficients of the columns to those of the standardised columns."""
    matrix, slopes = np.eye(size), np.arange(1, len(encoding.predictors) + 1)
    matrix[0, slopes], matrix[slopes, slopes] = (
        encoding.predictors.centres,
        encoding.predictors.scales,
    )
    return matrix


def _hierarchy(subjects: Subjects, scale: float, is_ordinal: bool) -> dict[str, float]:
    # The noise is at least that of rounding, or clusters of tied responses would drive it to 0.
    steps = np.diff(np.unique(subjects.rows[:: 1 + len(subjects.rows) // 10_000, -1]))
    rounding = float(steps.min()) ** 2 / 12 if steps.size else 0.0
    return {
        "slab": 3.0 if is_ordinal else 10.0,
        "intercept_spread": 1.0 if is_ordinal else 3.0,
        "slope_spread": 0.5 if is_ordinal else 1.0,
        "most_spread": 5.0 if is_ordinal else 1e3,
        "mean_scale": 4 * scale,
        "least_scale": min(max(rounding, 1e-6 * scale), scale / 2),
    }


def _shared_prior(recipe: Recipe, encoding: Encoding, subjects: Subjects) -> dict[str, Any] | None:
    if subjects.shared is None:
        return None
    names, units = encoding.shared.names, encoding.shared.scales / encoding.response.scale
    prior, occasions = (
        recipe.shared_prior or Normal(),
        recipe.occasion_prior or NormalInverseGamma(),
    )
    mean, precision = np.zeros(len(names)), np.eye(len(names)) / SHARED_SPREAD**2
    if prior.mean is not None:
        mean = as_vector("mean", prior.mean, names) * units
    if prior.cov is not None:
        precision = np.linalg.inv(as_matrix("cov", prior.cov, names)) / np.outer(units, units)
    return {
        "mean": mean.tolist(),
        "precision": precision.ravel().tolist(),
        "by_occasion": len(encoding.by_occasion),
        "occasions": int(subjects.shared[:, -1].max()) + 1 if encoding.by_occasion else 0,
        "shape": occasions.a or SHAPE,
        "scale": 0.02 if occasions.b is None else occasions.b / encoding.response.scale**2,
    }
