"""Which rows belong to which subject."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from partita.arrays import Flags, Floats, Integers
from partita.data.gaps import GapTable, censoring_flags, gap_table, require_events, subject_index
from partita.data.rows import require_complete, unnamed
from partita.errors import DataError
from partita.mixture.specification import Specification


@dataclass(frozen=True)
class Layout:
    """The training frame as the sampler orders it."""

    rows: pl.DataFrame
    """One per observation, sorted by subject."""
    subjects: pl.DataFrame
    """One per subject: its identifier, if any, and its covariates."""
    response: pl.Series
    """One value for each row."""
    starts: NDArray[np.uint32] | None = None
    censored: Flags | None = None
    gaps: GapTable | None = None

    @property
    def occasion(self) -> Integers | int:
        return 0 if self.gaps is None else self.gaps.occasion

    def next_occasion(self) -> Integers:
        """The number of each subject's gap in progress, from 0."""
        if self.gaps is None:
            return np.zeros(self.subjects.height, np.int64)
        return np.bincount(self.gaps.subject[~self.gaps.censored], minlength=self.subjects.height)

    def positions(self, ids: pl.Series) -> Integers:
        """Each identifier's place among the subjects, or -1."""
        known, ids = unnamed(self.subjects.to_series()), unnamed(ids)
        common = (
            pl.Float64
            if known.dtype.is_numeric() and (known.dtype.is_float() or ids.dtype.is_float())
            else pl.String
        )
        keys = known.cast(common)
        places = ids.cast(common, strict=False).replace_strict(
            keys, pl.int_range(len(keys), eager=True), default=-1, return_dtype=pl.Int64
        )
        return places.fill_null(-1).to_numpy()

    def sum_by_subject(self, values: Floats) -> Floats:
        if self.starts is None:
            return values
        return np.bincount(self.owners(), values, self.subjects.height).astype(np.float64)

    def owners(self) -> Integers:
        """Each row's subject."""
        sizes = 1 if self.starts is None else np.diff(self.starts)
        return np.repeat(np.arange(self.subjects.height), sizes)


def lay_out(spec: Specification, frame: pl.DataFrame) -> Layout:
    """`frame` need not have the response, where only the subjects are wanted."""
    response = frame.get_column(spec.response, default=pl.zeros(frame.height, eager=True))
    if spec.timing is None:
        require_complete(response, "response")
    if spec.subject is None:
        # A frame with no columns has no height, so a model with no covariates counts its rows.
        index = pl.int_range(frame.height, dtype=pl.UInt32, eager=True).to_frame("row")
        subjects = frame[list(spec.covariates)] if spec.covariates else index
        return Layout(frame, subjects, response, censored=_censoring(spec, frame))
    described = list(dict.fromkeys([spec.subject, *spec.covariates]))
    if spec.timing is not None:
        gaps = gap_table(frame, subject=spec.subject, **spec.timing)
        require_events(gaps.censored, spec.censored, spec.event)
        starts = _starts(gaps.subject, len(gaps.first_rows))
        return Layout(
            frame[gaps.rows],
            frame[described][gaps.first_rows],
            pl.Series(spec.response, gaps.gaps),
            starts,
            gaps.censored,
            gaps,
        )
    owner = subject_index(frame[spec.subject])
    order = np.argsort(owner, kind="stable")
    censored = _censoring(spec, frame)
    subjects = _one_row_each(frame[described])
    return Layout(
        frame[order],
        subjects,
        response[order],
        _starts(owner, subjects.height),
        None if censored is None else censored[order],
    )


def _starts(owner: Integers, subjects: int) -> NDArray[np.uint32]:
    return np.append(0, np.bincount(owner, minlength=subjects).cumsum()).astype(np.uint32)


def _censoring(spec: Specification, frame: pl.DataFrame) -> Flags | None:
    if spec.flag is None:
        return None
    flags = censoring_flags(frame, spec.censored, spec.event)
    require_events(flags, spec.censored, spec.event)
    return flags if flags.any() else None


def _one_row_each(frame: pl.DataFrame) -> pl.DataFrame:
    """A covariate may be written on only some of a subject's rows, but must not vary."""
    names = frame.columns
    frame = pl.DataFrame([column.alias(str(at)) for at, column in enumerate(frame)])  # No patterns.
    groups, values = frame.group_by("0", maintain_order=True), pl.all().drop_nulls()
    ids, *counts = groups.agg(values.n_unique())
    for name, count in zip(names[1:], counts, strict=True):
        if (varies := count > 1).any():
            raise DataError(
                f"the covariate {name!r} varies within subject {ids.filter(varies)[0]!r}; "
                "covariates describe a whole subject, so list it in predictors or shared instead"
            )
    firsts = groups.agg(values.first())
    return pl.DataFrame([column.alias(name) for name, column in zip(names, firsts, strict=True)])
