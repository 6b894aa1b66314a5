"""Columns of pandas frames and dicts as Polars series, without pyarrow."""

import numbers
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from partita.data.rows import unnamed
from partita.errors import DataError


def to_series(name: str, values: Any) -> pl.Series:
    """One unnamed column, from a Polars or pandas series, an array, a list or a single value."""
    if isinstance(values, pl.Series):
        return unnamed(values)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(values, pandas.Series | pandas.Index | pandas.Categorical):
        return _from_pandas(name, pandas.Series(values))
    if isinstance(values, np.ma.MaskedArray):
        return _from_objects(name, values.tolist())
    if isinstance(values, np.ndarray | np.generic):
        return _from_array(name, np.atleast_1d(values))
    if isinstance(values, Mapping | set):
        raise DataError(f"column {name!r} must be a list or an array, not {type(values).__name__}")
    single = isinstance(values, str) or not isinstance(values, Iterable)
    return _from_objects(name, [values] if single else list(values))


def _from_array(name: str, array: Any) -> pl.Series:
    if array.ndim != 1:
        raise DataError(f"column {name!r} must have one dimension, but has shape {array.shape}")
    kind = array.dtype.kind
    if kind in "mM" and np.datetime_data(array.dtype)[0] not in ("ms", "us", "ns"):
        whole_days = kind == "M" and np.datetime_data(array.dtype)[0] in ("Y", "M", "W", "D")
        array = array.astype(f"{kind}8[{'D' if whole_days else 'us'}]")
    if kind == "f":
        return pl.Series(array.astype(np.float64, copy=False))
    if kind in "biumM":
        return pl.Series(array.astype(array.dtype.newbyteorder("="), copy=False))
    return _from_objects(name, array.astype(str).tolist() if kind == "S" else array.tolist())


def _from_pandas(name: str, column: Any) -> pl.Series:
    dtype = column.dtype
    if dtype.name == "category":
        levels = [str(level) for level in dtype.categories]
        codes = pl.Series(column.cat.codes.to_numpy()).cast(pl.Int64).replace(-1, None)
        text = pl.Series(levels, dtype=pl.String).gather(codes)
        declared = pl.Series(list(dict.fromkeys(levels)), dtype=pl.String)
        if dtype.ordered:
            return text.cast(pl.Enum(declared))
        if text.drop_nulls().n_unique() == len(declared):
            return text.cast(pl.Categorical())
        # Categories of its own are how an unordered column remembers levels that no row has.
        own = pl.concat([declared, text]).cast(pl.Categorical(pl.Categories.random()))
        return own[len(declared) :]
    if dtype.name.startswith("period"):
        starts = _from_array(name, column.dt.start_time.to_numpy())
        return starts.dt.date() if (starts == starts.dt.truncate("1d")).all() else starts
    if getattr(dtype, "tz", None) is not None:
        in_utc = column.dt.tz_convert(None).to_numpy()
        return _from_array(name, in_utc).dt.replace_time_zone("UTC")
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_array(name, column.to_numpy())
    return _from_objects(name, column.to_numpy(dtype=object, na_value=None).tolist())


def _from_objects(name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) > 1 or not kinds <= {float, int, bool, str}:
        values = [_plain(value) for value in values]
        kinds = set(map(type, values)) - {type(None)}
    try:
        if len(kinds) > 1:
            # Text among numbers must stay visible, so that the error can name it.
            common = float if all(issubclass(kind, numbers.Real) for kind in kinds) else str
            values = [None if value is None else common(value) for value in values]
        return pl.Series(values)
    except (TypeError, ValueError, OverflowError, RuntimeError, pl.exceptions.PolarsError) as error:
        raise DataError(f"column {name!r} holds values that cannot be read: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, np.generic):
        value = value.item()
    if type(value).__name__ == "Period":
        return value.start_time.to_pydatetime()
    absent = type(value).__name__ in ("NAType", "NaTType")
    return None if absent or (isinstance(value, float) and value != value) else value
