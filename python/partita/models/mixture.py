"""Clustering with no response."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

from partita.checks import column_names, part
from partita.engine.moves import Moves
from partita.errors import ModelError
from partita.joint.fit import MixtureFit
from partita.joint.posterior import MixturePosterior
from partita.parts.cohesions import Cohesion
from partita.parts.spec import Spec
from partita.running.length import Request
from partita.running.workers import Workers


@dataclass(frozen=True)
class Mixture(Spec):
    """Clusters the rows of a table, and learns how many clusters there are.

    Parameters
    ----------
    columns : Numbers, dates, Booleans and categories, in any mix and with any values missing.
    cohesion : The prior on partitions. By default it is a `FiniteMixture` of few components.
    """

    columns: Sequence[str]
    cohesion: Cohesion | None = None

    def __post_init__(self) -> None:
        self._set(columns=column_names("columns", self.columns))
        if not self.columns:
            raise ModelError("columns must name at least one column")
        part("cohesion", self.cohesion, *Cohesion.__subclasses__())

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
    ) -> MixtureFit:
        """Samples the posterior.

        Parameters
        ----------
        data, draws, burn_in, thin, chains, seed, threads, progress, executor, moves : As for
            `PPMx.fit`.
        """
        request = Request.checked(draws, burn_in, thin, chains, seed)
        workers = Workers(threads, progress, executor)
        part("moves", moves, Moves)
        return MixtureFit.of(lambda: MixturePosterior.sample(self, data, request, workers, moves))
