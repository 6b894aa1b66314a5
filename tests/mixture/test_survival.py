"""Censored times in `PPMx`: curves and medians for patients and for clusters."""

from dataclasses import replace
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import partita as pt
import polars as pl
import pytest
from mixture.small_problems import BASE, COMPLETE, PRIOR
from partita.reference import Enumeration
from scipy import stats

plt.switch_backend("agg")
pytestmark = pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")

SHORT = {"draws": 250, "burn_in": 250, "chains": 2, "seed": 1}
MODEL = pt.PPMx(response="days", event="died", covariates=["marker"], predictors=[])
MEDIANS = 900, 60


@cache
def patients():
    """The larger group lives longer, and over half of it is censored."""
    rng, group = np.random.default_rng(0), np.repeat([0, 1], [240, 120])
    days, followed = (
        np.take(MEDIANS, group) * rng.lognormal(0, 0.5, 360),
        rng.uniform(50, 1500, 360),
    )
    marker = rng.normal(5 * group)
    return pl.DataFrame(
        {"marker": marker, "days": np.minimum(days, followed), "died": days < followed}
    )


@cache
def fitted():
    return MODEL.fit(patients(), **SHORT)


def test_times_on_the_log_scale_match_enumeration():
    table = COMPLETE.with_columns(pl.col("y").exp(), seen=~pl.col("open"))
    model = replace(BASE, event="seen", likelihood=pt.Gaussian(PRIOR, log=True))
    exact, new = Enumeration(model, table[:-1], table[-1:]), table[-1:]
    fit = model.fit(table[:-1], draws=20_000, burn_in=200, chains=1, seed=5)
    assert fit.survival(new, [2, 6])[0] == pytest.approx(
        [exact.survival(2), exact.survival(6)], abs=0.012
    )
    assert exact.survival(fit.predict(new)["median"][0]) == pytest.approx(0.5, abs=0.012)


def test_clusters_give_medians_and_no_mean_of_censored_times():
    table = fitted().clusters(level=0.99)
    assert "days_mean" not in table.columns
    assert table["events"].sum() == patients()["died"].sum()
    assert pl.Series(MEDIANS).is_between(table["median_lower"], table["median_upper"]).all()
    curves = fitted().cluster_survival(table["median"])["survival"]
    assert curves.gather([0, 3]).to_list() == pytest.approx([0.5, 0.5], abs=0.005)


def test_a_patients_band_holds_the_true_curve():
    grid, new = np.array([400, 900, 1400]), {"marker": [0.0]}
    bands = fitted().survival_bands(new, grid, level=0.99)
    assert (
        pl.Series(stats.lognorm.sf(grid, 0.5, scale=900))
        .is_between(bands["lower"], bands["upper"])
        .all()
    )
    assert (bands["upper"] - bands["lower"]).max() < 0.3
    np.testing.assert_allclose(bands["survival"], fitted().survival(new, grid)[0])


def test_kaplan_meier_matches_scipy():
    ours = fitted().kaplan_meier(np.zeros(360, int))
    times = stats.CensoredData.right_censored(patients()["days"], ~patients()["died"].to_numpy())
    np.testing.assert_allclose(ours["survival"], stats.ecdf(times).sf.evaluate(ours["time"]))


def test_the_plot_shows_the_fit_the_data_and_the_end_of_follow_up():
    first, _, steps, _, end = fitted().plot.survival().lines
    plt.close("all")
    assert end.get_xdata()[0] == patients()["days"].max()
    fit_at_steps = np.interp(steps.get_xdata(), *first.get_data())
    assert np.abs(fit_at_steps - steps.get_ydata()).mean() < 0.03


def test_times_of_zero_keep_limits_positive():
    data = patients().with_columns(days=pl.col("days") * (pl.int_range(360) % 60 > 0))
    predicted = MODEL.fit(data, **SHORT).predict(data[:20])
    assert (predicted["lower"] > 0).all()
    assert predicted["mean"].is_between(500, 1500).all()


@pytest.mark.parametrize(
    ("model", "hint"),
    [
        (MODEL, "pass censored='died'"),
        (pt.GapTimes(subject="marker", gap="days", censored="open"), "pass event='open'"),
    ],
)
def test_data_with_no_event_is_refused(model, hint):
    with pytest.raises(pt.DataError, match=f"inverted, {hint}"):
        model.fit(patients().with_columns(died=False, open=True))


def test_a_long_survivor_is_not_taken_for_a_missing_value_code():
    days = patients()["days"].clip(upper_bound=550).round().scatter(0, 999)
    assert MODEL.fit(patients().with_columns(days), draws=5, burn_in=5).labels.shape[2] == 360
    with pytest.raises(pt.DataError, match="999"):
        MODEL.fit(patients().with_columns(days.scatter(1, 999)))
