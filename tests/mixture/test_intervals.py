"""The default model's 90% intervals hold. benches/calibration.py measures them more closely."""

import numpy as np
import partita
import polars as pl
import pytest
from mixture.default_fits import covered, fit, is_near_ninety, line, ppmx, rmse

BRIEF = {"draws": 200, "burn_in": 100, "thin": 1, "chains": 1}


def test_the_band_allows_for_uncertain_weights():
    rng = np.random.default_rng(1)
    x = rng.normal(size=150)
    y = x + 4 * (np.arange(150) % 2) + 0.5 * rng.normal(size=150)
    band = ppmx({"x": x, "y": y}).predict({"x": [0.0]})
    # With the weights taken as known, it would be a quarter as wide.
    error = np.sqrt((2**2 + 0.5**2) / 150)
    assert (band["mean_upper"] - band["mean_lower"]).item() == pytest.approx(3.29 * error, rel=0.3)
    assert covered(band, 2, "mean_")


def visits(rng, subjects=24, days=8):
    """Each subject has its own intercept and slope, and half have a placebo."""
    who, day = np.divmod(np.arange(subjects * days), days)
    intercept, slope = rng.normal([[0], [1]], [[2], [0.5]], (2, subjects))
    y = intercept[who] + slope[who] * day + rng.normal(size=len(who))
    return pl.DataFrame({"id": who, "day": day, "placebo": who % 2, "y": y})


REPEATED = partita.PPMx(
    response="y", covariates=[], predictors=["day"], shared=["placebo"], subject="id"
)


def test_a_placebo_given_to_whole_subjects_has_no_effect():
    rng = np.random.default_rng(2)
    hits = [covered(fit(REPEATED, visits(rng), BRIEF).coefficients(), 0) for _ in range(40)]
    assert is_near_ninety(np.mean(hits), 40)


def test_a_known_subject_is_predicted_from_its_history():
    data = visits(np.random.default_rng(3), subjects=100)
    fitted, last = fit(REPEATED, data.filter(pl.col("day") < 7)), data.filter(day=7)
    known, strangers = fitted.predict(last), fitted.predict(last.with_columns(pl.col("id") + 100))
    assert rmse(known["mean"], last["y"]) < 1.5  # A line for each subject alone gives 1.31.
    assert rmse(strangers["mean"], last["y"]) > 3
    assert is_near_ninety(covered(known, last["y"]), 100)
    assert is_near_ninety(covered(strangers, last["y"]), 100)
    assert strangers.equals(fitted.predict(last.drop("id")))


@pytest.mark.parametrize("share_missing", [0, 0.15])
def test_a_missing_predictor_widens_the_interval(share_missing):
    rng = np.random.default_rng(4)
    data = line(700, rng).with_columns(g=rng.choice(["u", "v"], 700))
    data = data.with_columns(pl.col("y") + 6 * (pl.col("g") == "u"))
    is_seen = pl.Series(rng.random(400) >= share_missing)
    fitted, test = ppmx(data[:400].with_columns(a=pl.when(is_seen).then("a"))), data[400:]
    for name in ("a", "g"):
        holed = test.with_columns(pl.lit(None, test[name].dtype).alias(name))
        assert is_near_ninety(covered(fitted.predict(holed), test["y"]), 150), name
    assert fitted.clusters()["noise"][0] == pytest.approx(1, abs=0.12)


def test_a_contrast_on_a_line_is_that_of_least_squares():
    data = line(200, np.random.default_rng(5))
    design = np.column_stack([np.ones(200), data["a", "b"]])
    coefficients, (squares,), *_ = np.linalg.lstsq(design, data["y"])
    error = np.sqrt(squares / 197 * np.linalg.inv(design.T @ design)[1, 1])
    fitted, moved = ppmx(data), data.with_columns(pl.col("a") + 1)
    found = fitted.contrast(moved, data, average=True).row(0)
    wanted = coefficients[1] + np.array([0, -1.645, 1.645]) * error
    np.testing.assert_allclose(found, wanted, atol=0.5 * error)
    each = fitted.predict(moved)["mean"] - fitted.predict(data)["mean"]
    np.testing.assert_allclose(fitted.contrast(moved, data)["mean"], each, atol=1e-6)


def test_a_contrast_tells_who_benefits():
    rng = np.random.default_rng(6)
    age, risk, noise = rng.normal(size=(3, 300))
    arm, effect = rng.integers(0, 2, 300), 1 + 2 * (age > 0)
    data = pl.DataFrame({"age": age, "risk": risk, "arm": arm, "y": risk + effect * arm + noise})
    fitted, arms = ppmx(data), [data.with_columns(arm=at) for at in (1, 0)]
    assert covered(fitted.contrast(*arms, level=0.99, average=True), effect.mean())
    assert rmse(fitted.contrast(*arms)["mean"], effect) < 0.7  # One effect for all gives 1.
    with pytest.raises(partita.DataError, match="same rows"):
        fitted.contrast(data, data[:5])


@pytest.mark.parametrize(
    "model", [partita.DPM(response="y"), partita.PPMx(response="y", covariates=[])]
)
def test_an_intercept_alone_predicts_any_rows(model):
    y = np.random.default_rng(7).normal(10, 2, 200)
    table = fit(model, {"y": y}).predict({"anything": [1, 2, 3]})
    wanted = y.mean() + np.array([0, -1.645, 1.645]) * y.std()
    np.testing.assert_allclose(table["mean", "lower", "upper"], [wanted] * 3, atol=0.25)


def test_a_density_of_terabytes_is_refused():
    rng = np.random.default_rng(8)
    fitted = ppmx(line(50, rng))
    with pytest.raises(partita.ModelError, match="of memory"):
        fitted.density(line(10**6, rng), np.linspace(-5, 5, 10**6))
