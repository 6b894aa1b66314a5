"""What `summary()` says of the choices that were made for the user."""

import numpy as np
import polars as pl

from partita.data.scales import name_wild
from partita.mixture.estimates import may_stop
from partita.mixture.problem import Problem


def notes(problem: Problem, data: pl.DataFrame) -> list[str]:
    spec, layout, settings = problem.spec, problem.layout, problem.settings
    prior = f"Cohesion {spec.cohesion}; similarity {type(spec.similarity).__name__}"
    if spec.nested and not problem.is_nested and settings["cohesion"] != spec.cohesion.settings():
        prior = "No covariate steers the clusters, which follow a Dirichlet process of small mass"
        if problem.is_one_cluster:
            prior = "The model has one cluster"
    said = [f"{prior}; likelihood {type(spec.likelihood).__name__}."]
    terms = list(zip(settings["similarity"], problem.encoding.terms, strict=True))
    if strengths := spec.similarity.strengths(terms, problem.powers):
        shown = (
            f"{name} = {value}" if isinstance(value, bool) else f"{name} = {value:.4g}"
            for name, value in strengths.items()
        )
        said.append(f"{', '.join(shown)}.")
    if getattr(spec.similarity, "power", 1.0) is None and set(problem.powers.values()) - {1.0}:
        used = [f"{name} {power:.3g}" for name, power in problem.powers.items() if power]
        used += ["0 for any other covariate"] * (len(used) < len(problem.powers))
        said += [f"Powers chosen from the data: {', '.join(used)}."] * any(problem.powers.values())
    if problem.is_nested:
        said.append(
            "Clusters are nested: patches follow the shape of the covariates, and a cluster is a "
            "set of patches that share a regression."
        )
    if effects := problem.encoding.effects:
        slopes = ", ".join(problem.encoding.regressors.names[at - 1] for at in effects[1:])
        own = f"intercept, and slope on {slopes}" if slopes else "intercept"
        said.append(f"Within its cluster, each subject has its own random {own}.")
    if layout.gaps is None:
        said += problem.encoding.response.notes()
    if logs := [f.name for f in problem.encoding.predictors.features if f.reading == "log"]:
        said.append(
            f"The regression is on {', '.join(logs)}, which fit better than the raw values."
        )
    if settings["response"]["regression"]["hierarchy"] is not None:
        said.append("The prior of the cluster parameters was learnt along with them.")
    steering = [name for name in spec.covariates if problem.powers.get(name) or not spec.nested]
    if holes := [name for name in steering if layout.subjects[name].has_nulls()]:
        said.append(
            f"Missing values of {', '.join(holes)} are left out of the similarity; "
            "none is imputed there."
        )
    regressors = dict.fromkeys((*spec.predictors, *spec.shared, *spec.by_occasion))
    if holes := [name for name in regressors if layout.rows[name].has_nulls()]:
        how = (
            "integrated over, given" if problem.encoding.imputes else "filled by least squares from"
        )
        said.append(
            f"In the regression, missing values of {', '.join(holes)} are {how} the row's other "
            "predictors. No row was dropped."
        )
    if wild := name_wild(data, spec.scaled_columns):
        said.append(
            f"These values lie far from the rest: {'; '.join(wild)}. They were fitted as they "
            "stand, but did not set the default priors. Make any code for a missing value null."
        )
    if layout.censored is not None and layout.censored.any():
        said.append(
            f"{layout.censored.sum():,} of {len(layout.censored):,} values are right-censored."
        )
    if layout.gaps is not None:
        said.append(
            "Coefficients are on the scale of log gaps. Predictions are in their own units."
        )
        said.append(_on_stopping(problem, len(layout.gaps.departed())))
    if problem.fan:
        names = [*problem.encoding.predictors.names, *problem.encoding.shared.names]
        low, high = np.quantile(problem.tables.response["offset"][:, 2], [0.05, 0.95])
        said.append(
            f"The noise varies with {' and '.join(problem.fan.causes(names))}. A cluster's `noise` "
            f"is a typical row's, and nine rows in ten have {low:.2g} to {high:.2g} times as much."
        )
    return said + _on_trend(problem)


def _on_trend(problem: Problem) -> list[str]:
    if problem.surface is None:
        was_open = problem.spec.trend is None and problem.spec.covariates and problem.spec.nested
        none = "There is no smooth trend: none was found to predict better than clusters alone."
        return [none] if was_open else []
    names = ", ".join(column.name for column in problem.surface.trend.columns)
    why = "" if problem.spec.trend else ", as it predicts better than clusters alone"
    return [
        f"All clusters share a smooth trend over {names}{why}. A cluster's intercept, and any "
        "slope on those columns, is its departure from the trend. Other coefficients keep "
        "their meaning."
    ]


def _on_stopping(problem: Problem, departed: int) -> str:
    if not may_stop(problem):
        return "Every subject is taken to return in the end; stopping=True lets some stop for good."
    known = f" {departed:,} are known to have left." if departed else ""
    return (
        "After any event a subject may stop for good, with its cluster's `stopping` probability."
        f"{known} Predicted gaps are given that there is another event; active() and "
        "expected_events() allow for stopping."
    )
