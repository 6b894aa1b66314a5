"""Default fits report the subgroups that are there, and no others."""

import numpy as np
import partita
import polars as pl
import pytest
from mixture.default_fits import covered, fit, has_trend, largest_share, line, ppmx
from partita import datasets
from sklearn.metrics import adjusted_rand_score

N = 200
SECOND_COVARIATES = {
    "correlated": lambda a, rng: 0.95 * a + 0.3 * rng.normal(size=N),
    "repeated": lambda a, rng: a,
    "count": lambda a, rng: rng.poisson(1, N),
    "lognormal": lambda a, rng: rng.lognormal(size=N),
    "two humps": lambda a, rng: 6 * rng.integers(0, 2, N) + rng.normal(size=N),
    "levels": lambda a, rng: rng.choice(list("pqrst"), N),
    "mostly zero": lambda a, rng: rng.exponential(size=N) * (rng.random(N) < 0.2),
}


def importances(fitted):
    return dict(fitted.relevance()["covariate", "importance"].iter_rows())


@pytest.mark.parametrize("shape", SECOND_COVARIATES)
def test_one_regression_is_one_cluster_whatever_the_shape_of_the_covariates(shape):
    rng = np.random.default_rng(1)
    a = rng.normal(size=N)
    fitted = ppmx({"a": a, "b": SECOND_COVARIATES[shape](a, rng), "y": 2 * a + rng.normal(size=N)})
    assert largest_share(fitted) == 1
    assert not has_trend(fitted)


def test_the_published_model_does_split_on_that_shape():
    rng = np.random.default_rng(1)
    a = rng.normal(size=N)
    data = {"a": a, "b": SECOND_COVARIATES["two humps"](a, rng), "y": 2 * a + rng.normal(size=N)}
    assert largest_share(ppmx(data, nested=False)) < 0.7


@pytest.mark.parametrize("likelihood", [partita.Gaussian(), partita.Probit(), partita.Ordinal()])
def test_noise_has_no_clusters_no_trend_and_no_important_covariate(likelihood):
    rng = np.random.default_rng(2)
    noise = rng.normal(size=N)
    y = {"Gaussian": noise, "Probit": noise > 0, "Ordinal": np.digitize(noise, [-0.5, 0.7])}
    data = line(N, rng).with_columns(y=y[type(likelihood).__name__])
    fitted = ppmx(data, likelihood=likelihood)
    assert largest_share(fitted) == 1
    assert not has_trend(fitted)
    assert max(importances(fitted).values()) < 0.05


def test_a_threshold_is_two_clusters_with_their_own_slopes():
    rng = np.random.default_rng(3)
    a, b, c = rng.multivariate_normal([0, 0, 0], 0.7 + 0.3 * np.eye(3), 300).T
    y = np.where(a > 0, 2 + b, -b) + 0.5 * rng.normal(size=300)
    fitted = ppmx({"a": a, "b": b, "c": c, "y": y})
    assert adjusted_rand_score(a > 0, fitted.partition()) >= 0.85
    assert not has_trend(fitted)
    np.testing.assert_allclose(fitted.clusters()[:2].sort("a_mean")["beta[b]"], [-1, 1], atol=0.25)


def test_the_three_regressions_keep_their_clusters():
    data = datasets.three_regressions(N, seed=4)
    fitted = ppmx(data.drop("group"))
    assert datasets.misclassified(fitted.partition(), data["group"]) <= 0.05
    assert not has_trend(fitted)


def test_power_goes_to_the_covariate_that_tells_the_clusters_apart():
    rng = np.random.default_rng(5)
    data = pl.DataFrame(rng.normal(size=(N, 5)), list("abcde"))
    y = np.where(data["c"] > 0, 5, 0) + data["a"].to_numpy() + 0.5 * rng.normal(size=N)
    powers = dict(ppmx(data.with_columns(y=y)).relevance()["covariate", "power"].iter_rows())
    assert powers.pop("c") >= 1
    assert sum(powers.values()) <= 0.5


@pytest.mark.parametrize("seed", range(3))
def test_a_binary_response_keeps_two_groups_with_opposite_slopes(seed):
    rng = np.random.default_rng(seed)
    group, (a, b) = rng.integers(0, 2, N), rng.uniform(-2, 2, (2, N))
    y = np.where(group, 0.5 - 1.5 * b, 1.5 * b - 0.5) + rng.normal(size=N) > 0
    fitted = ppmx({"a": a + 4 * group, "b": b, "y": y}, likelihood=partita.Probit())
    assert adjusted_rand_score(group, fitted.partition()) >= 0.7


def test_importance_is_the_share_of_variance_that_a_covariate_explains():
    rng = np.random.default_rng(6)
    found = importances(ppmx(line(400, rng).with_columns(junk=rng.poisson(0.5, 400))))
    assert list(found) == ["a", "b", "junk"]
    np.testing.assert_allclose([found["a"], found["b"]], [4 / 6, 1 / 6], rtol=0.3)
    assert 0 <= found["junk"] < 0.01


def test_rounding_is_not_structure():
    y = np.random.default_rng(7).normal(50, 1, 400).round()
    fitted = fit(partita.DPM(response="y"), {"y": y})
    assert largest_share(fitted) >= 0.95
    assert "rounded to steps of 1" in " ".join(fitted.summary().split())


@pytest.mark.parametrize(
    "model",
    [partita.PPMx(response="y", covariates=["x"]), partita.DPM(response="y", predictors=["x"])],
)
def test_a_score_keeps_its_slope(model):
    rng = np.random.default_rng(8)
    x = rng.normal(size=300)
    y = (3 + 0.6 * x + 0.8 * rng.normal(size=300)).round().clip(1, 5)
    fitted = fit(model, {"x": x, "y": y})
    slope = fitted.contrast({"x": [1.0]}, {"x": [-1.0]})["mean"].item() / 2
    assert slope == pytest.approx(np.polyfit(x, y, 1)[0], abs=0.1)
    assert largest_share(fitted) >= 0.95


def test_a_pile_of_zeros_does_not_erase_an_effect():
    rng = np.random.default_rng(9)
    x, arm, noise = rng.normal(size=400), rng.integers(0, 2, 400), rng.normal(size=400)
    treated, control = (1000 * np.maximum(0.2 + x / 2 + at + noise, 0) for at in (0.8, 0))
    data = pl.DataFrame({"x": x, "arm": arm, "y": np.where(arm, treated, control)})
    fitted = ppmx(data, shared=["arm"])
    effect = fitted.contrast(data.with_columns(arm=1), data.with_columns(arm=0), 0.99, average=True)
    assert covered(effect, np.mean(treated - control))
    assert effect["lower"].item() > 200
    assert fitted.predict(data)["lower"].min() == 0


@pytest.mark.parametrize("every", [N, 7])
def test_a_missing_value_code_is_refused_by_name(every):
    is_coded = pl.int_range(N) % every == 3
    data = line(N, np.random.default_rng(10))
    with pytest.raises(partita.DataError, match="-999"):
        ppmx(data.with_columns(y=pl.when(is_coded).then(-999.0).otherwise("y")))


def test_many_separate_groups_are_neither_a_trend_nor_merged():
    data = datasets.separated_groups(2000, 20, 2, seed=3)
    fitted = ppmx(data.drop("group"), {"draws": 50, "burn_in": 1500, "thin": 8, "chains": 2})
    assert not has_trend(fitted)
    assert datasets.misclassified(fitted.partition(), data["group"]) <= 0.01
