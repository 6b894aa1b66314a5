"""Point estimates and tables, which never expand the labels."""

import numpy as np
import partita
import pytest
from curves.cases import given, kinked, listed
from partita.reference.restricted import Runs
from partita.results.posterior import Posterior
from scipy import stats


def distance(a, b, loss):
    def term(labels):
        share = np.unique(labels, return_counts=True)[1] / len(labels)
        return (share**2).sum() if loss == "binder" else (share * np.log2(share)).sum()

    return term(a) + term(b) - 2 * term(a.astype(int) * 100 + b)


@pytest.mark.parametrize("loss", ["vi", "binder"])
@pytest.mark.parametrize("seed", range(4))
def test_the_estimate_has_the_least_expected_loss_of_all_runs(loss, seed):
    model, data = given(0, alpha=2.0), kinked(8, seed, tied=True)
    truth, fit = listed(model, data), model.fit(data, draws=3, seed=1)

    def expected(labels):
        return truth.probability @ [distance(labels, other, loss) for other in truth.labels]

    assert expected(fit.partition(loss)) == pytest.approx(min(map(expected, truth.labels)))
    drawn = fit.labels.reshape(-1, 8)
    assert expected(fit.partition(loss, search=False)) == pytest.approx(min(map(expected, drawn)))


@pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")
def test_summaries_of_boundaries_equal_those_of_labels():
    fit = given(0, alpha=3.0).fit(kinked(60, tied=True), method="rjmcmc", draws=200, seed=1)
    posterior, partition = fit.posterior, fit.partition()
    fit.summary(), fit.membership(), fit.credible_ball(), fit.top_partitions(), fit.coclustering()
    assert "labels" not in vars(posterior)
    assert fit.coclustering() == pytest.approx(Posterior.coclustering(posterior, None))
    assert fit.membership() == pytest.approx(Posterior.membership(posterior, partition))
    for loss in ("vi", "binder"):
        expected = Posterior.distances(posterior, partition, loss)
        assert posterior.distances(partition, loss) == pytest.approx(expected, abs=1e-9)
    top = Posterior.top_partitions(posterior, 3)["probability"]
    assert fit.top_partitions()["probability"].to_list() == pytest.approx(top.to_list())


def test_runs_hold_the_conjugate_posterior_in_the_data_units():
    model, data = given(2), kinked(80, noise=0.1)
    data = {"x": 3 * data["x"] + 1, "y": 7 * data["y"] - 2}
    fit, plain = model.fit(data), Runs(model, data)
    runs, start = fit.runs(level=0.8), 0
    assert runs.height > 1
    for run in runs.iter_rows(named=True):
        end = start + run["size"]
        assert (run["from"], run["to"], run["origin"]) == (*plain.values[[start, end - 1]], 0)
        mean, precision, squares, n = plain.posterior(start, end, plain.y)
        a, b = 2.5 + n / 2, 0.4 + squares / 2
        laws = stats.t(2 * a, mean, np.sqrt(b / a * np.diag(np.linalg.inv(precision))))
        assert [run[name] for name in ("intercept", "beta[x]", "beta[x^2]")] == pytest.approx(mean)
        assert run["beta[x]_upper"] == pytest.approx(laws.ppf(0.9)[1], rel=1e-4)
        assert run["sd_lower"] ** 2 == pytest.approx(stats.invgamma.ppf(0.1, a, scale=b), rel=1e-6)
        start = end
    assert fit.clusters(level=0.8)["beta[x]"].equals(runs.sort("cluster")["beta[x]"])


def test_default_runs_find_a_jump_and_each_slope():
    x = np.linspace(100, 120, 300)
    y = np.where(x < 112, 3 * x, 900 - 5 * x) + np.random.default_rng(0).normal(0, 0.5, 300)
    runs = partita.RestrictedDPM("y", "x").fit({"x": x, "y": y}).runs()
    assert runs["to"][0] < 112 < runs["from"][1]
    assert runs["beta[x]"].to_list() == pytest.approx([3, -5], abs=0.1)
    assert runs["intercept"][0] == pytest.approx(3 * runs["origin"][0], abs=0.2)
    assert runs["sd"].to_list() == pytest.approx([0.5, 0.5], abs=0.08)


def test_new_rows_are_assigned_by_the_weights_of_their_places():
    fit = given(alpha=0.6).fit({"x": [0, 1, 2, 3, 4], "y": [0, 0, 5, 5, 5]})
    table = fit.assign({"x": [-1, 0.5, 1, 1.5, 9]}, partition=[1, 1, 0, 0, 0])
    weights = np.array(
        [[0, 2 / 3, 0.2], [0, 1, 0], [0, 1, 0], [3 / 4, 2 / 3, 0.2], [3 / 4, 0, 0.2]]
    )
    assert table.drop("cluster").to_numpy() == pytest.approx(
        weights / weights.sum(1, keepdims=True)
    )
    with pytest.raises(partita.ModelError, match="run of consecutive 'x'"):
        fit.clusters([0, 1, 0, 1, 1])
