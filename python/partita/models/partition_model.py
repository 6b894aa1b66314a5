"""What the models that cluster subjects have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from concurrent.futures import Executor
from typing import ClassVar

from partita.checks import column_name, column_names, part
from partita.engine.moves import Moves
from partita.mixture.fit import RegressionFit
from partita.mixture.regression import RegressionPosterior
from partita.mixture.specification import Specification
from partita.parts.spec import Spec
from partita.results.fit import Fit
from partita.running.length import Request
from partita.running.workers import Workers


class PartitionModel(Spec, ABC):
    """The base of `PPMx`, `DPM`, `JointDPM` and `GapTimes`."""

    posterior_type: ClassVar[type[RegressionPosterior]] = RegressionPosterior
    fit_type: ClassVar[type[Fit]] = RegressionFit

    @abstractmethod
    def specification(self) -> Specification:
        """The model as the sampler takes it, with default parts filled in."""

    def fit(
        self,
        data: object,
        *,
        draws: int = 1000,
        burn_in: int | None = None,
        thin: int | None = None,
        chains: int = 4,
        seed: int | None = None,
        threads: int | None = None,
        progress: bool | None = None,
        executor: Executor | None = None,
        moves: Moves | None = None,
    ) -> Fit:
        """Samples the posterior.

        Parameters
        ----------
        data : A Polars or pandas frame, a dict of columns, or the path of a table.
        draws : The draws that each chain keeps.
        burn_in : The iterations dropped first. By default, as many as the chains need to agree.
        thin : The iterations for each kept draw. By default it is chosen along with `burn_in`, or
            is 1 if that is given.
        chains : The number of independent chains.
        seed : One seed gives the same draws on any threads or executor. By default it is fresh.
        threads : All cores by default. The methods of the fit use them too.
        progress : Whether to show a bar. By default, on a terminal or in a notebook.
        executor : A `concurrent.futures.Executor` for the chains.
        moves : For testing the sampler.
        """
        schedule = Request.checked(draws, burn_in, thin, chains, seed)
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
