"""What the models that cluster subjects have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from concurrent.futures import Executor
from typing import ClassVar

from partita.checks import column_name, column_names, part
from partita.engine.moves import Moves
from partita.mixture.fit import RegressionFit
from partita.mixture.posterior import PartitionPosterior
from partita.mixture.recipe import Recipe
from partita.parts.spec import Spec
from partita.results.fit import Fit
from partita.running.schedule import Schedule
from partita.running.workers import Workers


class PartitionModel(Spec, ABC):
    """The base of `PPMx`, `DPM`, `JointDPM` and `GapTimes`."""

    posterior_type: ClassVar[type[PartitionPosterior]] = PartitionPosterior
    fit_type: ClassVar[type[Fit]] = RegressionFit

    @abstractmethod
    def recipe(self) -> Recipe:
        """The model as the engine takes it, with default parts filled in."""

    def fit(
        self,
        data: object,
        *,
        draws: int = 1000,
        burn_in: int = 1000,
        thin: int = 1,
        chains: int = 4,
        seed: int | None = None,
        threads: int | None = None,
        progress: bool | None = None,
        executor: Executor | None = None,
        moves: Moves | None = None,
    ) -> Fit:
        """Samples the posterior.

        `data` is a Polars or pandas frame, a dict of columns, or the path of a table. Each of
        `chains` runs `burn_in` iterations and then keeps `draws` draws, one in every `thin`. One
        `seed` gives the same draws on any `threads` or `executor`. `progress=None` shows a bar on
        a terminal or in a notebook.
        """
        schedule = Schedule.checked(draws, burn_in, thin, chains, seed)
        workers = Workers(threads, progress, executor)
        part("moves", moves, Moves)
        return self.fit_type.of(
            lambda: self.posterior_type.sample(self, data, schedule, workers, moves or Moves())
        )

    def _check_columns(self, *, single: tuple[str, ...], lists: tuple[str, ...]) -> None:
        """Checks the arguments that name columns. The first of `single` must be given."""
        for argument in single:
            if argument == single[0] or getattr(self, argument) is not None:
                column_name(argument, getattr(self, argument))
        for argument in lists:
            if (names := getattr(self, argument)) is not None:
                self._set(**{argument: column_names(argument, names)})
