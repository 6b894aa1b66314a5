"""Likelihoods: the regression within each cluster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from partita.checks import part
from partita.data.columns import Column
from partita.errors import DataError, ModelError
from partita.parts.priors import Normal, NormalInverseGamma
from partita.parts.spec import Spec

MOST_LEVELS = 100


class Likelihood(Spec):
    """The base of `Gaussian`, `SkewNormal`, `Probit` and `Ordinal`."""

    prior: Normal | NormalInverseGamma | None


@dataclass(frozen=True)
class Gaussian(Likelihood):
    """y = x′β + N(0, s²), with β and s² per cluster."""

    prior: NormalInverseGamma | None = None

    def __post_init__(self) -> None:
        part("prior", self.prior, NormalInverseGamma)


@dataclass(frozen=True)
class SkewNormal(Likelihood):
    """y = x′β + ψ |N(0, 1)| + N(0, s²), with β, ψ and s² per cluster. ψ is last in the prior."""

    prior: NormalInverseGamma | None = None

    def __post_init__(self) -> None:
        part("prior", self.prior, NormalInverseGamma)


@dataclass(frozen=True)
class Probit(Likelihood):
    """P(y is the event) = Φ(x′β). The event is the later of the two values in sorted order."""

    prior: Normal | None = None

    def __post_init__(self) -> None:
        part("prior", self.prior, Normal)

    def levels_of(self, series: pl.Series) -> tuple[Any, ...]:
        """The two values of a binary response, with the event last."""
        column, seen = _categories(series)
        seen = (0, 1) if seen in ((0,), (1,)) else column.levels or seen
        if len(seen) != 2:
            shown = ", ".join(map(repr, seen[:5])) + (", …" if len(seen) > 5 else "")
            raise DataError(
                f"Probit needs a response with exactly two values, but {series.name!r} has {shown}"
            )
        return seen


@dataclass(frozen=True)
class Counts(Likelihood):
    """Whole numbers of events, whose rate is exp(x′β) for each unit of a model's `exposure`."""

    prior: NormalInverseGamma | None = None

    def __post_init__(self) -> None:
        part("prior", self.prior, NormalInverseGamma)


@dataclass(frozen=True)
class Ordinal(Likelihood):
    """A probit with cut points that all clusters share: 0, then steps that are Exponential(1).

    `levels` gives the order, lowest first. Numbers and ordered categoricals carry their own.
    """

    prior: Normal | None = None
    levels: Sequence[str] | None = None

    def __post_init__(self) -> None:
        part("prior", self.prior, Normal)
        if self.levels is not None:
            listed = isinstance(self.levels, list | tuple)
            if not listed or not 2 <= len(set(self.levels)) == len(self.levels):
                raise ModelError(f"levels must list two or more distinct values: {self.levels!r}")
            self._set(levels=tuple(self.levels))


def _categories(series: pl.Series) -> tuple[Column, tuple[Any, ...]]:
    """The column and its values in order, of which one too many is enough to refuse them."""
    column = Column.learn(series)
    if column.kind not in ("number", "boolean", "text"):
        raise DataError(
            f"the response {series.name!r} must hold categories, not {column.kind} values"
        )
    seen = column.order or column.levels or tuple(series.unique().sort().head(MOST_LEVELS + 1))
    return column, seen
