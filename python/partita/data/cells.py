"""From a file's text cells to numbers, Booleans, dates or text. A whole column decides its type."""

import polars as pl

from partita.data.dates import iso_dates, parse_dates
from partita.data.rows import name_rows
from partita.errors import DataError

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "null", "\\N"]
"""Missing in any column."""
MISSING_NUMBER = [
    *{cell.lower() for cell in MISSING},
    "none",
    "nat",
    "n.a.",
    ".",
    "-",
    "–",
    "—",
    "?",
]
"""Missing, in any letter case, among numbers or dates. In text these can be real levels."""

_GROUPING = r"[ \u{a0}\u{202f}\u{2009}'’]"


def number_pattern(decimal: str) -> str:
    """Matches a number with that decimal mark, whose thousands may be grouped."""
    other = "," if decimal == "." else r"\."
    whole = rf"(\d+|[1-9]\d{{0,2}}(({other}|{_GROUPING})\d{{3}})+)"
    digits = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)"
    return rf"(?i)^[-+−]?({digits}(e[-+−]?\d+)?|inf|infinity)$"


def typed(cells: pl.Series, name: str, table: pl.DataFrame, separator: str) -> pl.Series:
    """A column of text in its true type. The rest of `table` settles what it leaves open."""
    if (plain := plain_numbers(cells, separator)) is not None:
        return plain
    if (dates := iso_dates(cells)) is not None:
        return dates
    if cells.head(1000).n_unique() > 900:
        return _typed(cells, cells, name, table, separator)
    distinct = cells.unique(maintain_order=True)
    values = _typed(distinct, cells, name, table, separator)
    if values.dtype == pl.String and values.equals(distinct):
        return cells
    return cells.replace_strict(distinct, values, return_dtype=values.dtype)


def plain_numbers(cells: pl.Series, separator: str) -> pl.Series | None:
    """The numbers, if they are written as programs write them and can be read only one way."""
    plain = _cast(cells)
    is_open = plain is not None and plain.dtype == pl.Float64 and separator != ","
    return None if is_open and _could_be_grouped(cells) else plain


def has_decimal_commas(cells: pl.Series) -> bool:
    """Whether these are numbers whose commas can only be decimal marks."""
    return _marks(cells) == [","]


def _typed(
    distinct: pl.Series, cells: pl.Series, name: str, table: pl.DataFrame, separator: str
) -> pl.Series:
    """`distinct` in its true type. It has every value of `cells`, whose rows an error names."""
    text = _without_missing(distinct)
    lower = text.str.to_lowercase()
    absent = lower.is_in(MISSING_NUMBER).fill_null(True)
    if absent.all():
        return text
    values = text.set(absent, None)
    if lower.filter(~absent).is_in(["true", "false"]).all():
        return (lower == "true").set(absent, None)
    marks = _marks(values)
    if len(marks) == 2 and values.str.contains("[.,]").any():
        marks = _table_marks(table)
        if not marks and separator != ";" and not values.str.contains(",").any():
            marks = ["."]
        if len(marks) != 1:
            rows = name_rows(cells.str.contains(r"\d[.,]"), cells)
            raise DataError(
                f"column {name!r} is ambiguous: in {rows} the mark may be a decimal or a "
                "thousands separator. Save the file with commas between columns, decimal points "
                "and no thousands separators"
            )
    parsed = _numbers(values, marks[0]) if marks else parse_dates(values, name, table)
    return text.str.normalize("NFC") if parsed is None else parsed


def as_written(cells: pl.Series) -> pl.Series:
    """Identifiers: numbers only if each is written the one way that its number is."""
    if (numbers := _unaltered(cells)) is None:
        cells = _without_missing(cells)
        numbers = _unaltered(cells)
    return cells.str.normalize("NFC") if numbers is None else numbers


def _unaltered(text: pl.Series) -> pl.Series | None:
    numbers = _cast(text)
    return numbers if numbers is not None and numbers.cast(pl.String).equals(text) else None


def _without_missing(cells: pl.Series) -> pl.Series:
    text = cells.str.strip_chars()
    return text.set(text.is_in(MISSING).fill_null(False), None)


def _cast(cells: pl.Series) -> pl.Series | None:
    for dtype in (pl.Int64, pl.Float64):
        if cells.head(20).cast(dtype, strict=False).null_count() > cells.head(20).null_count():
            continue
        numbers = cells.cast(dtype, strict=False)
        if numbers.null_count() == cells.null_count():
            # Long identifiers would collide as floats.
            long = dtype == pl.Float64 and (numbers.abs() > 2.0**63).any()
            return cells if long and cells.str.contains(r"^\d+$").all() else numbers
    return None


def _could_be_grouped(cells: pl.Series) -> bool:
    grouped = number_pattern(",")
    return all(part.str.contains(grouped).all() for part in (cells.head(100), cells))


def _marks(values: pl.Series) -> list[str]:
    """The decimal marks under which every value is a number."""
    return [mark for mark in ".," if values.str.contains(number_pattern(mark)).all()]


def _numbers(values: pl.Series, mark: str) -> pl.Series | None:
    thousands = "," if mark == "." else r"\."
    digits = values.str.replace_all(f"{thousands}|{_GROUPING}", "")
    return _cast(digits.str.replace_many([",", "−"], [".", "-"]))


def _table_marks(table: pl.DataFrame) -> list[str]:
    found = set()
    for column in table.head(10_000):
        text = column.str.strip_chars()
        marks = _marks(text.filter(~text.str.to_lowercase().is_in(MISSING_NUMBER)))
        if len(marks) == 1:
            found.add(marks[0])
    return sorted(found)
