"""Plots of predictions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from partita.arrays import Floats
from partita.checks import choice
from partita.data.columns import Column
from partita.data.gaps import censoring_flags
from partita.errors import ModelError
from partita.parts.likelihoods import Counts
from partita.plot.canvas import PLAIN, labelled, legend
from partita.plot.grouping import dots, is_continuous, most_telling, plottable, spread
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
    x = most_telling(fit, data[options].get_columns())[0] if x is None else choice("x", x, options)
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
        marks = {} if _has_gaps(fit) else _scatter_data(fit, x, ax)
        # Times have long tails, and their means rest on what lies beyond follow-up.
        centre = "median" if "median_lower" in predicted.columns else "mean"
        entries: dict[str, Artist] = {centre: ax.plot(along, predicted[centre], color="C0")[0]}
        bands = [(f"{centre}_", f"the {centre}", 0.4), ("", "a new response", 0.15)][
            : 1 if binary else 2
        ]
        for prefix, what, alpha in bands:
            lower, upper = (predicted[prefix + end].to_numpy() for end in ("lower", "upper"))
            band = ax.fill_between(along, lower, upper, color="C0", alpha=alpha, linewidth=0)
            entries[f"{100 * level:g}% for {what}"] = band
        if marks and (predicted["lower"] > 0).all():
            ax.set_yscale("log")
        entries |= marks
        legend(ax, list(entries.values()), list(entries))
    if held:
        ax.set_title("other columns held at typical values", fontsize="small")
    return ax


def _scatter_data(fit: Fit, x: str, ax: Axes) -> dict[str, Artist]:
    """Returns the legend's entry for censored values, if there are any."""
    data, roles = fit.posterior.data, fit.posterior.roles
    shown = data[spread(data.height, _MOST_DOTS)]
    response = shown[roles.response].to_list()
    if roles.levels:
        response = [float(str(value) == roles.levels[1]) for value in response]
    flags = (getattr(fit.model, name, None) for name in ("censored", "event"))
    is_open, style = censoring_flags(shown, *flags), dots(shown.height)
    along, values = np.asarray(plottable(shown[x])), np.asarray(response)
    ax.scatter(along[~is_open], values[~is_open], color="0.45", **style)
    if not is_open.any():
        return {}
    return {
        "censored": ax.scatter(along[is_open], values[is_open], color="C2", marker="^", **style)
    }


def _typical(column: pl.Series) -> pl.Expr:
    """The median, or the commonest level; always a value that the column holds."""
    values = column.drop_nulls()
    ordered = (values if is_continuous(column) else values.mode()).sort()
    return pl.lit(ordered[[len(ordered) // 2]]).first()


def density(fit: Fit, new: object, grid: ArrayLike | None, ax: Axes | None) -> Axes:
    roles = fit.posterior.roles
    if roles.levels is not None:
        raise ModelError(
            f"{roles.response!r} has levels and so no density: see predict() or plot.curve()"
        )
    level, start = (0.9, 0) if _has_gaps(fit) else (0.99, None)  # Gaps have a long tail.
    points = span(fit.predict(new, level), start) if grid is None else arguments.grid(grid)
    is_count = type(getattr(fit.model, "likelihood", None)) is Counts
    if is_count and grid is None:
        points = np.unique(points.round())
    values = fit.density(new, points)
    ax = labelled(ax, _response_label(fit), "probability" if is_count else "predictive density")
    return lines(ax, points, values, [f"row {row}" for row in range(len(values))])


def span(predicted: pl.DataFrame, start: float | None) -> Floats:
    """A grid over all the predictive intervals."""
    limits = predicted["lower", "upper"].drop_nulls().to_numpy()
    if not limits.size:
        raise ModelError("there is nothing to draw: no row has a prediction")
    return np.linspace(limits.min() if start is None else start, limits.max(), _POINTS)


def _has_gaps(fit: Fit) -> bool:
    return hasattr(fit, "next_gap")


def _response_label(fit: Fit) -> str:
    return "time between events" if _has_gaps(fit) else fit.posterior.roles.response


def lines(ax: Axes, grid: Floats, values: Floats, names: Sequence[str]) -> Axes:
    drawn = ax.plot(grid, values.T)
    if len(drawn) > 1:
        legend(ax, drawn, names)
    ax.set_ylim(bottom=0)
    return ax
