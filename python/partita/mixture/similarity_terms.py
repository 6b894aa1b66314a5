"""A similarity as the core's terms, each with the features that it reads."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from partita.data.columns import Column
from partita.errors import ModelError
from partita.mixture.features import Feature, Features
from partita.parts.priors import NormalInverseGamma, NormalInverseWishart, as_matrix, as_vector
from partita.parts.similarities import Auxiliary, DoubleDipper, Gower, Similarity, Variance

Term: TypeAlias = tuple[dict[str, Any], Features]

KAPPA, SHAPE, SCALE = 0.25, 2.0, 0.25
"""The default prior of a standardised covariate: a cluster is about half as wide as the data."""


@dataclass(frozen=True)
class Covariates:
    """The subjects' covariates, continuous and categorical apart."""

    frame: pl.DataFrame
    continuous: Features
    categorical: tuple[Column, ...]

    @classmethod
    def learn(
        cls, columns: list[Column], frame: pl.DataFrame, similarity: Similarity
    ) -> Covariates:
        # The other similarities are defined by the plain standard deviation.
        tame = isinstance(similarity, Auxiliary)
        continuous = (Feature.standardised(c, frame, tame=tame) for c in columns if not c.levels)
        return cls(
            frame, Features(tuple(continuous)), tuple(column for column in columns if column.levels)
        )

    @property
    def names(self) -> list[str]:
        return self.continuous.names + [column.name for column in self.categorical]


def auxiliary_terms(
    similarity: Auxiliary, covariates: Covariates, powers: dict[str, float]
) -> list[Term]:
    # The double dipper is the marginal likelihood of each row twice, over that of each row once.
    layers = [(2, 1.0), (1, -1.0)] if isinstance(similarity, DoubleDipper) else [(1, 1.0)]
    terms: list[Term] = []
    for copies, sign in layers:
        signed = {name: sign * power for name, power in powers.items()}
        if isinstance(similarity.prior, NormalInverseWishart):
            terms += _wishart(similarity.prior, covariates, signed, copies)
        else:
            terms += _normal_columns(similarity.prior, covariates, signed, copies)
        settings = {"concentration": similarity.concentration, "copies": copies}
        terms += _categorical("dirichlet", settings, covariates, signed)
    return terms


def spread_terms(
    similarity: Variance | Gower, covariates: Covariates, powers: dict[str, float]
) -> list[Term]:
    is_gower = isinstance(similarity, Gower)
    rules = ("variance", "entropy")
    if isinstance(similarity, Gower):
        rules = (
            ("mean_difference", "mean_mismatch")
            if similarity.average
            else ("differences", "mismatches")
        )
    weight = similarity.alpha / len(powers) if is_gower else similarity.alpha
    powers = {name: weight * power for name, power in powers.items()}
    features = [f for f in covariates.continuous.features if powers[f.name] and not f.constant]
    if is_gower:
        values = Features(tuple(features)).read(covariates.frame)
        ranges = np.nanmax(values, axis=0) - np.nanmin(values, axis=0)
        features = [
            dataclasses.replace(f, scale=f.scale * float(r))
            for f, r in zip(features, ranges, strict=True)
        ]
    spread = {
        "rule": rules[0],
        "powers": [powers[f.name] for f in features],
    }
    terms: list[Term] = [({"spread": spread}, Features(tuple(features)))] if features else []
    return terms + _categorical("categories", {"rule": rules[1]}, covariates, powers)


def _categorical(
    kind: str, settings: dict[str, Any], covariates: Covariates, powers: dict[str, float]
) -> list[Term]:
    used = [column for column in covariates.categorical if powers[column.name]]
    columns = [{"levels": len(c.levels or ()), "power": powers[c.name]} for c in used]
    features = Features(tuple(Feature(column, "code") for column in used))
    return [({kind: {**settings, "columns": columns}}, features)] if used else []


def _normal_columns(
    given: NormalInverseGamma | None, covariates: Covariates, powers: dict[str, float], copies: int
) -> list[Term]:
    prior, continuous = given or NormalInverseGamma(), covariates.continuous
    names, scales, shape = continuous.names, continuous.scales, prior.a or SHAPE
    means, kappas = np.zeros(len(names)), np.full(len(names), KAPPA)
    if prior.mean is not None:
        means = (as_vector("mean", prior.mean, names) - continuous.centres) / scales
    if prior.cov is not None:
        cov = as_matrix("cov", prior.cov, names)
        if np.count_nonzero(cov) > len(names):
            raise ModelError(
                "cov must be diagonal here; for correlated covariates, use NormalInverseWishart"
            )
        kappas = 1 / np.diag(cov)
    used = []
    for feature, mean, kappa in zip(continuous.features, means, kappas, strict=True):
        # A constant column has no scale from which to take a default prior.
        if powers[feature.name] and (prior.b or not feature.constant):
            scale = SCALE * shape / SHAPE if prior.b is None else prior.b / feature.scale**2
            complete = not covariates.frame[feature.name].has_nulls()
            used.append(
                (
                    {
                        "power": powers[feature.name],
                        "complete": complete,
                        "kappa": kappa,
                        "mean": mean,
                        "scale": scale,
                    },
                    feature,
                )
            )
    used.sort(
        key=lambda pair: tuple(pair[0].values())[:3]
    )  # The core is faster on like neighbours.
    settings = {"columns": [column for column, _ in used], "shape": shape, "copies": copies}
    return [({"normal_columns": settings}, Features(tuple(f for _, f in used)))] if used else []


def _wishart(
    prior: NormalInverseWishart, covariates: Covariates, powers: dict[str, float], copies: int
) -> list[Term]:
    continuous = covariates.continuous
    if prior.scale is None and prior.mean is None:
        continuous = Features(tuple(f for f in continuous.features if not f.constant))
    names, scales, size = continuous.names, continuous.scales, len(continuous)
    distinct = {powers[name] for name in names}
    if len(distinct) > 1:
        raise ModelError("under a NormalInverseWishart, all continuous covariates need one power")
    if not any(distinct):
        return []
    df = prior.df or size + 2 * SHAPE - 1
    if df <= size - 1:
        raise ModelError(
            f"df must be above {size - 1} for {size} continuous covariates, not {df:g}"
        )
    mean, scale = np.zeros(size), np.eye(size) * SCALE * (df - size + 1) / SHAPE
    if prior.mean is not None:
        mean = (as_vector("mean", prior.mean, names) - continuous.centres) / scales
    if prior.scale is not None:
        scale = as_matrix("scale", prior.scale, names) / np.outer(scales, scales)
    settings = {
        "mean": mean.tolist(),
        "kappa": prior.kappa or KAPPA,
        "df": df,
        "scale": scale.ravel().tolist(),
    }
    return [({"wishart": {**settings, "power": distinct.pop(), "copies": copies}}, continuous)]
