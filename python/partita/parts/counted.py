"""A count: Poisson, given a latent log rate and an exposure."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import gammaln

from partita.arrays import Flags, Floats
from partita.data.columns import Column
from partita.errors import DataError
from partita.parts.responses import Context, Law, Observed, Response

MOST_COUNT = 1e12
_SCORING_STEPS = 8
_RATE_REACH = 20.0
"""A mean counts rates up to about this many times the highest seen, so that it is finite."""
_LEAST_EXCESS, _MOST_LEAST_SCALE = 0.1, 0.05
"""The prior scale of a cluster's variance is at least that share of a Poisson count's own, on the
log scale, up to a limit. Less than that the data could not tell from none."""


@dataclass(frozen=True)
class Counted(Response):
    """The latent value is the log of the count's mean, less `centre`."""

    name: str
    centre: float
    """The log of the overall rate."""
    most_rate: float
    typical_mean: float
    """The counts' mean, weighted by their information."""
    exposure: str | None = None

    scale = 1.0
    is_log = True

    def offset(self, frame: pl.DataFrame) -> Floats | None:
        return None if self.exposure is None else np.log(read_exposure(frame[self.exposure]))

    def read(
        self, series: pl.Series, censored: Flags | None, offset: Floats | None = None
    ) -> Observed:
        counts = read_counts(series)
        known = np.zeros(len(counts)) if offset is None else offset
        # Shrunk to the overall rate, so that a 0 with little exposure says little.
        working = np.log((counts + 0.5) / (np.exp(self.centre + known) + 0.5)) + known
        return Observed(working, np.column_stack([counts, counts]), np.zeros(len(counts)))

    def settings(self) -> dict[str, Any]:
        return {"centre": self.centre, "most_rate": self.most_rate}

    def recording_variance(self) -> float:
        return 1 / max(self.typical_mean, 1.0)

    def least_scale(self) -> float:
        return min(_LEAST_EXCESS / self.typical_mean, _MOST_LEAST_SCALE)

    def quantiles(self, law: Law, probabilities: list[float]) -> Floats:
        return law.quantiles(probabilities)

    def threshold(self, values: Floats) -> Floats:
        return np.asarray(np.floor(values))

    def density(self, law: Law, grid: Floats) -> Floats:
        return law.densities(grid)

    def profile(self, law: Law) -> Floats:
        return np.asarray(np.log(law.responses(0.5, [])[:, :1].clip(1e-300)))

    def notes(self) -> list[str]:
        unit = f" for each unit of {self.exposure}" if self.exposure else ""
        return [
            f"{self.name} is Poisson given its rate{unit}. Coefficients are log rate ratios, and "
            "noise is the spread of log rates in a cluster, which is near 0 for Poisson counts."
        ]


def learn_counted(series: pl.Series, context: Context) -> Counted:
    counts, given = read_counts(series), context.exposure
    if not counts.any():
        raise DataError(
            f"the response {series.name!r} is 0 in every row, so there is nothing to fit"
        )
    exposure = np.ones(len(counts)) if given is None else read_exposure(given)
    response = Counted(
        series.name,
        centre=float(np.log(counts.sum() / exposure.sum())),
        most_rate=_RATE_REACH * float(np.max((counts + 1) / (exposure + np.median(exposure)))),
        typical_mean=1.0,
        exposure=None if given is None else given.name,
    )
    working = response.read(series, None, np.log(exposure)).values - np.log(exposure)
    means = exposure * np.exp(working - context.residuals(working))
    return dataclasses.replace(response, typical_mean=float(counts @ means / means.sum()))


def working_log_rates(counts: Floats, offset: Floats, design: Floats) -> tuple[Floats, Floats]:
    """Each count as a noisy log rate, and the variance of that noise, for a Gaussian smoother.

    The logarithm of a small count is biased and flattened. That is undone at the means of a Poisson
    regression on `design`, whose first column is 1.
    """
    fitted = np.log(counts + 0.5 * min(counts.mean(), 1.0))
    for _ in range(_SCORING_STEPS):
        means = np.exp(fitted)
        weights, target = means / (1 + 0.1 * means), fitted - offset + counts / means - 1
        gram = (design.T * weights) @ design + np.diag(np.sign(np.arange(design.shape[1])))
        proposed = offset + design @ np.linalg.solve(gram, (weights * target) @ design)
        fitted = proposed.clip(fitted - 3, fitted + 3)
    grid, seen = np.linspace(-9, 4, 131), np.arange(150)
    masses = np.exp(grid[:, None] * seen - np.exp(grid)[:, None] - gammaln(seen + 1))
    centres = masses @ np.log(seen + 0.5)
    variances = masses @ np.log(seen + 0.5) ** 2 - centres**2
    near = fitted.clip(grid[0], grid[-1])
    centre, slope, variance = (
        np.interp(near, grid, table) for table in (centres, np.gradient(centres, grid), variances)
    )
    values = near + (np.log(counts + 0.5) - centre) / slope
    return values - offset, variance / slope**2 * np.exp(np.minimum(near - fitted, 0))


def read_counts(series: pl.Series) -> Floats:
    counts = _numbers(series, "response")
    if (
        wrong := np.flatnonzero(~((counts >= 0) & (counts <= MOST_COUNT) & (counts % 1 == 0)))
    ).size:
        raise DataError(
            f"Counts needs whole numbers from 0 to {MOST_COUNT:g}, but the response "
            f"{series.name!r} is {series[int(wrong[0])]} in row {wrong[0]}"
        )
    return counts


def read_exposure(series: pl.Series) -> Floats:
    exposure = _numbers(series, "exposure")
    if (wrong := np.flatnonzero(~((exposure > 1e-100) & (exposure < 1e100)))).size:
        raise DataError(
            f"the exposure {series.name!r} must be positive, but is {series[int(wrong[0])]} in "
            f"row {wrong[0]}"
        )
    return exposure


def _numbers(series: pl.Series, role: str) -> Floats:
    if series.dtype == pl.Duration:
        return Column(series.name, "duration").numbers(series)
    if not series.dtype.is_numeric() and series.dtype != pl.Boolean:
        raise DataError(f"the {role} {series.name!r} must hold numbers, not {series.dtype} values")
    return Column(series.name, "number").numbers(series)
