"""Ranking fits by their leave-one-out scores."""

from collections.abc import Mapping, Sequence

import polars as pl

from partita.errors import ModelError
from partita.results.fit import Fit
from partita.results.loo import standard_error
from partita.results.posterior import Posterior


def compare(*fits: Fit | Mapping[str, Fit] | Sequence[Fit], **named: Fit) -> pl.DataFrame:
    """Ranks fits to the same responses by PSIS-LOO, best first.

    The columns are `model, elpd, se, elpd_diff, se_diff, lpml, waic, unreliable`; differences are
    from the best fit.

    Parameters
    ----------
    fits, named : Fits as arguments, in a list or a dict by name, or as keywords.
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
            "se_diff": standard_error((loo.pointwise["elpd"] - best.pointwise["elpd"]).to_numpy()),
            "lpml": loo.lpml,
            "waic": loo.waic,
            "unreliable": loo.n_unreliable,
        }
        for name, loo in scores
    )


def _by_name(fits: Sequence[object], named: Mapping[str, object]) -> dict[str, Fit]:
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

    if not (a.roles.response and b.roles.response):
        return a.roles.response == b.roles.response and a.data.equals(b.data)
    # A probability and a density of the same 0/1 column are not on one scale.
    alike = a.n_subjects == b.n_subjects and (a.roles.levels is None) == (b.roles.levels is None)
    return alike and responses(a).equals(responses(b))
