"""The quick route for delimited text in which every line has one cell for each column."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from partita.data.cells import MISSING, has_decimal_commas, plain_numbers
from partita.data.rows import filled_rows

_PIECE = 2**18
"""Bytes that are searched at once, so that the work stays in the processor's cache."""


def split_regular(
    raw: bytes, top: bytes, separator: str, width: int, lines_above: int, parsed: list[int]
) -> pl.DataFrame | None:
    """The cells, or None if a line is not plainly regular. `top` is the first lines of `raw`.

    The cells are text, except in those of the `parsed` columns that hold only plain numbers.
    """
    if raw.endswith((b"\n\n", b"\n\r\n")):
        raw = raw.rstrip(b"\r\n")
    start = len(top) - len([*top.split(b"\n", lines_above), b""][lines_above])
    body, is_quoted = np.frombuffer(raw, np.uint8)[start:], raw.find(b'"', start) >= 0
    if separator == " ":
        return None

    def split(source: bytes, types: dict[int, pl.DataType], **options: Any) -> pl.DataFrame:
        schema = {str(at): types.get(at, pl.String()) for at in range(width)}
        options |= {"has_header": False, "separator": separator, "skip_lines": lines_above}
        return pl.read_csv(source, schema=schema, **options)

    cells = None
    if len(top) < len(raw):
        # Told of decimal commas, Polars would still take the point in 1.200 for a decimal mark.
        commas = separator != "," and raw.find(b".", start) < 0
        with suppress(pl.exceptions.PolarsError):  # The top rows are no promise about the rest.
            types, nulls = _number_types(split(top, {}).head(5000), parsed, separator, commas)
            cells = split(raw, types, null_values=nulls or None, decimal_comma=commas)
            if nulls and not filled_rows(cells).all():
                cells = None  # A row of NA is data, and must not pass for a blank one.
    try:
        cells = split(raw, {}) if cells is None else cells
    except pl.exceptions.PolarsError:
        return None
    if cells.height != _count(body, "\n") + (not raw.endswith(b"\n")):
        return None
    if is_quoted and _has_stray_quotes(body, separator):
        return None
    if cells.to_series(width - 1).has_nulls():  # Polars refuses a long row, but pads a short one.
        texts = cells.select(pl.col(pl.String)).get_columns() if is_quoted else []
        quoted = sum(int(text.str.count_matches(separator, literal=True).sum()) for text in texts)
        if _count(body, separator) - quoted != cells.height * (width - 1):
            return None
    return cells


def _number_types(
    top: pl.DataFrame, parsed: list[int], separator: str, commas: bool
) -> tuple[dict[int, pl.DataType], list[str]]:
    """The types of the columns that start as plain numbers, and the missing marks among them."""
    types: dict[int, pl.DataType] = {}
    nulls: set[str] = set()
    for at in parsed:
        cells = top.to_series(at).drop_nulls()
        is_missing = cells.is_in(MISSING)
        values = cells.filter(~is_missing)
        if commas and has_decimal_commas(values):
            types[at] = pl.Float64()
        elif (numbers := plain_numbers(values, separator)) is not None and len(numbers):
            types[at] = numbers.dtype
        else:
            continue
        nulls.update(cells.filter(is_missing).unique())
    return types, sorted(nulls)


def _has_stray_quotes(body: NDArray[np.uint8], separator: str) -> bool:
    """Whether a quote is anywhere but around a whole cell. Parsers differ on those."""
    quotes = np.concatenate([at + np.flatnonzero(found) for at, found in _find(body, '"')])
    is_edge = np.zeros(256, np.bool_)
    is_edge[list(f'{separator}\r\n"'.encode())] = True
    outside = body.take(quotes[::2] - 1, mode="clip"), body.take(quotes[1::2] + 1, mode="clip")
    return bool(len(quotes) % 2) or not all(is_edge[side].all() for side in outside)


def _count(body: NDArray[np.uint8], character: str) -> int:
    """Several times as fast as `bytes.count`."""
    return sum(int(np.count_nonzero(found)) for _, found in _find(body, character))


def _find(body: NDArray[np.uint8], character: str) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    return ((at, body[at : at + _PIECE] == ord(character)) for at in range(0, len(body), _PIECE))
