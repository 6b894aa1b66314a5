"""Which columns `Mixture` may not set aside, from a short run with a seed of its own.

A column that the others predict well could be dropped, or could stand in for one of them. Each such
choice is a mode of its own, with its own clusters, and chains do not pass between them. So only a
column that has little to do with the clusters' columns may be irrelevant.
"""

import dataclasses

import numpy as np

from partita.joint.prior import default_moves, first_updates
from partita.joint.relevance import importance
from partita.mixture.sampler import Sampler
from partita.mixture.tables import Tables
from partita.running.length import Request
from partita.running.workers import Workers

_MOST_ROWS = 2000
_RUN = Request.checked(draws=8, burn_in=48, thin=2, chains=3, seed=0)
_LEAST_IMPORTANCE = 0.05
_LEAST_EXPLAINED = 0.3


def with_pinned_columns(sampler: Sampler, threads: int | None) -> Sampler:
    columns = sampler.settings["response"]["columns"]
    if (size := len(columns["numeric"])) < 2:
        return sampler
    rows = np.sort(np.random.default_rng(0).permutation(sampler.tables.count)[:_MOST_ROWS])
    values = sampler.tables.response["columns"][rows]
    trial = Sampler(
        sampler.settings | {"response": {"columns": columns | {"start": first_updates(len(rows))}}},
        Tables({"columns": values}, len(rows)),
        default_moves(len(rows)),
    )
    chains, stop = trial.start(_RUN, Workers(threads, progress=False))
    if stop is not None:
        raise stop
    is_used = chains.part("relevant")[:, -1, :size].any(axis=0)
    labels = chains.labels[:, -1]
    used = [
        at
        for at in np.flatnonzero(is_used)
        if importance(values[:, at], labels, is_numeric=True) > _LEAST_IMPORTANCE
    ]
    numbers = np.nan_to_num(values[:, :size]).clip(-5, 5)
    numbers -= numbers.mean(axis=0)

    def is_explained(at: int) -> bool:
        own, others = numbers[:, at], numbers[:, [each for each in used if each != at]]
        left = own - others @ np.linalg.lstsq(others, own, rcond=None)[0]
        spare = max(len(own) - 1 - others.shape[1], 0) / (len(own) - 1)
        return bool(left @ left < (1 - _LEAST_EXPLAINED) * spare * (own @ own))

    response = {"columns": columns | {"pinned": list(filter(is_explained, range(size)))}}
    return dataclasses.replace(sampler, settings=sampler.settings | {"response": response})
