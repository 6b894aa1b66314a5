"""What `summary()` says of the choices that were made for the user."""

from __future__ import annotations

import polars as pl

from partita.data.scales import name_wild
from partita.mixture.problem import Problem


def notes(problem: Problem, data: pl.DataFrame) -> list[str]:
    recipe, layout, settings = problem.recipe, problem.layout, problem.settings
    said = [
        f"Cohesion {recipe.cohesion}; similarity {type(recipe.similarity).__name__}; "
        f"likelihood {type(recipe.likelihood).__name__}."
    ]
    said += [
        f"lam = {term['compactness']['lam']:.4g}."
        for term in settings["similarity"]
        if "compactness" in term
    ]
    if getattr(recipe.similarity, "power", 1.0) is None and set(problem.powers.values()) - {1.0}:
        used = [f"{name} {power:g}" for name, power in problem.powers.items() if power]
        used += ["0 for any other covariate"] * (len(used) < len(problem.powers))
        said.append(f"Powers chosen from the data: {', '.join(used)}.")
    if settings["likelihood"]["hierarchy"] is not None:
        said.append("The prior of the cluster parameters was learnt along with them.")
    if holes := [name for name in recipe.covariates if layout.subjects[name].has_nulls()]:
        said.append(
            f"Missing values of {', '.join(holes)} are left out of the similarity; "
            "none is imputed there."
        )
    regressors = dict.fromkeys((*recipe.predictors, *recipe.shared, *recipe.by_occasion))
    if holes := [name for name in regressors if layout.rows[name].has_nulls()]:
        said.append(
            f"In the regression, missing values of {', '.join(holes)} are filled by least squares "
            "from the row's other predictors. No row was dropped."
        )
    if wild := name_wild(data, recipe.scaled_columns):
        said.append(
            f"These values lie far from the rest: {'; '.join(wild)}. They were fitted as they "
            "stand, but did not set the default priors. Make any code for a missing value null."
        )
    if layout.censored is not None:
        said.append(
            f"{layout.censored.sum():,} of {len(layout.censored):,} values are right-censored."
        )
    if layout.gaps is not None:
        said.append(
            "Coefficients are on the scale of log gaps. The mean gap does not exist under an "
            "inverse gamma prior, so predictions give the median, in the `mean` columns too."
        )
    return said
