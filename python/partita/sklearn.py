"""PPMx as scikit-learn estimators, for pipelines and cross-validation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from partita.arrays import Floats
from partita.data.columns import Column
from partita.data.table import read_table
from partita.extras import import_extra
from partita.models.ppmx import PPMx
from partita.parts.likelihoods import Probit
from partita.results.fit import Fit

import_extra("sklearn", package="scikit-learn", extra="sklearn", purpose="partita.sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import check_consistent_length, check_random_state  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import (  # noqa: E402
    check_array,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

__all__ = ["PPMxClassifier", "PPMxRegressor"]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        covariates: Sequence[str] | None = None,
        predictors: Sequence[str] | None = None,
        cohesion: Any = None,
        similarity: Any = None,
        likelihood: Any = None,
        draws: int = 1000,
        burn_in: int = 1000,
        thin: int = 1,
        chains: int = 4,
        threads: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.covariates = covariates
        self.predictors = predictors
        self.cohesion = cohesion
        self.similarity = similarity
        self.likelihood = likelihood
        self.draws = draws
        self.burn_in = burn_in
        self.thin = thin
        self.chains = chains
        self.threads = threads
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _read(self, X: Any, *, reset: bool) -> pl.DataFrame:
        """A frame keeps its names and types. An array's columns are the numbers x0, x1, ..."""
        framed = hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)
        if framed:
            validate_data(self, X, reset=reset, skip_check_array=True)
            columns = list(read_table(X, list(X.columns)))
        else:
            X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
            columns = [pl.Series(values, nan_to_null=True) for values in X.T]
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(len(columns))])
        return pl.DataFrame(dict(zip(map(str, names), columns, strict=True)))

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
        numeric = (column for column in table if column.dtype.is_numeric() and column.count())
        learnt = (Column.learn(column.cast(pl.Float64)) for column in numeric)
        self._two_valued = {column.name: column.levels for column in learnt if column.levels}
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
        }
        model = PPMx(
            response=response,
            covariates=every if self.covariates is None else self.covariates,
            **{name: part for name, part in parts.items() if part is not None},
        )
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        return model.fit(
            table.with_columns(pl.Series(response, y)),
            draws=self.draws,
            burn_in=self.burn_in,
            thin=self.thin,
            chains=self.chains,
            seed=seed,
            threads=self.threads,
            progress=False,
        )

    def _new(self, X: Any) -> pl.DataFrame:
        """A number that had two values in training may have a third later: take the nearer."""
        check_is_fitted(self)
        table = self._read(X, reset=False)
        for name, (low, high) in self._two_valued.items():
            values = Column(name, "number").numbers(table[name])
            nearer = np.select([values > (low + high) / 2, ~np.isnan(values)], [high, low], np.nan)
            table = table.with_columns(pl.Series(name, nearer, nan_to_null=True))
        return table


class PPMxRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """PPMx regression. The arguments are those of `PPMx` and its `fit`; `fit_` holds the `Fit`.

    Every column is a covariate and a predictor unless `covariates` or `predictors` names some.
    """

    def fit(self, X: Any, y: ArrayLike) -> Self:
        table, target = self._training(X, y)
        self.fit_ = self._fit(table, target.astype(np.float64), None)
        return self

    def predict(self, X: Any) -> Floats:
        """The posterior predictive mean."""
        new = self._new(X)
        return self.fit_.predict(new)["mean"].to_numpy(writable=True)


class PPMxClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Probit PPMx, with the arguments of `PPMxRegressor`.

    `fits_` holds one `Fit` for two classes; for more, one for each class against the rest.
    """

    def fit(self, X: Any, y: ArrayLike) -> Self:
        table, target = self._training(X, y)
        check_classification_targets(target)
        self.classes_, codes = np.unique(target, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class, {self.classes_[0]!r}; at least two are needed")
        events = [1] if len(self.classes_) == 2 else range(len(self.classes_))
        self.fits_ = [self._fit(table, codes == event, Probit()) for event in events]
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each of `classes_`."""
        new = self._new(X)
        shares = np.column_stack([fit.predict(new)["mean"].to_numpy() for fit in self.fits_])
        if len(self.fits_) == 1:
            return np.hstack([1 - shares, shares])
        shares = np.maximum(shares, np.finfo(np.float64).tiny)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
