"""The likelihood's part in a Gibbs sweep: what it keeps per cluster, and how it is updated."""

from typing import Any

import numpy as np
from scipy import stats
from scipy.linalg import block_diag
from scipy.special import gammaln, ndtr

from partita.arrays import Floats, Integers
from partita.reference.likelihoods import Common, Regression, cuts_from
from partita.reference.problem import Problem, Rows


class Collapsed:
    """The conjugate Gaussian likelihood, with each cluster's parameters integrated out."""

    def __init__(self, problem: Problem, regression: Regression) -> None:
        rows, self.a = problem.rows, regression.prior.a
        joined = np.column_stack([rows.design, rows.y - rows.design @ regression.mean])
        self.products = [joined[own].T @ joined[own] for own in problem.rows_of]
        self.empty = block_diag(regression.precision, 2 * regression.prior.b)
        self.sums = [self.empty + sum(self.products)]

    def remove(self, subject: int, cluster: int, emptied: bool) -> None:
        self.sums[cluster] = self.sums[cluster] - self.products[subject]
        if emptied:
            del self.sums[cluster]

    def log_weights(self, subject: int) -> Any:
        """The subject's likelihood in each cluster, and last in a new one."""
        before = np.array([*self.sums, self.empty])
        sums = np.array([before, before + self.products[subject]])
        log_roots = np.log(np.diagonal(np.linalg.cholesky(sums), axis1=-2, axis2=-1))
        a = self.a + (sums[..., 0, 0] - self.empty[0, 0]) / 2
        scores = gammaln(a) - log_roots[..., :-1].sum(-1) - 2 * a * log_roots[..., -1]
        return scores[1] - scores[0]

    def add(self, subject: int, cluster: int) -> None:
        if cluster == len(self.sums):
            self.sums.append(self.empty)
        self.sums[cluster] = self.sums[cluster] + self.products[subject]

    def update(self, labels: Integers) -> Common | None:
        return None


class Augmented:
    """Neal's algorithm 8 for the labels, then latent values for the parameters."""

    def __init__(self, problem: Problem, regression: Regression, rng: np.random.Generator) -> None:
        self.problem, self.regression, self.rng = problem, regression, rng
        self.rows_of = [problem.rows.take(own) for own in problem.rows_of]
        self.theta = regression.cluster_prior(np.full((1, regression.cluster_size), 0.5))
        self.common = regression.common_prior(np.full(regression.common_size, 0.5))
        self.update(np.zeros(problem.n, np.int64))

    def remove(self, subject: int, cluster: int, emptied: bool) -> None:
        if emptied:
            self.spares[subject] = self.theta[cluster]
            self.theta = np.delete(self.theta, cluster, axis=0)

    def log_weights(self, subject: int) -> Any:
        """The subject's likelihood in each cluster, and last in a new one."""
        theta = np.vstack([self.theta, self.spares[subject]])
        return self.regression.log_likelihood(self.rows_of[subject], theta, self.common).sum(-1)

    def add(self, subject: int, cluster: int) -> None:
        if cluster == len(self.theta):
            self.theta = np.vstack([self.theta, self.spares[subject]])

    def update(self, labels: Integers) -> Common | None:
        """Draws every parameter given the labels."""
        rows, regression = self.problem.rows, self.regression
        cluster = labels[self.problem.subject]
        if regression.n_steps:
            self._update_cuts(cluster)
        y, design = self._latent(self.theta[cluster])
        own = y - rows.shared @ self.common.coefficients
        for j in range(len(self.theta)):
            self.theta[j] = self._cluster(design[cluster == j], own[cluster == j])
        if rows.shared.shape[1]:
            theta = self.theta[cluster]
            self._update_shared(y - (design * theta[:, :-1]).sum(axis=1), theta[:, -1])
        uniforms = self.rng.random((self.problem.n, regression.cluster_size))
        self.spares: Floats = regression.cluster_prior(uniforms)
        return self.common

    def _update_cuts(self, cluster: Integers) -> None:
        def log_target(steps: Floats) -> Any:
            common = Common(self.common.coefficients, cuts_from(steps), self.common.tau2)
            table = self.regression.log_likelihood(self.problem.rows, self.theta, common)
            return table[cluster, np.arange(len(cluster))].sum() + (np.log(steps) - steps).sum()

        steps = np.diff(self.common.cuts[1:-1])
        proposal = steps * np.exp(self.rng.normal(0, 2 / np.sqrt(len(cluster)), len(steps)))
        if np.log(self.rng.random()) < log_target(proposal) - log_target(steps):
            self.common.cuts = cuts_from(proposal)

    def _latent(self, theta: Floats) -> tuple[Floats, Floats]:
        """A complete Gaussian regression: its response, and its design with η last if skewed."""
        rows, regression = self.problem.rows, self.regression
        location = (rows.design * theta[:, : regression.p]).sum(axis=1)
        location += rows.shared @ self.common.coefficients
        if regression.n_levels:
            level, cuts = rows.y.astype(np.int64), self.common.cuts
            return self._truncated(location, 1.0, cuts[level], cuts[level + 1]), rows.design
        residual = rows.y - location
        if rows.censored.any():
            residual[rows.censored] = self._beyond(residual[rows.censored], theta[rows.censored])
        if not regression.skewed:
            return location + residual, rows.design
        psi, s = theta[:, -2], theta[:, -1]
        total = psi**2 + s**2
        eta = self._truncated(psi * residual / total, s / np.sqrt(total), 0.0, np.inf)
        return location + residual, np.column_stack([rows.design, eta])

    def _truncated(self, mean: Floats, sd: Any, low: Any, high: Any) -> Floats:
        limits = (low - mean) / sd, (high - mean) / sd
        return np.atleast_1d(stats.truncnorm.rvs(*limits, mean, sd, random_state=self.rng))

    def _beyond(self, limit: Floats, theta: Floats) -> Floats:
        """Residuals given that they exceed `limit`, by bisection on the survival function."""
        low, survival = limit[:, None], self.regression.survival
        target = survival(low, theta) * self.rng.random(low.shape)
        high = np.maximum(low, 0) + 10 * np.hypot(theta[:, -1:], theta[:, -2:-1])
        for _ in range(30):
            middle = (low + high) / 2
            short = survival(middle, theta) > target
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return np.asarray(high[:, 0])

    def _cluster(self, design: Floats, y: Floats) -> Floats:
        mean, precision, squares = self.regression.posterior(design, y)
        prior, s = self.regression.prior, 1.0
        if not self.regression.n_levels:
            s = np.sqrt((prior.b + squares / 2) / self.rng.gamma(prior.a + len(y) / 2))
        return np.append(mean + s * self._noise(precision), s)

    def _update_shared(self, residual: Floats, s: Floats) -> None:
        regression, common = self.regression, self.common
        prior = block_diag(
            np.linalg.inv(regression.shared_cov),
            np.diag(np.repeat(1 / common.tau2, regression.n_varying)),
        )
        centre = np.append(regression.shared_mean, np.zeros(regression.n_varying))
        weighted = self.problem.rows.shared / s[:, None]
        precision = prior + weighted.T @ weighted
        mean = np.linalg.solve(precision, prior @ centre + weighted.T @ (residual / s))
        common.coefficients = mean + self._noise(precision)
        if regression.n_varying:
            gamma, hyper = common.coefficients[regression.n_shared :], regression.occasion_prior
            common.tau2 = (hyper.b + gamma @ gamma / 2) / self.rng.gamma(
                hyper.a + len(gamma) / 2, size=1
            )

    def _noise(self, precision: Floats) -> Any:
        return np.linalg.solve(
            np.linalg.cholesky(precision).T, self.rng.normal(size=len(precision))
        )


class Metropolis:
    """Any likelihood, with no latent values. Parameters are kept as the normal scores of their
    priors, so that a preconditioned Crank–Nicolson step needs only the likelihood."""

    def __init__(self, problem: Problem, regression: Regression, rng: np.random.Generator) -> None:
        self.problem, self.regression, self.rng = problem, regression, rng
        self.rows_of = [problem.rows.take(own) for own in problem.rows_of]
        self.scores = np.zeros((1, regression.cluster_size))
        self.common_scores = np.zeros(regression.common_size)
        self.update(np.zeros(problem.n, np.int64))

    def _table(self, rows: Rows, scores: Floats, common_scores: Floats) -> Any:
        """The log likelihood, (clusters, rows)."""
        theta = self.regression.cluster_prior(ndtr(scores))
        common = self.regression.common_prior(ndtr(common_scores))
        return self.regression.log_likelihood(rows, theta, common)

    def remove(self, subject: int, cluster: int, emptied: bool) -> None:
        if emptied:
            self.spares[subject] = self.scores[cluster]
            self.scores = np.delete(self.scores, cluster, axis=0)

    def log_weights(self, subject: int) -> Any:
        scores = np.vstack([self.scores, self.spares[subject]])
        return self._table(self.rows_of[subject], scores, self.common_scores).sum(-1)

    def add(self, subject: int, cluster: int) -> None:
        if cluster == len(self.scores):
            self.scores = np.vstack([self.scores, self.spares[subject]])

    def update(self, labels: Integers) -> Common | None:
        rng, is_own = self.rng, labels[self.problem.subject] == np.arange(len(self.scores))[:, None]

        def fit(scores: Floats, common_scores: Floats) -> Any:
            return (self._table(self.problem.rows, scores, common_scores) * is_own).sum(axis=1)

        def moved(scores: Floats) -> Any:
            step = rng.random() ** 2
            return np.sqrt(1 - step**2) * scores + step * rng.normal(size=scores.shape)

        proposal = moved(self.scores)
        odds = fit(proposal, self.common_scores) - fit(self.scores, self.common_scores)
        is_taken = odds > -rng.exponential(size=len(odds))
        self.scores[is_taken] = proposal[is_taken]
        if self.regression.common_size:
            proposal = moved(self.common_scores)
            odds = fit(self.scores, proposal) - fit(self.scores, self.common_scores)
            if odds.sum() > -rng.exponential():
                self.common_scores = proposal
        self.spares: Floats = rng.normal(size=(self.problem.n, self.regression.cluster_size))
        return self.regression.common_prior(ndtr(self.common_scores))
