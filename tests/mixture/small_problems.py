"""Models with explicit priors on a few subjects, and the comparison of draws with enumeration."""

from dataclasses import replace
from functools import cache

import numpy as np
import partita as pt
import polars as pl
from partita.reference import Enumeration

# The last row is the one to predict.
COMPLETE = pl.DataFrame(
    {
        "y": [0.9, 1.6, -0.4, 2.3, 0.2, 1.1, 0.7],
        "x": [0.4, 0.9, -0.8, 1.3, -0.3, 0.1, 0.6],
        "size": [12.0, 19.5, 15.0, 14.0, 8.5, 22.0, 17.0],
        "flag": [0, 1, 0, 1, 0, 1, 1],
        "kind": ["b", "a", "c", "a", "b", "b", "a"],
        "dose": [1.5, 0.2, 0.9, 2.0, 1.1, 0.4, 1.2],
        "event": [True, True, False, True, False, False, True],
        "grade": [1, 2, 0, 2, 1, 0, 1],
        "open": [False, True, False, False, True, False, False],
        "visits": [1, 5, 0, 9, 0, 2, 3],
        "years": [1.0, 2.0, 0.7, 1.5, 2.5, 0.5, 1.8],
        "id": ["p", "q", "r", "q", "s", "p", "t"],
    }
).with_columns(z="x")


def _without(**rows):
    at = pl.int_range(pl.len())
    return COMPLETE.with_columns(pl.when(~at.is_in(gone)).then(name) for name, gone in rows.items())


TABLES = {
    "complete": COMPLETE,
    "holes": _without(z=[1], size=[1, 4, 6], flag=[2], kind=[0, 6]),
    "grouped": COMPLETE.with_columns(pl.col("z", "size", "flag", "kind").first().over("id")),
    "gaps": pl.DataFrame(
        {
            "id": [1, 2, 1, 3, 2, 4, 2, 4, 5],
            "gap": [95.0, 240.0, 120.0, 150.0, 310.0, 105.0, 200.0, 180.0, 140.0],
            "open": [False, False, True, True, False, False, True, False, False],
            "left": [False, False, False, False, False, False, True, False, False],
            "age": [55.0, 31.0, 55.0, 40.0, 31.0, 49.0, 31.0, 49.0, 45.0],
            "dose": [0.5, -0.4, 1.0, 0.1, -1.1, 0.8, 0.3, -0.6, 0.4],
        }
    ),
}

PRIOR = pt.NormalInverseGamma([0.5, 0.2], [[2.0, -0.3], [-0.3, 1.0]], a=3, b=0.5)
WIDE_PRIOR = replace(PRIOR, mean=[0.5, -0.3, 0.2, 0.4], cov=[2, 1, 3, 0.5])
LATENT = pt.Normal([0.2, -0.1], [[1.2, 0.3], [0.3, 0.8]])
SKEWED = pt.SkewNormal(pt.NormalInverseGamma([0.3, 0.4, 0.5], [2.0, 1.0, 2.0], a=4, b=1))
COLUMNS = pt.NormalInverseGamma(mean=[0.0, 14.0], cov=[3.0, 1.5], a=2.5, b=2.0)
JOINT = pt.NormalInverseWishart([0.0, 14.0], kappa=0.4, df=4.5, scale=[[1.0, 0.6], [0.6, 30.0]])
POWERS = {"z": 0.4, "flag": 2.0, "kind": 0.7}
SHARED = {"shared": ["dose"], "shared_prior": pt.Normal(0.1, 0.2)}

BASE = pt.PPMx(
    response="y",
    covariates=["z", "size", "flag", "kind"],
    predictors=["x"],
    cohesion=pt.NGG(0.8, 0.25),
    similarity=pt.Compactness(lam=0.25),
    likelihood=pt.Gaussian(PRIOR),
)
GAPS = pt.GapTimes(
    subject="id",
    gap="gap",
    censored="open",
    covariates=["age"],
    cohesion=pt.NGG(0.8, 0.25),
    similarity=pt.Auxiliary(power=0.5),
    likelihood=pt.SkewNormal(pt.NormalInverseGamma([4.9, 0.2], [2.0, 1.5], a=4, b=0.4)),
)

COHESIONS = {
    "NGG at sigma 0": pt.NGG(0.6, 0),
    "NGG, steep": pt.NGG(0.1, 0.7),
    "NGG, random kappa": pt.NGG(pt.Gamma(2, 2), 0.3),
    "NGG, random sigma": pt.NGG(0.7, pt.Beta(2, 4)),
    "NGG, both random": pt.NGG(pt.Gamma(1.5, 1), pt.Beta(1, 3)),
    "DP": pt.DP(1.5),
    "DP, random": pt.DP(pt.Gamma(1, 0.7)),
    "Pitman-Yor": pt.PitmanYor(0.5, 0.3),
    "Pitman-Yor, negative": pt.PitmanYor(-0.2, 0.4),
    "Pitman-Yor, both random": pt.PitmanYor(pt.Gamma(2, 3), pt.Beta(2, 3)),
    "uniform": pt.Uniform(),
    "finite mixture": pt.FiniteMixture(rate=2.5, gamma=0.7),
    "three components": pt.FiniteMixture(gamma=1.5, components=3),
}
SIMILARITIES = {
    "none": pt.NoSimilarity(),
    "auxiliary": pt.Auxiliary(COLUMNS, concentration=0.3),
    "auxiliary, default prior": pt.Auxiliary(power=0.6),
    "auxiliary, powers": pt.Auxiliary(COLUMNS, POWERS),
    "auxiliary, known variance": pt.Auxiliary(replace(COLUMNS, a=1e6, b=5e6)),
    "joint auxiliary": pt.Auxiliary(JOINT, power=0.8),
    "double dipper": pt.DoubleDipper(COLUMNS, POWERS),
    "joint double dipper": pt.DoubleDipper(JOINT, power=0.5),
    "variance": pt.Variance(0.7, POWERS),
    "Gower": pt.Gower(0.9, POWERS),
    "Gower, average": pt.Gower(2.5, POWERS, average=True),
    "exp": BASE.similarity,
    "exp, alpha": pt.Compactness(lam=0.2, alpha=1.6, binary_weight=0.4, power=0.7),
    "tlogt": pt.Compactness("tlogt", lam=0.12),
    "tlog1p, Mahalanobis": pt.Compactness("tlog1p", lam=0.15, distance="mahalanobis"),
    "poly, squared": pt.Compactness("poly", lam=0.6, alpha=1.3, squared=True),
}
_AUXILIARY = replace(BASE, similarity=SIMILARITIES["auxiliary, default prior"])
_BY_OCCASION = {"by_occasion": ["dose"], "occasion_prior": pt.NormalInverseGamma(a=4, b=0.15)}
_MIXTURE = {"response": "y", "predictors": ["x"], "alpha": 0.9, "likelihood": BASE.likelihood}
_PROBIT = {"response": "event", "likelihood": pt.Probit(LATENT)}

LIKELIHOODS = {
    "DPM": (pt.DPM(**_MIXTURE), "complete"),
    "JointDPM": (
        pt.JointDPM(**_MIXTURE, covariates=["x", "size"], covariate_prior=JOINT),
        "complete",
    ),
    "dummies": (
        replace(BASE, predictors=["kind", "flag"], likelihood=pt.Gaussian(WIDE_PRIOR)),
        "complete",
    ),
    "grouped": (replace(BASE, subject="id"), "grouped"),
    "shared": (replace(_AUXILIARY, **SHARED), "complete"),
    "censored": (replace(BASE, censored="open"), "complete"),
    "grouped, censored, shared": (
        replace(BASE, subject="id", censored="open", **SHARED),
        "grouped",
    ),
    "skew-normal": (replace(_AUXILIARY, likelihood=SKEWED), "holes"),
    "probit": (replace(BASE, **_PROBIT), "complete"),
    "probit, grouped, shared": (replace(_AUXILIARY, subject="id", **_PROBIT, **SHARED), "grouped"),
    "ordinal": (replace(BASE, response="grade", likelihood=pt.Ordinal(LATENT)), "complete"),
    "gaps": (GAPS, "gaps"),
    "gaps, shared": (replace(GAPS, **SHARED), "gaps"),
    "gaps, by occasion": (replace(GAPS, **_BY_OCCASION), "gaps"),
    "gaps, stopping": (replace(GAPS, stopping=True), "gaps"),
    "gaps, terminal": (replace(GAPS, terminal="left"), "gaps"),
}

NESTED = {
    f"nested, {name}": (replace(model, nested=True), table)
    for name, (model, table) in {
        "auxiliary": (_AUXILIARY, "complete"),
        "compactness": (BASE, "complete"),
        "no similarity": (replace(BASE, cohesion=pt.DP(3), similarity=pt.NoSimilarity()), "holes"),
        **{
            name: LIKELIHOODS[name]
            for name in ("grouped", "shared", "censored", "probit", "gaps", "gaps, terminal")
        },
    }.items()
}

CASES = {
    **{name: (replace(BASE, cohesion=part), "complete") for name, part in COHESIONS.items()},
    **{name: (replace(BASE, similarity=part), "complete") for name, part in SIMILARITIES.items()},
    **{
        f"{name}, missing": (replace(BASE, similarity=part), "holes")
        for name, part in SIMILARITIES.items()
        if name not in ("none", "tlogt")
    },
    **LIKELIHOODS,
    **NESTED,
}

_COUNTS = replace(_AUXILIARY, response="visits", exposure="years", likelihood=pt.Counts(PRIOR))
COUNTS = {
    "counts": (_COUNTS, "complete"),
    "counts, nested": (replace(_COUNTS, nested=True), "complete"),
    "counts, grouped, shared": (replace(_COUNTS, subject="id", **SHARED), "grouped"),
}

_PLAIN = replace(BASE, similarity=pt.NoSimilarity())
UNLABELLED = {
    f"plain, {name}": (model, "complete")
    for name, model in {
        "DPM": pt.DPM(**_MIXTURE),
        **{
            name: replace(_PLAIN, cohesion=COHESIONS[name])
            for name in ("NGG, both random", "Pitman-Yor", "finite mixture", "three components")
        },
        "shared": replace(_PLAIN, **SHARED),
        "censored": replace(_PLAIN, censored="open"),
        "probit": replace(_PLAIN, **_PROBIT),
        "ordinal": replace(_PLAIN, response="grade", likelihood=pt.Ordinal(LATENT)),
        "counts": replace(_COUNTS, similarity=pt.NoSimilarity()),
    }.items()
}


@cache
def solved(case):
    """The model, its data, the new row and the exact posterior."""
    model, table = (CASES | COUNTS | UNLABELLED)[case]
    data, new = TABLES[table][:-1], TABLES[table][-1:]
    return model, data, new, Enumeration(model, data, new)


def assert_mean(draws, exact, *, most_error):
    """`draws` (in chain order, then any shape) average to `exact`, within five standard errors."""
    batches = draws.reshape(40, len(draws) // 40, -1).mean(axis=1)
    error = batches.std(axis=0, ddof=1) / np.sqrt(40)
    assert error.max() < most_error, "too noisy to tell"
    # The constant covers the enumeration's own integration error, and events too rare to be seen.
    np.testing.assert_array_less(np.abs(batches.mean(axis=0) - np.ravel(exact)), 5 * error + 0.002)


def assert_same_partitions(labels, exact, *, most_error):
    """The draws (draws, subjects) have the exact law of k and co-clustering."""
    k = labels.max(axis=1, keepdims=True) == np.arange(labels.shape[1])
    assert_mean(k, exact.n_clusters(), most_error=most_error)
    assert_mean(labels[:, :, None] == labels[:, None], exact.coclustering(), most_error=most_error)
