"""The posterior of `GapTimes`: predictions on the scale of time, given the time already waited."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from partita.arrays import Floats
from partita.data.columns import Column
from partita.data.table import read_table
from partita.errors import DataError, ModelError
from partita.mixture.encoding import Subjects
from partita.mixture.posterior import PREDICTION_COLUMNS, PartitionPosterior

_SIMULATIONS = 2000
"""The most draws that `expected_events` simulates forward."""


@dataclass(frozen=True)
class Waiting:
    """One gap in progress for each row, with times on the sampler's scale."""

    rows: Subjects
    waited: Floats
    known: tuple[NDArray[np.uint32], Floats] | None = None
    """For training subjects: their positions, and the censored wait that the fit has seen."""


class GapPosterior(PartitionPosterior):
    kind = "gaps"

    def predict(self, new: object, level: float) -> pl.DataFrame:
        return self._quantiles(self._of_new(new, 0.0), level)

    def density(self, new: object, grid: Floats) -> Floats:
        return self._curves(self._of_new(new, 0.0), grid, is_density=True)

    def survival(self, new: object, grid: Floats, waited: object) -> Floats:
        return self._curves(self._of_new(new, waited), grid, is_density=False)

    def next_gap(
        self, subjects: Sequence[Any] | None, waited: object, level: float, new: object
    ) -> pl.DataFrame:
        waiting, who = self._of_known(subjects, waited, new)
        return who.hstack(self._quantiles(waiting, level))

    def next_gap_density(
        self, grid: Floats, subjects: Sequence[Any] | None, waited: object, new: object
    ) -> Floats:
        return self._curves(self._of_known(subjects, waited, new)[0], grid, is_density=True)

    def next_gap_survival(
        self, grid: Floats, subjects: Sequence[Any] | None, waited: object, new: object
    ) -> Floats:
        return self._curves(self._of_known(subjects, waited, new)[0], grid, is_density=False)

    def expected_events(self, window: float, level: float) -> pl.DataFrame:
        response, waiting = self.problem.encoding.response, self._of_known(None, None, None)[0]
        counts = self.thinned(_SIMULATIONS)[0].events(
            waiting, window, (response.centre, response.scale)
        )
        lower, upper = np.quantile(counts, [(1 - level) / 2, (1 + level) / 2])
        return pl.DataFrame(
            {"window": window, "mean": counts.mean(), "lower": lower, "upper": upper}
        )

    def _standardise(self, times: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return self.problem.encoding.response.standardise(np.log(np.maximum(times, 0)))

    def _of_new(self, new: object, waited: object) -> Waiting:
        rows = self.new_subjects(new)
        if isinstance(waited, str):
            waited = read_table(new, [waited]).to_series()
        return Waiting(rows, self._standardise(_times(waited, len(rows))))

    def _of_known(
        self, subjects: Sequence[Any] | None, waited: object, new: object
    ) -> tuple[Waiting, pl.DataFrame]:
        """The gaps in progress, and a table of whose they are and how long they have lasted."""
        layout, encoding = self.problem.layout, self.problem.encoding
        gaps, starts, ids = layout.gaps, layout.starts, layout.subjects.to_series()
        assert gaps is not None and starts is not None
        seen = np.zeros(len(ids))
        seen[gaps.subject[gaps.censored]] = gaps.gaps[gaps.censored]
        occasion = np.diff(starts) - (seen > 0)
        at = np.arange(len(ids)) if subjects is None else _positions(ids, subjects)
        times = seen[at] if waited is None else _times(waited, len(at))
        if (short := times < seen[at] * (1 - 1e-9)).any():
            subject = at[short.argmax()]
            raise ModelError(
                f"waited is the whole time since the last event, and subject {ids[int(subject)]!r} "
                f"has already waited {seen[subject]:g}, not {times[short.argmax()]:g}"
            )
        frame = self.data[gaps.last_rows[at]]
        if new is not None:
            frame = _updated(
                frame, read_table(new, [], optional=encoding.columns), encoding.columns
            )
        rows, shared = encoding.regression(frame, occasion[at])
        covariates = [table[at] for table in self.problem.subjects.covariates]
        known = (at.astype(np.uint32), self._standardise(seen[at]))
        who = pl.DataFrame([ids.gather(at), pl.Series("waited", times)])
        return Waiting(Subjects(rows, covariates, shared), self._standardise(times), known), who

    def _quantiles(self, waiting: Waiting, level: float) -> pl.DataFrame:
        values = _within_reach(self.predictor.gap_quantiles(waiting, level).reshape(-1, 5))
        times = np.exp(self.problem.encoding.response.restore(values).clip(max=700))
        table = pl.DataFrame(times, PREDICTION_COLUMNS, orient="row")
        return table.select(pl.col("mean").alias("median"), pl.all())

    def _curves(self, waiting: Waiting, grid: Floats, *, is_density: bool) -> Floats:
        values = self.predictor.gap_curves(waiting, self._standardise(grid).tolist(), is_density)
        values = _within_reach(values.reshape(len(waiting.rows), len(grid)))
        stretch = np.where(grid > 0, grid, 1.0) * self.problem.encoding.response.scale
        return values / stretch if is_density else values


def _times(waited: object, rows: int) -> Floats:
    """A number or duration, or one for each row."""
    problem = ModelError(f"waited must be a time of at least 0, or {rows} of them")
    try:
        series = pl.Series("waited", waited if np.ndim(waited) else [waited], strict=False)  # type: ignore[arg-type]
        times = Column("waited", "duration" if series.dtype == pl.Duration else "number").numbers(
            series
        )
    except (TypeError, ValueError):
        raise problem from None
    if len(times) not in (1, rows) or not (times >= 0).all():
        raise problem
    return np.broadcast_to(times, rows).copy()


def _positions(ids: pl.Series, subjects: Sequence[Any]) -> NDArray[np.intp]:
    position = {subject: at for at, subject in enumerate(ids)}
    try:
        return np.array([position[subject] for subject in subjects], np.intp)
    except KeyError as error:
        raise DataError(
            f"subject {error.args[0]!r} is not in the fitted data's {ids.name!r}"
        ) from None


def _updated(last: pl.DataFrame, new: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    if not new.width:
        raise DataError(f"new has none of the columns {columns}")
    if new.height != last.height:
        raise DataError(f"new needs one row for each of {last.height} subjects, not {new.height}")
    return last.with_columns(new.get_columns())


def _within_reach(values: Floats) -> Floats:
    if (lost := np.isnan(values).any(axis=1)).any():
        raise ModelError(
            f"waited is too long in row {lost.argmax()}: the fit gives such a wait a chance "
            "under 1e-9, so it cannot say what follows"
        )
    return values
