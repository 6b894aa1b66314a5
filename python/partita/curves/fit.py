"""The fit of a curve."""

from __future__ import annotations

import polars as pl

from partita.curves.posterior import CurvePosterior
from partita.plot import Plots
from partita.results import arguments
from partita.results.fit import Fit
from partita.results.layout import Section
from partita.results.summary import law_of_k, top_of, without_intervals


class CurveFit(Fit):
    """A fitted `RestrictedDPM`."""

    models = "RestrictedDPM"
    posterior: CurvePosterior

    @property
    def plot(self) -> Plots:
        """Plots of this fit, such as `fit.plot.n_clusters()`. They need matplotlib."""
        return Plots(self)

    def runs(self, level: float = 0.9) -> pl.DataFrame:
        """The estimated runs of x, with their coefficients and noise."""
        return self.posterior.runs(arguments.level(level))

    def boundaries(self) -> pl.DataFrame:
        """The probability of a boundary between each two neighbouring values of x."""
        return self.posterior.boundaries()

    def _findings(self) -> list[Section]:
        runs = top_of("Estimated runs", lambda: without_intervals(self.runs()), "runs")
        return [law_of_k(self.posterior), runs]
