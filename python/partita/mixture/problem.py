"""A model and its data, with every default resolved, ready for the sampler."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from partita.checks import choice
from partita.data.columns import Column
from partita.data.scales import require_computable, tamed
from partita.errors import DataError, ModelError
from partita.mixture.compactness import compactness_terms
from partita.mixture.encoding import Encoding, Subjects, read_terms
from partita.mixture.features import Feature, Features, regressors
from partita.mixture.layout import Layout, lay_out
from partita.mixture.recipe import Recipe
from partita.mixture.regression_prior import likelihood_settings
from partita.mixture.relevance import default_powers
from partita.mixture.response import Response
from partita.mixture.similarity_terms import Covariates, Term, auxiliary_terms, spread_terms
from partita.parts.cohesions import DP, NGG, Cohesion, PitmanYor, Uniform
from partita.parts.similarities import Auxiliary, Compactness, Gower, Variance
from partita.parts.spec import to_plain

MOST_COEFFICIENTS = 1000
MOST_ROWS = 2**31 - 1


@dataclass(frozen=True)
class Problem:
    recipe: Recipe
    layout: Layout
    encoding: Encoding
    subjects: Subjects
    settings: dict[str, Any]
    """The core's priors, on the scale of `subjects`."""
    powers: dict[str, float]

    @classmethod
    def prepare(cls, recipe: Recipe, frame: pl.DataFrame) -> Problem:
        if not 2 <= frame.height <= MOST_ROWS:
            raise DataError(
                f"a fit needs 2 to {MOST_ROWS:,} rows, but the data has {frame.height:,}"
            )
        layout = lay_out(recipe, frame)
        columns = {name: Column.learn(frame[name]) for name in recipe.inputs}
        require_computable(frame, recipe.scaled_columns)
        encoding = _learn_regression(recipe, frame, layout, columns)
        subjects = _observations(encoding, layout)
        covariates = Covariates.learn(
            [columns[name] for name in recipe.covariates], layout.subjects, recipe.similarity
        )
        terms, powers = similarity_terms(recipe, covariates, subjects)
        encoding = dataclasses.replace(encoding, terms=tuple(features for _, features in terms))
        subjects = dataclasses.replace(
            subjects, covariates=read_terms(encoding.terms, layout.subjects)
        )
        settings = {
            "cohesion": cohesion_settings(recipe.cohesion),
            "similarity": [settings for settings, _ in terms],
            "likelihood": likelihood_settings(recipe, encoding, subjects),
        }
        return cls(recipe, layout, encoding, subjects, settings, powers)

    def to_plain(self) -> dict[str, Any]:
        return {
            "encoding": self.encoding.to_plain(),
            "settings": self.settings,
            "powers": self.powers,
        }

    @classmethod
    def from_plain(cls, recipe: Recipe, frame: pl.DataFrame, plain: dict[str, Any]) -> Problem:
        layout, encoding = lay_out(recipe, frame), Encoding.from_plain(plain["encoding"])
        subjects = dataclasses.replace(
            _observations(encoding, layout), covariates=read_terms(encoding.terms, layout.subjects)
        )
        return cls(recipe, layout, encoding, subjects, plain["settings"], plain["powers"])


def cohesion_settings(cohesion: Cohesion) -> object:
    plain = to_plain(cohesion)
    if isinstance(cohesion, NGG):
        return {"ngg": {"mass": plain["kappa"], "discount": plain["sigma"]}}
    if isinstance(cohesion, DP | PitmanYor):
        return {"pitman_yor": {"mass": plain["alpha"], "discount": plain.get("discount", 0.0)}}
    return "uniform" if isinstance(cohesion, Uniform) else {"finite": plain}


def similarity_terms(
    recipe: Recipe, covariates: Covariates, subjects: Subjects | None
) -> tuple[list[Term], dict[str, float]]:
    """The terms, and each covariate's power. With no `subjects`, none is chosen by relevance."""
    similarity, names = recipe.similarity, covariates.names
    if isinstance(similarity, Compactness):
        return compactness_terms(similarity, covariates), dict.fromkeys(names, similarity.power)
    if not names or not isinstance(similarity, Auxiliary | Variance | Gower):
        return [], dict.fromkeys(names, 0.0)
    power = similarity.power
    powers = dict.fromkeys(names, power if isinstance(power, float) else 1.0)
    if isinstance(power, tuple):
        powers |= {choice("each key of power", name, names): value for name, value in power}
    elif power is None and getattr(similarity, "prior", None) is None and subjects is not None:
        powers = default_powers(covariates, subjects, has_variance=not recipe.has_levels)
    if isinstance(similarity, Auxiliary):
        return auxiliary_terms(similarity, covariates, powers), powers
    return spread_terms(similarity, covariates, powers), powers


def _learn_regression(
    recipe: Recipe, frame: pl.DataFrame, layout: Layout, columns: dict[str, Column]
) -> Encoding:
    if layout.gaps is None:
        response = Response.learn(frame[recipe.response], recipe.likelihood)
    else:
        response = Response.of_numbers(recipe.response, np.log(layout.gaps.gaps))
    predictors, shared, by_occasion = (
        regressors([columns[name] for name in names], layout.rows)
        for names in (recipe.predictors, recipe.shared, recipe.by_occasion)
    )
    fill = Features(predictors + shared + by_occasion)
    if len(fill) > MOST_COEFFICIENTS:
        widest = max(columns.values(), key=lambda column: len(column.levels or ()))
        raise ModelError(
            f"the regression would have {len(fill):,} coefficients, "
            f"and {MOST_COEFFICIENTS:,} is the most; "
            f"list fewer predictors (the widest is {widest.name!r})"
        )
    prior = recipe.likelihood.prior
    if prior is not None and (prior.mean is not None or prior.cov is not None):
        # The user's prior for the intercepts is for shared predictors as they stand.
        shared = tuple(dataclasses.replace(feature, centre=0.0) for feature in shared)
    has_scale = recipe.occasion_prior is not None and recipe.occasion_prior.b is not None
    by_occasion = tuple(_uncentred(feature, keep_units=has_scale) for feature in by_occasion)
    fill = fill.with_covariance(tamed(fill.read(layout.rows)))
    return Encoding(response, Features(predictors), Features(shared), Features(by_occasion), fill)


def _uncentred(feature: Feature, *, keep_units: bool) -> Feature:
    """Centring would change the model here, since each occasion would get its own intercept."""
    size = feature.scale if feature.constant else float(np.hypot(feature.centre, feature.scale))
    return dataclasses.replace(feature, centre=0.0, scale=1.0 if keep_units else size)


def _observations(encoding: Encoding, layout: Layout) -> Subjects:
    rows, shared = encoding.regression(layout.rows, layout.occasion)
    response = encoding.response
    if layout.gaps is None:
        rows[:, -1] = response.read(layout.rows[response.name])
    else:
        rows[:, -1] = response.standardise(np.log(layout.gaps.gaps))
    return Subjects(rows, [], shared, layout.starts, layout.censored)
