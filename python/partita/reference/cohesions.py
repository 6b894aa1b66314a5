"""The prior probability of a partition's cluster sizes."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.special import gammaln, logsumexp, roots_genlaguerre, roots_jacobi

from partita.arrays import Floats
from partita.parts.cohesions import DP, NGG, Cohesion, FiniteMixture, PitmanYor, Uniform
from partita.parts.priors import Beta, Gamma

_NODES = 24


def log_prior(cohesion: Cohesion, sizes: Sequence[int]) -> float:
    """The log probability of one partition, with u and any hyperpriors integrated out."""
    return _log_prior(cohesion, tuple(sorted(sizes)))


@cache
def _log_prior(cohesion: Cohesion, sizes: tuple[int, ...]) -> float:
    n = sum(sizes)
    if isinstance(cohesion, Uniform):
        return -float(np.log(_bell(n)))
    if isinstance(cohesion, FiniteMixture):
        rising = sum(gammaln(cohesion.gamma + m) - gammaln(cohesion.gamma) for m in sizes)
        return float(rising + _log_v(cohesion, n, len(sizes)))
    (mass, mass_weight), (discount, discount_weight) = map(_nodes, _parameters(cohesion))
    mass, discount = mass[:, None, None], discount[:, None]
    weight = mass_weight[:, None, None] * discount_weight[:, None]
    if not isinstance(cohesion, NGG):
        return float(logsumexp(_pitman_yor(sizes, mass, discount), b=weight))
    # log u = sinh t reaches the slow tail that a small mass gives.
    t, step = np.linspace(-5, 11, 400, retstep=True)
    log_joint = _ngg(sizes, mass, discount, np.sinh(t))
    return float(logsumexp(log_joint, b=weight * step * np.cosh(t)))


class CohesionState:
    """A cohesion's current mass, discount and u within a Gibbs sampler."""

    def __init__(self, cohesion: Cohesion, n: int) -> None:
        self.cohesion, self.n, self.log_u = cohesion, n, 0.0
        if isinstance(cohesion, FiniteMixture):
            self.mass, self.discount = 0.0, -cohesion.gamma
        elif not isinstance(cohesion, Uniform):
            self.mass, self.discount = (float(np.dot(*_nodes(p))) for p in _parameters(cohesion))

    def log_weights(self, sizes: Sequence[int]) -> Floats:
        """For joining each cluster, and last for opening a new one."""
        k, cohesion = len(sizes), self.cohesion
        if isinstance(cohesion, Uniform):
            return np.zeros(k + 1)
        new: float
        if isinstance(cohesion, FiniteMixture):
            ratio = _log_v(cohesion, self.n, k + 1) - _log_v(cohesion, self.n, k)
            new = np.log(cohesion.gamma) + ratio
        elif isinstance(cohesion, NGG):
            new = np.log(self.mass) + self.discount * np.logaddexp(0, self.log_u)
        else:
            new = np.log(self.mass + k * self.discount) if k else 0.0
        return np.append(np.log(np.subtract(sizes, self.discount)), new)

    def update(self, sizes: Sequence[int], rng: np.random.Generator) -> None:
        """Metropolis steps on log u, and independence steps from each hyperprior."""
        if isinstance(self.cohesion, FiniteMixture | Uniform):
            return
        mass, discount = _parameters(self.cohesion)
        for _ in range(3):
            if isinstance(self.cohesion, NGG):
                self._step(sizes, rng, log_u=self.log_u + rng.normal(0, 2))
            if isinstance(mass, Gamma):
                self._step(sizes, rng, mass=rng.gamma(mass.shape, 1 / mass.rate))
            if isinstance(discount, Beta):
                self._step(sizes, rng, discount=rng.beta(discount.a, discount.b))

    def _step(self, sizes: Sequence[int], rng: np.random.Generator, **proposal: float) -> None:
        now = {"mass": self.mass, "discount": self.discount}
        if isinstance(self.cohesion, NGG):
            now["log_u"] = self.log_u
        target: Any = _ngg if isinstance(self.cohesion, NGG) else _pitman_yor
        if np.log(rng.random()) < target(sizes, **now | proposal) - target(sizes, **now):
            vars(self).update(proposal)


def _parameters(cohesion: Any) -> tuple[float | Gamma, float | Beta]:
    if isinstance(cohesion, DP):
        return cohesion.alpha, 0.0
    if isinstance(cohesion, PitmanYor):
        return cohesion.alpha, cohesion.discount
    return cohesion.kappa, cohesion.sigma


def _nodes(value: float | Gamma | Beta) -> tuple[Floats, Floats]:
    """Gaussian quadrature for a hyperprior: points and weights."""
    if isinstance(value, Gamma):
        points, weights = roots_genlaguerre(_NODES, value.shape - 1)
        return points / value.rate, weights / weights.sum()
    if isinstance(value, Beta):
        points, weights = roots_jacobi(_NODES, value.b - 1, value.a - 1)
        return (points + 1) / 2, weights / weights.sum()
    return np.array([value]), np.ones(1)


@cache
def _bell(n: int) -> int:
    """The number of partitions of n subjects."""
    return sum(math.comb(n - 1, k) * _bell(k) for k in range(n)) if n else 1


def _size_terms(sizes: Sequence[int], discount: Any) -> Any:
    return sum(gammaln(m - discount) - gammaln(1 - discount) for m in sizes)


def _pitman_yor(sizes: Sequence[int], mass: Any, discount: Any) -> Any:
    opened = sum(np.log(mass + j * discount) for j in range(1, len(sizes)))
    return opened + _size_terms(sizes, discount) + gammaln(mass + 1) - gammaln(mass + sum(sizes))


def _ngg(sizes: Sequence[int], mass: Any, discount: Any, log_u: Any) -> Any:
    """The joint density of the partition and log u."""
    n, k, log_1pu = sum(sizes), len(sizes), np.logaddexp(0, log_u)
    sigma = np.maximum(discount, 1e-100)
    psi = mass * np.expm1(np.minimum(sigma * log_1pu, 200)) / sigma
    of_u = k * discount * log_1pu - n * np.logaddexp(0, -log_u) - psi
    return k * np.log(mass) + _size_terms(sizes, discount) + of_u - gammaln(n)


@cache
def _log_v(cohesion: FiniteMixture, n: int, k: int) -> float:
    """Miller and Harrison's V_n(k)."""
    if cohesion.components is None:
        count = np.arange(max(k, 1), k + int(2 * cohesion.rate) + 200)
        log_p = (count - 1) * np.log(cohesion.rate) - cohesion.rate - gammaln(count)
    elif k <= cohesion.components:
        count, log_p = np.array([cohesion.components]), np.zeros(1)
    else:
        return -np.inf
    falling = gammaln(count + 1) - gammaln(count - k + 1)
    rising = gammaln(cohesion.gamma * count + n) - gammaln(cohesion.gamma * count)
    return float(logsumexp(log_p + falling - rising))
