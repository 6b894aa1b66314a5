"""From a frame to the arrays that the Rust core reads."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from partita.arrays import Flags, Floats, Integers
from partita.mixture.features import Features
from partita.mixture.response import Response


@dataclass(frozen=True)
class Subjects:
    """Rows sorted by subject, and covariates with one row per subject."""

    rows: Floats
    """1, the predictors, then the response."""
    covariates: list[Floats]
    """One table for each term of the similarity."""
    shared: Floats | None = None
    """The shared predictors, then the by-occasion ones and the occasion."""
    starts: NDArray[np.uint32] | None = None
    censored: Flags | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Some executors unpickle arrays at odd addresses, which the core cannot borrow."""
        vars(self).update({name: aligned(value) for name, value in state.items()})

    def __len__(self) -> int:
        return len(self.rows) if self.starts is None else len(self.starts) - 1


@dataclass(frozen=True)
class Encoding:
    """All that was learnt of the training columns."""

    response: Response
    predictors: Features
    shared: Features
    by_occasion: Features
    fill: Features
    """All those predictors together and centred, from which their missing values are filled."""
    terms: tuple[Features, ...] = ()

    @property
    def columns(self) -> list[str]:
        """The columns that a new row needs."""
        groups = (self.fill, *self.terms)
        return list(dict.fromkeys(f.column.name for group in groups for f in group.features))

    def regression(
        self, frame: pl.DataFrame, occasion: Integers | int = 0
    ) -> tuple[Floats, Floats | None]:
        """`Subjects.rows` with a response of 0, and `Subjects.shared`."""
        own = len(self.predictors)
        table = np.zeros((frame.height, len(self.fill) + 2))
        table[:, 0] = 1
        values = self.fill.read(frame, table[:, 1:-1])
        self.fill.fill(values)
        if own == len(self.fill):
            return table, None
        others = Features(self.shared.features + self.by_occasion.features)
        numbers = values[:, own:] * self.fill.scales[own:] + self.fill.centres[own:]
        table[:, own + 1 : -1], table[:, -1] = (numbers - others.centres) / others.scales, occasion
        shared = table[:, own + 1 : None if self.by_occasion else -1].copy()
        table[:, own + 1] = 0
        return table[:, : own + 2].copy(), shared

    def new_subjects(self, frame: pl.DataFrame, occasion: Integers | int = 0) -> Subjects:
        """Each row as a subject of its own, with no response."""
        rows, shared = self.regression(frame, occasion)
        return Subjects(rows, read_terms(self.terms, frame), shared)

    def to_plain(self) -> dict[str, Any]:
        groups = {name: getattr(self, name).to_plain() for name in _GROUPS}
        terms = [term.to_plain() for term in self.terms]
        return {"response": vars(self.response), "terms": terms, **groups}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Encoding:
        levels = plain["response"]["levels"]
        return cls(
            response=Response(**{**plain["response"], "levels": levels and tuple(levels)}),
            terms=tuple(map(Features.from_plain, plain["terms"])),
            **{name: Features.from_plain(plain[name]) for name in _GROUPS},
        )


def aligned(value: Any) -> Any:
    """`value`, with any array in it copied if it is not aligned in memory."""
    if isinstance(value, list | tuple):
        return type(value)(map(aligned, value))
    return np.require(value, requirements=["C", "A"]) if isinstance(value, np.ndarray) else value


def read_terms(terms: tuple[Features, ...], frame: pl.DataFrame) -> list[Floats]:
    """`Subjects.covariates`. Terms that read the same features share one table."""
    tables = {term: term.read(frame) for term in dict.fromkeys(terms)}
    for term, table in tables.items():
        if term.covariance:
            term.whiten(table)
    return [tables[term] for term in terms]


_GROUPS = ("predictors", "shared", "by_occasion", "fill")
