"""The response on the sampler's scale."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import polars as pl

from partita.arrays import Floats
from partita.data.columns import Column, require_complete
from partita.data.scales import centre_and_scale, tamed
from partita.errors import DataError, ModelError
from partita.parts.likelihoods import Likelihood, Ordinal, Probit

MOST_LEVELS = 100


@dataclass(frozen=True)
class Response:
    """A number less its centre and over its scale, or the index of a level."""

    name: str
    centre: float = 0.0
    scale: float = 1.0
    levels: tuple[Any, ...] | None = None
    """Lowest first."""

    @classmethod
    def learn(cls, series: pl.Series, likelihood: Likelihood) -> Response:
        require_complete(series, "response")
        column = Column.learn(series)
        if isinstance(likelihood, Probit | Ordinal):
            return cls(series.name, levels=_levels(column, series, likelihood))
        if column.kind not in ("number", "duration"):
            hint = "; for categories, use likelihood=Probit() or Ordinal()" * bool(column.levels)
            raise DataError(
                f"the response {series.name!r} must hold numbers, not {column.kind} values{hint}"
            )
        return cls.of_numbers(series.name, column.numbers(series))

    @classmethod
    def of_numbers(cls, name: str, values: Floats) -> Response:
        centre, scale = centre_and_scale(tamed(values))
        if not scale:
            raise DataError(f"the response {name!r} is constant, so there is nothing to fit")
        return cls(name, centre, scale)

    def read(self, series: pl.Series) -> Floats:
        if self.levels is None:
            return self.standardise(Column.learn(series).numbers(series))
        if isinstance(self.levels[0], str):
            series = series.cast(pl.String)
        indices = range(len(self.levels))
        return series.replace_strict(self.levels, indices, return_dtype=pl.Float64).to_numpy()

    def standardise(self, values: Floats) -> Floats:
        return (values - self.centre) / self.scale

    def restore(self, values: Floats) -> Floats:
        return self.centre + self.scale * values

    @property
    def worth(self) -> list[float]:
        """Each level's part in the mean: its number, if there are several, else its rank."""
        levels = self.levels or ()
        has_numbers = len(levels) > 2 and not isinstance(levels[0], str)
        return [float(level if has_numbers else rank) for rank, level in enumerate(levels)]


def _levels(column: Column, series: pl.Series, likelihood: Probit | Ordinal) -> tuple[Any, ...]:
    name = series.name
    seen = column.order or column.levels or tuple(series.unique().sort().head(MOST_LEVELS + 1))
    if column.kind not in ("number", "boolean", "text"):
        raise DataError(f"the response {name!r} must hold categories, not {column.kind} values")
    if isinstance(likelihood, Probit):
        seen = (0, 1) if seen in ((0,), (1,)) else column.levels or seen
        if len(seen) != 2:
            shown = ", ".join(map(repr, seen[:5])) + ", …" * (len(seen) > 5)
            raise DataError(f"Probit needs a response with two values, but {name!r} has {shown}")
        return seen
    if likelihood.levels is not None:
        if unlisted := [level for level in seen if level not in likelihood.levels]:
            raise DataError(
                f"the response {name!r} has {unlisted[0]!r}, which is not in Ordinal's levels"
            )
        seen = tuple(likelihood.levels)
    elif column.kind == "text" and column.order is None and len(seen) > 2:
        raise ModelError(
            f"the order of {name!r} is not known; give it as Ordinal(levels=[...]), lowest "
            f"first. Its levels are {list(seen)}"
        )
    if not 2 <= len(seen) <= MOST_LEVELS:
        raise DataError(f"Ordinal needs 2 to {MOST_LEVELS} levels in the response {name!r}")
    return seen
