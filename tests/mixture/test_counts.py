"""Counts: against enumeration, and what a default fit makes of everyday kinds."""

import pickle

import numpy as np
import partita as pt
import polars as pl
import pytest
from mixture.small_problems import COUNTS, assert_mean, assert_same_partitions, solved
from partita import reference
from partita.engine.moves import Moves
from scipy import stats

pytestmark = pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")

SHORT = {"draws": 250, "burn_in": 250, "chains": 2, "seed": 1}
NEAR = 0.012
"""Five standard errors of a probability from the draws, and the enumeration's own error."""


@pytest.mark.parametrize("case", COUNTS)
@pytest.mark.parametrize("moves", [Moves(split_merge=False), Moves(gibbs=False)])
def test_a_fit_and_its_predictions_are_exact(case, moves):
    model, data, new, exact = solved(case)
    fit = model.fit(data, draws=20_000, burn_in=200, chains=1, seed=5, threads=1, moves=moves)
    assert_same_partitions(fit.labels[0], exact, most_error=0.025)
    if model.shared:
        assert_mean(fit.traces()["beta[dose]"][0], exact.coefficients, most_error=0.01)
    masses = [exact.density(count) for count in (0, 3)]
    assert fit.density(new, [0, 3, 2.5, -1])[0] == pytest.approx([*masses, 0, 0], abs=NEAR)
    assert fit.survival(new, [4.5])[0, 0] == pytest.approx(exact.survival(4), abs=NEAR)


@pytest.mark.parametrize("case", ["counts, grouped, shared", "gaps, terminal"])
def test_the_reference_sampler_agrees(case):
    model, data, _, exact = solved(case)
    labels = reference.sample(model, data, draws=400, burn_in=20, seed=1).labels
    assert_same_partitions(labels, exact, most_error=0.06)


def simulated(rng, rate, spread=0.0, zeros=0.0, n=500):
    x, treated, years = rng.normal(size=n), rng.integers(0, 2, n), rng.lognormal(0, 0.7, n)
    mean = years * rate * np.exp(0.4 * x - 0.5 * treated)
    y = rng.poisson(mean * rng.lognormal(-(spread**2) / 2, spread, n)) * (rng.random(n) >= zeros)
    return pl.DataFrame(
        {"y": y, "x": x, "treated": treated, "years": years, "truth": mean * (1 - zeros)}
    )


MODEL = pt.PPMx(
    response="y", covariates=["x"], shared=["treated"], likelihood=pt.Counts(), exposure="years"
)


@pytest.mark.parametrize(("rate", "spread"), [(0.2, 0), (3, 0), (3, 0.7), (1e6, 0.3)])
def test_one_regression_gives_one_cluster_and_its_rate_ratio(rate, spread):
    rng = np.random.default_rng(2)
    fit, new = MODEL.fit(simulated(rng, rate, spread), **SHORT), simulated(rng, rate, spread, n=200)
    assert fit.partition().max() == 0
    effect = fit.coefficients(0.99).row(0, named=True)
    assert effect["lower"] < -0.5 < effect["upper"]
    predicted = fit.predict(new)
    assert predicted["mean"].sum() == pytest.approx(new["truth"].sum(), rel=0.1 + 0.1 / rate**0.5)
    assert new["y"].is_between(predicted["lower"], predicted["upper"]).mean() > 0.84
    # The limits are the whole numbers at which the law passes each tail.
    upper = predicted["upper"][0]
    assert upper % 1 == 0
    before, at = fit.survival(new[:1], [upper - 1, upper])[0]
    assert before + 1e-3 > 0.05 > at - 1e-3


def test_excess_zeros_and_a_saved_fit():
    data = simulated(np.random.default_rng(3), 8, zeros=0.3)
    fit, new = MODEL.fit(data, **SHORT), {"x": [0.0], "treated": [0], "years": [1.0]}
    expected = 0.7 * stats.poisson.pmf([0, 3, 8], 8) + [0.3, 0, 0]
    masses = fit.density(new, np.arange(80))[0]
    assert masses[[0, 3, 8]] == pytest.approx(expected, rel=0.25)
    assert masses @ np.arange(80) == pytest.approx(fit.predict(new)["mean"][0], rel=0.02)
    assert pickle.loads(pickle.dumps(fit)).predict(new).equals(fit.predict(new))
    longer = fit.predict(new | {"years": [1e6]})["mean"][0]
    assert longer == pytest.approx(1e6 * fit.predict(new)["mean"][0])


@pytest.mark.parametrize(
    ("change", "message"),
    [({"y": 1.5}, "'y' is 1.5 in row 0"), ({"y": 0}, "0 in every row"), ({"years": 0}, "'years'")],
)
def test_bad_counts_are_refused(change, message):
    with pytest.raises(pt.DataError, match=message):
        MODEL.fit(simulated(np.random.default_rng(0), 1, n=20).with_columns(**change))


def test_exposure_needs_counts():
    with pytest.raises(pt.ModelError, match="Counts"):
        pt.PPMx(response="y", covariates=["x"], exposure="years")
