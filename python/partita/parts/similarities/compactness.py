"""The compactness similarity as a term of the core, with its default λ."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from partita.arrays import Floats
from partita.checks import choice, flag, number
from partita.errors import DataError
from partita.parts.features import Feature, Features
from partita.parts.similarities.base import (
    Covariates,
    Similarity,
    Term,
)

PULL = {"exp": 1.8, "poly": 1.8, "tlogt": 0.6, "tlog1p": 0.6}
"""What a typical row's joining a typical cluster takes from log g. The decays that steepen with
size get less, since they also pull large clusters apart."""


@dataclass(frozen=True)
class Compactness(Similarity):
    """A decreasing function of lam × the sum of distances to the cluster's centroid.

    Parameters
    ----------
    decay : The function: "exp", "tlogt", "tlog1p" or "poly".
    lam : The strength. By default it is set from the covariates.
    alpha : The exponent of "exp" and "poly".
    distance : "euclidean" on standardised columns, or "mahalanobis".
    squared : Whether distances are squared.
    binary_weight : What a member in the minority of a binary column adds to the sum.
    power : An exponent on the whole similarity.
    """

    decay: Literal["exp", "tlogt", "tlog1p", "poly"] = "exp"
    lam: float | None = None
    alpha: float = 1.0
    distance: Literal["euclidean", "mahalanobis"] = "euclidean"
    squared: bool = False
    binary_weight: float = 1.0
    power: float = 1.0

    def __post_init__(self) -> None:
        choice("decay", self.decay, ["exp", "tlogt", "tlog1p", "poly"])
        choice("distance", self.distance, ["euclidean", "mahalanobis"])
        flag("squared", self.squared)
        self._set(
            lam=None if self.lam is None else number("lam", self.lam, above=0),
            alpha=number("alpha", self.alpha, above=0),
            binary_weight=number("binary_weight", self.binary_weight, least=0),
            power=number("power", self.power, least=0),
        )

    def terms(self, covariates: Covariates, powers: dict[str, float]) -> list[Term]:
        continuous = Features(tuple(f for f in covariates.continuous.features if not f.constant))
        flags = [
            Feature(column, level, centre=0.5, scale=0.5)
            for column in covariates.categorical
            for level in ([1] if len(column.levels or ()) == 2 else range(len(column.levels or ())))
            if self.binary_weight
        ]
        features = Features((*continuous.features, *flags))
        if not features or not self.power:
            return []
        values, size = features.read(covariates.frame), len(continuous)
        if self.decay == "tlogt":
            _require_distinct(values, features)
        if self.distance == "mahalanobis" and size:
            features = dataclasses.replace(
                features, covariance=continuous.with_covariance(values[:, :size]).covariance
            )
            features.whiten(values)
        settings = {
            "decay": self.decay,
            "lam": self.lam or _calibrated(self, values[:, :size], values[:, size:]),
            "alpha": self.alpha,
            "power": self.power,
            "continuous": size,
            "binary": len(flags),
            "binary_weight": self.binary_weight,
            "squared": self.squared,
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


def _require_distinct(values: Floats, features: Features) -> None:
    advice = 'decay="tlogt" is infinite for a cluster with no spread; use decay="tlog1p"'
    for row, column in np.argwhere(np.isnan(values))[:1]:
        name = features.features[column].column.name
        raise DataError(f"row {row} has a missing covariate, {name!r}, and {advice}")
    if (repeated := pl.DataFrame(values + 0.0, orient="row").is_duplicated()).any():
        first, second = np.flatnonzero((values == values[repeated.arg_max()]).all(axis=1))[:2]
        raise DataError(f"rows {first} and {second} have identical covariates, and {advice}")
