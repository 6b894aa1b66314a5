"""A cluster's marginal likelihood and predictive law, at each of many common parameter values."""

import dataclasses
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import gammaln, ndtr

from partita.arrays import Floats
from partita.reference.likelihoods import Common, Regression, count_mass
from partita.reference.problem import Problem, Rows


def _uniforms(dimensions: int, log2_points: int) -> Floats:
    """A fixed set of evenly spread points."""
    if not dimensions:
        return np.zeros((1, 0))
    if dimensions == 1:
        return np.linspace(0, 1, 2 ** (log2_points + 1) + 1)[1::2, None]
    points: Floats = stats.qmc.Sobol(dimensions, seed=dimensions).random_base2(log2_points)
    return points


class Conjugate:
    """The Gaussian likelihood, in closed form."""

    def __init__(self, problem: Problem, regression: Regression) -> None:
        self.problem, self.regression = problem, regression
        size = regression.common_size
        self.common = regression.common_prior(_uniforms(size, 9 if size == 1 else 12))

    def _update(self, members: tuple[int, ...]) -> tuple[Floats, Floats, float, Any]:
        rows = self.problem.rows.take(np.flatnonzero(np.isin(self.problem.subject, members)))
        y = rows.y - self.common.coefficients @ rows.shared.T
        mean, precision, squares = self.regression.posterior(rows.design, y)
        prior = self.regression.prior
        return mean, precision, prior.a + len(rows.y) / 2, prior.b + squares / 2

    def log_marginal(self, members: tuple[int, ...]) -> Any:
        _, precision, a, b = self._update(members)
        prior, determinant = (
            self.regression.prior,
            np.linalg.slogdet(precision @ self.regression.cov),
        )
        constant = gammaln(a) - gammaln(prior.a) - (a - prior.a) * np.log(2 * np.pi)
        return constant - determinant[1] / 2 + prior.a * np.log(prior.b) - a * np.log(b)

    def predictive(self, members: tuple[int, ...], new: Rows, what: str) -> Any:
        """The "mean" of the new row, or its "density" or "survival" at `new.y`."""
        mean, precision, a, b = self._update(members)
        x = new.design[0]
        centre = mean @ x + self.common.coefficients @ new.shared[0]
        if what == "mean":
            return centre
        scale = np.sqrt(b / a * (1 + x @ np.linalg.solve(precision, x)))
        return (stats.t.pdf if what == "density" else stats.t.sf)(new.y[0], 2 * a, centre, scale)


class Integrated:
    """Any likelihood, by quasi-Monte Carlo over the prior. A vague prior makes it rough."""

    def __init__(self, problem: Problem, regression: Regression) -> None:
        self.regression, size = regression, regression.common_size
        outer = 0 if not size else 6 if size == 1 else 8
        self.common = regression.common_prior(_uniforms(size, outer))
        fields = dataclasses.astuple(self.common)
        self._common = Common(*(field[:, None] for field in fields))
        self.theta = regression.cluster_prior(_uniforms(regression.cluster_size, 16 - outer // 2))
        self.by_subject = [
            np.exp(regression.log_likelihood(rows, self.theta, self._common).sum(-1))
            for rows in map(problem.rows.take, problem.rows_of)
        ]
        self._values: dict[tuple[str, float], Floats] = {}

    def _likelihood(self, members: tuple[int, ...]) -> Floats:
        product: Floats = np.ones_like(self.by_subject[0])
        for member in members:
            product *= self.by_subject[member]
        return product

    def log_marginal(self, members: tuple[int, ...]) -> Any:
        return np.log(self._likelihood(members).mean(axis=1) + 1e-300)

    def predictive(self, members: tuple[int, ...], new: Rows, what: str) -> Any:
        """See `Conjugate.predictive`."""
        key = what, float(new.y[0])
        if key not in self._values:
            self._values[key] = self._given_parameters(new, what)[..., 0]
        weights = self._likelihood(members)
        return (weights * self._values[key]).sum(axis=1) / (weights.sum(axis=1) + 1e-300)

    def _given_parameters(self, new: Rows, what: str) -> Any:
        regression, theta = self.regression, self.theta
        location = regression.location(new, theta, self._common)
        if what == "density":
            return np.exp(regression.log_likelihood(new, theta, self._common))
        going = regression.chances(theta)[0]
        if what == "going":
            return going + 0 * location
        if regression.is_count:
            if what == "mean":
                return np.exp(location + theta[..., -1:] ** 2 / 2)
            return 1 - sum(count_mass(y, location, theta) for y in range(int(new.y[0]) + 1))
        if what == "survival":
            return going * regression.survival(new.y - location, theta)
        if regression.n_levels:
            return ndtr(location - self._common.cuts[..., 1:-1]).sum(-1, keepdims=True)
        return going * (location + regression.skewed * np.sqrt(2 / np.pi) * theta[..., -2:-1])
