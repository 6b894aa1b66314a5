"""Mixture as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from partita.arrays import Floats, Integers
from partita.models.mixture import Mixture
from partita.sklearn.base import TableEstimator


class MixtureClusterer(ClusterMixin, TableEstimator):  # type: ignore[misc]
    """Clusters rows with `Mixture`, which learns the number of clusters.

    After fitting, `labels_` is the estimated partition, `n_clusters_` its number of clusters, and
    `fit_` the whole fit.

    Parameters
    ----------
    columns : By default, every column that has a value. An array's are x0, x1, ...
    cohesion : As in `Mixture`.
    draws, burn_in, thin, chains, threads : As in `Mixture.fit`.
    random_state : The seed, or a generator from which to draw it.
    """

    def __init__(
        self,
        *,
        columns: Sequence[str] | None = None,
        cohesion: Any = None,
        draws: int = 1000,
        burn_in: int | None = None,
        thin: int | None = None,
        chains: int = 4,
        threads: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.columns = columns
        self.cohesion = cohesion
        self.draws = draws
        self.burn_in = burn_in
        self.thin = thin
        self.chains = chains
        self.threads = threads
        self.random_state = random_state

    def fit(self, X: Any, y: object = None) -> Self:
        """Samples the posterior, and estimates the partition.

        Parameters
        ----------
        X : A frame, which may hold text and missing values, or an array of numbers.
        y : Ignored.
        """
        table = self._read(X, reset=True)
        if table.height < 2:
            raise ValueError(f"clustering needs at least 2 rows, but n_samples={table.height}")
        every = [column.name for column in table if column.count()]
        model = Mixture(every if self.columns is None else self.columns, self.cohesion)
        self.fit_ = model.fit(table, **self._schedule())
        self.labels_ = self.fit_.partition().astype(np.int64)
        self.n_clusters_ = int(self.labels_.max()) + 1
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each cluster, given that it is in one of them.

        Parameters
        ----------
        X : New rows, with the training columns.
        """
        new = self._new(X)
        shares = self.fit_.assign(new).drop("cluster", "p_new").to_numpy(order="c")
        shares = np.maximum(shares, np.finfo(np.float64).tiny)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> Integers:
        """Each row's most probable cluster.

        Parameters
        ----------
        X : New rows, with the training columns.
        """
        return np.asarray(self.predict_proba(X).argmax(axis=1))

    def score_samples(self, X: Any) -> Floats:
        """Each row's log predictive density.

        Parameters
        ----------
        X : New rows, with the training columns.
        """
        new = self._new(X)
        return self.fit_.log_density(new)

    def score(self, X: Any, y: object = None) -> float:
        """The mean of `score_samples`, by which a search can compare settings.

        Parameters
        ----------
        X : New rows, with the training columns.
        y : Ignored.
        """
        return float(self.score_samples(X).mean())
