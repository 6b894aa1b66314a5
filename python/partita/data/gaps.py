"""Recurrent events as one sorted table of gaps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from partita.arrays import Flags, Floats, Integers
from partita.data.columns import Column
from partita.data.rows import require_complete
from partita.errors import DataError, ModelError


@dataclass(frozen=True)
class GapTable:
    """One entry per gap, sorted by subject and then by time."""

    rows: Integers
    """The input row that supplies the gap's predictors: that of the event that opens it."""
    gaps: Floats
    """On their own scale; in days for dates."""
    censored: Flags
    occasion: Integers
    """The gap's number within its subject, from 0."""
    subject: Integers
    """Numbered from 0 by first appearance. A subject whose only event ends follow-up has no gap."""
    first_rows: Integers
    """One per subject: its earliest input row."""
    last_rows: Integers
    """One per subject: its latest input row."""


def subject_index(ids: pl.Series) -> Integers:
    """Each row's subject, numbered from 0 by first appearance."""
    require_complete(ids, "subject")
    first = pl.DataFrame({"id": ids}).with_row_index().select(pl.col("index").min().over("id"))
    return first.to_series().rank("dense").to_numpy().astype(np.int64) - 1


def censoring_flags(series: pl.Series) -> Flags:
    """A Boolean or 0/1 column as flags."""
    require_complete(series, "censoring flag")
    valid = series.dtype == pl.Boolean or series.dtype.is_numeric()
    flags = series.cast(pl.Float64).to_numpy() if valid else np.full(len(series), np.nan)
    if (wrong := np.flatnonzero((flags != 0) & (flags != 1))).size:
        raise DataError(
            f"the censoring flag {series.name!r} must be true or 1 where a value is censored and "
            f"false or 0 elsewhere, but row {wrong[0]} has {series[int(wrong[0])]!r}"
        )
    return np.asarray(flags == 1)


def gap_table(
    frame: pl.DataFrame,
    *,
    subject: str,
    gap: str | None = None,
    censored: str | None = None,
    time: str | None = None,
    end: str | None = None,
) -> GapTable:
    """The gaps, from `gap` and `censored`, or from event `time`s and the `end` of follow-up."""
    if not frame.height:
        raise DataError("the data has no rows")
    records = _Records(frame[subject])
    if gap is not None and time is None and end is None:
        return _from_gaps(records, frame[gap], None if censored is None else frame[censored])
    if time is not None and gap is None and censored is None:
        return _from_events(records, frame[time], None if end is None else frame[end])
    raise ModelError("give either gap (with censored) or time (with end)")


class _Records:
    """The input rows in subject order, and errors that name their subject."""

    def __init__(self, ids: pl.Series) -> None:
        self.ids = ids
        index = subject_index(ids)
        self.rows = np.argsort(index, kind="stable")
        self.subject = index[self.rows]
        self.last = np.append(np.diff(self.subject) > 0, True)
        self.starts = np.flatnonzero(np.roll(self.last, 1))

    def refuse(self, wrong: Flags, problem: Callable[[int], str]) -> None:
        """`wrong` is in subject order, and `problem` describes an input row."""
        if wrong.any():
            row = int(self.rows[wrong.argmax()])
            others = len(np.unique(self.subject[wrong])) - 1
            more = (
                f"; so do {others:,} more subjects" if others > 1 else "; so does one more" * others
            )
            raise DataError(f"subject {self.ids[row]!r} has {problem(row)} (row {row}){more}")

    def numbers(self, series: pl.Series, like: Column) -> Floats:
        """The column in subject order."""
        return like.numbers(series)[self.rows]

    def table(self, gaps: Floats, censored: Flags, kept: Flags) -> GapTable:
        occasion = np.arange(len(gaps)) - self.starts[self.subject]
        return GapTable(
            rows=self.rows[kept],
            gaps=gaps[kept],
            censored=censored[kept],
            occasion=occasion[kept],
            subject=self.subject[kept],
            first_rows=self.rows[self.starts],
            last_rows=self.rows[self.last],
        )


def _from_gaps(records: _Records, gap: pl.Series, flag: pl.Series | None) -> GapTable:
    column = Column.learn(gap)
    if column.kind not in ("number", "duration"):
        raise DataError(
            f"the gap {gap.name!r} must hold numbers or durations, not {column.kind} values; "
            "for the dates of events, use time and end"
        )
    gaps = records.numbers(gap, column)
    records.refuse(np.isnan(gaps), lambda _: f"a missing gap in {gap.name!r}")
    records.refuse(gaps <= 0, lambda row: f"a gap of {gap[row]}, but gaps must be positive")
    censored = np.zeros(len(gaps), np.bool_)
    if flag is not None:
        absent = flag.is_null().to_numpy()[records.rows]
        records.refuse(absent, lambda _: f"a missing censoring flag in {flag.name!r}")
        censored = censoring_flags(flag)[records.rows]
        records.refuse(
            censored & ~records.last,
            lambda _: (
                "a censored gap that is not its last. Rows must be in time order within a "
                f"subject, and {flag.name!r} must be true or 1 for censored gaps, not for events"
            ),
        )
    return records.table(gaps, censored, np.ones(len(gaps), np.bool_))


def _from_events(records: _Records, time: pl.Series, end: pl.Series | None) -> GapTable:
    column = Column.learn(time)
    times = records.numbers(time, column)
    records.refuse(np.isnan(times), lambda _: f"a missing time in {time.name!r}")
    order = np.lexsort((times, records.subject))
    records.rows, times = records.rows[order], times[order]
    gaps = np.append(np.diff(times), 0.0)
    records.refuse(
        (gaps == 0) & ~records.last, lambda row: f"a repeated date: two events at {time[row]}"
    )
    gaps[records.last] = 0.0
    if end is not None:
        ends = _follow_up(records, end, column)
        if end.dtype == pl.Date and (times % 1).any():
            ends += 1  # Where events have a time of day, follow-up lasts through its last day.
        records.refuse(
            times > ends, lambda row: f"an event at {time[row]}, after the end of its follow-up"
        )
        gaps[records.last] = (ends - times)[records.last]
    if not gaps.any():
        raise DataError("there are no gaps: each subject has one event and no time after it")
    return records.table(gaps, records.last, gaps > 0)


def _follow_up(records: _Records, end: pl.Series, time: Column) -> Floats:
    """Each row's end of follow-up, which may be written on only some of a subject's rows."""
    given = records.numbers(end, Column(end.name, time.kind, time_zone=time.time_zone))
    ends: Floats = np.fmax.reduceat(given, records.starts)[records.subject]
    records.refuse(np.isnan(ends), lambda _: f"no end of follow-up in {end.name!r}")
    records.refuse(given < ends, lambda _: f"more than one end of follow-up in {end.name!r}")
    return ends
