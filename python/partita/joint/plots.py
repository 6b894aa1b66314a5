"""Plots of a fitted `Mixture`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from partita.arrays import Floats
from partita.checks import choice, column_names
from partita.errors import ModelError
from partita.joint.encoding import Numeric
from partita.joint.posterior import MixturePosterior
from partita.plot import Plots
from partita.plot.canvas import MOST_LINES, PLAIN, labelled, legend, new_axes
from partita.plot.grouping import plottable
from partita.results.fit import Fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PROFILED = 12
_LINE_POINTS, _GRID_POINTS = 200, 50
_ENCLOSED = (0.95, 0.8, 0.5)


class MixturePlots(Plots):
    """What a `Mixture`'s `fit.plot` gives."""

    def __init__(self, fit: Fit, posterior: MixturePosterior) -> None:
        super().__init__(fit)
        self._posterior = posterior
        self._numeric = {each.column.name: each for each in posterior.encoding.numeric}

    def profiles(
        self,
        columns: Sequence[str] | None = None,
        ax: Axes | None = None,
        *,
        partition: ArrayLike | None = None,
    ) -> Axes:
        """Each cluster's mean in each column, in standard deviations from the table's mean.

        A bar spans the middle 80% of a number. A category is shown by its most telling level.

        Parameters
        ----------
        columns : By default the twelve most important.
        ax : Matplotlib axes to draw on.
        partition : One label for each row. Its ten first clusters are shown.
        """
        names = self._posterior.encoding.names
        shown = (
            self._ranked()[:_MOST_PROFILED] if columns is None else column_names("columns", columns)
        )
        labels = self._fit._partition(partition)
        count = min(int(labels.max()) + 1, MOST_LINES)
        ax = ax or new_axes(1, 1.2 + len(shown) * (0.25 + 0.06 * count))[0]
        labelled(ax, "standard deviations from the mean", "")
        ticks, handles = [], {}
        for place, name in enumerate(shown):
            at = names.index(choice("each of columns", name, names))
            values, tick = self._profiled(at, labels)
            ticks.append(tick)
            for cluster in range(count):
                own = values[(labels == cluster) & ~np.isnan(values)]
                height, colour = place + 0.7 * ((cluster + 0.5) / count - 0.5), f"C{cluster}"
                if len(own):
                    (handles[cluster],) = ax.plot(own.mean(), height, "o", color=colour, ms=5)
                if len(own) and name in self._numeric:
                    ax.hlines(height, *np.quantile(own, [0.1, 0.9]), color=colour, alpha=0.6)
        ax.axvline(0, color="0.8", zorder=0)
        ax.set_yticks(range(len(shown)), ticks, **PLAIN)
        ax.set_ylim(len(shown) - 0.5, -0.5)
        sizes, clusters = np.bincount(labels), sorted(handles)
        entries = [f"cluster {cluster} ({sizes[cluster]:,})" for cluster in clusters]
        placing = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        legend(ax, [handles[cluster] for cluster in clusters], entries, **placing)
        return ax

    def _profiled(self, at: int, labels: Any) -> tuple[Floats, str]:
        encoding = self._posterior.encoding
        values, name = self._posterior.sampler.tables.response["columns"][:, at], encoding.names[at]
        if name in self._numeric:
            return values, name
        is_there = ~np.isnan(values)
        levels = encoding.categorical[at - len(self._numeric)].levels or ()
        counts = np.zeros((int(labels.max()) + 1, len(levels)))
        np.add.at(counts, (labels[is_there], values[is_there].astype(np.intp)), 1)
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        excess = ((counts - expected) ** 2 / expected.clip(1e-9)).sum(axis=0)
        level = 1 if len(levels) == 2 else int(excess.argmax())
        has_it = np.where(is_there, values == level, np.nan)
        return (has_it - np.nanmean(has_it)) / np.nanstd(has_it), f"{name} = {levels[level]}"

    def density(  # type: ignore[override]
        self, x: str | None = None, y: str | None = None, ax: Axes | None = None
    ) -> Axes:
        """The predictive density of one numeric column over its histogram, or of two over the rows.

        The contours enclose 50%, 80% and 95% of what lies within the plot.

        Parameters
        ----------
        x, y : The columns. With neither, the two most important numeric ones.
        ax : Matplotlib axes to draw on.
        """
        if not self._numeric:
            raise ModelError("this fit has no numeric column, and so no density to plot")
        if x is None:
            x, *others = [n for n in self._ranked() if n in self._numeric and n != y] or [str(y)]
            y = (others[0] if others else None) if y is None else y
        across = self._numeric[choice("x", x, list(self._numeric))]
        if y is None or y == x:
            return self._over_histogram(across, ax)
        up = self._numeric[choice("y", y, list(self._numeric))]
        xs, ys = self._grid(across, _GRID_POINTS), self._grid(up, _GRID_POINTS)
        points = xs.to_frame().join(ys.to_frame(), how="cross", maintain_order="left_right")
        heights = self._heights(points).reshape(len(xs), len(ys)).T
        ranked = np.sort(heights.ravel())[::-1]
        levels = ranked[np.searchsorted(ranked.cumsum(), np.multiply(_ENCLOSED, ranked.sum()))]
        ax = self.clusters(x, y, ax)
        ax.contour(
            plottable(xs), plottable(ys), heights, np.unique(levels), colors="0.3", linewidths=0.8
        )
        return ax

    def _over_histogram(self, numeric: Numeric, ax: Axes | None) -> Axes:
        column, grid = numeric.column, self._grid(numeric, _LINE_POINTS)
        ax = labelled(ax, column.name, "density")
        values = column.numbers(self._posterior.data[column.name].drop_nulls())
        low, high = column.numbers(grid)[[0, -1]]
        edges = np.linspace(low, high, int(np.clip(2 * np.sqrt(len(values)), 10, 60)))
        if numeric.grid:  # Bins of whole steps, or some would hold one more value than others.
            origin, step = numeric.grid
            width = step * np.ceil((edges[1] - edges[0]) / step)
            edges = np.arange(origin - step / 2, high + width, width)
        heights = np.histogram(values, edges)[0] / np.diff(edges) / len(values)
        places = plottable(column.from_numbers(edges))
        ax.fill_between(places, np.append(heights, 0), step="post", color="0.85", linewidth=0)
        ax.plot(plottable(grid), self._heights(grid.to_frame()))
        ax.set_ylim(bottom=0)
        return ax

    def _ranked(self) -> list[str]:
        names = self._posterior.encoding.names
        return [name for name in self._fit.relevance()["covariate"] if name in names]

    def _grid(self, numeric: Numeric, points: int) -> pl.Series:
        """A little past the data, but short of a floor or a ceiling, which has a mass."""
        low, high = numeric.settings["ends"]
        below, above = (
            (high - low) * (0.06 if numeric.settings[limit] is None else -1e-6)
            for limit in ("floor", "ceiling")
        )
        values = numeric.centre + numeric.scale * np.linspace(low - below, high + above, points)
        return numeric.column.from_numbers(values)

    def _heights(self, points: pl.DataFrame) -> Floats:
        """The density with every other column missing, and so integrated out."""
        others = (
            pl.lit(None, s.dtype).alias(s.name)
            for s in self._posterior.data
            if s.name not in points
        )
        return np.exp(self._posterior.log_density(points.with_columns(others)))

    def _refuse(self, *_: object, **__: object) -> Any:
        raise ModelError("a Mixture has no response: see plot.density() and plot.profiles()")

    curve = survival = _refuse
