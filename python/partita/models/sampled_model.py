"""The `fit` of every model whose partitions are sampled by the one engine."""

from abc import ABC, abstractmethod
from concurrent.futures import Executor

from partita.checks import part
from partita.engine.moves import Moves
from partita.parts.spec import Spec
from partita.results.fit import Fit
from partita.running.length import Request
from partita.running.workers import Workers


class SampledModel[Fitted: Fit](Spec, ABC):
    @abstractmethod
    def _fitted(
        self, data: object, request: Request, workers: Workers, moves: Moves | None
    ) -> Fitted:
        """With no moves given, it takes the model's own."""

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
    ) -> Fitted:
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
        request = Request.checked(draws, burn_in, thin, chains, seed)
        workers = Workers(threads, progress, executor)
        part("moves", moves, Moves)
        return self._fitted(data, request, workers, moves)
