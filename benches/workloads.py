"""The models and data that the benchmarks time."""

from functools import partial

import numpy as np
import partita
import polars as pl
from partita import datasets

X = ["x1", "x2", "x3", "x4"]
SEED = 2718
"""No default was chosen on data from this seed."""

PAPER_LIKELIHOOD = partita.Gaussian(partita.NormalInverseGamma(mean=0, cov=100, a=2, b=1))
DPM = partita.DPM(response="y", predictors=X, alpha=1, likelihood=PAPER_LIKELIHOOD)
DEFAULT = partita.PPMx(response="y", covariates=X)
DONORS = {
    "subject": "id",
    "gap": "gap",
    "censored": "censored",
    "covariates": ["age", "distance", "smoker"],
    "shared": list(datasets.DONOR_COEFFICIENTS),
}

SIMILARITIES = {
    "no similarity": partita.NoSimilarity(),
    "auxiliary": partita.Auxiliary(power=1),
    "joint auxiliary": partita.Auxiliary(partita.NormalInverseWishart(0, 0.1, 4, 1)),
    "double dipper": partita.DoubleDipper(power=1),
    "variance": partita.Variance(alpha=1),
    "g_A": partita.Compactness(lam=0.5),
    "g_C": partita.Compactness(decay="tlogt", lam=0.08),
}
LINEAR = ["no similarity", "auxiliary", "joint auxiliary", "variance", "g_A"]
"""Under the others the posterior has many more clusters at large n."""


def paper_model(similarity, likelihood=PAPER_LIKELIHOOD, **roles) -> partita.PPMx:
    """The three regressions under the 2018 paper's priors."""
    parts = {"cohesion": partita.NGG(0.3, 0.2), "similarity": similarity, "likelihood": likelihood}
    return partita.PPMx(**{"response": "y", "covariates": X} | parts | roles)


def regressions(n: int):
    """A function that makes the three regressions, with binary and ordinal versions of y."""
    return partial(_regressions, n)


def _regressions(n: int) -> pl.DataFrame:
    data = datasets.three_regressions(n, SEED)
    noise = np.random.default_rng(SEED).normal(size=n)
    latent = (data["group"] - 1) * (data["x1"] - 3 * (data["group"] - 1) + 1) + noise
    return data.with_columns(event=latent > 0, grade=np.digitize(latent, [-1, 0, 1]))


def donors(n: int):
    return partial(datasets.blood_donors, n, SEED)


def groups(n: int, count: int, covariates: int):
    """The default model for `datasets.separated_groups`, and a function that makes the data."""
    model = partita.PPMx(response="y", covariates=[f"x{c + 1}" for c in range(covariates)])
    return model, partial(datasets.separated_groups, n, count, covariates, SEED)


def every_sampler() -> dict[str, tuple]:
    """Models with explicit priors, which the reference takes too, each with data for n = 200."""
    g_a, auxiliary, latent = SIMILARITIES["g_A"], SIMILARITIES["auxiliary"], partita.Normal(0, 1)
    skewed = partita.SkewNormal(partita.NormalInverseGamma([5.5, 0.5], 10, 2, 0.05))
    joint = partita.NormalInverseWishart(0, 0.1, 4, 1)
    models = {
        "DPM": DPM,
        "JointDPM": partita.JointDPM(
            response="y", predictors=X, alpha=1, covariate_prior=joint, likelihood=PAPER_LIKELIHOOD
        ),
        **{
            f"PPMx, {name}": paper_model(SIMILARITIES[name])
            for name in ("auxiliary", "double dipper", "variance", "g_A", "g_C")
        },
        "PPMx, Gower": paper_model(partita.Gower(alpha=0.05)),
        "PPMx, auxiliary, probit": paper_model(auxiliary, partita.Probit(latent), response="event"),
        "PPMx, auxiliary, ordinal": paper_model(
            auxiliary, partita.Ordinal(latent), response="grade"
        ),
        "PPMx, g_A, probit": paper_model(g_a, partita.Probit(latent), response="event"),
        "PPMx, g_A, ordinal": paper_model(g_a, partita.Ordinal(latent), response="grade"),
    }
    gaps = partita.GapTimes(
        **DONORS, similarity=partita.Auxiliary(power=1), likelihood=skewed, shared_prior=latent
    )
    return {name: (m, regressions(200)) for name, m in models.items()} | {
        "GapTimes": (gaps, donors(200))
    }
