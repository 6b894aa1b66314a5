"""Spreadsheets, through fastexcel."""

from __future__ import annotations

from typing import Any

import polars as pl

from partita.data.cells import as_written, typed
from partita.data.delimited import data_rows
from partita.data.headers import HEADER_SEARCH_ROWS, Wanted
from partita.errors import DataError
from partita.extras import import_extra


def read_excel(raw: bytes, wanted: Wanted) -> pl.DataFrame:
    """The wanted columns, from the sheet whose header names them."""
    fastexcel = import_extra(
        "fastexcel", package="fastexcel", extra="excel", purpose="reading a spreadsheet"
    )
    try:
        return _read(fastexcel.read_excel(raw), wanted)
    except fastexcel.FastExcelError as error:
        raise DataError(f"the file is not a readable spreadsheet: {error}") from None


def _read(book: Any, wanted: Wanted) -> pl.DataFrame:
    def load(sheet: str, skip: int, **options: object) -> pl.DataFrame:
        options |= {"header_row": None, "skip_rows": skip, "schema_sample_rows": None}
        return pl.DataFrame(book.load_sheet(sheet, **options))

    sheet, header, skip = _find_header(
        {
            name: load(name, 0, dtypes="string", n_rows=HEADER_SEARCH_ROWS)
            for name in book.sheet_names
        },
        wanted,
    )
    positions = wanted.locate(header)
    cells = load(sheet, skip)
    text = cells.select(pl.col(pl.String))
    # Where a column mixes numbers and text, fastexcel's text is rounded but its floats are not.
    floats = load(sheet, skip, dtypes="float") if text.width else cells
    columns = []
    for name, position in positions.items():
        column = cells.to_series(position).alias(name)
        if column.dtype == pl.String and name in wanted.identifiers:
            column = as_written(column)
        elif column.dtype == pl.String:
            column = typed(column, text, "\t")
            if column.dtype.is_numeric():
                exact = floats.to_series(position)
                column = exact.zip_with((exact - column).abs().lt(1e-8).fill_null(False), column)
        columns.append(_narrowed(column.alias(name)))
    return pl.DataFrame(columns).filter(data_rows(cells))


def _find_header(tops: dict[str, pl.DataFrame], wanted: Wanted) -> tuple[str, list[str], int]:
    rows = [
        (sheet, [cell or "" for cell in row], number + 1)
        for sheet, top in tops.items()
        for number, row in enumerate(top.iter_rows())
    ]
    if not rows:
        raise DataError("the spreadsheet is empty")
    ranks = [wanted.rank(row) for _, row, _ in rows]
    complete = {
        rows[i][0] for i, rank in enumerate(ranks) if rank[0] == max(ranks)[0] and rank[1] > 1
    }
    if len(complete) > 1 and max(ranks)[0] >= len(wanted.required):
        raise DataError(
            f"sheets {sorted(complete)} all have these columns; choose one with "
            "polars.read_excel(path, sheet_name=...) and pass the frame"
        )
    return rows[ranks.index(max(ranks))]


def _narrowed(column: pl.Series) -> pl.Series:
    """A spreadsheet stores whole numbers as floats, and dates as timestamps."""
    if column.dtype == pl.Float64 and ((column == column.floor()) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64, strict=False)
    if column.dtype == pl.Datetime and (column == column.dt.truncate("1d")).all():
        return column.dt.date()
    return column
