"""The training data in standard units, grouped by distinct x."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
import polars as pl

from partita.arrays import Floats, Integers
from partita.data.columns import Column, require_complete
from partita.data.rows import name_rows
from partita.data.scales import centre_and_scale, is_wild
from partita.data.table import read_table
from partita.errors import DataError
from partita.parts.likelihoods import Counts, Gaussian, Probit

_FARTHEST = 1e20
"""In standard units. Squares and fourteenth powers of anything nearer stay finite."""
_MOST_EVENTS = 1e12


class CurveSpec(Protocol):
    """The arguments of `RestrictedDPM`."""

    @property
    def response(self) -> str: ...
    @property
    def x(self) -> str: ...
    @property
    def alpha(self) -> float | None: ...
    @property
    def degree(self) -> int | None: ...
    @property
    def likelihood(self) -> Gaussian | Probit | Counts | None: ...
    @property
    def exposure(self) -> str | None: ...
    @property
    def season(self) -> float | Literal[False] | None: ...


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
    units: Units
    x: Floats
    """The distinct values, ascending."""
    value_of_row: Integers
    y: Floats
    exposure: Floats
    exposure_name: str | None
    levels: tuple[str, ...] | None
    """Of a binary response, with the event last."""

    @classmethod
    def read(cls, data: pl.DataFrame, model: CurveSpec, units: Units | None = None) -> Series:
        """Checks and groups the columns. `units` follow the data unless they are given."""
        if data.height < 2:
            raise DataError(f"a curve needs at least 2 rows, but the data has {data.height}")
        x_column, response, levels = Column.learn(data[model.x]), data[model.response], None
        require_complete(data[model.x], "x column")
        require_complete(response, "response")
        if x_column.kind == "text":
            raise DataError(
                f"column {model.x!r} holds text, but x must be numbers, dates or timestamps"
            )
        x = x_column.numbers(data[model.x])
        if isinstance(model.likelihood, Probit):
            values = model.likelihood.levels_of(response)
            y, levels = (response == values[1]).to_numpy().astype(float), tuple(map(str, values))
        else:
            y = _counts(response) if isinstance(model.likelihood, Counts) else _numbers(response)
        is_measured = not isinstance(model.likelihood, Probit | Counts)
        units = units or _units(x, y if is_measured else None)
        y = (y - units.y_centre) / units.y_scale
        _require_near(y, response)
        x, value_of_row = np.unique(x / units.x_scale, return_inverse=True)
        exposure = _exposure(data, model.exposure)
        return cls(x_column, units, x, value_of_row, y, exposure, model.exposure, levels)

    @property
    def size(self) -> int:
        """The number of distinct values."""
        return len(self.x)

    @cached_property
    def order(self) -> Integers:
        """The rows by x. Tied rows are shuffled, in a way that their given order cannot change."""
        if self.size == len(self.y):
            return np.argsort(self.value_of_row)
        order = np.lexsort((self.exposure, self.y, self.value_of_row))
        shuffle = np.random.default_rng(0).random(len(order))
        return order[np.lexsort((shuffle, self.value_of_row[order]))]

    @cached_property
    def ordered_x(self) -> Floats:
        """The x of each row in `order`."""
        return self.x[self.value_of_row[self.order]]

    def totals(self, ordered: Floats) -> Floats:
        """The sum at each value of x, of numbers for the rows in `order`."""
        return np.bincount(self.value_of_row[self.order], ordered).astype(float)

    def rows_before(self) -> Integers:
        """The number of rows before each cut, from 0 to all of them."""
        return np.append(0, np.cumsum(np.bincount(self.value_of_row)))

    def row_of_value(self) -> Integers:
        """A row that holds each distinct value."""
        rows = np.empty(self.size, np.int64)
        rows[self.value_of_row] = np.arange(len(self.y))
        return rows

    def new_x(self, table: pl.DataFrame) -> Floats:
        """The standard x of each new row."""
        column = table[self.x_column.name]
        require_complete(column, "x column")
        x = self.x_column.numbers(column) / self.units.x_scale
        _require_near(x, column)
        return x

    def read_new(self, new: object, *others: str) -> pl.DataFrame:
        """The x of new rows, and those other columns."""
        x = [self.x_column.name]
        return read_table(new, [*x, *others], numbers=x * (self.x_column.kind == "number"))

    def new_rows(self, new: object) -> tuple[Floats, Floats]:
        """The standard x and the exposure of each new row."""
        table = self.read_new(new, *filter(None, [self.exposure_name]))
        return self.new_x(table), _exposure(table, self.exposure_name)

    @cached_property
    def long_gap(self) -> float:
        """Nine in ten gaps between neighbouring values are no longer."""
        gaps = np.diff(self.x)
        return float(np.quantile(gaps, 0.9, method="lower")) if len(gaps) else 1.0

    @cached_property
    def median_gap(self) -> float:
        return float(np.median(np.diff(self.x))) if self.size > 1 else 1.0

    @cached_property
    def is_regular(self) -> bool:
        """Whether x comes in even steps, as months do too, of which some may be missing."""
        steps = np.diff(self.x) / self.median_gap
        return self.size > 2 and bool(np.abs(steps - steps.round().clip(min=1)).mean() < 0.1)

    @cached_property
    def spacing(self) -> float:
        """A typical distance between neighbouring values, which a few wide gaps do not move."""
        gaps = np.diff(self.x)
        if self.is_regular:
            return float(gaps[gaps < 1.5 * self.median_gap].mean())
        return float(np.minimum(gaps, self.long_gap).mean()) if len(gaps) else 1.0

    @property
    def wide_gap(self) -> float:
        """A longer gap than this is a stretch with no data."""
        return 3 * self.long_gap


def _numbers(values: pl.Series) -> Floats:
    column = Column.learn(values)
    if column.kind not in ("number", "boolean"):
        two = column.levels is not None and len(column.levels) == 2
        advice = "use likelihood=Probit() for two labels" if two else "it must be numbers"
        raise DataError(f"the response {column.name!r} holds {column.kind} values; {advice}")
    return column.numbers(values)


def _counts(values: pl.Series) -> Floats:
    y = _numbers(values)
    if (wrong := (y < 0) | (y % 1 != 0) | (y > _MOST_EVENTS)).any():
        raise DataError(
            f"Counts needs whole numbers from 0 to {_MOST_EVENTS:.0e}, but {values.name!r} has "
            f"others in {name_rows(pl.Series(wrong), values)} (counting from 0)"
        )
    return y


def _exposure(table: pl.DataFrame, name: str | None) -> Floats:
    if name is None:
        return np.ones(table.height)
    require_complete(table[name], "exposure")
    kind = "duration" if table[name].dtype == pl.Duration else "number"
    exposure = Column(name, kind).numbers(table[name])  # type: ignore[arg-type]
    if (wrong := (exposure < 1 / _FARTHEST) | (exposure > _FARTHEST)).any():
        raise DataError(
            f"the exposure {name!r} must be positive, from 1e-20 to 1e20, but is not in "
            f"{name_rows(pl.Series(wrong), table[name])} (counting from 0)"
        )
    return exposure


def _units(x: Floats, y: Floats | None) -> Units:
    # A power of two changes no digit of x, so it can neither make nor break a tie.
    half_range = x.max() / 2 - x.min() / 2
    x_scale = math.ldexp(1.0, math.frexp(half_range or abs(x[0]))[1] - 1)
    if y is None:
        return Units(x_scale)
    y = np.sort(y)  # Row order must not change even the last digit.
    centre, scale = centre_and_scale(y[~is_wild(y)])
    return Units(x_scale, centre, scale or abs(centre) or 1.0)


def _require_near(values: Floats, column: pl.Series) -> None:
    if (far := np.abs(values) > _FARTHEST).any():
        raise DataError(
            f"column {column.name!r} is too far from the rest of the data to compute with in "
            f"{name_rows(pl.Series(far), column)} (counting from 0)"
        )
