"""Which rows belong to which subject."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from partita.arrays import Flags, Floats, Integers
from partita.data.gaps import GapTable, censoring_flags, gap_table, subject_index
from partita.errors import DataError

if TYPE_CHECKING:
    from partita.mixture.recipe import Recipe


@dataclass(frozen=True)
class Layout:
    """The training frame as the sampler orders it."""

    rows: pl.DataFrame
    """One per observation, sorted by subject."""
    subjects: pl.DataFrame
    """One per subject: its identifier, if any, and its covariates."""
    starts: NDArray[np.uint32] | None = None
    censored: Flags | None = None
    gaps: GapTable | None = None

    @property
    def occasion(self) -> Integers | int:
        return 0 if self.gaps is None else self.gaps.occasion

    def sum_by_subject(self, values: Floats) -> Floats:
        if self.starts is None:
            return values
        owner = np.repeat(np.arange(self.subjects.height), np.diff(self.starts))
        return np.bincount(owner, values, self.subjects.height).astype(np.float64)


def lay_out(recipe: Recipe, frame: pl.DataFrame) -> Layout:
    if recipe.subject is None:
        # A frame with no columns has no height, so a model with no covariates counts its rows.
        index = pl.int_range(frame.height, dtype=pl.UInt32, eager=True).to_frame("row")
        subjects = frame.select(recipe.covariates) if recipe.covariates else index
        return Layout(frame, subjects, censored=_censoring(recipe, frame))
    described = list(dict.fromkeys([recipe.subject, *recipe.covariates]))
    if recipe.timing is not None:
        gaps = gap_table(frame, subject=recipe.subject, **recipe.timing)
        starts = _starts(gaps.subject, len(gaps.first_rows))
        return Layout(
            frame[gaps.rows], frame[gaps.first_rows].select(described), starts, gaps.censored, gaps
        )
    owner = subject_index(frame[recipe.subject])
    order = np.argsort(owner, kind="stable")
    censored = _censoring(recipe, frame)
    subjects = _one_row_each(frame.select(described), recipe.subject)
    return Layout(
        frame[order],
        subjects,
        _starts(owner, subjects.height),
        None if censored is None else censored[order],
    )


def _starts(owner: Integers, subjects: int) -> NDArray[np.uint32]:
    return np.append(0, np.bincount(owner, minlength=subjects).cumsum()).astype(np.uint32)


def _censoring(recipe: Recipe, frame: pl.DataFrame) -> Flags | None:
    flags = None if recipe.censored is None else censoring_flags(frame[recipe.censored])
    return flags if flags is not None and flags.any() else None


def _one_row_each(frame: pl.DataFrame, subject: str) -> pl.DataFrame:
    """A covariate may be written on only some of a subject's rows, but must not vary."""
    groups, values = frame.group_by(subject, maintain_order=True), pl.all().drop_nulls()
    counts = groups.agg(values.n_unique())
    for name in frame.columns[1:]:
        if (varies := counts[name] > 1).any():
            raise DataError(
                f"the covariate {name!r} varies within subject "
                f"{counts[subject].filter(varies)[0]!r}; "
                "covariates describe a whole subject, so list it in predictors or shared instead"
            )
    return groups.agg(values.first())
