"""The plain linear fit that a trend must beat, and a quick test of whether anything bends."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr
from scipy.stats import rankdata

from partita.arrays import Floats
from partita.trend import limits
from partita.trend.inputs import Encoded
from partita.trend.training import Training

_PASSES = 10
_PRIOR_PRECISION = 0.1
_TESTED_ROWS = 4000
_NEIGHBOUR_ROWS = 1000
_PAIRED_COLUMNS = 300
_LEVEL = 0.05
"""About this share of tables with no bend go on to the full comparison."""


@dataclass(frozen=True)
class LinearFit:
    """A regression on all inputs and shared columns, under a weak prior."""

    design: Floats
    sites: Floats
    residuals: Floats
    """Weighted, so that they are orthogonal to the design."""
    weights: Floats
    noise: float
    left_out: Floats
    """(rows, 2): the mean and variance of each latent response, given the other subjects."""


def fit_line(data: Training, encoded: Encoded) -> LinearFit:
    """Fits by expectation propagation, which is least squares when the responses are exact."""
    x = np.column_stack([np.ones(len(data.values)), encoded.plain, data.standard_shared])
    sites, noise = limits.first_sites(data.limits), 1.0
    for _ in range(2 if data.is_exact and not data.extra.any() else _PASSES):
        y, weights, used = sites[:, 0], 1 / (noise + data.extra + sites[:, 1]), noise
        precision = x.T @ (x * weights[:, None]) + _PRIOR_PRECISION * np.eye(x.shape[1])
        root = np.linalg.solve(np.linalg.cholesky(precision), x.T).T
        residuals, spread = y - root @ (root.T @ (weights * y)), (root**2).sum(axis=1)
        free = np.maximum(1 - weights * spread, 1e-9)
        mean, variance = y - residuals / free, spread / free + noise + data.extra
        if not data.unit_noise:
            # The fixed point is where the marginal likelihood is flat in the noise.
            noise *= ((weights * residuals) ** 2).sum() / (weights * free).sum()
            noise = float(np.clip(noise, 1e-6, 1e6))
        if not data.is_exact:
            sites = limits.damped(sites, limits.sites(data.limits, mean, variance))
    if data.has_subjects:
        for rows in np.split(np.arange(len(y)), np.flatnonzero(np.diff(data.subjects)) + 1):
            hat = root[rows] @ root[rows].T
            inverse = np.linalg.inv(np.eye(len(rows)) - hat * weights[rows])
            mean[rows] = y[rows] - inverse @ residuals[rows]
            variance[rows] = (inverse * hat).sum(axis=1) + used + data.extra[rows]
    return LinearFit(
        x, sites, weights * residuals, weights, noise, np.column_stack([mean, variance])
    )


def may_bend(line: LinearFit, encoded: Encoded) -> bool:
    """Whether the residuals follow a curve in one input, a product of two, or their neighbours.

    These are score tests that allow unequal noise, with Bonferroni's correction.
    """
    rows = np.unique(np.linspace(0, len(line.design) - 1, _TESTED_ROWS).astype(int))
    if not encoded.plain.shape[1]:
        return False
    root, warped = np.sqrt(line.weights[rows, None]), encoded.segment.shape[1]
    basis = np.linalg.qr(line.design[rows] * root)[0]

    def beyond_line(terms: Floats) -> Floats:
        return np.asarray(terms - basis @ (basis.T @ terms))

    residuals = beyond_line(line.residuals[rows, None] / root)
    plain = encoded.plain[rows]
    ranks = (rankdata(plain[:, :warped], axis=0) - 0.5) / len(rows)
    waves = np.cos(np.pi * ranks[:, None, :] * np.arange(1, 9)[:, None]).reshape(len(rows), -1)
    curves = beyond_line(np.hstack([waves, plain[:, :warped] ** 2]) * root) * residuals
    factors = np.hstack([waves[:, :warped], plain[:, warped:], waves[:, warped : 3 * warped]])
    factors = factors[:, : max(_PAIRED_COLUMNS, plain.shape[1])]
    factors = factors - factors.mean(axis=0)
    weighted, pairs = factors * residuals * root, np.triu_indices(factors.shape[1], 1)
    families = [
        (curves.sum(axis=0), (curves**2).sum(axis=0)),
        ((weighted.T @ factors)[pairs], ((weighted**2).T @ factors**2)[pairs]),
        _with_neighbours(
            factors[:_NEIGHBOUR_ROWS, : plain.shape[1]], residuals[:_NEIGHBOUR_ROWS, 0]
        ),
    ]
    return any(
        2 * ndtr(-np.abs(sums) / np.sqrt(variances + 1e-12)).min() * len(sums)
        < _LEVEL / len(families)
        for sums, variances in families
        if len(sums)
    )


def _with_neighbours(places: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    """The sum of the products of nearest neighbours' residuals, and its variance."""
    distances = (places**2).sum(axis=1) - 2 * places @ places.T
    np.fill_diagonal(distances, np.inf)
    rows, nearest = np.arange(len(places)), distances.argmin(axis=1)
    products = (residuals * residuals[nearest])[(nearest[nearest] != rows) | (rows < nearest)]
    return products.sum(keepdims=True), (products**2).sum(keepdims=True)
