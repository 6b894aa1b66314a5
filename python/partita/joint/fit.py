"""The fit of `Mixture`."""

import secrets

import polars as pl

from partita.arrays import Floats
from partita.checks import integer
from partita.joint.plots import MixturePlots
from partita.joint.posterior import MixturePosterior
from partita.results.fit import Fit


class MixtureFit(Fit):
    """A fitted `Mixture`."""

    models = "Mixture"
    posterior: MixturePosterior

    @property
    def plot(self) -> MixturePlots:
        """Plots of this fit, such as `fit.plot.profiles()`. They need matplotlib."""
        return MixturePlots(self, self.posterior)

    def relevance(self) -> pl.DataFrame:
        """Which columns matter: `covariate, importance, probability`, most important first.

        `importance`, from 0 to 1, is how much the column and the clusters tell of each other.
        `probability` is that the clusters need the column, beyond what the other columns say of it.
        """
        return self.posterior.relevance()

    def impute(self, new: object) -> pl.DataFrame:
        """The table with its holes filled, each given the rest of its row.

        A number gets its predictive mean, rounded if its column is of whole numbers. A category
        gets its most probable level. A Polars frame keeps its other columns.

        Parameters
        ----------
        new : A table with the model's columns. It may be the training table.
        """
        return self.posterior.impute(new)

    def log_density(self, new: object) -> Floats:
        """Each row's log predictive density in the data's units, less its missing values.

        A category, or a value at a floor or a ceiling, counts by its probability. A rounded value
        counts by its cell's probability over the cell's width.

        Parameters
        ----------
        new : A table with the model's columns.
        """
        return self.posterior.log_density(new)

    def simulate(self, n: int, seed: int | None = None) -> pl.DataFrame:
        """New rows from the predictive law, with the training table's types and rounding.

        Parameters
        ----------
        n : How many.
        seed : One seed gives the same rows. By default it is fresh.
        """
        seed = secrets.randbits(63) if seed is None else seed
        n, seed = integer("n", n, least=0), integer("seed", seed, least=0, most=2**64 - 1)
        return self.posterior.simulate(n, seed)
