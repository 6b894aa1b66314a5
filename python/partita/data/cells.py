"""From a file's text cells to numbers, Booleans, dates or text. A whole column decides its type."""

from __future__ import annotations

import polars as pl

from partita.data.dates import parse_dates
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


def typed(cells: pl.Series, table: pl.DataFrame, separator: str) -> pl.Series:
    """A column of text in its true type. The rest of `table` settles what it leaves open."""
    plain = _plain_numbers(cells)
    if plain is not None and (separator == "," or not _could_be_grouped(cells)):
        return plain
    text = _without_missing(cells)
    lower = text.str.to_lowercase()
    absent = lower.is_in(MISSING_NUMBER).fill_null(True)
    if absent.all():
        return text
    values = text.set(absent, None)
    if lower.filter(~absent).is_in(["true", "false"]).all():
        return (lower == "true").set(absent, None)
    for parsed in (_numbers(values, table, separator), parse_dates(values, table)):
        if parsed is not None:
            return parsed
    return text.str.normalize("NFC")


def as_written(cells: pl.Series) -> pl.Series:
    """Identifiers: numbers only if each is written the one way that its number is."""
    text = _without_missing(cells)
    for dtype in (pl.Int64, pl.Float64):
        numbers = text.cast(dtype, strict=False)
        if numbers.cast(pl.String).equals(text):
            return numbers
    return text.str.normalize("NFC")


def _without_missing(cells: pl.Series) -> pl.Series:
    text = cells.str.strip_chars()
    return text.set(text.is_in(MISSING).fill_null(False), None)


def _plain_numbers(cells: pl.Series) -> pl.Series | None:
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


def _numbers(values: pl.Series, table: pl.DataFrame, separator: str) -> pl.Series | None:
    marks = _marks(values)
    if not marks:
        return None
    marked = values.str.contains("[.,]")
    if len(marks) == 2 and marked.any():
        marks = _table_marks(table)
        if not marks and separator != ";" and not values.str.contains(",").any():
            marks = ["."]
        if len(marks) != 1:
            raise DataError(
                f"column {values.name!r} is ambiguous: in {name_rows(marked, values)} the mark may "
                "be a decimal or a thousands separator. Save the file with commas between "
                "columns, decimal points and no thousands separators"
            )
    thousands = "," if marks[0] == "." else r"\."
    digits = values.str.replace_all(f"{thousands}|{_GROUPING}", "")
    return _plain_numbers(digits.str.replace_many([",", "−"], [".", "-"]))


def _table_marks(table: pl.DataFrame) -> list[str]:
    found = set()
    for column in table.head(10_000):
        text = column.str.strip_chars()
        marks = _marks(text.filter(~text.str.to_lowercase().is_in(MISSING_NUMBER)))
        if len(marks) == 1:
            found.add(marks[0])
    return sorted(found)
