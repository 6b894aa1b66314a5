"""What the estimators share: reading rows as scikit-learn gives them, and seeding."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from partita.data.table import read_table

_TEXT = (pl.String, pl.Categorical, pl.Enum)


class TableEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator with `draws`, `burn_in`, `thin`, `chains`, `threads` and `random_state`."""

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
        table = pl.DataFrame(dict(zip(map(str, names), columns, strict=True)))
        if reset:
            self._text_columns = {c.name for c in table if c.dtype in _TEXT}
        return table

    def _new(self, X: Any) -> pl.DataFrame:
        """Any fold may hold a level that the others lack, so text is taken at its word."""
        check_is_fitted(self)
        table = self._read(X, reset=False)
        text = (c for c in table if c.name in self._text_columns and c.dtype == pl.String)
        return table.with_columns(column.cast(pl.Categorical) for column in text)

    def _schedule(self) -> dict[str, Any]:
        """The arguments of a model's `fit`."""
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        names = ("draws", "burn_in", "thin", "chains", "threads")
        return {name: getattr(self, name) for name in names} | {"seed": seed, "progress": False}
