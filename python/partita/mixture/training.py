"""Learning the encoding from the training rows, and reading those rows through it."""

import dataclasses
from collections.abc import Collection

import numpy as np

from partita.arrays import Floats
from partita.data.columns import Column
from partita.data.scales import without_wild
from partita.errors import ModelError
from partita.mixture.encoding import Encoding
from partita.mixture.imputation import Donors
from partita.mixture.layout import Layout
from partita.mixture.regression_prior import least_squares
from partita.mixture.specification import Specification
from partita.mixture.tables import Tables
from partita.parts.features import Feature, Features, regressors
from partita.parts.responses import Context

MOST_COEFFICIENTS = 1000
_MOST_RANDOM_SLOPES = 5


def learn_encoding(
    spec: Specification, layout: Layout, columns: dict[str, Column], logged: Collection[str] = ()
) -> Encoding:
    predictors, shared, by_occasion = (
        regressors([columns[name] for name in names], layout.rows, logged)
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
    every = every.with_covariance(without_wild(values))
    every.fill(values)

    def residuals(y: Floats) -> Floats:
        return least_squares(
            Tables({"rows": np.column_stack([np.ones(len(y)), values, y])}, len(y))
        )[2]

    exposure = None if spec.exposure is None else layout.rows[spec.exposure]
    context = Context(
        residuals, layout.censored, layout.gaps is not None, not spec.nested, exposure
    )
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


def training_tables(encoding: Encoding, layout: Layout) -> Tables:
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
    offset = encoding.response.offset(layout.rows)
    observed = encoding.response.read(layout.response, layout.censored, offset)
    tables = encoding.regression(values, layout.occasion, offset) | extras
    tables["rows"][:, -1] = observed.values
    if observed.limits is not None:
        tables["limits"] = observed.limits
    return Tables(tables, layout.subjects.height, starts=layout.starts)
