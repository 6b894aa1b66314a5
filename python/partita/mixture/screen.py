"""The default power of each covariate, from whether the regression changes along it.

One regression is fitted to all rows. Within bins of a covariate, its residuals are tested for a
change in the intercept, in each slope and in the variance, as in model-based recursive
partitioning (Zeileis, Hothorn and Hornik, 2008). What is found is removed and the test repeated,
so that a strong covariate does not hide a weak one.
"""

import numpy as np

from partita.arrays import Floats, Integers
from partita.mixture.regression_prior import least_squares
from partita.mixture.tables import Tables
from partita.parts.features import Feature, Features
from partita.parts.similarities import Covariates

RELEVANT_BUDGET = 4.0
"""The relevant covariates share this much power, so that they do not drown the response."""
OTHERS_AT_FULL_POWER = 3.0
"""So few covariates with no sign of relevance do little harm. More fade by the inverse square."""

GROUPED_POWER = 0.7
"""At power 1, clusters also split to follow a skewed covariate's shape, and mix slowly when they
do. Subjects with several rows each tell their clusters apart without that much help."""

_LEAST_POWER = 0.05
_MOST_SUBJECTS = 5000
_BINS, _MOST_LEVELS, _ROUNDS = 5, 30, 3
_SIGNAL = 4.0
"""The prior variance of a bin's standardised score, if the covariate is relevant."""


def default_powers(
    covariates: Covariates, tables: Tables, *, has_variance: bool, keeps_others: bool
) -> dict[str, float]:
    """Covariates with no sign of relevance have some power only if it `keeps_others`."""
    names = covariates.names
    full = GROUPED_POWER if len(tables.rows) >= 1.5 * tables.count else 1.0
    if keeps_others and len(names) <= min(OTHERS_AT_FULL_POWER, RELEVANT_BUDGET):
        return dict.fromkeys(names, full)
    is_relevant = np.isin(names, relevant(covariates, tables, has_variance=has_variance))
    high = full * min(1.0, RELEVANT_BUDGET / max(int(is_relevant.sum()), 1))
    others = high * min(1.0, OTHERS_AT_FULL_POWER / max(int((~is_relevant).sum()), 1)) ** 2
    powers = np.where(is_relevant, high, others if keeps_others and others >= _LEAST_POWER else 0.0)
    return dict(zip(names, powers.round(3).tolist(), strict=True))


def relevant(covariates: Covariates, tables: Tables, *, has_variance: bool) -> list[str]:
    """The covariates along which the regression changes, the clearest first."""
    names, evidence = covariates.names, _evidence(covariates, tables, has_variance)
    return [names[at] for at in np.argsort(-evidence) if evidence[at] > np.log(2 * len(names))]


def _evidence(covariates: Covariates, tables: Tables, has_variance: bool) -> Floats:
    """Each covariate's log Bayes factor for a change along it."""
    chosen = np.arange(tables.count)
    if len(chosen) > _MOST_SUBJECTS:
        chosen = np.sort(np.random.default_rng(0).choice(chosen, _MOST_SUBJECTS, replace=False))
    sample = tables.take(chosen)
    owner = np.arange(len(chosen)) if (owners := sample.owners()) is None else owners
    firsts = np.flatnonzero(np.diff(owner, prepend=-1))
    design, residuals = sample.rows[:, :-1], least_squares(sample)[2]
    bins = [column[owner] for column in _bins(covariates, chosen)]

    evidence = np.full(len(bins), -np.inf)
    for _ in range(_ROUNDS):
        spread = np.abs(residuals) - np.abs(residuals).mean()
        scores = np.column_stack([design * residuals[:, None], spread * has_variance])
        scores = scores if len(firsts) == len(scores) else np.add.reduceat(scores, firsts)
        tests = np.array([_log_bayes_factors(column[firsts], scores) for column in bins])
        # Half of the prior is on the intercept and the variance, and half on the slopes.
        tests[:, 1:-1] -= np.log(max(design.shape[1] - 1, 1) / 2)
        found = np.logaddexp.reduce(tests, axis=1) - np.log(4)
        evidence = np.maximum(evidence, found)
        for at in np.argsort(-found)[: (found > np.log(2 * len(bins))).sum()]:
            for column in (0, tests[at, :-1].argmax()):
                x = design[:, column]
                slopes = np.bincount(bins[at], x * residuals) / (np.bincount(bins[at], x * x) + 1)
                residuals = residuals - slopes[bins[at]] * x
    return evidence


def _bins(covariates: Covariates, chosen: Integers) -> list[Integers]:
    """Each covariate's quantile bin or level, from 1. A missing value is in bin 0."""
    frame, found = covariates.frame[chosen], []
    for values in covariates.continuous.read(frame).T:
        seen = np.sort(values[~np.isnan(values)])
        edges = seen[len(seen) * np.arange(1, _BINS) // _BINS] if seen.size else seen
        found.append(np.where(np.isnan(values), 0, np.searchsorted(edges, values) + 1))
    codes = Features(tuple(Feature(column, "code") for column in covariates.categorical))
    for values in codes.read(frame).T:
        found.append(np.nan_to_num(values % _MOST_LEVELS + 1).astype(np.intp))
    return found


def _log_bayes_factors(bins: Integers, scores: Floats) -> Floats:
    """For each column of scores, the evidence that its mean differs between the bins."""
    present = np.flatnonzero(np.bincount(bins))
    indicators = (present[:, None] == bins).astype(np.float64)
    statistic = ((indicators @ scores) ** 2 / (indicators @ scores**2 + 1e-300)).sum(axis=0)
    factors: Floats = (
        statistic * _SIGNAL / (1 + _SIGNAL) - (len(present) - 1) * np.log1p(_SIGNAL)
    ) / 2
    return factors
