"""A season that all runs share: a sum of harmonics, each shrunk by how weak its evidence is."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from partita.arrays import Floats

_CELLS = 2**21
"""Of the design, at a time."""
_LEAST_GAIN = 0.02


@dataclass(frozen=True)
class Season:
    """In standard units."""

    period: float
    origin: float
    coefficients: tuple[float, ...]
    """Of the cosine and the sine of each harmonic in turn."""
    errors: tuple[float, ...]
    zero: float | None
    """If the season multiplies the level, the level at which it vanishes."""

    def profile(self, x: Floats) -> Floats:
        """What the season adds to the curve, or to its multiplier of 1."""
        parts = _designs(x, self.period, self.origin, len(self.coefficients) // 2)
        return np.concatenate([np.empty(0), *(design @ self.coefficients for _, design in parts)])

    def sample_profiles(self, x: Floats, count: int) -> Floats:
        """(count, x): draws of the profile, which are the same curves for any x."""
        noise = np.random.default_rng(0).normal(size=(count, len(self.errors)))
        draws = self.coefficients + noise * self.errors
        parts = _designs(x, self.period, self.origin, len(self.coefficients) // 2)
        return np.hstack([draws @ design.T for _, design in parts])

    def effect(self, profile: Floats) -> tuple[Floats, Floats]:
        """The shift and the gain that take the curve to the expected response."""
        if self.zero is None:
            return profile, np.ones_like(profile)
        gain = np.maximum(1 + profile, _LEAST_GAIN)
        return self.zero * (1 - gain), gain


@dataclass(frozen=True)
class FittedSeason:
    season: Season
    harmonics: int
    """How many were tried."""
    df: float
    """Its effective number of coefficients."""
    ln_cost: float
    """By how much fitting them flatters the log evidence."""


def fit_season(
    x: Floats,
    residuals: Floats,
    multiplier: Floats,
    correlation: Floats,
    period: float,
    count: int,
    zero: float | None,
) -> FittedSeason:
    """Regresses residuals on `multiplier` times up to `count` harmonics, for rows in order of x.

    Each row's `correlation` with the one before is taken out first. At 1 that removes any trend.
    """

    def whitened() -> Iterator[tuple[slice, Floats]]:
        for rows, design in _designs(x, period, x[0], count, overlap=1):
            design = design * multiplier[rows, None]
            later = slice(rows.start, rows.stop - 1)
            steps = design[1:] - correlation[later, None] * design[:-1]
            yield later, np.column_stack([steps, np.ones(len(steps))])

    kept = list(whitened()) if len(x) * count < 4 * _CELLS else None
    gram = np.sum([design.T @ design for _, design in kept or whitened()], axis=0)
    # Where x is evenly spaced the last sine is 0 throughout, or nearly so.
    sizes = np.append(np.diag(gram)[:-1].reshape(-1, 2).mean(axis=1).repeat(2), gram[-1, -1])
    sizes += 1e-12 * sizes.max()
    is_seen = np.diag(gram) > 0.05 * sizes
    ridge = np.where(is_seen, 1e-9, 1e9) * sizes
    target = residuals[1:] - correlation * residuals[:-1]
    # Huber's regression, so that no jump or outlier becomes part of every cycle.
    fitted, errors = np.full(len(target), np.median(target)), target - np.median(target)
    limit = 6 * np.quantile(np.abs(errors), 0.99)
    for _ in range(3):
        clipped = fitted + errors.clip(-limit, limit)
        right = np.sum([clipped[rows] @ design for rows, design in kept or whitened()], axis=0)
        estimates = np.linalg.solve(gram + np.diag(ridge), right)
        fitted = np.concatenate([design @ estimates for _, design in kept or whitened()])
        errors = target - fitted
        limit = 2.5 * np.quantile(np.abs(errors), 0.9)
    variance = float(
        np.sum(errors.clip(-limit, limit) ** 2) / max(len(target) - int(is_seen.sum()), 1)
    )
    variance = max(variance, 1e-24)

    strengths = (estimates**2 * np.diag(gram))[:-1].reshape(-1, 2).sum(axis=1) / variance
    strengths = np.maximum(strengths / is_seen[:-1].reshape(-1, 2).sum(axis=1).clip(min=1), 1.01)
    count = int(np.cumsum(strengths - np.log(strengths) - 2).argmax()) + 1
    used = np.append(np.arange(2 * count), -1)
    ridge[: 2 * count] += sizes[: 2 * count] / (strengths[:count].repeat(2) - 1)
    gram, ridge = gram[np.ix_(used, used)], ridge[used]
    covariance = np.linalg.inv(gram + np.diag(ridge))
    estimates = (covariance @ right[used])[:-1]
    shrinkage = (np.diag(covariance) * ridge)[:-1]
    deviations = np.sqrt(np.diag(covariance)[:-1] * variance)
    cost = (estimates**2 @ ridge[:-1] / variance - np.log(shrinkage).sum()) / 2 + count / 2
    season = Season(
        period, float(x[0]), tuple(estimates.tolist()), tuple(deviations.tolist()), zero
    )
    return FittedSeason(season, len(strengths), float((1 - shrinkage).sum()), float(cost))


def moving_average(x: Floats, y: Floats, period: float) -> Floats:
    """The mean of the rows within one period around each, which the season does not move."""
    starts = np.clip(x - period / 2, x[0], max(x[0], x[-1] - period))
    first = np.searchsorted(x, starts - 1e-6 * period)
    last = np.maximum(np.searchsorted(x, starts + (1 - 1e-6) * period), first + 1)
    totals = np.append(0, np.cumsum(y))
    means: Floats = (totals[last] - totals[first]) / (last - first)
    return means


def _designs(
    x: Floats, period: float, origin: float, count: int, overlap: int = 0
) -> Iterator[tuple[slice, Floats]]:
    """The cosine and sine of each harmonic, for some rows at a time."""
    step = _CELLS // count
    for start in range(0, len(x) - overlap, step):
        rows = slice(start, min(start + step + overlap, len(x)))
        turn = np.exp(2j * math.pi * ((x[rows] - origin) / period % 1))
        powers = np.cumprod(np.broadcast_to(turn[:, None], (len(turn), count)), axis=1)
        yield rows, np.ascontiguousarray(powers).view(np.float64)
