"""The core's algebra, against dense matrices and finite differences."""

import numpy as np
import polars as pl
import pytest
from partita import _core
from partita.data.columns import Column
from partita.errors import ModelError
from partita.trend import limits
from partita.trend.inputs import Inputs, read
from partita.trend.parameters import Parameters, Prior
from scipy import stats
from scipy.spatial.distance import cdist

WIDTHS, VARIANCES, BETWEEN = [2, 2, 3, 2, 1], [0.8, 0.5, 0.2], 0.3
KERNEL = (WIDTHS, VARIANCES)


def covariance(left, right):
    """The linear part, and the sum of the others."""
    a, b = (np.split(x, np.cumsum(WIDTHS)[:-1], axis=1) for x in (left, right))
    brownian = abs(a[1]).sum(1)[:, None] + abs(b[1]).sum(1) - cdist(a[1], b[1], "cityblock")
    r = [cdist(x, y) for x, y in zip(a[2:], b[2:], strict=True)]
    parts = [np.exp(-(r[0] ** 2) / 2), *((1 + x) * np.exp(-x) for x in r[1:])]
    return a[0] @ b[0].T, brownian / 2 + np.tensordot(VARIANCES, parts, 1)


def problem(n):
    rng = np.random.default_rng(0)
    subjects = (np.arange(n) // 3).astype(np.uint32)
    variances = rng.uniform(0.1, 1, n)
    noise = np.diag(variances) + BETWEEN * (subjects[:, None] == subjects)
    points, targets = rng.normal(size=(n, sum(WIDTHS))), rng.normal(size=(n, 2))
    return points, targets, (variances, subjects, BETWEEN), noise


def test_the_evidence_is_a_normal_density():
    points, targets, noise, dense = problem(75)
    found = _core.trend_evidence(KERNEL, points, targets[:, 0], noise)[0]
    law = stats.multivariate_normal(cov=sum(covariance(points, points)) + dense)
    assert found - 75 / 2 * np.log(2 * np.pi) == pytest.approx(law.logpdf(targets[:, 0]))


def test_every_hyperparameter_has_the_gradient_of_finite_differences():
    rng, n = np.random.default_rng(1), 70
    a = np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(size=n))
    frame = pl.DataFrame({"a": a, "b": rng.integers(0, 6, n), "c": rng.choice([*"xyz"], n)})
    columns = [Column.learn(series) for series in frame]
    values = read(frame, columns)
    inputs, (y, shared) = Inputs(values, columns), rng.normal(size=(2, n))
    prior, rows, subjects = Prior(inputs), inputs.encode(values), problem(n)[2][1]

    def evidence(vector):
        at = Parameters(prior, vector, unit_noise=False)
        points = at.points(rows, shared[:, None])
        noise = (at.noise(rows) + rows.missing @ at.missing, subjects, at.between)
        value, by_point, by_variance, weights, precisions = _core.trend_evidence(
            at.kernel(1), points, y, noise
        )
        return value, at.gradient(
            rows, points, by_point, by_variance, (weights**2 - precisions) / 2
        )

    vector = prior.mean + 0.5 * rng.normal(size=len(prior.mean))
    steps = 1e-6 * np.eye(len(vector))
    differences = [(evidence(vector + h)[0] - evidence(vector - h)[0]) / 2e-6 for h in steps]
    np.testing.assert_allclose(evidence(vector)[1], differences, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("edges", [[0, 90], [0, 21, 60, 90]])
def test_left_out_rows_and_sums_match_dense_conditioning(edges):
    n, inducing, rng = 90, list(range(0, 90, 9)), np.random.default_rng(2)
    points, targets, noise, dense = problem(n)
    new, blocks = rng.normal(size=(600, sum(WIDTHS))), rng.integers(len(edges) - 1, size=600)
    linear, bends = covariance(*[np.vstack([points, new])] * 2)
    through = bends[:, inducing] @ np.linalg.solve(
        bends[np.ix_(inducing, inducing)], bends[inducing]
    )
    block = np.append(np.searchsorted(edges, np.arange(n), "right") - 1, blocks)
    prior = linear + np.where(block[:, None] == block, bends, through)

    def given(known, wanted):
        cross = prior[np.ix_(known, wanted)]
        solved = np.linalg.solve(prior[np.ix_(known, known)] + dense[np.ix_(known, known)], cross)
        return solved.T @ targets[known], prior[np.ix_(wanted, wanted)] - solved.T @ cross

    surface = _core.Surface(KERNEL, points, targets, noise, edges, inducing, 2)
    table = surface.left_out(True, 2)
    for subject in range(n // 3):
        own = noise[1] == subject
        mean, spread = given(np.flatnonzero(~own), np.flatnonzero(own))
        np.testing.assert_allclose(table[own], np.column_stack([mean, np.diag(spread)]), atol=1e-5)
    mean, spread = given(np.arange(n), n + np.arange(600))
    for weights in ([1.0], [1.0, -1.0], rng.random(600) / 300):
        sums = np.kron(np.eye(600 // len(weights)), weights)
        expected = np.column_stack([sums @ mean, np.diag(sums @ spread @ sums.T)])
        found = surface.sums(new, blocks.astype(np.uint32), list(weights), 2)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_core_refuses_arrays_that_do_not_agree():
    points, targets, noise, _ = problem(9)
    for arguments in [
        (points[:, 1:], targets, noise, [0, 9], []),
        (points * np.nan, targets, noise, [0, 9], []),
        (points, targets[1:], noise, [0, 9], []),
        (points, targets, noise, [0, 12, 9], [0]),
        (points, targets, noise, [0, 3, 9], [9]),
    ]:
        with pytest.raises(ModelError):
            _core.Surface(KERNEL, *arguments, 1)


def test_truncated_moments_match_scipy():
    bounds = np.array([[0, np.inf], [-np.inf, -20], [-1, 0.5], [9, 9.5], [-np.inf, np.inf]])
    score, mean, variance = limits.truncate(bounds, np.full(5, 0.3), np.full(5, 4.0))
    low, high = (bounds.T - 0.3) / 2
    law = stats.truncnorm(low, high, 0.3, 2)
    np.testing.assert_allclose([mean, variance], law.stats(), rtol=1e-7)
    np.testing.assert_allclose(np.exp(score), stats.norm.cdf(high) - stats.norm.cdf(low), rtol=1e-7)
