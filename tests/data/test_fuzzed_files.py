"""Damaged files give a table or a DataError, and the fast route agrees with the careful one."""

from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from data.test_files import CLEAN, SAVED_AS
from partita import DataError
from partita.data import delimited
from partita.data.columns import Column
from partita.data.table import read_table

PIECES = [b",", b";", b'"', b"\n", b"\r\n", b" ", b"\t", b"NA", b"-", b".", b"1e400", b"\xff", b""]


def mutated(content, rng):
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(len(content))
        content = content[:at] + PIECES[rng.integers(len(PIECES))] + content[at + rng.integers(3) :]
    return content


def outcome(path, names):
    try:
        table = read_table(path, names)
    except DataError:
        return None
    for series in table:
        with suppress(DataError):
            column = Column.learn(series)
            column.codes(series) if column.levels else column.numbers(series)
    return table.schema, table.rows()


@pytest.mark.parametrize("kind", ["csv", "parquet", "excel"])
def test_damage_is_never_another_kind_of_error(tmp_path, kind):
    rng, path = np.random.default_rng(0), tmp_path / "table.xlsx"
    getattr(CLEAN, f"write_{kind}")(path)
    wholes, refused = list(SAVED_AS.values()) if kind == "csv" else [path.read_bytes()], 0
    for trial in range(150):
        path.write_bytes(mutated(wholes[trial % len(wholes)], rng))
        refused += outcome(path, CLEAN.columns) is None
    assert refused > 30


@pytest.mark.parametrize(
    "style", [{}, {"separator": ";"}, {"separator": ";", "decimal_comma": True}], ids=len
)
def test_the_fast_route_agrees_with_the_careful_one(tmp_path, monkeypatch, style):
    rng, path = np.random.default_rng(1), tmp_path / "table.csv"
    x = [None if i % 5 == 0 else i / 16 for i in range(20)]
    table = pl.DataFrame({"n": range(20), "g": ["a", "b, c"] * 10, "y": 0.5, "x": x})
    monkeypatch.setattr(delimited, "_TOP", 100)
    accepted = 0
    for trial in range(150):
        whole = table.write_csv(**style, null_value="NA" * (trial % 2)).encode()
        path.write_bytes(whole[:110] + mutated(whole[110:], rng))
        fast = outcome(path, ["n", "g", "x"])
        with monkeypatch.context() as careful:
            careful.setattr(delimited, "split_regular", lambda *_: None)
            assert fast == outcome(path, ["n", "g", "x"]), path.read_bytes()
        accepted += fast is not None
    assert accepted > 20
