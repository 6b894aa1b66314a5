"""Cohesions: what the prior on partitions makes of cluster sizes."""

from __future__ import annotations

from dataclasses import dataclass

from partita.checks import integer, number
from partita.parts.priors import Beta, Gamma
from partita.parts.spec import Spec


class Cohesion(Spec):
    """The base of `NGG`, `DP`, `PitmanYor`, `FiniteMixture` and `Uniform`."""


@dataclass(frozen=True)
class NGG(Cohesion):
    """The normalised generalised gamma process, with mass kappa and discount sigma."""

    kappa: float | Gamma = 1.0
    sigma: float | Beta = 0.1

    def __post_init__(self) -> None:
        self._set(kappa=mass("kappa", self.kappa), sigma=_discount("sigma", self.sigma))


@dataclass(frozen=True)
class DP(Cohesion):
    """The Dirichlet process with mass alpha."""

    alpha: float | Gamma = 1.0

    def __post_init__(self) -> None:
        self._set(alpha=mass("alpha", self.alpha))


@dataclass(frozen=True)
class PitmanYor(Cohesion):
    """The Pitman–Yor process. With both numbers fixed, alpha may be as low as -discount."""

    alpha: float | Gamma = 1.0
    discount: float | Beta = 0.1

    def __post_init__(self) -> None:
        discount = _discount("discount", self.discount)
        floor = 0.0 if isinstance(discount, Beta) else 0.0 - discount
        self._set(alpha=mass("alpha", self.alpha, floor), discount=discount)


@dataclass(frozen=True)
class FiniteMixture(Cohesion):
    """A mixture of 1 + Poisson(rate) components with Dirichlet(gamma, ..., gamma) weights.

    `components` fixes their number instead.
    """

    rate: float = 3.0
    gamma: float = 1.0
    components: int | None = None

    def __post_init__(self) -> None:
        self._set(rate=number("rate", self.rate, above=0, below=1e5))
        self._set(gamma=number("gamma", self.gamma, above=0))
        if self.components is not None:
            self._set(components=integer("components", self.components, least=1, most=10**6))


@dataclass(frozen=True)
class Uniform(Cohesion):
    """Every partition is equally likely. That expects about n / log n clusters, so is slow."""


def mass(argument: str, value: float | Gamma, floor: float = 0.0) -> float | Gamma:
    """A checked mass parameter, or its hyperprior."""
    return value if isinstance(value, Gamma) else number(argument, value, above=floor)


def _discount(argument: str, value: float | Beta) -> float | Beta:
    return value if isinstance(value, Beta) else number(argument, value, least=0, below=1)
