"""The one reader: any accepted input to a Polars frame of the wanted columns."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from partita.data.dates import ISO_START, parse_dates
from partita.data.frames import to_series
from partita.data.headers import Wanted
from partita.errors import DataError

_SPREADSHEET_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    data: object,
    columns: Sequence[str],
    *,
    optional: Sequence[str] = (),
    identifiers: Sequence[str | None] = (),
) -> pl.DataFrame:
    """Exactly `columns`, and those of `optional` that exist, under the names asked for.

    `data` is a Polars or pandas frame, a dict of columns, a list of rows as dicts, or the path of
    a CSV, TSV, Parquet or Excel file. NaN becomes null. With no column, the height is kept.
    Those of the columns that are `identifiers` stay as they are written, so `007` is not `7`.
    """
    wanted = Wanted(tuple(columns), tuple(optional), tuple(filter(None, identifiers)))
    source: object
    if isinstance(data, str | os.PathLike):
        source = _read_file(os.path.expanduser(data), wanted)
    else:
        source = data.collect() if isinstance(data, pl.LazyFrame) else data
    header, column_at = _columns_of(source)
    series = [to_series(name, column_at(at)) for name, at in wanted.locate(header).items()]
    if not series:
        height = len(to_series("", column_at(0))) if header else 0
        return pl.DataFrame({"row": np.zeros(height, np.bool_)}).drop("row")
    for other in series:
        if len(other) != len(series[0]):
            raise DataError(
                f"column {other.name!r} has {len(other)} values, "
                f"but column {series[0].name!r} has {len(series[0])}"
            )
    return pl.DataFrame([_tidy(column, column.name in wanted.identifiers) for column in series])


def _columns_of(data: Any) -> tuple[list[str], Any]:
    """The names, and a function from a position to that column."""
    if isinstance(data, pl.DataFrame):
        return data.columns, data.to_series
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame):
        if any(name is not None and name not in data.columns for name in data.index.names):
            data = data.reset_index(allow_duplicates=True)
        return [str(name) for name in data.columns], lambda at: data.iloc[:, at]
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, list | tuple) and data and all(isinstance(r, Mapping) for r in data):
        names = dict.fromkeys(name for row in data for name in row)
        data = {name: [row.get(name) for row in data] for name in names}
    if isinstance(data, Mapping):
        return [str(name) for name in data], list(data.values()).__getitem__
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        return _columns_of(pl.DataFrame(data))
    raise DataError(
        "data must be a Polars or pandas frame, a dict of columns or the path of a table, "
        f"not {type(data).__name__}"
    )


def _tidy(column: pl.Series, identifier: bool) -> pl.Series:
    dtype = column.dtype
    if identifier and (dtype == pl.String or dtype.is_decimal()):
        return column
    if dtype.is_float() or dtype.is_decimal():
        column = column if dtype == pl.Float64 else column.cast(pl.Float64)
        return column.fill_nan(None) if column.is_nan().any() else column
    if dtype == pl.String and column.count() and ISO_START.match(column.drop_nulls()[0]):
        dates = parse_dates(column)
        return column if dates is None else dates
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        raise DataError(f"column {column.name!r} holds {dtype}, not numbers, text or dates")
    return column


def _read_file(path: str, wanted: Wanted) -> pl.DataFrame:
    from partita.data.delimited import read_delimited
    from partita.data.excel import read_excel

    try:
        with open(path, "rb") as file:
            if file.peek(4).startswith(b"PAR1"):
                names = list(pl.read_parquet_schema(file))
                file.seek(0)
                return pl.read_parquet(file, columns=list(wanted.locate(names).values()) or None)
            raw = file.read()
        return (read_excel if raw.startswith(_SPREADSHEET_MAGIC) else read_delimited)(raw, wanted)
    except OSError as error:
        raise DataError(f"cannot read {path!r:.200}: {error.strerror or error}") from None
    except (DataError, pl.exceptions.PolarsError) as error:
        raise DataError(f"{path}: {error}") from None
