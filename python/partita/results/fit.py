"""The result of fitting any model."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from partita.arrays import Floats, Integers
from partita.results.partitions import by_size
from partita.results.posterior import Posterior


class Fit:
    """A fitted model."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior

    @property
    def labels(self) -> Integers:
        return self.posterior.labels

    @property
    def log_evidence(self) -> float | None:
        return self.posterior.log_evidence

    def n_clusters(self) -> pl.DataFrame:
        return self.posterior.n_clusters()

    def coclustering(self) -> Floats:
        return self.posterior.coclustering(None)

    def partition(self, loss: str = "vi", search: bool = True) -> Integers:
        return by_size(self.posterior.partition(loss, search))

    def top_partitions(self, n: int = 3) -> pl.DataFrame:
        return self.posterior.top_partitions(n)

    def predict(self, new: object, level: float = 0.9) -> pl.DataFrame:
        return self.posterior.predict(new, level)

    def density(self, new: object, grid: ArrayLike) -> Floats:
        return self.posterior.density(new, np.asarray(grid, np.float64))


def finish(posterior: Posterior) -> Fit:
    """The `Fit` that a model's `fit` returns."""
    return Fit(posterior)
