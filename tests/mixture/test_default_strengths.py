"""A similarity's default strength finds groups, and does not shatter one regression."""

from dataclasses import replace

import numpy as np
import partita as pt
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from partita.datasets import misclassified, three_regressions
from partita.reference import Enumeration

pytestmark = pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")

DEFAULTS = {
    **{decay: pt.Compactness(decay) for decay in ("exp", "tlogt", "tlog1p", "poly")},
    "squared": pt.Compactness(squared=True),
    "double dipper": pt.DoubleDipper(),
    "variance": pt.Variance(),
    "Gower": pt.Gower(),
}
every_default = pytest.mark.parametrize("similarity", DEFAULTS.values(), ids=DEFAULTS)
GROUPS = three_regressions(200, seed=2)


def model_of(data, similarity):
    covariates = [name for name in data.columns if name.startswith("x")]
    return pt.PPMx(response="y", covariates=covariates, similarity=similarity)


def fitted(data, similarity, draws=150, thin=4, burn_in=600):
    schedule = {"draws": draws, "burn_in": burn_in, "thin": thin, "chains": 1}
    return model_of(data, similarity).fit(data, **schedule, seed=1, threads=1)


def one_regression(n, continuous, binary):
    rng = np.random.default_rng(n)
    x = np.column_stack([rng.normal(size=(n, continuous)), rng.integers(2, size=(n, binary))])
    columns = {f"x{at}": column for at, column in enumerate(x.T)}
    return pl.DataFrame({**columns, "y": 2 * x[:, 0] + rng.normal(size=n)})


@every_default
def test_three_regressions_are_found(similarity):
    if isinstance(similarity, pt.Gower):  # It is slow to split a cluster, so burn_in is chosen.
        fit = model_of(GROUPS, similarity).fit(GROUPS, seed=1, threads=1)
    else:
        fit = fitted(GROUPS, similarity)
    assert misclassified(fit.partition(), GROUPS["group"]) <= 0.1


def test_they_are_not_found_without_a_similarity():
    assert misclassified(fitted(GROUPS, pt.NoSimilarity()).partition(), GROUPS["group"]) > 0.1


@pytest.mark.parametrize("similarity", [DEFAULTS["exp"], DEFAULTS["double dipper"]])
def test_many_rows_do_not_split_the_groups(similarity):
    data = three_regressions(3000, seed=1)
    fit = fitted(data, similarity, draws=50, thin=2, burn_in=100)
    assert misclassified(fit.partition(), data["group"]) <= 0.1


@every_default
@pytest.mark.parametrize("shape", [(100, 2, 0), (150, 8, 0), (200, 2, 4), (150, 0, 8)], ids=str)
def test_one_regression_does_not_shatter(similarity, shape):
    if similarity is DEFAULTS["tlogt"] and not shape[1]:
        pytest.skip("this decay refuses identical rows")
    partition = fitted(
        one_regression(*shape), similarity, draws=80, thin=2, burn_in=160
    ).partition()
    assert np.sort(np.bincount(partition))[-4:].sum() >= 0.9 * len(partition)


@pytest.mark.parametrize("name", [name for name in DEFAULTS if name != "double dipper"])
def test_the_reported_strengths_give_the_same_fit(name):
    data, similarity = GROUPS[::4].drop("x4"), DEFAULTS[name]  # So few covariates are all kept.
    fit = fitted(data, similarity, draws=10, burn_in=10)
    problem = fit.posterior.problem
    terms = list(zip(problem.settings["similarity"], problem.encoding.terms, strict=True))
    given = replace(similarity, **similarity.strengths(terms, problem.powers))
    assert given != similarity
    assert_array_equal(fitted(data, given, draws=10, burn_in=10).labels, fit.labels)


@pytest.mark.parametrize("name", ["tlog1p", "double dipper", "Gower"])
def test_tuning_tries_the_default_itself(name):
    data = GROUPS[::5]
    model = model_of(data, DEFAULTS[name])
    short = {"draws": 50, "burn_in": 20, "thin": 1, "chains": 1, "seed": 1, "threads": 1}
    scores = pt.tune(model, data, **short).scores["elpd"]
    assert scores.n_unique() == 5
    assert np.isclose(scores, model.fit(data, **short).loo().elpd).any()


@pytest.mark.parametrize(
    ("short", "full"),
    [
        (pt.Compactness("tlog1p", 0.1), pt.Compactness("tlog1p", 0.1, binary_weight=1, power=1)),
        (pt.Gower(0.05), pt.Gower(0.05, average=False)),
    ],
)
def test_a_given_strength_leaves_nothing_to_calibrate(short, full):
    assert_array_equal(*(fitted(GROUPS, part, draws=5, burn_in=5).labels for part in (short, full)))


@every_default
def test_two_rows_and_empty_columns_have_a_prior(similarity):
    data = pl.DataFrame({"x1": [0.0, 1.0], "x2": [3.0, 3.0], "x3": ["a", "a"]})
    labels = pt.prior_partitions(model_of(data, similarity), data, draws=200, chains=1, seed=1)
    assert set(labels.max(axis=2).ravel()) == {0, 1}


@pytest.mark.parametrize("similarity", [pt.Variance(), pt.Gower()])
def test_the_reference_asks_for_a_strength(similarity):
    model = replace(
        model_of(GROUPS, similarity), likelihood=pt.Gaussian(pt.NormalInverseGamma(0, 1, 2, 1))
    )
    with pytest.raises(pt.ModelError, match="needs alpha"):
        Enumeration(model, GROUPS.head(4))


def test_compactness_keeps_the_covariate_that_divides_many():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 8))
    y = 3 * abs(x[:, 0]) + 0.3 * rng.normal(size=300)
    fit = fitted(pl.DataFrame(x, [f"x{at}" for at in range(8)]).with_columns(y=y), pt.Compactness())
    powers = dict(fit.relevance().select("covariate", "power").rows())
    assert powers["x0"] > 0
    assert sum(power > 0 for power in powers.values()) <= 3
    assert "0 for any other covariate" in " ".join(fit.summary().split())
