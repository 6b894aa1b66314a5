"""A plain Gibbs sampler for every product partition model."""

from dataclasses import dataclass

import numpy as np

from partita.arrays import Floats, Integers
from partita.errors import ModelError
from partita.models.partition_model import PartitionModel
from partita.reference.cohesions import CohesionState
from partita.reference.kernels import Augmented, Collapsed, Metropolis
from partita.reference.likelihoods import Regression
from partita.reference.problem import Problem
from partita.reference.similarities import log_similarity


@dataclass(frozen=True)
class Draws:
    """One chain. Each array has a row per draw."""

    labels: Integers
    coefficients: Floats
    """The shared coefficients, then the by-occasion ones, occasion by occasion."""
    cuts: Floats
    """The cut points after the first, which is 0."""
    tau2: Floats


def sample(
    model: PartitionModel, data: object, *, draws: int = 1000, burn_in: int = 100, seed: int = 0
) -> Draws:
    """Posterior draws for `model`, whose priors must be given, starting from one cluster."""
    problem, rng = Problem(model, data), np.random.default_rng(seed)
    if problem.spec.nested:
        raise ModelError("the reference samples only plain models; enumerate a nested one")
    regression = Regression(problem)
    collapsed = regression.conjugate and not regression.common_size
    uncollapsed = Metropolis if regression.is_count or regression.stops else Augmented
    kernel = Collapsed(problem, regression) if collapsed else uncollapsed(problem, regression, rng)
    cohesion, log_g = CohesionState(problem.spec.cohesion, problem.n), log_similarity(problem)

    labels = np.zeros(problem.n, np.int64)
    clusters = [list(range(problem.n))]
    scores, alone = [log_g(clusters[0])], [log_g([i]) for i in range(problem.n)]
    kept = []
    for _ in range(burn_in + draws):
        for i in range(problem.n):
            home = int(labels[i])
            clusters[home].remove(i)
            kernel.remove(i, home, emptied=not clusters[home])
            joined = [
                scores[j] if j == home else log_g([*members, i])
                for j, members in enumerate(clusters)
            ]
            if clusters[home]:
                scores[home] = log_g(clusters[home])
            else:
                del clusters[home], scores[home], joined[home]
                labels[labels > home] -= 1
            joined.append(alone[i])

            weights = cohesion.log_weights([len(members) for members in clusters])
            weights += np.subtract(joined, [*scores, 0.0]) + kernel.log_weights(i)
            labels[i] = j = int(np.argmax(weights + rng.gumbel(size=len(weights))))
            if j == len(clusters):
                clusters.append([])
                scores.append(0.0)
            clusters[j].append(i)
            scores[j] = joined[j]
            kernel.add(i, j)
        cohesion.update([len(members) for members in clusters], rng)
        common = kernel.update(labels)
        shared = (
            ([], [], [])
            if common is None
            else (common.coefficients, common.cuts[2:-1], common.tau2)
        )
        kept.append((labels.copy(), *shared))
    return Draws(*(np.array(column) for column in zip(*kept[burn_in:], strict=True)))
