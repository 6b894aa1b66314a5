"""A model and a table as plain arrays, in the data's own units."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from partita.arrays import Flags, Floats, Integers
from partita.data.columns import Column, require_complete
from partita.data.gaps import censoring_flags, gap_table, subject_index
from partita.data.table import read_table
from partita.errors import ModelError
from partita.models.partition_model import PartitionModel
from partita.parts.likelihoods import Ordinal, Probit
from partita.parts.priors import as_matrix, as_vector


@dataclass(frozen=True)
class Rows:
    """Rows of the regression."""

    y: Floats
    """The response, its level from 0, or the log of a gap, which is -inf for a departure."""
    censored: Flags
    design: Floats
    """(1, predictors), whose coefficients belong to the cluster."""
    shared: Floats
    """Shared predictors, then one block of by-occasion predictors for each occasion."""
    offset: Floats
    """The log of a count's exposure."""

    def take(self, rows: Integers) -> Rows:
        return Rows(*(column[rows] for column in vars(self).values()))


class Problem:
    """`PPMx`, `DPM`, `JointDPM` or `GapTimes` with its data, and perhaps one new row to predict.

    Priors and tuning values must be given: the reference does not guess them from the data.
    """

    def __init__(self, model: PartitionModel, data: object, new: object = None) -> None:
        self.spec = spec = model.specification()
        frame = read_table(data, spec.columns, identifiers=[spec.subject])
        inputs = [*spec.covariates, *spec.predictors, *spec.shared, *spec.by_occasion]
        self._columns = {name: Column.learn(frame[name]) for name in inputs}
        self._occasions, self.n_levels = 1, 0
        self.is_log = bool(spec.timing or getattr(spec.likelihood, "log", False))

        if spec.timing and spec.subject:
            gaps = gap_table(frame, subject=spec.subject, **spec.timing)
            subject, first, self._occasions = gaps.subject, gaps.first_rows, gaps.occasion.max() + 1
            with np.errstate(divide="ignore"):
                y = np.log(gaps.gaps)
            self.rows = self._rows(frame[gaps.rows], y, gaps.censored, gaps.occasion)
        else:
            n = frame.height
            subject = subject_index(frame[spec.subject]) if spec.subject else np.arange(n)
            first = np.unique(subject, return_index=True)[1]
            censored = censoring_flags(frame, spec.censored, spec.event)
            y = self._response(frame[spec.response])
            self.rows = self._rows(frame, y, censored, np.zeros(n, np.int64))
        self.n, self.subject = len(first), subject
        self.rows_of = [np.flatnonzero(subject == i) for i in range(self.n)]

        self.covariates = [self._columns[name] for name in spec.covariates]
        self.x = self._covariates(frame[first])
        """(subjects, covariates): numbers or level codes. The new row, if any, comes last."""
        self.new = None
        if new is not None:
            row = read_table(new, [*inputs, *filter(None, [spec.exposure])]).head(1)
            self.x = np.vstack([self.x, self._covariates(row)])
            self.new = self._rows(row, np.zeros(1), np.zeros(1, np.bool_), np.zeros(1, np.int64))

    def _response(self, series: pl.Series) -> Floats:
        require_complete(series, "response")
        column = Column.learn(series)
        if not isinstance(self.spec.likelihood, Probit | Ordinal):
            return np.log(column.numbers(series)) if self.is_log else column.numbers(series)
        levels = getattr(self.spec.likelihood, "levels", None) or column.order or column.levels
        levels = list(levels or series.unique().sort())
        self.n_levels = len(levels)
        return np.array([levels.index(value) for value in series], np.float64)

    def _covariates(self, frame: pl.DataFrame) -> Floats:
        x = [(c.codes if c.levels else c.numbers)(frame[c.name]) for c in self.covariates]
        return np.reshape(x, (len(x), frame.height)).T

    def _predictors(self, frame: pl.DataFrame, names: Sequence[str]) -> Floats:
        parts = [np.empty((frame.height, 0))]
        for name in names:
            column = self._columns[name]
            require_complete(frame[name], "predictor")
            if column.kind == "text":
                codes = column.codes(frame[name])[:, None]
                parts.append((codes == np.arange(1, len(column.levels or ()))).astype(np.float64))
            else:
                parts.append(column.numbers(frame[name])[:, None])
        return np.hstack(parts)

    def _rows(self, frame: pl.DataFrame, y: Floats, censored: Flags, occasion: Integers) -> Rows:
        roles = self.spec.predictors, self.spec.shared, self.spec.by_occasion
        own, shared, varying = (self._predictors(frame, names) for names in roles)
        self.n_shared = shared.shape[1]
        blocks = [varying * (occasion == t)[:, None] for t in range(self._occasions)]
        design = np.column_stack([np.ones(frame.height), own])
        exposure = frame[self.spec.exposure].to_numpy() if self.spec.exposure else np.ones(len(y))
        return Rows(y, censored, design, np.hstack([shared, *blocks]), np.log(exposure))


def explicit(prior: Any, argument: str, *fields: str) -> Any:
    """`prior`, in which `fields` (by default, all) must be given."""
    if prior is not None:
        names = fields or [field.name for field in dataclasses.fields(prior)]
        if all(getattr(prior, name) is not None for name in names):
            return prior
    raise ModelError(f"the reference needs {argument} given in full, not {prior!r}")


def moments(prior: Any, size: int, spread: str = "cov") -> tuple[Floats, Floats]:
    """A prior's mean vector and spread matrix."""
    names = [f"entry {position}" for position in range(size)]
    return as_vector("mean", prior.mean, names), as_matrix(spread, getattr(prior, spread), names)
