"""Recurrent events as one sorted table of gaps."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from partita.arrays import Flags, Floats, Integers
from partita.data.columns import Column
from partita.data.rows import require_complete, unnamed
from partita.errors import DataError, ModelError


@dataclass(frozen=True)
class GapTable:
    """One entry per gap, sorted by subject and then by time."""

    rows: Integers
    """The input row that supplies the gap's predictors: that of the event that opens it."""
    gaps: Floats
    """On their own scale; in days for dates. A censored gap of 0 stands for a known departure."""
    censored: Flags
    occasion: Integers
    """The gap's number within its subject, from 0."""
    subject: Integers
    """Numbered from 0 by first appearance. A subject whose only event ends follow-up has no gap."""
    first_rows: Integers
    """One per subject: its earliest input row."""
    last_rows: Integers
    """One per subject: its latest input row."""

    def open_gaps(self) -> Floats:
        """One per subject: how long its gap in progress has lasted."""
        return np.bincount(self.subject, self.gaps * self.censored, len(self.first_rows)).astype(
            float
        )

    def departed(self) -> Integers:
        """The subjects that are known to have left."""
        return self.subject.compress(self.gaps == 0)


def subject_index(ids: pl.Series) -> Integers:
    """Each row's subject, numbered from 0 by first appearance."""
    require_complete(ids, "subject")
    first = pl.DataFrame({"id": ids}).with_row_index().select(pl.col("index").min().over("id"))
    return (first.to_series().rank("dense") - 1).cast(pl.Int64).to_numpy(writable=True)


def _flags(series: pl.Series, role: str, meaning: str) -> Flags:
    """A Boolean or 0/1 column."""
    require_complete(series, role)
    valid = series.dtype == pl.Boolean or series.dtype.is_numeric()
    flags = series.cast(pl.Float64).to_numpy() if valid else np.full(len(series), np.nan)
    if (wrong := np.flatnonzero((flags != 0) & (flags != 1))).size:
        raise DataError(
            f"the {role} {series.name!r} must be true or 1 where {meaning} and false or 0 "
            f"elsewhere, but row {wrong[0]} has {series[int(wrong[0])]!r}"
        )
    return np.asarray(flags == 1)


def censoring_flags(frame: pl.DataFrame, censored: str | None, event: str | None) -> Flags:
    """Which rows are censored, by either kind of flag or by none."""
    if event is not None:
        return ~_flags(frame[event], "event flag", "the event was seen")
    if censored is not None:
        return _flags(frame[censored], "censoring flag", "a value is censored")
    return np.zeros(frame.height, np.bool_)


def require_events(is_censored: Flags, censored: str | None, event: str | None) -> None:
    """With no event, the data put no upper limit on any time."""
    if not is_censored.all():
        return
    if (flag := censored or event) is None:
        raise DataError("no gap was seen to end: each subject has only one event")
    other = "event" if censored else "censored"
    raise DataError(
        f"no event was seen: {flag!r} says that every row is censored. If it is inverted, "
        f"pass {other}={flag!r} in its place"
    )


def check_timing(roles: Collection[str]) -> None:
    """Refuses a set of arguments that is not one of the three layouts."""
    given, flags = set(roles) - {"terminal"}, {"censored", "event"}
    is_valid = given - flags in ({"gap"}, {"start", "stop"}) or given - {"end"} == {"time"}
    if not is_valid or flags <= given or given == {"start", "stop"}:
        raise ModelError(
            "give either gap (with censored or event), or time (with end), or start and stop "
            "(with censored or event)"
        )


def gap_table(frame: pl.DataFrame, *, subject: str, **timing: str) -> GapTable:
    """The gaps, from the columns in the roles that `GapTimes` describes."""
    check_timing(timing)
    if not frame.height:
        raise DataError("the data has no rows")
    records, columns = (
        _Records(frame[subject]),
        {role: frame[name] for role, name in timing.items()},
    )
    censored, event = timing.get("censored"), timing.get("event")
    if (flag := censored or event) is not None:
        absent = unnamed(frame[flag]).is_null().to_numpy()[records.rows]
        records.refuse(absent, lambda _: f"a missing censoring flag in {flag!r}")
    flags = censoring_flags(frame, censored, event)
    require_events(flags, censored, event)
    if "gap" in timing:
        table = _from_gaps(records, columns["gap"], flags, flag)
    elif "time" in timing:
        table = _from_events(records, columns["time"], columns.get("end"))
    else:
        table = _from_intervals(records, columns["start"], columns["stop"], flags)
    if "terminal" in timing:
        marks = unnamed(columns["terminal"]).fill_null(strategy="zero").alias(timing["terminal"])
        left = _flags(marks, "terminal flag", "follow-up ended in death or departure")
        table = _with_departures(table, np.logical_or.reduceat(left[records.rows], records.starts))
    return table


def _with_departures(table: GapTable, has_left: Flags) -> GapTable:
    """Ends each such subject with a censored gap of 0, in place of any other."""
    kept, left = ~(table.censored & has_left[table.subject]), np.flatnonzero(has_left)
    completed = np.bincount(table.subject[~table.censored], minlength=len(has_left))
    added = {
        "rows": table.last_rows[left],
        "gaps": np.zeros(len(left)),
        "censored": np.ones(len(left), np.bool_),
        "occasion": completed[left],
        "subject": left,
    }
    at = np.searchsorted(table.subject[kept], left, "right")
    columns = {name: np.insert(getattr(table, name)[kept], at, new) for name, new in added.items()}
    return GapTable(**columns, first_rows=table.first_rows, last_rows=table.last_rows)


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
        before = kept.cumsum() - kept
        occasion = before - before[self.starts[self.subject]]
        return GapTable(
            rows=self.rows[kept],
            gaps=gaps[kept],
            censored=censored[kept],
            occasion=occasion[kept],
            subject=self.subject[kept],
            first_rows=self.rows[self.starts],
            last_rows=self.rows[self.last],
        )


def _from_gaps(records: _Records, gap: pl.Series, flags: Flags, flag: str | None) -> GapTable:
    column = Column.learn(gap)
    if column.kind not in ("number", "duration"):
        raise DataError(
            f"the gap {gap.name!r} must hold numbers or durations, not {column.kind} values; "
            "for the dates of events, use time and end"
        )
    gaps = records.numbers(gap, column)
    records.refuse(np.isnan(gaps), lambda _: f"a missing gap in {gap.name!r}")
    records.refuse(gaps <= 0, lambda row: f"a gap of {gap[row]}, but gaps must be positive")
    censored = flags[records.rows]
    records.refuse(
        censored & ~records.last,
        lambda _: (
            "a censored gap that is not its last. Rows must be in time order within a subject; "
            f"pass {flag!r} as censored if it marks censored gaps, and as event if it marks events"
        ),
    )
    return records.table(gaps, censored, np.ones(len(gaps), np.bool_))


def _from_intervals(records: _Records, start: pl.Series, stop: pl.Series, flags: Flags) -> GapTable:
    """Intervals that end in no event join the next. Time between intervals is not counted."""
    column = Column.learn(stop)
    like = Column(start.name, column.kind, time_zone=column.time_zone)
    starts, stops = records.numbers(start, like), records.numbers(stop, column)
    records.refuse(np.isnan(starts + stops), lambda _: f"a missing {start.name!r} or {stop.name!r}")
    records.refuse(
        stops <= starts, lambda row: f"an interval from {start[row]} to {stop[row]}, which is empty"
    )
    order = np.lexsort((starts, records.subject))
    records.rows, starts, stops = records.rows[order], starts[order], stops[order]
    records.refuse(
        (stops - np.roll(starts, -1) > 1e-9 * (stops - starts)) & ~records.last,
        lambda row: f"intervals that overlap before {stop[row]}",
    )
    closes = records.last | ~flags[records.rows]
    opens = np.roll(closes, 1)
    gaps, censored = np.zeros(len(opens)), np.zeros(len(opens), np.bool_)
    gaps[opens] = np.add.reduceat(stops - starts, np.flatnonzero(opens))
    censored[opens] = flags[records.rows[closes]]
    return records.table(gaps, censored, opens)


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
