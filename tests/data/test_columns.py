"""Types and levels, learnt once and applied to new rows."""

import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from partita import DataError
from partita.data.columns import Column, require_complete
from partita.data.table import read_table

MEASURED = [f"{i}.5" for i in range(30)]


def learn(values, name="x", dtype=None):
    return Column.learn(pl.Series(name, values, dtype))


@pytest.mark.parametrize(
    ("values", "kind", "levels"),
    [
        ([1.0, 2.0, 3.0], "number", None),
        ([7, None, 3, 7], "number", (3, 7)),
        ([4, 4], "number", None),
        ([True, True], "boolean", (False, True)),
        (["b", None, "a"], "text", ("a", "b")),
        (["1", "2", "3+"] * 9, "text", ("1", "2", "3+")),
        ([date(2024, 1, 1), date(2024, 1, 2)], "date", None),
    ],
)
def test_kinds_and_levels_survive_json(values, kind, levels):
    column = learn(values)
    assert (column.kind, column.levels) == (kind, levels)
    assert Column.from_plain(json.loads(json.dumps(column.to_plain()))) == column


def test_an_ordered_categorical_keeps_its_order():
    column = learn(["high", "low"], dtype=pl.Enum(["low", "unused", "high"]))
    assert (column.levels, column.order) == (("high", "low"), ("low", "high"))


@pytest.mark.parametrize(
    ("value", "days"),
    [
        (date(1970, 1, 3), 2),
        (datetime(1970, 1, 2, 12), 1.5),
        (datetime(1970, 1, 2, 6, tzinfo=UTC), 1.25),
        (timedelta(hours=6), 0.25),
    ],
)
def test_times_are_days_and_convert_back(value, days):
    series = pl.Series("x", [value, None])
    column = Column.learn(series)
    assert_array_equal(column.numbers(series), [days, np.nan])
    assert column.from_numbers(column.numbers(series)).to_list() == [value, None]


def test_codes_ignore_how_new_rows_store_their_levels():
    column = learn(["2", "other", "01", "other"])
    new = pl.Series("x", ["other", None, "01"], pl.Enum(["other", "01"]))
    assert_array_equal(column.codes(new), [2, np.nan, 0])
    assert_array_equal(column.codes(pl.Series("x", [2, 1])), [1, 0])
    assert_array_equal(column.codes(pl.Series("x", [None])), [np.nan])


@pytest.mark.parametrize(("seen", "new"), [(["a", "b"], ["a", "c"]), ([False, True], [1.0, 0.5])])
def test_an_unseen_level_is_named(seen, new):
    with pytest.raises(DataError, match=rf"'x' has a level not seen .* row 1 \({new[1]!r}\)"):
        learn(seen).codes(pl.Series("x", new))


def test_a_third_number_has_no_level_and_keeps_its_value():
    column, new = learn([0, 10]), pl.Series("x", [10, 5])
    assert_array_equal(column.codes(new), [1, np.nan])
    assert_array_equal(column.numbers(new), [10, 5])


@pytest.mark.parametrize("ordered", [False, True])
def test_a_level_declared_in_training_is_a_new_level(ordered):
    levels = pd.Categorical(["b", "a"], ["a", "b", "rare"], ordered=ordered)
    column = Column.learn(read_table({"x": levels}, ["x"])["x"])
    column = Column.from_plain(json.loads(json.dumps(column.to_plain())))
    assert_array_equal(column.codes(pl.Series("x", ["rare", "b"])), [np.nan, 1])
    with pytest.raises(DataError, match=r"row 1 \('rar'\).*cast the column to Categorical"):
        column.codes(pl.Series("x", ["rare", "rar"]))


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["rare", "b"])])
def test_a_level_declared_by_new_rows_is_a_new_level(dtype):
    assert_array_equal(learn(["a", "b"]).codes(pl.Series("x", ["rare", "b"], dtype)), [np.nan, 1])


def test_levels_that_look_like_months_match_new_rows():
    column = learn(["2001-01", "2001-03"], dtype=pl.Categorical)
    assert_array_equal(column.codes(read_table({"x": ["2001-03"]}, ["x"])["x"]), [1])


@pytest.mark.parametrize("new", [20010201, 20010201.0, 200102, "20010201", "2001-02"])
def test_one_new_value_is_enough_where_dates_are_expected(new):
    column = learn([date(2001, 2, 1)])
    days = column.numbers(read_table({"x": [new]}, ["x"])["x"])
    assert column.from_numbers(days).to_list() == [date(2001, 2, 1)]


@pytest.mark.parametrize(
    "values", [["3", "4"] * 20 + ["rotary"], MEASURED * 2, MEASURED, ["a", "A"]]
)
def test_a_cast_is_advised_exactly_where_it_helps(values):
    with pytest.raises(DataError) as refusal:
        learn(values)
    if "Categorical" in str(refusal.value):
        assert learn(values, dtype=pl.Categorical).kind == "text"
    else:
        with pytest.raises(DataError, match="identifier"):
            learn(values, dtype=pl.Categorical)


def test_a_subject_is_not_advised_for_a_column_that_groups_nothing():
    with pytest.raises(DataError, match="identifier") as refusal:
        learn(range(50), "id")
    assert "subject" not in str(refusal.value)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*MEASURED, "oops"], r"holds numbers, but has text in row 30 \('oops'\)"),
        (["0", "1", "NA", "1"], r"text in row 2 \('NA'\)"),
        (["kg", *MEASURED], "units"),
        (MEASURED, "numbers stored as text"),
        ([f"{value} kg" for value in MEASURED], "unit or sign"),
        (["2024-01-31", "2024-02-01", "soon"], "holds dates"),
        ([f"patient {i}" for i in range(12)], "identifier"),
        ([f"patient {i % 300}" for i in range(3000)], "identifier"),
        (["male", "female", "Male "], "both 'Male ' and 'male'"),
        ([1.0, np.inf], "infinite in row 1"),
        ([None, None], "only missing"),
    ],
)
def test_unfit_columns_are_errors_that_name_the_cause(values, message):
    with pytest.raises(DataError, match=message):
        learn(values)


def test_a_cast_to_categorical_is_taken_at_its_word():
    assert len(learn([str(i % 300) for i in range(900)], dtype=pl.Categorical).levels) == 300


def test_integers_are_an_identifier_only_under_such_a_name():
    assert learn(range(50), "grid").kind == "number"
    with pytest.raises(DataError, match="identifier"):
        learn(range(50), "patient_id")


@pytest.mark.parametrize(
    ("seen", "new", "message"),
    [
        ([date(2024, 1, 1)], [3.0], "must hold date values"),
        ([datetime(2024, 1, 1)], [datetime(2024, 1, 1, tzinfo=UTC)], "no time zone"),
        ([1.0, 2.0, 3.0], ["1", "two"], r"row 1 \('two'\)"),
    ],
)
def test_new_rows_must_be_of_the_same_kind(seen, new, message):
    with pytest.raises(DataError, match=message):
        learn(seen).numbers(pl.Series("x", new))


def test_missing_rows_are_listed():
    with pytest.raises(DataError, match="response 'y' is missing in rows 1, 2, 3, 4, 5 and 2 more"):
        require_complete(pl.Series("y", [1.0] + [None] * 7), "response")
