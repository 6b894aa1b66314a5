"""Climbs the hyperparameters' posterior by Adam (Kingma and Ba, 2015), on small batches of rows.

The number of steps and the batches' size are fixed, so the cost does not grow with the rows.
"""

import numpy as np

from partita import _core
from partita.arrays import Integers
from partita.trend import limits
from partita.trend.inputs import Encoded
from partita.trend.linear import LinearFit
from partita.trend.parameters import LARGEST, Parameters, Prior
from partita.trend.training import Training

STEPS = 50
BATCH = 256
RATE = 0.35
_EQUAL_NOISE_STEPS = (0, STEPS // 2, STEPS)
"""For how long each fold holds the noise equal. Unequal noise helps with a skewed response, but
can write off rows that the surface would have fitted, so the folds hedge."""
_FRESH_ROWS = 8 * BATCH
"""With more rows, most of a batch's sites are still those of the linear fit."""
SHARED_SD = 3.0
"""The prior standard deviation of a standardised shared column's coefficient."""
MOST_CANDIDATES = 8000
"""A batch of neighbours is drawn from at most this many rows."""
_ROWS_TOGETHER = 8
"""A random batch takes a subject's rows so many at a time, to show their common intercept."""


def learn(
    prior: Prior, data: Training, encoded: Encoded, line: LinearFit, rows: Integers, fold: int
) -> Parameters:
    """The hyperparameters that suit `rows`. The climb starts from the linear fit."""
    rng, sites, vector = np.random.default_rng(fold), line.sites.copy(), prior.start(line.noise)
    shared, is_exact = SHARED_SD * data.standard_shared, data.is_exact
    momentum, squares = np.zeros((2, len(vector)))
    for step in range(1, STEPS + 1):
        parameters = Parameters(prior, vector, data.unit_noise)
        if len(rows) <= BATCH:
            batch = rows
        elif step % 2 or step < STEPS // 5:
            batch = _scattered(rows, data.subjects[rows], rng)
        else:
            batch = _neighbours(rows, encoded, parameters, rng)
        some = encoded[batch]
        kernel, points = parameters.kernel(shared.shape[1]), parameters.points(some, shared[batch])
        noise = parameters.noise(some) + data.extra[batch] + some.missing @ parameters.missing
        between = parameters.between * data.has_subjects
        # Stale sites are brought up to date first.
        for _ in range(1 if is_exact or len(rows) <= _FRESH_ROWS else 2):
            values, variances = sites[batch].T
            _, by_point, by_variance, weights, precisions = _core.trend_evidence(
                kernel, points, values, (noise + variances, data.subjects[batch], between)
            )
            if not is_exact:
                left_out = (
                    values - weights / precisions,
                    np.maximum(1 / precisions - variances, noise),
                )
                sites[batch] = limits.damped(
                    sites[batch], limits.sites(data.limits[batch], *left_out)
                )
        by_variance[3] *= data.has_subjects
        by_noise = (weights**2 - precisions) / 2
        gradient = parameters.gradient(some, points, by_point, np.array(by_variance), by_noise)
        gradient = gradient * len(rows) / len(batch) + prior.gradient(vector)

        momentum += 0.3 * (gradient - momentum)
        squares += 0.1 * (gradient**2 - squares)
        # The added constant stills the hyperparameters of which the data say little.
        direction = momentum / (1 - 0.7**step) / (np.sqrt(squares / (1 - 0.9**step)) + 1)
        if step <= _EQUAL_NOISE_STEPS[fold]:
            prior.named(direction)["unequal"][:] = 0
        rate = RATE * min(1, 2 * (1 - step / (STEPS + 1)))
        vector = np.clip(vector + rate * prior.pace * direction, -LARGEST, LARGEST)
    return Parameters(prior, vector, data.unit_noise)


def _scattered(rows: Integers, subjects: Integers, rng: np.random.Generator) -> Integers:
    """Rows from all over, which show the surface's broad shape."""
    within = np.arange(len(rows)) - np.searchsorted(subjects, subjects)
    keys = rng.random(len(rows))[np.arange(len(rows)) - within % _ROWS_TOGETHER]
    return rows[np.sort(np.argpartition(keys, BATCH)[:BATCH])]


def _neighbours(
    rows: Integers, encoded: Encoded, parameters: Parameters, rng: np.random.Generator
) -> Integers:
    """Rows around one of them, which show the surface's fine detail."""
    start = rng.integers(max(1, len(rows) - MOST_CANDIDATES))
    rows = rows[start : start + MOST_CANDIDATES]
    places = parameters.neighbourhood(encoded[rows])
    distances = ((places - places[rng.integers(len(rows))]) ** 2).sum(axis=1)
    return rows[np.sort(np.argsort(distances, kind="stable")[:BATCH])]
