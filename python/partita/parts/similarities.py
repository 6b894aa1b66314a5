"""Similarities: what the prior on partitions makes of each cluster's covariates."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from partita.checks import choice, column_name, flag, number, part
from partita.errors import ModelError
from partita.parts.priors import NormalInverseGamma, NormalInverseWishart
from partita.parts.spec import Spec

Power: TypeAlias = float | Mapping[str, float] | tuple[tuple[str, float], ...] | None
"""One power for all covariates, one for each by name (1 if not named), or the default."""


class Similarity(Spec):
    """The base of every similarity."""


@dataclass(frozen=True)
class NoSimilarity(Similarity):
    """g ≡ 1: covariates do not steer the partition."""


@dataclass(frozen=True)
class Auxiliary(Similarity):
    """The marginal likelihood of the cluster's covariates.

    Continuous covariates are independent normals under a `NormalInverseGamma` (one entry of
    `mean` and of a diagonal `cov` each), or jointly normal under a `NormalInverseWishart`.
    Categorical ones are Dirichlet–multinomial, with `concentration` for each level.
    With no `power`, each covariate gets one from its relevance to the response, unless a `prior`
    is given, in which case the power is 1.
    """

    prior: NormalInverseGamma | NormalInverseWishart | None = None
    power: Power = None
    concentration: float = 0.5

    def __post_init__(self) -> None:
        part("prior", self.prior, NormalInverseGamma, NormalInverseWishart)
        self._set(power=_power(self.power))
        self._set(concentration=number("concentration", self.concentration, above=0))


@dataclass(frozen=True)
class DoubleDipper(Auxiliary):
    """`Auxiliary`, with the prior replaced by the posterior given the cluster's covariates."""


@dataclass(frozen=True)
class Variance(Similarity):
    """exp(-alpha Σ over covariates of the cluster's variance, or entropy for a categorical).

    The variance divides by the count, and is of the column over its standard deviation.
    """

    alpha: float = 1.0
    power: Power = 1.0

    def __post_init__(self) -> None:
        self._set(alpha=number("alpha", self.alpha, above=0), power=_power(self.power))


@dataclass(frozen=True)
class Gower(Similarity):
    """exp(-alpha Σ over pairs of the Gower dissimilarity). A sweep can cost O(n²).

    The dissimilarity is the mean over covariates of |difference| / range, or of a mismatch.
    `average` takes the mean over pairs in place of their sum.
    """

    alpha: float = 1.0
    power: Power = 1.0
    average: bool = False

    def __post_init__(self) -> None:
        self._set(alpha=number("alpha", self.alpha, above=0), power=_power(self.power))
        flag("average", self.average)


@dataclass(frozen=True)
class Compactness(Similarity):
    """A decreasing function of lam × the sum of distances to the cluster's centroid."""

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


def _power(value: Power) -> Power:
    if value is None:
        return None
    if not isinstance(value, Mapping | list | tuple):
        return number("power", value, least=0)
    try:
        by_name = dict(value)
    except (TypeError, ValueError):
        raise ModelError(f"power must be a number or a dict by covariate, not {value!r}") from None
    return tuple(
        (column_name("each key of power", name), number(f"power[{name!r}]", power, least=0))
        for name, power in by_name.items()
    )
