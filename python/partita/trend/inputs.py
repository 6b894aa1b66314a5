"""Turns a table's columns into the numbers that the surface reads."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from partita.arrays import Flags, Floats, Integers
from partita.data.columns import Column

SEGMENTS = 24
"""A numeric column is warped piecewise linearly, between this many of its quantiles."""
MOST_LEVELS = 500
"""The rarer levels of a column with more than this are pooled."""
_FARTHEST = 1e4
"""In standard deviations. It keeps a wild new value from overflowing."""


def read(frame: pl.DataFrame, columns: list[Column]) -> Floats:
    """(rows, columns): numbers, or the indices of levels, with NaN for a missing value."""
    values = np.empty((frame.height, len(columns)))
    for index, column in enumerate(columns):
        series = frame[column.name]
        if column.kind != "text":
            values[:, index] = column.numbers(series)
        elif column.order is None:
            values[:, index] = column.codes(series)
        else:
            places = {level: place for place, level in enumerate(column.order)}
            ranks = np.array([*(places[level] for level in column.levels or ()), np.nan])
            values[:, index] = ranks[np.nan_to_num(column.codes(series), nan=-1).astype(int)]
    return values


@dataclass(frozen=True)
class Encoded:
    """Some rows' inputs: first the warped ones, then the indicators."""

    plain: Floats
    """(rows, inputs), centred and scaled, with missing values filled."""
    segment: Integers
    """(rows, warped inputs): an index into the flattened (warped inputs, SEGMENTS)."""
    fraction: Floats
    """How far along its segment a value lies."""
    beyond: Floats
    """How far outside the training range it lies, as a share of that range."""
    missing: Flags
    """(rows, columns)."""

    def __getitem__(self, rows: Integers | slice) -> Encoded:
        return Encoded(*(array[rows] for array in vars(self).values()))


class Inputs:
    """The encoding, which is a function of the training values alone."""

    def __init__(self, values: Floats, columns: list[Column]) -> None:
        self.n_columns = len(columns)
        self.has_missing = np.isnan(values).any(axis=0)
        warped, paired, self._levels = [], [], []
        for index, column in enumerate(columns):
            seen, counts = np.unique(values[~np.isnan(values[:, index]), index], return_counts=True)
            if len(seen) == 2:
                paired.append(index)
            elif len(seen) > 2 and column.kind == "text" and column.order is None:
                common = seen[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]
                self._levels += [(index, level) for level in common]
            elif len(seen) > 2:
                warped.append(index)
        self._numeric, self.n_warped = warped + paired, len(warped)
        self._valued = np.array([*self._numeric, *(index for index, _ in self._levels)], int)
        self.owners = np.concatenate([self._valued, np.flatnonzero(self.has_missing)])
        """The column that each input comes from."""

        expanded = self._expand(values)
        self._size = np.nanmax(np.abs(expanded), axis=0)
        self._centre = np.nanmean(expanded / self._size, axis=0)
        self._spread = np.nanstd(expanded / self._size, axis=0)
        # An indicator's two values lie equally far apart, however rare one of them is.
        span = np.nanmax(expanded, axis=0) / self._size - np.nanmin(expanded, axis=0) / self._size
        self._spread[self.n_warped :] = span[self.n_warped :] / 2
        self._spread[len(self._numeric) :] = np.sqrt(0.5)
        standard = self._standardise(expanded)
        self._fillers = self._regress_on_others(np.nan_to_num(standard))
        self._place_knots(standard[:, : self.n_warped])

    def _expand(self, values: Floats) -> Floats:
        expanded = values[:, self._valued]
        levels = expanded[:, len(self._numeric) :]
        levels[:] = np.where(np.isnan(levels), np.nan, levels == [v for _, v in self._levels])
        return expanded

    def _standardise(self, expanded: Floats) -> Floats:
        with np.errstate(over="ignore"):
            standard = (expanded / self._size - self._centre) / self._spread
        return np.asarray(np.clip(standard, -_FARTHEST, _FARTHEST))

    def _regress_on_others(self, standard: Floats) -> Floats:
        """(inputs, inputs): each input's ridge regression on those of the other columns."""
        gram, fillers = standard.T @ standard, np.zeros((len(self._valued),) * 2)
        gram += (0.02 * len(standard) + len(gram)) * np.eye(len(gram))
        precision = np.linalg.inv(gram)
        for column in np.unique(self._valued):
            own = self._valued == column
            fillers[:, own] = -np.linalg.solve(precision[np.ix_(own, own)], precision[own]).T
            fillers[np.ix_(own, own)] = 0
        return fillers

    def _place_knots(self, standard: Floats) -> None:
        self._knots = []
        self.used = np.zeros((self.n_warped, SEGMENTS), bool)
        self.log_ranks, self.log_widths = np.zeros((2, self.n_warped, SEGMENTS))
        """The logarithms of each segment's share of the rows, and of its width."""
        for index, column in enumerate(standard.T):
            ordered = np.sort(column[~np.isnan(column)])
            knots = np.unique(ordered)
            if len(knots) > SEGMENTS + 1:
                places = np.linspace(0, len(ordered) - 1, SEGMENTS + 1).round().astype(int)
                knots = np.unique(ordered[places])
            ranks = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
            self._knots.append(knots)
            self.used[index, : len(knots) - 1] = True
            self.log_ranks[index, : len(knots) - 1] = np.log(np.diff(ranks))
            self.log_widths[index, : len(knots) - 1] = np.log(np.diff(knots))

    def encode(self, values: Floats) -> Encoded:
        """Encodes each row by itself."""
        standard, missing = self._standardise(self._expand(values)), np.isnan(values)
        holes = np.isnan(standard).any(axis=1)
        guesses = np.nan_to_num(standard[holes]) @ self._fillers
        standard[holes] = np.where(np.isnan(standard[holes]), guesses, standard[holes])
        segment = np.empty((len(values), self.n_warped), np.intp)
        fraction, beyond = np.empty((2, *segment.shape))
        for index, knots in enumerate(self._knots):
            inside = np.clip(standard[:, index], knots[0], knots[-1])
            place = np.minimum(np.searchsorted(knots, inside, "right"), len(knots) - 1) - 1
            segment[:, index] = index * SEGMENTS + place
            fraction[:, index] = (inside - knots[place]) / np.diff(knots)[place]
            beyond[:, index] = (standard[:, index] - inside) / (knots[-1] - knots[0])
        plain = np.hstack([standard, missing[:, self.has_missing]])
        return Encoded(plain, segment, fraction, beyond, missing)
