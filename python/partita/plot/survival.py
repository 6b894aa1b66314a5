"""Survival curves, of a response or of the next gap."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from partita.arrays import Floats
from partita.plot.canvas import MOST_LINES, labelled, legend
from partita.plot.predictive import lines, span
from partita.results import arguments
from partita.results.posterior import Posterior

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_POINTS = 80
_BEYOND = 1.15
"""The default grid runs to this many times the longest follow-up."""


class Times(Protocol):
    """A fit of a numeric response."""

    @property
    def posterior(self) -> Posterior: ...

    def kaplan_meier(self, partition: ArrayLike | None) -> pl.DataFrame: ...

    def survival_bands(self, new: object, grid: ArrayLike, level: float) -> pl.DataFrame: ...

    def cluster_survival(
        self, grid: ArrayLike, partition: ArrayLike | None, level: float
    ) -> pl.DataFrame: ...


class Gaps(Protocol):
    """A fit of gap times."""

    @property
    def posterior(self) -> Posterior: ...

    def membership(self) -> Floats: ...

    def predict(self, new: object) -> pl.DataFrame: ...

    def survival(self, new: object, grid: ArrayLike, waited: object) -> Floats: ...

    def next_gap(
        self, subjects: Sequence[Any], waited: object, level: float, new: object
    ) -> pl.DataFrame: ...

    def next_gap_survival(
        self, grid: ArrayLike, subjects: Sequence[Any], waited: object, new: object
    ) -> Floats: ...


def of_times(
    fit: Times,
    new: object,
    grid: ArrayLike | None,
    partition: ArrayLike | None,
    level: float,
    ax: Axes | None,
) -> Axes:
    name, whole = fit.posterior.roles.response, np.zeros(fit.posterior.n_subjects, np.int64)
    seen = fit.kaplan_meier(partition if new is None else whole)
    first, last = seen["time"].to_numpy().min(), seen["time"].to_numpy().max()
    start = min(first, 0)
    if grid is None:
        grid = np.linspace(start, start + _BEYOND * (last - start), _POINTS)
    if new is None:
        kind, curves = "cluster", fit.cluster_survival(grid, partition, level)
    else:
        kind, curves = "row", fit.survival_bands(new, grid, level)
    ax = labelled(ax, name, "survival probability")
    entries: dict[str, Artist] = {}
    for at, curve in enumerate(curves.partition_by(kind)[: MOST_LINES - 2]):
        time, chance, lower, upper = curve["time", "survival", "lower", "upper"].to_numpy().T
        entries[f"{kind} {at}"] = ax.plot(time, chance, color=f"C{at}")[0]
        ax.fill_between(time, lower, upper, color=f"C{at}", alpha=0.2, linewidth=0)
    for at, steps in enumerate(seen.partition_by("cluster")[: MOST_LINES - 2]):
        style: dict[str, Any] = {"color": f"C{at}" if new is None else "0.3", "linewidth": 0.8}
        line = ax.step([start, *steps["time"]], [1, *steps["survival"]], where="post", **style)
        entries.setdefault("Kaplan–Meier" + ", all rows" * (new is not None), line[0])
    if seen["censored"].sum():
        entries["end of follow-up"] = ax.axvline(last, color="0.3", linestyle=":", linewidth=1)
    legend(ax, list(entries.values()), list(entries))
    ax.set_ylim(0, 1.02)
    return ax


def of_gaps(
    fit: Gaps,
    longest: float,
    new: object,
    subjects: Sequence[Any] | None,
    waited: object,
    grid: ArrayLike | None,
    ax: Axes | None,
) -> Axes:
    subject = str(fit.posterior.roles.subject)
    if (known := arguments.identifiers(subjects)) is not None:
        points = _reach(fit.next_gap(known, waited, 0.9, new), longest) if grid is None else grid
        values = fit.next_gap_survival(points, known, waited, new)
        names = [f"{subject} {who}" for who in known]
    else:
        rows = _firmest_members(fit, subject) if new is None else new
        points = _reach(fit.predict(rows), longest) if grid is None else grid
        values = fit.survival(rows, points, 0.0 if waited is None else waited)
        kind = "like a member of cluster" if new is None else "row"
        names = [f"{kind} {row}" for row in range(len(values))]
    ax = labelled(ax, "time since the last event", "probability that the next is still to come")
    ax.set_ylim(0, 1.02)
    return lines(ax, arguments.grid(points), values, names)


def _reach(predicted: pl.DataFrame, longest: float) -> Floats:
    """A grid over the predictions, less any tail far beyond the data."""
    end = pl.max_horizontal(2 * pl.col("lower"), _BEYOND * longest)
    return span(predicted.with_columns(pl.col("upper").clip(upper_bound=end)), 0)


def _firmest_members(fit: Gaps, subject: str) -> pl.DataFrame:
    """A row of the subject that is surest to be in each cluster."""
    firmest = fit.membership().argmax(axis=0)[:MOST_LINES]
    chosen = fit.posterior.subjects()[subject].gather(firmest).to_frame()
    rows = fit.posterior.data.unique(subject, keep="first")
    return chosen.join(rows, on=subject, maintain_order="left")
