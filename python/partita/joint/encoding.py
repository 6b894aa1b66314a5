"""From a table's columns to the core's numbers and levels, and back."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from partita.arrays import Floats
from partita.data.columns import Column
from partita.data.scales import centre_and_scale, is_wild, require_computable
from partita.errors import DataError
from partita.mixture.tables import Tables

MOST_NUMERIC = 200
"""Each draw keeps a covariance matrix for each cluster."""
MOST_LEVELS = 2000

_COARSE = 0.1
"""A grid matters from this many standard deviations, or if it piles rows on one value."""
_PILE_SHARE, _PILE_ROWS = 0.05, 5
_LEAST_STEP = 0.02
"""Standard deviations. It bounds the likelihood of a spike, or of a sum of other columns."""
_FARTHEST = 1e9
"""New values are brought in to this many standard deviations, so that their squares are finite."""
_NODES = 16


@dataclass(frozen=True)
class Numeric:
    """A column of numbers or dates. `settings` are the core's, for the standardised values."""

    column: Column
    centre: float
    scale: float
    settings: dict[str, Any]
    grid: tuple[float, float] | None
    """A value and a step of a grid that holds every training value."""

    @classmethod
    def learn(cls, column: Column, values: Floats) -> Numeric:
        """`values` are those that are not missing, and are not all equal."""
        usual = values[~is_wild(values)]
        usual = usual if np.ptp(usual) else values
        centre, scale = centre_and_scale(usual)
        distinct, counts = np.unique((usual - centre) / scale, return_counts=True)
        is_pile = counts >= max(_PILE_ROWS, _PILE_SHARE * len(values))
        has_floor = len(distinct) > 2 and is_pile[0] and usual.min() == values.min()
        has_ceiling = len(distinct) > 2 and is_pile[-1] and usual.max() == values.max()
        inner = slice(int(has_floor), len(distinct) - int(has_ceiling))
        gaps = np.diff(distinct)
        gap = float(_quantiles(gaps, np.minimum(counts[1:], counts[:-1]), 0.5))
        has_ties = len(distinct) < 0.8 * len(usual)
        is_rounded = is_pile[inner].any() or (has_ties and gap >= _COARSE)
        step = max(gap, min(_LEAST_STEP, np.ptp(distinct) / 2)) if is_rounded else 0.0
        ends = distinct[[0, -1]] + (np.array([has_floor, has_ceiling]) - 0.5) * [step, -step]
        places = (np.arange(_NODES) + 0.5) / _NODES
        nodes = _quantiles(distinct[inner], counts[inner], places) + step * (places - 0.5)
        nodes = nodes if np.ptp(nodes) else ends[0] + np.ptp(ends) * places
        settings = {
            "step": float(step),
            "floor": float(distinct[0]) if has_floor else None,
            "ceiling": float(distinct[-1]) if has_ceiling else None,
            "ends": ends.tolist(),
            # A pole right beside a value would give that value any density it liked.
            "least_gaps": (np.maximum(gaps[[0, -1]] / 2, 1e-6) * (0.5 if step else 1)).tolist(),
            "gap_units": np.maximum(np.abs(ends - np.median(nodes)), np.ptp(ends) / 50).tolist(),
            "nodes": nodes.tolist(),
        }
        origin, spacing = float(usual.min()), float(f"{gap * scale:.6g}")
        steps = (usual - origin) / spacing
        is_on_grid = has_ties and np.abs(steps - steps.round()).max() < 0.01
        return cls(column, centre, scale, settings, (origin, spacing) if is_on_grid else None)

    def standardised(self, frame: pl.DataFrame) -> Floats:
        values = (self.column.numbers(frame[self.column.name]) - self.centre) / self.scale
        return np.clip(values, -_FARTHEST, _FARTHEST)

    def restored(self, standardised: Floats, dtype: pl.DataType, *, to_grid: bool) -> pl.Series:
        """In the data's units and, if it can hold them, in this type."""
        values = self.centre + self.scale * standardised
        if to_grid and self.grid:
            origin, step = self.grid
            values = origin + step * np.round((values - origin) / step)
        for name in ("floor", "ceiling"):
            if (limit := self.settings[name]) is not None:
                exact = float(f"{self.centre + self.scale * limit:.12g}")
                values[standardised == limit] = exact if abs(exact) > 1e-12 * self.scale else 0.0
        series = self.column.from_numbers(values)
        if dtype.is_integer():
            least, most = pl.select(least=dtype.min(), most=dtype.max()).row(0)  # type: ignore[attr-defined]
            series = series.round().clip(least, most)
        return series.cast(dtype, strict=False)

    def is_point(self, standardised: Floats) -> Floats:
        """1 where a value's likelihood is per unit of the column, and 0 where it is a mass."""
        floor, ceiling = self.settings["floor"], self.settings["ceiling"]
        is_inside = ~np.isnan(standardised)
        if not self.settings["step"]:
            is_inside &= standardised > (-np.inf if floor is None else floor)
            is_inside &= standardised < (np.inf if ceiling is None else ceiling)
        return is_inside.astype(np.float64)


def _quantiles(values: Floats, weights: Any, probabilities: Any) -> Floats:
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return np.asarray(values[order][np.searchsorted(totals, totals[-1] * probabilities)])


@dataclass(frozen=True)
class Encoding:
    """The columns that vary, numeric ones first. Constant ones are left out."""

    numeric: tuple[Numeric, ...]
    categorical: tuple[Column, ...]
    frequencies: list[list[float]]

    @classmethod
    def learn(cls, frame: pl.DataFrame) -> Encoding:
        columns = [Column.learn(series) for series in frame]
        require_computable(frame, frame.columns)
        varying = [column for column in columns if frame[column.name].drop_nulls().n_unique() > 1]
        if not varying:
            raise DataError("no column takes more than one value, so there is nothing to cluster")
        categorical = tuple(column for column in varying if column.levels)
        if (count := len(varying) - len(categorical)) > MOST_NUMERIC:
            raise DataError(
                f"Mixture takes at most {MOST_NUMERIC} numeric columns, not {count:,}; "
                "choose among them, or take their principal components"
            )
        if sum(len(column.levels or ()) for column in categorical) > MOST_LEVELS:
            widest = max(categorical, key=lambda column: len(column.levels or ()))
            raise DataError(
                f"Mixture takes at most {MOST_LEVELS:,} levels in all, and column "
                f"{widest.name!r} has {len(widest.levels or ()):,}; pool the rare ones"
            )
        numeric = [
            Numeric.learn(column, column.numbers(frame[column.name].drop_nulls()))
            for column in varying
            if not column.levels
        ]
        frequencies = []
        for column in categorical:
            codes = column.codes(frame[column.name].drop_nulls()).astype(np.intp)
            counts = np.bincount(codes, minlength=len(column.levels or ())) + 0.5
            frequencies.append((counts / counts.sum()).tolist())
        return cls(_with_sums_rounded(numeric, frame), categorical, frequencies)

    @property
    def names(self) -> list[str]:
        return [each.column.name for each in self.numeric] + [c.name for c in self.categorical]

    def tables(self, frame: pl.DataFrame) -> Tables:
        columns = [each.standardised(frame) for each in self.numeric]
        columns += [column.codes(frame[column.name]) for column in self.categorical]
        return Tables({"columns": np.column_stack(columns)}, frame.height)

    def log_jacobians(self, tables: Tables) -> Floats:
        """What turns each row's log density into the data's units."""
        values, total = tables.response["columns"], np.zeros(tables.count)
        for each, column in zip(self.numeric, values.T, strict=False):
            total -= np.log(each.scale) * each.is_point(column)
        return total

    def decoded(self, values: Floats, schema: pl.Schema, *, to_grid: bool) -> list[pl.Series]:
        """The inverse of `tables`, as columns of these types."""
        size = len(self.numeric)
        numbers = [
            each.restored(column, schema[each.column.name], to_grid=to_grid)
            for each, column in zip(self.numeric, values.T, strict=False)
        ]
        levels = [
            pl.Series(column.name, column.levels).gather(codes.astype(np.intp))
            for column, codes in zip(self.categorical, values.T[size:], strict=True)
        ]
        return numbers + [series.cast(schema[series.name]) for series in levels]

    def to_plain(self) -> dict[str, Any]:
        return {
            "numeric": [vars(each) | {"column": each.column.to_plain()} for each in self.numeric],
            "categorical": [column.to_plain() for column in self.categorical],
            "frequencies": self.frequencies,
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Encoding:
        return cls(
            tuple(
                Numeric(**each | {"column": Column.from_plain(each["column"])})
                for each in plain["numeric"]
            ),
            tuple(map(Column.from_plain, plain["categorical"])),
            plain["frequencies"],
        )


def _with_sums_rounded(numeric: list[Numeric], frame: pl.DataFrame) -> tuple[Numeric, ...]:
    """An exact linear function of other columns has no density, so it is read as an interval."""
    exact = [at for at, each in enumerate(numeric) if not each.settings["step"]]
    rows = frame.select(numeric[at].column.name for at in exact).drop_nulls().head(5000)
    if rows.height > len(exact) + 2 > 3:
        values = np.column_stack([numeric[at].standardised(rows) for at in exact])
        residuals = np.abs(np.diag(np.linalg.qr(values - values.mean(axis=0), mode="r")))
        for at, residual in zip(exact, residuals / np.sqrt(rows.height), strict=True):
            if residual < _LEAST_STEP / 100:
                settings = numeric[at].settings | {"step": _LEAST_STEP}
                numeric[at] = dataclasses.replace(numeric[at], settings=settings)
    return tuple(numeric)
