"""Codes for missing values, such as -999, which would otherwise be fitted as measurements.

A value is taken for a code only if it is both written like one and set apart from the rest. A long
tail is set apart too, but hardly ever ends on such a number.
"""

import re
from collections.abc import Iterable
from itertools import takewhile

import numpy as np
import polars as pl

from partita.arrays import Floats
from partita.data.rows import name_rows, unnamed
from partita.errors import DataError

_SURE = re.compile(r"9{3,}(\.9+|\.25)?|9{3,}[78]|7{4,}|8{4,}|3276[78]|65535|214748364[78]")
"""Without their sign: nines, their variants for other reasons, and the limits of integer types."""
_POSSIBLE = re.compile(r"9+[789]|7{2,}|8{2,}|6{3,}|9\.99+|99\.9+")
"""Codes that are also likely measurements, and so must lie farther out."""
_ROUND = re.compile(r"10{3,}")
"""Real as a dose or a cap, so a code only if it recurs far beyond a continuous column."""
_MOST_CODES = 6


def refuse_missing_codes(frame: pl.DataFrame, names: Iterable[str]) -> None:
    """Raises `DataError` if one of these columns holds a code, in any share of its rows."""
    for name in names:
        series = unnamed(frame.get_column(name))
        if series.dtype.is_numeric():
            values = series.cast(pl.Float64).to_numpy()
            if not (codes := missing_codes(values)):
                continue
            coded, shown = pl.Series(np.isin(values, codes)), [_written(code) for code in codes]
        elif series.dtype in (pl.Date, pl.Datetime):
            if not (coded := (series.dt.year() == 9999).fill_null(False)).any():
                continue
            shown = ["the year 9999"]
        else:
            continue
        raise DataError(
            f"column {name!r} has {' and '.join(shown)} in {name_rows(coded)} (counting from 0), "
            "set apart from its other values like a code for a missing value. Make those cells "
            "null, as with Polars' replace or read_csv(null_values=...), and leave out rows with "
            "no response. If the value is real, shift or rescale the column, or cast it to text"
        )


def missing_codes(values: Floats) -> list[float]:
    """The codes among the lowest and the highest values. NaN is ignored."""
    ends = (np.fmin.reduce(values), np.fmax.reduce(values)) if values.size else ()
    if not any(_is_written_like_a_code(float(end)) for end in ends):
        return []
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    return sorted({*_leading(distinct, counts), *_leading(distinct[::-1], counts[::-1])})


def _leading(distinct: Floats, counts: np.ndarray) -> list[float]:
    """The longest run of codes at the start of the sorted values that is apart from the rest."""
    run = list(takewhile(_is_written_like_a_code, distinct[:-1][:_MOST_CODES].tolist()))
    for size in range(len(run), 0, -1):
        if _is_apart(run[size - 1], distinct[size:], repeated=counts[size - 1] > 1):
            return [] if _are_prices(run[size - 1], distinct[size:]) else run[:size]
    return []


def _is_apart(code: float, rest: Floats, *, repeated: bool) -> bool:
    """`rest` is the other distinct values, nearest first."""
    digits = _written(abs(code))
    gap, tail = abs(rest[0] - code), abs(rest[0] - np.median(rest))
    if gap <= abs(code) / 3:
        return False
    if _SURE.fullmatch(digits):
        return True
    if _ROUND.fullmatch(digits):
        return bool(repeated and len(rest) >= 20 and gap > 20 * tail)
    if 0 < code < rest[0] and not repeated:
        return False
    is_only_negative = code < 0 <= rest[0] and len(rest) > 2
    return bool(is_only_negative or (len(rest) > 1 and gap > 3 * tail))


def _are_prices(code: float, rest: Floats) -> bool:
    """Among 249, 499 and 599, there is nothing odd about 999."""
    nearest = [_written(value) for value in rest[:20].tolist()]
    nines = sum(text.endswith("9") for text in nearest)
    return code > 0 and nines >= max(3, len(nearest) / 2)


def _is_written_like_a_code(value: float) -> bool:
    digits = _written(abs(value))
    return value == -9 or any(codes.fullmatch(digits) for codes in (_SURE, _POSSIBLE, _ROUND))


def _written(value: float) -> str:
    """As it was typed, even if it has been through single precision."""
    return f"{value:.0f}" if float(value).is_integer() and abs(value) < 1e15 else f"{value:.7g}"
