"""Reversible jump, for both likelihoods."""

import dataclasses

import numpy as np
import partita
import polars as pl
import pytest
from curves.cases import assert_draws_match, assert_within_error, given, kinked, listed
from partita.curves.sampled import Chains
from partita.reference.restricted import reversible_jump
from scipy import stats

PROBIT = partita.RestrictedDPM(
    "y",
    "x",
    alpha=0.8,
    degree=1,
    likelihood=partita.Probit(partita.Normal([0.2, -0.1], [[1.4, 0.2], [0.2, 0.9]])),
)


def binary(n=8):
    data = kinked(n, tied=True)
    return {"x": data["x"], "y": (data["y"] > np.median(data["y"])).astype(int)}


def sample_with(monkeypatch, model, data, moves, ends):
    def start(problem, schedule, threads):
        return Chains([partita._core.CurveModel.start(ends, 3, i) for i in range(4)], 6, moves)

    monkeypatch.setattr(Chains, "start", start)
    return model.fit(data, method="rjmcmc", draws=10_000, burn_in=100).labels


@pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")
@pytest.mark.parametrize(
    ("move", "reaches"),
    [("split_merge", lambda k: k > 0), ("shift", lambda k: k == 3), ("recut", lambda k: k > 1)],
)
def test_each_move_alone_keeps_the_posterior_over_what_it_can_reach(monkeypatch, move, reaches):
    model, data = given(alpha=2.0), kinked(9)
    truth = listed(model, data)
    weights = truth.probability * reaches(truth.k)
    weights /= weights.sum()
    labels = sample_with(monkeypatch, model, data, (move,), [2, 5, 9])
    law = np.bincount(truth.k, weights)[1:]
    assert_draws_match(labels, law, np.tensordot(weights, truth.together, 1))


@pytest.mark.parametrize(("model", "data"), [(given(2), kinked(9, tied=True)), (PROBIT, binary())])
def test_the_sampler_and_its_reference_match_enumeration(model, data):
    truth = listed(model, data)
    labels = model.fit(data, method="rjmcmc", draws=5000, seed=1).labels
    assert_draws_match(labels, truth.n_clusters, truth.coclustering)
    plain = reversible_jump(model, data, draws=2000, proposals=10)
    assert_draws_match(plain[None], truth.n_clusters, truth.coclustering)


@pytest.mark.parametrize("model", [given(), partita.RestrictedDPM("y", "x")])
def test_both_methods_agree_on_500_rows(model):
    data = kinked(500)
    exact, sampled = model.fit(data), model.fit(data, method="rjmcmc", draws=4000, seed=1)
    law = exact.n_clusters().filter(pl.col("probability") > 1e-3)
    assert_within_error(
        sampled.traces()["k"][..., None] == law["k"].to_numpy(), law["probability"].to_numpy()
    )
    some = np.arange(0, 500, 25)
    together = sampled.labels[..., some] == sampled.labels[..., :1]
    assert_within_error(together, exact.coclustering(some)[0])
    assert sampled.predict(data).to_numpy() == pytest.approx(
        exact.predict(data).to_numpy(), abs=0.05
    )


@pytest.mark.parametrize("x", [-2.5, 0.1, "seen"])
def test_a_probit_predicts_the_conditional_law_with_one_more_row(x):
    data = binary()
    x = data["x"][0] if x == "seen" else x
    longer = {"x": np.append(data["x"], x), "y": np.append(data["y"], 1)}
    ratio = listed(PROBIT, longer).log_evidence - listed(PROBIT, longer, without=8).log_evidence
    fit = PROBIT.fit(data, draws=10_000, seed=1)
    assert fit.predict({"x": [x]})["mean"][0] == pytest.approx(np.exp(ratio), abs=0.01)
    assert fit.density({"x": [x]}, [0, 1, 2])[0] == pytest.approx(
        [1 - np.exp(ratio), np.exp(ratio), 0], abs=0.01
    )


def test_a_probit_with_one_run_has_the_band_of_probit_regression():
    data, model = binary(30), dataclasses.replace(PROBIT, alpha=1e-9)
    prior = model.likelihood.prior
    beta = np.random.default_rng(0).multivariate_normal(prior.mean, prior.cov, 200_000)
    margins = (beta[:, :1] + beta[:, 1:] * data["x"]) * (2 * data["y"] - 1)
    weights, risk = stats.norm.cdf(margins).prod(axis=1), stats.norm.cdf(beta @ [1, 0.5])
    fit = model.fit(data, draws=5000, seed=1)
    band = fit.predict({"x": [0.5]}).row(0, named=True)
    below = [
        np.average(risk < band[limit], weights=weights) for limit in ("mean_lower", "mean_upper")
    ]
    assert below == pytest.approx([0.05, 0.95], abs=0.012)
    assert fit.runs()["beta[x]"][0] == pytest.approx(
        np.average(beta[:, 1], weights=weights), abs=0.03
    )


@pytest.mark.parametrize(("model", "data"), [(given(), kinked(8, tied=True)), (PROBIT, binary())])
def test_pointwise_likelihoods_give_the_leave_one_out_density(model, data):
    whole = listed(model, data).log_evidence
    expected = [np.exp(listed(model, data, without=row).log_evidence - whole) for row in range(8)]
    posterior = model.fit(data, draws=8000, seed=2).posterior
    pointwise = posterior.log_likelihood(0, 8)
    assert_within_error(np.exp(-pointwise) / expected, 1.0)
    assert posterior.log_likelihood(2, 5) == pytest.approx(pointwise[..., 2:5])


def test_two_labels_booleans_and_numbers_are_one_response():
    data = partita.datasets.alzheimers(120)
    model = partita.RestrictedDPM("diagnosis", "ratio", likelihood=partita.Probit())
    event = data["diagnosis"] == "disease"
    tables = data, data.with_columns(event), data.with_columns(event.cast(int))
    fits = [model.fit(table, seed=1) for table in tables]
    assert "diagnosis = disease" in fits[0].summary()
    assert all(fit.predict(data).equals(fits[0].predict(data)) for fit in fits)


def test_a_probit_follows_a_u_shaped_risk():
    data = partita.datasets.alzheimers()
    model = partita.RestrictedDPM("diagnosis", "ratio", likelihood=partita.Probit())
    predicted = model.fit(data, seed=1).predict(data)
    assert (predicted["mean"] - data["risk"]).abs().mean() < 0.06
    assert data["risk"].is_between(predicted["mean_lower"], predicted["mean_upper"]).mean() > 0.75


def test_perfect_separation_gives_a_finite_fit():
    x = np.linspace(0, 1, 80)
    model = partita.RestrictedDPM("y", "x", likelihood=partita.Probit())
    fit = model.fit({"x": x, "y": x > 0.5}, seed=1)
    low, high = fit.predict({"x": [0.2, 0.8]})["mean"]
    assert 0 < low < 0.05 < 0.95 < high < 1
    assert np.isfinite(fit.runs().to_numpy()).all()
