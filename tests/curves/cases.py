"""Small problems, and their posteriors by listing every partition into runs."""

import math
from itertools import combinations, pairwise

import numpy as np
import partita
from scipy import stats
from scipy.special import logsumexp


def given(degree=1, alpha=0.8):
    cov = 2 * np.eye(degree + 1) + 0.3
    prior = partita.NormalInverseGamma([0.4, -0.3, 0.2, 0.1][: degree + 1], cov, 2.5, 0.4)
    return partita.RestrictedDPM(
        "y", "x", alpha=alpha, degree=degree, likelihood=partita.Gaussian(prior)
    )


def kinked(n, seed=0, tied=False, noise=0.4):
    random = np.random.default_rng(seed)
    x = random.uniform(-2, 2, n)
    if tied:
        x[1::4] = x[: n - 1 : 4]
    return {"x": x, "y": np.abs(x) + (x > 1) + random.normal(0, noise, n)}


def law_of_k(fit, most):
    table = fit.n_clusters()
    return np.bincount(table["k"], table["probability"], most + 1)[1:]


class Listed:
    """`log_marginal(rows)` scores one run, given a mask of its rows.

    A boundary in a gap wider than `wide_gap` is likelier in proportion.
    """

    def __init__(self, x, alpha, log_marginal, wide_gap=np.inf):
        values, value = np.unique(x, return_inverse=True)
        m = len(values)
        runs = combinations(range(m + 1), 2)
        scores = {(s, t): log_marginal((s <= value) & (value < t)) for s, t in runs}
        cuts = [(0, *inner, m) for k in range(m) for inner in combinations(range(1, m), k)]
        self.k = np.array([len(each) - 1 for each in cuts])
        gaps = np.append(np.log(np.clip(np.diff(values) / wide_gap, 1, 1e3)), 0)
        prior = [sum(gaps[t - 1] - math.log(t - s) for s, t in pairwise(each)) for each in cuts]
        prior += self.k * math.log(alpha) - np.array([math.lgamma(k + 1) for k in self.k])
        logs = [sum(scores[run] for run in pairwise(each)) for each in cuts]
        logs += prior - logsumexp(prior)
        self.log_evidence = logsumexp(logs)
        self.probability = np.exp(logs - self.log_evidence)
        self.labels = np.array([np.searchsorted(each, value, "right") - 1 for each in cuts])
        self.together = self.labels[:, :, None] == self.labels[:, None, :]
        self.coclustering = np.tensordot(self.probability, self.together, 1)
        self.n_clusters = np.bincount(self.k, self.probability)[1:]


def student_marginal(design, y, mean, cov, a, b):
    shape = b / a * (np.eye(len(y)) + design @ cov @ design.T)
    return stats.multivariate_t(design @ mean, shape, df=2 * a).logpdf(y)


def listed(model, data, without=None):
    """The posterior under a given prior. The response of row `without` is not used."""
    prior, x, y = model.likelihood.prior, np.asarray(data["x"]), np.asarray(data["y"])

    def log_marginal(rows):
        rows = rows & (np.arange(len(x)) != without)
        if not rows.any():
            return 0.0
        design = np.vander(x[rows], model.degree + 1, increasing=True)
        mean, cov = np.array(prior.mean), np.array(prior.cov)
        if isinstance(prior, partita.NormalInverseGamma):
            return student_marginal(design, y[rows], mean, cov, prior.a, prior.b)
        # A probit's coefficients, by Gauss–Hermite quadrature.
        nodes, weights = np.polynomial.hermite_e.hermegauss(60)
        grid = np.stack(np.meshgrid(nodes, nodes), -1).reshape(-1, 2)
        predictor = (mean + grid @ np.linalg.cholesky(cov).T) @ design.T
        likelihood = stats.norm.cdf(predictor * (2 * y[rows] - 1)).prod(axis=1)
        return math.log(likelihood @ np.outer(weights, weights).ravel() / (2 * math.pi))

    return Listed(x, model.alpha, log_marginal)


def assert_within_error(indicators, expected):
    """Means of (chains, draws, ...) match to 4.5 standard errors, from 40 batch means."""
    batches = indicators.reshape(40, -1, *indicators.shape[2:]).mean(axis=1)
    error = batches.std(axis=0, ddof=1) / math.sqrt(40) + 1 / indicators[..., 0].size
    assert (np.abs(batches.mean(axis=0) - expected) <= 4.5 * error).all()
    assert error.max() < 0.03, "too few draws to show anything"


def assert_draws_match(labels, n_clusters, coclustering):
    k = labels.max(axis=2).astype(int) + 1
    assert_within_error(k[..., None] == np.arange(1, len(n_clusters) + 1), n_clusters)
    assert_within_error(labels == labels[..., :1], coclustering[0])
