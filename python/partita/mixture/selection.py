"""Which covariates a similarity with one strength for all of them should see, by default.

A distance over many columns hardly feels the one along which the regression changes. Predictions
then mix clusters that belong to other parts of the space, and can be worse than one regression's.
"""

import dataclasses

import numpy as np

from partita.mixture.powers import learnt_powers
from partita.mixture.problem import Problem
from partita.mixture.regression_prior import least_squares
from partita.mixture.tables import Tables
from partita.mixture.trial import Trial
from partita.parts.measured import Measured

_FEW = 3
"""So few covariates are all kept."""
_ALONE = 3.0
"""The power of a covariate that is kept alone. It has the strength that several would share."""
_CLEAR = 3.0
"""Standard errors. It is more than two, as several candidates are tried."""
_BEATS = 0.7
"""The share of least squares' squared error under which all the covariates serve well."""
_DRAWS = np.array([11, 21, 31])


def with_chosen_covariates(problem: Problem, threads: int | None) -> Problem:
    """Where all together fail, keeps those that predict the clusters, if that scores better."""
    spec, response = problem.spec, problem.encoding.response
    is_open = spec.similarity.leaves_covariates_open and spec.likelihood.prior is None
    is_plain = isinstance(response, Measured) and problem.tables.starts is None
    if not (is_open and is_plain) or len(spec.covariates) <= _FEW:
        return problem
    covariates, whole = problem.covariates(), Trial(problem, threads)
    if _beats_least_squares(whole):
        return problem
    labels = whole.chains.some_labels(_DRAWS)
    sample = dataclasses.replace(covariates, frame=covariates.frame[whole.subjects])
    powers = learnt_powers(sample, labels, labels)
    ranked = sorted((name for name in powers if powers[name]), key=lambda name: -powers[name])
    candidates = [dict.fromkeys(ranked[:_FEW], 1.0)] if ranked else []
    candidates += [{name: _ALONE} for name in ranked[:_FEW]]
    best, best_gain, scores = problem, 0.0, whole.scores
    for chosen in candidates:
        trial = Trial(problem.with_powers(covariates, dict.fromkeys(powers, 0.0) | chosen), threads)
        gains = trial.scores - scores
        if gains.sum() > max(best_gain, _CLEAR * gains.std() * np.sqrt(len(gains))):
            best, best_gain = trial.problem, gains.sum()
    return best


def _beats_least_squares(trial: Trial) -> bool:
    tables, response = trial.sampler.tables, trial.problem.encoding.response
    assert isinstance(response, Measured)
    rows = {name: table for name, table in tables.response.items() if name != "limits"}
    means = trial.predictor.responses(Tables(rows, tables.count, tables.covariates), 0.5, [])[:, 0]
    errors = response.standardise(means) - tables.rows[:, -1]
    return bool(np.mean(errors**2) < _BEATS * least_squares(tables)[1])
