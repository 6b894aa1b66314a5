"""Similarities that penalise how far a cluster's covariates spread."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from partita.arrays import Floats
from partita.checks import flag, number
from partita.parts.features import Feature, Features
from partita.parts.similarities.base import (
    Covariates,
    Power,
    Similarity,
    Term,
    categorical_term,
    checked_power,
)
from partita.parts.similarities.strength import Budget

_VARIANCE_COST, _GOWER_COST = 0.2, 0.3
"""What a cluster as wide as the data takes from log g, per subject in the data. A mean spread moves
by 1 / size when a row joins, so alpha must grow with n to steer at all. More than this merges
groups that differ. Differences tell near from far less sharply than their squares do."""


@dataclass(frozen=True)
class Variance(Similarity):
    """exp(-alpha Σ over covariates of the cluster's variance, or entropy for a categorical).

    The variance divides by the count, and is of the column over its standard deviation.

    Parameters
    ----------
    alpha : The strength. By default it is set from the covariates and the number of subjects.
    power : One exponent for all covariates, or a dict of them by name.
    """

    alpha: float | None = None
    power: Power = 1.0

    def __post_init__(self) -> None:
        self._set(alpha=_checked_alpha(self.alpha), power=checked_power(self.power))

    def terms(self, covariates: Covariates, powers: dict[str, float]) -> list[Term]:
        features = _varying(covariates, powers)
        spread = len(features) + sum(entr(shares).sum() for shares in _shares(covariates, powers))
        alpha = self.alpha or float(_VARIANCE_COST * covariates.frame.height / (spread or 1))
        weights = {name: alpha * power for name, power in powers.items()}
        return _terms(("variance", "entropy"), features, covariates, weights)

    def strengths(self, terms: list[Term], powers: dict[str, float]) -> dict[str, float]:
        return {"alpha": _weight_per_power(terms[0], powers)} if terms else {}


@dataclass(frozen=True)
class Gower(Similarity):
    """exp(-alpha Σ over pairs of the Gower dissimilarity). A sweep can cost O(n²).

    The dissimilarity is the mean over covariates of |difference| / range, or of a mismatch.

    Parameters
    ----------
    alpha : The strength. By default it is set from the covariates and the number of subjects.
    power : One exponent for all covariates, or a dict of them by name.
    average : Whether to take the mean over pairs in place of their sum. By default it is the sum
        with an `alpha` and the mean without, since a sum that is strong enough to steer also
        splits clusters.
    """

    alpha: float | None = None
    power: Power = 1.0
    average: bool | None = None

    def __post_init__(self) -> None:
        self._set(alpha=_checked_alpha(self.alpha), power=checked_power(self.power))
        if self.average is not None:
            flag("average", self.average)

    @property
    def _takes_mean(self) -> bool:
        return self.alpha is None if self.average is None else self.average

    def terms(self, covariates: Covariates, powers: dict[str, float]) -> list[Term]:
        features = _varying(covariates, powers)
        values = Features(tuple(features)).read(covariates.frame)
        ranges = np.nanmax(values, axis=0) - np.nanmin(values, axis=0)
        features = [
            dataclasses.replace(f, scale=f.scale * float(r))
            for f, r in zip(features, ranges, strict=True)
        ]
        alpha = self.alpha or self._calibrated(values / ranges, covariates, powers)
        weights = {name: alpha / len(powers) * power for name, power in powers.items()}
        rules = (
            ("mean_difference", "mean_mismatch")
            if self._takes_mean
            else ("differences", "mismatches")
        )
        return _terms(rules, features, covariates, weights)

    def strengths(self, terms: list[Term], powers: dict[str, float]) -> dict[str, float]:
        if not terms:
            return {}
        alpha = len(powers) * _weight_per_power(terms[0], powers)
        return {"alpha": alpha, "average": True} if self._takes_mean else {"alpha": alpha}

    def _calibrated(
        self, scaled: Floats, covariates: Covariates, powers: dict[str, float]
    ) -> float:
        differences = [_mean_difference(column) for column in scaled.T]
        differences += [1 - float(shares @ shares) for shares in _shares(covariates, powers)]
        dissimilarity = float(sum(differences)) / len(powers)
        if self._takes_mean or not dissimilarity:
            return _GOWER_COST * len(scaled) / (dissimilarity or 1)

        def cost(alpha: float, size: float) -> float:
            return alpha * dissimilarity * size * (size - 1) / 2

        budget = Budget(len(scaled))
        return min(budget.keeping_rows(cost), budget.keeping_clusters(cost))


def _checked_alpha(alpha: float | None) -> float | None:
    return None if alpha is None else number("alpha", alpha, above=0)


def _weight_per_power(term: Term, powers: dict[str, float]) -> float:
    """The factor by which a term of `_terms` multiplied each covariate's power."""
    settings, features = term
    if "spread" in settings:
        weight = settings["spread"]["powers"][0]
    else:
        weight = settings["categories"]["columns"][0]["power"]
    return float(weight / powers[features.features[0].column.name])


def _mean_difference(values: Floats) -> float:
    """The mean of |a - b| over pairs of the values that are present."""
    seen = np.sort(values[~np.isnan(values)])
    return float(2 * seen @ (2 * np.arange(len(seen)) + 1 - len(seen)) / len(seen) ** 2)


def _shares(covariates: Covariates, powers: dict[str, float]) -> list[Floats]:
    """The shares of the levels, for each categorical covariate that has any power and values."""
    used = (column for column in covariates.categorical if powers[column.name])
    codes = (column.codes(covariates.frame[column.name]) for column in used)
    counts = (np.bincount(column[~np.isnan(column)].astype(np.intp)) for column in codes)
    return [count / count.sum() for count in counts if count.any()]


def _varying(covariates: Covariates, weights: dict[str, float]) -> list[Feature]:
    return [f for f in covariates.continuous.features if weights[f.name] and not f.constant]


def _terms(
    rules: tuple[str, str],
    features: list[Feature],
    covariates: Covariates,
    weights: dict[str, float],
) -> list[Term]:
    spread = {"rule": rules[0], "powers": [weights[f.name] for f in features]}
    terms: list[Term] = [({"spread": spread}, Features(tuple(features)))] if features else []
    return terms + categorical_term("categories", {"rule": rules[1]}, covariates, weights)
