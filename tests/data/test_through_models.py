"""What the reader accepts reaches every model's results intact."""

import numpy as np
import partita as pt
import polars as pl
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")

SHORT = {"draws": 50, "burn_in": 50, "chains": 1, "seed": 1, "threads": 1}
RNG = np.random.default_rng(0)
X = RNG.normal(size=60)
LINE = pl.DataFrame({"x": X, "site": ["north", "south"] * 30, "y": 2 * X + RNG.normal(0, 0.3, 60)})


def test_subjects_that_are_equal_as_numbers_stay_apart(tmp_path):
    ids = ["1.1", "1.10", "007", "7"]
    LINE.with_columns(id=pl.Series(ids * 15), y=pl.col("y").exp()).write_csv(tmp_path / "t.csv")
    for model in (
        pt.GapTimes(subject="id", gap="y"),
        pt.PPMx(response="y", covariates=[], predictors=["x"], subject="id"),
    ):
        assert model.fit(tmp_path / "t.csv", **SHORT).subjects()["id"].to_list() == ids


def test_gaps_between_packed_dates_are_in_days():
    days = [20230101 + 100 * month + i for i in range(10) for month in range(0, 12, 1 + i % 2)]
    data = {"id": [day % 100 for day in days], "day": days, "end": [20231231] * len(days)}
    fit = pt.GapTimes(subject="id", time="day", end="end").fit(data, **SHORT)
    assert 25 < fit.next_gap(waited=0)["median"].max() < 70


def test_a_curve_over_months():
    months = [f"{2001 + i // 12}-{i % 12 + 1:02}" for i in range(60)]
    fit = pt.RestrictedDPM("y", "x").fit({"x": months, "y": X + 9 * (np.arange(60) >= 40)}, seed=1)
    assert fit.predict({"x": ["2001-02", "2005-06"]})["mean"].to_list() == pytest.approx(
        [0, 9], abs=1
    )


def test_a_declared_level_is_predicted_as_a_new_one():
    data = LINE.with_columns(pl.col("site").cast(pl.Enum(["north", "south", "rare"])))
    fit = pt.PPMx(response="y", covariates=["x", "site"]).fit(data, **SHORT)
    assert fit.predict({"x": [1.0], "site": ["rare"]})["mean"][0] == pytest.approx(2, abs=0.3)


def test_an_intercept_only_model_predicts_every_row(tmp_path):
    fit = pt.DPM(response="y", predictors=[]).fit(LINE, **SHORT)
    new = pl.DataFrame({"other": range(50)})
    new.write_csv(tmp_path / "new.csv")
    assert fit.predict(new).height == fit.predict(tmp_path / "new.csv").height == 50


@pytest.mark.parametrize("name", ["*", "^x$"])
@pytest.mark.parametrize("role", ["x", "site", "y", "id"])
def test_a_name_that_polars_takes_for_a_pattern_changes_nothing(role, name):
    def results(names):
        x, site, y, subject = names
        data = pl.DataFrame(
            [c.alias(n) for c, n in zip([*LINE, pl.Series(np.arange(60) % 20)], names, strict=True)]
        )
        models = [
            pt.PPMx(response=y, covariates=[x, site]),
            pt.PPMx(response=y, covariates=[site], predictors=[x], subject=subject),
            pt.PPMx(response=site, covariates=[x], likelihood=pt.Probit()),
            pt.RestrictedDPM(response=y, x=x),
        ]
        for model in models:
            fit = model.fit(data, **SHORT)
            assert str(fit.summary())
            yield fit.predict(data)["mean"].to_list(), fit.subjects().rows(), fit.clusters().rows()

    plain = ["x", "site", "y", "id"]
    assert list(results([name if each == role else each for each in plain])) == list(results(plain))


@pytest.mark.parametrize(
    "model",
    [
        pt.RestrictedDPM(response="y", x="x"),
        pt.RestrictedDPM(response="x", x="y"),
        pt.GapTimes(subject="site", gap="y"),
        pt.PPMx(response="y", covariates=["x"], likelihood=pt.Ordinal()),
    ],
    ids=["curve", "curve's x", "gaps", "ordinal"],
)
def test_every_model_refuses_a_code(model):
    data = LINE.with_columns(y=pl.Series([1, 2, 3, 4, 5, 9999] * 10))
    with pytest.raises(pt.DataError, match="'y' has 9999"):
        model.fit(data, **SHORT)


def test_a_missing_value_under_tlogt_is_named():
    data = LINE.with_columns(LINE["x"].clone().scatter(3, None))
    model = pt.PPMx(
        response="y", covariates=["site", "x"], similarity=pt.Compactness(decay="tlogt")
    )
    with pytest.raises((pt.DataError, pt.ModelError), match="'x'"):
        model.fit(data, **SHORT)


@pytest.mark.parametrize(
    "model", [pt.PPMx(response="y", covariates=["x"]), pt.RestrictedDPM(response="y", x="x")]
)
def test_a_number_stays_one_where_new_rows_look_like_dates(model):
    data = LINE.with_columns(x=(20240115 + 10 * pl.col("x")).cast(int) * 2 - 20240115)
    assert (data["x"] % 100 > 31).any()
    fit, packed = model.fit(data, **SHORT), [20240101 + day for day in range(28)]
    alone, among = (fit.predict({"x": x})["mean"][:28] for x in (packed, [*packed, 20240140]))
    np.testing.assert_allclose(alone, among)
