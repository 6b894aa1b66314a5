"""The similarity of jointly normal covariates, and its default prior."""

import numpy as np

from partita.arrays import Floats
from partita.data.scales import without_wild
from partita.errors import ModelError
from partita.parts.features import Features
from partita.parts.priors import NormalInverseWishart, as_matrix, as_vector
from partita.parts.similarities.base import Covariates, Term

KAPPA = 0.25
_VARIANCE = 0.25
"""Of a standardised covariate in a cluster, which is about half as wide as the data."""
_FEW = 4
_FIRMNESS = 10.0
"""The degrees of freedom that each further column adds."""


def _default_law(prior: NormalInverseWishart, values: Floats) -> tuple[float, Floats]:
    """The degrees of freedom and the scale matrix, for these standardised covariates.

    Half as wide in each of fifty columns is room for one row. So beyond a few columns, a prior
    that is left wholly open keeps a cluster's share of the volume. It also grows firm about the
    table's own correlations, or a large cluster would pay for more than its rows can repay.
    """
    rows, size = values.shape
    if size <= _FEW or prior != NormalInverseWishart():
        df = prior.df or size + 3.0
        return df, np.eye(size) * _VARIANCE * (df - size + 1) / 2
    df, values = size + 3.0 + _FIRMNESS * (size - _FEW), np.nan_to_num(without_wild(values))
    covariance = (values.T @ values + size * np.eye(size)) / (rows + size)
    trust = 1 - (_FEW / size) ** 2
    covariance = trust * covariance + (1 - trust) * np.eye(size)
    return df, covariance * _VARIANCE ** (_FEW / size) * (df - size - 1)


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
    df, scale = _default_law(prior, continuous.read(covariates.frame))
    if df <= size - 1:
        raise ModelError(
            f"df must be above {size - 1} for {size} continuous covariates, not {df:g}"
        )
    mean = np.zeros(size)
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
