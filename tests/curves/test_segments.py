"""Each model of a run against enumeration, with the default's wide gaps, blur and correlation."""

import dataclasses
import math

import numpy as np
import partita
import pytest
from curves.cases import Listed, assert_draws_match, assert_within_error, kinked, law_of_k
from partita import _core
from partita.curves import counts, gaussian, grids
from partita.curves.problem import Problem
from scipy import stats
from scipy.special import gammaln, logsumexp

pytestmark = pytest.mark.filterwarnings("ignore::partita.ConvergenceWarning")

COUNTS = partita.RestrictedDPM("y", "x", alpha=0.7, likelihood=partita.Counts(), exposure="hours")


def with_a_gap(tied):
    data = kinked(14 if tied else 12, tied=tied)
    return {**data, "x": data["x"] + 15 * (data["x"] > 0.5)}


def fit_with(monkeypatch, data, correlated, blurred=False, **options):
    """The default fit, with this correlation and blur whatever the evidence says."""
    resolve = gaussian.resolve

    def changed(series, model, threads):
        problem = resolve(series, model, threads)[0]
        segment = {**problem.settings["segment"], "correlation": None, "allowance": {"leverage": 0}}
        if correlated:
            gaps = {"least_gap": series.spacing / 9, "bridged_gap": series.wide_gap}
            segment["correlation"] = {"length": 4 * series.spacing, **gaps}
        blur = np.linspace(0.01, 0.1, len(series.y)) if blurred else None
        rows = type(problem.rows)(series, blur=blur)
        return Problem(rows, {**problem.settings, "segment": segment}), []

    monkeypatch.setattr(gaussian, "resolve", changed)
    return partita.RestrictedDPM("y", "x", alpha=0.7).fit(data, **options)


def noise_correlations(x, correlation):
    """Of rows in order. Tied rows carry the process in their mean."""
    values, value, sizes = np.unique(x, return_inverse=True, return_counts=True)
    if correlation is None:
        return np.eye(len(x))
    time = np.append(0, np.cumsum(np.maximum(np.diff(values), correlation["least_gap"])))
    process = np.exp(-np.abs(np.subtract.outer(time, time)) / correlation["length"])
    means = np.eye(len(values))[value] / np.sqrt(sizes)
    return np.eye(len(x)) + means @ (process - np.eye(len(values))) @ means.T


def covariances(problem, x):
    """Each component's weight and the covariance of rows at `x` over the noise variance."""
    segment = problem.segment
    margin, noise = segment["coefficients"]["margin"], noise_correlations(x, segment["correlation"])
    low, high = x.min() - margin, x.max() + margin
    for family in segment["coefficients"]["families"]:
        for terms in np.flatnonzero(family["weights"]) + 1:
            design = np.vander((x - high) / (high - low), terms, increasing=True)
            cov = np.linalg.inv(np.array(family["precision"])[:terms, :terms])
            yield family["weights"][terms - 1], noise + design @ cov @ design.T, noise


def listed_default(problem):
    x, y, (a, b) = problem.series.ordered_x, problem.rows.y, problem.segment["noise"].values()
    blur = 0 * y if problem.rows.blur is None else problem.rows.blur

    def log_marginal(rows):
        parts, n = [], rows.sum()
        for weight, cov, noise in covariances(problem, x[rows]):
            squares = (
                y[rows] @ np.linalg.solve(cov, y[rows]) + np.diag(np.linalg.inv(noise)) @ blur[rows]
            )
            fit = a * math.log(b) - (a + n / 2) * math.log(b + squares / 2)
            fit += gammaln(a + n / 2) - gammaln(a) - np.linalg.slogdet(2 * math.pi * cov)[1] / 2
            parts.append(math.log(weight) + fit)
        return logsumexp(parts)

    partition = problem.settings["partition"]
    return Listed(x, partition["alpha"], log_marginal, partition["wide_gap"])


def by_x(data):
    return {name: column[np.argsort(data["x"])] for name, column in data.items()}


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("correlated", "blurred"), [(False, False), (True, False), (True, True)])
def test_the_default_prior_is_solved_exactly(monkeypatch, tied, correlated, blurred):
    fit = fit_with(monkeypatch, by_x(with_a_gap(tied)), correlated, blurred)
    problem = fit.posterior.problem
    truth, series = listed_default(problem), problem.series
    assert np.diff(series.x).max() > 2 * series.wide_gap
    jacobian = len(series.y) * math.log(series.units.y_scale)
    # Seventh powers across a wide gap cost both sides some digits.
    assert fit.log_evidence == pytest.approx(truth.log_evidence - jacobian, abs=1e-4)
    assert fit.coclustering() == pytest.approx(truth.coclustering, abs=1e-4)
    assert fit.top_partitions(1)["probability"][0] == pytest.approx(
        truth.probability.max(), abs=1e-4
    )


def test_reversible_jump_follows_correlated_noise_and_wide_gaps(monkeypatch):
    fit = fit_with(monkeypatch, by_x(with_a_gap(True)), True, method="rjmcmc", draws=2500, seed=1)
    truth = listed_default(fit.posterior.problem)
    assert_draws_match(fit.labels, truth.n_clusters, truth.coclustering)


def test_a_grid_scores_correlated_runs_as_the_full_recursion_does(monkeypatch):
    problem = fit_with(monkeypatch, kinked(300, tied=True), True).posterior.problem
    size = problem.series.size
    for cut in (1, 70, size - 1):
        ends = [np.array(each, np.uint32) for each in ([1, 2], [size, cut, size])]
        draws = partita.curves.draws.Draws(*ends, np.empty((3, 0)))
        whole, split = problem.core.totals(draws, 1)
        prior = (
            0.7 / 2 * size / (cut * (size - cut)) * size / 2
        )  # The node stands for size / 2 cuts.
        solution = grids.on(problem, [0, cut, size], 1)
        expected = np.logaddexp(whole, split + math.log(prior)) + math.log(0.7 / size)
        normaliser = gammaln(size + 1) + gammaln(0.7) - gammaln(size + 0.7)
        assert solution.ln_evidence(1) == pytest.approx(expected + normaliser, abs=1e-6)


def one_run(fit):
    return partita.curves.draws.Draws(
        np.ones(1, np.uint32), np.array([fit.posterior.series.size], np.uint32), np.empty((1, 0))
    )


def test_a_row_left_out_of_correlated_noise_has_its_conditional_law(monkeypatch):
    fit = fit_with(monkeypatch, by_x(kinked(9)), True)
    problem = fit.posterior.problem
    problem.segment["correlation"]["least_gap"] = 1e-9  # Or dropping a row would change the rest.
    problem = Problem(problem.rows, problem.settings)
    x, y, (a, b) = problem.series.ordered_x, problem.rows.y, problem.segment["noise"].values()

    def log_density(rows):
        return logsumexp(
            [
                math.log(weight)
                + stats.multivariate_t(shape=b / a * cov[np.ix_(rows, rows)], df=2 * a).logpdf(
                    y[rows]
                )
                for weight, cov, _ in covariances(problem, x)
            ]
        )

    expected = [
        log_density(np.arange(9)) - log_density(np.delete(np.arange(9), i)) for i in range(1, 8)
    ]
    found = problem.core.by_row(one_run(fit), [(i, y[i], 1.0) for i in range(1, 8)], 1)
    assert found[0] == pytest.approx(expected, abs=1e-5)


def test_a_gap_in_correlated_noise_is_bridged_by_its_conditional_law(monkeypatch):
    data = by_x(with_a_gap(False))
    fit = fit_with(monkeypatch, data, True)
    problem, units = fit.posterior.problem, fit.posterior.series.units
    x, y, (a, b) = problem.series.ordered_x, problem.rows.y, problem.segment["noise"].values()
    place = int(np.diff(x).argmax()) + 1
    new = x[place - 1] + 0.9 * problem.series.spacing  # Too near for a run of its own.
    x, y, rest = np.insert(x, place, new), np.insert(y, place, 0.3), np.delete(np.arange(13), place)
    joint, seen = [], []
    for weight, cov, _ in covariances(problem, x):
        for sums, rows in ((joint, np.arange(13)), (seen, rest)):
            law = stats.multivariate_t(shape=b / a * cov[np.ix_(rows, rows)], df=2 * a)
            sums.append(weight * law.pdf(y[rows]))
    rows, runs = problem.new_rows(np.array([new]), np.ones(1)), problem.core.tally(one_run(fit))
    grid = units.y_centre + units.y_scale * np.linspace(-19.7, 20.3, 801)
    density = runs.at_points(problem.core, rows, "density", grid, 1)[0] * units.y_scale
    assert density[400] == pytest.approx(sum(joint) / sum(seen), rel=1e-5)
    mean = runs.predict(problem.core, rows, 0.9, 1)["mean"][0]
    assert mean == pytest.approx(density @ grid / density.sum(), abs=1e-4)


def events():
    random = np.random.default_rng(2)
    x, hours = np.array([0, 1, 1, 2, 3, 4, 5, 5, 6, 7.0]), random.uniform(0.5, 3, 10)
    return {"x": x, "hours": hours, "y": random.poisson(hours * np.where(x < 4, 1, 3))}


def listed_counts(segment, data, without=None):
    shape, rate, dispersion = segment["shape"], segment["rate"], segment["dispersion"]
    rates = stats.gamma(shape, scale=1 / rate).ppf((np.arange(4000) + 0.5) / 4000)

    def log_marginal(rows):
        rows = rows & (np.arange(len(rows)) != without)
        y, hours = data["y"][rows], data["hours"][rows]
        likelihoods = stats.poisson.logpmf(y, np.outer(rates, hours)).sum(axis=1) / dispersion
        return logsumexp(likelihoods) - math.log(4000)

    return Listed(data["x"], 0.7, log_marginal)


@pytest.mark.parametrize("dispersion", [1.0, 2.5])
def test_counts_are_solved_and_sampled_as_enumeration_says(monkeypatch, dispersion):
    monkeypatch.setattr(counts.noise, "dispersion", lambda *_: dispersion)
    fit = COUNTS.fit(events())
    truth = listed_counts(fit.posterior.problem.segment, events())
    assert fit.coclustering() == pytest.approx(truth.coclustering, abs=1e-3)
    assert law_of_k(fit, 8) == pytest.approx(truth.n_clusters, abs=1e-3)
    labels = COUNTS.fit(events(), method="rjmcmc", draws=2500, seed=1).labels
    assert_draws_match(labels, truth.n_clusters, truth.coclustering)


def test_counts_have_the_evidence_and_the_conditional_masses_of_enumeration():
    data = events()
    fit = COUNTS.fit(data, draws=4000, seed=1)
    segment = fit.posterior.problem.segment
    whole = listed_counts(segment, data).log_evidence
    assert fit.log_evidence == pytest.approx(whole, abs=2e-3)
    new = {"x": 3.0, "hours": 2.0, "y": 4}
    longer = {name: np.append(column, new[name]) for name, column in data.items()}
    mass = math.exp(listed_counts(segment, longer).log_evidence - whole)
    assert fit.density([new], [4, 4.5, -1])[0] == pytest.approx([mass, 0, 0], rel=2e-3)
    rest = [listed_counts(segment, data, row).log_evidence for row in range(10)]
    assert_within_error(np.exp(-fit.posterior.log_likelihood(0, 10) + whole - rest), 1.0)


@pytest.mark.parametrize("change", [{"family": "cauchy"}, {"degree": 2}])
def test_the_core_refuses_unknown_settings(change):
    problem = COUNTS.fit(events()).posterior.problem
    settings = {**problem.settings, "segment": {**problem.segment, **change}}
    with pytest.raises(partita.ModelError, match="unknown"):
        assert isinstance(dataclasses.replace(problem, settings=settings).core, _core.CurveModel)
