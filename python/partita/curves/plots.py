"""The plot of a curve with its changes, its season and its forecast."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from partita.arrays import Floats
from partita.checks import choice, number
from partita.curves.posterior import CurvePosterior
from partita.errors import ModelError
from partita.plot import Plots
from partita.plot.canvas import labelled, legend
from partita.plot.grouping import dots, plottable, spread
from partita.results import arguments
from partita.results.fit import Fit

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_POINTS, _MOST_POINTS, _MOST_DOTS = 300, 4000, 5000
_MOST_CHANGES = 200
_MOST_CYCLES = 150
"""More than this cannot be told apart, so the curve is drawn without its season."""


class CurvePlots(Plots):
    """What a curve's `fit.plot` gives."""

    def __init__(self, fit: Fit, posterior: CurvePosterior) -> None:
        super().__init__(fit)
        self._posterior = posterior

    def curve(
        self,
        x: str | None = None,
        ax: Axes | None = None,
        *,
        level: float = 0.9,
        ahead: float | None = None,
    ) -> Axes:
        """The curve with its bands, each change with its interval, any season, and the forecast.

        Counts with an exposure are drawn as rates.

        Parameters
        ----------
        x : The model's x, which is the default.
        ax : Where to draw.
        level : The probability that each band and interval holds.
        ahead : How far to forecast, in units of x, which are days for dates. By default a tenth
            of the range if x is a time or evenly spaced, or if there is a season.
        """
        posterior, series, level = self._posterior, self._posterior.series, arguments.level(level)
        name, season = series.x_column.name, posterior.problem.rows.season
        if x is not None:
            choice("x", x, [name])
        grid = self._grid(ahead)
        column = series.x_column.from_numbers(grid * series.units.x_scale)
        new, exposure = pl.DataFrame(column), 1.0
        if series.exposure_name not in (None, name):
            exposure = float(np.median(series.exposure))
            new = new.with_columns(pl.lit(exposure).alias(str(series.exposure_name)))
        bands = self._fit.predict(new, level) / pl.Series(series.new_rows(new)[1])
        trend = None
        if season is not None:
            rows = posterior.problem.new_rows(series.new_x(new), np.ones(len(grid)))
            bare = (bands - pl.Series(rows.shift)) / pl.Series(rows.scale / series.units.y_scale)
            trend = bare + series.units.y_centre
            if np.ptp(grid) > _MOST_CYCLES * season.period:
                bands, trend = trend, None

        ax, along = labelled(ax, name, self._label()), plottable(column)
        self._scatter(ax)
        is_bare = season is not None and trend is None
        entries: dict[str, Artist] = {
            "mean, less the season" if is_bare else "mean": ax.plot(
                along, bands["mean"], color="C0", linewidth=1.2
            )[0]
        }
        shown = [("mean_", "the mean", 0.4)]
        if series.levels is None and not is_bare and np.ptp(series.exposure) == 0:
            shown.append(("", "a new response", 0.15))
        for prefix, what, alpha in shown:
            lower, upper = (bands[prefix + end].to_numpy() for end in ("lower", "upper"))
            band = ax.fill_between(along, lower, upper, color="C0", alpha=alpha, linewidth=0)
            entries[f"{100 * level:g}% for {what}"] = band
        if trend is not None:
            entries["less the season"] = ax.plot(along, trend["mean"], color="C1", linewidth=1.2)[0]
        entries |= self._mark_changes(ax, level)
        if grid[-1] > series.x[-1]:
            span = self._plottable(np.array([series.x[-1], grid[-1]]))
            entries["forecast"] = ax.axvspan(*span, color="0.5", alpha=0.1, linewidth=0, zorder=0)
        legend(ax, list(entries.values()), list(entries))
        return ax

    def season(self, ax: Axes | None = None, *, level: float = 0.9) -> Axes:
        """One period of the season, from the first x, with its band.

        Parameters
        ----------
        ax : Where to draw.
        level : The probability that the band holds.
        """
        series, season = self._posterior.series, self._posterior.problem.rows.season
        if season is None:
            raise ModelError("this fit has no season; give RestrictedDPM a season= to fit one")
        level, steps = arguments.level(level), season.period / series.spacing
        # Between evenly spaced values the harmonics say nothing.
        points = round(steps) if abs(steps - round(steps)) < 0.1 and steps < _POINTS else _POINTS
        x = season.origin + np.linspace(0, season.period, points + 1)
        limits = np.quantile(season.sample_profiles(x, 1000), [(1 - level) / 2, (1 + level) / 2], 0)
        shift, gain = season.effect(np.vstack([season.profile(x), limits]))
        values = shift * series.units.y_scale if season.zero is None else gain
        effect = "added to" if season.zero is None else "multiplier of"
        ax = labelled(ax, series.x_column.name, f"{effect} {self._label()}")
        ax.plot(self._plottable(x), values[0], color="C0")
        ax.fill_between(self._plottable(x), *values[1:], color="C0", alpha=0.3, linewidth=0)
        return ax

    def _plottable(self, x: Floats) -> Any:
        series = self._posterior.series
        return plottable(series.x_column.from_numbers(x * series.units.x_scale))

    def _label(self) -> str:
        series, response = self._posterior.series, self._posterior.roles.response
        if series.levels:
            return f"P({response} = {series.levels[1]})"
        return f"{response} / {series.exposure_name}" if series.exposure_name else response

    def _grid(self, ahead: float | None) -> Floats:
        """The values that were seen, points in any gaps, and steps beyond the last."""
        series, season = self._posterior.series, self._posterior.problem.rows.season
        x, width = series.x, series.x[-1] - series.x[0]
        if ahead is not None:
            reach = number("ahead", ahead, least=0) / series.units.x_scale
        else:
            is_series = series.is_regular or season is not None or series.x_column.kind != "number"
            reach = width / 10 if is_series and self._posterior.problem.is_centred else 0.0
        steps = min(round(reach / series.spacing), _MOST_POINTS)
        beyond = x[-1] + np.arange(1, steps + 1) * max(series.spacing, reach / _MOST_POINTS)
        even = np.linspace(x[0], x[-1], _POINTS)
        before = x[np.searchsorted(x, even, "right") - 1]
        gaps = x[np.searchsorted(x, even).clip(max=series.size - 1)] - before
        if series.is_regular:  # Between its steps, a season or correlated noise has no meaning.
            even = before + ((even - before) / series.spacing).round() * series.spacing
        in_gaps = even[gaps > max(1.5 * series.spacing, width / _POINTS)]
        shown = x[spread(series.size, _MOST_POINTS)]
        return np.unique(np.concatenate([shown, x[-1:], in_gaps, beyond]))

    def _scatter(self, ax: Axes) -> None:
        series = self._posterior.series
        rows = spread(len(series.y), _MOST_DOTS)
        y = (series.units.y_centre + series.units.y_scale * series.y[rows]) / series.exposure[rows]
        x = plottable(self._posterior.data[series.x_column.name][rows])
        ax.scatter(x, y, color="0.45", **dots(len(y)))

    def _mark_changes(self, ax: Axes, level: float) -> dict[str, Artist]:
        """A line in the gap where each change is, over the gaps where it may be."""
        series, jumps = self._posterior.series, self._posterior.jumps(level)
        at, lower, upper = (
            np.searchsorted(series.x, series.x_column.numbers(jumps[name]) / series.units.x_scale)
            for name in ("at", "at_lower", "at_upper")
        )
        places = [(series.x[at - 1] + series.x[at]) / 2, series.x[lower - 1], series.x[upper]]
        entries: dict[str, Artist] = {}
        for line, *span in zip(*map(self._plottable, places), strict=True):
            entries["change"] = ax.axvline(line, color="C3", linestyle=":", linewidth=1)
            if len(at) <= _MOST_CHANGES:
                shade = ax.axvspan(*span, color="C3", alpha=0.15, linewidth=0)
                entries[f"{100 * level:g}% for its place"] = shade
        return entries
