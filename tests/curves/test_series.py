"""The default on time series: the changes that are there, no others, and honest forecasts."""

import datetime as dt

import matplotlib.pyplot as plt
import numpy as np
import partita
import polars as pl
import pytest
from scipy.signal import lfilter

N = 300
TIME = np.arange(N)
COUNTS = {"likelihood": partita.Counts()}


def curve(y, x=None, **parts):
    data = {"x": np.arange(len(y)) if x is None else x, "y": y}
    return partita.RestrictedDPM("y", "x", **parts).fit(data, seed=1, threads=1)


def period(fit):
    season = fit.posterior.problem.rows.season
    return season and season.period * fit.posterior.series.units.x_scale


def covered(table, y, prefix=""):
    lower, upper = table[prefix + "lower", prefix + "upper"].to_numpy().T
    return np.mean((lower <= y) & (y <= upper))


NOISES = {
    "independent": lambda r: r.normal(size=N),
    "rare counts": lambda r: r.poisson(0.1, N) * 3.0,
    "rounded": lambda r: r.normal(0, 0.4, N).round() * 2,
    "mostly zero": lambda r: (r.random(N) < 0.3) * r.exponential(1.4, N),
    "heavy tails": lambda r: r.standard_t(3, N) / 1.7,
    "spikes": lambda r: r.normal(size=N) + 20 * (TIME % 70 == 33),
    "AR(0.8)": lambda r: lfilter([0.6], [1, -0.8], r.normal(size=N)),
    "season": lambda r: np.resize(3 * r.normal(size=7), N) + r.normal(size=N),
}


@pytest.mark.parametrize("name", NOISES)
def test_noise_is_one_run_and_hides_no_step(name):
    draws = [NOISES[name](np.random.default_rng(seed)) for seed in range(6)]
    fits = [curve(noise) for noise in draws]
    assert sum(len(fit.runs()) > 1 for fit in fits) <= 1
    assert all(period(fit) == (pytest.approx(7) if name == "season" else None) for fit in fits)
    jumps = curve(draws[0] + 8 * ((TIME >= 100) & (TIME < 190))).jumps()
    # An outlier on a step's edge can be a run between the two levels.
    sizes = [jumps.filter((pl.col("at") - at).abs() <= 1)["size"] for at in (100, 190)]
    assert sum(map(len, sizes)) == len(jumps) <= 3
    assert [size.sum() for size in sizes] == pytest.approx([8, -8], abs=2)


def test_correlation_is_found_along_an_uneven_x():
    random = np.random.default_rng(0)
    x = np.sort(random.uniform(0, 400, 400))
    noise = np.linalg.cholesky(np.exp(-np.abs(x[:, None] - x) / 6)) @ random.normal(size=400)
    fit = curve(noise + 8 * (x > 250), x)
    assert fit.jumps()["at"].to_list() == [x[x > 250][0]]
    assert "autocorrelated" in fit.summary()


def test_missing_steps_of_a_wandering_series_follow_their_neighbours():
    y = np.cumsum(np.random.default_rng(0).normal(size=N))
    is_held = TIME % 5 == 2
    table = curve(y[~is_held], TIME[~is_held]).predict({"x": TIME[is_held]})
    assert np.std(table["mean"].to_numpy() - y[is_held]) < 0.9  # The best possible is 0.71.
    assert covered(table, y[is_held]) == pytest.approx(0.9, abs=0.1)


def test_one_sided_outliers_count_towards_the_mean_and_the_bands():
    random = np.random.default_rng(0)
    rain = (random.random(4000) < 0.3) * random.exponential(5, 4000)
    fit = curve(rain[:800])
    assert fit.predict({"x": [400]})["mean"][0] == pytest.approx(rain[:800].mean(), rel=0.1)
    assert fit.survival({"x": [400]}, [12])[0, 0] == pytest.approx((rain > 12).mean(), abs=0.015)


@pytest.mark.parametrize("multiplies", [False, True])
def test_a_season_of_months_is_found_and_forecast(multiplies):
    random, months = np.random.default_rng(1), np.arange(168)
    profile = np.resize([-2, -2.5, 0, -0.5, 0, 1.5, 3, 3, 1, -1, -2.5, 0], 168)
    level = 100 + 2.0 * months
    truth = level * (1 + profile / 12) if multiplies else level + 15 * profile
    dates = [dt.date(2001 + month // 12, 1 + month % 12, 1) for month in months]
    y = truth + random.normal(0, 4, 168)
    fit = curve(y[:144], dates[:144])
    table = fit.predict({"x": dates[144:]})
    assert period(fit) == pytest.approx(365.25, abs=0.1)
    assert ("multiplies the level" in " ".join(fit.summary().split())) == multiplies
    assert np.abs(table["mean"].to_numpy() - truth[144:]).mean() < 4
    assert covered(table, y[144:]) >= 0.8


def test_a_period_may_be_fractional_given_or_refused():
    x = np.sort(np.random.default_rng(0).uniform(0, N, N))
    y = np.sin(2 * np.pi * x / 23.7) + np.random.default_rng(1).normal(0, 0.5, N)
    assert period(curve(y, x)) == pytest.approx(23.7, abs=0.1)
    assert period(curve(y, x, season=dt.timedelta(days=24))) == pytest.approx(24)
    assert period(curve(y, x, season=False)) is None
    with pytest.raises(partita.ModelError, match="one and a half periods"):
        curve(y, x, season=250)


def test_a_trend_continues_and_bands_widen_beyond_the_data_and_in_gaps():
    random = np.random.default_rng(0)
    x = np.array([100, 110, 150, 199, 400])
    ahead = curve(10 + 0.5 * np.arange(100) + random.normal(size=100)).predict({"x": x})
    assert ahead["mean"].to_numpy() == pytest.approx(10 + 0.5 * x, rel=0.02)
    assert (np.diff(ahead["upper"] - ahead["lower"]) > 0).all()
    x = np.append(random.uniform(0, 1, 60), random.uniform(3, 4, 60))
    fit = curve(np.where(x < 2, 2 * x, 5 - x) + random.normal(0, 0.1, 120), x)
    between = fit.predict({"x": [0.5, 1.2, 2]})
    assert (np.diff(between["upper"] - between["lower"]) > 0).all()
    assert covered(between[2:], 3) == 1
    assert (np.diff(fit.assign({"x": [0.5, 1.2, 2]})["p_new"]) > 0).all()


def test_the_intervals_of_a_jump_hold_its_place_and_its_size():
    held = []
    for seed in range(40):
        y = 2.0 * (np.arange(120) >= 50) + np.random.default_rng(seed).normal(size=120)
        jump = curve(y, degree=0).jumps().top_k(1, by="size")
        held.append([covered(jump, 50, "at_"), covered(jump, 2, "size_"), jump["probability"][0]])
    assert (np.mean(held, axis=0) > 0.9 - 3 * np.sqrt(0.09 / 40)).all()


def test_runs_show_only_the_degree_that_they_need():
    noise = np.random.default_rng(0).normal(size=N)
    flat = curve(noise + 6 * (TIME >= 100))
    assert flat.runs()["degree"].to_list() == [0, 0]
    assert "beta" not in flat.summary()
    kinked = curve(noise + 5 * (TIME >= 150) + 0.1 * (TIME - 150).clip(min=0))
    assert kinked.runs()["beta[x]"].to_list() == pytest.approx([0, 0.1], abs=0.01)
    assert kinked.jumps()["slope_change"][0] == pytest.approx(0.1, abs=0.03)


def test_exposure_overdispersion_and_a_season_are_not_changes_of_rate():
    random, hours = np.random.default_rng(0), np.where(TIME < 150, 1.0, 100.0)
    model = partita.RestrictedDPM("y", "x", exposure="hours", **COUNTS)
    steady = model.fit({"x": TIME, "hours": hours, "y": random.poisson(0.8 * hours)})
    assert steady.runs()["rate"].to_list() == pytest.approx([0.8], abs=0.02)
    assert steady.predict({"x": [9], "hours": [50]})["mean"][0] == pytest.approx(40, abs=2)
    rates = np.resize([1, 1.2, 1.2, 1.1, 1.3, 0.6, 0.4], N) * np.where(TIME < 200, 30, 60)
    y, again = random.negative_binomial(rates / 3, 1 / 4, (2, N))
    fit = curve(y, **COUNTS)
    assert fit.jumps()["at"].to_list() == pytest.approx([200], abs=2)
    assert period(fit) == pytest.approx(7)
    assert covered(fit.predict({"x": TIME}), again) == pytest.approx(0.91, abs=0.06)


def seasonal_step(family):
    random = np.random.default_rng(3)
    mean = (3 + 3 * (TIME >= 150)) * np.resize([1, 1.5, 1, 0.5], N)
    if family == "probit":
        return curve(random.random(N) < 0.2 + 0.6 * (TIME >= 150), likelihood=partita.Probit()), 0.6
    return (
        curve(random.poisson(mean), **COUNTS)
        if family == "counts"
        else curve(random.normal(mean, 0.5))
    ), 3


@pytest.mark.parametrize("family", ["gaussian", "counts", "probit"])
def test_quantiles_survival_and_contrasts_agree_with_predictions(family):
    (fit, step), new = seasonal_step(family), {"x": [220, 40, 320, 220]}
    table, quantiles = fit.predict(new), fit.quantiles(new, [0.05, 0.95])
    assert quantiles == pytest.approx(table["lower", "upper"].to_numpy(), abs=0.02)
    limit = quantiles[0, 1]
    at, before = fit.survival(new, [limit + 0.01, limit - 0.01])[0]
    assert at <= 0.05 < before
    contrast = fit.contrast(new, {"x": [40]})
    assert contrast["mean"].to_numpy() == pytest.approx(
        (table["mean"] - table["mean"][1]).to_numpy()
    )
    assert contrast["lower"][0] < step < contrast["upper"][0] < 1.5 * step
    assert contrast.row(1) == (0, 0, 0)
    average = fit.contrast(new, {"x": [40] * 4}, average=True)
    assert average["lower"][0] < contrast["mean"].mean() == pytest.approx(average["mean"][0])


@pytest.mark.parametrize("family", ["gaussian", "counts"])
def test_the_plot_shows_the_change_the_season_and_the_forecast(family):
    fit = seasonal_step(family)[0]
    ax = fit.plot.curve(ahead=20)
    names = {text.get_text() for text in ax.get_legend().get_texts()}
    assert names >= {"less the season", "change", "90% for its place", "forecast"}
    assert ax.lines[0].get_xdata()[-1] == pytest.approx(N + 19)
    assert fit.plot.season().lines[0].get_ydata() == pytest.approx([1, 1.5, 1, 0.5, 1], abs=0.15)
    plt.close("all")


@pytest.mark.parametrize(
    ("parts", "change", "message"),
    [
        (COUNTS, {"y": [1, 2.5, 3]}, "whole numbers.*row 1"),
        ({**COUNTS, "exposure": "e"}, {"e": [1, 1, 0]}, "'e' must be positive.*row 2"),
        ({**COUNTS, "exposure": "e"}, {"e": [1, None, 2]}, "'e' is missing in row 1"),
        ({"exposure": "e"}, {}, "exposure needs likelihood=Counts"),
        ({**COUNTS, "degree": 1}, {}, "one rate a run"),
        ({"season": True}, {}, "season must be"),
        ({"season": 4, "likelihood": partita.Probit()}, {}, "season needs"),
    ],
)
def test_bad_counts_and_seasons_are_named(parts, change, message):
    data = pl.DataFrame({"x": [1, 2, 3], "y": [1, 2, 3], **change}, strict=False)
    with pytest.raises(ValueError, match=message):
        partita.RestrictedDPM("y", "x", **parts).fit(data)
