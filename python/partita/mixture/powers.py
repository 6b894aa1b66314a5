"""Each covariate's power in the similarity, learnt from the clusters that the response has made.

Given a few draws of the patches, the powers are those under which a subject's covariates best
predict its cluster, with the subject left out of its patch and a price on each unit of power.
"""

import numpy as np

from partita.arrays import Flags, Floats, Integers
from partita.parts.features import Feature, Features
from partita.parts.similarities import Covariates
from partita.parts.similarities.auxiliary import KAPPA, SCALE, SHAPE

_SUBJECTS = 300
"""Scored in each draw."""
_PRICE, _PRICE_PER_SUBJECT = 4.0, 0.01
"""In log score. The second stays, since a covariate that steered the draws always predicts them
a little."""
_POWERS = np.array([0.0, 0.25, 0.5, 1.0])
"""The sampler is faster on covariates that share a power."""


def learnt_powers(
    covariates: Covariates, patches: Integers, clusters: Integers
) -> dict[str, float]:
    """`patches` and `clusters` are (draws, subjects)."""
    from scipy.optimize import minimize  # Slow to import, and a plain line has no need of it.

    rng, subjects = np.random.default_rng(0), patches.shape[1]
    numbers = covariates.continuous.read(covariates.frame).T
    codes = (
        Features(tuple(Feature(c, "code") for c in covariates.categorical)).read(covariates.frame).T
    )
    parts = []
    for patch, cluster in zip(patches.astype(np.intp), clusters, strict=True):
        scored = rng.permutation(subjects)[:_SUBJECTS]
        scored = scored[np.bincount(cluster)[cluster[scored]] > 1]
        is_own = patch[scored, None] == np.arange(patch.max() + 1)
        cluster_of = np.zeros(is_own.shape[1], np.intp)
        cluster_of[patch] = cluster
        gains = [_of_number(values, patch, scored, is_own) for values in numbers]
        gains += [_of_level(values, patch, scored, is_own) for values in codes]
        sizes = (np.bincount(patch) - is_own).clip(1e-9)
        parts.append((np.array(gains), np.log(sizes), cluster[scored, None] == cluster_of))
    count = max(sum(len(sizes) for _, sizes, _ in parts), 1)
    price = (_PRICE + np.log(len(covariates.names))) / subjects + _PRICE_PER_SUBJECT

    def loss(powers: Floats) -> tuple[float, Floats]:
        value, slope = price * powers.sum(), np.full(len(powers), price)
        for gains, log_sizes, is_right in parts:
            logs = np.tensordot(powers, gains, 1) + log_sizes
            weights = np.exp((logs - logs.max(axis=1, keepdims=True)).clip(-50))
            totals, rights = (
                each.sum(axis=1, keepdims=True) for each in (weights, weights * is_right)
            )
            value -= np.log(rights / totals).sum() / count
            slope -= np.tensordot(gains, weights * (is_right / rights - 1 / totals), 2) / count
        return float(value), slope

    start = np.full(len(covariates.names), 0.3)
    powers = minimize(
        loss, start, jac=True, bounds=[(0, 1)] * len(start), options={"maxiter": 25, "ftol": 1e-5}
    ).x
    nearest = _POWERS[np.abs(powers[:, None] - _POWERS).argmin(axis=1)]
    return dict(zip(covariates.names, nearest.tolist(), strict=True))


def _of_number(values: Floats, patch: Integers, scored: Integers, is_own: Flags) -> Floats:
    """(scored subjects, patches): the Student log density, up to what hardly varies."""
    is_seen, x = ~np.isnan(values), np.nan_to_num(values)
    count, total, squares = (
        np.bincount(patch, each) - is_own * each[scored, None] for each in (is_seen * 1.0, x, x**2)
    )
    kappa, shape = KAPPA + count, SHAPE + count / 2
    spread = (2 * SCALE + (squares - total**2 / kappa).clip(0)) * (1 + 1 / kappa)
    logs = np.log(shape / spread) / 2 - (shape + 0.5) * np.log1p(
        (x[scored, None] - total / kappa) ** 2 / spread
    )
    return np.asarray(logs * is_seen[scored, None])


def _of_level(values: Floats, patch: Integers, scored: Integers, is_own: Flags) -> Floats:
    is_seen, code = ~np.isnan(values), np.nan_to_num(values).astype(np.intp)
    counts = np.zeros((code.max() + 1, is_own.shape[1]))
    np.add.at(counts, (code[is_seen], patch[is_seen]), 1)
    own = is_own * is_seen[scored, None]
    logs = np.log(
        (counts[code[scored]] - own + 0.5) / (counts.sum(axis=0) - own + 0.5 * len(counts))
    )
    return np.asarray(logs * is_seen[scored, None])
