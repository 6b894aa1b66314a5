"""Which covariates a similarity with one strength for all of them should see, by default.

A distance over many columns hardly feels the one along which the regression changes. Predictions
then mix clusters that belong to other parts of the space, and can be worse than one regression's.
"""

import numpy as np

from partita.mixture.problem import Problem
from partita.mixture.regression_prior import least_squares
from partita.mixture.screen import relevant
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


def with_chosen_covariates(problem: Problem, threads: int | None) -> Problem:
    """Where all together fail, keeps those along which the regression changes, if that helps."""
    spec, response = problem.spec, problem.encoding.response
    is_open = spec.similarity.leaves_covariates_open and spec.likelihood.prior is None
    is_plain = isinstance(response, Measured) and problem.tables.starts is None
    if not (is_open and is_plain) or len(spec.covariates) <= _FEW:
        return problem
    covariates, whole = problem.covariates(), Trial(problem, threads)
    if _beats_least_squares(whole):
        return problem
    ranked = relevant(covariates, problem.tables, has_variance=True)[:_FEW]
    candidates = [dict.fromkeys(ranked, 1.0)] if ranked else []
    candidates += [{name: _ALONE} for name in ranked]
    best, best_rank = problem, (False, 0.0)
    for chosen in candidates:
        trial = whole.under(dict.fromkeys(problem.powers, 0.0) | chosen)
        gain, error = trial.gain_over(whole)
        # Many tiny clusters can score well on rows that are nearly repeated, and predict badly.
        if gain > _CLEAR * error and (rank := (_beats_least_squares(trial), gain)) > best_rank:
            best, best_rank = trial.problem, rank
    return best


def _beats_least_squares(trial: Trial) -> bool:
    tables, response = trial.sampler.tables, trial.problem.encoding.response
    assert isinstance(response, Measured)
    rows = {name: table for name, table in tables.response.items() if name != "limits"}
    means = trial.predictor.responses(Tables(rows, tables.count, tables.covariates), 0.5, [])[:, 0]
    errors = response.standardise(means) - tables.rows[:, -1]
    return bool(np.mean(errors**2) < _BEATS * least_squares(tables)[1])
