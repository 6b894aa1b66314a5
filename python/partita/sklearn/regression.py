"""PPMx as scikit-learn estimators, for pipelines and cross-validation."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from partita.arrays import Floats
from partita.models.ppmx import PPMx
from partita.parts.likelihoods import Probit
from partita.results.fit import Fit
from partita.sklearn.base import TableEstimator


class _Estimator(TableEstimator):
    def __init__(
        self,
        *,
        covariates: Sequence[str] | None = None,
        predictors: Sequence[str] | None = None,
        cohesion: Any = None,
        similarity: Any = None,
        likelihood: Any = None,
        nested: bool | None = None,
        trend: bool | None = None,
        draws: int = 1000,
        burn_in: int | None = None,
        thin: int | None = None,
        chains: int = 4,
        threads: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.covariates = covariates
        self.predictors = predictors
        self.cohesion = cohesion
        self.similarity = similarity
        self.likelihood = likelihood
        self.nested = nested
        self.trend = trend
        self.draws = draws
        self.burn_in = burn_in
        self.thin = thin
        self.chains = chains
        self.threads = threads
        self.random_state = random_state

    def _training(self, X: Any, y: ArrayLike | None) -> tuple[pl.DataFrame, NDArray[Any]]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        table = self._read(X, reset=True)
        target = check_array(
            column_or_1d(y, warn=True),
            ensure_2d=False,
            dtype=None,
            ensure_min_samples=2,
            input_name="y",
        )
        check_consistent_length(range(table.height), target)
        return table, target

    def _fit(self, table: pl.DataFrame, y: NDArray[Any], default_likelihood: Any) -> Fit:
        response = "y"
        while response in table.columns:
            response += "_"
        every = [column.name for column in table if column.count()]
        parts = {
            "predictors": self.predictors,
            "cohesion": self.cohesion,
            "similarity": self.similarity,
            "likelihood": self.likelihood or default_likelihood,
            "nested": self.nested,
            "trend": self.trend,
        }
        model = PPMx(
            response=response,
            covariates=every if self.covariates is None else self.covariates,
            **{name: part for name, part in parts.items() if part is not None},
        )
        return model.fit(table.with_columns(pl.Series(response, y)), **self._schedule())


class PPMxRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """PPMx regression. After fitting, `fit_` holds the `Fit`.

    A level that the training rows lacked is predicted as a new level.

    Parameters
    ----------
    covariates, predictors : As in `PPMx`; by default, every column. An array's are x0, x1, ...
    cohesion, similarity, likelihood, nested, trend : As in `PPMx`.
    draws, burn_in, thin, chains, threads : As in `PPMx.fit`.
    random_state : The seed, or a generator from which to draw it.
    """

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Samples the posterior.

        Parameters
        ----------
        X : A frame, which may hold text and missing values, or an array of numbers.
        y : One number for each row.
        """
        table, target = self._training(X, y)
        self.fit_ = self._fit(table, target.astype(np.float64), None)
        return self

    def predict(self, X: Any) -> Floats:
        """The posterior predictive mean.

        Parameters
        ----------
        X : New rows, with the training columns.
        """
        new = self._new(X)
        return self.fit_.predict(new)["mean"].to_numpy(writable=True)


class PPMxClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Probit PPMx. `fits_` holds one `Fit` for two classes; for more, each class against the rest.

    Parameters
    ----------
    covariates, predictors, cohesion, similarity, nested, trend : As in `PPMxRegressor`.
    likelihood : A `Probit`, to set its prior.
    draws, burn_in, thin, chains, threads, random_state : As in `PPMxRegressor`.
    """

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Samples the posterior.

        Parameters
        ----------
        X : A frame, which may hold text and missing values, or an array of numbers.
        y : One class for each row.
        """
        table, target = self._training(X, y)
        check_classification_targets(target)
        self.classes_, codes = np.unique(target, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class, {self.classes_[0]!r}; at least two are needed")
        events = [1] if len(self.classes_) == 2 else range(len(self.classes_))
        self.fits_ = [self._fit(table, codes == event, Probit()) for event in events]
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each of `classes_`.

        Parameters
        ----------
        X : New rows, with the training columns.
        """
        new = self._new(X)
        shares = np.column_stack([fit.predict(new)["mean"].to_numpy() for fit in self.fits_])
        if len(self.fits_) == 1:
            return np.hstack([1 - shares, shares])
        shares = np.maximum(shares, np.finfo(np.float64).tiny)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class.

        Parameters
        ----------
        X : New rows, with the training columns.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
