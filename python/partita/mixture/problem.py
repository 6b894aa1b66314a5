"""A model and its data, with every default resolved, ready for the sampler."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from partita.arrays import Floats
from partita.data.codes import refuse_missing_codes
from partita.data.columns import Column
from partita.data.scales import require_computable, tamed
from partita.errors import DataError, ModelError
from partita.mixture.encoding import Encoding, read_terms
from partita.mixture.imputation import Donors
from partita.mixture.layout import Layout, lay_out
from partita.mixture.regression_prior import least_squares, regression_settings
from partita.mixture.screen import default_powers
from partita.mixture.specification import Specification
from partita.mixture.tables import Tables
from partita.parts.features import Feature, Features, regressors
from partita.parts.responses import Context, Observed
from partita.parts.similarities import Covariates, Term

MOST_COEFFICIENTS = 1000
MOST_ROWS = 2**31 - 1

NESTING_MASS = 0.1
"""With ten patches, there is one cluster with prior probability 0.76."""
_MOST_RANDOM_SLOPES = 5
_WATCHED = 5


@dataclass(frozen=True)
class Problem:
    spec: Specification
    layout: Layout
    encoding: Encoding
    tables: Tables
    settings: dict[str, Any]
    """The core's priors, on the scale of `tables`."""
    powers: dict[str, float]

    @classmethod
    def prepare(cls, spec: Specification, frame: pl.DataFrame) -> Problem:
        if not 2 <= frame.height <= MOST_ROWS:
            raise DataError(
                f"a fit needs 2 to {MOST_ROWS:,} rows, but the data has {frame.height:,}"
            )
        layout = lay_out(spec, frame)
        columns = {name: Column.learn(frame[name]) for name in spec.inputs}
        require_computable(frame, spec.scaled_columns)
        if spec.response not in spec.scaled_columns and "time" not in (spec.timing or ()):
            refuse_missing_codes(frame, [spec.response])
        encoding = _learn_encoding(spec, layout, columns)
        tables = _training_tables(encoding, layout)
        settings = {"response": {"regression": regression_settings(spec, encoding, tables)}}
        covariates = Covariates.learn(
            [columns[name] for name in spec.covariates], layout.subjects, spec.similarity
        )
        powers = spec.similarity.powers(covariates.names)
        if powers and spec.similarity.leaves_powers_open:
            powers = default_powers(covariates, tables, has_variance=spec.likelihood.has_noise)
        return cls(spec, layout, encoding, tables, settings, {}).with_powers(covariates, powers)

    def with_powers(self, covariates: Covariates, powers: dict[str, float]) -> Problem:
        """The same response, under a similarity with these powers."""
        terms = similarity_terms(self.spec, covariates, powers)
        encoding = dataclasses.replace(
            self.encoding, terms=tuple(features for _, features in terms)
        )
        tables = dataclasses.replace(
            self.tables, covariates=read_terms(encoding.terms, covariates.frame)
        )
        settings = (
            self.settings | partition_settings(self.spec, terms) | {"watched": _watched(tables)}
        )
        return Problem(self.spec, self.layout, encoding, tables, settings, powers)

    @property
    def is_nested(self) -> bool:
        return self.settings["nesting_mass"] is not None

    def observed(self) -> Observed:
        return self.encoding.response.read(self.layout.response, self.layout.censored)

    def to_plain(self) -> dict[str, Any]:
        return {
            "encoding": self.encoding.to_plain(),
            "settings": self.settings,
            "powers": self.powers,
        }

    @classmethod
    def from_plain(cls, spec: Specification, frame: pl.DataFrame, plain: dict[str, Any]) -> Problem:
        layout, encoding = lay_out(spec, frame), Encoding.from_plain(plain["encoding"])
        covariates = read_terms(encoding.terms, layout.subjects)
        tables = dataclasses.replace(_training_tables(encoding, layout), covariates=covariates)
        powers = {name: float(plain["powers"][name]) for name in spec.covariates}
        return cls(spec, layout, encoding, tables, plain["settings"], powers)


def similarity_terms(
    spec: Specification, covariates: Covariates, powers: dict[str, float]
) -> list[Term]:
    return spec.similarity.terms(covariates, powers) if powers else []


def partition_settings(spec: Specification, terms: list[Term]) -> dict[str, Any]:
    """The core's settings of the prior on partitions."""
    return {
        "cohesion": spec.cohesion.settings(),
        "similarity": [settings for settings, _ in terms],
        "nesting_mass": NESTING_MASS if spec.nested else None,
        "watched": [],
    }


def _watched(tables: Tables) -> list[int]:
    """Subjects spread along a least-squares fit, from near one end to near the other."""
    fitted = tables.rows[:, -1] - least_squares(tables)[2]
    rows = np.argsort(fitted, kind="stable")[
        (np.arange(_WATCHED) * 2 + 1) * len(fitted) // (2 * _WATCHED)
    ]
    subjects = rows if tables.starts is None else np.searchsorted(tables.starts, rows, "right") - 1
    return sorted(set(subjects.tolist()))


def _learn_encoding(spec: Specification, layout: Layout, columns: dict[str, Column]) -> Encoding:
    predictors, shared, by_occasion = (
        regressors([columns[name] for name in names], layout.rows)
        for names in (spec.predictors, spec.shared, spec.by_occasion)
    )
    every = Features(predictors + shared + by_occasion)
    if len(every) > MOST_COEFFICIENTS:
        widest = max(columns.values(), key=lambda column: len(column.levels or ()))
        raise ModelError(
            f"the regression would have {len(every):,} coefficients, "
            f"and {MOST_COEFFICIENTS:,} is the most; "
            f"list fewer predictors (the widest is {widest.name!r})"
        )
    prior = spec.likelihood.prior
    if prior is not None and (prior.mean is not None or prior.cov is not None):
        # The user's prior for the intercepts is for shared predictors as they stand.
        shared = tuple(dataclasses.replace(feature, centre=0.0) for feature in shared)
    has_scale = spec.occasion_prior is not None and spec.occasion_prior.b is not None
    by_occasion = tuple(_uncentred(feature, keep_units=has_scale) for feature in by_occasion)
    values = every.read(layout.rows)
    every = every.with_covariance(tamed(values))
    every.fill(values)

    def residuals(y: Floats) -> Floats:
        return least_squares(
            Tables({"rows": np.column_stack([np.ones(len(y)), values, y])}, len(y))
        )[2]

    context = Context(residuals, layout.censored, layout.gaps is not None, not spec.nested)
    response = spec.likelihood.response(layout.response, context)
    effects = (
        _effects(values[:, : len(predictors + shared)], layout)
        if spec.nested and prior is None
        else ()
    )
    return Encoding(
        response,
        Features(predictors),
        Features(shared),
        Features(by_occasion),
        every,
        effects=effects,
    )


def _effects(values: Floats, layout: Layout) -> tuple[int, ...]:
    """An intercept for subjects with several rows, and slopes as far as their rows can tell."""
    if layout.starts is None or ((sizes := np.diff(layout.starts)) > 1).sum() < 3:
        return ()
    most = 0 if layout.gaps else int(np.clip(sizes[sizes > 1].mean() - 2, 0, _MOST_RANDOM_SLOPES))
    between = np.array(
        [(layout.sum_by_subject(column) ** 2 / sizes.clip(1)).sum() for column in values.T]
    )
    within = 1 - between / (values**2).sum(axis=0).clip(1e-300)
    chosen = [
        at
        for at in np.argsort(-within, kind="stable")[:most]
        if within[at] > 0.05 and values[:, at].any()
    ]
    return (0, *sorted(int(at) + 1 for at in chosen))


def _uncentred(feature: Feature, *, keep_units: bool) -> Feature:
    """Centring would change the model here, since each occasion would get its own intercept."""
    size = feature.scale if feature.constant else float(np.hypot(feature.centre, feature.scale))
    return dataclasses.replace(feature, centre=0.0, scale=1.0 if keep_units else size)


def _training_tables(encoding: Encoding, layout: Layout) -> Tables:
    values, extras = encoding.regressors.read(layout.rows), {}
    if encoding.imputes and np.isnan(values).any():
        rows, columns, candidates, noise = Donors(encoding.regressors, layout.rows).candidates(
            values
        )
        origin, unit = (
            encoding.rescaled(np.full((1, values.shape[1]), at))[0, columns] for at in (0.0, 1.0)
        )
        slopes = unit - origin
        extras["missing"] = np.column_stack(
            [rows, columns + 1, noise * slopes, origin[:, None] + slopes[:, None] * candidates]
        )
    encoding.regressors.fill(values)
    observed = encoding.response.read(layout.response, layout.censored)
    tables = encoding.regression(values, layout.occasion) | extras
    tables["rows"][:, -1] = observed.values
    if observed.limits is not None:
        tables["limits"] = observed.limits
    return Tables(tables, layout.subjects.height, starts=layout.starts)
