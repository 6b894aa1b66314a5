"""From a frame to the tables of a regression, the same way at fit and at prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from partita.arrays import Floats, Integers
from partita.parts.features import Features
from partita.parts.responses import Response
from partita.parts.spec import from_plain, to_plain

_GROUPS = ("predictors", "shared", "by_occasion", "regressors")


@dataclass(frozen=True)
class Encoding:
    """All that was learnt of the training columns."""

    response: Response
    predictors: Features
    shared: Features
    by_occasion: Features
    regressors: Features
    """All those together and centred, with their covariance."""
    terms: tuple[Features, ...] = ()
    effects: tuple[int, ...] = ()
    """The regressors on which each subject has its own slope, from 1; 0 is the intercept."""
    imputes: bool = True
    """Whether the sampler draws missing predictors. Otherwise least squares fills them."""

    @property
    def columns(self) -> list[str]:
        """The columns that a new row needs."""
        groups = (self.regressors, *self.terms)
        names = [feature.column.name for group in groups for feature in group.features]
        return list(dict.fromkeys([*names, *filter(None, [self.response.exposure])]))

    def rescaled(self, values: Floats) -> Floats:
        """The regressors' values on the scales of their own groups."""
        groups = Features(
            self.predictors.features + self.shared.features + self.by_occasion.features
        )
        if groups.features == self.regressors.features:
            return values
        shifts = (self.regressors.centres - groups.centres) / groups.scales
        return values * (self.regressors.scales / groups.scales) + shifts

    def regression(
        self, values: Floats, occasion: Integers | int, offset: Floats | None
    ) -> dict[str, Floats]:
        """The response's tables, from complete values of the regressors. The response is 0."""
        own, ones = len(self.predictors), np.ones(len(values))
        tables = {}
        if offset is not None:
            tables["offset"] = np.column_stack([offset, 0 * ones, ones])
        if self.effects:
            tables["effects"] = np.column_stack(
                [values[:, at - 1] if at else ones for at in self.effects]
            )
        values = self.rescaled(values)
        tables["rows"] = np.column_stack([ones, values[:, :own], 0 * ones])
        if own < values.shape[1]:
            occasions = [occasion * ones] if self.by_occasion else []
            tables["shared"] = np.column_stack([values[:, own:], *occasions])
        return tables

    def to_plain(self) -> dict[str, Any]:
        groups = {name: getattr(self, name).to_plain() for name in _GROUPS}
        terms = [term.to_plain() for term in self.terms]
        choices = {"effects": self.effects, "imputes": self.imputes}
        return {"response": to_plain(self.response), "terms": terms, **groups, **choices}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Encoding:
        return cls(
            response=from_plain(plain["response"]),
            terms=tuple(map(Features.from_plain, plain["terms"])),
            effects=tuple(plain["effects"]),
            imputes=plain["imputes"],
            **{name: Features.from_plain(plain[name]) for name in _GROUPS},
        )


def read_terms(
    terms: tuple[Features, ...], source: pl.DataFrame | Callable[[Features], Floats]
) -> list[Floats]:
    """`Tables.covariates`. Terms that read the same features share one table."""
    tables = {
        term: source(term) if callable(source) else term.read(source)
        for term in dict.fromkeys(terms)
    }
    for term, table in tables.items():
        if term.covariance:
            term.whiten(table)
    return [tables[term] for term in terms]
