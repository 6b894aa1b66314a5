"""Long-tailed predictors of a response on the log scale."""

import numpy as np
import partita as pt
import polars as pl
import pytest
from mixture.default_fits import covered, fit, is_near_ninety, largest_share
from polars.testing import assert_frame_equal

TIMES = pt.PPMx(response="y", event="seen", covariates=["dose", "age"])
COUNTS = pt.PPMx(response="y", covariates=["dose", "age"], likelihood=pt.Counts())


def times(log_median, seed, n=300):
    rng = np.random.default_rng(seed)
    dose, age, noise = rng.lognormal(0, 0.8, n), *rng.normal(size=(2, n))
    full, followed = np.exp(log_median(dose) + 0.3 * age + 0.6 * noise), rng.lognormal(1, 1, n)
    columns = {"y": np.minimum(full, followed), "seen": full < followed, "full": full}
    return pl.DataFrame(columns | {"dose": dose, "age": age})


@pytest.fixture(scope="module")
def power_law():
    data = times(lambda dose: -0.8 * np.log(dose), 0)
    return fit(TIMES, data.with_columns(data["dose"].scatter(list(range(0, 300, 20)), None)))


def test_a_power_law_is_one_cluster_with_its_exponent(power_law):
    assert largest_share(power_law) == 1
    slope = power_law.clusters(level=0.99).row(0, named=True)
    assert slope["beta[log(dose)]_lower"] < -0.8 < slope["beta[log(dose)]_upper"]
    assert "log(dose)" in power_law.summary()


def test_intervals_cover_with_the_predictor_known_or_missing(power_law):
    new = times(lambda dose: -0.8 * np.log(dose), 1, 400)
    for rows in (new, new.with_columns(dose=pl.lit(None, pl.Float64))):
        assert is_near_ninety(covered(power_law.predict(rows), new["full"]), 200)


def test_values_below_the_data_predict_alike_after_saving(power_law, tmp_path):
    power_law.save(tmp_path / "fit")
    new = {"dose": [-5.0, 0.0, 1.0], "age": [0.0] * 3}
    predicted = pt.load(tmp_path / "fit").predict(new)
    assert_frame_equal(predicted, power_law.predict(new))
    assert np.inf > predicted["mean"][0] == predicted["mean"][1] > predicted["mean"][2]


@pytest.mark.parametrize("log_median", [lambda dose: 1 - 0.5 * dose, lambda dose: 0 * dose])
def test_a_line_stays_a_line(log_median):
    assert "beta[dose]" in fit(TIMES, times(log_median, 2)).clusters()


def test_without_a_trend_the_predictors_stay_as_they_are():
    model = pt.PPMx(response="y", event="seen", covariates=["dose", "age"], trend=False)
    assert "beta[dose]" in fit(model, times(lambda dose: -0.8 * np.log(dose), 0)).clusters()


def test_zeros_are_shifted():
    rng = np.random.default_rng(3)
    dose = rng.negative_binomial(1, 0.15, 300)
    data = {"y": rng.poisson((1 + dose) ** 0.5), "dose": dose, "age": rng.normal(size=300)}
    assert fit(COUNTS, data).clusters()["beta[log(dose + 1)]"][0] == pytest.approx(0.5, abs=0.15)
