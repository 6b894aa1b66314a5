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


def test_mixed_lists_lose_nothing():
    table = read_table({"x": [1, 2.5], "y": [1.5, "n.d."], "t": ["2024-01-31", None]}, "xyt")
    assert table.rows() == [(1.0, "1.5", date(2024, 1, 31)), (2.5, "n.d.", None)]


def test_names_that_differ_only_in_case_stay_apart():
    assert read_table({"X": [1], "x": [2]}, ["x", "X"]).row(0) == (2, 1)
    with pytest.raises(DataError, match="no column 'x'"):
        read_table({"X": [1]}, ["x", "X"])


def test_asking_for_no_column_keeps_the_height():
    assert read_table({"x": [1, 2, 3]}, []).height == 3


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
