"""The posterior of a small `Mixture`, by visiting every partition and set of relevant columns.

Cluster parameters are integrated exactly. Hyperparameters and transformations are averaged over
draws from their prior, and latent scores by importance sampling.
"""

import itertools
from functools import cache
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import betaln, gammaln, logsumexp, multigammaln, softmax

from partita.arrays import Floats
from partita.errors import ModelError
from partita.parts.cohesions import Cohesion
from partita.reference.cohesions import log_prior
from partita.reference.enumeration import Cluster, partitions

MOST_ROWS, MOST_COLUMNS = 7, 5
_PROPOSAL = stats.t(3, scale=1.5)


class MixtureEnumeration:
    """`settings` are the core's for the columns, and `values` their standardised table."""

    def __init__(
        self,
        settings: dict[str, Any],
        values: Floats,
        cohesion: Cohesion,
        samples: int = 20_000,
        seed: int = 0,
    ) -> None:
        rows, width = values.shape
        if rows > MOST_ROWS or width > MOST_COLUMNS:
            raise ModelError(
                f"enumeration takes {MOST_ROWS} rows of {MOST_COLUMNS} columns at most"
            )
        self._settings, self._values, self._size = settings, values, len(settings["numeric"])
        self._prior, self._rng = settings["prior"], np.random.default_rng(seed)
        self._draw_hyperparameters(samples)
        self._scores, log_weights = np.zeros((samples, rows, self._size)), np.zeros(samples)
        for at, column in enumerate(settings["numeric"]):
            log_weights += self._draw_scores(at, column)
        self._normal = cache(self._log_normal)

        every, subsets = list(partitions(rows)), list(self._subsets(width))
        log_joint = np.array(
            [
                [
                    log_prior(cohesion, [len(cluster) for cluster in clusters])
                    + log_odds
                    + logsumexp(log_weights + self._log_likelihood(clusters, subset), b=1 / samples)
                    for subset, log_odds in subsets
                ]
                for clusters in every
            ]
        )
        joint = softmax(log_joint)
        self.log_evidence = float(logsumexp(log_joint))
        """Of the standardised table, where a rounded value counts by its probability."""
        self.probabilities: Floats = joint.sum(axis=1)
        self.labels = np.zeros((len(every), rows), np.int64)
        for labels, clusters in zip(self.labels, every, strict=True):
            for label, cluster in enumerate(clusters):
                labels[list(cluster)] = label
        flags = np.array([np.isin(range(width), subset) for subset, _ in subsets])
        self.relevant: Floats = joint.sum(axis=0) @ flags
        """Each column's probability of being relevant."""

    def n_clusters(self) -> Floats:
        """The probabilities of 1, 2, … clusters."""
        return np.bincount(self.labels.max(axis=1), self.probabilities).astype(np.float64)

    def coclustering(self) -> Floats:
        """Each pair's probability of sharing a cluster."""
        return np.tensordot(self.probabilities, self.labels[:, :, None] == self.labels[:, None], 1)

    def _subsets(self, width: int) -> Any:
        if self._prior["relevance"] is None:
            return [(tuple(range(width)), 0.0)]
        a, b = self._prior["relevance"]
        subsets = [
            s for size in range(width) for s in itertools.combinations(range(width), size + 1)
        ]
        logs = np.array([betaln(a + len(subset), b + width - len(subset)) for subset in subsets])
        return zip(subsets, logs - logsumexp(logs), strict=True)

    def _lognormal(self, law: dict[str, float], samples: int) -> Floats:
        if not law["spread"]:
            return np.full(samples, law["median"])
        limits = np.log(np.array([law["least"], law["most"]]) / law["median"]) / law["spread"]
        shocks = stats.truncnorm.rvs(*limits, size=samples, random_state=self._rng)
        return np.asarray(law["median"] * np.exp(law["spread"] * shocks))

    def _draw_hyperparameters(self, samples: int) -> None:
        size, rng, (shape, scale) = self._size, self._rng, self._prior["variance"]
        self._nu, self._kappa, eta = (
            self._lognormal(self._prior[name], samples) for name in ("nu", "kappa", "eta")
        )
        df = size + eta
        root = np.tril(rng.normal(size=(samples, size, size)), -1)
        root[:, range(size), range(size)] = np.sqrt(rng.chisquare(df[:, None] - np.arange(size)))
        root *= np.sqrt(scale / rng.gamma(shape, size=(samples, size)) / df[:, None])[:, :, None]
        self._scale = self._nu[:, None, None] * root @ root.transpose(0, 2, 1)

    def _draw_scores(self, at: int, column: dict[str, Any]) -> Floats:
        """Fills one column's scores, and returns the log of their Jacobians and weights."""
        samples, rng, form = len(self._nu), self._rng, self._prior["form"]
        gaps, power = np.zeros((samples, 2)), np.ones(samples)
        if form:
            most = (8 - form["gap_mean"]) / form["gap_spread"]
            law = stats.truncnorm(-np.inf, most, form["gap_mean"], form["gap_spread"])
            lowest, highest = form["powers"]
            gaps, power = law.rvs((samples, 2), rng), rng.uniform(lowest, highest, samples)
        gaps = column["least_gaps"] + np.exp(gaps) * column["gap_units"]
        low, high = (column["ends"] + gaps * [-1, 1]).T

        def folded(x: float) -> tuple[Floats, Floats]:
            inside = np.clip(x, *column["ends"])
            slope = (inside - low) ** (power - 1) + (high - inside) ** (power - 1)
            value = ((inside - low) ** power - (high - inside) ** power) / power
            return value + slope * (x - inside), slope

        nodes = np.array([folded(node)[0] for node in column["nodes"]])

        def score(x: float) -> Floats:
            return np.asarray((folded(x)[0] - nodes.mean(axis=0)) / nodes.std(axis=0))

        total, half = np.zeros(samples), column["step"] / 2
        for row, x in enumerate(self._values[:, at]):
            shock = _PROPOSAL.rvs(samples, rng)
            if np.isnan(x):
                z, log_weight = shock, -_PROPOSAL.logpdf(shock)
            elif column["floor"] is not None and x <= column["floor"]:
                z, log_weight = score(x + half) - abs(shock), -np.log(2 * _PROPOSAL.pdf(shock))
            elif column["ceiling"] is not None and x >= column["ceiling"]:
                z, log_weight = score(x - half) + abs(shock), -np.log(2 * _PROPOSAL.pdf(shock))
            elif half:
                lower, upper = score(x - half), score(x + half)
                z, log_weight = rng.uniform(lower, upper), np.log(upper - lower)
            else:
                z, log_weight = score(x), np.log(folded(x)[1] / nodes.std(axis=0))
            self._scores[:, row, at] = z
            total += log_weight
        return total

    def _log_normal(self, rows: Cluster, columns: tuple[int, ...], is_shared: bool) -> Floats:
        """The normal–inverse-Wishart marginal likelihood."""
        if not columns:
            return np.zeros(len(self._nu))
        n, size, kappa = len(rows), len(columns), 1.0 if is_shared else self._kappa
        z, before = self._scores[:, rows][:, :, columns], self._scale[:, columns][:, :, columns]
        total, df = z.sum(axis=1), self._nu + size + 1
        after = before + z.transpose(0, 2, 1) @ z
        after -= total[:, :, None] * total[:, None] / np.reshape(kappa + n, (-1, 1, 1))
        return np.asarray(
            multigammaln((df + n) / 2, size)
            - multigammaln(df / 2, size)
            + size / 2 * (np.log(kappa / (kappa + n)) - n * np.log(np.pi))
            + (df * np.linalg.slogdet(before)[1] - (df + n) * np.linalg.slogdet(after)[1]) / 2
        )

    def _log_likelihood(self, clusters: list[Cluster], relevant: tuple[int, ...]) -> Floats:
        rows, numeric = tuple(range(len(self._values))), tuple(range(self._size))
        own = tuple(at for at in relevant if at < self._size)
        total = self._normal(rows, numeric, True) - self._normal(rows, own, True)
        for cluster in clusters:
            total = total + self._normal(cluster, own, False)
            for at, shares in enumerate(map(np.array, self._settings["frequencies"]), self._size):
                codes = self._values[cluster, at]
                counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=len(shares))
                if at in relevant:
                    masses = self._prior["concentration"] * len(shares) * shares
                    total += (gammaln(masses + counts) - gammaln(masses)).sum()
                    total -= gammaln(masses.sum() + counts.sum()) - gammaln(masses.sum())
                else:
                    total += counts @ np.log(shares)
        return total
