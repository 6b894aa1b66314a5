"""Tables about the clusters of a point estimate."""

import numpy as np
import polars as pl

from partita.arrays import Floats, Integers
from partita.results.posterior import Posterior


def profile_columns(posterior: Posterior) -> pl.DataFrame:
    """What describes a subject: its covariates, or else its predictors, and a single response."""
    roles = posterior.roles
    if roles.subject is not None:
        return posterior.subjects()[:, list(roles.covariates)]
    names = dict.fromkeys([*(roles.covariates or roles.predictors), roles.response])
    return posterior.data[:, [name for name in names if name in posterior.data.columns]]


def is_measured(column: pl.Series) -> bool:
    """Whether the column has a mean."""
    return column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Boolean


def profiles(posterior: Posterior, partition: Integers) -> pl.DataFrame:
    """`cluster, size`, then `name_mean` for numbers and `name_mode, name_share` for text."""
    sizes = np.bincount(partition)
    table = pl.DataFrame({"cluster": np.arange(len(sizes)), "size": sizes})
    is_censored = any(getattr(posterior.model, flag, None) for flag in ("censored", "event"))
    for column in profile_columns(posterior):
        if is_censored and column.name == posterior.roles.response:
            continue  # The mean of censored times means nothing. The posterior gives a median.
        rows = pl.DataFrame({"cluster": partition, "value": column}).drop_nulls()
        if is_measured(column):
            part = rows.group_by("cluster").agg(pl.col("value").mean().alias(f"{column.name}_mean"))
        else:
            counts = rows.group_by("cluster", pl.col("value").cast(pl.String)).len()
            ranked = counts.sort("len", "value", descending=[True, False])
            part = ranked.group_by("cluster").agg(
                pl.col("value").first().alias(f"{column.name}_mode"),
                (pl.col("len").first() / pl.col("len").sum()).alias(f"{column.name}_share"),
            )
        table = table.join(part, on="cluster", how="left")
    return table.sort("cluster")


def describe(posterior: Posterior, partition: Integers, level: float) -> pl.DataFrame:
    """The table of `Fit.clusters`."""
    table = profiles(posterior, partition)
    coefficients = posterior.cluster_coefficients(partition, level)
    # A predictor may itself be called "size".
    clashes = {name: f"{name}_coefficient" for name in coefficients.columns if name in table}
    return table.hstack(coefficients.rename(clashes))


def assignments(probabilities: Floats) -> pl.DataFrame:
    """The table of `Fit.assign`, from probabilities whose last column is a new cluster."""
    k = probabilities.shape[1] - 1
    best = pl.Series("cluster", probabilities.argmax(axis=1), pl.Int64)
    names = [*(f"p_{cluster}" for cluster in range(k)), "p_new"]
    return pl.DataFrame(
        [best.set(best == k, None), *map(pl.Series, names, probabilities.T, strict=True)]
    )
