"""Leave-one-out scores against real refits, and the comparison of fits."""

import dataclasses

import numpy as np
import partita
import polars as pl
import pytest
from partita import ModelError
from results.fits import CASES, Case, every_case, fitted

_RNG = np.random.default_rng(5)
_X = np.sort(_RNG.uniform(-2, 2, 10))
_Y = 20 * (np.where(_X < 0, -2, 2) + _RNG.normal(0, 0.5, 10))
DATA = pl.DataFrame({"x": _X, "y": _Y, "ill": _Y + _RNG.normal(0, 40, 10) > 0})
# A refit must have the same prior, so nothing is left to follow the data.
GAUSSIAN = partita.Gaussian(partita.NormalInverseGamma(mean=0, cov=10, a=2, b=200))
AUXILIARY = partita.Auxiliary(partita.NormalInverseWishart(0, 0.5, 3, 1), power=1)
PARTS = {"covariates": ["x"], "cohesion": partita.NGG(1, 0.2), "similarity": AUXILIARY}
MODELS = {
    "dpm": partita.DPM(response="y", predictors=["x"], alpha=1, likelihood=GAUSSIAN),
    "ppmx": partita.PPMx(response="y", likelihood=GAUSSIAN, **PARTS),
    "probit": partita.PPMx(
        response="ill", likelihood=partita.Probit(partita.Normal(0, 1)), **PARTS
    ),
    "curve": partita.RestrictedDPM(response="y", x="x", alpha=1, degree=1, likelihood=GAUSSIAN),
}


def refitted(model, row, seed):
    """The log predictive density of a row under a fit to all the others."""
    left, others = DATA[row], DATA.filter(np.arange(len(DATA)) != row)
    fit = Case(model, others).fit(draws=400, seed=seed)
    if model.response == "y":
        return np.log(fit.density(left, left["y"])[0, 0])
    probability = fit.predict(left)["mean"][0]
    return np.log(probability if left["ill"][0] else 1 - probability)


@pytest.mark.parametrize("name", MODELS)
def test_loo_matches_refits(name):
    model, seeds = MODELS[name], range(6)
    refits = np.array([[refitted(model, row, seed) for row in range(len(DATA))] for seed in seeds])
    scores = [Case(model, DATA).fit(draws=2000, seed=seed).loo() for seed in seeds]
    for column in ("elpd", "log_cpo"):
        ours = np.array([score.pointwise[column] for score in scores])
        error = np.sqrt((ours.var(0, ddof=1) + refits.var(0, ddof=1)) / len(seeds))
        assert error.max() < 0.05
        assert (np.abs(ours.mean(0) - refits.mean(0)) < 6 * error + 1e-9).all()


@every_case
def test_loo_does_not_depend_on_its_chunks(name, monkeypatch):
    whole = fitted(name).loo()
    monkeypatch.setattr("partita.results.loo._CHUNK_BYTES", 8 * 200 * 7)
    assert fitted(name).loo().pointwise.equals(whole.pointwise)
    assert len(whole.pareto_k) == fitted(name).labels.shape[2]
    assert abs(whole.lpml - whole.elpd) < whole.se
    assert abs(whole.waic / 2 + whole.elpd) < whole.se
    assert "PSIS-LOO" in repr(whole)


def test_compare_ranks_fits_with_paired_errors():
    data = CASES["ppmx"].data
    poor, good = Case(partita.DPM(response="y", predictors=[]), data).fit(), fitted("ppmx")
    table = partita.compare({"poor": poor, "good": good})
    differences = (poor.loo().pointwise["elpd"] - good.loo().pointwise["elpd"]).to_numpy()
    assert table["model"].to_list() == ["good", "poor"]
    assert table["elpd_diff"].to_list() == pytest.approx([0, differences.sum()])
    assert table["se_diff"].to_list() == pytest.approx([0, differences.std() * np.sqrt(len(data))])
    assert partita.compare(poor=poor, good=good).equals(table)
    assert partita.compare([poor, good])["model"].to_list() == ["1: PPMx", "0: DPM"]


def test_compare_refuses_what_is_not_comparable():
    case = CASES["dpm"]
    reordered = dataclasses.replace(case, data=case.data.reverse()).fit()
    for other in (reordered, fitted("probit")):
        with pytest.raises(ModelError, match="same responses"):
            partita.compare(fitted("dpm"), other)
    with pytest.raises(ModelError, match="takes fits"):
        partita.compare(case.model)
    with pytest.raises(ModelError, match="at least one"):
        partita.compare()
