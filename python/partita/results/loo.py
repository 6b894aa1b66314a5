"""Leave-one-out predictive scores, and the comparison of fits by them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from partita import _core
from partita.arrays import Floats
from partita.errors import ModelError
from partita.results.posterior import Posterior

if TYPE_CHECKING:
    from partita.results.fit import Fit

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
        chunk = np.ascontiguousarray(posterior.log_likelihood(start, min(start + step, n)))
        parts.append(_core.leave_one_out(chunk.reshape(-1, chunk.shape[2]), posterior.threads))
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
    totals = elpd.sum(), _standard_error(elpd), log_cpo.sum(), -2 * waic.sum()
    total, se, lpml, deviance = map(float, totals)
    return Loo(total, se, lpml, deviance, pointwise)


def compare(*fits: Fit | Mapping[str, Fit] | Sequence[Fit], **named: Fit) -> pl.DataFrame:
    """Ranks fits to the same responses by PSIS-LOO, best first.

    Takes fits as arguments, keywords, a list or a dict by name. The columns are `model, elpd, se,
    elpd_diff, se_diff, lpml, waic, unreliable`; differences are from the best fit.
    """
    entries = _by_name(fits, named)
    first, *others = entries
    for other in others:
        if not _same_responses(entries[first].posterior, entries[other].posterior):
            raise ModelError(
                f"{first!r} and {other!r} cannot be compared: they were not fitted to the same "
                "responses, on the same scale and in the same order, with the same subjects"
            )
    scores = sorted(((name, fit.loo()) for name, fit in entries.items()), key=lambda e: -e[1].elpd)
    best = scores[0][1]
    return pl.DataFrame(
        {
            "model": name,
            "elpd": loo.elpd,
            "se": loo.se,
            "elpd_diff": loo.elpd - best.elpd,
            "se_diff": _standard_error((loo.pointwise["elpd"] - best.pointwise["elpd"]).to_numpy()),
            "lpml": loo.lpml,
            "waic": loo.waic,
            "unreliable": loo.n_unreliable,
        }
        for name, loo in scores
    )


def _standard_error(terms: Floats) -> float:
    return float(np.sqrt(len(terms) * terms.var()))


def _by_name(fits: Sequence[object], named: Mapping[str, object]) -> dict[str, Fit]:
    from partita.results.fit import Fit

    pairs: list[tuple[object, object]] = []
    for item in (*fits, named):
        if isinstance(item, Mapping):
            pairs += item.items()
        else:
            pairs += [(None, fit) for fit in (item if isinstance(item, list | tuple) else [item])]
    entries = {}
    for place, (given, fit) in enumerate(pairs):
        if not isinstance(fit, Fit):
            raise ModelError(
                f"compare takes fits, as model.fit(data) returns them, not {fit!r:.80}"
            )
        name = f"{place}: {type(fit.model).__name__}" if given is None else str(given)
        if name in entries:
            raise ModelError(f"compare was given two fits named {name!r}")
        entries[name] = fit
    if not entries:
        raise ModelError("compare needs at least one fit")
    return entries


def _same_responses(a: Posterior, b: Posterior) -> bool:
    def responses(posterior: Posterior) -> pl.Series:
        column = posterior.data[posterior.roles.response]
        numeric = column.dtype.is_numeric() or column.dtype == pl.Boolean
        return column.cast(pl.Float64 if numeric else pl.String)

    # A probability and a density of the same 0/1 column are not on one scale.
    alike = a.n_subjects == b.n_subjects and (a.roles.levels is None) == (b.roles.levels is None)
    return alike and responses(a).equals(responses(b))
