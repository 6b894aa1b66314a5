"""The burn-in and thinning that a fit chooses for itself."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import partita
import polars as pl
import pytest
from mixture.default_fits import fit, line
from partita.running import length
from results.fits import assert_same_fit, unsettled
from results.test_running import Misaligning, ctrl_c_after
from scipy.signal import lfilter

MODEL = partita.PPMx(response="y", covariates=["a", "b"], trend=False)
LINE = line(50, np.random.default_rng(1))
BEND = LINE.with_columns(y=(2 * pl.col("a")).sin() + pl.col("a") * pl.col("b") + pl.col("y") / 10)
"""Lines can follow it in many ways, so the chains mix slowly."""


def chosen(data, **options):
    return fit(MODEL, data, {"chains": 2}, **options)


@pytest.fixture(scope="module")
def slow():
    return chosen(BEND)


def test_a_plain_line_does_not_warn():
    rng = np.random.default_rng(1)
    with warnings.catch_warnings(action="error", category=partita.ConvergenceWarning):
        for _ in range(4):
            fitted = MODEL.fit(line(150, rng), seed=1, threads=1, progress=False)
            assert fitted.diagnostics()["r_hat"].max() <= 1.05


def test_a_hard_table_runs_until_its_chains_agree_and_keeps_no_more_draws(slow):
    table = slow.diagnostics()
    assert slow.posterior.schedule.thin > 1
    assert slow.labels.shape == (2, 1000, 50)
    assert table["r_hat"].max() <= 1.05
    assert {"k", "log_likelihood"} < set(table["quantity"])
    assert table["quantity"].str.starts_with("prediction").sum() >= 3


@pytest.mark.parametrize("executor", [lambda: ThreadPoolExecutor(2), Misaligning])
def test_an_executor_makes_the_same_choice(slow, executor):
    with executor() as pool:
        assert_same_fit(chosen(BEND, executor=pool), slow, BEND[:3])


def test_extending_equals_a_longer_run(slow, tmp_path):
    chosen(BEND, draws=70).save(tmp_path / "fit")
    with unsettled():
        assert_same_fit(partita.load(tmp_path / "fit").extend(930), slow, BEND[:3])
        assert_same_fit(slow.extend(30), chosen(BEND, draws=1030), BEND[:3])


@pytest.mark.parametrize("given", [{"thin": 1}, {"burn_in": 20}, {"burn_in": 20, "thin": 2}])
def test_what_is_given_is_kept(given):
    schedule = chosen(BEND, draws=50, **given).posterior.schedule
    assert {name: getattr(schedule, name) for name in given} == given


def schedules(traces, rows):
    """Those that follow the first, if every run looks the same."""
    request = length.Request.checked(1000, None, None, 4, 1)
    schedule, tried = request.schedule, []
    while schedule := length.longer(request, schedule, traces, rows):
        tried.append(schedule)
    return tried


def test_only_chains_that_disagree_or_crawl_run_longer():
    noise = np.random.default_rng(2).normal(size=(3, 4, 1000))
    assert not schedules(noise, 100)
    assert not schedules(np.ones_like(noise), 100)
    assert schedules(noise + np.arange(4)[:, None], 100)
    assert schedules(lfilter([1], [1, -0.98], noise), 100)


@pytest.mark.parametrize(("rows", "most_thin"), [(100, 32), (10_000, 4), (10**6, 1)])
def test_chains_that_never_agree_stop_at_the_budget(rows, most_thin):
    apart = np.random.default_rng(3).normal(size=(1, 4, 1000)) + 5 * np.arange(4)[:, None]
    assert max((each.thin for each in schedules(apart, rows)), default=1) == most_thin


def test_ctrl_c_stops_the_threads_of_an_executor():
    with ThreadPoolExecutor(2) as pool:
        for seconds in (0.5, 2, 8):  # A busy machine needs longer to reach its first draw.
            with pytest.raises(KeyboardInterrupt) as stop, ctrl_c_after(seconds):
                chosen(LINE, draws=100_000, burn_in=10, thin=20, executor=pool)
            if getattr(stop.value, "fit", None) is not None:
                break
    kept = stop.value.fit.labels.shape[1]
    assert 0 < kept < 100_000
    with unsettled():
        resumed = stop.value.fit.extend(5)
    assert_same_fit(resumed, chosen(LINE, draws=kept + 5, burn_in=10, thin=20), LINE[:3])


def test_overlapping_clusters_get_the_moves_that_sum_labels_out(tmp_path):
    rng = np.random.default_rng(4)
    data = {"y": rng.normal(size=1000) * rng.choice([1, 2.2], 1000)}
    fitted = partita.DPM(response="y", alpha=0.1).fit(data, seed=1, threads=1, progress=False)
    assert fitted.posterior.chains.moves["unlabelled"]
    assert fitted.diagnostics()["r_hat"].max() <= 1.05
    fitted.save(tmp_path / "fit")
    assert (partita.load(tmp_path / "fit").extend(9).labels == fitted.extend(9).labels).all()


def test_a_large_table_spreads_each_sweep_over_several_draws(monkeypatch):
    monkeypatch.setattr(length, "_SUBJECTS_PER_PART", 20)
    short = chosen(LINE, draws=40)
    assert short.posterior.chains.moves["sweep_parts"] == 3
    with unsettled():
        assert_same_fit(short.extend(25), chosen(LINE, draws=65), LINE[:3])
    assert "sweep_parts" not in chosen(LINE, draws=5, thin=1).posterior.chains.moves
