"""Spreadsheets, through fastexcel."""

from typing import Any

import polars as pl

from partita.data.cells import as_written, typed
from partita.data.delimited import data_rows
from partita.data.headers import HEADER_SEARCH_ROWS, Wanted
from partita.data.rows import frame_of
from partita.errors import DataError
from partita.extras import import_extra


def read_excel(raw: bytes, wanted: Wanted) -> pl.DataFrame:
    """The wanted columns, from the sheet whose header names them."""
    fastexcel = import_extra(
        "fastexcel", package="fastexcel", extra="excel", purpose="reading a spreadsheet"
    )
    try:
        return _read(fastexcel.read_excel(raw), wanted, fastexcel.FastExcelError)
    except fastexcel.FastExcelError as error:
        raise DataError(f"the file is not a readable spreadsheet: {error}") from None


def _read(book: Any, wanted: Wanted, failure: type[Exception]) -> pl.DataFrame:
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
    # Any cell can be loaded as text, so nothing in an unused column can fail.
    cells = load(sheet, skip, dtypes="string")

    def stored(places: list[int], **options: object) -> dict[int, pl.Series]:
        """These columns in the types of their cells, or as text where those do not agree."""
        if not places:
            return {}
        try:
            found = load(sheet, skip, use_columns=lambda c: c.index in places, **options)
        except failure:
            if len(places) == 1:
                return {places[0]: cells.to_series(places[0])}
            return {at: stored([at], **options)[at] for at in places}
        return dict(zip(sorted(places), found, strict=True))

    own = stored(list(set(positions.values())))
    # Where a column mixes numbers and text, fastexcel's text is rounded but its floats are not.
    floats = stored([at for at in own if own[at].dtype == pl.String], dtypes="float")
    # Cells stored as numbers show nothing of how numbers were typed in the others.
    typed_in = pl.DataFrame(
        [column for column in cells if column.str.contains("[,/]|[.-].*[.-]").any()]
    )
    kept, columns = data_rows(cells), {}
    for name, at in positions.items():
        column = own[at]
        if column.dtype == pl.String and name in wanted.identifiers:
            column = as_written(column)
        elif column.dtype == pl.String:
            column = typed(column, name, typed_in, "\t")
            if column.dtype.is_numeric():
                exact = floats[at]
                column = exact.zip_with((exact - column).abs().lt(1e-8).fill_null(False), column)
        columns[name] = _narrowed(column).filter(kept)
    return frame_of(columns, int(kept.sum()))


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
