"""CSV, TSV and other delimited text."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import polars as pl

from partita.data.cells import MISSING, as_written, typed
from partita.data.headers import HEADER_SEARCH_ROWS, Wanted
from partita.data.regular import split_regular
from partita.data.rows import filled_rows, frame_of
from partita.errors import DataError

_SEPARATORS = ",;\t| "
_ONE_COLUMN = "\x1f"
_TOP = 2**20
"""The bytes in which the header is sought, and from which the columns' types are guessed."""
_SUMMARY = r"(?i)^\s*(grand |sub)?(totals?|sum|mean|average)\s*:?\s*$"


def read_delimited(raw: bytes, wanted: Wanted) -> pl.DataFrame:
    """The wanted columns. The header is the row that names them, and it shows the separator."""
    raw = _as_utf8(raw)
    top = raw[: raw.find(b"\n", _TOP) + 1 or None]
    if len(raw) > csv.field_size_limit():
        csv.field_size_limit(2**31 - 1)
    separator, header, lines_above = _find_header(top.decode(), wanted)
    positions = wanted.locate(header)
    parsed = [at for name, at in positions.items() if name not in wanted.identifiers]
    cells = split_regular(raw, top, separator, len(header), lines_above, parsed)
    if cells is None:
        body = [*raw.decode().replace("\r\n", "\n").split("\n", lines_above), ""][lines_above]
        cells = _split_checked(body, separator, len(header), lines_above)
    if not (kept := data_rows(cells)).all():
        cells = cells.filter(kept)
    # What settles an unclear column is how the others were written, not what they were read as.
    written: pl.DataFrame | None = cells
    if set(cells.dtypes) != {pl.String}:
        written = split_regular(top, top, separator, len(header), lines_above, [])
    context = cells.select(pl.col(pl.String)) if written is None else written
    columns = {name: cells.to_series(at) for name, at in positions.items()}
    for name, column in columns.items():
        if name in wanted.identifiers:
            columns[name] = as_written(column)
        elif column.dtype == pl.String:
            columns[name] = typed(column, name, context, separator)
    return frame_of(columns, cells.height)


def data_rows(cells: pl.DataFrame) -> pl.Series:
    """Which rows are not blank. An opening row of units or a closing row of totals is an error."""
    kept = filled_rows(cells)
    if kept.sum() > 2:
        rows = cells if kept.all() else cells.filter(kept)
        _refuse_units(rows.head(20).cast(pl.String))
        _refuse_totals(rows)
    return kept


def _refuse_units(top: pl.DataFrame) -> None:
    numeric = {c.name: c.str.contains(r"^\s*[-+]?[\d.,]*\d") for c in top}
    if any(flags[0] for flags in numeric.values()):
        return
    above_numbers = [
        top[name][0] for name, flags in numeric.items() if flags[1:].all() and flags.any()
    ]
    units = [cell for cell in above_numbers if cell and cell.strip() not in MISSING]
    labelled = any(column[0] in column[1:] for column in top if column[0])
    if units and not labelled:
        raise DataError(
            f"the row below the header holds no numbers, but {', '.join(map(repr, units[:5]))}. "
            "If it gives units or is a second header, delete it"
        )


def _refuse_totals(rows: pl.DataFrame) -> None:
    for column in rows.select(pl.col(pl.String)):
        last = column[-1] or ""
        if re.match(_SUMMARY, last) and (column == last).sum() == 1:
            raise DataError(f"the last row is a summary ({last!r}), not data; delete it")


def _as_utf8(raw: bytes) -> bytes:
    """The text in UTF-8, with no byte order mark, and a line feed at the end of each line."""
    is_whole = raw.isascii()
    if not is_whole:
        from bs4 import UnicodeDammit  # Slow to import.

        decoded = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"])
        known = (decoded.original_encoding or "").startswith(("utf-", "windows-1252"))
        is_whole = known and not decoded.contains_replacement_characters
        is_utf8 = decoded.original_encoding == "utf-8"
        raw = decoded.markup if is_utf8 else (decoded.unicode_markup or "").encode()
    if not is_whole or b"\0" in raw[:_TOP]:
        raise DataError(
            "the file is not a table in UTF-8, UTF-16 or Windows text; save it as UTF-8"
        )
    if b"\r" in raw and re.search(rb"\r[^\n]", raw[:_TOP]):
        return raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return raw


def _records(text: str, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of the line on which it ends."""
    rows = csv.reader(
        io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=strict
    )
    return ((rows.line_num, row) for row in rows)


def _find_header(text: str, wanted: Wanted) -> tuple[str, list[str], int]:
    best = (0, 0, 0)
    found = None
    start = "".join(islice(io.StringIO(text), 10 * HEADER_SEARCH_ROWS))
    for separator in _SEPARATORS:
        if separator == " " and (best[0] or not wanted.required):
            break
        try:
            for line, row in islice(_records(start, separator, False), HEADER_SEARCH_ROWS):
                rank = (*wanted.rank(row), -line)
                if rank > best and (separator != " " or rank[0] >= len(wanted.required)):
                    best, found = rank, (separator if len(row) > 1 else _ONE_COLUMN, row, line)
                if rank[0] == best[0] > 0 and rank[1] > 1 and rank[0] >= len(wanted.required):
                    break
        except csv.Error:
            continue
    if found is None:
        raise DataError("the file is empty" if not text.strip() else "the file has no header row")
    return found


def _split_checked(body: str, separator: str, width: int, line: int) -> pl.DataFrame:
    rows, first = [], line
    try:
        for last, row in _records(body, separator, True):
            if "".join(row).strip():
                if len(row) < width or "".join(row[width:]).strip():
                    raise DataError(
                        f"line {line + 1} has {len(row)} cells, but the header has {width}: "
                        f"{separator.join(row)!r:.80}. Delete notes, give every row all its "
                        "cells, and put quotes around values that hold the separator"
                    )
                rows.append(row[:width])
            line = first + last
    except csv.Error as error:
        raise DataError(f"line {line + 1} has a quote that is not closed ({error})") from None
    return pl.DataFrame(rows, schema=dict.fromkeys(map(str, range(width)), pl.String), orient="row")
