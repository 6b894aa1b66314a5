"""Simulation-based calibration of the default model, through the whole chain with its learnt prior.

The default prior follows the data's scale, so it is resolved once and then held, while parameters
are drawn from it and responses from them. Each true value must have a uniform posterior rank.
"""

from dataclasses import replace

import numpy as np
import partita as pt
import polars as pl
import pytest
from partita.engine.moves import Moves
from partita.mixture.problem import Problem
from partita.mixture.sampler import Sampler
from partita.running.length import Request
from partita.running.workers import Workers
from scipy import stats

REPEATS, DRAWS, SUBJECTS, ROWS = 200, 19, 10, 4
MODEL = pt.PPMx(response="y", covariates=["z"], predictors=["x"])
PROBIT = replace(MODEL, response="event", likelihood=pt.Probit())
SHARED = {"shared": ["w"], "shared_prior": pt.Normal(0, 0.3)}
MODELS = {
    "Gaussian": MODEL,
    "Gaussian, shared": replace(MODEL, **SHARED),
    "Gaussian, not nested": replace(MODEL, nested=False),
    "probit": PROBIT,
    "probit, shared": replace(PROBIT, **SHARED),
    "effects, shared": replace(MODEL, subject="id", **SHARED),
    "effects, probit": replace(PROBIT, subject="id", **SHARED),
    "missing": replace(MODEL, predictors=["x?"], shared=["w?"], shared_prior=pt.Normal(0, 0.3)),
    "rounded, with a floor": replace(MODEL, response="score", **SHARED),
}


def table(model):
    rng, rows = np.random.default_rng(1), SUBJECTS * (ROWS if model.subject else 2)
    x, w, y = rng.normal(size=(3, rows))
    owner = np.arange(rows) // (ROWS if model.subject else 1)
    columns = {"id": owner, "z": rng.normal(size=rows)[owner], "x": x, "w": w, "y": y}
    columns |= {"event": y > 0, "score": y.round().clip(0)}
    holed = {"x?": np.where(owner % 3, x, np.nan), "w?": np.where(owner % 4, w, np.nan)}
    return pl.DataFrame(columns | holed).fill_nan(None)


def draw_base(prior, rng):
    """The mean, the spreads and the noise's scale, by rejection, as the limits tilt the
    horseshoe."""
    while True:
        cauchy = abs(rng.standard_cauchy(5))
        own = cauchy[0] * cauchy[1]
        spreads = np.array(
            [prior["intercept_spread"] * cauchy[2], prior["slope_spread"] * cauchy[3] * cauchy[4]]
        )
        mean = rng.normal(0, [prior["slab"], own])
        if (
            1e-3 < spreads.min() <= spreads.max() < prior["most_spread"]
            and spreads[0] > prior["least_intercept_spread"]
            and own > 1e-3 * min(1, prior["mean_scale"] ** 0.5)
            and (mean[1] / prior["slab"]) ** 2 / 2 < rng.exponential()
        ):
            return mean, spreads, prior["least_scale"] + rng.exponential(prior["mean_scale"])


def simulate(problem, labels, rng):
    """The tables with a new response, and the values behind it."""
    settings, tables = problem.settings["response"]["regression"], dict(problem.tables.response)
    has_noise, k = problem.spec.likelihood.has_noise, labels.max() + 1
    owner = np.arange(len(tables["rows"])) // (ROWS if problem.spec.subject else 1)
    mean, spreads, scale = draw_base(settings["hierarchy"], rng)
    noise = np.sqrt(scale / rng.gamma(settings["shape"], size=k)) if has_noise else np.ones(k)
    truth = {"clusters": k, "base_mean": mean[1], "base_precision": spreads[1] ** -2}
    truth |= {"base_scale": scale} if has_noise else {}
    x = np.hstack([tables["rows"][:, :2], tables.get("shared", np.zeros((len(owner), 1)))])
    picks = rng.random(len(owner))
    for row, column, spread, *candidates in tables.get("missing", []):
        chosen = candidates[int(picks[int(row)] * len(candidates))]
        x[int(row), int(column)] = rng.normal(chosen, spread)
    errors = rng.normal(size=len(owner))
    if "effects" in tables:
        scales = np.array(settings["effect_scales"])
        root = np.tril(scales[:, None] * rng.standard_cauchy((len(scales), len(scales))))
        errors += (
            tables["effects"] * (rng.normal(size=(SUBJECTS, len(scales))) @ root.T)[owner]
        ).sum(axis=1)
        truth["effect_root"] = root[-1, -1]
    y = (x[:, :2] * rng.normal(mean, noise[:, None] * spreads)[labels[owner]]).sum(axis=1) + noise[
        labels[owner]
    ] * errors
    if settings["shared"]:
        truth["shared"] = rng.normal(0, settings["shared"]["precision"][0] ** -0.5)
        y += truth["shared"] * x[:, 2]
    if "limits" in tables:
        tables["limits"] = np.column_stack(
            [np.where(y < 0, -np.inf, np.floor(y)), np.floor(y).clip(-1) + 1]
        )
    tables["rows"] = np.column_stack([tables["rows"][:, :2], y if has_noise else y > 0])
    return replace(problem.tables, response=tables), truth


@pytest.mark.parametrize("name", MODELS)
def test_the_default_model_is_calibrated(name):
    model, rng = MODELS[name], np.random.default_rng(0)
    data = table(model)
    problem = Problem.prepare(model.specification(), data)
    powers = replace(model, similarity=pt.Auxiliary(power=problem.powers), nested=problem.is_nested)
    partitions = pt.prior_partitions(powers, data, draws=REPEATS, thin=20, chains=1, seed=1)[0]
    truths, draws = [], []
    for seed, labels in enumerate(partitions):
        tables, truth = simulate(problem, labels, rng)
        request = Request.checked(DRAWS, 600, 40, 1, seed)
        chains, _ = Sampler(problem.settings, tables, Moves()).start(request, Workers(1, False))
        truths.append(list(truth.values()))
        draws.append([chains.part(part)[0, :, -1] for part in truth])
    # Signs in the effects' factor mean nothing, and the noise breaks ties in k.
    truths, draws = (abs(np.array(each)) for each in (truths, draws))
    truths, draws = (each * (1 + 1e-9 * rng.random(each.shape)) for each in (truths, draws))
    for part, true, drawn in zip(truth, truths.T, draws.swapaxes(0, 1), strict=True):
        ranks = (drawn < true[:, None]).sum(axis=1)
        assert stats.chisquare(np.bincount(ranks // 4, minlength=5)).pvalue > 5e-4, part
    # A sampler that ignored the data would have uniform ranks too.
    told = list(truth).index("effect_root") if model.subject else -1
    assert stats.spearmanr(truths[:, told], np.median(draws[:, told], axis=1)).statistic > 0.15
