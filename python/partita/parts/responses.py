"""A response on the sampler's scale, and the way back for its predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import polars as pl

from partita.arrays import Flags, Floats
from partita.data.rows import unnamed
from partita.parts.spec import Spec

PREDICTION_COLUMNS = ("mean", "mean_lower", "mean_upper", "lower", "upper")


@dataclass(frozen=True)
class Context:
    """What a likelihood may know of its model when it reads the training response."""

    residuals: Callable[[Floats], Floats]
    """What least squares on all the predictors leaves of some values."""
    censored: Flags | None = None
    is_gap: bool = False
    is_published: bool = True
    """Whether the model must stay as published, on the response's own scale."""
    exposure: pl.Series | None = None


@dataclass(frozen=True)
class Observed:
    """The training response on the sampler's scale, with one entry for each row."""

    values: Floats
    """Stand-ins, where there are limits. They include any offset."""
    limits: Floats | None
    """(rows, 2): what the family takes of each row, unless all the values are exact."""
    log_jacobian: Floats
    """What turns a row's log likelihood into one in the data's units."""


class Law(Protocol):
    """New rows' predictive laws. Means are in the data's units, and all else on the sampler's."""

    def responses(self, level: float, probabilities: list[float]) -> Floats:
        """The mean and its band, then those quantiles."""

    def quantiles(self, probabilities: list[float]) -> Floats: ...

    def survival(self, grid: Floats, level: float | None = None) -> Floats:
        """With a `level`, each point has three columns: the value and its band."""

    def densities(self, grid: Floats) -> Floats: ...


class Response(Spec, ABC):
    """A latent value of the sampler stands for `centre` + `scale` × itself."""

    name: str
    centre: float
    scale: float
    exposure: str | None = None
    """The column that `offset` reads."""
    is_log: bool = False
    """Whether the regression is of a logarithm."""

    def offset(self, frame: pl.DataFrame) -> Floats | None:
        """A known part of each row's location, on the sampler's scale."""
        return None

    def recording_variance(self) -> float:
        """The doubt that a typical record leaves about its latent value, beside the noise."""
        return 0.0

    def least_scale(self) -> float | None:
        """The least prior scale of a cluster's variance, if the kind of response sets it."""
        return None

    @abstractmethod
    def read(
        self, series: pl.Series, censored: Flags | None, offset: Floats | None = None
    ) -> Observed: ...

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The core's settings of the family."""

    @abstractmethod
    def quantiles(self, law: Law, probabilities: list[float]) -> Floats: ...

    @abstractmethod
    def threshold(self, values: Floats) -> Floats:
        """Where on the sampler's scale the response comes to exceed each value."""

    @abstractmethod
    def density(self, law: Law, grid: Floats) -> Floats: ...

    def predict(self, law: Law, level: float) -> pl.DataFrame:
        limits = self.quantiles(law, tails(level))
        return pl.DataFrame(
            np.hstack([law.responses(level, []), limits]), PREDICTION_COLUMNS, orient="row"
        )

    def profile(self, law: Law) -> Floats:
        """A few numbers for each row that say where its law lies, in standard units."""
        return law.quantiles([0.16, 0.5, 0.84])

    def notes(self) -> list[str]:
        """What was assumed of the recorded values."""
        return []


def tails(level: float) -> list[float]:
    """The probabilities at the ends of a central interval."""
    return [(1 - level) / 2, (1 + level) / 2]


@dataclass(frozen=True)
class Levels(Response):
    """A binary or ordinal response, as the index of its level."""

    name: str
    levels: tuple[Any, ...]
    """Lowest first."""
    shows_each: bool = False
    """Whether predictions have a column for each level."""

    centre = 0.0
    scale = 1.0

    def __post_init__(self) -> None:
        self._set(levels=tuple(self.levels))

    @property
    def values(self) -> Floats:
        """Each level's part in the mean: its number, if there are several, else its rank."""
        has_numbers = len(self.levels) > 2 and not isinstance(self.levels[0], str)
        return np.array(self.levels if has_numbers else range(len(self.levels)), np.float64)

    def read(
        self, series: pl.Series, censored: Flags | None, offset: Floats | None = None
    ) -> Observed:
        series = unnamed(series)
        if isinstance(self.levels[0], str):
            series = series.cast(pl.String)
        indices = range(len(self.levels))
        codes = series.replace_strict(self.levels, indices, return_dtype=pl.Float64).to_numpy()
        return Observed(codes, None, np.zeros(len(codes)))

    def settings(self) -> dict[str, Any]:
        return {"values": self.values.tolist()}

    def masses(self, law: Law) -> Floats:
        """(rows, levels)."""
        beyond = law.survival(np.arange(len(self.levels), dtype=np.float64))
        return np.asarray(-np.diff(beyond, prepend=1.0)).clip(0, 1)

    def predict(self, law: Law, level: float) -> pl.DataFrame:
        values, masses = self.values, self.masses(law)
        # No level is certain, though rounding may say so.
        ends = np.array([values.min(), values.max()])
        means = law.responses(level, []).clip(*np.nextafter(ends, ends[::-1]))
        table = np.hstack([means, self._quantiles(masses, tails(level))])
        each = [pl.Series(f"p_{name}", p) for name, p in zip(self.levels, masses.T, strict=True)]
        return pl.DataFrame(table, PREDICTION_COLUMNS, orient="row").hstack(
            each if self.shows_each else []
        )

    def quantiles(self, law: Law, probabilities: list[float]) -> Floats:
        return self._quantiles(self.masses(law), probabilities)

    def _quantiles(self, masses: Floats, probabilities: list[float]) -> Floats:
        below = masses.cumsum(axis=1)[:, :-1]
        return np.column_stack([self.values[(below < p).sum(axis=1)] for p in probabilities])

    def threshold(self, values: Floats) -> Floats:
        return np.searchsorted(self.values, values, "right").astype(np.float64) - 1

    def density(self, law: Law, grid: Floats) -> Floats:
        return np.asarray(self.masses(law) @ (self.values[:, None] == grid))

    def profile(self, law: Law) -> Floats:
        return np.asarray(2 * law.responses(0.5, [])[:, :1] / np.ptp(self.values))
