"""Each likelihood given its parameters, and the conjugate regression that they share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammainccinv, gammaln, log_ndtr, ndtr, ndtri, owens_t

from partita.arrays import Floats
from partita.mixture.regression_prior import STOPPING_WEIGHTS
from partita.parts.likelihoods import Counts, SkewNormal
from partita.reference.problem import Problem, Rows, explicit, moments

_TINY = 1e-300
_HERMITE = np.polynomial.hermite_e.hermegauss(24)


@dataclass
class Common:
    """What all clusters share. Leading axes, if any, run over alternatives."""

    coefficients: Floats
    cuts: Floats
    """From -inf and 0 to inf."""
    tau2: Floats


class Regression:
    """A problem's likelihood and priors.

    A cluster's parameters are one vector: its coefficients; where subjects may stop, its chances
    of going on, lapsing and departing; then ψ if skew-normal, and s.
    """

    def __init__(self, problem: Problem) -> None:
        self.prior = explicit(problem.spec.likelihood.prior, "the likelihood's prior")
        self.skewed = isinstance(problem.spec.likelihood, SkewNormal)
        self.n_levels, self.p = problem.n_levels, problem.rows.design.shape[1]
        self.mean, self.cov = moments(self.prior, self.p + self.skewed)
        self.root, self.precision = np.linalg.cholesky(self.cov), np.linalg.inv(self.cov)
        self.is_count, self.stops = (
            isinstance(problem.spec.likelihood, Counts),
            problem.spec.stopping,
        )
        going, stopping = STOPPING_WEIGHTS
        self.weights = [going, stopping, stopping][
            : (2 + ("terminal" in (problem.spec.timing or ()))) * self.stops
        ]
        is_exact = not (self.n_levels or self.is_count or problem.rows.censored.any())
        self.conjugate = is_exact and not (self.skewed or self.stops)

        self.n_shared = problem.n_shared
        self.n_varying = problem.rows.shared.shape[1] - self.n_shared
        self.shared_mean, self.shared_cov = np.zeros(0), np.zeros((0, 0))
        if self.n_shared:
            prior = explicit(problem.spec.shared_prior, "shared_prior")
            self.shared_mean, self.shared_cov = moments(prior, self.n_shared)
        if self.n_varying:
            self.occasion_prior = explicit(problem.spec.occasion_prior, "occasion_prior", "a", "b")
        self.n_steps = max(self.n_levels - 2, 0)
        self.cluster_size = len(self.mean) + 1 + len(self.weights)
        self.common_size = self.n_shared + self.n_varying + self.n_steps + bool(self.n_varying)

    def cluster_prior(self, uniforms: Floats) -> Floats:
        """Maps uniforms (..., cluster_size) to draws of a cluster's parameters."""
        s = np.ones_like(uniforms[..., :1])
        if not self.n_levels:
            s = np.sqrt(self.prior.b / gammainccinv(self.prior.a, uniforms[..., :1]))
        normals, rest = np.split(uniforms[..., 1:], [len(self.mean)], -1)
        own = self.mean + s * (ndtri(normals) @ self.root.T)
        gammas = gammainccinv(self.weights, rest)
        chances = gammas / gammas.sum(-1, keepdims=True)
        return np.concatenate([own[..., : self.p], chances, own[..., self.p :], s], -1)

    def chances(self, theta: Floats) -> list[Any]:
        """Of going on after an event, of lapsing unseen, and of departing."""
        drawn = [theta[..., self.p + at, None] for at in range(len(self.weights))]
        return [*drawn, *[1.0, 0.0, 0.0][len(drawn) :]]

    def common_prior(self, uniforms: Floats) -> Common:
        """Maps uniforms (..., common_size) to draws of the common parameters."""
        ends = np.cumsum([self.n_shared, self.n_steps, self.n_varying])
        shared, steps, varying, tau2 = np.split(uniforms, ends, axis=-1)
        beta = self.shared_mean + ndtri(shared) @ np.linalg.cholesky(self.shared_cov).T
        if self.n_varying:
            tau2 = self.occasion_prior.b / gammainccinv(self.occasion_prior.a, tau2)
        gamma = np.sqrt(tau2) * ndtri(varying)
        return Common(np.concatenate([beta, gamma], -1), cuts_from(-np.log(steps)), tau2)

    def location(self, rows: Rows, theta: Floats, common: Common) -> Floats:
        """(..., rows): x′β with the shared terms."""
        return np.asarray(
            theta[..., : self.p] @ rows.design.T + common.coefficients @ rows.shared.T + rows.offset
        )

    def survival(self, residual: Any, theta: Floats) -> Any:
        """The probability that y less its location exceeds `residual`."""
        s = theta[..., -1:]
        if not self.skewed:
            return ndtr(-residual / s)
        psi = theta[..., -2:-1]
        z = residual / np.hypot(s, psi)
        return ndtr(-z) + 2 * owens_t(z, psi / s)

    def log_likelihood(self, rows: Rows, theta: Floats, common: Common) -> Any:
        """(..., rows), with every latent value integrated out."""
        location = self.location(rows, theta, common)
        if self.n_levels:
            level = rows.y.astype(np.int64)
            low, high = common.cuts[..., level] - location, common.cuts[..., level + 1] - location
            side = np.where(low > 0, -1, 1)
            return np.log(np.abs(ndtr(side * high) - ndtr(side * low)) + _TINY)
        if self.is_count:
            return np.log(count_mass(rows.y, location, theta) + _TINY)
        has_left = rows.y == -np.inf
        residual, s = np.where(has_left, 0, rows.y) - location, theta[..., -1:]
        scale = np.hypot(s, theta[..., -2:-1]) if self.skewed else s
        result = -((residual / scale) ** 2) / 2 - np.log(scale * np.sqrt(2 * np.pi))
        if self.skewed:
            result += np.log(2) + log_ndtr(theta[..., -2:-1] / s * residual / scale)
        going, lapsing, departing = self.chances(theta)
        result += np.log(going + _TINY)
        if rows.censored.any():
            silence = np.where(
                has_left, departing, lapsing + going * self.survival(residual, theta)
            )
            result[..., rows.censored] = np.log(np.maximum(silence[..., rows.censored], _TINY))
        return result

    def posterior(self, design: Floats, y: Floats) -> tuple[Floats, Floats, Any]:
        """For y (..., rows): the coefficients' mean and precision, and the sum of squares."""
        precision = self.precision + design.T @ design
        residual = y - design @ self.mean
        score = residual @ design
        shift = np.linalg.solve(precision, score.T).T
        return self.mean + shift, precision, (residual**2).sum(-1) - (shift * score).sum(-1)


def count_mass(count: Any, location: Any, theta: Floats) -> Any:
    """The Poisson-lognormal mass, by Gauss–Hermite quadrature, which suits small counts."""
    nodes, weights = _HERMITE
    log_rates = ((location + theta[..., -1:] * node).clip(None, 50) for node in nodes)
    masses = (np.exp(count * t - np.exp(t) - gammaln(count + 1)) for t in log_rates)
    return sum(mass * weight for mass, weight in zip(masses, weights / weights.sum(), strict=True))


def cuts_from(steps: Floats) -> Floats:
    """Cut points, with both infinite ends, from the steps between them."""
    edge = np.ones((*steps.shape[:-1], 1))
    return np.concatenate([-np.inf * edge, 0 * edge, steps.cumsum(-1), np.inf * edge], -1)
