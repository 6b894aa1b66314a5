"""The training data as the core takes it: standardised, and grouped by distinct x."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from partita.arrays import Floats, Integers
from partita.data.columns import Column, require_complete
from partita.data.rows import name_rows
from partita.data.table import read_table
from partita.errors import DataError

_SPIKE = 4.5
"""Standard deviations."""
_FARTHEST = 1e20
"""In standard units. Squares and fourteenth powers of anything nearer stay finite."""


@dataclass(frozen=True)
class Units:
    """Standard x is x / `x_scale`, and standard y is (y - `y_centre`) / `y_scale`."""

    x_scale: float
    y_centre: float = 0.0
    y_scale: float = 1.0


@dataclass(frozen=True, eq=False)
class Series:
    """One response along one x."""

    x_column: Column
    response: Column
    units: Units
    x: Floats
    """The distinct values, ascending."""
    totals: Floats
    """(values, 3): the count, Σ y and Σ y² at each."""
    value_of_row: Integers
    y: Floats

    @classmethod
    def read(
        cls, data: pl.DataFrame, x: str, response: str, binary: bool, units: Units | None = None
    ) -> Series:
        """Checks and groups the two columns. `units` follow the data unless they are given."""
        if data.height < 2:
            raise DataError(f"a curve needs at least 2 rows, but the data has {data.height}")
        x_column, y_column = Column.learn(data[x]), Column.learn(data[response])
        require_complete(data[x], "x column")
        require_complete(data[response], "response")
        if x_column.kind == "text":
            raise DataError(f"column {x!r} holds text, but x must be numbers, dates or timestamps")
        xs = x_column.numbers(data[x])
        ys = _events(y_column, data[response]) if binary else _numbers(y_column, data[response])
        units = units or _units(xs, None if binary else ys)
        xs, ys = xs / units.x_scale, (ys - units.y_centre) / units.y_scale
        _require_near(ys, data[response])
        values, value_of_row, counts = np.unique(xs, return_inverse=True, return_counts=True)
        # Tied rows are summed in order of y, so that row order cannot change even the last digit.
        order = np.argsort(ys) if len(values) < len(xs) else slice(None)
        sums = [np.bincount(value_of_row[order], ys[order] ** power) for power in (1, 2)]
        totals = np.column_stack([counts, *sums])
        return cls(x_column, y_column, units, values, totals, value_of_row, ys)

    @property
    def size(self) -> int:
        """The number of distinct values."""
        return len(self.x)

    def rows_before(self) -> Floats:
        """The number of rows before each cut, from 0 to all of them."""
        return np.append(0.0, np.cumsum(self.totals[:, 0]))

    def row_of_value(self) -> Integers:
        """A row that holds each distinct value."""
        rows = np.empty(self.size, np.int64)
        rows[self.value_of_row] = np.arange(len(self.y))
        return rows

    def new_x(self, new: object) -> Floats:
        """The standard x of each new row."""
        column = read_table(new, [self.x_column.name]).to_series()
        require_complete(column, "x column")
        x = self.x_column.numbers(column) / self.units.x_scale
        _require_near(x, column)
        return x

    def spacing(self) -> float:
        """A typical distance between neighbouring values, which a few wide gaps do not move."""
        gaps = np.diff(self.x)
        return (
            float(np.minimum(gaps, np.quantile(gaps, 0.9, method="lower")).mean())
            if len(gaps)
            else 1.0
        )

    @cached_property
    def spikes(self) -> Integers:
        """(spikes, 2): the cuts around stretches that stand out from both neighbours, most first.

        A short feature inside one cell of a grid may leave too little trace to refine it.
        """
        counts, sums = self.totals[:, 0], self.totals[:, 1]
        found: list[Integers] = [np.empty((0, 2), np.int64)]
        width, heights = 1, [np.empty(0)]
        while len(counts) >= 64:
            means, variances = sums / counts, 1 / counts
            bend = np.abs(means[1:-1] - (means[:-2] + means[2:]) / 2)
            bend /= np.sqrt(variances[1:-1] + (variances[:-2] + variances[2:]) / 4)
            height = bend / (_spread(bend[:: 1 + len(bend) // 8192]) or _spread(bend) or 1.0)
            blocks = np.flatnonzero(height > _SPIKE)
            found.append(np.column_stack([blocks + 1, blocks + 2]) * width)
            heights.append(height[blocks])
            even, width = len(counts) // 2 * 2, 2 * width
            counts, sums = (each[:even:2] + each[1:even:2] for each in (counts, sums))
        return np.concatenate(found)[np.argsort(-np.concatenate(heights), kind="stable")]

    def noise(self) -> float:
        """A rough noise deviation: from tied rows if they abound, else from second differences."""
        counts, sums, squares = self.totals.T
        means, ties = sums / counts, len(self.y) - self.size
        if ties >= self.size:
            return math.sqrt(max((squares - sums * means).sum(), 0.0) / ties)
        if self.size < 5:
            return 0.5
        left = (self.x[2:] - self.x[1:-1]) / (self.x[2:] - self.x[:-2])
        residuals = means[1:-1] - left * means[:-2] - (1 - left) * means[2:]
        variances = 1 / counts[1:-1] + left**2 / counts[:-2] + (1 - left) ** 2 / counts[2:]
        return _spread(residuals / np.sqrt(variances))


def _numbers(column: Column, values: pl.Series) -> Floats:
    if column.kind not in ("number", "boolean"):
        two = column.levels is not None and len(column.levels) == 2
        advice = "use likelihood=Probit() for two labels" if two else "it must be numbers"
        raise DataError(f"the response {column.name!r} holds {column.kind} values; {advice}")
    return column.numbers(values)


def _events(column: Column, values: pl.Series) -> Floats:
    if (found := values.n_unique()) != 2 or column.levels is None:
        raise DataError(
            f"Probit needs a response with exactly two values, but {column.name!r} has {found:,}"
        )
    return column.codes(values)


def _units(x: Floats, y: Floats | None) -> Units:
    # A power of two changes no digit of x, so it can neither make nor break a tie.
    half_range = x.max() / 2 - x.min() / 2
    x_scale = math.ldexp(1.0, math.frexp(half_range or abs(x[0]))[1] - 1)
    if y is None:
        return Units(x_scale)
    centre = float(np.median(y))
    return Units(x_scale, centre, _spread(y - centre) or abs(centre) or 1.0)


def _spread(values: Floats) -> float:
    """The root mean square, with gross outliers pulled in."""
    sizes = np.sort(np.abs(values))
    usual = sizes[int(0.9 * (len(sizes) - 1))] or sizes[-1]
    return (
        float(usual * np.sqrt(np.mean((np.minimum(sizes, 3 * usual) / usual) ** 2)))
        if usual
        else 0.0
    )


def _require_near(values: Floats, column: pl.Series) -> None:
    if (far := np.abs(values) > _FARTHEST).any():
        raise DataError(
            f"column {column.name!r} is too far from the rest of the data to compute with in "
            f"{name_rows(pl.Series(far), column)} (counting from 0)"
        )
