"""The compactness similarity as a term of the core, with its default λ."""

from __future__ import annotations

import dataclasses
import math

import numpy as np
import polars as pl

from partita.arrays import Floats
from partita.errors import DataError
from partita.mixture.features import Feature, Features
from partita.mixture.similarity_terms import Covariates, Term
from partita.parts.similarities import Compactness

PULL = {"exp": 1.8, "poly": 1.8, "tlogt": 0.6, "tlog1p": 0.6}
"""What a typical row's joining a typical cluster takes from log g. The decays that steepen with
size get less, since they also pull large clusters apart."""


def compactness_terms(similarity: Compactness, covariates: Covariates) -> list[Term]:
    continuous = Features(tuple(f for f in covariates.continuous.features if not f.constant))
    flags = [
        Feature(column, level, centre=0.5, scale=0.5)
        for column in covariates.categorical
        for level in ([1] if len(column.levels or ()) == 2 else range(len(column.levels or ())))
        if similarity.binary_weight
    ]
    features = Features((*continuous.features, *flags))
    if not features or not similarity.power:
        return []
    values, size = features.read(covariates.frame), len(continuous)
    if similarity.decay == "tlogt":
        _require_distinct(values)
    if similarity.distance == "mahalanobis" and size:
        features = dataclasses.replace(
            features, covariance=continuous.with_covariance(values[:, :size]).covariance
        )
        features.whiten(values)
    settings = {
        "decay": similarity.decay,
        "lam": similarity.lam or _calibrated(similarity, values[:, :size], values[:, size:]),
        "alpha": similarity.alpha,
        "power": similarity.power,
        "continuous": size,
        "binary": len(flags),
        "binary_weight": similarity.binary_weight,
        "squared": similarity.squared,
    }
    return [({"compactness": settings}, features)]


def _calibrated(similarity: Compactness, points: Floats, flags: Floats) -> float:
    """The λ at which the slope of log g, at a typical cluster, gives the decay's pull."""
    squares = np.nansum(points**2, axis=1)
    minorities = np.minimum((flags > 0).sum(axis=0), (flags < 0).sum(axis=0)).sum()
    total = (
        squares if similarity.squared else np.sqrt(squares)
    ).sum() + similarity.binary_weight * minorities
    if not total:
        return 1.0
    # A random row adds total / n to a large random subset. A typical cluster has a third of the
    # rows, each half as far from its centroid.
    slope, typical = PULL[similarity.decay] * len(points) / total, total / 6
    alpha = similarity.alpha
    if similarity.decay == "exp" and alpha < 1:
        # It pulls hardest on small clusters. Set by a large one, it would leave every row alone.
        of_ten_rows = 5 * total / len(points)
        return float((slope * of_ten_rows) ** (1 / alpha) / of_ten_rows)
    if similarity.decay == "exp":
        gentler = slope / alpha**2  # Above 1, it is a decay that steepens.
        return float((gentler * typical / alpha) ** (1 / alpha) / typical)
    if similarity.decay == "poly":
        return float(slope / alpha)  # Its slope fades with size whatever λ is, so this is at 0.
    t = np.geomspace(1 / math.e, 1e9, 2000)
    steepness = np.log(t) + 1 if similarity.decay == "tlogt" else np.log1p(t) + t / (1 + t)
    return float(np.interp(slope * typical, t * steepness, t) / typical)


def _require_distinct(values: Floats) -> None:
    advice = 'decay="tlogt" is infinite for a cluster with no spread; use decay="tlog1p"'
    if (missing := np.isnan(values).any(axis=1)).any():
        raise DataError(f"row {missing.argmax()} has a missing covariate, and {advice}")
    if (repeated := pl.DataFrame(values + 0.0, orient="row").is_duplicated()).any():
        first, second = np.flatnonzero((values == values[repeated.arg_max()]).all(axis=1))[:2]
        raise DataError(f"rows {first} and {second} have identical covariates, and {advice}")
