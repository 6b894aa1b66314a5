"""The defaults that take a trial run: a trend, unequal noise, and the covariates' powers.

Trial runs are short, use a sample of a large table, and have a seed of their own, so that the
model does not depend on the seed of its fit.
"""

from __future__ import annotations

import dataclasses
from functools import cached_property

import numpy as np
import polars as pl

from partita import _core
from partita.arrays import Floats, Integers
from partita.engine.moves import Moves
from partita.errors import DataError, ModelError
from partita.mixture.chains import Chains
from partita.mixture.powers import SHARPEST, learnt_powers
from partita.mixture.problem import Problem
from partita.mixture.sampler import Sampler
from partita.mixture.specification import Specification
from partita.mixture.tables import Tables
from partita.parts.similarities import Covariates
from partita.running.length import Request
from partita.running.workers import Workers

_MOST_SUBJECTS, _SAMPLED_ROWS = 2000, 6000
_RUN = Request.checked(draws=32, burn_in=128, thin=2, chains=2, seed=0)
_LEARNING_DRAWS = np.array([11, 21, 31])
_CLEAR_SHARE = 0.1
"""A clear gain is four standard errors, and this share of the trend's gain over one regression.
The median subject must gain half of that share."""
_LEAST_JUMP, _JUMP_PER_ERROR = 2.2, 1 / 3
"""Lines that follow a bend give 1.4 to 2.2, since their boundary is soft, and up to 3 where they
follow it badly."""
_MOST_DOUBT = 0.15
"""The share of the subjects whose cluster the covariates would mistake, at a boundary that is
one."""
_LEAST_SPLIT = 0.02
"""With a smaller share of the subjects outside the largest cluster, there is nothing to predict."""
_CLEAR_ERRORS = 3
_ALONE = 2
_PRICE = 4.0
"""Of a unit of power, in log score. It is about the Monte Carlo error of a trial."""


def with_defaults(spec: Specification, frame: pl.DataFrame, threads: int | None) -> Problem:
    """The problem with a trend if that predicts better, and with powers that the response
    supports."""
    problem = Problem.prepare(spec, frame)
    has_trend = spec.trend
    if has_trend is None:
        # A trend costs most of a large fit, so a sample says whether to fit one.
        if (sample := _sample(problem, frame)) is None:
            return _best(problem, threads).problem
        has_trend = _best(sample, threads).problem.surface is not None
    trend = _with_trend(problem, threads) if has_trend else None
    return (trend or Trial(problem, threads)).with_learnt_powers().problem


def _sample(problem: Problem, frame: pl.DataFrame) -> Problem | None:
    if frame.height <= 2 * _SAMPLED_ROWS or not problem.spec.covariates:
        return None
    subject, rng = problem.spec.subject, np.random.default_rng(0)
    owners = frame[subject].rank("dense").to_numpy() if subject else np.arange(frame.height)
    is_taken = rng.random(owners.max() + 1)[owners] < _SAMPLED_ROWS / frame.height
    try:
        return Problem.prepare(problem.spec, frame.filter(is_taken))
    except DataError:  # The sample lacks something rare, such as any event.
        return None


def _with_trend(problem: Problem, threads: int | None) -> Trial | None:
    try:
        bent = problem.with_trend(threads)
    except ModelError:  # The table is past a trend's limits.
        if problem.spec.trend:
            raise
        return None
    return None if bent is None else Trial(bent, threads).with_fan()


def _best(problem: Problem, threads: int | None) -> Trial:
    clusters, trend = Trial(problem, threads), _with_trend(problem, threads)
    if trend is None or not _is_trend_better(clusters, trend):
        clusters = clusters.with_learnt_powers()
        is_steered = any(clusters.problem.powers.values())
        if trend is None or is_steered or not _is_trend_better(clusters, trend):
            return clusters
    return trend.with_learnt_powers()


def _is_trend_better(clusters: Trial, trend: Trial) -> bool:
    """A surface can follow a jump, and a few lines can follow a bend, about as well as each other.

    So where the scores are close, the clusters stay only if they meet at a clear boundary, with a
    jump. The better the trend scores, the larger that jump must be.
    """
    gains = trend.scores - clusters.scores
    gain, error = gains.mean(), max(gains.std() / np.sqrt(len(gains)), 1e-12)
    assert trend.problem.surface is not None
    clear = _CLEAR_SHARE * trend.problem.surface.trend.gain[0]
    # A short run that has missed a few of many groups loses on their subjects alone.
    if gain > max(4 * error, clear) and np.median(gains) > clear / 2:
        return True
    least_jump = _LEAST_JUMP + _JUMP_PER_ERROR * np.clip(gain / error, 0, 4)
    is_blurred = 1 - clusters.assignments.max(axis=1).mean() > _MOST_DOUBT
    return bool(gain > -_CLEAR_ERRORS * error and (is_blurred or clusters.jump() < least_jump))


class Trial:
    def __init__(self, problem: Problem, threads: int | None) -> None:
        self.problem, self.threads = problem, threads
        self.subjects = np.sort(
            np.random.default_rng(0).permutation(problem.tables.count)[:_MOST_SUBJECTS]
        )
        self.sampler = Sampler(
            problem.settings | {"watched": []}, problem.tables.take(self.subjects), Moves()
        )

    @cached_property
    def chains(self) -> Chains:
        chains, stop = self.sampler.start(_RUN, Workers(self.threads, progress=False))
        if stop is not None:
            raise stop
        return chains

    @cached_property
    def scores(self) -> Floats:
        """Each subject's leave-one-out log score."""
        left_out = self.predictor.left_out(0, len(self.subjects))
        return (
            _core.leave_one_out(left_out, self.threads)[:, 0]
            + self.problem.log_jacobian()[self.subjects]
        )

    @cached_property
    def predictor(self) -> _core.Predictor:
        labels = self.chains.patch_labels.reshape(-1, len(self.subjects))
        return _core.Predictor(
            self.sampler.core, labels, self.chains.record(np.arange(len(labels))), self.threads
        )

    @cached_property
    def estimate(self) -> Integers:
        labels = self.chains.some_labels(np.arange(_RUN.schedule.draws))
        found = _core.point_estimate(labels, "vi", False, self.threads)
        return np.unique(found, return_inverse=True)[1]

    @cached_property
    def assignments(self) -> Floats:
        """(subjects, estimated clusters): the probabilities that the covariates alone give."""
        tables = Tables({}, len(self.subjects), self.sampler.tables.covariates)
        return self.predictor.assignments(tables, self.estimate.tolist())[:, :-1]

    def jump(self) -> float:
        """How far apart the clusters' regressions are where they meet, in units of the noise."""
        tables, estimate, shares = self.sampler.tables, self.estimate, self.assignments
        parameters = np.median(
            self.predictor.matched_parameters(estimate.tolist()), axis=0
        ).reshape(shares.shape[1], -1)
        rows = (
            tables.rows
            if tables.starts is None
            else tables.rows[tables.starts[:-1].clip(max=len(tables.rows) - 1)]
        )
        means = rows[:, :-1] @ parameters[:, : rows.shape[1] - 1].T
        own = np.arange(tables.count), estimate
        noise = parameters[estimate, -1:] ** 2 + self.problem.encoding.response.recording_variance()
        squares = (means - means[own][:, None]) ** 2 / noise
        doubt = (shares * shares[own][:, None]) ** 4  # It peaks where two clusters are as likely.
        doubt[own] = 0
        return float(np.sqrt((doubt * squares).sum() / max(doubt.sum(), 1e-300)))

    def with_fan(self) -> Trial:
        """Hidden groups with different slopes fan out too, but are better left as they are."""
        if (problem := self.problem.with_fan()) is None:
            return self
        fanned = Trial(problem, self.threads)
        return fanned if fanned.gain_over(self)[0] > 0 else self

    def with_learnt_powers(self) -> Trial:
        problem = self.problem
        if not problem.learns_powers:
            return self
        covariates, clusters = problem.covariates(), self.chains.some_labels(_LEARNING_DRAWS)
        largest = np.mean([np.bincount(labels).max() for labels in clusters]) / len(self.subjects)
        if largest > 1 - _LEAST_SPLIT:
            if problem.surface:
                return self
            powers = problem.screened(covariates, keeps_others=False)
            return self._under(covariates, powers).unless_idle(covariates)
        patches = self.chains.patch_labels[:, _LEARNING_DRAWS].reshape(clusters.shape)
        sample = dataclasses.replace(covariates, frame=covariates.frame[self.subjects])
        powers = learnt_powers(sample, patches, clusters)
        learnt = self._under(covariates, powers)
        if problem.surface:
            return learnt.unless_idle(covariates)
        if not problem.spec.likelihood.has_noise:
            return self._best_of(covariates, learnt).unless_idle(covariates)
        # Powers that suffice to tell the clusters apart may be too low to hold them apart.
        gain, error = self.gain_over(learnt)
        return (self if gain > 4 * error else learnt).unless_idle(covariates)

    def _under(self, covariates: Covariates, powers: dict[str, float]) -> Trial:
        if powers == self.problem.powers:
            return self
        return Trial(self.problem.with_powers(covariates, powers), self.threads)

    def gain_over(self, other: Trial) -> tuple[float, float]:
        """In total log score, with its standard error."""
        gains = self.scores - other.scores
        return float(gains.sum()), float(gains.std() * np.sqrt(len(gains)))

    def unless_idle(self, covariates: Covariates) -> Trial:
        """Covariates that steer the clusters to no clear gain find subgroups in the noise, and
        slow the chains."""
        if not any(self.problem.powers.values()):
            return self if self.problem.surface else self.with_fan()
        blind = self._under(covariates, dict.fromkeys(self.problem.powers, 0.0)).with_fan()
        gain, error = self.gain_over(blind)
        return self if gain > _CLEAR_ERRORS * error else blind

    def _best_of(self, covariates: Covariates, learnt: Trial) -> Trial:
        """Levels say so little of their clusters that these may dissolve under lower powers, or
        be merely the patches of high and of low responses. So the learnt powers must compete with
        the first ones, and with each of the strongest covariates alone."""
        powers = learnt.problem.powers
        strongest = sorted(filter(powers.__getitem__, powers), key=lambda name: -powers[name])
        alone = [
            self._under(covariates, {each: power * (each == name) for each in powers})
            for name in strongest[:_ALONE]
            for power in (1.0, SHARPEST)
        ]
        return max([self, learnt, *alone], key=Trial._priced_score)

    def _priced_score(self) -> float:
        used = np.minimum(list(self.problem.powers.values()), 1)
        return float(self.scores.sum() - _PRICE * used.sum())
