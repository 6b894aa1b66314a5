"""Long-tailed predictors of a response on the log scale.

A line in such a predictor has the response grow exponentially along its tail, which is seldom so.
The misfit comes out as clusters, and a small table says too little for a trend to mend it.
"""

import dataclasses

import numpy as np
import polars as pl

from partita.mixture.regression_prior import least_squares
from partita.mixture.tables import Tables
from partita.parts.features import Feature, Features

_LEAST_SKEW = 1.0
_LEAST_VALUES = 10
_LEAST_GAIN = 2.0
"""Of all the logarithms together, in log likelihood."""
_MOST_ROWS, _MOST_TRIED = 5000, 30


def better_logged(predictors: Features, tables: Tables, frame: pl.DataFrame) -> list[str]:
    """The names of those whose logarithms suit a least-squares fit better."""
    step = 1 + frame.height // _MOST_ROWS
    response = {
        name: tables.response[name][::step]
        for name in tables.response.keys() & {"rows", "offset", "shared"}
    }
    rows = response["rows"] = response["rows"].copy()
    sample = dataclasses.replace(tables, response=response)
    first = variance = least_squares(sample)[1]
    names, features = [], enumerate(predictors.features, 1)
    for at, feature in [each for each in features if _has_long_tail(each[1], frame)][:_MOST_TRIED]:
        before, logged = rows[:, at].copy(), Features((Feature.logged(feature.column, frame),))
        rows[:, at] = np.nan_to_num(logged.read(frame[::step])[:, 0])
        if (tried := least_squares(sample)[1]) < variance:
            variance = tried
            names.append(feature.column.name)
        else:
            rows[:, at] = before
    return names if len(rows) / 2 * np.log(first / variance) > _LEAST_GAIN else []


def _has_long_tail(feature: Feature, frame: pl.DataFrame) -> bool:
    if feature.column.kind != "number":
        return False
    values = pl.Series(feature.column.numbers(frame[feature.name])).drop_nans()
    is_skewed = (values.skew() or 0.0) > _LEAST_SKEW
    return is_skewed and (values >= 0).all() and values.n_unique() >= _LEAST_VALUES
