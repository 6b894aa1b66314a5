"""The prior tools against enumeration, and the choice of tuning values."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import partita as pt
import pytest
from mixture.small_problems import (
    BASE,
    COHESIONS,
    SIMILARITIES,
    TABLES,
    assert_mean,
    assert_same_partitions,
)
from partita.reference import Enumeration
from partita.reference.cohesions import log_prior
from partita.reference.enumeration import partitions
from polars.testing import assert_frame_equal

pytestmark = pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")

FIXED = [name for name in COHESIONS if "random" not in name]
DATA = pt.datasets.three_regressions(90)
MODEL = pt.PPMx(response="y", covariates=["x1", "x2"], similarity=pt.Compactness())
SHORT = {"draws": 200, "burn_in": 200, "chains": 2, "seed": 1}


def law_of_k(cohesion, n):
    table = pt.prior_n_clusters(cohesion, n)
    return np.bincount(table["k"] - 1, table["probability"], minlength=n)


@pytest.mark.parametrize("name", FIXED)
def test_the_prior_law_of_k_matches_enumeration(name):
    exact = np.zeros(7)
    for clusters in partitions(7):
        exact[len(clusters) - 1] += np.exp(log_prior(COHESIONS[name], list(map(len, clusters))))
    assert law_of_k(COHESIONS[name], 7) == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize("name", ["NGG, steep", "Pitman-Yor", "finite mixture"])
def test_prior_partitions_have_that_law_beyond_enumeration(name):
    model = replace(MODEL, cohesion=COHESIONS[name], similarity=pt.NoSimilarity())
    labels = pt.prior_partitions(model, DATA.head(40), draws=20_000, chains=1, seed=1)[0]
    k = labels.max(axis=1, keepdims=True) == np.arange(40)
    assert_mean(k, law_of_k(COHESIONS[name], 40), most_error=0.01)


@pytest.mark.parametrize("name", ["auxiliary, powers", "Gower", "exp"])
def test_prior_partitions_given_covariates(name):
    model, data = replace(BASE, similarity=SIMILARITIES[name]), TABLES["holes"].head(6)
    # A response that is only known to exceed -1e9 says nothing.
    exact = Enumeration(replace(model, censored="open"), data.with_columns(y=-1e9, open=True))
    labels = pt.prior_partitions(model, data.drop("y"), draws=20_000, chains=1, seed=1)[0]
    assert_same_partitions(labels, exact, most_error=0.01)


@pytest.mark.parametrize("like", [None, pt.DP(), pt.PitmanYor(discount=0.2), pt.FiniteMixture()])
def test_a_cohesion_for_a_wanted_number_of_clusters(like):
    cohesion = pt.cohesion_for(8, 500, like)
    assert type(cohesion) is type(like or pt.NGG())
    assert law_of_k(cohesion, 500) @ np.arange(1, 501) == pytest.approx(8, abs=0.01)


def test_few_clusters_under_a_large_discount_need_a_negative_alpha():
    cohesion = pt.cohesion_for(10, 100, like=pt.PitmanYor(discount=0.5))
    assert cohesion.alpha == pytest.approx(-0.088, abs=0.001)
    assert law_of_k(cohesion, 100) @ np.arange(1, 101) == pytest.approx(10, abs=0.01)


def test_tuning_keeps_the_best_fit():
    tuned = pt.tune(MODEL, DATA, lam=[1e-4, 0.6, 50], **SHORT)
    assert tuned.scores["lam"][0] == tuned.model.similarity.lam == 0.6
    assert tuned.scores["elpd"][0] == pytest.approx(tuned.fit.loo().elpd)
    assert np.array_equal(tuned.fit.labels, tuned.model.fit(DATA, **SHORT).labels)


def test_tuning_powers_by_default_and_on_an_executor():
    model = replace(MODEL, similarity=None)
    scores = pt.tune(model, DATA, **SHORT).scores
    assert scores["elpd"].n_unique() == 5
    with ThreadPoolExecutor(2) as pool:
        assert_frame_equal(pt.tune(model, DATA, **SHORT, executor=pool).scores, scores)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: pt.tune(replace(MODEL, similarity=None), DATA, lam=[1]), "has no lam"),
        (lambda: pt.tune(MODEL, DATA, lam=[]), "lam must list"),
        (lambda: pt.prior_n_clusters(pt.DP(pt.Gamma(1, 1)), 10), "prior_partitions"),
        (lambda: pt.cohesion_for(20, 10), "clusters"),
    ],
)
def test_bad_requests(attempt, message):
    with pytest.raises(pt.ModelError, match=message):
        attempt()
