"""The likelihood's priors on the sampler's scale: the user's, or defaults from the data."""

from typing import Any

import numpy as np

from partita.arrays import Floats
from partita.data.scales import without_wild
from partita.mixture.encoding import Encoding
from partita.mixture.specification import Specification
from partita.mixture.tables import Tables
from partita.parts.priors import Normal, NormalInverseGamma, as_matrix, as_vector
from partita.parts.responses import Response

SHAPE = 2.0
NOISE_SHARE = 0.25
"""The prior's scale for a cluster's variance, as a share of least squares' residual variance."""
SHARED_SPREAD = 5.0
"""The prior standard deviation of a standardised shared coefficient."""


EFFECT_SCALES = (1.0, 0.5)
"""The prior scales of a subject's own intercept and standardised slopes, in units of the noise."""
LEAST_INTERCEPT_SPREAD = 2.0
"""Nested clusters' intercepts differ by at least this, in units of the noise, a priori."""
_COUNTS_SCALE_SHAPE = 0.2
"""Counts may well be plain Poisson, so the prior of their extra noise is dense near none."""
STOPPING_WEIGHTS = (2.0, 0.25)
"""A cluster's Dirichlet weights of going on after an event, and of each way of stopping."""


def regression_settings(spec: Specification, encoding: Encoding, tables: Tables) -> dict[str, Any]:
    """The core's settings of the response."""
    likelihood, response = spec.likelihood, encoding.response
    mean, variance = least_squares(tables)[:2]
    if not likelihood.has_noise:
        mean = np.zeros(len(mean))
    scale = NOISE_SHARE * variance if likelihood.has_noise else 1.0
    least_scale = _least_scale(response, tables, scale)
    scale = max(scale, 2 * least_scale)
    slopes, extras = len(mean) - 1, len(likelihood.extra_parameters)
    mean = np.append(mean, [0.0] * extras)
    spread = np.array([1.0] + [1 / max(slopes, 1)] * slopes + [1.0] * extras)
    names = ["intercept", *encoding.predictors.names, *likelihood.extra_parameters]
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

    hierarchy = None
    if likelihood.prior is None and likelihood.learns_prior:
        hierarchy = _hierarchy(spec, response, scale, least_scale)
        spreads = np.clip(np.diag(precision) ** -0.5, 0.01, hierarchy["most_spread"] / 2)
        spreads[0] = max(spreads[0], 1.1 * hierarchy["least_intercept_spread"])
        precision = np.diag(spreads**-2.0)
    return {
        "family": {likelihood.family: response.settings()},
        "mean": mean.tolist(),
        "precision": precision.ravel().tolist(),
        "shape": shape,
        "scale": scale,
        "hierarchy": hierarchy,
        "shared": _shared_prior(spec, encoding, tables),
        "effect_scales": [EFFECT_SCALES[min(at, 1)] for at in encoding.effects],
        "stopping": _stopping_prior(spec),
    }


def _stopping_prior(spec: Specification) -> list[float] | None:
    if not spec.stopping:
        return None
    going, stopping = STOPPING_WEIGHTS
    return [going, stopping, stopping if "terminal" in (spec.timing or ()) else 0.0]


def least_squares(tables: Tables) -> tuple[Floats, float, Floats]:
    """The cluster-level coefficients of one regression on all rows, its residual variance, and
    its residuals. A ridge stands in where rows are too few."""
    own = tables.rows.shape[1] - 1
    design, y = tables.rows[:, :own], tables.rows[:, own] - tables.offset
    if "shared" in tables.response:
        design = np.hstack([design, tables.response["shared"]])
    design, y = without_wild(design, to_mean=True), without_wild(y, to_mean=True)
    rows, size = design.shape
    gram = design.T @ design
    ridge = 1e-9 * rows if rows > 2 * size + 4 else size
    inverse = np.linalg.inv(gram + ridge * np.eye(size))
    coefficients = inverse @ (y @ design)
    residuals = y - design @ coefficients
    variance = residuals @ residuals / max(rows - np.trace(inverse @ gram), 1)
    return coefficients[:own], max(float(variance), 1e-8), residuals


def _standardising(encoding: Encoding, size: int) -> Floats:
    """Maps coefficients of the columns to those of the standardised columns."""
    matrix, slopes = np.eye(size), np.arange(1, len(encoding.predictors) + 1)
    matrix[0, slopes], matrix[slopes, slopes] = (
        encoding.predictors.centres,
        encoding.predictors.scales,
    )
    return matrix


def _least_scale(response: Response, tables: Tables, scale: float) -> float:
    """The noise is at least that of rounding, or clusters of tied responses would drive it to 0."""
    if (least := response.least_scale()) is not None:
        return least
    if (limits := tables.response.get("limits")) is None:
        steps = np.diff(np.unique(tables.rows[:: 1 + len(tables.rows) // 10_000, -1]))
        rounding = min(steps.min() ** 2 / 12, scale / 2) if steps.size else 0.0
    else:
        widths = np.diff(limits[np.isfinite(limits).all(axis=1)])
        rounding = np.median(widths) ** 2 / 12 if widths.size else 0.0
    return max(float(rounding), 1e-6 * scale)


def _hierarchy(
    spec: Specification, response: Response, scale: float, least: float
) -> dict[str, float]:
    is_ordinal = not spec.likelihood.has_noise
    # Spreads are in units of the noise, but clusters must stand out from the record's doubt too.
    noise = max(scale / NOISE_SHARE - response.recording_variance(), least)
    unit = float(np.sqrt(1 + response.recording_variance() / noise))
    return {
        "slab": 3.0 if is_ordinal else 10.0,
        "intercept_spread": 1.0 if is_ordinal else 3.0 * unit,
        "slope_spread": 0.5 if is_ordinal else unit,
        "most_spread": 5.0 if is_ordinal else 1e3,
        "least_intercept_spread": unit * LEAST_INTERCEPT_SPREAD / (1 + is_ordinal)
        if spec.nested
        else 0.0,
        "scale_shape": 1.0 if response.least_scale() is None else _COUNTS_SCALE_SHAPE,
        "mean_scale": 4 * scale,
        "least_scale": least,
    }


def _shared_prior(spec: Specification, encoding: Encoding, tables: Tables) -> dict[str, Any] | None:
    if "shared" not in tables.response:
        return None
    names, units = encoding.shared.names, encoding.shared.scales / encoding.response.scale
    prior, occasions = (
        spec.shared_prior or Normal(),
        spec.occasion_prior or NormalInverseGamma(),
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
        "occasions": int(tables.response["shared"][:, -1].max()) + 1 if encoding.by_occasion else 0,
        "shape": occasions.a or SHAPE,
        "scale": 0.02 if occasions.b is None else occasions.b / encoding.response.scale**2,
    }
