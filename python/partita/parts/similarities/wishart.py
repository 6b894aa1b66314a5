"""The similarity of jointly normal covariates, and its default prior."""

from __future__ import annotations

import numpy as np

from partita.errors import ModelError
from partita.parts.features import Features
from partita.parts.priors import NormalInverseWishart, as_matrix, as_vector
from partita.parts.similarities.base import Covariates, Term

KAPPA, SHAPE, SCALE = 0.25, 2.0, 0.25
"""The default prior of a standardised covariate: a cluster is about half as wide as the data."""


def wishart_terms(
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
