"""Likelihoods: the regression within each cluster."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from partita.checks import flag, part
from partita.data.columns import Column
from partita.errors import DataError, ModelError
from partita.parts.counted import learn_counted
from partita.parts.measured import learn_measured
from partita.parts.priors import Normal, NormalInverseGamma
from partita.parts.responses import Context, Levels, Response
from partita.parts.spec import Spec

MOST_LEVELS = 100


class Likelihood(Spec, ABC):
    """The base of every likelihood."""

    prior: Normal | NormalInverseGamma | None

    family: ClassVar[str]
    """The core's name for it."""
    extra_parameters: ClassVar[tuple[str, ...]] = ()
    """Those of a cluster's parameters that follow its coefficients and share their prior."""
    has_noise: ClassVar[bool] = True
    """Whether each cluster has a variance of its own. Otherwise it is 1."""
    learns_prior: ClassVar[bool] = True
    is_measured: ClassVar[bool] = False
    """Whether the response is a number on a continuous scale, which can be censored."""

    @abstractmethod
    def response(self, series: pl.Series, context: Context) -> Response:
        """How the training response goes on the sampler's scale, and predictions come back."""


@dataclass(frozen=True)
class _Continuous(Likelihood):
    prior: NormalInverseGamma | None = None
    log: bool | None = None

    is_measured = True

    def __post_init__(self) -> None:
        part("prior", self.prior, NormalInverseGamma)
        if self.log is not None:
            self._set(log=flag("log", self.log))

    def response(self, series: pl.Series, context: Context) -> Response:
        column = Column.learn(series)
        if column.kind not in ("number", "duration"):
            hint = "; for categories, use likelihood=Probit() or Ordinal()" if column.levels else ""
            raise DataError(
                f"the response {series.name!r} must hold numbers, not {column.kind} values{hint}"
            )
        return learn_measured(
            series.name,
            column.numbers(series),
            context,
            log=self.log,
            has_prior=self.prior is not None,
        )


@dataclass(frozen=True)
class Gaussian(_Continuous):
    """y = x′β + N(0, s²), with β and s² per cluster.

    Parameters
    ----------
    prior : In the data's units. With none, it is learnt, and ties are read as intervals.
    log : Whether y is the logarithm of the response. By default it is for positive censored
        times, and for a positive skewed response if the evidence favours that.
    """

    family = "gaussian"


@dataclass(frozen=True)
class SkewNormal(_Continuous):
    """y = x′β + ψ |N(0, 1)| + N(0, s²), with β, ψ and s² per cluster.

    Parameters
    ----------
    prior, log : As for `Gaussian`. ψ is last in the prior.
    """

    family = "skew_normal"
    extra_parameters = ("skewness",)
    learns_prior = False


@dataclass(frozen=True)
class Probit(Likelihood):
    """P(y is the event) = Φ(x′β). The event is the later of the two values in sorted order.

    Parameters
    ----------
    prior : Of β, in the data's units. With none, it is learnt.
    """

    prior: Normal | None = None

    family = "ordinal"
    has_noise = False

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

    def response(self, series: pl.Series, context: Context) -> Response:
        return Levels(series.name, self.levels_of(series))


@dataclass(frozen=True)
class Counts(Likelihood):
    """Whole numbers of events, with a rate for each unit of a model's `exposure`.

    In `PPMx` and `DPM`, a count is Poisson with rate exp(x′β + N(0, s²)), with β and s² per
    cluster. So s gives overdispersion, and a cluster with a low rate gives excess zeros.

    Parameters
    ----------
    prior : Of β and s², on the scale of log rates. With none, it is learnt.
    """

    prior: NormalInverseGamma | None = None

    family = "counts"

    def __post_init__(self) -> None:
        part("prior", self.prior, NormalInverseGamma)

    def response(self, series: pl.Series, context: Context) -> Response:
        return learn_counted(series, context)


@dataclass(frozen=True)
class Ordinal(Likelihood):
    """A probit with cut points that all clusters share: 0, then steps that are Exponential(1).

    Parameters
    ----------
    prior : Of β, in the data's units. With none, it is learnt.
    levels : Their order, lowest first. Numbers and ordered categoricals carry their own.
    """

    prior: Normal | None = None
    levels: Sequence[str] | None = None

    family = "ordinal"
    has_noise = False

    def __post_init__(self) -> None:
        part("prior", self.prior, Normal)
        if self.levels is not None:
            listed = isinstance(self.levels, list | tuple)
            if not listed or not 2 <= len(set(self.levels)) == len(self.levels):
                raise ModelError(f"levels must list two or more distinct values: {self.levels!r}")
            self._set(levels=tuple(self.levels))

    def levels_of(self, series: pl.Series) -> tuple[Any, ...]:
        """The values of an ordinal response, lowest first."""
        name, (column, seen) = series.name, _categories(series)
        if self.levels is not None:
            if unlisted := [level for level in seen if level not in self.levels]:
                raise DataError(
                    f"the response {name!r} has {unlisted[0]!r}, which is not in Ordinal's levels"
                )
            seen = tuple(self.levels)
        elif column.kind == "text" and column.order is None and len(seen) > 2:
            raise ModelError(
                f"the order of {name!r} is not known; give it as Ordinal(levels=[...]), lowest "
                f"first. Its levels are {list(seen)}"
            )
        if not 2 <= len(seen) <= MOST_LEVELS:
            raise DataError(f"Ordinal needs 2 to {MOST_LEVELS} levels in the response {name!r}")
        return seen

    def response(self, series: pl.Series, context: Context) -> Response:
        return Levels(series.name, self.levels_of(series), shows_each=True)


def _categories(series: pl.Series) -> tuple[Column, tuple[Any, ...]]:
    """The column and its values in order, of which one too many is enough to refuse them."""
    column = Column.learn(series)
    if column.kind not in ("number", "boolean", "text"):
        raise DataError(
            f"the response {series.name!r} must hold categories, not {column.kind} values"
        )
    seen = column.order or column.levels or tuple(series.unique().sort().head(MOST_LEVELS + 1))
    return column, seen
