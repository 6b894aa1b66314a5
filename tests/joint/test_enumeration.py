"""Each move of `Mixture` alone, and its predictions, against the exact posterior."""

from functools import cache

import numpy as np
import partita as pt
import polars as pl
import pytest
from partita.engine.moves import Moves
from partita.reference.mixture import MixtureEnumeration

COHESION = pt.FiniteMixture(rate=2.0)
DRAWS, SAMPLES, REPEATS = 24_000, 6_000, 6
TABLES = {
    "numbers": {"a": [0.1, 0.5, 3.0, 3.9], "b": [1.0, 0.2, 2.5, 7.0]},
    "holes": {
        "a": [0.1, None, 3.0, 3.9],
        "b": [1.0, 0.2, None, 2.7],
        "c": ["u", "u", "v", None],
    },
    "levels": {"c": ["u", "u", "v", "w", None], "d": [True, True, False, None, False]},
    "rounded": {"a": [0, 1, 1, 3, 3], "c": ["u", "u", "v", "v", "v"]},
    "floor": {"a": [0.0, 0.0, 0.0, 0.0, 0.0, 0.4, 2.1]},
}
MOVES = {"Gibbs": Moves(split_merge=False), "split-merge": Moves(gibbs=False), "both": Moves()}


@cache
def sampled(case, move):
    model = pt.Mixture(list(TABLES[case]), COHESION)
    options = {"draws": DRAWS, "burn_in": 200, "chains": 1, "seed": 3, "threads": 1}
    return model.fit(TABLES[case], moves=MOVES[move], **options)


def enumerations(case, frame):
    """Independent ones, whose spread is the error of their numerical part."""
    posterior = sampled(case, "both").posterior
    settings = posterior.sampler.settings["response"]["columns"]
    values = posterior.encoding.tables(frame).response["columns"]
    samples = SAMPLES if len(values) < 7 else SAMPLES // 3
    return [
        MixtureEnumeration(settings, values, COHESION, samples, seed) for seed in range(REPEATS)
    ]


@cache
def solved(case):
    return enumerations(case, pl.DataFrame(TABLES[case]))


def assert_agree(draws, exact):
    batches = draws.reshape(40, len(draws) // 40, -1).mean(axis=1)
    exact = np.reshape(exact, (REPEATS, -1))
    error = np.sqrt(batches.var(axis=0, ddof=1) / 40 + exact.var(axis=0, ddof=1) / REPEATS)
    assert error.max() < 0.04, "too noisy to tell"
    np.testing.assert_array_less(
        abs(batches.mean(axis=0) - exact.mean(axis=0)), 4.5 * error + 0.002
    )


@pytest.mark.parametrize("case", TABLES)
@pytest.mark.parametrize("move", MOVES)
def test_each_move_samples_the_posterior(case, move):
    fit, exact = sampled(case, move), solved(case)
    labels = fit.labels[0]
    k = labels.max(axis=1, keepdims=True) == np.arange(labels.shape[1])
    assert_agree(k, [each.n_clusters() for each in exact])
    assert_agree(labels[:, :, None] == labels[:, None], [each.coclustering() for each in exact])
    assert_agree(fit.posterior.chains.part("relevant")[0], [each.relevant for each in exact])


def test_the_small_tables_have_the_latent_values_that_they_are_named_for():
    rounded, floor = (
        sampled(c, "both").posterior.encoding.numeric[0] for c in ("rounded", "floor")
    )
    assert rounded.settings["step"] > 0 and floor.settings["floor"] is not None


@pytest.mark.parametrize(
    ("case", "row"),
    [
        ("numbers", {"a": 1.0, "b": 1.5}),
        ("holes", {"a": None, "b": 2.0, "c": "v"}),
        ("levels", {"c": "u", "d": True}),
        ("rounded", {"a": 2, "c": "v"}),
    ],
)
def test_the_predictive_density_is_a_ratio_of_evidences(case, row):
    fit, frame = sampled(case, "both"), pl.DataFrame(TABLES[case])
    new, encoding = pl.DataFrame([row], frame.schema), fit.posterior.encoding
    after = enumerations(case, frame.vstack(new))
    ratios = [a.log_evidence - b.log_evidence for a, b in zip(after, solved(case), strict=True)]
    rows = encoding.tables(new)
    widths = sum(np.log(each.settings["step"] or 1) for each in encoding.numeric)
    by_draw = np.exp(fit.posterior.mixtures(4000).log_densities(rows, None)[0] + widths)
    relative = by_draw.std() / by_draw.mean()
    error = np.sqrt(np.var(ratios, ddof=1) / REPEATS + 2 * relative**2 / 4000)
    assert error < 0.06, "too noisy to tell"
    assert np.log(by_draw.mean()) == pytest.approx(np.mean(ratios), abs=4.5 * error)
    in_units = np.mean(ratios) - widths + encoding.log_jacobians(rows)[0]
    assert fit.log_density(new)[0] == pytest.approx(in_units, abs=4.5 * (error + relative / 14))
