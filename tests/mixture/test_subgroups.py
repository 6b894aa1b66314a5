"""Default fits report the subgroups that are there, and no others."""

import numpy as np
import partita
import polars as pl
import pytest
from mixture.default_fits import covered, fit, has_trend, largest_share, line, ppmx
from partita import datasets
from partita.mixture import pilot
from partita.mixture.fan import Fan
from partita.mixture.tables import Tables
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


def test_a_binary_response_mostly_keeps_two_groups_with_opposite_slopes():
    found = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        group, (a, b) = rng.integers(0, 2, N), rng.uniform(-2, 2, (2, N))
        y = np.where(group, 0.5 - 1.5 * b, 1.5 * b - 0.5) + rng.normal(size=N) > 0
        fitted = ppmx({"a": a + 4 * group, "b": b, "y": y}, likelihood=partita.Probit())
        found += adjusted_rand_score(group, fitted.partition()) >= 0.7
    assert found >= 7  # Two standard errors under nine in ten.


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


@pytest.mark.parametrize("seed", range(3))
def test_noise_that_fans_out_is_one_cluster_with_intervals_that_follow_it(seed, tmp_path):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-2, 2, (2, 4400))
    data = pl.DataFrame({"a": a, "b": b, "y": a + np.exp(0.6 * b) * rng.normal(size=4400)})
    fitted, new = ppmx(data[:400]), data[400:]
    assert np.mean(fitted.partition() == 0) >= 0.95
    assert "The noise varies with b." in " ".join(str(fitted.summary()).split())
    table = fitted.predict(new)
    is_inside = (table["lower"] < new["y"]) & (new["y"] < table["upper"])
    # Three standard errors of a coverage whose width is learnt from a third of the rows.
    for side in (new["b"] < -0.7, new["b"] > 0.7):
        assert is_inside.filter(side).mean() == pytest.approx(0.9, abs=0.065)
    truth = -0.5 * np.log(2 * np.pi * np.e) - 0.6 * b[:400].mean()
    scores = fitted.posterior.left_out(0, 400)
    assert np.mean(scores) == pytest.approx(truth, abs=0.12)
    fitted.save(tmp_path / "fit")
    assert partita.load(tmp_path / "fit").predict(new[:5]).equals(table[:5])


def test_equal_noise_is_seldom_taken_for_a_fan():
    rng, found = np.random.default_rng(0), 0
    for at in range(200):
        x = np.column_stack([np.ones(N), rng.exponential(size=(N, 3))])
        noise = rng.standard_t(4, N) if at % 2 else rng.normal(size=N)
        found += Fan.learn(Tables({"rows": np.c_[x, x.sum(axis=1) + noise]}, N)) is not None
    assert found <= 6


def test_a_threshold_gets_a_boundary_sharp_enough_for_the_bands_beside_it():
    hits = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        a, b = rng.uniform(-4, 4, N), rng.normal(size=N)
        fitted = ppmx({"a": a, "b": b, "y": np.where(a > 0, 3 + b, -b) + 0.7 * rng.normal(size=N)})
        table = fitted.predict({"a": [-0.5, 0.5], "b": [0.0, 0.0]})
        hits += list(
            (table["mean_lower"].to_numpy() < [0, 3]) & (table["mean_upper"].to_numpy() > [0, 3])
        )
    assert np.mean(hits) >= 0.65  # Three standard errors under 0.9. A blurred boundary gives 0.3.


def test_a_binary_response_that_bends_is_seldom_split():
    split = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        a, b = rng.uniform(-2, 2, (2, N))
        y = 1.5 * np.sin(2 * a) + 0.5 * b + rng.normal(size=N) > 0
        split += ppmx({"a": a, "b": b, "y": y}, likelihood=partita.Probit()).partition().any()
    assert split <= 2


def test_a_binary_response_that_no_covariate_splits_is_one_regression():
    rng = np.random.default_rng(0)
    a = rng.normal(size=N)
    fitted = ppmx({"a": a, "y": a + rng.normal(size=N) > 0}, likelihood=partita.Probit())
    assert not fitted.labels.any()
    assert "cannot show a hidden one" in " ".join(str(fitted.summary()).split())


@pytest.mark.parametrize("bends", [False, True])
def test_a_sample_of_a_large_table_decides_on_its_trend(bends, monkeypatch):
    monkeypatch.setattr(pilot, "_SAMPLED_ROWS", 250)
    rng = np.random.default_rng(1)
    a, b = rng.uniform(-2, 2, (2, 700))
    y = (np.sin(2 * a) + a * b if bends else a - b) + 0.3 * rng.normal(size=700)
    fitted = ppmx({"a": a, "b": b, "y": y})
    assert has_trend(fitted) == bends
    assert np.std(fitted.predict({"a": a, "b": b})["mean"].to_numpy() - y) < 0.33


def test_a_few_outliers_on_both_sides_are_not_named_as_a_subgroup():
    rng = np.random.default_rng(2)
    a, noise = rng.normal(size=(2, N))
    noise[:8] = np.linspace(6, 13, 8) * np.resize([1, -1], 8)
    fitted = ppmx({"a": a, "y": a + noise})
    assert (fitted.partition()[:8] > 0).all()
    assert "No subgroups were found" in str(fitted.summary())
