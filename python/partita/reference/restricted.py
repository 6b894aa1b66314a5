"""The restricted Dirichlet process mixture, by the plain recursion and by reversible jump."""

import itertools
import math
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import logsumexp, ndtr, ndtri

from partita.arrays import Floats, Integers
from partita.data.table import read_table
from partita.errors import ModelError
from partita.models.restricted import RestrictedDPM
from partita.parts.priors import Normal, as_matrix, as_vector


class Runs:
    """A model with its data. A run `(start, end)` holds the distinct values start..end - 1."""

    def __init__(self, model: RestrictedDPM, data: object) -> None:
        prior: Any = model.likelihood and model.likelihood.prior
        if prior is None or None in (model.alpha, model.degree, *vars(prior).values()):
            raise ModelError("the reference needs alpha, degree and the whole prior to be given")
        x, y = read_table(data, [model.x, model.response]).to_numpy().astype(float).T
        self.values, self.value_of_row = np.unique(x, return_inverse=True)
        self.m, self.alpha, self.prior = len(self.values), model.alpha or 1.0, prior
        names = [f"x^{power}" for power in range((model.degree or 0) + 1)]
        self.mean = as_vector("mean", prior.mean, names)
        self.precision = np.linalg.inv(as_matrix("cov", prior.cov, names))
        self.log_determinant = np.linalg.slogdet(self.precision)[1]
        order = np.argsort(x)
        self.design, self.y = np.vander(x[order], len(names), increasing=True), y[order]
        self.first_row = np.append(np.searchsorted(x[order], self.values), len(x))
        self.is_probit = isinstance(prior, Normal)

    def posterior(self, start: int, end: int, y: Floats) -> tuple[Floats, Floats, float, int]:
        """The coefficients' mean and precision, the penalised sum of squares, and the row count."""
        rows = slice(self.first_row[start], self.first_row[end])
        design, residuals = self.design[rows], y[rows] - self.design[rows] @ self.mean
        precision, projection = self.precision + design.T @ design, design.T @ residuals
        change = np.linalg.solve(precision, projection)
        squares = float(residuals @ residuals - projection @ change)
        return self.mean + change, precision, squares, len(residuals)

    def log_weight(self, start: int, end: int, y: Floats) -> float:
        """The log of the run's marginal likelihood over its number of values."""
        _, precision, squares, n = self.posterior(start, end, y)
        fit = -squares / 2
        if not self.is_probit:
            a, b = self.prior.a, self.prior.b
            fit = a * math.log(b) - (a + n / 2) * math.log(b + squares / 2)
            fit += math.lgamma(a + n / 2) - math.lgamma(a)
        shrinkage = float(self.log_determinant - np.linalg.slogdet(precision)[1])
        return fit + (shrinkage - n * math.log(2 * math.pi)) / 2 - math.log(end - start)

    def student(self, start: int, end: int, x: float) -> tuple[float, float, float]:
        """The degrees of freedom, location and scale of a new response in the run."""
        mean, precision, squares, n = self.posterior(start, end, self.y)
        row, a = x ** np.arange(len(mean)), self.prior.a + n / 2
        variance = (self.prior.b + squares / 2) / a * (1 + row @ np.linalg.solve(precision, row))
        return 2 * a, float(row @ mean), math.sqrt(variance)


class Recursion:
    """The exact posterior of a Gaussian model, with nothing dropped, in O(m³) time."""

    def __init__(self, model: RestrictedDPM, data: object) -> None:
        self.runs = runs = Runs(model, data)
        if runs.is_probit:
            raise ModelError("the recursion needs the Gaussian likelihood")
        m, k = runs.m, np.arange(runs.m + 1)
        self.log_w = np.full((m + 1, m + 1), -np.inf)
        for start, end in itertools.combinations(range(m + 1), 2):
            self.log_w[start, end] = runs.log_weight(start, end, runs.y)
        self.forward = np.full((m + 1, m + 1), -np.inf)
        self.forward[0, 0] = 0.0
        for j in range(m):
            self.forward[j + 1] = logsumexp(self.forward[j][:, None] + self.log_w, axis=0)
        self.log_prior = k * math.log(runs.alpha) - np.cumsum(np.log(k.clip(1)))
        self.log_total = float(logsumexp(self.forward[:, m] + self.log_prior))
        normaliser = np.log(k[1:] / (runs.alpha + k[:-1])).sum()
        self.log_evidence = self.log_total + float(normaliser)
        self.n_clusters = np.exp(self.forward[1:, m] + self.log_prior[1:] - self.log_total)
        """P(k = 1), P(k = 2), ..."""
        self.run_probabilities = self._expectation(self.log_prior)
        """By start and end."""
        opening = self._expectation(self.log_prior + np.log(runs.alpha / (k + 1)))
        self._openings = np.append(opening[0].sum(), opening.sum(axis=0)[1:])

    def _expectation(self, log_of_k: Floats) -> Floats:
        """For each run, the sum over partitions that hold it, weighted by their number of runs."""
        m = self.runs.m
        backward, total = np.full(m + 1, -np.inf), np.zeros((m + 1, m + 1))
        for j in reversed(range(m)):
            backward[m] = log_of_k[j + 1]
            total += np.exp(self.forward[j][:, None] + self.log_w + backward - self.log_total)
            backward = logsumexp(self.log_w + backward, axis=1)
        return total

    def coclustering(self) -> Floats:
        """Each pair of rows' probability of sharing a run."""
        covering = self.run_probabilities[:, ::-1].cumsum(axis=1)[:, ::-1].cumsum(axis=0)
        value = self.runs.value_of_row
        pairs: Floats = covering[np.minimum.outer(value, value), np.maximum.outer(value, value) + 1]
        return pairs

    def places(self, x: float) -> tuple[Floats, Any]:
        """The probability of each place that a new row can take, and its Student law there."""
        cut = int(np.searchsorted(self.runs.values, x))
        is_seen = x in self.runs.values
        weights = {} if is_seen else {(cut, cut): self._openings[cut]}
        for start in range(cut + 1):
            for end in range(max(cut + is_seen, start + 1), self.runs.m + 1):
                joining = 1.0 if is_seen else (end - start) / (end - start + 1)
                weights[start, end] = self.run_probabilities[start, end] * joining
        laws = stats.t(*np.transpose([self.runs.student(*run, x) for run in weights]))
        return np.array(list(weights.values())) / sum(weights.values()), laws

    def mean(self, x: float) -> float:
        """The predictive mean of a new row."""
        weights, laws = self.places(x)
        return float(weights @ laws.median())

    def density(self, x: float, y: float) -> float:
        """The predictive density of a new row."""
        weights, laws = self.places(x)
        return float(weights @ laws.pdf(y))


def reversible_jump(
    model: RestrictedDPM,
    data: object,
    *,
    draws: int = 1000,
    burn_in: int = 100,
    proposals: int = 12,
    seed: int = 0,
) -> Integers:
    """Labels, (draws, rows), from one run at the start. An iteration makes `proposals` moves.

    A probit's response must be 0 and 1.
    """
    runs, rng = Runs(model, data), np.random.default_rng(seed)
    cuts, kept = [0, runs.m], []
    y = runs.y - 0.5 if runs.is_probit else runs.y
    for iteration in range(burn_in + draws):
        if runs.is_probit:
            y = _latent(runs, cuts, y, rng)
        if runs.is_probit or not iteration:
            weights = [runs.log_weight(*run, y) for run in pairwise(cuts)]
        for _ in range(proposals):
            _move(runs, cuts, weights, y, rng)
        kept.append(np.searchsorted(cuts, runs.value_of_row, "right") - 1)
    return np.array(kept[burn_in:])


def _move(
    runs: Runs, cuts: list[int], weights: list[float], y: Floats, rng: np.random.Generator
) -> None:
    """A split, a merge or a shift: `old` neighbouring runs become `new` ones."""
    (old, new), k = [(1, 2), (2, 1), (2, 2)][rng.integers(3)], len(weights)
    if k < old:
        return
    first = int(rng.integers(k - old + 1))
    start, end = cuts[first], cuts[first + old]
    if end - start < 2:
        return
    proposed = [start, *[int(rng.integers(start + 1, end))] * (new - 1), end]
    proposed_weights = [runs.log_weight(*run, y) for run in pairwise(proposed)]
    splitting = math.log(runs.alpha / max(k, k + new - old) * (end - start - 1))
    gain = sum(proposed_weights) - sum(weights[first : first + old]) + (new - old) * splitting
    if gain > -rng.exponential():
        cuts[first : first + old + 1], weights[first : first + old] = proposed, proposed_weights


def _latent(runs: Runs, cuts: list[int], latent: Floats, rng: np.random.Generator) -> Floats:
    """Draws each run's coefficients given the latent response, then that response given them."""
    means = []
    for start, end in pairwise(cuts):
        mean, precision, _, _ = runs.posterior(start, end, latent)
        beta = mean + np.linalg.solve(np.linalg.cholesky(precision).T, rng.normal(size=len(mean)))
        means.append(runs.design[runs.first_row[start] : runs.first_row[end]] @ beta)
    mean, side = np.concatenate(means), 2 * runs.y - 1
    drawn: Floats = mean - side * ndtri((1 - rng.random(len(mean))) * ndtr(side * mean))
    return drawn
