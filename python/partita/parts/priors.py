"""Priors for cluster parameters and hyperpriors for cohesions. All are in the data's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from partita.arrays import Floats
from partita.checks import number
from partita.errors import ModelError
from partita.parts.spec import Spec


@dataclass(frozen=True)
class Gamma(Spec):
    """A gamma hyperprior, with mean shape / rate.

    Parameters
    ----------
    shape, rate : Positive numbers.
    """

    shape: float
    rate: float

    def __post_init__(self) -> None:
        self._set(shape=number("shape", self.shape, above=0))
        self._set(rate=number("rate", self.rate, above=0))


@dataclass(frozen=True)
class Beta(Spec):
    """A beta hyperprior, with mean a / (a + b).

    Parameters
    ----------
    a, b : Positive numbers.
    """

    a: float
    b: float

    def __post_init__(self) -> None:
        self._set(a=number("a", self.a, above=0), b=number("b", self.b, above=0))


@dataclass(frozen=True)
class Normal(Spec):
    """β ~ N(mean, cov), intercept first. A value left out follows the data's scale.

    Parameters
    ----------
    mean : A vector, or one number for every coefficient.
    cov : A matrix, a vector for its diagonal, or one number for every coefficient.
    """

    mean: ArrayLike | None = None
    cov: ArrayLike | None = None

    def __post_init__(self) -> None:
        self._set(mean=_location("mean", self.mean), cov=_spread("cov", self.cov))


@dataclass(frozen=True)
class NormalInverseGamma(Spec):
    """β | s² ~ N(mean, s² cov) and s² ~ inverse gamma.

    Parameters
    ----------
    mean, cov : As for `Normal`.
    a, b : The inverse gamma's shape and scale.
    """

    mean: ArrayLike | None = None
    cov: ArrayLike | None = None
    a: float | None = None
    b: float | None = None

    def __post_init__(self) -> None:
        self._set(mean=_location("mean", self.mean), cov=_spread("cov", self.cov))
        self._set(a=_positive("a", self.a), b=_positive("b", self.b))


@dataclass(frozen=True)
class NormalInverseWishart(Spec):
    """Σ ~ inverse Wishart(df, scale) and μ | Σ ~ N(mean, Σ / kappa).

    Parameters
    ----------
    mean, scale : A vector and a matrix, given as `Normal`'s mean and cov are.
    kappa : The number of rows that the mean is worth.
    df : The degrees of freedom.
    """

    mean: ArrayLike | None = None
    kappa: float | None = None
    df: float | None = None
    scale: ArrayLike | None = None

    def __post_init__(self) -> None:
        self._set(mean=_location("mean", self.mean), scale=_spread("scale", self.scale))
        self._set(kappa=_positive("kappa", self.kappa), df=_positive("df", self.df))


def as_vector(argument: str, value: ArrayLike, names: list[str]) -> Floats:
    """A prior's location, with one entry for each of `names`."""
    array = np.asarray(value, dtype=np.float64)
    if array.ndim and len(array) != len(names):
        raise ModelError(
            f"the prior's {argument} has size {len(array)}, but needs size {len(names)}: "
            + ", ".join(names)
        )
    return array if array.ndim else np.full(len(names), array)


def as_matrix(argument: str, value: ArrayLike, names: list[str]) -> Floats:
    """A prior's spread, with one row and column for each of `names`."""
    array = as_vector(argument, value, names)
    return array if array.ndim == 2 else np.diag(array)


def _positive(argument: str, value: float | None) -> float | None:
    return None if value is None else number(argument, value, above=0)


def _finite(argument: str, value: ArrayLike, most_dimensions: int) -> Floats:
    kinds = "a number or a vector" if most_dimensions == 1 else "a number, a vector or a matrix"
    problem = ModelError(f"{argument} must be {kinds} of finite numbers, not {value!r}")
    try:
        array = np.asarray(value, dtype=np.float64)
    except TypeError, ValueError:
        raise problem from None
    if array.ndim > most_dimensions or not array.size or not np.isfinite(array).all():
        raise problem
    return array


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _location(argument: str, value: ArrayLike | None) -> Any:
    return None if value is None else _frozen(_finite(argument, value, 1).tolist())


def _spread(argument: str, value: ArrayLike | None) -> Any:
    if value is None:
        return None
    array = _finite(argument, value, 2)
    matrix = array if array.ndim == 2 else np.diag(np.atleast_1d(array))
    valid = matrix.shape[0] == matrix.shape[1] and (np.diag(matrix) > 0).all()
    if valid:
        root = np.sqrt(np.diag(matrix))
        correlation = matrix / np.outer(root, root)
        valid = np.allclose(correlation, correlation.T) and np.linalg.eigvalsh(correlation)[0] > 0
    if not valid:
        raise ModelError(f"{argument} must be symmetric and positive definite, not {value!r}")
    return _frozen(array.tolist())
