"""Every member of Fit, on every model."""

import pickle
import warnings

import numpy as np
import partita
import polars as pl
import pytest
from partita import ModelError, datasets
from results.fits import CASES, Case, every_case, fitted


@every_case
def test_the_partition_summaries_agree_with_the_labels(name):
    fit = fitted(name)
    draws = fit.labels.reshape(200, -1)
    assert draws.dtype == np.uint8
    assert len(fit.subjects()) == draws.shape[1]
    np.testing.assert_array_equal(fit.traces()["k"].ravel(), draws.max(axis=1) + 1)
    # An exact fit knows better than its 200 independent draws, by up to four standard errors.
    slack = 1e-12 if fit.log_evidence is None else 4 * 0.5 / np.sqrt(200)
    shares = (draws[:, :, None] == draws[:, None, :]).mean(axis=0)
    np.testing.assert_allclose(fit.coclustering(), shares, atol=slack)
    np.testing.assert_allclose(fit.coclustering([5, 2]), fit.coclustering()[[5, 2]][:, [5, 2]])
    law = fit.n_clusters()
    assert law["probability"].sum() == pytest.approx(1)
    for k, probability in law.iter_rows():
        assert (fit.traces()["k"] == k).mean() == pytest.approx(probability, abs=slack)
    top = fit.top_partitions(2)
    assert top.columns == ["probability", "k", "labels"]
    assert top["probability"].is_sorted(descending=True)
    best = np.array(top["labels"][0])
    seen = (fit.posterior.distances(best, "binder") < 1e-12).mean()
    assert seen == pytest.approx(top["probability"][0], abs=slack)


@every_case
@pytest.mark.parametrize("loss", ["vi", "binder"])
def test_the_estimate_and_its_ball(name, loss):
    fit = fitted(name)
    estimate, drawn = fit.partition(loss), fit.partition(loss, search=False)
    assert (np.diff(np.bincount(estimate)) <= 0).all()
    assert fit.posterior.distances(drawn, loss).min() < 1e-12
    distances = fit.posterior.distances(estimate, loss)
    if fit.log_evidence is None:
        assert distances.mean() <= fit.posterior.distances(drawn, loss).mean() + 1e-12
    ball = fit.credible_ball(0.8, loss)
    assert (distances < ball.radius - 1e-9).mean() < 0.8 <= (distances <= ball.radius).mean()
    assert ball.coarsest.max() <= ball.farthest.max() <= ball.finest.max()


@every_case
def test_the_cluster_tables(name):
    fit, new = fitted(name), CASES[name].new
    sizes, table, shares = np.bincount(fit.partition()), fit.clusters(), fit.membership()
    assert table["size"].to_list() == sizes.tolist()
    assert (table["intercept_lower"] < table["intercept_upper"]).all()
    assert shares.shape == (sizes.sum(), len(sizes))
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (shares.argmax(axis=1) == fit.partition()).mean() > 0.7
    places = fit.assign(new)
    assert places.columns == ["cluster", *(f"p_{j}" for j in range(len(sizes))), "p_new"]
    np.testing.assert_allclose(places.drop("cluster").to_numpy().sum(axis=1), 1)


def test_profiles_describe_each_cluster_and_skip_missing_values():
    fit, data = fitted("ppmx"), CASES["ppmx"].data
    row = fit.clusters(data["group"]).row(0, named=True)
    members = data.filter(group=0)
    assert row["x2_mean"] == pytest.approx(members["x2"].mean())
    assert row["site_mode"] == members["site"].mode().min()
    assert row["site_share"] == pytest.approx((members["site"] == row["site_mode"]).mean())


def test_new_rows_are_assigned_to_their_group_or_to_none():
    data = datasets.three_regressions(150, seed=3)
    new = {"x1": [-3, 0, 3, 60], "x2": [3, 0, 3, -60]}
    plain, nested = (
        Case(partita.PPMx(response="y", covariates=["x1", "x2"], nested=nested), data)
        .fit()
        .assign(new, partition=data["group"])
        for nested in (False, True)
    )
    assert plain["cluster"].to_list() == [0, 1, 2, None]
    # The far row starts a patch, which could join any cluster.
    assert nested["cluster"].to_list()[:3] == [0, 1, 2]
    assert max(nested.drop("cluster").row(3)) < 0.5


def test_results_are_the_callers_own():
    fit = fitted("ppmx")
    fit.partition()[:] = 99
    fit.traces()["k"][:] = 99
    assert fit.partition().max() < 99
    assert fit.traces()["k"].max() < 99
    with pytest.raises(ValueError, match="read-only"):
        fit.labels[0] = 0


@every_case
def test_the_summary_shows_the_model_and_its_notes(name):
    fit = fitted(name)
    summary = fit.summary()
    assert repr(summary) == str(summary) == pickle.loads(pickle.dumps(summary))
    assert type(fit.model).__name__ in repr(fit)
    assert ("R-hat" in summary) == (name != "curve_exact")
    flowing = " ".join(summary.split())
    assert all(" ".join(note.split()) in flowing for note in fit.posterior.notes())


def test_the_summary_names_the_event_and_the_order_of_levels():
    assert "The event is ill = yes" in fitted("probit").summary()
    assert "The event is ill = True" in fitted("curve_probit").summary()
    assert "0 < 1 < 2" in fitted("ordinal").summary()


def test_the_summary_of_a_huge_fit_does_not_search(monkeypatch):
    monkeypatch.setattr("partita.results.summary._QUICK_LABELS", 100)
    fit = type(fitted("ppmx"))(fitted("ppmx").posterior)
    assert "Left out" in fit.summary()
    fit.partition()
    assert "Estimated partition" in fit.summary()


def test_names_stay_text_in_a_notebook():
    name = "<script>$a$</script>"
    data = CASES["ppmx"].data.with_columns(size="x1", **{name: pl.format("<b>{}", "site")})
    fit = Case(partita.PPMx(response="y", covariates=[name, "size"]), data).fit()
    page = fit._repr_html_()
    assert "<table>" in page
    assert "&lt;script&gt;" in page
    assert not any(markup in page for markup in ("<script", "<b>", "$a$"))


def test_chains_that_disagree_warn_at_the_callers_line():
    data = datasets.three_regressions(300)
    model = partita.DPM(response="y", predictors=["x1", "x2"], alpha=50)
    with pytest.warns(partita.ConvergenceWarning, match="R-hat is .* for ") as caught:
        fit = model.fit(data, draws=30, burn_in=0, seed=1)
    assert caught[0].filename == __file__
    assert fit.diagnostics()["r_hat"].max() > 1.05
    assert "disagree" in fit.summary()


@every_case
def test_default_fits_to_easy_data_do_not_warn(name):
    case = CASES[name]
    with warnings.catch_warnings(action="error"):
        table = case.model.fit(case.data, seed=2, threads=1, **case.options).diagnostics()
    assert table.columns == ["quantity", "r_hat", "ess"]
    assert table["quantity"][:2].to_list() == ["k", "log_likelihood"]


@every_case
def test_one_draw_of_one_chain_is_still_a_fit(name):
    fit = CASES[name].fit(draws=1, chains=1)
    assert fit.diagnostics()["r_hat"].is_null().all()
    assert fit.summary()
    assert fit.loo().n_unreliable == len(fit.partition())


@pytest.mark.parametrize(
    ("request_", "named"),
    [
        (lambda fit: fit.partition("bindr"), "did you mean 'binder'"),
        (lambda fit: fit.partition(search="no"), "search"),
        (lambda fit: fit.predict({}, level=90), "level"),
        (lambda fit: fit.density({}, [0, np.nan]), "grid"),
        (lambda fit: fit.density({}, [[0, 1], [2]]), "grid"),
        (lambda fit: fit.top_partitions(0), "n must"),
        (lambda fit: fit.coclustering([40]), "subjects"),
        (lambda fit: fit.clusters([0, 1]), "partition"),
        (lambda fit: fit.membership([0] * 39 + [2]), "partition"),
        (lambda fit: fit.extend(0), "draws"),
        (lambda fit: fit.runs(), "RestrictedDPM"),
        (lambda fit: fit.next_gap(), "GapTimes"),
    ],
)
def test_a_bad_request_names_its_cause(request_, named):
    with pytest.raises(ModelError, match=named):
        request_(fitted("ppmx"))
