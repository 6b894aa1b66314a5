"""New rows as the core's tables, and their predictive laws."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from partita import _core
from partita.arrays import Floats, Integers
from partita.mixture.encoding import Encoding, read_terms
from partita.mixture.imputation import DONORS, Donors
from partita.mixture.problem import Problem
from partita.mixture.tables import Tables
from partita.trend import Smooth

_COMPLETED_VALUES = 2_000_000
"""Rows that lack predictors are completed in batches of about this many values."""
COMPLETED_DRAWS = 125
"""Each of a row's completions is predicted from this many draws."""


@dataclass(frozen=True)
class NewRows:
    """Rows to predict. Those that lack a predictor average over ways to complete it."""

    frame: pl.DataFrame
    problem: Problem
    predictor: Callable[[int | None], _core.Predictor]
    """The predictor of at most so many draws."""
    donors: Callable[[], Donors]
    known: Integers
    """Each row's training subject, or -1."""
    occasion: Integers
    smooth: Smooth | None
    """The trend at each row."""
    has_trend_error: bool = True
    """Whether bands allow for it."""

    @property
    def encoding(self) -> Encoding:
        return self.problem.encoding

    def __len__(self) -> int:
        return len(self.known)

    def __getitem__(self, rows: slice) -> NewRows:
        parts = {name: getattr(self, name)[rows] for name in ("frame", "known", "occasion")}
        return dataclasses.replace(self, smooth=self._smooth_at(rows), **parts)

    def _smooth_at(self, rows: slice | Integers) -> Smooth | None:
        return self.smooth and Smooth(*(part[rows] for part in vars(self.smooth).values()))

    def each(
        self, query: Callable[[_core.Predictor, Tables, Integers], Floats], draws: int | None = None
    ) -> Floats:
        """The rows of a query's results, which it gives for some of the positions at a time."""
        values = self.encoding.regressors.read(self.frame)
        lacks = np.isnan(values).any(axis=1)
        whole, lacking = np.flatnonzero(~lacks), np.flatnonzero(lacks)
        covariates = read_terms(
            self.encoding.terms, self.frame[whole] if lacks.any() else self.frame
        )
        found = query(
            self.predictor(draws), self._tables(whole, values[whole], covariates, 1), whole
        )
        if not lacks.any():
            return found
        results = np.empty((len(self), found.shape[1]))
        results[whole] = found
        for rows in np.array_split(lacking, 1 + values[lacking].size * DONORS // _COMPLETED_VALUES):
            ways = self.donors().complete(values[rows])
            covariates = read_terms(self.encoding.terms, partial(ways.read, frame=self.frame[rows]))
            tables = self._tables(
                rows, ways.values.reshape(-1, values.shape[1]), covariates, DONORS
            )
            results[rows] = query(self.predictor(draws or COMPLETED_DRAWS), tables, rows)
        return results

    def filled(self) -> Tables:
        """All the rows at once, with least squares in place of any missing predictor."""
        values = self.encoding.regressors.read(self.frame)
        self.encoding.regressors.fill(values)
        return self._tables(
            np.arange(len(self)), values, read_terms(self.encoding.terms, self.frame), 1
        )

    def _tables(
        self, rows: Integers, values: Floats, covariates: list[Floats], ways: int
    ) -> Tables:
        offset = self.encoding.response.offset(self.frame)
        offset = None if offset is None else offset[rows].repeat(ways)
        response = self.encoding.regression(values, self.occasion[rows].repeat(ways), offset)
        if self.problem.surface and (smooth := self._smooth_at(rows)):
            response = self.problem.surface.applied(response, smooth, ways)
            response["offset"][:, 1] *= self.has_trend_error
        if self.problem.fan:
            response = self.problem.fan.applied(response)
        return Tables(
            response, len(rows), covariates, None, ways, self.known[rows].astype(np.int64)
        )

    def responses(self, level: float, probabilities: list[float]) -> Floats:
        return self.each(lambda draws, tables, _: draws.responses(tables, level, probabilities))

    def quantiles(self, probabilities: list[float]) -> Floats:
        return self.each(lambda draws, tables, _: draws.quantiles(tables, probabilities))

    def survival(self, grid: Floats, level: float | None = None) -> Floats:
        return self.each(
            lambda draws, tables, _: draws.survival(tables, grid.tolist(), level)
        ).clip(0, 1)

    def densities(self, grid: Floats) -> Floats:
        return self.each(lambda draws, tables, _: draws.densities(tables, grid.tolist()))
