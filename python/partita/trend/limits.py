"""Responses known only to lie between limits, by expectation propagation (Minka, 2001).

Each such row is stood in for by a *site*: a Gaussian observation of its latent response, with its
own variance. An exact row is its own site, with no variance.
"""

import numpy as np
from scipy.special import log_ndtr

from partita.arrays import Floats

_LEAST_PRECISION = 1e-4
"""Of a site, relative to the row's left-out law."""
_NARROW = 1e-3
"""Limits closer than this many standard deviations are one value."""


def _log_normal(z: Floats) -> Floats:
    return np.asarray(-0.5 * z**2 - 0.5 * np.log(2 * np.pi))


def truncate(limits: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """A normal law's log mass (or density) between the limits, and its mean and variance there."""
    sd = np.sqrt(variance)
    low, high = np.clip((limits.T - mean) / sd, -1e6, 1e6)
    width = (limits[:, 1] - limits[:, 0]) / sd
    shift, spread = (low + high) / 2, np.zeros_like(sd)
    score = _log_normal(shift) + np.log(np.where(width > 0, width, 1 / sd))
    wide = high - low > _NARROW
    # Mirrored into the left half, where small probabilities keep their digits.
    side = np.where(shift[wide] > 0, -1, 1)
    low, high = np.sort([side * low[wide], side * high[wide]], axis=0)
    top = log_ndtr(high)
    score[wide] = top + np.log1p(-np.exp(log_ndtr(low) - top))
    at_low, at_high = np.exp(_log_normal(np.array([low, high])) - score[wide])
    shift[wide] = side * (at_low - at_high)
    spread[wide] = np.clip(1 + low * at_low - high * at_high - shift[wide] ** 2, 0, 1)
    return score, mean + sd * shift, variance * spread


def first_sites(limits: Floats) -> Floats:
    """(rows, 2): sites' values and variances, were the latent responses standard normal."""
    return sites(limits, np.zeros(len(limits)), np.ones(len(limits)))


def sites(limits: Floats, mean: Floats, variance: Floats) -> Floats:
    """The sites that turn each row's left-out law into one with its truncated moments."""
    _, within, spread = truncate(limits, mean, variance)
    kept = np.minimum(spread / variance, 1 - _LEAST_PRECISION)
    result = np.column_stack([mean + (within - mean) / (1 - kept), variance * kept / (1 - kept)])
    exact = limits[:, 0] == limits[:, 1]
    result[exact, 0] = limits[exact, 0]
    return result


def damped(old: Floats, new: Floats, step: float = 0.8) -> Floats:
    """Part of the way between sites, in natural parameters, as moving all at once overshoots."""
    result, soft = new.copy(), (old[:, 1] > 0) & (new[:, 1] > 0)
    before, after = (1 - step) / old[soft, 1], step / new[soft, 1]
    result[soft, 1] = 1 / (before + after)
    result[soft, 0] = (before * old[soft, 0] + after * new[soft, 0]) * result[soft, 1]
    return result
