"""What is learnt about a training column, and applied again to new rows."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from partita.arrays import Floats
from partita.data.dates import dates_in
from partita.data.rows import name_rows, require_complete, unnamed
from partita.data.text import FEW_LEVELS, check_text, check_whole_numbers, identifier, stray_text
from partita.errors import DataError

__all__ = ["Column", "Kind", "require_complete"]

type Kind = Literal["number", "boolean", "text", "date", "datetime", "duration"]

_PER_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
_COMPARABLE = ({"number", "boolean"}, {"date", "datetime"}, {"duration"})


@dataclass(frozen=True)
class Column:
    """A column's type and levels."""

    name: str
    kind: Kind
    levels: tuple[Any, ...] | None = None
    """Sorted. Set for text, Booleans, and numbers with exactly two values."""
    order: tuple[str, ...] | None = None
    """For an ordered categorical, the same levels in its own order."""
    time_zone: str | None = None
    unused: tuple[str, ...] = ()
    """The levels that a categorical declared, but that no row had."""

    @classmethod
    def learn(cls, series: pl.Series) -> Column:
        """Describes a training column, or raises `DataError` if it is unfit for a model."""
        name, series = series.name, unnamed(series)
        if not series.count():
            problem = "has only missing values" if len(series) else "has no rows"
            raise DataError(f"column {name!r} {problem}")
        kind = _kind(series)
        if kind == "text":
            return cls._learn_text(series, name)
        if kind == "boolean":
            return cls(name, kind, (False, True))
        if kind != "number":
            return cls(name, kind, time_zone=getattr(series.dtype, "time_zone", None))
        if series.dtype.is_integer():
            check_whole_numbers(series, name)
        values = _finite(series, name)
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if not low < high or ((values > low) & (values < high)).any():
            return cls(name, kind)
        plain = int if series.dtype.is_integer() else float
        return cls(name, kind, (plain(low), plain(high)))

    @classmethod
    def _learn_text(cls, series: pl.Series, name: str) -> Column:
        counts = series.drop_nulls().alias("value").value_counts(name="n")
        counts = counts.with_columns(pl.col("value").cast(pl.String)).sort("value")
        if series.dtype == pl.String:
            check_text(series, name, counts)
        if counts.height == series.count() >= FEW_LEVELS:
            raise identifier(series, name, counts.height)
        levels, declared = tuple(counts["value"]), _declared(series)
        is_used = declared.is_in(list(levels))
        order = tuple(declared.filter(is_used)) if series.dtype == pl.Enum else None
        return cls(name, "text", levels, order, unused=tuple(declared.filter(~is_used)))

    def numbers(self, series: pl.Series) -> Floats:
        """The values, with NaN for missing ones. Dates, timestamps and durations are in days."""
        if not series.count():
            return np.full(len(series), np.nan)
        series = unnamed(series)
        if self.kind in ("date", "datetime"):
            dates = dates_in(series, self.name, expected=True)
            series = series if dates is None else dates
        kind = _kind(series)
        if kind == "text" and self.kind == "number":
            text = series.cast(pl.String)
            series, kind = text.str.strip_chars().cast(pl.Float64, strict=False), "number"
            if series.null_count() > text.null_count():
                raise stray_text(text, self.name, series.is_null() & text.is_not_null(), "numbers")
        if not any({kind, self.kind} <= group for group in _COMPARABLE):
            needed = "number" if self.kind == "text" else self.kind
            raise DataError(
                f"column {self.name!r} must hold {needed} values, but holds {kind} values, "
                f"such as {series.drop_nulls()[0]!r}"
            )
        if kind in ("number", "boolean"):
            return _finite(series, self.name)
        zone = getattr(series.dtype, "time_zone", None)
        if (zone is None) != (self.time_zone is None):
            had = f"time zone {self.time_zone}" if self.time_zone else "no time zone"
            raise DataError(f"column {self.name!r} must have {had}, as it had in the fitted data")
        per_day = 1.0 if kind == "date" else _PER_DAY[getattr(series.dtype, "time_unit", "ns")]
        return _finite(series.to_physical(), self.name) / per_day

    def codes(self, series: pl.Series) -> Floats:
        """Each value's index in `levels`, or NaN if it is missing or is a new level.

        A new level is one that a categorical declares, here or in training, or a third value of a
        number that had two. Other text is more likely a slip, and so is an error.
        """
        if self.levels is None:
            raise DataError(f"column {self.name!r} is continuous, so it has no levels")
        series = unnamed(series)
        if self.kind == "text":
            text = self._as_level_text(series, (*self.levels, *self.unused))
            codes = _finite(text.cast(pl.Enum(self.levels), strict=False).to_physical(), self.name)
        else:
            values, (low, high) = self.numbers(series), self.levels
            codes = np.where(values == low, 0.0, np.where(values == high, 1.0, np.nan))
        is_open = self.kind == "number" or series.dtype in (pl.Categorical, pl.Enum)
        if is_open or np.isnan(codes).sum() == series.null_count():
            return codes
        unseen = pl.Series(np.isnan(codes)) & series.is_not_null()
        if self.unused:
            unseen &= ~text.is_in(list(self.unused))
        if unseen.any():
            known = ", ".join(map(repr, self.levels[:20])) + ", …" * (len(self.levels) > 20)
            way_out = (
                ". If it is a new level, cast the column to Categorical"
                if self.kind == "text"
                else ""
            )
            raise DataError(
                f"column {self.name!r} has a level not seen in the fitted data, in "
                f"{name_rows(unseen, series)}. Its levels are {known}{way_out}"
            )
        return codes

    def _as_level_text(self, series: pl.Series, levels: tuple[str, ...]) -> pl.Series:
        """New rows may read as numbers, Booleans or dates where the training column was text."""
        text = series.cast(pl.String)
        known = pl.Series(levels)
        if series.dtype == pl.Boolean:
            spelt = known.str.to_lowercase()
        elif series.dtype.is_numeric():
            text = series.cast(pl.Float64).cast(pl.String)
            spelt = known.cast(pl.Float64, strict=False).cast(pl.String)
        elif (
            series.dtype.is_temporal()
            and (dates := dates_in(known, self.name, expected=True)) is not None
        ):
            spelt = dates.cast(pl.String)
        else:
            return text
        clear = spelt.is_not_null() & spelt.is_unique()
        return text.replace(spelt.filter(clear), known.filter(clear))

    def from_numbers(self, values: Floats) -> pl.Series:
        """The inverse of `numbers`. Dates are rounded to the nearest day."""
        series = pl.Series(np.asarray(values, np.float64), nan_to_null=True)
        if self.kind == "date":
            series = series.round().cast(pl.Int32, strict=False).cast(pl.Date)
        elif self.kind in ("datetime", "duration"):
            micros = (series * _PER_DAY["us"]).round().cast(pl.Int64, strict=False)
            stamp = pl.Datetime("us", self.time_zone)
            series = micros.cast(stamp if self.kind == "datetime" else pl.Duration("us"))
        return series.alias(self.name)

    def to_plain(self) -> dict[str, Any]:
        """The column as JSON values."""
        fields = dataclasses.asdict(self)
        return {key: list(v) if isinstance(v, tuple) else v for key, v in fields.items()}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Column:
        """The inverse of `to_plain`."""
        fields: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in plain.items()
        }
        if not isinstance(fields["name"], str) or fields["kind"] not in get_args(Kind.__value__):
            raise ValueError(f"{plain!r:.100} is not a column")
        return cls(**fields)


def _kind(series: pl.Series) -> Kind:
    dtype = series.dtype
    if dtype.is_numeric():
        return "number"
    if dtype.is_temporal():
        return "date" if dtype == pl.Date else "datetime" if dtype == pl.Datetime else "duration"
    return "boolean" if dtype == pl.Boolean else "text"


def _declared(series: pl.Series) -> pl.Series:
    dtype = series.dtype
    if isinstance(dtype, pl.Enum):
        return dtype.categories
    # Polars' global categories hold the levels of every other column too.
    if isinstance(dtype, pl.Categorical) and not dtype.categories.is_global():
        return dtype.categories.to_series()
    return pl.Series(dtype=pl.String)


def _finite(series: pl.Series, name: str) -> Floats:
    values = np.asarray(
        (series.cast(pl.UInt8) if series.dtype == pl.Boolean else series).to_numpy(), np.float64
    )
    if np.isinf(values).any():
        rows = name_rows(pl.Series(np.isinf(values)))
        raise DataError(f"column {name!r} is infinite in {rows} (counting from 0)")
    return values
