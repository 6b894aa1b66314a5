"""Tables that are already in memory."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from partita import DataError
from partita.data.table import read_table

ROWS = [(1.5, "a"), (None, "b")]


@pytest.mark.parametrize(
    "data",
    [
        pl.DataFrame({"x": [1.5, np.nan], "g": ["a", "b"], "unused": [[1], [2]]}),
        pl.LazyFrame({" X": [1.5, None], "G": ["a", "b"]}),
        pl.scan_csv(b"x,g,unused\n1.5,a,1\n,b,oops\n", schema_overrides={"unused": pl.Int64}),
        pd.DataFrame({"x": [1.5, np.nan], "g": ["a", "b"]}),
        pd.DataFrame({"x": pd.array([1.5, None]), "g": ["a", "b"]}).set_index("g"),
        {"x": np.array([1.5, np.nan], np.float32), "g": np.array(["a", "b"])},
        {"x": np.ma.array([1.5, 9], mask=[0, 1]), "g": ("a", "b")},
        [{"x": 1.5, "g": "a"}, {"g": "b"}],
    ],
)
def test_every_kind_of_table_gives_the_same_frame(data):
    assert read_table(data, ["x"], optional=["g", "absent"]).rows() == ROWS


def test_pandas_types_carry_over():
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical(["low", None], ["low", "high"], ordered=True),
            "count": pd.array([None, 2], "Int64"),
            "flag": [True, None],
            "when": pd.to_datetime(["2024-01-01 12:00", None]).tz_localize("Europe/Rome"),
            "wait": pd.to_timedelta([1, None], "D"),
        }
    )
    table = read_table(frame, list(frame))
    assert table.schema["grade"] == pl.Enum(["low", "high"])
    assert table.drop("when").rows() == [("low", None, True, timedelta(1)), (None, 2, None, None)]
    assert table["when"].dt.replace_time_zone(None).to_list() == [datetime(2024, 1, 1, 11), None]


@pytest.mark.parametrize(
    "months",
    [
        ["2001-01", "2001-04", None],
        ["2001Q1", "2001Q2", None],
        ["2001M01", "2001M04", None],
        pd.PeriodIndex(["2001-01", "2001-04", None], freq="M"),
        pd.PeriodIndex(["2001Q1", "2001Q2", None], freq="Q"),
    ],
)
def test_a_month_or_a_quarter_is_its_first_day(months):
    assert read_table({"t": months}, ["t"])["t"].to_list() == [
        date(2001, 1, 1),
        date(2001, 4, 1),
        None,
    ]


@pytest.mark.parametrize("kind", [int, float, str])
def test_dates_packed_into_numbers(kind):
    table = read_table({"t": [*map(kind, [20240131, 20240201, 19991231]), None]}, ["t"])
    assert table["t"].to_list() == [date(2024, 1, 31), date(2024, 2, 1), date(1999, 12, 31), None]


@pytest.mark.parametrize(
    "values",
    [
        ["2009-10", "2010-11", "2011-12"],
        ["2001-12", "2001-13"],
        [20240131, 20240201, 20240230],
        [20240131, 20240201, 20240202.5],
        [20100101],
        [200101, 200102, 200103],
    ],
)
def test_seasons_and_measurements_are_not_dates(values):
    assert read_table({"t": values}, ["t"])["t"].to_list() == values


def test_the_widest_integers():
    frame = pl.DataFrame({"x": ["1", "2"], "y": ["1", str(2**100)]}).cast(pl.Int128)
    assert read_table(frame, "xy").schema == {"x": pl.Int64, "y": pl.Float64}
    assert read_table(frame, "y", identifiers=["y"])["y"].to_list() == ["1", str(2**100)]


def test_mixed_lists_lose_nothing():
    table = read_table({"x": [1, 2.5], "y": [1.5, "n.d."], "t": ["2024-01-31", None]}, "xyt")
    assert table.rows() == [(1.0, "1.5", date(2024, 1, 31)), (2.5, "n.d.", None)]


def test_names_that_differ_only_in_case_stay_apart():
    assert read_table({"X": [1], "x": [2]}, ["x", "X"]).row(0) == (2, 1)
    with pytest.raises(DataError, match="no column 'x'"):
        read_table({"X": [1]}, ["x", "X"])


def test_asking_for_no_column_keeps_the_height(tmp_path):
    table = pl.DataFrame({"": ["a b", "c", "d"], "x": [1.5, 2, 3], "y": 0.5})
    table.write_csv(tmp_path / "commas.csv")
    table.write_csv(tmp_path / "semicolons.csv", separator=";", decimal_comma=True)
    table.write_parquet(tmp_path / "table.parquet")
    table.write_excel(tmp_path / "table.xlsx")
    for data in (table, table.to_dict(), pd.DataFrame(index=range(3)), *tmp_path.iterdir()):
        assert read_table(data, []).height == read_table(data, [], optional=["absent"]).height == 3


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"weigth": [1], "x": [1]}, "no column 'weight'; did you mean 'weigth'"),
        ({"weight": [1, 2], "x": [1]}, "'x' has 1 values, but column 'weight' has 2"),
        ({"weight": np.eye(2), "x": [1, 2]}, "one dimension"),
        ({"weight": [[1], [2]], "x": [1, 2]}, "'weight' holds List"),
        (np.eye(2), "not ndarray"),
    ],
)
def test_errors_name_the_cause(data, message):
    with pytest.raises(DataError, match=message):
        read_table(data, ["weight", "x"])
