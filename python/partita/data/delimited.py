"""CSV, TSV and other delimited text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import polars as pl

from partita.data.cells import MISSING, as_written, typed
from partita.data.headers import HEADER_SEARCH_ROWS, Wanted
from partita.errors import DataError

_SEPARATORS = ",;\t| "
_ONE_COLUMN = "\x1f"
_SUMMARY = r"(?i)^\s*(grand |sub)?(totals?|sum|mean|average)\s*:?\s*$"


def read_delimited(raw: bytes, wanted: Wanted) -> pl.DataFrame:
    """The wanted columns. The header is the row that names them, and it shows the separator."""
    text = _decode(raw)
    separator, header, lines_above = _find_header(text, wanted)
    positions = wanted.locate(header)
    body = [*text.split("\n", lines_above), ""][lines_above]
    cells = _split_fast(body, separator, len(header))
    if cells is None:
        cells = _split_checked(body, separator, len(header), lines_above)
    cells = cells.filter(data_rows(cells))
    columns = (cells.to_series(position).alias(name) for name, position in positions.items())
    return pl.DataFrame(
        [
            as_written(c) if c.name in wanted.identifiers else typed(c, cells, separator)
            for c in columns
        ]
    )


def data_rows(cells: pl.DataFrame) -> pl.Series:
    """Which rows are not blank. An opening row of units or a closing row of totals is an error."""
    filled = pl.col(pl.String).str.contains(r"\S"), pl.exclude(pl.String).is_not_null()
    kept = cells.select(pl.any_horizontal(*filled).fill_null(False)).to_series()
    if kept.sum() > 2:
        rows = cells.filter(kept)
        _refuse_units(rows.head(20))
        _refuse_totals(rows)
    return kept


def _refuse_units(top: pl.DataFrame) -> None:
    numeric = {c.name: c.cast(pl.String).str.contains(r"^\s*[-+]?[\d.,]*\d") for c in top}
    if any(flags[0] for flags in numeric.values()):
        return
    above_numbers = [
        top[name][0] for name, flags in numeric.items() if flags[1:].all() and flags.any()
    ]
    units = [cell for cell in above_numbers if cell and cell.strip() not in MISSING]
    labelled = any(column[0] in column[1:] for column in top.select(pl.col(pl.String)) if column[0])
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


def _decode(raw: bytes) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise DataError(
            "the file is not a table in UTF-8, UTF-16 or Windows text; save it as UTF-8"
        )
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def _records(text: str, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of the line on which it ends."""
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    return ((rows.line_num, row) for row in rows)


def _find_header(text: str, wanted: Wanted) -> tuple[str, list[str], int]:
    best: tuple[int, int] = (0, 0)
    found = None
    for separator in _SEPARATORS:
        if separator == " " and best[0]:
            break
        try:
            for line, row in islice(_records(text[: 2**20], separator, False), HEADER_SEARCH_ROWS):
                rank = wanted.rank(row)
                if rank > best and (separator != " " or rank[0] >= len(wanted.required)):
                    best, found = rank, (separator if len(row) > 1 else _ONE_COLUMN, row, line)
                if rank[0] == best[0] > 0 and rank[1] > 1 and rank[0] >= len(wanted.required):
                    break
        except csv.Error:
            continue
    if found is None:
        raise DataError("the file is empty" if not text.strip() else "the file has no header row")
    return found


def _split_fast(body: str, separator: str, width: int) -> pl.DataFrame | None:
    """The cells, if every line plainly has one for each column."""
    if separator == " " or f'{separator} "' in body:
        return None
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    try:
        cells = pl.read_csv(body.encode(), has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    lines = body.count("\n") + (not body.endswith("\n"))
    regular = cells.height == lines and body.count(separator) == lines * (width - 1)
    return cells if regular else None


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
