"""Similarities that are marginal likelihoods of the covariates."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from partita.checks import number, part
from partita.errors import ModelError
from partita.parts.features import Features
from partita.parts.priors import NormalInverseGamma, NormalInverseWishart, as_matrix, as_vector
from partita.parts.similarities.base import (
    Covariates,
    Power,
    Similarity,
    Term,
    categorical_term,
    checked_power,
)
from partita.parts.similarities.strength import Budget
from partita.parts.similarities.wishart import wishart_terms

KAPPA, SHAPE, SCALE = 0.25, 2.0, 0.25
"""The default prior of a standardised covariate: a cluster is about half as wide as the data."""

_DOUBLE_DIPPER_SHARE = 0.6
"""The total power, per unit of a row's budget. A row alone is predicted from itself, which gains
about 1.1 per continuous covariate at power 1, and small clusters gain too."""


@dataclass(frozen=True)
class Auxiliary(Similarity):
    """The marginal likelihood of the cluster's covariates.

    Continuous covariates are independent normals under a `NormalInverseGamma` (one entry of
    `mean` and of a diagonal `cov` each), or jointly normal under a `NormalInverseWishart`.
    Categorical ones are Dirichlet–multinomial, with `concentration` for each level.
    With no `power`, each covariate gets one from its relevance to the response, unless a `prior`
    is given, in which case the power is 1.

    Parameters
    ----------
    prior : The prior of the continuous covariates in a cluster, in the data's units.
    power : One exponent for all covariates, or a dict of them by name.
    concentration : The Dirichlet's parameter for each level of a categorical.
    """

    prior: NormalInverseGamma | NormalInverseWishart | None = None
    power: Power = None
    concentration: float = 0.5

    is_robust = True
    _layers: ClassVar[list[tuple[int, float]]] = [(1, 1.0)]
    """How many times each row counts in a marginal likelihood, and the sign of its logarithm."""

    def __post_init__(self) -> None:
        part("prior", self.prior, NormalInverseGamma, NormalInverseWishart)
        self._set(power=checked_power(self.power))
        self._set(concentration=number("concentration", self.concentration, above=0))

    def terms(self, covariates: Covariates, powers: dict[str, float]) -> list[Term]:
        terms: list[Term] = []
        for copies, sign in self._layers:
            signed = {name: sign * power for name, power in powers.items()}
            if isinstance(self.prior, NormalInverseWishart):
                terms += wishart_terms(self.prior, covariates, signed, copies)
            else:
                terms += _normal_columns(self.prior, covariates, signed, copies)
            settings = {"concentration": self.concentration, "copies": copies}
            terms += categorical_term("dirichlet", settings, covariates, signed)
        return terms


@dataclass(frozen=True)
class DoubleDipper(Auxiliary):
    """`Auxiliary`, with the prior replaced by the posterior given the cluster's covariates.

    Parameters
    ----------
    prior, concentration : As for `Auxiliary`.
    power : As for `Auxiliary`, but powers that the model chooses are scaled to a total under 1.
    """

    _layers: ClassVar[list[tuple[int, float]]] = [(2, 1.0), (1, -1.0)]

    def tempered(self, powers: dict[str, float], subjects: int) -> dict[str, float]:
        total, most = sum(powers.values()), _DOUBLE_DIPPER_SHARE * Budget(subjects).most_row_cost
        if not self.leaves_powers_open or total <= most + 1e-9:
            return powers
        return {name: power * most / total for name, power in powers.items()}

    def terms(self, covariates: Covariates, powers: dict[str, float]) -> list[Term]:
        return super().terms(covariates, self.tempered(powers, covariates.frame.height))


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
