"""What a learnt trend promises, on simulated tables."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from partita.data.columns import Column
from partita.errors import DataError, ModelError
from partita.trend import Trend
from scipy import stats
from scipy.special import ndtr


def learn(frame, y, how=Trend.learn, threads=1, **options):
    limits = y if y.ndim == 2 else np.column_stack([y, y])
    return how(frame, [Column.learn(s) for s in frame], limits, threads=threads, **options)


def table(n, rng):
    """A skewed column, a categorical one that interacts, and a useless one."""
    a, b, c = rng.uniform(-2, 2, n), rng.normal(size=n), rng.integers(3, size=n)
    columns = {"a": a, "b": np.exp(b), "c": np.array([*"xyz"])[c], "useless": rng.random(n)}
    return pl.DataFrame(columns), 0.7 * np.sin(2 * a) + 0.5 * b * (c - 1)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def covers(smooth, truth):
    return np.mean(np.abs(smooth.mean - truth) < 1.645 * np.sqrt(smooth.variance))


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    frame, f = table(300, rng)
    y = f + 0.3 * rng.normal(size=300)
    return frame, y, learn(frame, y), *table(500, rng)


def test_a_bend_is_found_and_a_useless_column_is_not(fitted):
    _, _, trend, new, f = fitted
    assert trend.beats_line
    assert rms(trend.predict(new).mean - f) < 0.15
    assert trend.importance[3] < 0.03 and trend.importance[:3].min() > 0.25


def test_bands_cover():
    rng, rates = np.random.default_rng(1), []
    for _ in range(8):
        (frame, f), (new, truth) = table(200, rng), table(200, rng)
        trend = learn(frame, f + 0.3 * rng.normal(size=200))
        rates.append([covers(trend.predict(new), truth), covers(trend.left_out, f)])
    error = np.std(rates, axis=0, ddof=1) / np.sqrt(len(rates))
    assert (np.abs(np.mean(rates, axis=0) - 0.905) < 0.045 + 2 * error).all()


def test_noise_is_not_flattered():
    rng = np.random.default_rng(2)
    frame, y = pl.DataFrame(rng.normal(size=(150, 20))), rng.normal(size=150)
    trend = learn(frame, y)
    assert np.corrcoef(trend.left_out.mean, y)[0, 1] < 3 / np.sqrt(150)


def test_a_line_seldom_gets_past_the_quick_test_and_a_bend_does():
    rng, passed = np.random.default_rng(3), []
    for _ in range(60):
        x = rng.normal(size=(100, 3))
        passed.append(learn(pl.DataFrame(x), x[:, 0] + rng.normal(size=100), Trend.learn_if_bent))
    assert sum(trend is not None for trend in passed) <= 8  # 5%, and three standard errors.
    assert not any(trend.beats_line for trend in passed if trend)
    x = rng.normal(size=(150, 3))
    for bend in (x[:, 0] * x[:, 1], np.abs(x[:, 0]), np.sign(x[:, 1]) * np.sign(x[:, 2])):
        y = bend + 0.4 * rng.normal(size=150)
        assert learn(pl.DataFrame(x), y, Trend.learn_if_bent).beats_line


def test_row_order_threads_and_company_change_nothing():
    rng = np.random.default_rng(4)
    (frame, f), (new, truth) = table(1500, rng), table(200, rng)
    y, order = f + 0.3 * rng.normal(size=1500), rng.permutation(1500)
    one, other = learn(frame, y), learn(frame[order], y[order], threads=2)
    np.testing.assert_array_equal(one.left_out.mean[order], other.left_out.mean)
    together = one.predict(new, threads=1)
    np.testing.assert_array_equal(together.variance, other.predict(new, threads=2).variance)
    assert one.predict(new[7]).mean[0] == pytest.approx(together.mean[7], abs=1e-8)
    assert rms(together.mean - truth) < 0.08


def test_binary_and_censored_responses_give_the_latent_surface():
    rng = np.random.default_rng(5)
    (frame, f), (new, truth) = table(400, rng), table(400, rng)
    yes = 2 * f + rng.normal(size=400) > 0
    limits = np.where(yes[:, None], [0, np.inf], [-np.inf, 0])
    smooth = learn(frame, limits, unit_noise=True).predict(new)
    assert rms(ndtr(smooth.mean / np.sqrt(1 + smooth.variance)) - ndtr(2 * truth)) < 0.15
    y = f + 0.3 * rng.normal(size=400)
    floored = learn(frame, np.where(y[:, None] > 0, y[:, None], [-np.inf, 0])).predict(new)
    assert floored.mean[truth < -0.3].mean() < -0.4
    assert rms((floored.mean - truth)[truth > 0]) < 0.2


def test_known_noise_and_a_wild_response_do_not_bend_the_surface(fitted):
    frame, y, _, new, f = fitted
    extra = 4.0 * (np.arange(300) % 3 == 0)
    y = y + np.sqrt(extra) * np.random.default_rng(6).normal(size=300)
    y[1] = 1e6
    trend = learn(frame, y, Trend.learn_if_bent, extra_noise=extra)
    assert trend.beats_line and rms(trend.predict(new).mean - f) < 0.2


def test_a_subject_cannot_predict_itself():
    rng, subject = np.random.default_rng(7), np.arange(240) // 6
    frame = pl.DataFrame(rng.normal(size=(40, 3))[subject])
    y = rng.normal(size=40)[subject] + 0.1 * rng.normal(size=240)
    assert rms(learn(frame, y).left_out.mean - y) < 0.2
    assert rms(learn(frame, y, subject=subject).left_out.mean - y) > 0.8 * y.std()


def test_a_confounded_shared_coefficient_and_an_average_effect_are_calibrated():
    rng, n, z = np.random.default_rng(8), 100, []
    for _ in range(30):
        a, arm = rng.uniform(-2, 2, n), rng.integers(2, size=n)
        w, effect = np.sin(2 * a) + 0.5 * rng.normal(size=n), 0.5 + 0.3 * a
        y = 0.3 * w + np.sin(2 * a) + effect * (arm - 0.5) + 0.3 * rng.normal(size=n)
        frame = pl.DataFrame({"a": a, "arm": arm})
        trend = learn(frame, y, shared=w[:, None])
        line = stats.linregress(w - trend.left_out.shared[:, 0], y - trend.left_out.mean)
        gap = trend.contrast(frame.with_columns(arm=1), frame.with_columns(arm=0), average=True)
        error = gap.mean[0] - line.slope * gap.shared[0, 0] - effect.mean()
        z.append([(line.slope - 0.3) / line.stderr, error / np.sqrt(gap.variance[0])])
    assert (np.abs(np.mean(z, axis=0)) < 3 / np.sqrt(30)).all()
    assert (np.abs(np.std(z, axis=0) - 1) < 3 / np.sqrt(60)).all()


def test_contrasts_agree_with_predictions(fitted):
    _, _, trend, new, _ = fitted
    new = pl.concat([new] * 5)  # More rows than an average's variance is taken from.
    moved = new.with_columns(pl.col("a") + 0.01)
    each, mean = trend.contrast(moved, new), trend.contrast(moved, new, average=True)
    np.testing.assert_allclose(
        each.mean, trend.predict(moved).mean - trend.predict(new).mean, atol=1e-8
    )
    assert mean.mean[0] == pytest.approx(each.mean.mean())
    assert 0 < mean.variance[0] < each.variance.mean() < trend.predict(new).variance.mean() / 5
    with pytest.raises(DataError, match="same rows"):
        trend.contrast(new, new[1:])


def test_holes_and_far_values_widen_the_band(fitted):
    frame, y, trend, new, _ = fitted
    holed = frame.with_columns(pl.when(pl.col("useless") > 0.2).then("a").alias("a"))
    for one in (trend, learn(holed, y)):
        usual = one.predict(new).variance.mean()
        for change in ({"a": None}, {"c": None}, {"a": 10.0}, {"a": 1e300}):
            smooth = one.predict(new.with_columns(**change))
            assert np.isfinite(smooth.mean).all() and smooth.variance.mean() > 3 * usual


def test_a_slope_carries_on_past_the_data():
    rng = np.random.default_rng(9)
    x = rng.uniform(-1, 1, 150)
    trend = learn(pl.DataFrame({"x": x}), 1.5 * x + 0.3 * rng.normal(size=150))
    assert trend.predict(pl.DataFrame({"x": [3.0]})).mean[0] == pytest.approx(4.5, abs=1)


@pytest.mark.parametrize("seed", range(12))
def test_awkward_tables_give_finite_results(seed):
    rng, n = np.random.default_rng(seed), [2, 3, 8, 40][seed % 4]
    columns = {
        "constant": np.ones(n),
        "flag": rng.random(n) < 0.2,
        "huge": rng.standard_cauchy(n) * 1e200,
        "tied": rng.integers(3, size=n),
        "holes": np.append(1.0, np.where(rng.random(n - 1) < 0.7, np.nan, rng.random(n - 1))),
        "ordered": pl.Series(rng.choice([*"bca"], n), dtype=pl.Enum([*"cab"])),
    }
    frame = pl.DataFrame(columns).select(rng.permutation([*columns])[: 1 + seed // 2].tolist())
    y = [np.zeros(n), rng.normal(size=n), np.tile([0, np.inf], (n, 1))][seed % 3]
    options = {"subject": rng.integers(1 + seed % 5, size=n), "shared": np.ones((n, seed % 2))}
    learn(frame, y, Trend.learn_if_bent, **options)
    trend = Trend.from_saved(*learn(frame, y, **options).to_saved())
    smooth = trend.predict(frame)
    assert np.isfinite([smooth.mean, smooth.variance]).all()
    assert trend.predict(frame.clear()).mean.shape == (0,)


def test_saving_and_pickling_keep_predictions(fitted):
    _, _, trend, new, _ = fitted
    plain, arrays = trend.to_saved()
    loaded = Trend.from_saved(json.loads(json.dumps(plain)), arrays)
    for copy in (loaded, pickle.loads(pickle.dumps(trend))):
        np.testing.assert_array_equal(copy.predict(new).variance, trend.predict(new).variance)
        np.testing.assert_array_equal(copy.left_out.mean, trend.left_out.mean)


def test_damaged_arrays_and_bad_arguments_are_refused(fitted):
    frame, y, trend, _, _ = fitted
    plain, arrays = trend.to_saved()
    damages = [{name: array[1:]} for name, array in arrays.items()]
    damages += [{name: -1e3 * arrays[name]} for name in ("sites", "parameters", "subjects")]
    damages += [{"parameters": arrays["parameters"][:, 1:]}, {"values": arrays["values"] * np.nan}]
    for damage in damages:
        with pytest.raises(DataError, match="damaged"):
            Trend.from_saved(plain, arrays | damage)
    with pytest.raises(ModelError, match="limits"):
        learn(frame, np.column_stack([y, y - 1]))
    for name in ("extra_noise", "shared", "subject"):
        with pytest.raises(ModelError, match=name):
            learn(frame, y, **{name: np.ones(3)})
