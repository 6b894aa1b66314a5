"""What a fitted `Mixture` gives, and what it refuses."""

import datetime
import pickle

import matplotlib.pyplot as plt
import numpy as np
import partita as pt
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from partita.sklearn import MixtureClusterer
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn.utils.estimator_checks import check_estimator

pytestmark = pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")
SHORT = {"draws": 60, "burn_in": 200, "chains": 2, "seed": 1, "threads": 1}


def mixed(rows, seed, holes=0.0):
    rng = np.random.default_rng(seed)
    group = rng.random(rows) < 0.4
    days = (rng.normal(size=rows) * 30 + 200 * group).astype(int)
    table = pl.DataFrame(
        {
            "$x_1$": rng.normal(size=rows) + 6 * group,
            "spent": np.exp(rng.normal(size=rows) / 2 + group),
            "visits": pl.Series(rng.poisson(2 + 4 * group), dtype=pl.UInt8),
            "day": [datetime.date(2024, 1, 1) + datetime.timedelta(int(day)) for day in days],
            "member": rng.random(rows) < 0.2 + 0.6 * group,
            "town": pl.Series(rng.choice(list("abc"), rows), dtype=pl.Enum(list("cba"))),
            "same": np.full(rows, 3),
        }
    )
    return pl.DataFrame([c.scatter(np.flatnonzero(rng.random(rows) < holes), None) for c in table])


TABLE = mixed(300, 0, holes=0.08)


@pytest.fixture(scope="module")
def fit():
    return pt.Mixture(TABLE.columns).fit(TABLE, **SHORT)


def test_impute_fills_the_holes_and_changes_nothing_else(fit):
    given = TABLE.with_row_index("id")
    filled = fit.impute(given)
    assert filled.schema == given.schema and not sum(filled.null_count().row(0))
    for column in given:
        is_there = column.is_not_null()
        assert filled[column.name].filter(is_there).equals(column.filter(is_there))
    assert_frame_equal(fit.impute(TABLE.to_dict()), filled.drop("id"))


def test_simulated_rows_are_like_fresh_ones(fit):
    simulated, fresh = fit.simulate(300, seed=2), mixed(300, 1)
    assert simulated.schema == TABLE.schema
    assert_frame_equal(simulated, fit.simulate(300, seed=2))
    for name in ("$x_1$", "spent", "visits", "day", "member"):
        pair = (table[name].to_physical().cast(pl.Float64) for table in (simulated, fresh))
        assert stats.ks_2samp(*pair, method="asymp").pvalue > 1e-3
    assert simulated.select(pl.corr("$x_1$", "visits")).item() > 0.5


def alone(name, values):
    others = (pl.lit(None, c.dtype).alias(c.name) for c in TABLE if c.name != name)
    return pl.DataFrame({name: values}).with_columns(others)


def test_each_margin_has_mass_one(fit):
    grid = np.linspace(-5, 30, 1500)
    for name in ("$x_1$", "spent"):
        heights = np.exp(fit.log_density(alone(name, grid)))
        assert heights.sum() * (grid[1] - grid[0]) == pytest.approx(1, abs=0.01)
    for name, values in {"visits": range(60), "town": list("abc")}.items():
        assert np.exp(fit.log_density(alone(name, values))).sum() == pytest.approx(1, abs=0.01)


def test_loo_is_near_the_score_of_fresh_rows():
    training, fresh = mixed(300, 2), mixed(600, 3)
    fit = pt.Mixture(training.columns).fit(training, **SHORT)
    loo, scores = fit.loo(), fit.log_density(fresh)
    error = np.hypot(loo.se / 300, scores.std() / np.sqrt(600))
    assert loo.elpd / 300 == pytest.approx(scores.mean(), abs=3 * error)
    assert loo.elpd < fit.log_density(training).sum()


def test_assign_agrees_with_the_partition_and_knows_a_stranger(fit):
    assigned = fit.assign(TABLE)
    assert (assigned["cluster"].to_numpy() == fit.partition()).mean() > 0.98
    np.testing.assert_allclose(assigned.drop("cluster").sum_horizontal(), 1)
    assert fit.assign(alone("$x_1$", [25.0]))["p_new"][0] > 0.5


def test_a_row_is_predicted_alike_in_any_company(fit):
    np.testing.assert_allclose(fit.log_density(TABLE)[70:75], fit.log_density(TABLE[70:75]))
    assert fit.log_density(TABLE[:0]).shape == (0,) and not fit.assign(TABLE[:0]).height
    assert not fit.impute(TABLE[:0]).height and not fit.simulate(0).height


def test_a_saved_fit_extends_as_a_longer_run(fit, tmp_path):
    fit.save(tmp_path / "fit")
    longer = pt.Mixture(TABLE.columns).fit(TABLE, **SHORT | {"draws": 100, "threads": 2})
    for copy in (pt.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        np.testing.assert_array_equal(copy.log_density(TABLE[:9]), fit.log_density(TABLE[:9]))
        assert_frame_equal(copy.simulate(9, seed=1), fit.simulate(9, seed=1))
        np.testing.assert_array_equal(copy.extend(40).labels, longer.labels)


def test_the_summary_comparison_and_plots(fit):
    text = fit.summary()
    assert text.startswith("Mixture: 300 rows") and "Left out as constant: 'same'" in text
    assert pt.compare(fit, fit.extend(5)).height == 2
    plt.switch_backend("agg")
    assert "$x_1$" in [label.get_text() for label in fit.plot.profiles().get_yticklabels()]
    for ax in (fit.plot.density(), fit.plot.density("day"), fit.plot.density("visits", "day")):
        ax.figure.canvas.draw()
        assert ax.get_xlabel() in TABLE.columns and ax.collections
    plt.close("all")


def test_mistakes_are_named(fit):
    with pytest.raises(pt.ModelError, match="no response"):
        fit.predict(TABLE)
    with pytest.raises(pt.DataError, match="spent"):
        fit.log_density(TABLE.drop("spent"))
    with pytest.raises(pt.ModelError, match="at least one column"):
        pt.Mixture([])
    with pytest.raises(pt.DataError, match="nothing to cluster"):
        pt.Mixture(["same"]).fit(TABLE)
    wide = pl.DataFrame(np.random.default_rng(0).normal(size=(5, 201)), orient="row")
    with pytest.raises(pt.DataError, match="at most 200 numeric"):
        pt.Mixture(wide.columns).fit(wide)


CELLS = st.none() | st.integers(-3, 3).map(float) | st.floats(-50, 50).map(lambda x: round(x, 3))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(CELLS, CELLS, st.sampled_from(["u", "v", None])), min_size=2, max_size=30)
)
def test_any_small_table_is_fitted_or_refused(rows):
    table = pl.DataFrame(rows, {"a": pl.Float64, "b": pl.Float64, "c": pl.String}, orient="row")
    try:
        fit = pt.Mixture(table.columns).fit(table, **SHORT | {"draws": 10, "chains": 1})
    except pt.DataError:
        return
    assert np.isfinite(fit.log_density(table)).all()
    assert not sum(fit.impute(table).null_count().row(0))
    assert not sum(fit.simulate(20, seed=0).null_count().row(0))


def test_check_estimator():
    estimator = MixtureClusterer(draws=30, burn_in=150, chains=1, threads=1, random_state=0)
    results = check_estimator(estimator, on_skip=None, on_fail=None)
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert sum(r["status"] == "passed" for r in results) > 35
