"""Dates and timestamps from text."""

from __future__ import annotations

import re

import polars as pl

from partita.errors import DataError

ISO_START = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d)")

_DAY_FIRST, _MONTH_FIRST = "%d-%m-%Y", "%m-%d-%Y"
_ORDERS = {
    r"^\d{4}-\d\d?-\d\d?$": ["%Y-%m-%d"],
    r"^\d\d?-\d\d?-\d{4}$": [_DAY_FIRST, _MONTH_FIRST],
    r"^\d\d?-[A-Za-z]{3,9}-\d{4}$": ["%d-%B-%Y"],
    r"^[A-Za-z]{3,9}-\d\d?-\d{4}$": ["%B-%d-%Y"],
}
_SHORT_YEAR = r"^\d\d?-(\d\d?|[A-Za-z]{3})-\d\d$"
_CLOCK = (
    r"[T ] *(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))? ?(?<half>[AaPp][Mm])?"
    r" ?(?<zone>Z|UTC|(?<sign>[-+])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?$"
)


def parse_dates(text: pl.Series, table: pl.DataFrame | None = None) -> pl.Series | None:
    """`text` as dates or timestamps, or None if it is something else.

    Where day and month could be either way round, the other columns of `table` may decide.
    """
    present = text.drop_nulls()
    if present.is_empty() or not (_readings(_days(present.head(1))) or _short(present.head(1))):
        return None
    days = _days(text)
    readings = _readings(days)
    if len(readings) == 2 and not readings[_DAY_FIRST].equals(readings[_MONTH_FIRST]):
        others = [] if table is None else table.head(10_000).get_columns()
        orders = [list(_readings(_days(other.str.strip_chars()))) for other in others]
        settled = {found[0] for found in orders if len(found) == 1} & set(readings)
        if len(settled) != 1:
            raise _unclear(present, "the day or the month may come first")
        readings = {order: readings[order] for order in settled}
    if not readings and _short(present):
        raise _unclear(present, "the year has two digits, and may come first or last")
    return _with_clock(text, next(iter(readings.values()))) if readings else None


def _unclear(present: pl.Series, cause: str) -> DataError:
    return DataError(
        f"column {present.name!r} is ambiguous: in dates such as {present[0]!r}, {cause}. "
        "Write them as year-month-day, like 2024-03-31"
    )


def _short(text: pl.Series) -> bool:
    return bool(_days(text).str.contains(_SHORT_YEAR).all())


def _days(text: pl.Series) -> pl.Series:
    return text.str.replace(_CLOCK, "").str.replace_all(r"[/., ]+", "-").str.strip_chars_end("-")


def _readings(days: pl.Series) -> dict[str, pl.Series]:
    """The dates under each order of day, month and year that fits every value."""
    orders = [o for shape, some in _ORDERS.items() if days.str.contains(shape).all() for o in some]
    parsed = {order: days.str.to_date(order, strict=False) for order in orders}
    missing = days.null_count()
    return {order: d for order, d in parsed.items() if d.null_count() == missing < len(days)}


def _with_clock(text: pl.Series, dates: pl.Series) -> pl.Series | None:
    if not text.str.contains(":", literal=True).any():
        return dates
    clock = text.str.extract_groups(_CLOCK).struct.unnest()

    def field(name: str) -> pl.Series:
        return clock[name].str.replace(",", ".").cast(pl.Float64).fill_null(0)

    zoned = clock["zone"].drop_nulls().len()
    if 0 < zoned < dates.count():
        raise DataError(f"column {text.name!r} gives a time zone for some times and not for others")
    hour, minute, second = field("hour"), field("minute"), field("second")
    if ((hour > 24) | (minute > 59) | (second > 60)).any():
        return None
    afternoon = (clock["half"].str.to_lowercase() == "pm").cast(pl.Float64)
    hour = (hour % 12 + 12 * afternoon).zip_with(afternoon.is_not_null(), hour)
    sign = 1 - 2 * (clock["sign"] == "-").fill_null(False).cast(pl.Float64)
    minutes = 60 * hour + minute - sign * (60 * field("zone_hour") + field("zone_minute"))
    micros = ((60 * minutes + second) * 1e6).round().cast(pl.Int64)
    stamps = dates.cast(pl.Datetime("us")) + micros.cast(pl.Duration("us"))
    return stamps.dt.replace_time_zone("UTC") if zoned else stamps
