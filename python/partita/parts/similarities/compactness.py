"""The compactness similarity as a term of the core, with its default λ."""

import dataclasses
import math
from collections.abc import Callable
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
from partita.parts.similarities.strength import Budget

_SQUARED_SHARE = 0.4
"""Of a row's budget. Under squared distances, a cloud along a line divides from a cost of 1/2."""
_STEEPENING_SHARE = 0.6
"""Of a row's budget, for decays that also gain from halving clusters."""
_BINARY_SHARE = 0.15
"""What binary columns may add to a row's budget, when continuous ones have spent it."""
_ALONG_A_LINE = 1.4
"""A Gaussian cloud divides once lam × its widest deviation passes √(2/π), or 1.1 / 1.4."""
_T_PER_ROW = 100.0
"""Far above 1, where t log t is nearly straight, and pairs are clear of the pole of "tlogt"."""


@dataclass(frozen=True)
class Compactness(Similarity):
    """A decreasing function of lam × the sum of distances to the cluster's centroid.

    Parameters
    ----------
    decay : The function: "exp", "tlogt", "tlog1p" or "poly".
    lam : The strength. By default it is set from the covariates and the number of subjects.
    alpha : The exponent of "exp" and "poly".
    distance : "euclidean" on standardised columns, or "mahalanobis".
    squared : Whether distances are squared.
    binary_weight : What a member in the minority of a binary column adds to the sum. It is 1 by
        default, but with no `lam` it is lowered for many subjects or many such columns.
    power : An exponent on the whole similarity. It is 1 by default, but with no `lam` it carries
        the strength of every decay other than "exp".
    """

    decay: Literal["exp", "tlogt", "tlog1p", "poly"] = "exp"
    lam: float | None = None
    alpha: float = 1.0
    distance: Literal["euclidean", "mahalanobis"] = "euclidean"
    squared: bool = False
    binary_weight: float | None = None
    power: float | None = None

    def __post_init__(self) -> None:
        choice("decay", self.decay, ["exp", "tlogt", "tlog1p", "poly"])
        choice("distance", self.distance, ["euclidean", "mahalanobis"])
        flag("squared", self.squared)
        self._set(alpha=number("alpha", self.alpha, above=0))
        if self.lam is not None:
            self._set(lam=number("lam", self.lam, above=0))
        if self.power is not None:
            self._set(power=number("power", self.power, least=0))
        if self.binary_weight is not None:
            self._set(binary_weight=number("binary_weight", self.binary_weight, least=0))

    @property
    def leaves_powers_open(self) -> bool:
        return False

    @property
    def leaves_covariates_open(self) -> bool:
        return self.lam is None and self.power is None and self.decay != "tlogt"

    def terms(self, covariates: Covariates, powers: dict[str, float]) -> list[Term]:
        continuous = Features(
            tuple(f for f in covariates.continuous.features if powers[f.name] and not f.constant)
        )
        flags = [
            Feature(column, level, centre=0.5, scale=0.5)
            for column in covariates.categorical
            for level in ([1] if len(column.levels or ()) == 2 else range(len(column.levels or ())))
            if self.binary_weight != 0 and powers[column.name]
        ]
        features = Features((*continuous.features, *flags))
        if not features or self.power == 0:
            return []
        values, size = features.read(covariates.frame), len(continuous)
        if self.decay == "tlogt":
            _require_distinct(values, features)
        if self.distance == "mahalanobis" and size:
            features = dataclasses.replace(
                features, covariance=continuous.with_covariance(values[:, :size]).covariance
            )
            features.whiten(values)
        weight = 1.0 if self.binary_weight is None else self.binary_weight
        strengths = {"lam": self.lam, "power": self.power or 1.0, "binary_weight": weight}
        if self.lam is None:
            strengths |= self._calibrated(values[:, :size], values[:, size:], weight)
        if self.leaves_covariates_open:
            strengths["power"] = max(powers.values()) * (strengths["power"] or 1.0)
        settings = {
            "decay": self.decay,
            "alpha": self.alpha,
            **strengths,
            "continuous": size,
            "binary": len(flags),
            "squared": self.squared,
        }
        return [({"compactness": settings}, features)]

    def strengths(self, terms: list[Term], powers: dict[str, float]) -> dict[str, float]:
        return {
            name: term["compactness"][name]
            for term, _ in terms
            for name in ("lam", "power", "binary_weight")
            if name == "lam" or (getattr(self, name) is None and term["compactness"][name] != 1)
        }

    def _calibrated(self, points: Floats, flags: Floats, weight: float) -> dict[str, float]:
        distance = _typical_distance(points, squared=self.squared)
        minorities = np.minimum((flags > 0).sum(axis=0), (flags < 0).sum(axis=0))
        minority = float(minorities.sum()) / len(flags)
        whole = distance + weight * minority
        if not whole:
            return {"lam": 1.0}
        # A binary weight that is left open is fitted to a budget of its own, at the end.
        is_weight_open = self.binary_weight is None and minority > 0
        per_row = distance if distance and is_weight_open else whole
        steepens = self.decay in ("tlogt", "tlog1p") or (self.decay == "exp" and self.alpha > 1)
        budget, share = Budget(len(points)), _STEEPENING_SHARE if steepens else 1.0
        if self.squared and distance:
            share *= _SQUARED_SHARE

        def strongest(cost: Callable[[float, float], float]) -> float:
            """`cost` takes the strength and a sum of distances."""
            rows = budget.keeping_rows(lambda s, size: cost(s, size * per_row), share)
            if not steepens:
                return rows
            return min(rows, budget.keeping_clusters(lambda s, size: cost(s, size * whole)))

        if self.power is None and self.decay != "exp":
            # At power 1, no lam both steers and leaves clusters whole. So lam picks a stretch of
            # the decay that is nearly straight, and the power sets the strength.
            lam = (_T_PER_ROW if steepens else 1 / len(points)) / whole
            power = strongest(lambda s, total: s * self._cost(lam * total))
        elif self.decay == "poly":  # By its slope at 0, which is its steepest.
            lam, power = share * budget.most_row_cost / (self.alpha * per_row), 1.0
        else:
            lam, power = strongest(lambda s, total: self._cost(s * total)), 1.0
        if is_weight_open:
            slope = budget.row_cost(lambda s, m: s * self._cost(lam * whole * m), power) / whole
            limit = budget.mismatch_cost(minority, _BINARY_SHARE if distance else 1.0)
            weight = limit / max(slope, limit)
        return {"lam": lam, "power": self.power or power, "binary_weight": weight}

    def _cost(self, t: float) -> float:
        """-log g at power 1, leaving out the pole of "tlogt" at 0."""
        if self.decay == "exp":
            return math.pow(t, self.alpha)
        if self.decay == "tlogt":
            return t * math.log(t)
        return (t if self.decay == "tlog1p" else self.alpha) * math.log1p(t)


def _typical_distance(points: Floats, *, squared: bool) -> float:
    """From a row to the centre, by the root mean square. A long, thin cloud counts as wider."""
    points = np.nan_to_num(points)
    variances = np.linalg.eigvalsh(points.T @ points / len(points))
    if squared:
        return float(variances.sum())
    return math.sqrt(max(variances.sum(), _ALONG_A_LINE**2 * variances.max(initial=0)))


def _require_distinct(values: Floats, features: Features) -> None:
    advice = 'decay="tlogt" is infinite for a cluster with no spread; use decay="tlog1p"'
    for row, column in np.argwhere(np.isnan(values))[:1]:
        name = features.features[column].column.name
        raise DataError(f"row {row} has a missing covariate, {name!r}, and {advice}")
    if (repeated := pl.DataFrame(values + 0.0, orient="row").is_duplicated()).any():
        first, second = np.flatnonzero((values == values[repeated.arg_max()]).all(axis=1))[:2]
        raise DataError(f"rows {first} and {second} have identical covariates, and {advice}")
