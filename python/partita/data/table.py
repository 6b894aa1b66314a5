"""The one reader: any accepted input to a Polars frame of the wanted columns."""

import os
import sys
from collections.abc import Mapping, Sequence, Sized
from typing import Any, cast

import numpy as np
import polars as pl

from partita.data.cells import as_written
from partita.data.dates import dates_in
from partita.data.delimited import read_delimited
from partita.data.excel import read_excel
from partita.data.forks import refuse_broken_fork
from partita.data.frames import to_series
from partita.data.headers import Wanted
from partita.data.rows import frame_of
from partita.errors import DataError

_SPREADSHEET_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    data: object,
    columns: Sequence[str],
    *,
    optional: Sequence[str] = (),
    identifiers: Sequence[str | None] = (),
    numbers: Sequence[str] = (),
) -> pl.DataFrame:
    """Exactly `columns`, and those of `optional` that exist, under the names asked for.

    `data` is a Polars or pandas frame, a dict of columns, a list of rows as dicts, or the path of
    a CSV, TSV, Parquet or Excel file. NaN becomes null. With no column, the height is kept.
    Those of the columns that are `identifiers` stay as they are written, so `007` is not `7`.
    Those that were fitted as `numbers` are not taken for dates, whatever they look like.
    """
    refuse_broken_fork()
    wanted = Wanted(tuple(columns), tuple(optional), tuple(filter(None, identifiers)))
    source: object
    if isinstance(data, str | os.PathLike):
        source = _read_file(os.path.expanduser(data), wanted)
    else:
        source = _collect(data, wanted) if isinstance(data, pl.LazyFrame) else data
    header, column_at = _columns_of(source)
    found = {name: to_series(name, column_at(at)) for name, at in wanted.locate(header).items()}
    if not found:
        if isinstance(source, Mapping):
            return frame_of({}, len(to_series(header[0], column_at(0))) if header else 0)
        return frame_of({}, len(column_at(0)) if header else len(cast(Sized, source)))
    first, height = next((name, len(column)) for name, column in found.items())
    for name, column in found.items():
        if len(column) != height:
            raise DataError(
                f"column {name!r} has {len(column)} values, but column {first!r} has {height}"
            )
        column = _tidy(column, name, is_identifier=name in wanted.identifiers)
        dates = None if name in (*numbers, *wanted.identifiers) else dates_in(column, name)
        found[name] = column if dates is None else dates
    return frame_of(found, height)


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


def _tidy(column: pl.Series, name: str, *, is_identifier: bool) -> pl.Series:
    dtype = column.dtype
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        raise DataError(f"column {name!r} holds {dtype}, not numbers, text or dates")
    if dtype.is_decimal() and is_identifier:
        return as_written(column.cast(pl.String))
    if dtype.is_integer() and str(dtype).endswith("128"):  # NumPy has no such type.
        narrow = column.cast(pl.Int64, strict=False)
        wide = pl.String if is_identifier else pl.Float64
        column = narrow if narrow.count() == column.count() else column.cast(wide)
    elif dtype.is_float() or dtype.is_decimal():
        column = column.cast(pl.Float64)
        column = column.fill_nan(None) if column.is_nan().any() else column
    return column


def _collect(table: pl.LazyFrame, wanted: Wanted) -> pl.DataFrame:
    """The wanted columns alone, so that the others are never parsed."""
    positions = wanted.locate(table.collect_schema().names())
    if not positions:
        return frame_of({}, table.select(pl.len()).collect().item())
    found = table.select(pl.nth(at).alias(str(at)) for at in set(positions.values())).collect()
    return frame_of({name: found[str(at)] for name, at in positions.items()}, found.height)


def _read_file(path: str, wanted: Wanted) -> pl.DataFrame:
    try:
        with open(path, "rb", buffering=0) as file:  # A buffer would cost a copy.
            if file.seekable():
                is_parquet = file.read(4) == b"PAR1"
                file.seek(0)
                if is_parquet:
                    return _collect(pl.scan_parquet(file), wanted)
            raw = file.readall()
        return (read_excel if raw.startswith(_SPREADSHEET_MAGIC) else read_delimited)(raw, wanted)
    except OSError as error:
        raise DataError(f"cannot read {path!r:.200}: {error.strerror or error}") from None
    except (DataError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise DataError(f"{path}: {error}") from None
