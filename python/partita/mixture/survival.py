"""Survival curves and quantiles with bands, for new rows and for the estimated clusters."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from partita.arrays import Floats, Integers
from partita.data.columns import Column
from partita.errors import ModelError
from partita.mixture.new_rows import NewRows
from partita.mixture.problem import Problem
from partita.parts.measured import Measured
from partita.parts.responses import Levels, tails

_MOST_ROWS, _DRAWS = 300, 250
"""A cluster's curve averages over this many of its rows, spread evenly by their responses."""
_POINTS_AT_ONCE = 50
_SPREAD = [0.0005, 0.02, 0.16, 0.5, 0.84, 0.98, 0.9995]


def bands(rows: NewRows, grid: Floats, level: float) -> pl.DataFrame:
    values = rows.survival(rows.encoding.response.threshold(grid), level)
    return _long_table("row", "time", grid, "survival", values.reshape(len(rows), len(grid), 3))


@dataclass(frozen=True)
class ClusterCurves:
    """An estimated cluster's curve is the mean of its members', each in its cluster of the draw."""

    problem: Problem
    rows_like: Callable[[pl.DataFrame], NewRows]
    partition: Integers

    def survival(self, grid: Floats, level: float) -> pl.DataFrame:
        points = self.problem.encoding.response.threshold(grid)
        values = [_summarise(_by_draw(rows, points), level) for rows in self._members()]
        return _long_table("cluster", "time", grid, "survival", np.array(values))

    def quantiles(self, probabilities: Floats, level: float) -> pl.DataFrame:
        response, values = self.problem.encoding.response, []
        if not isinstance(response, Measured):
            raise ModelError("cluster_quantiles() needs a Gaussian or SkewNormal likelihood")
        for rows in self._members():
            spread = rows[:: 1 + len(rows) // 40].quantiles([*_SPREAD, *probabilities])
            points = np.quantile(spread, np.linspace(0, 1, _POINTS_AT_ONCE))
            below = 1 - _by_draw(rows, points)
            # The logit of a curve is nearly straight between the points.
            each = [
                np.interp(_logit(probabilities), _logit(curve), points)
                for curve in (below.mean(axis=1), *below.T)
            ]
            latent = np.column_stack([each[0], np.quantile(each[1:], tails(level), axis=0).T])
            values.append(response.record(response.restore(latent)))
        return _long_table("cluster", "probability", probabilities, "quantile", np.array(values))

    def medians(self, level: float) -> pl.DataFrame:
        """For `Fit.clusters`: the events seen, and the median time with its interval."""
        events = self.kaplan_meier().group_by("cluster", maintain_order=True).sum()["events"]
        medians = self.quantiles(np.array([0.5]), level)["quantile", "lower", "upper"]
        medians.columns = ["median", "median_lower", "median_upper"]
        return events.to_frame().hstack(medians)

    def kaplan_meier(self) -> pl.DataFrame:
        times, censored = self._times(), self.problem.layout.censored
        is_open = np.zeros(len(times), np.bool_) if censored is None else censored
        rows = pl.DataFrame({"cluster": self._clusters(), "time": times, "open": is_open})
        counts = rows.group_by("cluster", "time").agg(
            events=(~pl.col("open")).sum(), censored=pl.col("open").sum()
        )
        at_risk = (pl.col("events") + pl.col("censored")).cum_sum(reverse=True).over("cluster")
        counts = counts.sort("cluster", "time").with_columns(at_risk=at_risk)
        return counts.with_columns(
            survival=(1 - pl.col("events") / pl.col("at_risk")).cum_prod().over("cluster")
        )

    def _times(self) -> Floats:
        series = self.problem.layout.response
        if isinstance(self.problem.encoding.response, Levels):
            raise ModelError(f"{series.name!r} has levels, and so no survival curve")
        return Column.learn(series).numbers(series)

    def _clusters(self) -> Integers:
        """Each row's."""
        return self.partition[self.problem.layout.owners()]

    def _members(self) -> Iterator[NewRows]:
        layout, order = self.problem.layout, np.argsort(self._times(), kind="stable")
        clusters, owners = self._clusters()[order], layout.owners()
        for cluster in range(int(self.partition.max()) + 1):
            rows = order[clusters == cluster]
            count = min(len(rows), _MOST_ROWS)
            rows = rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]
            yield dataclasses.replace(self.rows_like(layout.rows[rows]), known=owners[rows])


def _by_draw(rows: NewRows, points: Floats) -> Floats:
    """(points, draws): the mean of the rows' chances of exceeding each point."""

    def mean_at(some: Floats) -> Floats:
        values = rows.each(
            lambda draws, tables, _: draws.survival_by_draw(tables, some.tolist()), _DRAWS
        )
        return np.asarray(values.mean(axis=0).reshape(len(some), -1))

    parts = np.array_split(points, -(-len(points) // _POINTS_AT_ONCE))
    return np.concatenate([mean_at(part) for part in parts]).clip(0, 1)


def _summarise(draws: Floats, level: float) -> Floats:
    return np.column_stack([draws.mean(axis=1), np.quantile(draws, tails(level), axis=1).T])


def _logit(probabilities: Floats) -> Floats:
    inside = probabilities.clip(1e-12, 1 - 1e-12)
    return np.asarray(np.log(inside / (1 - inside)))


def _long_table(key: str, along: str, grid: Floats, name: str, values: Floats) -> pl.DataFrame:
    """From `values` of shape (keys, grid points, 3)."""
    keys = {key: np.arange(len(values)).repeat(len(grid)), along: np.tile(grid, len(values))}
    columns = zip((name, "lower", "upper"), values.reshape(-1, 3).T, strict=True)
    return pl.DataFrame(keys | dict(columns))
