"""The sampled posterior of `PPMx` and its presets."""

from __future__ import annotations

import dataclasses
import json
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from partita import _core
from partita.arrays import Floats, Integers
from partita.data.table import read_table
from partita.engine.moves import Moves
from partita.errors import ModelError
from partita.memory import require_memory
from partita.mixture import estimates
from partita.mixture.chains import Chains, Job
from partita.mixture.encoding import Subjects
from partita.mixture.notes import notes
from partita.mixture.problem import Problem
from partita.results.posterior import Posterior, Roles, Saved, Stopped
from partita.running.schedule import Schedule
from partita.running.workers import Workers

if TYPE_CHECKING:
    from partita.models.partition_model import PartitionModel

PREDICTION_COLUMNS = ("mean", "mean_lower", "mean_upper", "lower", "upper")

_SUMMARY_LABELS = 10**8
"""Cluster coefficients use about this many labels' worth of draws, and at least 200 draws."""


class PartitionPosterior(Posterior):
    kind = "partition"
    model: PartitionModel

    def __init__(
        self,
        model: PartitionModel,
        data: pl.DataFrame,
        problem: Problem,
        schedule: Schedule,
        moves: Moves,
        chains: Chains,
    ) -> None:
        self.model, self.data, self.problem = model, data, problem
        self.schedule, self.moves, self.chains = schedule, moves, chains
        recipe, levels = problem.recipe, problem.encoding.response.levels
        shown = None if levels is None else tuple(map(str, levels))
        self.roles = Roles(
            recipe.response, recipe.covariates, recipe.predictors, recipe.subject, shown
        )

    @classmethod
    def sample(
        cls, model: PartitionModel, data: object, schedule: Schedule, workers: Workers, moves: Moves
    ) -> Self:
        recipe = model.recipe()
        frame = read_table(data, recipe.columns)
        problem = Problem.prepare(recipe, frame)
        chains = Chains.unstarted(schedule.chains, len(problem.subjects))
        return cls(model, frame, problem, schedule, moves, chains).extend(schedule.draws, workers)

    def extend(self, draws: int, workers: Workers) -> Self:
        schedule = dataclasses.replace(self.schedule, draws=self.chains.draws + draws)
        job = Job(self.problem.settings, self.problem.subjects, schedule, self.moves)
        chains, signal = job.run(self.chains, workers)
        schedule = dataclasses.replace(schedule, draws=chains.draws)
        posterior = type(self)(self.model, self.data, self.problem, schedule, self.moves, chains)
        posterior.threads = workers.threads
        if isinstance(signal, KeyboardInterrupt):
            raise Stopped(posterior if chains.draws else None) from None
        if signal is not None:
            raise signal
        return posterior

    def to_saved(self) -> Saved:
        saved = self.chains.to_saved()
        values = {
            **saved.values,
            **self.problem.to_plain(),
            "moves": dataclasses.asdict(self.moves),
        }
        return Saved(values, saved.arrays)

    @classmethod
    def from_saved(cls, model: Any, data: pl.DataFrame, schedule: Schedule, saved: Saved) -> Self:
        problem = Problem.from_plain(model.recipe(), data, saved.values)
        return cls(
            model, data, problem, schedule, Moves(**saved.values["moves"]), Chains.from_saved(saved)
        )

    @property
    def n_subjects(self) -> int:
        return len(self.problem.subjects)

    @property
    def labels(self) -> Integers:
        return self.chains.labels

    def subjects(self) -> pl.DataFrame:
        return self.problem.layout.subjects

    def notes(self) -> list[str]:
        return notes(self.problem, self.data)

    def traces(self) -> dict[str, Floats]:
        shape = self.labels.shape[:2]
        log_likelihood = self.chains.joined("log_likelihood") + self._log_jacobian().sum()
        return {
            "k": self.chains.joined("clusters").reshape(shape).astype(np.float64),
            "log_likelihood": log_likelihood.reshape(shape),
            **estimates.traces(self.problem, self.chains),
        }

    def coefficients(self, level: float) -> pl.DataFrame:
        return estimates.shared_table(self.problem, self.chains, level)

    def cluster_coefficients(self, partition: Integers, level: float) -> pl.DataFrame:
        predictor, chosen = self.thinned(max(200, _SUMMARY_LABELS // self.n_subjects))
        drawn = predictor.matched_parameters(partition.astype(np.uint32))
        drawn = drawn.reshape(len(chosen), int(partition.max()) + 1, -1)
        return estimates.cluster_table(self.problem, self.chains, chosen, drawn, level)

    def relevance(self) -> pl.DataFrame:
        if not self.problem.recipe.covariates:
            return super().relevance()
        return estimates.relevance_table(self.problem, self.labels)

    def predict(self, new: object, level: float) -> pl.DataFrame:
        subjects, response = self.new_subjects(new), self.problem.encoding.response
        if response.levels is None:
            values = response.restore(self.predictor.responses(subjects, level))
            return pl.DataFrame(values.reshape(-1, 5), PREDICTION_COLUMNS, orient="row")
        worth = np.array(response.worth)
        values = self.predictor.levels(subjects, response.worth, level).reshape(-1, 3 + len(worth))
        means, probabilities = (
            values[:, :3].clip(worth.min(), worth.max()),
            values[:, 3:].clip(0, 1),
        )
        below = probabilities.cumsum(axis=1)[:, :-1]
        limits = [
            worth[(below < share).sum(axis=1)] for share in ((1 - level) / 2, (1 + level) / 2)
        ]
        table = dict(zip(PREDICTION_COLUMNS, [*means.T, *limits], strict=True))
        if self.problem.recipe.is_ordinal:
            table |= {
                f"p_{name}": column
                for name, column in zip(response.levels, probabilities.T, strict=True)
            }
        return pl.DataFrame(table)

    def density(self, new: object, grid: Floats) -> Floats:
        subjects, response = self.new_subjects(new), self.problem.encoding.response
        if response.levels is not None:
            raise ModelError(
                "a binary or ordinal response has no density; predict gives its probabilities"
            )
        values = self.predictor.densities(
            subjects, response.standardise(grid).clip(-1e100, 1e100).tolist()
        )
        return values.reshape(len(subjects), len(grid)) / response.scale

    def assign(self, new: object, partition: Integers) -> Floats:
        values = self.predictor.assignments(self.new_subjects(new), partition.astype(np.uint32))
        return values.reshape(-1, int(partition.max()) + 2)

    def log_likelihood(self, start: int, stop: int) -> Floats:
        values = self.predictor.left_out(start, stop).reshape(*self.labels.shape[:2], stop - start)
        values += self._log_jacobian()[start:stop]
        return values

    def _log_jacobian(self) -> Floats:
        """For each subject, what turns a log density on the sampler's scale into the data's."""
        layout = self.problem.layout
        terms = np.full(layout.rows.height, -np.log(self.problem.encoding.response.scale))
        if layout.gaps is not None:
            terms -= np.log(layout.gaps.gaps)
        return layout.sum_by_subject(terms if layout.censored is None else terms * ~layout.censored)

    def new_subjects(self, new: object) -> Subjects:
        encoding = self.problem.encoding
        if encoding.columns:
            return encoding.new_subjects(read_table(new, encoding.columns))
        # The model reads no column, so any training column that is there gives the row count.
        frame = read_table(new, [], optional=self.data.columns)
        return encoding.new_subjects(frame if frame.width else pl.DataFrame({"row": [0]}))

    @cached_property
    def predictor(self) -> _core.Predictor:
        """Every draw's clusters, rebuilt on first use."""
        return self._rebuilt(np.arange(self.schedule.chains * self.chains.draws))

    def thinned(self, most: int) -> tuple[_core.Predictor, Integers]:
        """The predictor of at most that many evenly spaced draws, and their indices."""
        total = self.schedule.chains * self.chains.draws
        chosen = np.linspace(0, total - 1, min(most, total)).round().astype(np.intp)
        return self.predictor if most >= total else self._rebuilt(chosen), chosen

    def _rebuilt(self, chosen: Integers) -> _core.Predictor:
        subjects, clusters = self.problem.subjects, self.chains.joined("clusters")
        fields = (
            30 + subjects.rows.shape[1] ** 2 / 2 + sum(4 * t.shape[1] for t in subjects.covariates)
        )
        require_memory(
            8 * fields * (clusters[chosen] + 3.0).sum(),
            "holding every draw's clusters",
            "fit with fewer draws, or fewer predictors",
        )
        record = {name: self.chains.joined(name) for name in ("globals", "parameters")}
        record |= {"clusters": clusters, "chosen": chosen.astype(np.uint32)}
        settings = json.dumps(self.problem.settings)
        return _core.Predictor(
            settings, subjects, self._draws(), {**record, "seed": self.schedule.seed}, self.threads
        )
