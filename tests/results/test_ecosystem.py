"""ArviZ and scikit-learn, and the errors when an extra is not installed."""

import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from partita import datasets
from partita.sklearn import PPMxClassifier, PPMxRegressor
from results.fits import CASES, every_case, fitted
from sklearn.model_selection import KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

pytestmark = pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")
SHORT = {"draws": 30, "burn_in": 30, "chains": 1, "threads": 1, "random_state": 0}


@every_case
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_arviz_gets_our_diagnostics_and_loo(name):
    import arviz_stats

    fit = fitted(name)
    tree = fit.to_arviz()
    theirs = arviz_stats.summary(tree, round_to="none").rename(
        {"total_log_likelihood": "log_likelihood"}
    )
    for quantity, r_hat, _ in fit.diagnostics().iter_rows():
        if np.ptp(fit.traces()[quantity]):
            assert theirs.loc[quantity, "r_hat"] == pytest.approx(r_hat, abs=0.02)
    assert arviz_stats.loo(tree).elpd == pytest.approx(fit.loo().elpd, abs=0.5)


def test_arviz_plots_the_traces():
    import arviz_plots

    plt.switch_backend("agg")
    tree = fitted("compactness").to_arviz()
    plots = arviz_plots.plot_trace(tree, backend="matplotlib", color=["C0", "C1"])
    assert {"k", "beta"} <= set(plots.data.data_vars)
    plt.close("all")


@pytest.mark.parametrize("estimator", [PPMxRegressor, PPMxClassifier])
def test_check_estimator(estimator):
    results = check_estimator(estimator(**SHORT), on_skip=None, on_fail=None)
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert sum(r["status"] == "passed" for r in results) > 40


def test_a_pipeline_cross_validates():
    data = datasets.three_regressions(150)
    x, folds = data["x1", "x2", "x3", "x4"].to_numpy(), KFold(3, shuffle=True, random_state=0)
    for estimator, y in ((PPMxRegressor, data["y"]), (PPMxClassifier, data["group"])):
        pipeline = make_pipeline(StandardScaler(), estimator(**SHORT))
        scores = cross_validate(pipeline, x, y.to_numpy(), cv=folds, error_score="raise")
        assert scores["test_score"].mean() > 0.85


def test_frames_keep_their_names_text_and_holes():
    data = CASES["ppmx"].data
    x = data["x1", "x2", "site", "y"]
    for frame in (x, pd.DataFrame(x.to_dict(as_series=False))):
        classifier = PPMxClassifier(predictors=["x1"], **SHORT).fit(frame, data["ill"].to_numpy())
        assert classifier.fits_[0].model.covariates == ("x1", "x2", "site", "y")
        assert (classifier.predict(frame) == data["ill"].to_numpy()).mean() > 0.7
        np.testing.assert_allclose(classifier.predict_proba(frame).sum(axis=1), 1)


def test_a_third_value_in_a_two_valued_column_is_the_number_that_it_is():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.choice([0, 10], 100), rng.normal(size=100)])
    regressor = PPMxRegressor(**SHORT).fit(x, x.sum(axis=1) + rng.normal(0, 0.3, 100))
    assert regressor.predict([[5, 0], [20, 0]]) == pytest.approx([5, 20], abs=1)


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_a_level_that_only_one_fold_has_is_predicted(dtype):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {"x": rng.normal(size=90), "site": ["rare", *["north", "south"] * 44, "north"]}
    )
    x, y = x.astype({"site": dtype}), 2 * x["x"] + rng.normal(0, 0.3, 90)
    for estimator, target in ((PPMxRegressor, y), (PPMxClassifier, y > 0)):
        scores = cross_validate(estimator(**SHORT), x, target, cv=3, error_score="raise")
        assert scores["test_score"].min() > 0.8


WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(
    ["matplotlib", "arviz_base", "arviz_stats", "xarray", "sklearn", "pandas", "pyarrow"]
))
import partita
data = partita.datasets.three_regressions(30)
fit = partita.PPMx(response="y", covariates=["x1"]).fit(data, seed=1, threads=1)
fit.summary(), fit.loo(), fit.diagnostics()
for call in (fit.plot.n_clusters, fit.to_arviz, lambda: __import__("partita.sklearn")):
    try:
        call()
    except ImportError as error:
        print(error)
"""


def test_the_base_install_works_and_names_each_missing_extra():
    lines = subprocess.check_output([sys.executable, "-c", WITHOUT_EXTRAS], text=True).splitlines()
    wanted = {"matplotlib": "plot", "arviz-base": "arviz", "scikit-learn": "sklearn"}
    for line, (package, extra) in zip(lines, wanted.items(), strict=True):
        assert f"pip install {package}" in line
        assert f".[{extra}]" in line
