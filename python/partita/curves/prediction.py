"""Answers about new rows, and about each fitted row given the others, in the data's units."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from partita import _core
from partita.arrays import Floats, Integers
from partita.curves.draws import Draws
from partita.curves.problem import NewRows, Problem
from partita.errors import DataError
from partita.memory import require_result

_CONTRAST_DRAWS = 2000
_CONTRAST_ROWS = 2000
"""At a time."""


@dataclass(frozen=True)
class Predictor:
    problem: Problem
    weights: _core.CurveRuns
    threads: int | None

    def bands(self, new: object, level: float) -> pl.DataFrame:
        return self._bands(*self.problem.series.new_rows(new), level)

    def _bands(self, x: Floats, exposure: Floats, level: float) -> pl.DataFrame:
        rows, index = self._distinct(x, exposure)
        columns = self.weights.predict(self.problem.laws, rows, level, self.threads)
        return pl.DataFrame({name: values[index] for name, values in columns.items()})

    def at_points(self, new: object, function: str, points: Floats) -> Floats:
        """(rows, points) of the "density", "survival" or "quantiles"."""
        rows, index = self._distinct(*self.problem.series.new_rows(new))
        require_result(len(index), len(points))
        return self.weights.at_points(self.problem.laws, rows, function, points, self.threads)[
            index
        ]

    def _distinct(self, x: Floats, exposure: Floats) -> tuple[NewRows, Integers]:
        """The distinct rows in order of x, and each row's place among them."""
        keys = x if self.problem.series.exposure_name is None else x + 1j * exposure
        _, first, index = np.unique(keys, return_index=True, return_inverse=True)
        return self.problem.new_rows(x[first], exposure[first]), index

    def contrast(
        self, draws: Draws, new: object, baseline: object, level: float, average: bool
    ) -> pl.DataFrame:
        """The means are those of `bands`, and the limits come from draws of the whole curve."""
        sides = [self.problem.series.new_rows(table) for table in (new, baseline)]
        count, others = (len(x) for x, _ in sides)
        if others not in (1, count):
            raise DataError(
                f"baseline must have 1 row or as many as new ({count:,}), not {others:,}"
            )
        ours, theirs = (self._bands(*side, level)["mean"].to_numpy() for side in sides)
        sides[1] = (np.resize(sides[1][0], count), np.resize(sides[1][1], count))
        draws = draws.every(max(len(draws.k) // _CONTRAST_DRAWS, 1))
        tails, limits, total = [(1 - level) / 2, (1 + level) / 2], [], np.zeros(len(draws.k))
        for start in range(0, count, _CONTRAST_ROWS):
            rows = slice(start, start + _CONTRAST_ROWS)
            first, second = (self._curves(draws, x[rows], exposure[rows]) for x, exposure in sides)
            total += (first - second).sum(axis=1)
            if not average:
                limits.append(np.quantile(first - second, tails, axis=0))
        means = ours - theirs
        if average:
            means, limits = means.mean(keepdims=True), [np.quantile(total / count, tails)[:, None]]
        lower, upper = np.hstack([np.empty((2, 0)), *limits])
        return pl.DataFrame({"mean": means, "lower": lower, "upper": upper})

    def _curves(self, draws: Draws, x: Floats, exposure: Floats) -> Floats:
        """(draws, rows) of the expected response."""
        problem, units = self.problem, self.problem.series.units
        curves = problem.laws.sample_curves(draws, x, self.threads)
        if outliers := problem.segment.get("allowance", {}).get("outliers"):
            curves += outliers["share"] * outliers["location"]
        if (season := problem.rows.season) is not None:
            shift, gain = season.effect(season.sample_profiles(x, len(curves)))
            curves = shift + gain * curves
        return units.y_centre + units.y_scale * curves * exposure

    def left_out(self, draws: Draws, chosen: Integers) -> Floats:
        """(draws, rows): the log density of each chosen row's response, given the others."""
        rows, series = self.problem.rows, self.problem.series
        places = np.argsort(series.order)[chosen]
        order = np.argsort(places)
        at, values = places[order], series.value_of_row[chosen[order]]
        listed = zip(values.tolist(), rows.y[at].tolist(), rows.exposure[at].tolist(), strict=True)
        scores = self.problem.laws.by_row(draws, list(listed), self.threads)
        if law := self.problem.segment.get("allowance", {}).get("outliers"):
            scores += math.log1p(-law["share"])
            is_outlier = np.isin(at, rows.outliers)
            scores[:, is_outlier] = _ln_outlier((rows.seasonless - rows.y)[at[is_outlier]], **law)
        scores += rows.ln_jacobians()[at]
        return scores.take(np.argsort(order), axis=1)


def _ln_outlier(
    departures: Floats, share: float, location: float, scale: float, df: float
) -> Floats:
    constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - math.log(math.pi * df) / 2
    tail = (df + 1) / 2 * np.log1p(((departures - location) / scale) ** 2 / df)
    return constant + math.log(share / scale) - tail
