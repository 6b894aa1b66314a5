"""Plots of the partition."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from partita.arrays import Integers
from partita.checks import choice
from partita.errors import ModelError
from partita.plot.canvas import MOST_LINES, PLAIN, labelled, legend
from partita.results.clusters import is_measured, profile_columns
from partita.results.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

_MOST_PIXELS = 1000
_MOST_POINTS = 20_000
_FEW_VALUES = 6


def n_clusters(fit: Fit, ax: Axes | None) -> Axes:
    law = fit.n_clusters().filter(pl.col("probability") >= pl.col("probability").max() / 1e4)
    ax = labelled(ax, "number of clusters", "posterior probability")
    ax.bar(law["k"].to_numpy(), law["probability"].to_numpy())
    ax.set_xlim(law["k"][0] - 1.5, law["k"][-1] + 1.5)
    ax.locator_params("x", integer=True)
    return ax


def coclustering(fit: Fit, partition: ArrayLike | None, ax: Axes | None) -> Axes:
    labels = fit._partition(partition)
    order = np.argsort(labels, kind="stable")
    shown = order[spread(len(order), _MOST_PIXELS)]
    shares, groups = fit.coclustering(shown), labels[shown]
    # Within a cluster, the firmest members come first.
    firmness = np.where(groups[:, None] == groups, shares, 0).sum(axis=1)
    within = np.lexsort((-firmness, groups))
    some = f" ({len(shown):,} of {len(order):,})" if len(shown) < len(order) else ""
    ax = labelled(ax, f"subjects, by cluster{some}", "")
    image = ax.imshow(shares[np.ix_(within, within)], vmin=0, vmax=1, cmap="Blues")
    ax.figure.colorbar(image, ax=ax, label="probability of sharing a cluster")
    names, starts, sizes = np.unique(groups, return_index=True, return_counts=True)
    wide = sizes >= len(shown) / 25
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks((starts + (sizes - 1) / 2)[wide], [str(name) for name in names[wide]])
    return ax


def clusters(
    fit: Fit, x: str | None, y: str | None, partition: ArrayLike | None, ax: Axes | None
) -> Axes:
    posterior = fit.posterior
    table = posterior.data if posterior.roles.subject is None else fit.subjects()
    others = [column for column in profile_columns(posterior) if column.name not in (x, y)]
    spare = [] if x and y else most_telling(fit, others)
    if x is None and not spare:
        raise ModelError("this fit has no covariate to plot its clusters over")
    x = spare.pop(0) if x is None else choice("x", x, table.columns)
    y = (spare[0] if spare else None) if y is None else choice("y", y, table.columns)
    shown = spread(table.height, _MOST_POINTS)
    labels = fit._partition(partition)[shown]
    ax = labelled(ax, x, y or "cluster")
    across = _coordinates(table[x][shown], ax.xaxis)
    up = _coordinates(table[y][shown] if y else pl.Series(labels).cast(pl.String), ax.yaxis)
    # Past the colour cycle, the smallest clusters share grey.
    pooled = labels.max() >= MOST_LINES
    groups = np.minimum(labels, MOST_LINES - 3) if pooled else labels
    handles, names = [], []
    for group in np.unique(groups):
        rest, chosen = pooled and group == groups.max(), groups == group
        colour = "0.6" if rest else f"C{group}"
        handles.append(ax.scatter(across[chosen], up[chosen], **dots(len(shown)), color=colour))
        names.append("others" if rest else f"cluster {group}")
    legend(ax, handles, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def most_telling(fit: Fit, columns: list[pl.Series]) -> list[str]:
    """The names, with the important first, but few-valued columns last, as they draw stripes."""
    names = [column.name for column in columns]
    if len(names) > 1 and len(fit.posterior.roles.covariates) > 1:
        ranked = fit.relevance()["covariate"].to_list() + names
        columns = sorted(columns, key=lambda column: ranked.index(column.name))
    columns = sorted(columns, key=lambda column: (not is_continuous(column), _has_few(column)))
    return [column.name for column in columns]


def _has_few(column: pl.Series) -> bool:
    return column.drop_nulls().n_unique() <= min(_FEW_VALUES, len(column) / 4)


def is_continuous(column: pl.Series) -> bool:
    return is_measured(column) and column.drop_nulls().n_unique() > 2


def spread(n: int, most: int) -> Integers:
    """At most `most` positions, evenly spread over `n`."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(np.int64)


def dots(n: int) -> dict[str, Any]:
    """A marker style that suits `n` points."""
    return {"s": float(np.clip(600 / np.sqrt(n), 4, 20)), "linewidths": 0, "alpha": 0.8}


def plottable(column: pl.Series) -> NDArray[Any]:
    """Values that matplotlib can place; durations are in days."""
    if column.dtype == pl.Duration:
        return np.asarray(column.to_numpy() / np.timedelta64(1, "D"))
    return column.to_numpy()


def _coordinates(column: pl.Series, axis: Axis) -> NDArray[Any]:
    """Continuous values as they are, and levels as jittered ticks on `axis`."""
    if is_continuous(column) and not (_has_few(column) and column.dtype.is_numeric()):
        return plottable(column)
    values = column if is_measured(column) else column.cast(pl.String)
    levels = values.drop_nulls().unique().sort()
    axis.set_ticks(range(len(levels)), [str(level) for level in levels], **PLAIN)
    jitter = np.random.default_rng(list(column.name.encode())).uniform(-0.2, 0.2, len(column))
    return np.asarray(values.rank("dense").cast(pl.Float64).to_numpy() - 1 + jitter)
