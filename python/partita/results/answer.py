"""The answer of a mixture of regressions, in plain words."""

from collections.abc import Callable

import numpy as np
import polars as pl

from partita.arrays import Flags, Floats, Integers
from partita.results.layout import cell
from partita.results.posterior import Posterior

_SAMPLE = 500
_SMALL_SHARE, _SMALL_SIZE = 0.02, 3
"""A cluster within either is a few unusual subjects, and not a subgroup."""
_TAIL_SHARE = 0.05
"""So is one within this whose regression is the largest cluster's: it is the noise's heavy tail."""
_TELLS_APART = 0.25
"""The covariates tell clusters apart if they remove this share of a blind guess's errors."""


def in_words(
    posterior: Posterior, partition: Integers, assign: Callable[[Integers], Floats]
) -> list[str]:
    """`assign` gives some subjects' probabilities of each cluster, from their covariates alone."""
    law, sizes = posterior.n_clusters(), np.bincount(partition)
    chance = f"{law.filter(pl.col('k') > 1)['probability'].sum():.0%}"
    large = np.flatnonzero(sizes > max(_SMALL_SHARE * sizes.sum(), _SMALL_SIZE))
    table = posterior.cluster_coefficients(partition, 0.9) if len(large) > 1 else pl.DataFrame()
    if len(large) > 1:
        is_tail = (sizes <= _TAIL_SHARE * sizes.sum()) & _has_first_regression(table)
        large = large[~is_tail[large] | (large == 0)]
    odd = int(sizes.sum() - sizes[large].sum())
    if not large.size:
        return ["The data are too few, or too scattered, to show subgroups."]
    apart = (
        [
            f"{odd:,} of the subjects {'stands' if odd == 1 else 'stand'} apart, in too small a "
            "cluster to describe."
        ]
        if odd
        else []
    )
    if len(large) == 1:
        if float(chance[:-1]) < 50 or odd:
            return [
                "No subgroups were found: one cluster describes the data. The probability of "
                f"more than one, counting even a single outlier, is {chance}.",
                *apart,
            ]
        return [
            f"No subgroups can be named. More than one cluster is likely ({chance}), but they "
            "overlap too much to say who is in which, as when the noise is not normal."
        ]
    listed = ", ".join(f"{size:,}" for size in sizes[large[:8]]) + (
        ", ..." if len(large) > 8 else ""
    )
    return [
        f"There are {len(large):,} clusters, of {listed} subjects. The probability of more than "
        f"one is {chance}.",
        *apart,
        _differences(table[large]),
        _separation(posterior, partition, assign),
    ]


def _has_first_regression(table: pl.DataFrame) -> Flags:
    """Whether each cluster's intervals for all its coefficients overlap the first one's."""
    lower, upper = (
        table.select(pl.col(rf"^(intercept|beta\[.*\])_{end}$")).to_numpy()
        for end in ("lower", "upper")
    )
    return np.asarray(((lower <= upper[0]) & (lower[0] <= upper)).all(axis=1))


def _differences(table: pl.DataFrame) -> str:
    """The parameters for which two clusters' intervals do not overlap, the clearest first."""
    found = []
    for name in [name for name in table.columns if f"{name}_lower" in table.columns]:
        values = table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy().T
        mean, lower, upper = values
        if np.isfinite(values).all() and lower.max() > upper.min():
            what = f"the slope on {name[5:-1]}" if name.startswith("beta[") else f"the {name}"
            clarity = np.ptp(mean) / max(np.mean(upper - lower), 1e-300)
            found.append(
                (-clarity, f"{what} ({cell(float(mean.min()))} to {cell(float(mean.max()))})")
            )
    if not found:
        return "No one parameter clearly differs between them."
    more = f", and in {len(found) - 3} more" if len(found) > 3 else ""
    return f"They differ in {', '.join(text for _, text in sorted(found)[:3])}{more}."


def _separation(
    posterior: Posterior, partition: Integers, assign: Callable[[Integers], Floats]
) -> str:
    hidden = "so they describe the shape of the noise, or groups that no covariate records"
    if not posterior.roles.covariates:
        return f"The model has no covariates to tell them apart, {hidden}."
    subjects = np.random.default_rng(0).permutation(len(partition))[:_SAMPLE]
    right = np.mean(assign(subjects).argmax(axis=1) == partition[subjects])
    blind = np.mean(partition[subjects] == np.bincount(partition).argmax())
    figures = (
        f"they place {right:.0%} of the subjects, "
        f"where guessing the largest cluster places {blind:.0%}"
    )
    if right - blind > _TELLS_APART * (1 - blind):
        return f"The covariates tell them apart: {figures}."
    return f"The covariates do not tell the clusters apart ({figures}), {hidden}."
