"""The exact posterior of a small problem, by visiting every partition."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from partita.arrays import Floats
from partita.errors import ModelError
from partita.mixture.problem import NESTING_MASS
from partita.models.partition_model import PartitionModel
from partita.parts.cohesions import DP
from partita.reference.cohesions import log_prior
from partita.reference.likelihoods import Regression
from partita.reference.marginals import Conjugate, Integrated
from partita.reference.problem import Problem
from partita.reference.similarities import log_similarity

MOST_SUBJECTS = 9

type Cluster = tuple[int, ...]


def partitions(n: int) -> Iterator[list[Cluster]]:
    """Every partition of 0..n-1, with clusters in order of their first member."""
    if not n:
        yield []
        return
    for clusters in partitions(n - 1):
        for j, cluster in enumerate([*clusters, ()]):
            yield [*clusters[:j], (*cluster, n - 1), *clusters[j + 1 :]]


class Enumeration:
    """The posterior of `model` given `data`, and the predictive law of the first row of `new`.

    A plain Gaussian likelihood is exact to rounding. Others, and parameters that clusters share,
    are integrated numerically over their prior, to about 0.002 if it is not vague.
    """

    def __init__(self, model: PartitionModel, data: object, new: object = None) -> None:
        self._problem = problem = Problem(model, data, new)
        if problem.n > MOST_SUBJECTS:
            raise ModelError(f"enumeration takes {MOST_SUBJECTS} subjects at most, not {problem.n}")
        regression = Regression(problem)
        self._marginals = (Conjugate if regression.conjugate else Integrated)(problem, regression)
        self._log_marginal = cache(self._marginals.log_marginal)
        log_g = log_similarity(problem)
        self._log_g = cache(lambda cluster: log_g(list(cluster)))

        every = list(partitions(problem.n))
        log_joint = np.array([self._log_joint(clusters) for clusters in every])
        joint = softmax(log_joint)
        self.log_total = float(logsumexp(log_joint, b=1 / log_joint.shape[1]))
        """The log evidence (of log gaps, for gap times), up to a constant set by the covariates."""
        self.probabilities: Floats = joint.sum(axis=1)
        self.labels = np.zeros((len(every), problem.n), np.int64)
        """(partitions, subjects), matching `probabilities`."""
        for labels, clusters in zip(self.labels, every, strict=True):
            for j, cluster in enumerate(clusters):
                labels[list(cluster)] = j
        self.coefficients: Floats = joint.sum(axis=0) @ self._marginals.common.coefficients
        """The posterior means of the shared coefficients."""
        self._places = None if new is None else self._weigh_places()

    def _log_joint(self, clusters: list[Cluster]) -> Any:
        """One value for each of the common parameters' points. A new row has no response."""
        return self._log_prior(clusters) + sum(self._log_marginal(self._seen(c)) for c in clusters)

    def _log_prior(self, clusters: list[Cluster]) -> float:
        """In a nested model, this sums over the ways to cut each cluster into patches."""
        if not self._problem.spec.nested:
            return self._log_patches(clusters)
        terms = []
        for cuts in itertools.product(*(list(partitions(len(cluster))) for cluster in clusters)):
            patches = [
                tuple(cluster[at] for at in patch)
                for cluster, cut in zip(clusters, cuts, strict=True)
                for patch in cut
            ]
            gathering = log_prior(DP(NESTING_MASS), [len(cut) for cut in cuts])
            terms.append(self._log_patches(patches) + gathering)
        return float(logsumexp(terms))

    def _log_patches(self, patches: list[Cluster]) -> float:
        sizes = [len(patch) for patch in patches]
        return log_prior(self._problem.spec.cohesion, sizes) + sum(map(self._log_g, patches))

    def _seen(self, cluster: Cluster) -> Cluster:
        return cluster[:-1] if cluster[-1] == self._problem.n else cluster

    def _weigh_places(self) -> dict[Cluster, Any]:
        """The probability that the new row's companions are each set of subjects."""
        n = self._problem.n
        every = list(partitions(n + 1))
        places: dict[Cluster, Any] = defaultdict(float)
        weights = softmax([self._log_joint(clusters) for clusters in every])
        for clusters, weight in zip(every, weights, strict=True):
            places[next(cluster[:-1] for cluster in clusters if cluster[-1] == n)] += weight
        return places

    def n_clusters(self) -> Floats:
        """P(k = 1), P(k = 2), ..., P(k = n)."""
        law = np.bincount(self.labels.max(axis=1), self.probabilities)
        return np.asarray(law, np.float64)

    def coclustering(self) -> Floats:
        """(subjects, subjects)."""
        together = self.labels[:, :, None] == self.labels[:, None, :]
        return np.asarray(np.tensordot(self.probabilities, together, 1), np.float64)

    def top_probabilities(self, n: int = 3) -> Floats:
        """The probabilities of the `n` most probable partitions."""
        return np.sort(self.probabilities)[::-1][:n]

    def mean(self) -> float:
        """The new row's mean: of its level from 0 if binary or ordinal, and of the log of a gap."""
        return self._predict("mean", 1.0)

    def density(self, y: float) -> float:
        """The new row's density at `y`, or the probability of the level numbered `y`."""
        return self._predict("density", y) / (y if self._problem.is_log else 1)

    def survival(self, y: float) -> float:
        """The probability that the new row's continuous response exceeds `y`."""
        return self._predict("survival", y)

    def _predict(self, what: str, y: float) -> float:
        if self._places is None or self._problem.new is None:
            raise ModelError("give `new` to predict")
        value = np.log(y) if self._problem.is_log else y
        new = dataclasses.replace(self._problem.new, y=np.array([value], np.float64))
        terms = (w @ self._marginals.predictive(c, new, what) for c, w in self._places.items())
        total = float(sum(terms))
        # Where subjects may stop, a gap's law is given that there is one.
        return (
            total / self._predict("going", 1.0)
            if self._problem.spec.stopping and what != "going"
            else total
        )
