"""The posterior of `PPMx` and its presets."""

import dataclasses
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from partita.arrays import Floats, Integers
from partita.data.table import read_table
from partita.engine.moves import Moves
from partita.errors import DataError
from partita.memory import require_result
from partita.mixture import estimates, relevance
from partita.mixture.chains import Chains
from partita.mixture.contrasts import contrast
from partita.mixture.imputation import Donors
from partita.mixture.migration import from_format_1
from partita.mixture.new_rows import NewRows
from partita.mixture.notes import notes
from partita.mixture.pilot import with_defaults
from partita.mixture.posterior import SampledPartitions
from partita.mixture.problem import Problem
from partita.mixture.sampler import Sampler
from partita.mixture.selection import with_chosen_covariates
from partita.mixture.survival import ClusterCurves
from partita.parts.responses import Levels
from partita.results.posterior import Roles, Saved, Stopped
from partita.running.length import Request
from partita.running.schedule import Schedule
from partita.running.workers import Workers


class RegressionPosterior(SampledPartitions):
    """`model` is anything with a `specification()`."""

    kind = "partition"

    def __init__(
        self, model: Any, data: pl.DataFrame, problem: Problem, sampler: Sampler, chains: Chains
    ) -> None:
        super().__init__(sampler, chains)
        self.model, self.data, self.problem = model, data, problem
        spec, self.response = problem.spec, problem.encoding.response
        levels = (
            tuple(map(str, self.response.levels)) if isinstance(self.response, Levels) else None
        )
        self.roles = Roles(spec.response, spec.covariates, spec.predictors, spec.subject, levels)

    @classmethod
    def sample(
        cls, model: Any, data: object, request: Request, workers: Workers, moves: Moves
    ) -> Self:
        spec = model.specification()
        frame = read_table(data, spec.columns, identifiers=[spec.subject])
        problem = with_defaults(spec, frame, workers.threads)
        problem = with_chosen_covariates(problem, workers.threads)
        return cls.of(model, frame, problem, request, workers, moves)

    @classmethod
    def of(
        cls,
        model: Any,
        frame: pl.DataFrame,
        problem: Problem,
        request: Request,
        workers: Workers,
        moves: Moves,
    ) -> Self:
        sampler = Sampler(problem.settings, problem.tables, moves)
        chains, stop = sampler.start(request, workers)
        return cls(model, frame, problem, sampler, chains)._finished(stop, workers)

    def extend(self, draws: int, workers: Workers) -> Self:
        chains, stop = self.sampler.extend(self.chains, draws, workers)
        return type(self)(self.model, self.data, self.problem, self.sampler, chains)._finished(
            stop, workers
        )

    def _finished(self, stop: KeyboardInterrupt | None, workers: Workers) -> Self:
        self.threads = workers.threads
        if stop is not None:
            raise Stopped(self)
        return self

    def to_saved(self) -> Saved:
        chains, problem = self.chains.to_saved(), self.problem.to_saved()
        moves = {"moves": dataclasses.asdict(self.sampler.moves)}
        return Saved(chains.values | problem.values | moves, chains.arrays | problem.arrays)

    @classmethod
    def migrated(cls, saved: Saved, format: int) -> Saved:
        return from_format_1(saved, cls.kind == "gaps") if format == 1 else saved

    @classmethod
    def from_saved(cls, model: Any, data: pl.DataFrame, schedule: Schedule, saved: Saved) -> Self:
        problem = Problem.from_saved(model.specification(), data, saved)
        sampler = Sampler(problem.settings, problem.tables, Moves(**saved.values["moves"]))
        posterior = cls(model, data, problem, sampler, Chains.from_saved(schedule, saved))
        posterior.check()
        return posterior

    def subjects(self) -> pl.DataFrame:
        return self.problem.layout.subjects

    def answer(self, partition: Integers) -> list[str]:
        if self.problem.is_one_cluster:
            return [
                "No subgroups were found: no covariate marks one out, and a single yes or no for "
                "each subject cannot show a hidden one."
            ]
        return super().answer(partition)

    def notes(self) -> list[str]:
        return notes(self.problem, self.data)

    def traces(self) -> dict[str, Floats]:
        traces = super().traces()
        traces["log_likelihood"] += self._log_jacobian.sum()
        return traces | estimates.traces(self.problem, self.chains)

    def _left_out(self, start: int, stop: int, draws: int | None) -> Floats:
        values = super()._left_out(start, stop, draws)
        values += self._log_jacobian[start:stop]
        return values

    @cached_property
    def _log_jacobian(self) -> Floats:
        return self.problem.log_jacobian()

    def coefficients(self, level: float) -> pl.DataFrame:
        return estimates.shared_table(self.problem, self.chains, level)

    def cluster_coefficients(self, partition: Integers, level: float) -> pl.DataFrame:
        drawn = self.predictor().matched_parameters(partition.tolist())
        drawn = drawn.reshape(len(drawn), int(partition.max()) + 1, -1)
        table = estimates.cluster_table(self.problem, self.chains, self.chosen(), drawn, level)
        if self.problem.spec.flag is None or self.problem.layout.gaps is not None:
            return table
        return ClusterCurves(self.problem, self.rows_like, partition).medians(level).hstack(table)

    def relevance(self) -> pl.DataFrame:
        if not self.problem.spec.covariates:
            return super().relevance()
        return relevance.table(self.problem, self.chains, self.rows_like)

    def predict(self, new: object, level: float) -> pl.DataFrame:
        return self.response.predict(self.new_rows(new), level)

    def quantiles(self, new: object, probabilities: Floats) -> Floats:
        return self.response.quantiles(
            self.new_rows(new, len(probabilities)), probabilities.tolist()
        )

    def survival(self, new: object, grid: Floats) -> Floats:
        return self.new_rows(new, len(grid)).survival(self.response.threshold(grid))

    def density(self, new: object, grid: Floats) -> Floats:
        return self.response.density(self.new_rows(new, len(grid)), grid)

    def assign(self, new: object, partition: Integers) -> Floats:
        rows, labels = self.new_rows(new, int(partition.max()) + 2), partition.tolist()
        return rows.each(lambda draws, tables, _: draws.assignments(tables, labels))

    def contrast(self, new: object, baseline: object, level: float, average: bool) -> pl.DataFrame:
        pair = self.new_rows(new), self.new_rows(baseline)
        if len(pair[0]) != len(pair[1]) or (average and not len(pair[0])):
            raise DataError(
                f"new and baseline need the same rows, at least one, but have {len(pair[0]):,} "
                f"and {len(pair[1]):,}"
            )
        return contrast(pair, len(self.chosen()), level, average)

    def new_rows(self, new: object, width: int = 5) -> NewRows:
        """Reads rows for which a result of `width` columns is wanted."""
        subject = [self.roles.subject] if self.roles.subject else []
        numbers = [name for name, dtype in self.data.schema.items() if dtype.is_numeric()]
        frame = read_table(
            new, self.problem.needed, optional=subject, identifiers=subject, numbers=numbers
        )
        require_result(frame.height, width)
        return self.rows_like(frame)

    def rows_like(self, frame: pl.DataFrame, most_draws: int | None = None) -> NewRows:
        """Rows that have been read already."""
        layout = self.problem.layout
        known = (
            layout.positions(frame[self.roles.subject])
            if self.roles.subject in frame.columns
            else np.full(frame.height, -1)
        )
        occasion = np.where(known >= 0, layout.next_occasion()[known], 0)
        smooth = None
        if surface := self.problem.surface:
            smooth = surface.trend.predict(frame, self.threads)
        return NewRows(
            frame,
            self.problem,
            lambda draws: self.predictor(most_draws or draws),
            lambda: self._donors,
            known,
            occasion,
            smooth,
        )

    @cached_property
    def _donors(self) -> Donors:
        return Donors(self.problem.encoding.regressors, self.problem.layout.rows)
