"""A wild value in one row must not spoil the fit of the others, and a code is refused."""

from dataclasses import replace

import numpy as np
import partita as pt
import polars as pl
import pytest
from mixture.small_problems import BASE, COMPLETE, SIMILARITIES, assert_same_partitions
from partita.data.scales import is_wild
from partita.datasets import misclassified, three_regressions
from partita.engine.moves import Moves
from partita.reference import Enumeration

pytestmark = pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")

DATA, NEW = three_regressions(300, seed=3), three_regressions(100, seed=9)
MODEL = pt.PPMx(response="y", covariates=["x1", "x2", "x3", "x4"])
SCHEDULE = {"draws": 200, "burn_in": 300, "chains": 2, "seed": 1}


def with_value(data, names, value=87_654, row=0):
    return data.with_columns(data[name].clone().scatter(row, value) for name in names)


@pytest.mark.parametrize("likelihood", [pt.Gaussian(), pt.SkewNormal()])
@pytest.mark.parametrize("names", [["x1"], ["y"], ["x1", "x2"], ["x1", "x2", "y"]], ids=" ".join)
def test_the_other_rows_keep_their_clusters_and_intervals(names, likelihood):
    model = replace(MODEL, likelihood=likelihood)
    clean, spoilt = (model.fit(data, **SCHEDULE) for data in (DATA, with_value(DATA, names)))
    assert misclassified(spoilt.partition()[1:], DATA["group"][1:]) < 0.02
    before, after = clean.predict(NEW), spoilt.predict(NEW)
    for column in ["lower", "upper", *["mean"] * ("y" not in names)]:
        change = (after[column] - before[column]).abs() / (before["upper"] - before["lower"])
        assert change.median() < 0.05
    assert f"{names[0]!r} in row 0 (87654.0)" in " ".join(str(spoilt.summary()).split())
    assert "far from the rest" not in " ".join(str(clean.summary()).split())


def test_a_probit_keeps_its_slope():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    data = pl.DataFrame({"x": x, "y": 1.5 * x + rng.normal(size=400) > 0})
    model = pt.PPMx(response="y", covariates=["x"], likelihood=pt.Probit())
    risk = model.fit(with_value(data, ["x"]), **SCHEDULE).predict({"x": [-1.0, 1.0]})["mean"]
    assert risk.to_list() == pytest.approx([0.07, 0.93], abs=0.08)


@pytest.mark.parametrize("moves", [Moves(split_merge=False), Moves(gibbs=False)])
@pytest.mark.parametrize("names", [["x"], ["z"], ["y"], ["x", "z", "y"]], ids=" ".join)
def test_the_sampler_stays_exact(names, moves):
    model = replace(BASE, similarity=SIMILARITIES["auxiliary"])
    data = with_value(COMPLETE, names, value=400_000)
    assert all(is_wild(data[name].to_numpy())[0] for name in names)
    fit = model.fit(data, draws=20_000, burn_in=200, chains=1, seed=5, moves=moves)
    assert_same_partitions(fit.labels[0], Enumeration(model, data), most_error=0.025)


@pytest.mark.parametrize("name", ["y", "x2"])
def test_a_value_too_far_to_compute_with_is_named_by_its_own_row(name):
    data = with_value(DATA, [name], value=9.9e36, row=17).with_columns(id=pl.int_range(300) % 7)
    with pytest.raises(pt.DataError, match=rf"'{name}' .* row 17 \(9.9e\+36\).* make it null"):
        pt.PPMx(response="y", covariates=[], predictors=["x2"], subject="id").fit(data)


@pytest.mark.parametrize("seed", range(10))
def test_only_values_beyond_a_leap_are_wild(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(100, 3000)
    for values in (
        rng.normal(1e9, 1, size),
        rng.lognormal(0, 1, size),
        rng.exponential(size=size) * (rng.random(size) < 0.2),
        rng.integers(1, 6, size).astype(float),
    ):
        values[0] = np.nan
        assert not is_wild(values).any()
        values[[3, 5]] += [-9_999, 999_999]
        assert np.flatnonzero(is_wild(values)).tolist() == [3, 5]


@pytest.mark.parametrize("name", ["y", "x2"])
@pytest.mark.parametrize("rows", [[17], range(17, 300, 7), range(17, 300)], ids=len)
def test_a_code_is_refused_at_any_share_of_the_rows(name, rows):
    with pytest.raises(pt.DataError, match=rf"'{name}' has -999 in rows? 17.* null"):
        MODEL.fit(with_value(DATA, [name], value=-999, row=list(rows)))


def test_a_column_that_is_mostly_rounding_residue_is_fitted():
    rng = np.random.default_rng(0)
    base, dose = rng.uniform(0, 9, 300), rng.uniform(1, 2, 300) * (rng.random(300) < 0.06)
    x = base * 0.1 * 10 + dose - base + rng.normal(0, 1e-16, 300)
    assert not is_wild(x).any()
    data = {"x": x, "y": 3 * dose + rng.normal(0, 0.3, 300)}
    fit = pt.PPMx(response="y", covariates=["x"]).fit(data, **SCHEDULE)
    assert fit.predict({"x": [0, 1.5]})["mean"].to_list() == pytest.approx([0, 4.5], abs=0.4)
