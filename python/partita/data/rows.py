"""Naming rows in messages."""

from __future__ import annotations

import polars as pl

from partita.errors import DataError

SHOWN = 5


def name_rows(flags: pl.Series, values: pl.Series | None = None) -> str:
    """The flagged rows, counted from 0, as "rows 3 and 7", with their values if given."""
    rows = flags.arg_true()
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
            f"the {role} {series.name!r} is missing in {name_rows(series.is_null())} "
            "(counting from 0); fill in or remove those rows"
        )
