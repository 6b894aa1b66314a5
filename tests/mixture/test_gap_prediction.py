"""Forecasts for gap times. A known subject's law is a ratio of two enumerated evidences."""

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
