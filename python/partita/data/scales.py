"""A column's centre and scale, and the wild values that must not move them."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from partita.arrays import Flags, Floats
from partita.data.codes import refuse_missing_codes
from partita.data.columns import Column
from partita.data.rows import name_rows
from partita.errors import DataError

_LEAP = 10.0
"""A wild value is this many times as far from the median as any other. A long tail has no leap."""
_WILDEST = 1e6
"""Standard deviations. Beyond this, a value's square swamps the digits of its cluster's sums."""
_RESIDUE = 1e-12
"""A difference this small, beside the column's larger values, is left over from rounding."""


def is_wild(values: Floats) -> Flags:
    """Which values, a tenth at most, lie a leap beyond all the rest, as a slip of units does."""
    seen = np.sort(values[~np.isnan(values)])
    if not seen.size or seen[0] == seen[-1]:
        return np.zeros(len(values), np.bool_)
    median = seen[len(seen) // 2]
    # Ties with the median are left out, or in a column that is mostly 0 all else would be wild.
    # The cap keeps one huge value from making residue of an ordinary column.
    distances = np.abs(seen - median)
    distances = np.sort(
        distances[distances > _RESIDUE * max(abs(median), min(distances.max(), 1e3))]
    )
    farthest = distances[-1 - round(len(distances) / 10) :]
    before_leaps = farthest[:-1][farthest[1:] / _LEAP > farthest[:-1]]
    wild: Flags = np.abs(values - median) > before_leaps.min(initial=np.inf)
    return wild


def without_wild(values: Floats, *, to_mean: bool = False) -> Floats:
    """A column or a table, with NaN or the mean of the rest for each column's wild values."""
    if not values.size or not (wild := np.apply_along_axis(is_wild, 0, values)).any():
        return values
    return np.where(wild, np.mean(values, axis=0, where=~wild) if to_mean else np.nan, values)


def centre_and_scale(values: Floats) -> tuple[float, float]:
    """The mean and standard deviation of the values that are there; exactly 0 if all are equal."""
    missing = np.isnan(values)
    values = values[~missing] if missing.any() else values
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    if low == high:
        return low, 0.0
    unit = max(-low, high)  # Squares of huge or tiny values would leave floating point.
    scaled = values / unit
    return float(scaled.mean()) * unit, float(scaled.std(ddof=1)) * unit


def require_computable(frame: pl.DataFrame, names: Iterable[str]) -> None:
    """Refuses codes for missing values, and wild values too far out to compute with."""
    names = list(names)
    refuse_missing_codes(frame, names)
    for series, values, wild in _with_wild_values(frame, names):
        centre, scale = centre_and_scale(values[~wild])
        if (far := np.abs(values - centre) / _WILDEST > scale).any():
            raise DataError(
                f"column {series.name!r} is over {_WILDEST:,.0f} standard deviations from its "
                f"other values in {name_rows(pl.Series(far), series)} (counting from 0). If that "
                "is a code for a missing value, make it null; if it is real, take logarithms"
            )


def name_wild(frame: pl.DataFrame, names: Iterable[str]) -> list[str]:
    """Each of these columns that has wild values, with their rows."""
    return [
        f"{series.name!r} in {name_rows(pl.Series(wild), series)}"
        for series, _, wild in _with_wild_values(frame, names)
    ]


def _with_wild_values(
    frame: pl.DataFrame, names: Iterable[str]
) -> Iterator[tuple[pl.Series, Floats, Flags]]:
    for series in map(frame.get_column, names):
        if series.dtype.is_numeric() or series.dtype.is_temporal():
            values = Column.learn(series).numbers(series)
            if (wild := is_wild(values)).any():
                yield series, values, wild
