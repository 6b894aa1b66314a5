"""Recurrent events as gaps, and the simulated donors."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from partita import DataError, datasets
from partita.data.gaps import gap_table


def from_gaps(**columns):
    return gap_table(pl.DataFrame(columns), subject="id", gap="gap", censored="open")


def from_events(**columns):
    return gap_table(pl.DataFrame(columns), subject="id", time="time", end="end")


def test_interleaved_subjects_are_gathered_in_order_of_first_appearance():
    table = from_gaps(id=["b", "a", "b", "c", "a"], gap=[1, 2, 3, 4, 5], open=[0, 0, 1, 1, 0])
    assert_array_equal(table.rows, [0, 2, 1, 4, 3])
    assert_array_equal(table.gaps, [1, 3, 2, 5, 4])
    assert_array_equal(table.censored, [0, 1, 0, 0, 1])
    assert_array_equal(table.subject, [0, 0, 1, 1, 2])
    assert_array_equal(table.occasion, [0, 1, 0, 1, 0])


def test_unsorted_events_and_events_on_the_last_day():
    table = from_events(id=[1, 2, 1, 3, 2], time=[7, 10, 2, 10, 6], end=[None, 10, 9, 10, 10])
    assert_array_equal(table.rows, [2, 0, 4])
    assert_array_equal(table.gaps, [5, 2, 4])
    assert_array_equal(table.censored, [0, 1, 0])
    assert_array_equal(table.first_rows, [2, 4, 3])
    assert_array_equal(table.last_rows, [0, 1, 3])


def test_follow_up_to_a_date_includes_that_day():
    table = from_events(id=[1], time=[datetime(2024, 1, 5, 18)], end=[date(2024, 1, 5)])
    assert_array_equal(table.gaps, [0.25])


@pytest.mark.parametrize(
    ("build", "columns", "message"),
    [
        (from_gaps, {"gap": [1, 0, 2], "open": False}, "a gap of 0"),
        (from_gaps, {"gap": [1, 2, -3], "open": False}, "a gap of -3"),
        (from_gaps, {"gap": [1, None, 2], "open": False}, "a missing gap"),
        (from_gaps, {"gap": [1, 2, 3], "open": [1, 1, 0]}, "a censored gap that is not its last"),
        (from_gaps, {"gap": [1, 2, 3], "open": [1, None, 0]}, "a missing censoring flag"),
        (from_events, {"time": [1, 2, 11], "end": 10}, "an event at 11, after the end"),
        (from_events, {"time": [2, 2, 2], "end": 10}, "a repeated date"),
        (from_events, {"time": [1, 2, 3], "end": [9, 9, 8]}, "more than one end"),
        (from_events, {"time": [1, 2, 3], "end": [9, None, None]}, "no end of follow-up"),
    ],
)
def test_errors_name_the_subject(build, columns, message):
    with pytest.raises(DataError, match=f"subject 'bo' has {message}"):
        build(id=["al", "bo", "bo"], **columns)


def test_a_flag_must_be_boolean_or_zero_and_one():
    with pytest.raises(DataError, match="row 1 has 2"):
        from_gaps(id=[1, 2], gap=[1, 1], open=[1, 2])


def test_donors_give_the_same_gaps_as_dates_in_any_row_order():
    donors, events = datasets.blood_donors(), datasets.blood_donors(dates=True)
    events = events.sample(fraction=1, shuffle=True, seed=0).sort("id", maintain_order=True)
    table = gap_table(events, subject="id", time="date", end="end")
    assert 16_500 < donors.height < 18_000
    assert_array_equal(table.gaps, donors["gap"])
    assert_array_equal(table.censored, donors["censored"])
    assert_array_equal(events["bmi"][table.rows], donors["bmi"])


def test_donors_follow_their_stated_coefficients():
    first = datasets.blood_donors(20_000).unique("id", keep="first").filter(group=0)
    design = np.column_stack([np.ones(first.height), first[list(datasets.DONOR_COEFFICIENTS)]])
    estimate, squares, *_ = np.linalg.lstsq(design, np.log(first["full_gap"]))
    error = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / first.height)
    truth = list(datasets.DONOR_COEFFICIENTS.values())
    assert_allclose((estimate[1:] - truth) / error[1:], 0, atol=4)
