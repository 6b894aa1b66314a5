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
from partita.memory import require_result
from partita.mixture.new_rows import NewRows
from partita.mixture.regression import RegressionPosterior
from partita.parts.measured import Measured
from partita.parts.responses import PREDICTION_COLUMNS, tails


@dataclass(frozen=True)
class Waiting:
    """One gap in progress for each row."""

    rows: NewRows
    waits: Floats
    """(rows, 2), on the sampler's scale: the wait, and the censored part that the fit has seen."""


class GapPosterior(RegressionPosterior):
    kind = "gaps"
    response: Measured

    def predict(self, new: object, level: float) -> pl.DataFrame:
        return self._quantiles(self._of_new(new, 0.0), level)

    def density(self, new: object, grid: Floats) -> Floats:
        return self._curves(self._of_new(new, 0.0), grid, is_density=True)

    def survival(self, new: object, grid: Floats, waited: object = 0.0) -> Floats:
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
        waiting = self._of_known(None, None, None)[0]
        counts = (
            self.predictor()
            .events(waiting.rows.filled(), waiting.waits.tolist(), window)
            .sum(axis=1)
        )
        lower, upper = np.quantile(counts, tails(level))
        return pl.DataFrame(
            {"window": window, "mean": counts.mean(), "lower": lower, "upper": upper}
        )

    def _waiting(self, rows: NewRows, waited: Floats, seen: Floats) -> Waiting:
        return Waiting(rows, self.response.standardise(np.column_stack([waited, seen])))

    def _of_new(self, new: object, waited: object) -> Waiting:
        rows = self.new_rows(new)
        if isinstance(waited, str):
            waited = read_table(new, [waited]).to_series()
        return self._waiting(rows, _times(waited, len(rows)), np.zeros(len(rows)))

    def _of_known(
        self, subjects: Sequence[Any] | None, waited: object, new: object
    ) -> tuple[Waiting, pl.DataFrame]:
        """The gaps in progress, and a table of whose they are and how long they have lasted."""
        layout, columns = self.problem.layout, self.problem.encoding.columns
        gaps, ids = layout.gaps, layout.subjects.to_series()
        assert gaps is not None
        seen = np.zeros(len(ids))
        seen[gaps.subject[gaps.censored]] = gaps.gaps[gaps.censored]
        at = np.arange(len(ids)) if subjects is None else _positions(ids, subjects)
        times = seen[at] if waited is None else _times(waited, len(at))
        # A shorter wait than the fit has seen is that of another, later gap.
        seen = np.where(times < seen[at] * (1 - 1e-9), 0.0, seen[at])
        frame = self.data[gaps.last_rows[at]]
        if new is not None:
            frame = _updated(frame, read_table(new, [], optional=columns), columns)
        who = pl.DataFrame([ids.gather(at), pl.Series("waited", times)])
        return self._waiting(self.rows_like(frame), times, seen), who

    def _quantiles(self, waiting: Waiting, level: float) -> pl.DataFrame:
        values = waiting.rows.each(
            lambda draws, tables, at: draws.waiting_quantiles(
                tables, waiting.waits[at].tolist(), level
            )
        )
        table = pl.DataFrame(
            self.response.restore(_within_reach(values)), PREDICTION_COLUMNS, orient="row"
        )
        return table.select(pl.col("mean").alias("median"), pl.all())

    def _curves(self, waiting: Waiting, grid: Floats, *, is_density: bool) -> Floats:
        require_result(len(waiting.rows), len(grid))
        points = self.response.standardise(grid).tolist()
        values = waiting.rows.each(
            lambda draws, tables, at: draws.waiting_curves(
                tables, waiting.waits[at].tolist(), points, is_density
            )
        )
        return _within_reach(values) / (self.response.stretch(grid) if is_density else 1.0)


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
