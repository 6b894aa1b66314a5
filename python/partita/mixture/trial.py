"""A short run of one candidate model, and what it shows.

It uses a sample of a large table, and has a seed of its own, so that a model that is chosen by
trials does not depend on the seed of its fit.
"""

import dataclasses
from functools import cached_property

import numpy as np

from partita import _core
from partita.arrays import Floats, Integers
from partita.engine.moves import Moves
from partita.mixture.chains import Chains
from partita.mixture.powers import learnt_powers
from partita.mixture.problem import Problem
from partita.mixture.sampler import Sampler
from partita.mixture.tables import Tables
from partita.running.length import Request
from partita.running.workers import Workers

_MOST_SUBJECTS = 2000
_RUN = Request.checked(draws=32, burn_in=128, thin=2, chains=2, seed=0)
_WORST = 100.0
"""The most that a row can score below the median, as a wild response may have no density."""
_LEARNING_DRAWS = np.array([11, 21, 31])


class Trial:
    """It runs only when a result is asked for."""

    def __init__(self, problem: Problem, threads: int | None) -> None:
        self.problem, self.threads = problem, threads
        self._others: dict[tuple[float, ...], Trial] = {}

    def under(self, powers: dict[str, float]) -> Trial:
        """The same model with other powers."""
        key = tuple(powers[name] for name in self.problem.powers)
        if powers != self.problem.powers and key not in self._others:
            problem = self.problem.with_powers(self.problem.covariates(), powers)
            self._others[key] = Trial(problem, self.threads)
        return self._others.get(key, self)

    def gain_over(self, other: Trial) -> tuple[float, float]:
        """In total log score, with its standard error."""
        if other is self:
            return 0.0, 1.0
        gains = self.scores - other.scores
        return float(gains.sum()), max(float(gains.std() * np.sqrt(len(gains))), 1e-12)

    @cached_property
    def subjects(self) -> Integers:
        order = np.random.default_rng(0).permutation(self.problem.tables.count)
        return np.sort(order[:_MOST_SUBJECTS])

    @cached_property
    def sampler(self) -> Sampler:
        tables = self.problem.tables.take(self.subjects)
        return Sampler(self.problem.settings | {"watched": []}, tables, Moves())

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
        scores = _core.leave_one_out(left_out, self.threads)[:, 0]
        scores = scores + self.problem.log_jacobian()[self.subjects]
        starts = self.sampler.tables.starts
        rows = 1 if starts is None else np.diff(starts).clip(1)
        return np.asarray(np.fmax(scores, np.nanmedian(scores) - _WORST * rows))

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

    def doubt(self) -> float:
        """The share of the subjects whose cluster the covariates would mistake."""
        return float(1 - self.assignments.max(axis=1).mean())

    def split_share(self) -> float:
        """Of the subjects outside the largest cluster."""
        largest = [np.bincount(labels).max() for labels in self.chains.some_labels(_LEARNING_DRAWS)]
        return float(1 - np.mean(largest) / len(self.subjects))

    def learnt_powers(self) -> dict[str, float]:
        covariates, clusters = self.problem.covariates(), self.chains.some_labels(_LEARNING_DRAWS)
        patches = self.chains.patch_labels[:, _LEARNING_DRAWS].reshape(clusters.shape)
        sample = dataclasses.replace(covariates, frame=covariates.frame[self.subjects])
        return learnt_powers(sample, patches, clusters)
