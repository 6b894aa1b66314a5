"""Every part, and each move alone, against the exact posterior."""

from dataclasses import replace

import numpy as np
import partita as pt
import pytest
from mixture.small_problems import (
    CASES,
    NESTED,
    UNLABELLED,
    assert_mean,
    assert_same_partitions,
    solved,
)
from partita.engine.moves import Moves

DRAWS = 20_000
NO_REGROUPING = {"patch_gibbs": False, "cluster_split_merge": False}
ALONE = {
    "Gibbs": Moves(split_merge=False, **NO_REGROUPING),
    "split-merge": Moves(gibbs=False, **NO_REGROUPING),
}
# Five standard errors of a probability whose value in a draw varies by 0.15 or so, with one
# effective draw in five.
NEAR = 5 * 0.15 / np.sqrt(DRAWS / 5)


def sample(case, moves):
    model, data, *_ = solved(case)
    return model.fit(data, draws=DRAWS, burn_in=200, chains=1, seed=5, threads=1, moves=moves)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("move", ALONE)
def test_each_move_alone_samples_the_posterior(case, move):
    assert_same_partitions(sample(case, ALONE[move]).labels[0], solved(case)[-1], most_error=0.025)


@pytest.mark.parametrize("case", NESTED)
@pytest.mark.parametrize("move", NO_REGROUPING)
def test_each_move_of_whole_patches_keeps_the_posterior(case, move):
    """Neither changes the patches, so each needs the sweep, which it outpaces between clusters."""
    labels = sample(case, replace(ALONE["Gibbs"], **{move: True})).labels[0]
    assert_same_partitions(labels, solved(case)[-1], most_error=0.012)


@pytest.mark.parametrize("case", ["probit", "censored", "nested, probit"])
def test_gibbs_that_reuses_proposed_parameters_samples_the_posterior(case):
    labels = sample(case, replace(ALONE["Gibbs"], reuse=6)).labels[0]
    assert_same_partitions(labels, solved(case)[-1], most_error=0.025)


@pytest.mark.parametrize("case", ["auxiliary", "exp", "probit", *NESTED])
def test_reallocating_two_patches_keeps_the_posterior(case):
    """It keeps the number of patches, so it needs the sweep too."""
    labels = sample(case, replace(ALONE["Gibbs"], reallocation=1.0)).labels[0]
    assert_same_partitions(labels, solved(case)[-1], most_error=0.025)


def can_be_held(model):
    spec = model.specification()
    return isinstance(spec.likelihood, pt.Gaussian) and not (spec.subject or spec.censored)


@pytest.mark.parametrize("case", [name for name, (model, _) in CASES.items() if can_be_held(model)])
def test_gibbs_with_held_parameters_samples_the_posterior(case):
    labels = sample(case, replace(ALONE["Gibbs"], held_from=2)).labels[0]
    assert_same_partitions(labels, solved(case)[-1], most_error=0.025)
    assert (labels != sample(case, ALONE["Gibbs"]).labels[0]).any()


def test_holding_parameters_keeps_the_posterior_under_a_learnt_prior():
    model, data = pt.PPMx(response="y", covariates=["z", "size"]), solved("exp")[1]
    held, collapsed = (
        model.fit(data, draws=3 * DRAWS, chains=1, seed=seed, moves=moves).labels[0]
        for seed, moves in enumerate([Moves(held_from=2), Moves()])
    )
    together = [
        (labels[:, :, None] == labels[:, None]).astype(float) for labels in (held, collapsed)
    ]
    assert_mean(together[0] - together[1], np.zeros(36), most_error=0.01)


@pytest.mark.parametrize("case", CASES)
def test_a_fit_and_its_predictions_are_exact(case):
    model, _, new, exact = solved(case)
    fit = sample(case, Moves())
    assert_same_partitions(fit.labels[0], exact, most_error=0.01)
    top = fit.top_partitions()["probability"].to_numpy()
    assert top == pytest.approx(exact.top_probabilities(), abs=2 * NEAR)
    shared = [trace[0] for name, trace in fit.traces().items() if name.startswith("beta[")]
    assert len(shared) == len(exact.coefficients)
    if shared:
        assert_mean(np.transpose(shared), exact.coefficients, most_error=0.01)

    row = fit.predict(new, level=0.8).row(0, named=True)
    if isinstance(model.likelihood, pt.Probit | pt.Ordinal):
        assert row["mean"] == pytest.approx(exact.mean(), abs=NEAR)
        for level in range(3 * isinstance(model.likelihood, pt.Ordinal)):
            assert row[f"p_{level}"] == pytest.approx(exact.density(level), abs=NEAR)
        return
    if isinstance(model, pt.GapTimes):
        assert exact.survival(row["median"]) == pytest.approx(0.5, abs=NEAR)
    else:
        assert row["mean"] == pytest.approx(exact.mean(), abs=2 * NEAR)
    assert exact.survival(row["lower"]) == pytest.approx(0.9, abs=NEAR)
    assert exact.survival(row["upper"]) == pytest.approx(0.1, abs=NEAR)
    y, width = row["mean"], row["upper"] - row["lower"]
    assert fit.density(new, [y])[0, 0] == pytest.approx(exact.density(y), abs=3 * NEAR / width)


@pytest.mark.parametrize("case", UNLABELLED)
@pytest.mark.parametrize("least_weight", [0.05, 1.0])
def test_moves_with_the_labels_summed_out_keep_the_posterior(case, least_weight):
    """They need the sweep for the lightest clusters, but make most of the changes themselves."""
    moves = replace(ALONE["Gibbs"], unlabelled=12, least_weight=least_weight)
    labels = sample(case, moves).labels[0]
    assert_same_partitions(labels, solved(case)[-1], most_error=0.012)
    assert (labels != sample(case, ALONE["Gibbs"]).labels[0]).any()


@pytest.mark.parametrize("case", ["auxiliary", "nested, probit", "nested, gaps"])
def test_a_sweep_that_is_spread_over_iterations_keeps_the_posterior(case):
    labels = sample(case, Moves(sweep_parts=3)).labels[0]
    assert_same_partitions(labels, solved(case)[-1], most_error=0.02)
