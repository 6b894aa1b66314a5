"""Differences in the expected response between two sets of rows, with intervals."""

import dataclasses

import numpy as np
import polars as pl
from scipy.special import ndtri

from partita.arrays import Floats
from partita.mixture.new_rows import NewRows
from partita.parts.responses import tails

_ROWS_AT_ONCE = 2000
_STEP = 0.01
"""Of the trend, to find how the expected response follows it."""


def contrast(
    pair: tuple[NewRows, NewRows], draws: int, level: float, average: bool
) -> pl.DataFrame:
    """`mean, lower, upper` of the first rows' means less the second's."""
    count, parts = len(pair[0]), []
    errors = _trend_errors(pair, draws, average)
    shocks = np.random.default_rng(0).permutation(ndtri((np.arange(draws) + 0.5) / draws))

    def summarised(values: Floats, errors: Floats) -> Floats:
        band = np.quantile(values[:, 1:] + errors[:, None] * shocks, tails(level), axis=1)
        return np.column_stack([values[:, 0], *band])

    for start in range(0, max(count, 1), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        values = _means(pair[0][some], draws) - _means(pair[1][some], draws)
        parts.append(
            values.sum(axis=0, keepdims=True) / count
            if average
            else summarised(values, errors[some])
        )
    table = summarised(np.sum(parts, axis=0), errors) if average else np.concatenate(parts)
    return pl.DataFrame(table, ["mean", "lower", "upper"], orient="row")


def _means(rows: NewRows, draws: int, shift: float = 0.0) -> Floats:
    """Each row's mean, then its draws, with no error in the trend."""
    if rows.smooth:
        smooth = dataclasses.replace(rows.smooth, mean=rows.smooth.mean + shift)
        rows = dataclasses.replace(rows, smooth=smooth, has_trend_error=False)
    return rows.each(lambda predictor, tables, _: predictor.means_by_draw(tables), draws)


def _trend_errors(pair: tuple[NewRows, NewRows], draws: int, average: bool) -> Floats:
    """The standard deviation that the trend adds. Its errors at the two sets largely cancel."""
    surface = pair[0].problem.surface
    if surface is None or not len(pair[0]):
        return np.zeros(1 if average else len(pair[0]))
    few = min(draws, 16)
    slopes = np.column_stack(
        [(_means(rows, few, _STEP) - _means(rows, few))[:, 0] / _STEP for rows in pair]
    )
    difference = surface.trend.contrast(pair[0].frame, pair[1].frame, average, weights=slopes)
    errors = np.sqrt(difference.variance)
    return errors if average else errors * slopes.mean(axis=1)
