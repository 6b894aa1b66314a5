"""Dates and timestamps from text, and from numbers such as 20240131."""

import re

import polars as pl

from partita.errors import DataError

_YEAR_FIRST = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d)|\d{4}(-\d\d|-?Q\d|M\d\d)$")
_ISO = re.compile(r"\d{4}-\d\d-\d\d((?P<joint>[T ])\d\d:\d\d:\d\d(\.\d+)?)?")
_YEAR = r"(1[5-9]|2[01])\d\d"
_MONTHS = {
    rf"^{_YEAR}-\d\d$": "%Y-%m",
    rf"^{_YEAR}M\d\d$": "%YM%m",
    rf"^\d\d-{_YEAR}$": "%m-%Y",
    rf"^[A-Za-z]{{3,9}}-{_YEAR}$": "%B-%Y",
}
_QUARTER = rf"^{_YEAR}-?Q[1-4]$"
_PACKED = {6: 6, 8: 3, 12: 3, 14: 3}
"""By the digits in 202401, 20240131 and so on, the distinct values that must all be dates before
a column of numbers is taken for dates. Measurements would do that less than once in 10,000."""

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


def dates_in(column: pl.Series, name: str, *, expected: bool = False) -> pl.Series | None:
    """A frame's text or numbers as dates, if they are written year first; else None.

    Where dates are `expected`, one value is enough.
    """
    if column.dtype == pl.String and column.count():
        first = column.drop_nulls()[0]
        if _YEAR_FIRST.match(first):
            return parse_dates(column, name, expected=expected)
        numbers = column.cast(pl.Int64, strict=False) if first.isdigit() else column.clear()
        return _unpacked(numbers, expected) if numbers.count() == column.count() else None
    return _unpacked(column, expected) if column.dtype.is_numeric() else None


def iso_dates(text: pl.Series) -> pl.Series | None:
    """The quick route, for dates or timestamps that are all in one ISO form with no time zone."""
    form = _ISO.fullmatch(str(text.head(100).drop_nulls().first()))
    if not form or not text.str.contains(r"^[0-9]{4}-").all():
        return None
    if not form["joint"]:
        dates = text.str.to_date("%Y-%m-%d", strict=False)
    else:
        dates = text.str.to_datetime(
            f"%Y-%m-%d{form['joint']}%H:%M:%S%.f", time_unit="us", strict=False
        )
    return dates if dates.count() == text.count() else None


def parse_dates(
    text: pl.Series, name: str, table: pl.DataFrame | None = None, *, expected: bool = False
) -> pl.Series | None:
    """`text` as dates or timestamps, or None if it is something else.

    A month or a quarter is its first day. Where day and month could be either way round, the other
    columns of `table` may decide.
    """
    present = text.drop_nulls()
    if (dates := iso_dates(text)) is not None or present.is_empty():
        return dates
    if not (_readings(_days(present.head(1))) or _short(present.head(1))):
        return _months(text, expected) if _months(present.head(1), True) is not None else None
    days = _days(text)
    readings = _readings(days)
    if len(readings) == 2 and not readings[_DAY_FIRST].equals(readings[_MONTH_FIRST]):
        others = (pl.DataFrame() if table is None else table).head(10_000).select(pl.col(pl.String))
        orders = [list(_readings(_days(other.str.strip_chars()))) for other in others]
        settled = {found[0] for found in orders if len(found) == 1} & set(readings)
        if len(settled) != 1:
            raise _unclear(name, present[0], "the day or the month may come first")
        readings = {order: readings[order] for order in settled}
    if not readings and _short(present):
        raise _unclear(name, present[0], "the year has two digits, and may come first or last")
    return _with_clock(text, name, next(iter(readings.values()))) if readings else None


def _months(text: pl.Series, expected: bool) -> pl.Series | None:
    months = _days(text)
    if months.str.contains(_QUARTER).all():
        first_months = ["-01", "-04", "-07", "-10"]
        months = months.str.replace("-", "").str.replace_many(
            ["Q1", "Q2", "Q3", "Q4"], first_months
        )
    elif not expected and months.str.contains(r"^\d{4}-\d\d$").all():
        years = months.str.slice(2, 2).cast(pl.Int32, strict=False)
        if (months.str.slice(5).cast(pl.Int32, strict=False) == years + 1).all():
            return None  # 2010-11 and 2011-12 are seasons or school years.
    for shape, order in _MONTHS.items():
        if months.str.contains(shape).all():
            dates = (months + "-01").str.to_date(f"{order}-%d", strict=False)
            return dates if dates.count() == text.count() else None
    return None


def _unpacked(numbers: pl.Series, expected: bool) -> pl.Series | None:
    if not all(part.is_between(1800e2, 2200e10).all() for part in (numbers.head(20), numbers)):
        return None
    distinct = numbers.drop_nulls().unique()
    if distinct.is_empty() or (distinct % 1 != 0).any():
        return None
    digits = distinct.cast(pl.Int64).cast(pl.String)
    width = len(digits[0])
    if width not in _PACKED or (len(distinct) < _PACKED[width] and not expected):
        return None
    if not digits.str.contains(rf"^(1[89]|2[01])\d{{{width - 2}}}$").all():
        return None
    whole = digits + "00000101000000"[width:]
    stamps = whole.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)
    if stamps.has_nulls():
        return None
    return numbers.replace_strict(distinct, stamps.dt.date() if width <= 8 else stamps)


def _unclear(name: str, example: str, cause: str) -> DataError:
    return DataError(
        f"column {name!r} is ambiguous: in dates such as {example!r}, {cause}. "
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


def _with_clock(text: pl.Series, name: str, dates: pl.Series) -> pl.Series | None:
    if not text.str.contains(":", literal=True).any():
        return dates
    clock = text.str.extract_groups(_CLOCK).struct.unnest()

    def field(part: str) -> pl.Series:
        return clock[part].str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    zoned = clock["zone"].drop_nulls().len()
    if 0 < zoned < dates.count():
        raise DataError(f"column {name!r} gives a time zone for some times and not for others")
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
