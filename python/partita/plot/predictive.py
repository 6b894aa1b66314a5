"""Plots of predictions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from partita.arrays import Floats
from partita.checks import choice
from partita.data.columns import Column
from partita.errors import ModelError
from partita.plot.canvas import MOST_LINES, PLAIN, labelled, legend
from partita.plot.grouping import dots, is_continuous, plottable, spread
from partita.results import arguments
from partita.results.fit import Fit

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_POINTS = 300
_MOST_DOTS = 5000


def curve(fit: Fit, x: str | None, level: float, ax: Axes | None) -> Axes:
    data, roles = fit.posterior.data, fit.posterior.roles
    inputs = [name for name in data.columns if name not in (roles.response, roles.subject)]
    ranked = dict.fromkeys(
        n for n in (*roles.predictors, *roles.covariates, *inputs) if n in inputs
    )
    options = [name for name in ranked if is_continuous(data[name])]
    if not options:
        raise ModelError("this fit has no continuous column to draw a curve along")
    x = options[0] if x is None else choice("x", x, options)
    column = Column.learn(data[x])
    seen = column.numbers(data[x])
    grid = column.from_numbers(np.linspace(np.nanmin(seen), np.nanmax(seen), _POINTS))
    held = {name: _typical(data[name]) for name in inputs if name != x}
    predicted = fit.predict(pl.DataFrame(grid).with_columns(**held), level)

    binary = roles.levels is not None and len(roles.levels) == 2
    name = _response_label(fit)
    name = f"P({name} = {roles.levels[1]})" if roles.levels and binary else name
    ax = labelled(ax, x, name)
    along = plottable(grid)
    if roles.levels and not binary:
        shares = predicted.select(pl.selectors.starts_with("p_"))
        legend(ax, ax.plot(along, shares.to_numpy()), [str(level) for level in roles.levels])
        ax.set_ylabel(f"probability of each level of {name}", **PLAIN)
    else:
        if not _has_gaps(fit):
            _scatter_data(fit, x, ax)
        centre = "median" if _has_gaps(fit) else "mean"
        entries: dict[str, Artist] = {centre: ax.plot(along, predicted["mean"], color="C0")[0]}
        bands = [("mean_", f"the {centre}", 0.4), ("", "a new response", 0.15)][
            : 1 if binary else 2
        ]
        for prefix, what, alpha in bands:
            lower, upper = (predicted[prefix + end].to_numpy() for end in ("lower", "upper"))
            band = ax.fill_between(along, lower, upper, color="C0", alpha=alpha, linewidth=0)
            entries[f"{100 * level:g}% for {what}"] = band
        entries |= _mark_boundaries(fit, column, ax)
        legend(ax, list(entries.values()), list(entries))
    if held:
        ax.set_title("other columns held at typical values", fontsize="small")
    return ax


def _scatter_data(fit: Fit, x: str, ax: Axes) -> None:
    data, roles = fit.posterior.data, fit.posterior.roles
    shown = data[spread(data.height, _MOST_DOTS)]
    response = shown[roles.response].to_list()
    if roles.levels:
        response = [float(str(value) == roles.levels[1]) for value in response]
    ax.scatter(plottable(shown[x]), response, color="0.45", **dots(shown.height))


def _typical(column: pl.Series) -> pl.Expr:
    """The median, or the commonest level; always a value that the column holds."""
    values = column.drop_nulls()
    ordered = (values if is_continuous(column) else values.mode()).sort()
    return pl.lit(ordered[[len(ordered) // 2]]).first()


def _mark_boundaries(fit: Fit, column: Column, ax: Axes) -> dict[str, Artist]:
    """A line between each two estimated runs, if the model has runs."""
    try:
        runs = fit.runs()
    except ModelError:
        return {}
    between = (column.numbers(runs["to"])[:-1] + column.numbers(runs["from"])[1:]) / 2
    style: dict[str, Any] = {"color": "C3", "linestyle": ":", "linewidth": 1}
    lines = [ax.axvline(at, **style) for at in plottable(column.from_numbers(between))]
    return {"boundary": lines[0]} if lines else {}


def density(fit: Fit, new: object, grid: ArrayLike | None, ax: Axes | None) -> Axes:
    roles = fit.posterior.roles
    if roles.levels is not None:
        raise ModelError(
            f"{roles.response!r} has levels and so no density: see predict() or plot.curve()"
        )
    level, start = (0.9, 0) if _has_gaps(fit) else (0.99, None)  # Gaps have a long tail.
    points = _span(fit.predict(new, level), start) if grid is None else arguments.grid(grid)
    values = fit.density(new, points)
    ax = labelled(ax, _response_label(fit), "predictive density")
    return _lines(ax, points, values, [f"row {row}" for row in range(len(values))])


def survival(
    fit: Fit,
    new: object,
    subjects: Sequence[Any] | None,
    waited: object,
    grid: ArrayLike | None,
    ax: Axes | None,
) -> Axes:
    subject = fit.posterior.roles.subject
    if not _has_gaps(fit) or subject is None:
        raise ModelError("plot.survival() needs a fit of GapTimes")
    if (known := arguments.identifiers(subjects)) is not None:
        points = _span(fit.next_gap(known, waited, 0.9, new), 0) if grid is None else grid
        values = fit.next_gap_survival(points, known, waited, new)
        names = [f"{subject} {who}" for who in known]
    else:
        rows = _firmest_members(fit, subject) if new is None else new
        points = _span(fit.predict(rows), 0) if grid is None else grid
        values = fit.survival(rows, points, 0.0 if waited is None else waited)
        kind = "like a member of cluster" if new is None else "row"
        names = [f"{kind} {row}" for row in range(len(values))]
    ax = labelled(ax, "time since the last event", "probability of no new event yet")
    ax.set_ylim(0, 1.02)
    return _lines(ax, arguments.grid(points), values, names)


def _firmest_members(fit: Fit, subject: str) -> pl.DataFrame:
    """A row of the subject that is surest to be in each cluster."""
    firmest = fit.membership().argmax(axis=0)[:MOST_LINES]
    chosen = fit.subjects()[subject].gather(firmest).to_frame()
    rows = fit.posterior.data.unique(subject, keep="first")
    return chosen.join(rows, on=subject, maintain_order="left")


def _span(predicted: pl.DataFrame, start: float | None) -> Floats:
    """A grid over all the predictive intervals."""
    low = predicted["lower"].to_numpy().min() if start is None else start
    return np.linspace(low, predicted["upper"].to_numpy().max(), _POINTS)


def _has_gaps(fit: Fit) -> bool:
    return hasattr(fit, "next_gap")


def _response_label(fit: Fit) -> str:
    return "time between events" if _has_gaps(fit) else fit.posterior.roles.response


def _lines(ax: Axes, grid: Floats, values: Floats, names: Sequence[str]) -> Axes:
    lines = ax.plot(grid, values.T)
    if len(lines) > 1:
        legend(ax, lines, names)
    ax.set_ylim(bottom=0)
    return ax
