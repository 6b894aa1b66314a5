"""Each plot draws, on the axes given, what the fit's tables say."""

import datetime

import matplotlib.pyplot as plt
import numpy as np
import partita
import polars as pl
import pytest
from matplotlib.text import Text
from partita import ModelError
from results.fits import CASES, Case, every_case, fitted

plt.switch_backend("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@every_case
def test_the_plots_of_every_model_show_its_tables(name):
    fit = fitted(name)
    bars, shares, points, trace = plt.subplots(2, 2)[1].flat
    assert fit.plot.n_clusters(bars) is bars
    assert sum(bar.get_height() for bar in bars.patches) == pytest.approx(1, abs=1e-3)
    assert fit.plot.coclustering(shares) is shares
    assert shares.images[0].get_array().sum() == pytest.approx(fit.coclustering().sum())
    assert fit.plot.clusters(ax=points) is points
    assert sum(len(dots.get_offsets()) for dots in points.collections) == len(fit.partition())
    assert fit.plot.trace("k", trace) is trace
    np.testing.assert_array_equal([line.get_ydata() for line in trace.lines], fit.traces()["k"])
    assert [ax.get_ylabel() for ax in fit.plot.traces()[:2]] == ["k", "log_likelihood"]
    assert np.isfinite(fit.plot.curve().lines[0].get_ydata()).all()


def test_the_curve_shows_the_predictions_and_the_boundaries():
    fit = fitted("curve_exact")
    mean, *boundaries = fit.plot.curve().lines
    np.testing.assert_allclose(mean.get_ydata(), fit.predict({"x": mean.get_xdata()})["mean"])
    assert len(boundaries) == len(fit.runs()) - 1 > 0


@pytest.mark.parametrize("name", ["ppmx", "curve_exact"])
def test_the_default_grid_holds_nearly_all_of_each_density(name):
    lines = fitted(name).plot.density(CASES[name].new).lines
    masses = [line.get_ydata().sum() * np.diff(line.get_xdata()).mean() for line in lines]
    assert masses == pytest.approx([1, 1, 1], abs=0.02)


@pytest.mark.parametrize("name", ["gap_times", "gap_dates"])
def test_survival_curves_fall_from_one(name):
    fit, case = fitted(name), CASES[name]
    for options in ({}, {"new": case.new}, {"subjects": case.data["id"][0]}):
        curve = fit.plot.survival(**options).lines[0].get_ydata()
        assert curve[0] == pytest.approx(1)
        assert (np.diff(curve) < 1e-12).all()
        assert curve[-1] < curve[0]


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("us", "UTC"), pl.Duration("us")])
def test_a_curve_over_time(dtype):
    case = CASES["curve_exact"]
    elapsed = pl.duration(days=(pl.col("x") * 10).round().cast(int))
    start = datetime.date(2020, 1, 1)
    x = elapsed if dtype == pl.Duration else (start + elapsed).cast(dtype)
    ax = Case(case.model, case.data.with_columns(x=x)).fit().plot.curve()
    ax.figure.canvas.draw()
    assert 80 < np.ptp(ax.get_xlim()) < 130


def test_names_stay_text():
    y, x, level = r"$\cost <$", "$x^$", r"$\north$"
    data = (
        CASES["ppmx"]
        .data.rename({"y": y, "x1": x})
        .with_columns(pl.col("site").replace("north", level))
    )
    fit = Case(partita.PPMx(response=y, covariates=[x, "site"]), data).fit()
    shown = set()
    for ax in (fit.plot.clusters(x, "site"), fit.plot.curve(), fit.plot.density(data.head(2))):
        ax.figure.canvas.draw()  # As mathematics, none of these names would parse.
        shown |= {text.get_text() for text in ax.findobj(Text)}
    assert {y, x, level} <= shown


def test_a_plot_that_does_not_apply_says_why():
    with pytest.raises(ModelError, match="RestrictedDPM has no survival plot"):
        fitted("curve_exact").plot.survival()
    with pytest.raises(ModelError, match="no survival curve"):
        fitted("probit").plot.survival()
    with pytest.raises(ModelError, match="no density"):
        fitted("probit").plot.density(CASES["probit"].new)
    with pytest.raises(ModelError, match="did you mean 'site'"):
        fitted("ppmx").plot.clusters("Site")


def test_default_axes_are_the_important_columns_that_have_many_values():
    rng = np.random.default_rng(0)
    junk, dose, age = rng.normal(size=(3, 120))
    grade = rng.integers(0, 3, 120) / 2
    columns = {"junk": junk, "grade": grade, "dose": dose, "age": age}
    model = partita.PPMx(response="y", covariates=list(columns))
    y = 20 * grade + dose + 3 * age + rng.normal(size=120)
    fit = model.fit(columns | {"y": y}, seed=1, progress=False)
    ax = fit.plot.clusters()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("age", "dose")
    assert fit.plot.curve().get_xlabel() == "age"
    heights = fit.plot.clusters("age", "grade").collections[0].get_offsets()[:, 1]
    assert len(np.unique(heights)) > 3
