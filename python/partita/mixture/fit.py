"""The fits of `PPMx`, its presets and `GapTimes`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import polars as pl
from numpy.typing import ArrayLike

from partita.arrays import Floats
from partita.checks import number
from partita.mixture.gaps import GapPosterior
from partita.mixture.regression import RegressionPosterior
from partita.plot import Plots
from partita.results import arguments
from partita.results.fit import Fit


class RegressionFit(Fit):
    """A fitted `PPMx`, `DPM` or `JointDPM`."""

    models = "PPMx, DPM or JointDPM"
    posterior: RegressionPosterior

    @property
    def plot(self) -> Plots:
        """Plots of this fit, such as `fit.plot.n_clusters()`. They need matplotlib."""
        return Plots(self)


class GapFit(Fit):
    """A fitted `GapTimes`."""

    models = "GapTimes"
    posterior: GapPosterior

    @property
    def plot(self) -> Plots:
        """Plots of this fit, such as `fit.plot.n_clusters()`. They need matplotlib."""
        return Plots(self)

    def survival(self, new: object, grid: ArrayLike, waited: object = 0.0) -> Floats:
        """P(gap > t | gap > waited) for new subjects, (rows, grid points)."""
        return self.posterior.survival(new, arguments.grid(grid), waited)

    def next_gap(
        self,
        subjects: Sequence[Any] | None = None,
        waited: object = None,
        level: float = 0.9,
        new: object = None,
    ) -> pl.DataFrame:
        """The next gap of known subjects, given their histories.

        By default that is every subject, having waited its censored time so far, with time-varying
        predictors at their last values; `new` gives other values.
        """
        subjects = arguments.identifiers(subjects)
        return self.posterior.next_gap(subjects, waited, arguments.level(level), new)

    def next_gap_density(
        self,
        grid: ArrayLike,
        subjects: Sequence[Any] | None = None,
        waited: object = None,
        new: object = None,
    ) -> Floats:
        """The density of `next_gap`, (subjects, grid points)."""
        subjects = arguments.identifiers(subjects)
        return self.posterior.next_gap_density(arguments.grid(grid), subjects, waited, new)

    def next_gap_survival(
        self,
        grid: ArrayLike,
        subjects: Sequence[Any] | None = None,
        waited: object = None,
        new: object = None,
    ) -> Floats:
        """The survival curve of `next_gap`, (subjects, grid points)."""
        subjects = arguments.identifiers(subjects)
        return self.posterior.next_gap_survival(arguments.grid(grid), subjects, waited, new)

    def expected_events(self, window: float, level: float = 0.9) -> pl.DataFrame:
        """The number of events over all subjects in the coming `window`."""
        window = number("window", window, above=0)
        return self.posterior.expected_events(window, arguments.level(level))
