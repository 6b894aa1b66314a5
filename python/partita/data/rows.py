"""Columns under any name, and rows named in messages."""

from collections.abc import Mapping

import polars as pl

from partita.errors import DataError

SHOWN = 5


def unnamed(series: pl.Series) -> pl.Series:
    """The series, safe to compute with: its own methods take a name like `^x$` for a pattern."""
    return series.alias("")


def frame_of(columns: Mapping[str, pl.Series], height: int) -> pl.DataFrame:
    """A frame of these columns, which has its `height` even if there are none."""
    if not columns:
        return pl.DataFrame(height=height)
    return pl.DataFrame([column.alias(name) for name, column in columns.items()])


def filled_rows(cells: pl.DataFrame) -> pl.Series:
    """Which rows have something in some cell."""
    filled = pl.repeat(False, cells.height, eager=True)
    for column in sorted(cells, key=lambda column: column.dtype == pl.String):
        is_text = column.dtype == pl.String
        filled |= column.str.contains(r"\S").fill_null(False) if is_text else column.is_not_null()
        if filled.all():
            break
    return filled


def name_rows(flags: pl.Series, values: pl.Series | None = None) -> str:
    """The flagged rows, counted from 0, as "rows 3 and 7", with their values if given."""
    rows = unnamed(flags).arg_true()
    items = [
        str(row) if values is None else f"{row} ({values[row]!r:.60})" for row in rows.head(SHOWN)
    ]
    if len(rows) > SHOWN:
        items.append(f"{len(rows) - SHOWN:,} more")
    if len(items) == 1:
        return f"row {items[0]}"
    return f"rows {', '.join(items[:-1])} and {items[-1]}"


def require_complete(series: pl.Series, role: str) -> None:
    """Checks that no value is missing. `role` is the column's part, such as "response"."""
    if series.null_count():
        raise DataError(
            f"the {role} {series.name!r} is missing in {name_rows(unnamed(series).is_null())} "
            "(counting from 0); fill in or remove those rows"
        )
