"""The default model on data as people have it."""

import datetime as dt

import numpy as np
import partita
import polars as pl
import pytest
from curves.cases import kinked

MODEL = partita.RestrictedDPM("y", "x")
X = np.linspace(0, 1, 100)
NOISE = np.random.default_rng(0).normal(size=100)
WAVE = np.sin(6 * X) + 0.1 * NOISE


@pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")
@pytest.mark.parametrize("method", ["exact", "rjmcmc"])
@pytest.mark.parametrize(
    ("x", "y", "expected", "tolerance"),
    [
        pytest.param(X, 0 * X + 3, 3, 1e-6, id="constant y"),
        pytest.param(0 * X, NOISE, NOISE.mean(), 0.02, id="one x"),
        pytest.param(X, 2 * X + 1, 2 * X[25] + 1, 1e-6, id="noiseless line"),
        pytest.param(X, np.where(X[40] == X, 1e9, WAVE), 1, 0.1, id="gross outlier"),
        pytest.param(X + 1e6 * (X > 0.5), WAVE, 1, 0.1, id="wide gap"),
        pytest.param(10 ** (20 * X), WAVE, 1, 0.1, id="twenty decades"),
        pytest.param(X, np.where(X > 0.95, 5 + NOISE, 0), 0, 1e-3, id="mostly zero"),
        pytest.param(X.round(1), X.round(1) ** 2, 0.09, 1e-3, id="noiseless ties"),
    ],
)
def test_awkward_data_give_a_sensible_fit(x, y, expected, tolerance, method):
    fit = MODEL.fit({"x": x, "y": y}, method=method, draws=50, burn_in=50, seed=1)
    assert fit.predict({"x": x[25:26]})["mean"][0] == pytest.approx(expected, abs=tolerance)
    reach = np.ptp(x) or 1
    anywhere = fit.predict({"x": x.min() + reach * np.append(np.linspace(-1, 2, 50), [-300, 300])})
    assert (anywhere["lower"] < anywhere["upper"]).all()
    assert np.isfinite(np.append(anywhere.to_numpy(), fit.runs().to_numpy())).all()
    for probability in (fit.boundaries()["probability"], fit.n_clusters()["probability"]):
        assert probability.is_between(0, 1).all()


def test_bands_widen_with_the_noise_and_away_from_the_data():
    x = np.linspace(0, 1, 300)
    y = np.sin(5 * x) + np.random.default_rng(1).normal(0, np.where(x < 0.5, 0.05, 0.5))
    bands = MODEL.fit({"x": x, "y": y}).predict({"x": [0.25, 0.75, -2.0]})
    quiet, noisy, far = bands["upper"] - bands["lower"]
    assert quiet == pytest.approx(3.29 * 0.05, rel=0.25)
    assert noisy == pytest.approx(3.29 * 0.5, rel=0.25)
    assert far > 1.5


def test_row_order_and_the_other_new_rows_change_no_digit():
    data = pl.DataFrame(kinked(700, tied=True))
    shuffled = data.sample(fraction=1, shuffle=True, seed=1)
    fit, other = MODEL.fit(data, threads=1), MODEL.fit(shuffled, threads=2)
    new = pl.DataFrame({"x": np.append(np.linspace(2.3, -2.3, 40), data["x"][:5])})
    assert fit.log_evidence == other.log_evidence
    assert fit.predict(new).equals(other.predict(new))
    assert fit.predict(new).equals(pl.concat([fit.predict(row) for row in new.iter_slices(1)]))


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e3, 1.7e9)])
def test_units_change_only_the_units(scale, shift):
    plain, moved = {"x": X, "y": WAVE}, {"x": X * scale + shift, "y": WAVE * 1e6 + 1e9}
    fit, other = MODEL.fit(plain), MODEL.fit(moved)
    assert (other.predict(moved).to_numpy() - 1e9) / 1e6 == pytest.approx(
        fit.predict(plain).to_numpy(), abs=2e-3
    )
    assert other.log_evidence + 100 * np.log(1e6) == pytest.approx(fit.log_evidence, abs=1e-3)


@pytest.mark.parametrize("start", [dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 9, tzinfo=dt.UTC)])
def test_dates_and_timestamps_count_in_days(start):
    days = [start + dt.timedelta(days=day) for day in range(100)]
    y = np.where(np.arange(100) < 60, 0.5 * np.arange(100), 0) + 0.1 * NOISE
    fit = MODEL.fit({"x": days, "y": y})
    assert fit.runs()["from"].to_list() == [days[0], days[60]]
    assert fit.runs()["beta[x]"][0] == pytest.approx(0.5, abs=0.01)
    assert fit.boundaries().top_k(1, by="probability").row(0)[:2] == (days[59], days[60])
    assert fit.predict({"x": [days[20]]})["mean"][0] == pytest.approx(10, abs=0.1)


def test_a_long_series_keeps_a_jump_and_a_narrow_spike():
    x = np.arange(60_000.0)
    truth = np.sin(x / 9000) + (x >= 41_234) + 2 * (np.abs(x - 7777) < 5)
    fit = MODEL.fit({"x": x, "y": truth + np.random.default_rng(0).normal(0, 0.3, len(x))})
    assert np.sqrt(np.mean((fit.predict({"x": x})["mean"].to_numpy() - truth) ** 2)) < 0.012
    assert np.abs(fit.runs()["from"].to_numpy()[:, None] - [7773, 7782, 41_234]).min(0).max() <= 2


@pytest.mark.parametrize(
    "prior",
    [{"a": 3}, {"a": 3, "b": 0.03}, {"mean": [0, 0]}, {"cov": 1e4}, {"mean": 0, "cov": [1e3] * 3}],
)
def test_a_partial_prior_is_completed_from_the_data(prior):
    likelihood = partita.Gaussian(partita.NormalInverseGamma(**prior))
    fit = partita.RestrictedDPM("y", "x", likelihood=likelihood).fit({"x": X, "y": WAVE})
    assert (fit.predict({"x": X})["mean"] - np.sin(6 * X)).abs().mean() < 0.1


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": [1.0], "y": [1.0]}, "at least 2 rows"),
        ({"x": [1, 2, 3], "y": [1, None, 2]}, "'y' is missing in row 1"),
        ({"x": [1, 2, np.inf], "y": [1, 3, 2]}, "'x' is infinite in row 2"),
        ({"x": ["a", "b", "a"], "y": [1, 3, 2]}, "'x' holds text"),
        ({"x": [1, 2, 3], "y": ["no", "yes", "no"]}, "Probit"),
        ({"x": X, "y": np.append(WAVE[1:], 1e200)}, "too far from the rest.*row 99"),
    ],
)
def test_bad_data_are_named(data, message):
    with pytest.raises(partita.DataError, match=message):
        MODEL.fit(data)


def test_bad_requests_are_named():
    data, probit = {"x": X, "y": WAVE}, partita.RestrictedDPM("y", "x", likelihood=partita.Probit())
    cubic = partita.Gaussian(partita.NormalInverseGamma(cov=[1, 1, 1, 1]))
    long = {"x": np.arange(200_001), "y": np.zeros(200_001)}
    for request, message in [
        (lambda: partita.RestrictedDPM("y", "x", degree=4), "degree"),
        (lambda: partita.RestrictedDPM("y", "x", likelihood=partita.Ordinal()), "likelihood"),
        (lambda: partita.RestrictedDPM("y", "x", degree=1, likelihood=cubic).fit(data), "size 4"),
        (
            lambda: partita.RestrictedDPM("y", "x", likelihood=cubic).fit({**data, "x": X + 1e9}),
            "subtract",
        ),
        (lambda: MODEL.fit(data, method="exacct"), "did you mean 'exact'"),
        (lambda: MODEL.fit(long, method="exact"), "at most 200,000"),
        (lambda: MODEL.fit(data, draws=10**12), "memory"),
        (lambda: MODEL.fit(data, method="rjmcmc", draws=10**12), "memory"),
        (lambda: probit.fit(data, method="exact"), "needs the Gaussian"),
        (lambda: probit.fit(data), "exactly two values"),
    ]:
        with pytest.raises(ValueError, match=message):
            request()


@pytest.mark.parametrize("seed", range(60))
def test_any_ordinary_series_gives_finite_answers(seed):
    random = np.random.default_rng(seed)
    n = int(random.choice([2, 3, 5, 9, 12, 20, 45, 130]))
    time = np.arange(n)
    x = [time, time // 3, random.lognormal(0, 3, n), time + 50 * (time > n / 2)][seed % 4]
    shapes = [0 * time, time % 2, time % 4, time > n / 2, time, 1.2**time, time == n // 2]
    y = shapes[seed % 7] + random.choice([0, 0.01, 1]) * random.standard_t(2, n)
    parts = {"likelihood": partita.Counts()} if seed % 3 == 0 else {}
    y = np.abs(y).round() if parts else y
    fit = partita.RestrictedDPM("y", "x", **parts).fit({"x": x, "y": y}, draws=20, threads=1)
    new = {"x": [x.min() - 1, x[0], x.mean(), x.max() + 5]}
    bands = fit.predict(new)
    assert (bands["lower"] <= bands["upper"]).all()
    for table in (bands, fit.runs(), fit.jumps(), fit.contrast(new, {"x": x[:1]})):
        assert np.isfinite(table.to_numpy().astype(float)).all()
    assert np.isfinite(fit.loo().lpml)
    assert "Estimated runs" in fit.summary()
