"""What every similarity is: terms of the core, each with the features that it reads."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from partita.checks import choice, column_name, number
from partita.data.columns import Column
from partita.errors import ModelError
from partita.parts.features import Feature, Features
from partita.parts.spec import Spec

type Power = float | Mapping[str, float] | tuple[tuple[str, float], ...] | None
"""One power for all covariates, one for each by name (1 if not named), or the default."""

type Term = tuple[dict[str, Any], Features]


@dataclass(frozen=True)
class Covariates:
    """The subjects' covariates, continuous and categorical apart."""

    frame: pl.DataFrame
    continuous: Features
    categorical: tuple[Column, ...]

    @classmethod
    def learn(
        cls, columns: list[Column], frame: pl.DataFrame, similarity: Similarity
    ) -> Covariates:
        robust = similarity.is_robust
        continuous = (
            Feature.standardised(c, frame, robust=robust) for c in columns if not c.levels
        )
        return cls(
            frame, Features(tuple(continuous)), tuple(column for column in columns if column.levels)
        )

    @property
    def names(self) -> list[str]:
        return self.continuous.names + [column.name for column in self.categorical]


class Similarity(Spec, ABC):
    """The base of every similarity."""

    is_robust: ClassVar[bool] = False
    """Whether wild values are kept from setting a covariate's scale."""

    @abstractmethod
    def terms(self, covariates: Covariates, powers: dict[str, float]) -> list[Term]:
        """The core's terms, with every default resolved."""

    def strengths(self, terms: list[Term], powers: dict[str, float]) -> dict[str, float]:
        """The arguments that would give these terms again, among those that set the strength."""
        return {}

    def powers(self, names: list[str]) -> dict[str, float]:
        """Each covariate's power, unless the model chooses them."""
        power = getattr(self, "power", 0.0)
        if isinstance(power, float):
            return dict.fromkeys(names, power)
        given = {choice("each key of power", name, names): value for name, value in power or ()}
        return dict.fromkeys(names, 1.0) | given

    def tempered(self, powers: dict[str, float], subjects: int) -> dict[str, float]:
        """The powers that `terms` uses when it is given these. A second call changes nothing."""
        return powers

    @property
    def leaves_covariates_open(self) -> bool:
        """Whether the model may leave out covariates that do not help to predict the response."""
        return False

    @property
    def leaves_powers_open(self) -> bool:
        """Whether the model is to choose each covariate's power from the response."""
        return getattr(self, "power", 0.0) is None and getattr(self, "prior", None) is None


@dataclass(frozen=True)
class NoSimilarity(Similarity):
    """g ≡ 1: covariates do not steer the partition."""

    def terms(self, covariates: Covariates, powers: dict[str, float]) -> list[Term]:
        return []


def categorical_term(
    kind: str, settings: dict[str, Any], covariates: Covariates, powers: dict[str, float]
) -> list[Term]:
    """One term of this kind for the categorical covariates that have any power."""
    used = [column for column in covariates.categorical if powers[column.name]]
    columns = [{"levels": len(c.levels or ()), "power": powers[c.name]} for c in used]
    features = Features(tuple(Feature(column, "code") for column in used))
    return [({kind: {**settings, "columns": columns}}, features)] if used else []


def checked_power(value: Power) -> Power:
    """A `power` argument, in a form that is hashable."""
    if value is None:
        return None
    if not isinstance(value, Mapping | list | tuple):
        return number("power", value, least=0)
    try:
        by_name = dict(value)
    except TypeError, ValueError:
        raise ModelError(f"power must be a number or a dict by covariate, not {value!r}") from None
    return tuple(
        (column_name("each key of power", name), number(f"power[{name!r}]", power, least=0))
        for name, power in by_name.items()
    )
