"""The fits of `PPMx`, its presets and `GapTimes`."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from numpy.typing import ArrayLike

from partita.arrays import Floats
from partita.checks import flag, number
from partita.mixture.gaps import GapPosterior
from partita.mixture.regression import RegressionPosterior
from partita.mixture.survival import ClusterCurves, bands
from partita.plot import GapPlots, RegressionPlots
from partita.results import arguments
from partita.results.fit import Fit


class RegressionFit(Fit):
    """A fitted `PPMx`, `DPM` or `JointDPM`."""

    models = "PPMx, DPM or JointDPM"
    posterior: RegressionPosterior

    @property
    def plot(self) -> RegressionPlots:
        """Plots of this fit, such as `fit.plot.n_clusters()`. They need matplotlib."""
        return RegressionPlots(self, self)

    def survival_bands(self, new: object, grid: ArrayLike, level: float = 0.9) -> pl.DataFrame:
        """Each new row's survival curve with its band: `row, time, survival, lower, upper`.

        Parameters
        ----------
        new : The rows, in any form that `fit` takes.
        grid : Times, or other values of the response.
        level : The probability that the band holds the curve, at each time.
        """
        points, level = arguments.grid(grid), arguments.level(level)
        return bands(self.posterior.new_rows(new, 5 * len(points)), points, level)

    def cluster_survival(
        self, grid: ArrayLike, partition: ArrayLike | None = None, level: float = 0.9
    ) -> pl.DataFrame:
        """The mean curve of each cluster's members: `cluster, time, survival, lower, upper`.

        Parameters
        ----------
        grid, level : As for `survival_bands`.
        partition : One label for each subject; by default, `partition()`.
        """
        return self._curves(partition).survival(arguments.grid(grid), arguments.level(level))

    def cluster_quantiles(
        self, probabilities: ArrayLike, partition: ArrayLike | None = None, level: float = 0.9
    ) -> pl.DataFrame:
        """Quantiles of those curves: `cluster, probability, quantile, lower, upper`.

        Parameters
        ----------
        probabilities : The shares of a cluster that have had the event; 0.5 gives the median.
        partition, level : As for `cluster_survival`.
        """
        probabilities, level = arguments.probabilities(probabilities), arguments.level(level)
        return self._curves(partition).quantiles(probabilities, level)

    def kaplan_meier(self, partition: ArrayLike | None = None) -> pl.DataFrame:
        """The data's own curves: `cluster, time, events, censored, at_risk, survival`.

        Parameters
        ----------
        partition : One label for each subject; by default, `partition()`.
        """
        return self._curves(partition).kaplan_meier()

    def _curves(self, partition: ArrayLike | None) -> ClusterCurves:
        posterior = self.posterior
        return ClusterCurves(posterior.problem, posterior.rows_like, self._partition(partition))


class GapFit(Fit):
    """A fitted `GapTimes`."""

    models = "GapTimes"
    posterior: GapPosterior

    @property
    def plot(self) -> GapPlots:
        """Plots of this fit, such as `fit.plot.n_clusters()`. They need matplotlib."""
        return GapPlots(self, self, self.posterior.response.span[1])

    def survival(self, new: object, grid: ArrayLike, waited: object = 0.0) -> Floats:
        """P(gap > t | gap > waited) for new subjects, given that there is another event."""
        return self.posterior.survival(new, arguments.grid(grid), waited)

    def next_gap(
        self,
        subjects: Sequence[Any] | None = None,
        waited: object = None,
        level: float = 0.9,
        new: object = None,
    ) -> pl.DataFrame:
        """The next gap of known subjects, given their histories and that there is another event.

        By default that is every subject, having waited its censored time so far, with time-varying
        predictors at their last values; `new` gives other values. A subject that has surely stopped
        has nulls.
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

    def expected_events(
        self, window: float, level: float = 0.9, by_subject: bool = False
    ) -> pl.DataFrame:
        """The known subjects' events to come, allowing for stopping: `window, mean, lower, upper`.

        Parameters
        ----------
        window : How long after the end of each subject's follow-up to count, in days for dates.
        level : The probability that the interval holds the count.
        by_subject : Whether to give a row for each of `subjects()`, in place of their total.
        """
        window, level = number("window", window, above=0), arguments.level(level)
        return self.posterior.expected_events(window, level, flag("by_subject", by_subject))

    def active(self) -> Floats:
        """Each subject's probability of not having stopped, in the order of `subjects()`."""
        return self.posterior.active()
