"""The defaults that take a trial run: whether there is a trend, and the covariates' powers.

Trial runs are short, use a sample of a large table, and have a seed of their own, so that the
model does not depend on the seed of its fit.
"""

from __future__ import annotations

import dataclasses
from functools import cached_property

import numpy as np

from partita import _core
from partita.arrays import Floats, Integers
from partita.engine.moves import Moves
from partita.errors import ModelError
from partita.mixture.powers import learnt_powers
from partita.mixture.problem import Problem
from partita.mixture.sampler import Sampler
from partita.mixture.tables import Tables
from partita.parts.similarities import Covariates
from partita.running.length import Request
from partita.running.workers import Workers

_MOST_SUBJECTS = 2000
_RUN = Request.checked(draws=32, burn_in=128, thin=2, chains=2, seed=0)
_LEARNING_DRAWS = np.array([11, 21, 31])
_CLEAR_SHARE = 0.1
"""A clear gain is four standard errors, and this share of the trend's gain over one regression.
The median subject must gain half of that share."""
_LEAST_JUMP, _JUMP_PER_ERROR = 2.2, 1 / 3
"""Lines that follow a bend give 1.4 to 2.2, since their boundary is soft, and up to 3 where they
follow it badly."""
_LEAST_SPLIT = 0.02
"""With a smaller share of the subjects outside the largest cluster, there is nothing to predict."""
_ALONE = 2
_PRICE = 4.0
"""Of a unit of power, in log score. It is about the Monte Carlo error of a trial."""


def with_defaults(problem: Problem, threads: int | None) -> Problem:
    """The problem with a trend if that predicts better, and with powers that the response
    supports."""
    try:
        bent = problem.with_trend(threads)
    except ModelError:  # The table is past a trend's limits.
        if problem.spec.trend:
            raise
        bent = None
    if bent is None or problem.spec.trend:
        chosen = bent or problem
        return Trial(chosen, threads).with_learnt_powers() if chosen.learns_powers else chosen
    clusters, trend = Trial(problem, threads), Trial(bent, threads)
    return (trend if _is_trend_better(clusters, trend) else clusters).with_learnt_powers()


def _is_trend_better(clusters: Trial, trend: Trial) -> bool:
    """A surface can follow a jump, and a few lines can follow a bend, about as well as each other.

    So where the scores are close, the clusters stay only if there is a jump between them, and the
    better the trend scores, the larger that jump must be.
    """
    gains = trend.scores() - clusters.scores()
    gain, error = gains.mean(), max(gains.std() / np.sqrt(len(gains)), 1e-12)
    assert trend.problem.surface is not None
    clear = _CLEAR_SHARE * trend.problem.surface.trend.gain[0]
    # A short run that has missed a few of many groups loses on their subjects alone.
    if gain > max(4 * error, clear) and np.median(gains) > clear / 2:
        return True
    least_jump = _LEAST_JUMP + _JUMP_PER_ERROR * np.clip(gain / error, 0, 4)
    return bool(gain > -2 * error and clusters.jump() < least_jump)


class Trial:
    def __init__(self, problem: Problem, threads: int | None) -> None:
        self.problem, self.threads = problem, threads
        self.subjects = np.sort(
            np.random.default_rng(0).permutation(problem.tables.count)[:_MOST_SUBJECTS]
        )
        self.sampler = Sampler(
            problem.settings | {"watched": []}, problem.tables.take(self.subjects), Moves()
        )
        self.chains, stop = self.sampler.start(_RUN, Workers(threads, progress=False))
        if stop is not None:
            raise stop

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

    def with_learnt_powers(self) -> Problem:
        problem, clusters = self.problem, self.chains.some_labels(_LEARNING_DRAWS)
        largest = np.mean([np.bincount(labels).max() for labels in clusters]) / len(self.subjects)
        if not problem.learns_powers:
            return problem
        covariates = problem.covariates()
        if largest > 1 - _LEAST_SPLIT:
            return (
                problem
                if problem.surface
                else problem.with_powers(
                    covariates, problem.screened(covariates, keeps_others=False)
                )
            )
        patches = self.chains.patch_labels[:, _LEARNING_DRAWS].reshape(clusters.shape)
        sample = dataclasses.replace(covariates, frame=covariates.frame[self.subjects])
        powers = learnt_powers(sample, patches, clusters)
        if problem.surface or powers == problem.powers:
            return problem.with_powers(covariates, powers)
        if not problem.spec.likelihood.has_noise:
            return self._best_of(covariates, powers)
        # Powers that suffice to tell the clusters apart may be too low to hold them apart.
        learnt = problem.with_powers(covariates, powers)
        losses = self.scores() - Trial(learnt, self.threads).scores()
        return problem if losses.sum() > 4 * losses.std() * np.sqrt(len(losses)) else learnt

    def _best_of(self, covariates: Covariates, powers: dict[str, float]) -> Problem:
        """Levels say so little of their clusters that these may dissolve under lower powers, or
        be merely the patches of high and of low responses. So the learnt powers must compete with
        the first ones, and with each of the strongest covariates alone."""
        strongest = sorted(filter(powers.__getitem__, powers), key=lambda name: -powers[name])
        alone = [{each: float(each == name) for each in powers} for name in strongest[:_ALONE]]
        trials = [
            Trial(self.problem.with_powers(covariates, each), self.threads)
            for each in [powers, *(each for each in alone if each != powers)]
        ]
        return max([self, *trials], key=Trial._priced_score).problem

    def _priced_score(self) -> float:
        return float(self.scores().sum() - _PRICE * sum(self.problem.powers.values()))
