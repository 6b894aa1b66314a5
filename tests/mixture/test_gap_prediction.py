"""Forecasts for gap times. A known subject's law is a ratio of two enumerated evidences."""

from dataclasses import replace
from functools import cache

import numpy as np
import partita as pt
import polars as pl
import pytest
from mixture.small_problems import solved
from partita.reference import Enumeration

NEAR = 0.012
"""Five standard errors of a probability from these draws, and the enumeration's own error."""


@cache
def fitted(case):
    model, data, *_ = solved(case)
    return model.fit(data, draws=20_000, burn_in=200, chains=1, seed=3, threads=1)


def evidence(case, subject, gap, censored):
    """With the subject's gap in progress ending, or still open, at `gap`."""
    model, data, *_ = solved(case)
    own = pl.col("id") == subject
    last = data.filter(own).tail(1).with_columns(gap=float(gap), open=censored)
    return np.exp(
        Enumeration(model, pl.concat([data.filter(~(own & pl.col("open"))), last])).log_total
    )


@pytest.mark.parametrize(
    ("case", "subject", "waited"),
    [("gaps", 1, 120), ("gaps", 3, 190), ("gaps", 4, 60), ("gaps, shared", 2, 200)],
    ids=["its censored wait", "a longer wait", "no censored gap", "shared predictor"],
)
def test_a_known_subjects_next_gap(case, subject, waited):
    fit, options = fitted(case), {"subjects": [subject], "waited": waited}
    upper = fit.next_gap(**options, level=0.5)["upper"][0]
    so_far = evidence(case, subject, waited, True)
    assert evidence(case, subject, upper, True) / so_far == pytest.approx(0.25, abs=NEAR)
    survival = fit.next_gap_survival([waited / 2, upper], **options)[0]
    assert survival == pytest.approx([1, 0.25], abs=1e-3)
    of_log_gap = upper * fit.next_gap_density([upper], **options)[0, 0]
    assert of_log_gap == pytest.approx(evidence(case, subject, upper, False) / so_far, abs=3 * NEAR)


def test_a_new_subjects_survival_given_a_wait():
    *_, new, exact = solved("gaps")
    expected = [exact.survival(gap) / exact.survival(130) for gap in (150, 300)]
    assert fitted("gaps").survival(new, [150, 300], waited=130)[0] == pytest.approx(
        expected, abs=NEAR
    )


def test_the_wait_defaults_to_the_censored_time():
    assert fitted("gaps").next_gap().select("id", "waited").rows() == [
        (1, 120),
        (2, 200),
        (3, 150),
        (4, 0),
    ]


@pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")
def test_expected_events_against_the_simulated_future():
    data, window = pt.datasets.blood_donors(400, seed=2), 45
    model = pt.GapTimes(
        subject="id",
        gap="gap",
        censored="censored",
        covariates=["age"],
        shared=list(pt.datasets.DONOR_COEFFICIENTS),
    )
    fit = model.fit(data, draws=300, burn_in=300, chains=1, seed=1)
    forecast = fit.expected_events(window, level=0.99).row(0, named=True)
    # No donor can return twice in so short a window.
    returned = data.filter(pl.col("censored"), pl.col("full_gap") <= pl.col("gap") + window).height
    assert forecast["lower"] <= returned <= forecast["upper"] < forecast["lower"] + 60


def test_expected_events_in_a_short_window_add_up_the_subjects_chances():
    fit, window = fitted("gaps"), 20
    waits = fit.next_gap().select("id", "waited").rows()
    chances = [
        1 - fit.next_gap_survival([waited + window], [subject])[0, 0] for subject, waited in waits
    ]
    error = np.sqrt(sum(chances) / 2000)  # A count's spread, over the draws simulated forward.
    assert fit.expected_events(window)["mean"][0] == pytest.approx(sum(chances), abs=5 * error)


def test_active_is_a_ratio_of_evidences():
    """A gap that is open for ever has only stopping to explain it."""
    case = "gaps, stopping"
    stopped = [
        evidence(case, who, 1e9, True) / evidence(case, who, wait, True)
        for who, wait in [(1, 120), (2, 200)]
    ]
    assert 1 - fitted(case).active()[:2] == pytest.approx(stopped, abs=NEAR)


def test_the_next_gap_is_given_that_there_is_one():
    case = "gaps, stopping"
    stopped, so_far, later = (evidence(case, 2, gap, True) for gap in (1e9, 200, 280))
    survival = fitted(case).next_gap_survival([280], [2])[0, 0]
    assert survival == pytest.approx((later - stopped) / (so_far - stopped), abs=NEAR)


def test_a_subject_who_left_has_no_future():
    fit = fitted("gaps, terminal")
    each = fit.expected_events(400, by_subject=True)
    assert each["id"].to_list() == [1, 2, 3, 4]
    assert (each["mean"] > 0).to_list() == (fit.active() > 0).tolist() == [True, False, True, True]
    assert each["mean"].sum() == pytest.approx(fit.expected_events(400)["mean"][0])
    assert fit.next_gap()["median"].is_null().to_list() == [False, True, False, False]


@pytest.mark.parametrize("case", ["gaps", "gaps, stopping"])
def test_a_mean_is_the_area_under_its_survival_curve(case):
    fit, grid = fitted(case), np.linspace(0, 3100, 311)
    tables = fit.next_gap([1]), fit.predict(solved(case)[2])
    curves = fit.next_gap_survival(grid, [1]), fit.survival(solved(case)[2], grid)
    for table, curve in zip(tables, curves, strict=True):
        row = table.row(0, named=True)
        assert row["mean"] == pytest.approx(10 * (curve.sum() - 0.5), rel=2e-3)
        assert row["mean_lower"] < row["mean"] < row["mean_upper"]
        assert row["median_lower"] < row["median"] < min(row["mean"], row["median_upper"])


@pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")
@pytest.mark.parametrize("stopping", [0.0, 0.1])
def test_the_default_learns_how_many_stop(stopping):
    rng = np.random.default_rng(1)
    days = (rng.lognormal(3.4, 0.4, (200, 40)) * rng.lognormal(0, 0.2, (200, 1))).cumsum(axis=1)
    days[(rng.random(days.shape) < stopping).cumsum(axis=1) > 0] = np.inf
    days = np.column_stack([np.zeros(200), days])
    data = {"id": np.nonzero(days <= 365)[0], "day": days[days <= 365]}
    model = pt.GapTimes(subject="id", time="day", end="end")
    fit = model.fit(
        pl.DataFrame(data).with_columns(end=365.0), draws=200, burn_in=200, chains=1, seed=1
    )
    forecast = fit.expected_events(180, level=0.68).row(0, named=True)
    deviation = (forecast["upper"] - forecast["lower"]) / 2
    coming = ((days > 365) & (days <= 545)).sum()
    assert forecast["mean"] == pytest.approx(coming, abs=4 * deviation)
    assert deviation < 30
    assert fit.clusters()["stopping"].to_list() == pytest.approx(
        [stopping], abs=0.002 + stopping / 4
    )
    has_stopped = np.isinf(days[np.arange(200), (days <= 365).sum(axis=1)])
    active = fit.active()
    assert (1 - active).sum() == pytest.approx(
        has_stopped.sum(), abs=1 + 4 * np.sqrt(active @ (1 - active))
    )
    assert has_stopped[active < 0.01].all()
    assert fit.next_gap().height == 200
    assert not replace(model, cohesion=pt.NGG()).specification().stopping


@pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")
def test_intervals_at_risk_give_the_same_fit_as_their_gaps():
    model, data, *_ = solved("gaps, terminal")
    data = data.with_columns(stop=pl.col("gap").cum_sum().over("id"), seen=~pl.col("open"))
    data = data.with_columns(start=pl.col("stop") - pl.col("gap"))
    # Each interval is cut in two, as it is where a predictor changes.
    halves = [
        data.with_columns(stop=pl.col("stop") - 9, seen=False),
        data.with_columns(start=pl.col("stop") - 9),
    ]
    layout = {"gap": None, "censored": None, "start": "start", "stop": "stop", "event": "seen"}
    options = {"draws": 50, "burn_in": 0, "chains": 1, "seed": 1}
    fits = model.fit(data, **options), replace(model, **layout).fit(pl.concat(halves), **options)
    np.testing.assert_array_equal(fits[0].labels, fits[1].labels)
    with pytest.raises(pt.DataError, match="subject 1 has intervals that overlap"):
        replace(model, **layout).fit(pl.concat([data, halves[0]]))
