"""Bad data and bad specifications get errors that name the column, row or argument."""

import numpy as np
import partita as pt
import polars as pl
import pytest

DATA = pt.datasets.three_regressions(30).with_columns(id=pl.int_range(30) // 2)


def fit(data=DATA, options=None, **arguments):
    model = pt.PPMx(**{"response": "y", "covariates": ["x1", "x3"]} | arguments)
    return model.fit(data, **{"draws": 5, "burn_in": 0, "chains": 1} | (options or {}))


def with_cell(column, value, dtype=pl.Float64):
    return DATA.with_columns(DATA[column].cast(dtype).clone().scatter(7, value))


@pytest.mark.parametrize(
    ("data", "arguments", "message"),
    [
        (DATA.head(0), {}, "has 0"),
        (DATA.head(1), {}, "has 1"),
        (DATA, {"covariates": ["x11"]}, "no column 'x11'; did you mean 'x1'"),
        (with_cell("x1", np.inf), {}, "'x1' is infinite in row 7"),
        (with_cell("y", -np.inf), {}, "'y' is infinite in row 7"),
        (with_cell("y", None), {}, "'y' is missing in row 7"),
        (with_cell("y", np.nan), {}, "'y' is missing in row 7"),
        (with_cell("x1", "n.d.", pl.String), {}, r"'x1' holds numbers, .* row 7 \('n.d.'\)"),
        (with_cell("id", None), {"subject": "id"}, "'id' is missing in row 7"),
        (DATA.with_columns(y=1.5), {}, "'y' is constant"),
        (DATA.with_columns(y=pl.col("y") > 0), {}, "Probit"),
        (DATA.with_columns(x1=None), {}, "'x1' has only missing"),
        (DATA.with_columns(x1=pl.format("S-{}", pl.int_range(30))), {}, "'x1' .* identifier"),
        (DATA, {"likelihood": pt.Probit()}, "two values"),
        (DATA, {"censored": "group"}, "'group' must be true or 1"),
        (DATA[[0, 1, 2, 1]], {"similarity": pt.Compactness("tlogt")}, "rows 1 and 3 .*tlog1p"),
    ],
)
def test_bad_data(data, arguments, message):
    with pytest.raises(pt.DataError, match=message):
        fit(data, **arguments)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: pt.NGG(kappa=0), "kappa"),
        (lambda: pt.NGG(sigma=1), "sigma"),
        (lambda: pt.DP(alpha=np.nan), "alpha"),
        (lambda: pt.PitmanYor(-0.5, 0.2), "alpha"),
        (lambda: pt.Compactness(decay="expo"), "did you mean 'exp'"),
        (lambda: pt.Compactness(lam=-1), "lam"),
        (lambda: pt.Auxiliary(power=-1), "power"),
        (lambda: pt.Normal(cov=[[1, 2], [2, 1]]), "positive definite"),
        (lambda: pt.Probit(pt.NormalInverseGamma()), "prior must be Normal"),
        (lambda: pt.GapTimes(subject="id", gap="y", time="t"), "either gap"),
        (lambda: fit(cohesion="DP"), "cohesion"),
        (lambda: fit(covariates=["x1", "x1"]), "twice"),
        (lambda: fit(covariates=["y"]), "is the response"),
        (lambda: fit(predictors=["x1"], shared=["x1"]), "both predictors and shared"),
        (lambda: fit(similarity=pt.Auxiliary(power={"x9": 1})), "x9"),
        (lambda: fit(likelihood=pt.Gaussian(pt.NormalInverseGamma([0, 0]))), "intercept, x1, x3"),
        (lambda: fit(options={"draws": 0}), "draws"),
        (lambda: fit(options={"chains": 1.5}), "chains"),
        (lambda: fit(options={"seed": -1}), "seed"),
        (lambda: fit(options={"draws": 10**13}), "draws"),
    ],
)
def test_bad_specifications(attempt, message):
    with pytest.raises(pt.ModelError, match=message):
        attempt()


def test_gap_errors_name_the_subject():
    model = pt.GapTimes(subject="id", gap="gap")
    with pytest.raises(pt.DataError, match="subject 'bo' has a gap of 0"):
        model.fit({"id": ["al", "bo", "bo"], "gap": [3, 4, 0]})
