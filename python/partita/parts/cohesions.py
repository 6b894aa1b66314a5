"""Cohesions: what the prior on partitions makes of cluster sizes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from partita.checks import integer, number
from partita.parts.priors import Beta, Gamma
from partita.parts.spec import Spec


class Cohesion(Spec, ABC):
    """The base of `NGG`, `DP`, `PitmanYor`, `FiniteMixture` and `Uniform`."""

    @abstractmethod
    def settings(self) -> object:
        """The core's settings."""


@dataclass(frozen=True)
class NGG(Cohesion):
    """The normalised generalised gamma process.

    Parameters
    ----------
    kappa : The mass, or a `Gamma` hyperprior. More gives more clusters.
    sigma : The discount, from 0 to below 1, or a `Beta` hyperprior. More gives more small ones.
    """

    kappa: float | Gamma = 1.0
    sigma: float | Beta = 0.1

    def __post_init__(self) -> None:
        self._set(kappa=mass("kappa", self.kappa), sigma=_discount("sigma", self.sigma))

    def settings(self) -> object:
        return {"ngg": _mass_and_discount(self.kappa, self.sigma)}


@dataclass(frozen=True)
class DP(Cohesion):
    """The Dirichlet process.

    Parameters
    ----------
    alpha : The mass, or a `Gamma` hyperprior.
    """

    alpha: float | Gamma = 1.0

    def __post_init__(self) -> None:
        self._set(alpha=mass("alpha", self.alpha))

    def settings(self) -> object:
        return {"pitman_yor": _mass_and_discount(self.alpha, 0.0)}


@dataclass(frozen=True)
class PitmanYor(Cohesion):
    """The Pitman–Yor process.

    Parameters
    ----------
    alpha : The mass, or a `Gamma` hyperprior. With both fixed, it may be as low as -discount.
    discount : From 0 to below 1, or a `Beta` hyperprior.
    """

    alpha: float | Gamma = 1.0
    discount: float | Beta = 0.1

    def __post_init__(self) -> None:
        discount = _discount("discount", self.discount)
        floor = 0.0 if isinstance(discount, Beta) else 0.0 - discount
        self._set(alpha=mass("alpha", self.alpha, floor), discount=discount)

    def settings(self) -> object:
        return {"pitman_yor": _mass_and_discount(self.alpha, self.discount)}


@dataclass(frozen=True)
class FiniteMixture(Cohesion):
    """A mixture of finitely many components.

    Parameters
    ----------
    rate : There are 1 + Poisson(rate) components.
    gamma : Their weights are Dirichlet(gamma, ..., gamma).
    components : Fixes their number instead.
    """

    rate: float = 3.0
    gamma: float = 1.0
    components: int | None = None

    def __post_init__(self) -> None:
        self._set(rate=number("rate", self.rate, above=0, below=1e5))
        self._set(gamma=number("gamma", self.gamma, above=0))
        if self.components is not None:
            self._set(components=integer("components", self.components, least=1, most=10**6))

    def settings(self) -> object:
        return {"finite": vars(self)}


@dataclass(frozen=True)
class Uniform(Cohesion):
    """Every partition is equally likely. That expects about n / log n clusters, so is slow."""

    def settings(self) -> object:
        return "uniform"


def mass(argument: str, value: float | Gamma, floor: float = 0.0) -> float | Gamma:
    """A checked mass parameter, or its hyperprior."""
    return value if isinstance(value, Gamma) else number(argument, value, above=floor)


def _discount(argument: str, value: float | Beta) -> float | Beta:
    return value if isinstance(value, Beta) else number(argument, value, least=0, below=1)


def _mass_and_discount(mass: float | Gamma, discount: float | Beta) -> dict[str, object]:
    values = {"mass": mass, "discount": discount}
    return {name: v if isinstance(v, float) else vars(v) for name, v in values.items()}
