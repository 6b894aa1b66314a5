"""The posterior of `GapTimes`: predictions on the scale of time, given the time already waited."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from partita.arrays import Flags, Floats
from partita.data.columns import Column
from partita.data.table import read_table
from partita.errors import DataError, ModelError
from partita.memory import require_result
from partita.mixture.estimates import may_stop
from partita.mixture.new_rows import NewRows
from partita.mixture.regression import RegressionPosterior
from partita.parts.measured import Measured
from partita.parts.responses import PREDICTION_COLUMNS, tails

_CORE_COLUMNS = (
    "median",
    "median_lower",
    "median_upper",
    "lower",
    "upper",
    *PREDICTION_COLUMNS[:3],
)
_FORECAST_DRAWS, _FORECAST_SUBJECTS = 1000, 4000
"""Each draw simulates one future. Subjects are taken so many at a time, to bound the memory."""


@dataclass(frozen=True)
class Waiting:
    """One gap in progress for each row."""

    rows: NewRows
    waits: Floats
    """(rows, 2), on the sampler's scale: the wait, and the censored part that the fit has seen."""
    has_left: Flags
    """Whether the gap is the next of a subject that is known to have left."""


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
        return _beside(who, self._quantiles(waiting, level))

    def next_gap_density(
        self, grid: Floats, subjects: Sequence[Any] | None, waited: object, new: object
    ) -> Floats:
        return self._curves(self._of_known(subjects, waited, new)[0], grid, is_density=True)

    def next_gap_survival(
        self, grid: Floats, subjects: Sequence[Any] | None, waited: object, new: object
    ) -> Floats:
        return self._curves(self._of_known(subjects, waited, new)[0], grid, is_density=False)

    def quantiles(self, new: object, probabilities: Floats) -> Floats:
        rows = self.new_rows(new, len(probabilities))
        return self.response.restore(rows.quantiles(probabilities.tolist()))

    def expected_events(self, window: float, level: float, by_subject: bool) -> pl.DataFrame:
        counts = (future[:, :, 0] for future in self._futures(window))
        if not by_subject:
            totals = np.sum([part.sum(axis=1) for part in counts], axis=0)
            return _forecast(totals[:, None], window, level)
        table = pl.concat([_forecast(part, window, level) for part in counts])
        return _beside(self.subjects()[:, :1], table)

    def active(self) -> Floats:
        return np.concatenate([future[:, :, 1].mean(axis=0) for future in self._futures(0.0)])

    def _futures(self, window: float) -> Iterator[Floats]:
        """Some subjects at a time, (draws, subjects, 2): events, and the chance of being active."""
        waiting, predictor = self._of_known(None, None, None)[0], self.predictor(_FORECAST_DRAWS)
        for start in range(0, len(waiting.rows), _FORECAST_SUBJECTS):
            some = slice(start, start + _FORECAST_SUBJECTS)
            drawn = predictor.events(
                waiting.rows[some].filled(), waiting.waits[some].tolist(), window
            )
            yield drawn.reshape(len(drawn), -1, 2)

    def _waiting(self, rows: NewRows, waited: Floats, seen: Floats, has_left: Flags) -> Waiting:
        return Waiting(rows, self.response.standardise(np.column_stack([waited, seen])), has_left)

    def _of_new(self, new: object, waited: object) -> Waiting:
        rows = self.new_rows(new)
        if isinstance(waited, str):
            waited = read_table(new, [waited]).to_series()
        none = np.zeros(len(rows))
        return self._waiting(rows, _times(waited, len(rows)), none, none > 0)

    def _of_known(
        self, subjects: Sequence[Any] | None, waited: object, new: object
    ) -> tuple[Waiting, pl.DataFrame]:
        """The gaps in progress, and a table of whose they are and how long they have lasted."""
        layout, columns = self.problem.layout, self.problem.encoding.columns
        gaps, ids = layout.gaps, layout.subjects.to_series()
        assert gaps is not None
        seen = gaps.open_gaps()
        at = np.arange(len(ids)) if subjects is None else _positions(ids, subjects)
        times = seen[at] if waited is None else _times(waited, len(at))
        # A shorter wait than the fit has seen is that of another, later gap.
        seen = np.where(times < seen[at] * (1 - 1e-9), 0.0, seen[at])
        frame = self.data[gaps.last_rows[at]]
        if new is not None:
            frame = _updated(frame, read_table(new, [], optional=columns), columns)
        who = pl.DataFrame([ids.gather(at), pl.Series("waited", times)])
        return self._waiting(self.rows_like(frame), times, seen, np.isin(at, gaps.departed())), who

    def _quantiles(self, waiting: Waiting, level: float) -> pl.DataFrame:
        values = waiting.rows.each(
            lambda draws, tables, at: draws.waiting_quantiles(
                tables, waiting.waits[at].tolist(), level
            )
        )
        values[:, :5] = self.response.restore(values[:, :5])
        values[self._has_stopped(waiting, values)] = np.nan
        table = pl.DataFrame(values, _CORE_COLUMNS, orient="row").fill_nan(None)
        return table.select("median", *PREDICTION_COLUMNS, "median_lower", "median_upper")

    def _curves(self, waiting: Waiting, grid: Floats, *, is_density: bool) -> Floats:
        require_result(len(waiting.rows), len(grid))
        points = self.response.standardise(grid).tolist()
        values = waiting.rows.each(
            lambda draws, tables, at: draws.waiting_curves(
                tables, waiting.waits[at].tolist(), points, is_density
            )
        )
        values[self._has_stopped(waiting, values)] = 0.0 if is_density else 1.0
        return values / (self.response.stretch(grid) if is_density else 1.0)

    def _has_stopped(self, waiting: Waiting, values: Floats) -> Flags:
        """Those who have left, or whose silence so far nothing but stopping could explain."""
        is_lost = np.isnan(values).any(axis=1)
        is_explained = np.isfinite(waiting.waits[:, 1]) & may_stop(self.problem)
        if (refused := is_lost & ~is_explained).any():
            raise ModelError(
                f"waited is too long in row {refused.argmax()}: the fit gives such a wait a "
                "chance under 1e-9, so it cannot say what follows"
            )
        return is_lost | waiting.has_left


def _forecast(counts: Floats, window: float, level: float) -> pl.DataFrame:
    """A row for each column of simulated counts."""
    lower, upper = np.quantile(counts, tails(level), axis=0, method="inverted_cdf")
    return pl.DataFrame(
        {"window": window, "mean": counts.mean(axis=0), "lower": lower, "upper": upper}
    )


def _beside(ids: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """Puts the subjects first, under another name if the table has theirs."""
    name = ids.columns[0]
    return (ids.rename({name: "subject"}) if name in table.columns else ids).hstack(table)


def _times(waited: object, rows: int) -> Floats:
    """A number or duration, or one for each row."""
    problem = ModelError(f"waited must be a time of at least 0, or {rows} of them")
    try:
        series = pl.Series("waited", waited if np.ndim(waited) else [waited], strict=False)  # type: ignore[arg-type]
        times = Column("waited", "duration" if series.dtype == pl.Duration else "number").numbers(
            series
        )
    except TypeError, ValueError:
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
