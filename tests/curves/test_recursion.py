"""The exact route against enumeration, and against the reference where that is too long."""

import numpy as np
import partita
import polars as pl
import pytest
from curves.cases import (
    assert_draws_match,
    given,
    kinked,
    law_of_k,
    listed,
)
from hypothesis import given as for_all
from hypothesis import strategies as st
from partita.reference.restricted import Recursion


@pytest.mark.parametrize("degree", [0, 1, 2, 3])
@pytest.mark.parametrize("tied", [False, True])
def test_the_posterior_is_that_of_enumeration(degree, tied):
    model, data = given(degree), kinked(9, degree, tied)
    fit, truth = model.fit(data, method="exact"), listed(model, data)
    assert fit.log_evidence == pytest.approx(truth.log_evidence, abs=1e-9)
    assert law_of_k(fit, truth.k.max()) == pytest.approx(truth.n_clusters, abs=1e-10)
    assert fit.coclustering() == pytest.approx(truth.coclustering, abs=1e-10)
    assert fit.coclustering([5, 2]) == pytest.approx(truth.coclustering[np.ix_([5, 2], [5, 2])])
    top, order = fit.top_partitions(20), np.argsort(-truth.probability)[:20]
    assert top["probability"].to_numpy() == pytest.approx(truth.probability[order], abs=1e-10)
    for labels, index in zip(map(np.array, top["labels"]), order, strict=True):
        assert (np.equal.outer(labels, labels) == truth.together[index]).all()
    rows = np.unique(data["x"], return_index=True)[1]
    apart = 1 - truth.coclustering[rows[:-1], rows[1:]]
    assert fit.boundaries()["probability"].to_numpy() == pytest.approx(apart, abs=1e-10)
    assert Recursion(model, data).coclustering() == pytest.approx(truth.coclustering, abs=1e-10)


@pytest.mark.parametrize("x", [-3.0, 0.123, 2.5, "seen"])
def test_the_density_is_the_conditional_law_with_one_more_row(x):
    model, data = given(), kinked(8, tied=True)
    x = data["x"][0] if x == "seen" else x
    longer = {"x": np.append(data["x"], x), "y": np.append(data["y"], 1.3)}
    ratio = listed(model, longer).log_evidence - listed(model, longer, without=8).log_evidence
    assert model.fit(data).density({"x": [x]}, [1.3])[0, 0] == pytest.approx(np.exp(ratio))


@pytest.mark.parametrize("firmness", [1e3, 1e12])
def test_a_firm_prior_keeps_its_digits(firmness):
    prior = partita.NormalInverseGamma([0.4, -0.3, 0.2], np.array([1, 2, 3]) / firmness, 3, 1)
    model = partita.RestrictedDPM("y", "x", alpha=1, degree=2, likelihood=partita.Gaussian(prior))
    fit, truth = model.fit(kinked(20)), Recursion(model, kinked(20))
    assert fit.log_evidence == pytest.approx(truth.log_evidence, abs=1e-9)
    assert fit.predict({"x": [0.3]})["mean"][0] == pytest.approx(truth.mean(0.3), abs=1e-9)
    assert fit.density({"x": [0.3]}, [1.0])[0, 0] == pytest.approx(truth.density(0.3, 1.0))


@pytest.mark.parametrize("alpha", [0.3, 4.0])
def test_the_prior_keeps_the_dirichlet_process_law_of_k(alpha):
    # With the coefficients and noise as good as known, the response says nothing of the partition.
    known = partita.Gaussian(partita.NormalInverseGamma(0, 1e-14, 1e8, 1e8))
    fit = partita.RestrictedDPM("y", "x", alpha=alpha, degree=0, likelihood=known).fit(kinked(40))
    expected = np.ones(1)
    for seated in range(1, 40):
        expected = np.convolve(expected, np.array([seated, alpha]) / (seated + alpha))
    assert law_of_k(fit, 40) == pytest.approx(expected, abs=1e-5)


def recovering():
    """One long run looks hopeless at the first outlier, and wins once noise like it abounds."""
    random = np.random.default_rng(1)
    y = np.where(np.arange(90) % 9 == 8, random.normal(0, 6, 90), random.normal(0, 0.3, 90))
    return {"x": np.linspace(-2, 2, 90), "y": y}


def staircase():
    x = np.linspace(-2, 2, 120)
    return {
        "x": x,
        "y": 4 * (np.arange(120) // 3 % 2) + np.random.default_rng(2).normal(0, 0.3, 120),
    }


@pytest.mark.parametrize("data", [kinked(110, tied=True), recovering(), staircase()])
@pytest.mark.parametrize("alpha", [1e-4, 30.0])
def test_pruning_changes_nothing(data, alpha):
    model = given(alpha=alpha)
    fit, truth = model.fit(data, method="exact"), Recursion(model, data)
    assert fit.posterior.solution.dropped() < 1e-9
    assert fit.log_evidence == pytest.approx(truth.log_evidence, abs=1e-8)
    assert law_of_k(fit, len(truth.n_clusters)) == pytest.approx(truth.n_clusters, abs=1e-9)
    assert fit.coclustering() == pytest.approx(truth.coclustering(), abs=1e-9)
    x = [-2.5, data["x"][7], 1.001]
    assert fit.predict({"x": x})["mean"].to_list() == pytest.approx(
        list(map(truth.mean, x)), abs=1e-8
    )
    assert fit.density({"x": x[2:]}, [1.0])[0, 0] == pytest.approx(truth.density(x[2], 1.0))


@for_all(
    st.lists(st.tuples(st.integers(-4, 4), st.floats(-9, 9)), min_size=2, max_size=9),
    st.integers(0, 3),
    st.floats(-6, 6),
)
def test_any_small_table_matches_the_reference(rows, degree, x):
    model, data = given(degree), dict(zip("xy", np.array(rows, float).round(3).T, strict=True))
    fit, truth, x = model.fit(data), Recursion(model, data), round(x, 1)
    assert fit.log_evidence == pytest.approx(truth.log_evidence, abs=1e-7)
    predicted = fit.predict({"x": [x]}, level=0.8).row(0, named=True)
    assert predicted["mean"] == pytest.approx(truth.mean(x), abs=1e-7)
    weights, laws = truth.places(x)
    assert weights @ laws.cdf(predicted["lower"]) == pytest.approx(0.1, abs=1e-4)
    assert weights @ laws.cdf(predicted["upper"]) == pytest.approx(0.9, abs=1e-4)


def test_bands_of_a_long_series_hold_their_level():
    fit, x = given().fit(kinked(600)), np.linspace(-1.9, 1.9, 9)
    for row in fit.predict({"x": x}).with_columns(x=x).iter_rows(named=True):
        grid = np.linspace(row["lower"], row["upper"], 41)
        density = fit.density({"x": [row["x"]]}, (grid[1:] + grid[:-1]) / 2)
        assert density.sum() * (grid[1] - grid[0]) == pytest.approx(0.9, abs=0.005)


def test_draws_follow_the_posterior():
    model, data = given(), kinked(9, tied=True)
    truth = listed(model, data)
    labels = model.fit(data, draws=5000, seed=1).labels
    assert labels.dtype == np.uint8
    assert_draws_match(labels, truth.n_clusters, truth.coclustering)


def test_the_grid_stays_close_to_the_exact_posterior(monkeypatch):
    data, model = kinked(1500), given()
    exact = model.fit(data)
    monkeypatch.setattr("partita.models.restricted._AFFORDABLE_GIVEN", 1000)
    grid = model.fit(data)
    assert "exact recursion" in exact.summary()
    assert "on a grid, an approximation" in " ".join(grid.summary().split())
    assert grid.log_evidence is None
    assert law_of_k(grid, 40) == pytest.approx(law_of_k(exact, 40), abs=0.05)
    near, far = (fit.boundaries()["probability"].cum_sum().to_numpy() for fit in (exact, grid))
    assert near == pytest.approx(far, abs=0.15)
    differences = (grid.predict(data) - exact.predict(data)).select(pl.all().abs())
    assert differences["mean", "lower", "upper"].to_numpy().max() < 0.03
    # Beside a jump the curve's law has two modes, and a band's limit can leap between them.
    assert np.quantile(differences["mean_lower", "mean_upper"].to_numpy(), 0.995) < 0.03
