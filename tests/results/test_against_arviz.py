"""R-hat, effective sample size and PSIS, against ArviZ's."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from partita import _core
from partita.results.convergence import Diagnosis
from scipy.signal import lfilter
from scipy.special import logsumexp


def traces(seed, chains, draws):
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((chains, draws))
    slow, alternating = (lfilter([1], [1, -rho], noise) for rho in (0.95, -0.6))
    ladder = np.arange(1, chains + 1)[:, None]
    return np.array([noise, slow, alternating, np.round(slow), noise + ladder, noise * ladder])


def diagnosis(trace):
    return Diagnosis({"x": _core.diagnose(trace[None].astype(float), 1)[0]}, *trace.shape)


@pytest.mark.parametrize(("chains", "draws"), [(4, 1000), (2, 101), (3, 4), (4, 9), (4, 14)])
def test_r_hat_and_effective_size(chains, draws):
    stacked = traces(draws, chains, draws)
    r_hat, ess = np.transpose(_core.diagnose(stacked, 1))
    np.testing.assert_allclose(r_hat, array_stats.rhat(stacked), rtol=1e-6)
    np.testing.assert_allclose(ess, array_stats.ess(stacked, method="bulk"), rtol=1e-6)


def test_constant_traces_agree_unless_each_chain_has_its_own_constant():
    assert diagnosis(np.full((4, 100), 3)).values["x"] == (1, 400)
    assert "inf for x" in diagnosis(np.repeat([[2], [3]], 100, axis=1)).complaint()


def test_rounding_that_differs_between_chains_is_no_disagreement():
    two_states = np.random.default_rng(0).choice([-512.3, -519.8], (4, 500), p=[0.95, 0.05])
    assert diagnosis(two_states + 1e-11 * np.arange(4)[:, None]).complaint() is None


def test_one_chain_is_judged_by_its_halves():
    noise = np.random.default_rng(0).standard_normal((1, 400))
    assert diagnosis(noise).complaint() is None
    assert "two halves" in diagnosis(noise + np.linspace(0, 4, 400)).complaint()


def test_too_few_draws_give_no_verdict():
    few = diagnosis(np.array([[1, 2, 3], [7, 8, 9]]))
    assert few.table().row(0) == ("x", None, None)
    assert few.complaint() is None


@pytest.mark.parametrize(("chains", "draws"), [(1, 20), (2, 10), (4, 4), (4, 20), (4, 60)])
def test_short_runs_of_independent_draws_raise_no_alarm(chains, draws):
    values = _core.diagnose(np.random.default_rng(1).standard_normal((2000, chains, draws)), 1)
    alarms = sum(Diagnosis({"x": pair}, chains, draws).complaint() is not None for pair in values)
    assert alarms <= 8  # Of 2 expected at the stated rate.


@pytest.mark.parametrize("draws", [100, 2001])
def test_psis(draws):
    rng = np.random.default_rng(2)
    values = -0.5 * (rng.standard_normal((draws, 21)) * np.linspace(0.05, 1.5, 21) + 1) ** 2 - 900
    elpd, log_cpo, waic, pareto_k, effective = _core.leave_one_out(values, 2).T
    log_weights, expected_k = array_stats.psislw(values.T.copy(), r_eff=1)
    np.testing.assert_allclose(pareto_k, expected_k, atol=1e-7)
    np.testing.assert_allclose(elpd, logsumexp(log_weights + values.T, axis=1), atol=1e-8, rtol=0)
    np.testing.assert_allclose(log_cpo, np.log(draws) - logsumexp(-values, axis=0), rtol=1e-12)
    fitted = logsumexp(values, axis=0) - np.log(draws)
    np.testing.assert_allclose(waic, fitted - values.var(axis=0), rtol=1e-12)
    np.testing.assert_allclose(
        np.log(effective), 2 * logsumexp(-values, axis=0) - logsumexp(-2 * values, axis=0)
    )


def test_psis_of_a_constant_is_that_constant():
    for draws in (1, 3, 1000):
        *scores, pareto_k, effective = _core.leave_one_out(np.full((draws, 1), -2.5), 1)[0]
        assert scores == pytest.approx([-2.5] * 3)
        assert np.isnan(pareto_k)
        assert effective == pytest.approx(draws)
