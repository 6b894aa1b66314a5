"""Codes for missing values are found, and real values that resemble them are not."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from partita import DataError
from partita.data.codes import missing_codes, refuse_missing_codes

RNG = np.random.default_rng(0)
NORMAL, AGES = RNG.normal(size=200), RNG.integers(18, 90, 200)
INCOMES = RNG.lognormal(10, 0.8, 200).round(-3)


@pytest.mark.parametrize("repeats", [1, 30, 5000])
@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (NORMAL, [-999, 9999]),
        (NORMAL, [-99]),
        (NORMAL, [-999.9, 99.99]),
        (NORMAL, [-32768]),
        (AGES, [997, 998, 999]),
        (AGES, [-9]),
        (INCOMES, [-999]),
        (INCOMES, [9_999_999]),
        (range(1950, 2020), [999, 9999]),
        ([0, 1], [99]),
        ([1, 2, 3, 4, 5], [77, 88]),
    ],
)
def test_codes_are_found(values, codes, repeats):
    column = np.concatenate([values, np.repeat(codes, repeats), [np.nan]])
    assert missing_codes(column) == codes
    assert missing_codes(column.astype(np.float32).astype(float)) == pytest.approx(codes)


@pytest.mark.parametrize(
    "values",
    [
        [*AGES, 99, 99],
        [*range(20, 50), 77, 77],
        [*range(0, 990, 7), *[999] * 30],
        [*INCOMES, 9999],
        [*INCOMES + 1e6, *[0] * 90],
        [199, 249, 299, 349, 999],
        [0, 1, 10, 1000] * 9,
        [326, 688, 343, 98],
        [-1, 0, 1],
        [-9, 0, 9],
        [999] * 3,
        [np.nan],
        [],
    ],
)
def test_real_values_are_not(values):
    assert not missing_codes(np.array(values, float))


def test_heavy_tails_are_hardly_ever_taken_for_codes():
    rng = np.random.default_rng(1)
    tails = (rng.standard_cauchy, lambda n: rng.lognormal(1, 2, n), lambda n: rng.pareto(1, n))
    columns = [tail(200).round(digits) for tail in tails for digits in (0, 2) for _ in range(500)]
    assert sum(bool(missing_codes(column)) for column in columns) <= 0.005 * len(columns)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, None, -999, 3], "'x' has -999 in row 2 .* null"),
        ([date(2024, 1, 1), date(9999, 12, 31)], "'x' has the year 9999 in row 1"),
    ],
)
def test_the_error_names_the_column_the_code_and_the_way_out(values, message):
    with pytest.raises(DataError, match=message):
        refuse_missing_codes(pl.DataFrame({"g": "a", "x": values}), ["g", "x"])
