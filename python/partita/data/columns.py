"""What is learnt about a training column, and applied again to new rows."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from partita.arrays import Floats
from partita.data.rows import name_rows, require_complete
from partita.data.text import FEW_LEVELS, check_text, check_whole_numbers, identifier, stray_text
from partita.errors import DataError

__all__ = ["Column", "Kind", "require_complete"]

Kind: TypeAlias = Literal["number", "boolean", "text", "date", "datetime", "duration"]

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

    @classmethod
    def learn(cls, series: pl.Series) -> Column:
        """Describes a training column, or raises `DataError` if it is unfit for a model."""
        if not series.count():
            problem = "has only missing values" if len(series) else "has no rows"
            raise DataError(f"column {series.name!r} {problem}")
        kind = _kind(series)
        if kind == "text":
            return cls._learn_text(series)
        if kind == "boolean":
            return cls(series.name, kind, (False, True))
        if kind != "number":
            return cls(series.name, kind, time_zone=getattr(series.dtype, "time_zone", None))
        if series.dtype.is_integer():
            check_whole_numbers(series)
        values = _finite(series)
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if not low < high or ((values > low) & (values < high)).any():
            return cls(series.name, kind)
        plain = int if series.dtype.is_integer() else float
        return cls(series.name, kind, (plain(low), plain(high)))

    @classmethod
    def _learn_text(cls, series: pl.Series) -> Column:
        counts = series.drop_nulls().alias("value").value_counts(name="n")
        counts = counts.with_columns(pl.col("value").cast(pl.String)).sort("value")
        if series.dtype == pl.String:
            check_text(series, counts)
        if counts.height == series.count() >= FEW_LEVELS:
            raise identifier(series, counts.height)
        levels, order = tuple(counts["value"]), None
        if isinstance(series.dtype, pl.Enum):
            declared = series.dtype.categories
            order = tuple(declared.filter(declared.is_in(list(levels))))
        return cls(series.name, "text", levels, order)

    def numbers(self, series: pl.Series) -> Floats:
        """The values, with NaN for missing ones. Dates, timestamps and durations are in days."""
        if not series.count():
            return np.full(len(series), np.nan)
        kind = _kind(series)
        if kind == "text" and self.kind == "number":
            text = series.cast(pl.String)
            series, kind = text.str.strip_chars().cast(pl.Float64, strict=False), "number"
            if series.null_count() > text.null_count():
                raise stray_text(text, series.is_null() & text.is_not_null(), "numbers")
        if not any({kind, self.kind} <= group for group in _COMPARABLE):
            needed = "number" if self.kind == "text" else self.kind
            raise DataError(
                f"column {self.name!r} must hold {needed} values, but holds {kind} values, "
                f"such as {series.drop_nulls()[0]!r}"
            )
        if kind in ("number", "boolean"):
            return _finite(series)
        zone = getattr(series.dtype, "time_zone", None)
        if (zone is None) != (self.time_zone is None):
            had = f"time zone {self.time_zone}" if self.time_zone else "no time zone"
            raise DataError(f"column {self.name!r} must have {had}, as it had in the fitted data")
        per_day = 1.0 if kind == "date" else _PER_DAY[getattr(series.dtype, "time_unit", "ns")]
        return _finite(series.to_physical()) / per_day

    def codes(self, series: pl.Series) -> Floats:
        """Each value's index in `levels`, with NaN for missing ones."""
        if self.levels is None:
            raise DataError(f"column {self.name!r} is continuous, so it has no levels")
        if self.kind == "text":
            text = self._as_level_text(series, self.levels)
            codes = _finite(text.cast(pl.Enum(self.levels), strict=False).to_physical())
        else:
            values, (low, high) = self.numbers(series), self.levels
            codes = np.where(values == low, 0.0, np.where(values == high, 1.0, np.nan))
        if np.isnan(codes).sum() > series.null_count():
            unseen = pl.Series(np.isnan(codes)) & series.is_not_null()
            known = ", ".join(map(repr, self.levels[:20])) + ", …" * (len(self.levels) > 20)
            raise DataError(
                f"column {self.name!r} has a level not seen in the fitted data, in "
                f"{name_rows(unseen, series)}. Its levels are {known}"
            )
        return codes

    @staticmethod
    def _as_level_text(series: pl.Series, levels: tuple[str, ...]) -> pl.Series:
        """A few new rows may read as numbers or Booleans where the training column was text."""
        text = series.cast(pl.String)
        known = pl.Series(levels)
        if series.dtype == pl.Boolean:
            spelt = known.str.to_lowercase()
        elif series.dtype.is_numeric():
            text = series.cast(pl.Float64).cast(pl.String)
            spelt = known.cast(pl.Float64, strict=False).cast(pl.String)
        else:
            return text
        clear = spelt.is_not_null() & spelt.is_unique()
        return text.replace(spelt.filter(clear), known.filter(clear))

    def from_numbers(self, values: Floats) -> pl.Series:
        """The inverse of `numbers`. Dates are rounded to the nearest day."""
        series = pl.Series(self.name, np.asarray(values, np.float64), nan_to_null=True)
        if self.kind == "date":
            return series.round().cast(pl.Int32, strict=False).cast(pl.Date)
        if self.kind in ("datetime", "duration"):
            micros = (series * _PER_DAY["us"]).round().cast(pl.Int64, strict=False)
            stamp = pl.Datetime("us", self.time_zone)
            return micros.cast(stamp if self.kind == "datetime" else pl.Duration("us"))
        return series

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
        return cls(**fields)


def _kind(series: pl.Series) -> Kind:
    dtype = series.dtype
    if dtype.is_numeric():
        return "number"
    if dtype.is_temporal():
        return "date" if dtype == pl.Date else "datetime" if dtype == pl.Datetime else "duration"
    return "boolean" if dtype == pl.Boolean else "text"


def _finite(series: pl.Series) -> Floats:
    values = np.asarray(
        (series.cast(pl.UInt8) if series.dtype == pl.Boolean else series).to_numpy(), np.float64
    )
    if np.isinf(values).any():
        rows = name_rows(pl.Series(np.isinf(values)))
        raise DataError(f"column {series.name!r} is infinite in {rows} (counting from 0)")
    return values
