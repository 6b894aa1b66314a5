"""The reference against results that are known in closed form, and its samplers against it."""

from dataclasses import replace

import numpy as np
import partita as pt
import pytest
from mixture.small_problems import BASE, COHESIONS, COMPLETE, assert_same_partitions, solved
from partita import reference
from partita.reference.cohesions import log_prior
from partita.reference.enumeration import partitions
from scipy import integrate, stats


@pytest.mark.parametrize("name", COHESIONS)
def test_each_cohesion_sums_to_one(name):
    logs = [log_prior(COHESIONS[name], [len(c) for c in clusters]) for clusters in partitions(6)]
    assert len(logs) == 203
    assert np.exp(logs).sum() == pytest.approx(1, abs=1e-6)


def test_two_subjects_by_hand():
    prior, data = BASE.likelihood.prior, COMPLETE.head(2)
    design = np.column_stack([np.ones(2), data["x"]])
    centre = design @ prior.mean
    spread = prior.b / prior.a * (np.eye(2) + design @ prior.cov @ design.T)
    together = stats.multivariate_t(centre, spread, 2 * prior.a).pdf(data["y"].to_numpy())
    apart = stats.t(2 * prior.a, centre, np.sqrt(np.diag(spread))).pdf(data["y"]).prod()
    model = pt.DPM(response="y", predictors=["x"], alpha=0.5, likelihood=BASE.likelihood)
    expected = together / (together + 0.5 * apart)
    assert reference.Enumeration(model, data).n_clusters()[0] == pytest.approx(expected)


def test_the_predictive_density_integrates_to_its_survival_function():
    exact, grid = solved("gaps")[-1], np.linspace(100, 200, 9)
    mass = integrate.simpson([exact.density(y) for y in grid], x=grid)
    assert mass == pytest.approx(exact.survival(100) - exact.survival(200), abs=1e-3)


@pytest.mark.parametrize(
    "case",
    [
        "NGG, both random",
        "finite mixture",
        "grouped",
        "probit, grouped, shared",
        "ordinal",
        "gaps, by occasion",
    ],
)
def test_the_plain_samplers_match_enumeration(case):
    model, data, _, exact = solved(case)
    labels = reference.sample(model, data, draws=800, burn_in=20, seed=1).labels
    assert_same_partitions(labels, exact, most_error=0.04)


def test_the_reference_guesses_no_prior():
    with pytest.raises(pt.ModelError, match="likelihood's prior"):
        reference.Enumeration(replace(BASE, likelihood=None), COMPLETE)
