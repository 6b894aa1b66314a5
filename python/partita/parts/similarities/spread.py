"""Similarities that penalise how far a cluster's covariates spread."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np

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


@dataclass(frozen=True)
class Variance(Similarity):
    """exp(-alpha Σ over covariates of the cluster's variance, or entropy for a categorical).

    The variance divides by the count, and is of the column over its standard deviation.

    Parameters
    ----------
    alpha : The strength.
    power : One exponent for all covariates, or a dict of them by name.
    """

    alpha: float = 1.0
    power: Power = 1.0

    def __post_init__(self) -> None:
        self._set(alpha=number("alpha", self.alpha, above=0), power=checked_power(self.power))

    def terms(self, covariates: Covariates, powers: dict[str, float]) -> list[Term]:
        weights = {name: self.alpha * power for name, power in powers.items()}
        return _terms(("variance", "entropy"), _varying(covariates, weights), covariates, weights)


@dataclass(frozen=True)
class Gower(Similarity):
    """exp(-alpha Σ over pairs of the Gower dissimilarity). A sweep can cost O(n²).

    The dissimilarity is the mean over covariates of |difference| / range, or of a mismatch.

    Parameters
    ----------
    alpha : The strength.
    power : One exponent for all covariates, or a dict of them by name.
    average : Whether to take the mean over pairs in place of their sum.
    """

    alpha: float = 1.0
    power: Power = 1.0
    average: bool = False

    def __post_init__(self) -> None:
        self._set(alpha=number("alpha", self.alpha, above=0), power=checked_power(self.power))
        flag("average", self.average)

    def terms(self, covariates: Covariates, powers: dict[str, float]) -> list[Term]:
        weights = {name: self.alpha / len(powers) * power for name, power in powers.items()}
        features = _varying(covariates, weights)
        values = Features(tuple(features)).read(covariates.frame)
        ranges = np.nanmax(values, axis=0) - np.nanmin(values, axis=0)
        features = [
            dataclasses.replace(f, scale=f.scale * float(r))
            for f, r in zip(features, ranges, strict=True)
        ]
        rules = (
            ("mean_difference", "mean_mismatch") if self.average else ("differences", "mismatches")
        )
        return _terms(rules, features, covariates, weights)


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
