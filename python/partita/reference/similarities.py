"""Each similarity's log g, computed from scratch for a list of subjects."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import gammaln, multigammaln, xlogy

from partita.arrays import Floats
from partita.parts.priors import NormalInverseWishart
from partita.parts.similarities import (
    Auxiliary,
    Compactness,
    DoubleDipper,
    Gower,
    NoSimilarity,
    Variance,
)
from partita.reference.problem import Problem, explicit, moments

type LogSimilarity = Callable[[list[int]], float]


def log_similarity(problem: Problem) -> LogSimilarity:
    """The function from a cluster's members, at least one, to log g."""
    spec = problem.spec.similarity
    if isinstance(spec, NoSimilarity) or not problem.covariates:
        return lambda _: 0.0
    x = _Covariates(problem)
    if isinstance(spec, Compactness):
        return _compactness(explicit(spec, "lam", "lam"), x)
    if isinstance(spec, Variance):
        return _variance(explicit(spec, "alpha", "alpha"), x)
    if isinstance(spec, Gower):
        return _gower(explicit(spec, "alpha", "alpha"), x)
    if not isinstance(spec, Auxiliary) or spec.prior is None:
        explicit(spec, "the similarity's prior or power", "power")
    marginal = _auxiliary(spec, x)
    if isinstance(spec, DoubleDipper):
        return lambda members: marginal(members + members) - marginal(members)
    return marginal


class _Covariates:
    """Continuous columns, and one indicator column per level. Only training rows set the scale."""

    def __init__(self, problem: Problem) -> None:
        columns, self.n = problem.covariates, problem.n
        discrete = np.array([column.levels is not None for column in columns])
        self.raw = problem.x[:, ~discrete]
        spread = np.nanstd(self.raw[: self.n], axis=0, ddof=1)
        self.z = (self.raw - np.nanmean(self.raw[: self.n], axis=0)) / np.where(spread, spread, 1)
        self.indicators = [
            (codes[:, None] == np.arange(len(column.levels))).astype(np.float64)
            for column, codes in zip(columns, problem.x.T, strict=True)
            if column.levels
        ]
        power = getattr(problem.spec.similarity, "power", None)
        if isinstance(power, tuple):
            powers = np.array([dict(power).get(column.name, 1.0) for column in columns])
        else:
            powers = np.full(len(columns), 1.0 if power is None else power)
        self.power, self.level_power = powers[~discrete], powers[discrete]

    def level_counts(self, members: list[int]) -> list[tuple[float, Floats]]:
        """For each categorical covariate, its power and the count of each level."""
        counts = (levels[members].sum(axis=0) for levels in self.indicators)
        return list(zip(self.level_power, counts, strict=True))


def _centred(values: Floats) -> tuple[Any, Floats, Floats]:
    """Each column's count and mean, and the deviations, which are 0 where a value is missing."""
    seen = ~np.isnan(values)
    count = seen.sum(axis=0)
    mean = np.where(seen, values, 0).sum(axis=0) / np.maximum(count, 1)
    return count, mean, np.where(seen, values - mean, 0)


def _compactness(spec: Any, x: _Covariates) -> LogSimilarity:
    z = _whitened(x) if spec.distance == "mahalanobis" else x.z
    power, weight = (1.0 if given is None else given for given in (spec.power, spec.binary_weight))

    def log_g(members: list[int]) -> float:
        if len(members) == 1:
            return 0.0
        squares = (_centred(z[members])[2] ** 2).sum(axis=1)
        distance = (squares if spec.squared else np.sqrt(squares)).sum()
        for _, counts in x.level_counts(members):
            minority = np.minimum(counts, counts.sum() - counts)
            distance += weight * (minority[0] if len(counts) == 2 else minority.sum())
        return float(power * _decay(spec, spec.lam * distance))

    return log_g


def _whitened(x: _Covariates) -> Floats:
    """Each covariance comes from the training rows that have both its columns."""
    training, present = np.nan_to_num(x.z[: x.n]), np.isfinite(x.z[: x.n]).astype(np.float64)
    covariance = training.T @ training / (present.T @ present - 1)
    z: Floats = x.z.copy()
    for row in z:
        seen = ~np.isnan(row)
        values, vectors = np.linalg.eigh(covariance[np.ix_(seen, seen)])
        row[seen] = vectors @ (vectors.T @ row[seen] / np.sqrt(values))
    return z


def _decay(spec: Compactness, t: float) -> float:
    if spec.decay == "exp":
        return float(-(t**spec.alpha))
    if spec.decay == "tlogt":
        return -t * math.log(t) if t >= 1 / math.e else 1 / math.e - 1 - math.log(t)
    return -(t if spec.decay == "tlog1p" else spec.alpha) * math.log1p(t)


def _variance(spec: Any, x: _Covariates) -> LogSimilarity:
    def log_g(members: list[int]) -> float:
        count, _, deviations = _centred(x.z[members])
        total = x.power @ ((deviations**2).sum(axis=0) / np.maximum(count, 1))
        for power, counts in x.level_counts(members):
            shares = counts / max(counts.sum(), 1)
            total -= power * xlogy(shares, shares).sum()
        return float(-spec.alpha * total)

    return log_g


def _gower(spec: Any, x: _Covariates) -> LogSimilarity:
    span = np.nanmax(x.raw[: x.n], axis=0) - np.nanmin(x.raw[: x.n], axis=0)
    scaled = x.raw / np.where(span, span, 1)

    def divisor(seen: Any) -> Any:
        return np.maximum(seen * (seen - 1) / 2, 1) if spec.average else 1

    def log_g(members: list[int]) -> float:
        values = scaled[members]
        sums = np.nansum(np.abs(values[:, None] - values), axis=(0, 1)) / 2
        total = x.power @ (sums / divisor(np.isfinite(values).sum(axis=0)))
        for power, counts in x.level_counts(members):
            total += power * (counts.sum() ** 2 - counts @ counts) / 2 / divisor(counts.sum())
        return float(-spec.alpha * total / (len(x.power) + len(x.level_power)))

    return log_g


def _auxiliary(spec: Any, x: _Covariates) -> LogSimilarity:
    joint = isinstance(spec.prior, NormalInverseWishart)
    continuous = (_joint_normal if joint else _independent_normals)(spec.prior, x)

    def log_marginal(members: list[int]) -> float:
        total, c = continuous(members), spec.concentration
        for power, counts in x.level_counts(members):
            together = gammaln(c * len(counts)) - gammaln(c * len(counts) + counts.sum())
            total += power * (together + (gammaln(c + counts) - gammaln(c)).sum())
        return float(total)

    return log_marginal


def _independent_normals(prior: Any, x: _Covariates) -> LogSimilarity:
    centre: Any
    kappa: Any
    values, centre, kappa, a, b = x.z, 0.0, 0.25, 2.0, 0.25
    if prior is not None:
        centre, cov = moments(explicit(prior, "the similarity's prior"), x.raw.shape[1])
        values, kappa, a, b = x.raw, 1 / np.diag(cov), prior.a, prior.b

    def log_marginal(members: list[int]) -> float:
        n, mean, deviations = _centred(values[members])
        squares = (deviations**2).sum(axis=0) + kappa * n / (kappa + n) * (mean - centre) ** 2
        terms = gammaln(a + n / 2) - gammaln(a) + a * np.log(b) - n / 2 * np.log(2 * np.pi)
        terms += np.log(kappa / (kappa + n)) / 2 - (a + n / 2) * np.log(b + squares / 2)
        return float(x.power @ terms)

    return log_marginal


def _joint_normal(prior: Any, x: _Covariates) -> LogSimilarity:
    p = x.raw.shape[1]
    centre, scale = moments(explicit(prior, "the similarity's prior"), p, "scale")
    kappa, df = prior.kappa, prior.df

    def normaliser(kappa: float, df: float, scale: Floats) -> float:
        determinant = np.linalg.slogdet(scale)[1]
        return float(multigammaln(df / 2, p) - df / 2 * determinant - p / 2 * np.log(kappa))

    before = normaliser(kappa, df, scale)

    def log_marginal(members: list[int]) -> float:
        values = x.raw[members]
        values = values[~np.isnan(values).any(axis=1)]
        n, (_, mean, deviations) = len(values), _centred(values)
        shift = kappa * n / (kappa + n) * np.outer(mean - centre, mean - centre)
        after = normaliser(kappa + n, df + n, scale + deviations.T @ deviations + shift)
        return float(x.power[0] * (after - before - n * p / 2 * np.log(np.pi)))

    return log_marginal
