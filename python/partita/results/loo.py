"""Leave-one-out predictive scores."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from partita import _core
from partita.arrays import Floats
from partita.results.posterior import Posterior

_CHUNK_BYTES = 128 * 2**20


@dataclass(frozen=True, eq=False, repr=False)
class Loo:
    """How well a fit predicts each subject from all the others, in the data's units."""

    elpd: float
    """The summed log predictive density by PSIS-LOO. Higher is better."""
    se: float
    """Its standard error over subjects."""
    lpml: float
    """The same sum without smoothing: the log pseudo marginal likelihood."""
    waic: float
    """On the deviance scale, so about −2 `elpd`. Lower is better."""
    pointwise: pl.DataFrame
    """Per subject: `elpd, log_cpo, elpd_waic, pareto_k, reliable`."""

    @property
    def pareto_k(self) -> Floats:
        """Each subject's tail shape; NaN where the importance ratios have no tail."""
        return self.pointwise["pareto_k"].to_numpy()

    @property
    def n_unreliable(self) -> int:
        """The number of subjects whose estimate rests on too few draws."""
        return int((~self.pointwise["reliable"]).sum())

    def __repr__(self) -> str:
        verdict = f"The estimates of all {self.pointwise.height:,} subjects are reliable."
        if self.n_unreliable:
            verdict = (
                f"The estimates of {self.n_unreliable:,} of {self.pointwise.height:,} subjects are "
                "unreliable (Pareto k too high) and may flatter the fit; see .pointwise."
            )
        return (
            f"elpd (PSIS-LOO) {self.elpd:.2f}, standard error {self.se:.2f}\n"
            f"LPML {self.lpml:.2f}\nWAIC {self.waic:.2f}\n{verdict}"
        )


def leave_one_out(posterior: Posterior) -> Loo:
    """Scores a few subjects at a time, so that memory does not grow with their number."""
    n, draws = posterior.n_subjects, posterior.traces()["k"].size
    step = max(1, _CHUNK_BYTES // (8 * draws))
    parts = []
    for start in range(0, n, step):
        chunk = np.ascontiguousarray(posterior.left_out(start, min(start + step, n)))
        parts.append(_core.leave_one_out(chunk, posterior.threads))
    draws = len(chunk)
    elpd, log_cpo, waic, pareto_k, effective = np.concatenate(parts).T
    # Nearly equal weights are safe whatever their tail's shape, which ties can inflate.
    limit = min(0.7, 1 - 1 / math.log10(max(draws, 2)))
    reliable = (pareto_k <= limit) | (effective >= max(50, draws / 2))
    pointwise = pl.DataFrame(
        {
            "elpd": elpd,
            "log_cpo": log_cpo,
            "elpd_waic": waic,
            "pareto_k": pl.Series(pareto_k, nan_to_null=True),
            "reliable": reliable,
        }
    )
    totals = elpd.sum(), standard_error(elpd), log_cpo.sum(), -2 * waic.sum()
    total, se, lpml, deviance = map(float, totals)
    return Loo(total, se, lpml, deviance, pointwise)


def standard_error(terms: Floats) -> float:
    """Of their sum."""
    return float(np.sqrt(len(terms) * terms.var()))
