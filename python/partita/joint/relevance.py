"""How much each column has to do with the clusters."""

import numpy as np

from partita.arrays import Floats, Integers

_BINS = 8


def importance(values: Floats, draws: Integers, *, is_numeric: bool) -> float:
    """1 − exp(−2 I), for the mutual information I of a column and the clusters in some draws.

    For normal clusters that overlap it is about R², but it also sees spreads that differ. What
    shuffled labels give is taken off I, so that a useless column has about 0.
    """
    is_there = ~np.isnan(values)
    values, draws = values[is_there], draws[:, is_there]
    if is_numeric and len(values):
        edges = np.quantile(values, np.arange(1, _BINS) / _BINS)
        values = (
            np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
        ) * 1.0
    codes, rng = values.astype(np.intp), np.random.default_rng(0)
    excess = [
        _joint_entropy(codes, rng.permutation(labels)) - _joint_entropy(codes, labels)
        for labels in draws
    ]
    return float(-np.expm1(-2 * max(float(np.mean(excess)), 0.0)))


def _joint_entropy(codes: Integers, labels: Integers) -> float:
    counts = np.bincount(codes * (int(labels.max(initial=0)) + 1) + labels.astype(np.intp))
    shares = counts[counts > 0] / max(len(codes), 1)
    return float(-shares @ np.log(shares))
