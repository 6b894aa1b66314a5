"""Learns the hyperparameters once without each fold of the subjects.

There are hundreds of hyperparameters, enough to flatter a row's score even with the row itself
left out of the process. So each row is scored by the process that was learnt without its fold.
"""

import numpy as np

from partita.arrays import Floats
from partita.trend.learning import learn
from partita.trend.limits import truncate
from partita.trend.linear import LinearFit
from partita.trend.parameters import Prior
from partita.trend.process import Observed, Process
from partita.trend.training import Training

FOLDS = 3


def cross_fit(
    prior: Prior, observed: Observed, data: Training, line: LinearFit, threads: int | None
) -> tuple[list[Process], Floats, Floats]:
    """The processes, and each row's left-out smooths and latent law, as in `Process.settle`."""
    n, folds = len(data.values), [data.subjects % FOLDS == fold for fold in range(FOLDS)]
    left_out, latent = np.empty((n, data.shared.shape[1] + 2)), np.empty((n, 2))
    processes = []
    for fold, own in enumerate(folds):
        rows = np.flatnonzero(own if own.all() else ~own)
        parameters = learn(prior, data, observed.encoded, line, rows, fold)
        process, table, laws = Process.settle(parameters, observed, data, line.sites, threads)
        table[:, -1] += observed.encoded.missing @ parameters.missing
        left_out[own], latent[own] = table[own], laws[own]
        processes.append(process)
    if not data.unit_noise:
        latent[:, 1] += _missed_noise(data.limits, latent)
    return processes, left_out, latent


def _missed_noise(limits: Floats, latent: Floats) -> float:
    """On few rows the hyperparameters fit some of the noise. Rows they never saw show how much."""
    mean, variance = latent.T
    amounts = np.append(0, variance.mean() * 2.0 ** np.arange(-6, 3))
    scores = np.array([truncate(limits, mean, variance + added)[0].mean() for added in amounts])
    return float(amounts[scores.argmax()])
