"""Which covariates a similarity with one strength for all of them should see, by default.

A distance over many columns hardly feels the one along which the regression changes. Predictions
then mix clusters that belong to other parts of the space, and can be worse than one regression's.
"""

from __future__ import annotations

import dataclasses

import numpy as np

from partita.mixture.pilot import Trial
from partita.mixture.powers import learnt_powers
from partita.mixture.problem import Problem

_FEW = 3
"""So few covariates are all kept."""
_DRAWS = np.array([11, 21, 31])


def with_chosen_covariates(problem: Problem, threads: int | None) -> Problem:
    """The problem with only those that best predict the clusters, if that clearly scores better."""
    spec = problem.spec
    is_open = spec.similarity.leaves_covariates_open and spec.likelihood.prior is None
    if not is_open or len(spec.covariates) <= _FEW:
        return problem
    covariates, whole = problem.covariates(), Trial(problem, threads)
    labels = whole.chains.some_labels(_DRAWS)
    sample = dataclasses.replace(covariates, frame=covariates.frame[whole.subjects])
    powers = learnt_powers(sample, labels, labels)
    ranked = sorted((name for name in powers if powers[name]), key=lambda name: -powers[name])
    best, scores = problem, whole.scores()
    for count in range(min(len(ranked), _FEW), 0, -1):
        chosen = {name: float(name in ranked[:count]) for name in powers}
        trial = Trial(problem.with_powers(covariates, chosen), threads)
        gains = trial.scores() - scores
        if gains.sum() > 2 * gains.std() * np.sqrt(len(gains)):
            best, scores = trial.problem, scores + gains
    return best
