"""PPMx with a shared trend."""

import pickle
from functools import cache

import numpy as np
import partita
import polars as pl
import pytest
from mixture.default_fits import covered, has_trend, is_near_ninety, largest_share, line, ppmx, rmse
from results.fits import Case, assert_same_fit, unsettled
from scipy.special import ndtr
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor


def bent(n, seed, noise=0.3):
    """The table, and its true mean."""
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-2, 2, (2, n))
    mean = np.sin(2 * a) + a * b / 2
    return pl.DataFrame({"a": a, "b": b, "y": mean + noise * rng.normal(size=n)}), mean


def log_scores(fitted, table):
    return np.log(np.diag(fitted.density(table, table["y"])))


@pytest.fixture(scope="module")
def smooth():
    return ppmx(bent(300, 1)[0])


def test_a_smooth_surface_is_one_cluster(smooth):
    assert has_trend(smooth)
    assert largest_share(smooth) >= 0.95


def test_it_predicts_better_than_clusters_alone_with_intervals_that_hold(smooth):
    (new, mean), plain = bent(400, 2), ppmx(bent(300, 1)[0], trend=False)
    table = smooth.predict(new)
    assert not has_trend(plain)
    assert rmse(table["mean"], mean) < 0.7 * rmse(plain.predict(new)["mean"], mean)
    assert is_near_ninety(covered(table, new["y"]), 170)
    assert is_near_ninety(covered(table, mean, "mean_"), 30)  # Nearby rows err together.


def test_it_beats_boosted_trees_on_friedmans_function():
    x, y = make_friedman1(700, 7, noise=1, random_state=3)
    data = pl.DataFrame(x).with_columns(y=y)
    fitted, trees = ppmx(data[:300]), GradientBoostingRegressor(random_state=0)
    theirs = rmse(trees.fit(x[:300], y[:300]).predict(x[300:]), y[300:])
    assert rmse(fitted.predict(data[300:])["mean"], y[300:]) < 0.85 * theirs
    assert set(fitted.relevance()["covariate"][-2:]) == {"column_5", "column_6"}


def test_loo_is_the_score_on_new_rows(smooth):
    scores = log_scores(smooth, bent(200, 4)[0])
    error = scores.std() * np.sqrt(1 / 300 + 1 / 200)
    assert smooth.loo().elpd / 300 == pytest.approx(scores.mean(), abs=3 * error)


def test_a_trend_through_noise_does_not_flatter_loo():
    rng, gains = np.random.default_rng(5), []
    for _ in range(5):
        data = pl.DataFrame(rng.normal(size=(100, 7)), [*"abcdef", "y"])
        gains.append(ppmx(data, trend=True).loo().elpd - ppmx(data, covariates=[]).loo().elpd)
    assert np.mean(gains) < 1


def test_a_trend_is_absent_from_published_models_and_needs_covariates():
    data = bent(150, 6)[0]
    assert not has_trend(ppmx(data, similarity=partita.Auxiliary()))
    assert not has_trend(ppmx(data, nested=False))
    with pytest.raises(partita.ModelError, match="needs covariates"):
        ppmx(data, covariates=["a"], shared=["a"], trend=True)


def test_a_forced_trend_does_a_line_little_harm():
    data = line(500, np.random.default_rng(7))
    predicted = ppmx(data[:200], trend=True).predict(data[200:])["mean"]
    assert rmse(predicted, (1 + 2 * data["a"] - data["b"])[200:]) < 0.3


def test_a_confounded_shared_coefficient_keeps_its_meaning_beside_a_trend():
    data, mean = bent(300, 8)
    dose = mean + np.random.default_rng(9).normal(size=300)
    data = data.with_columns(dose=dose, y=data["y"] + 0.5 * dose)
    fitted = ppmx(data, shared=["dose"])
    moved = fitted.contrast(data.with_columns(pl.col("dose") + 1), data, average=True)
    assert has_trend(fitted)
    error = 0.3 / np.sqrt(300)
    for table in (fitted.coefficients(), moved):
        assert table["mean"].item() == pytest.approx(0.5, abs=3 * error)
        assert (table["upper"] - table["lower"]).item() == pytest.approx(3.29 * error, rel=0.35)


def _cases():
    """Each kind of fit with a trend, and what its predictions should follow."""
    (data, mean), rng = bent(120, 10), np.random.default_rng(11)
    y, arm, who = data["y"].to_numpy(), rng.integers(0, 2, 120), np.arange(120) // 4
    site, is_seen = rng.integers(0, 3, 120), pl.Series(rng.random(120) > 0.1)
    own, by_subject = rng.normal(0, 0.5, 30)[who], data[4 * who].drop("y")

    def case(truth, columns, **parts):
        model = partita.PPMx(**{"response": "y", "covariates": ["a", "b"], "trend": True} | parts)
        return Case(model, data.with_columns(**columns)), truth

    return {
        "gaussian": case(mean, {}),
        "probit": case(ndtr(mean / 0.3), {"y": y > 0}, likelihood=partita.Probit()),
        "ordinal": case(mean, {"y": np.digitize(y, [-0.7, 0, 0.7])}, likelihood=partita.Ordinal()),
        "skew normal": case(mean, {}, likelihood=partita.SkewNormal()),
        "rounded": case(mean, {"y": y.round()}),
        "censored": case(
            np.exp(mean / 2), {"y": np.exp(y.clip(max=1) / 2), "alive": y > 1}, censored="alive"
        ),
        "shared": case(mean + arm, {"arm": arm, "y": y + arm}, shared=["arm"]),
        "own slope": case(mean + arm, {"arm": arm, "y": y + arm}, predictors=["arm"]),
        "subject": case(
            mean[4 * who] + own,
            {"id": who, "y": mean[4 * who] + own + y - mean, **by_subject.to_dict()},
            subject="id",
        ),
        "missing": case(mean, {"a": pl.when(is_seen).then("a")}),
        "missing shared": case(
            mean + arm, {"arm": pl.when(is_seen).then(pl.Series(arm)), "y": y + arm}, shared=["arm"]
        ),
        "categorical": case(
            mean + site,
            {"site": np.array(list("pqr"))[site], "y": y + site},
            covariates=["a", "b", "site"],
        ),
    }


CASES = _cases()
every_case = pytest.mark.parametrize("name", CASES)


@cache
def fitted(name):
    return CASES[name][0].fit()


@every_case
def test_every_kind_of_fit_follows_the_surface(name):
    (case, truth), whole = CASES[name], fitted(name)
    table = whole.predict(case.data)
    assert np.corrcoef(table["mean"], truth)[0, 1] > 0.85
    assert (table["mean_lower"] < table["mean_upper"]).all()
    assert np.isfinite(whole.loo().elpd)
    assert has_trend(whole)
    assert whole.assign(case.new).drop("cluster").sum_horizontal().to_numpy() == pytest.approx(1)
    assert np.abs(whole.contrast(case.new, case.new).to_numpy()).max() < 1e-3


@every_case
def test_it_saves_pickles_and_extends_exactly(name, tmp_path):
    case, whole = CASES[name][0], fitted(name)
    case.fit(draws=60).save(tmp_path / "fit")
    with unsettled():
        extended = partita.load(tmp_path / "fit").extend(40, threads=1)
    for other in (extended, pickle.loads(pickle.dumps(whole))):
        assert_same_fit(other, whole, case.new)
        assert other.loo().elpd == whole.loo().elpd
        assert other.summary() == whole.summary()
