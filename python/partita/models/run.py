"""How long to sample and where, shared by every model's `fit` and by `extend`."""

from __future__ import annotations

import secrets
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass

from partita.errors import ModelError
from partita.models.spec import integer


@dataclass(frozen=True)
class Schedule:
    """Everything that decides the draws. `draws` is the number kept per chain."""

    draws: int
    burn_in: int
    thin: int
    chains: int
    seed: int

    @classmethod
    def checked(
        cls, draws: int, burn_in: int, thin: int, chains: int, seed: int | None
    ) -> Schedule:
        """A schedule from `fit`'s arguments, with a fresh seed if none is given."""
        seed = secrets.randbits(63) if seed is None else seed
        return cls(
            draws=integer("draws", draws, least=1),
            burn_in=integer("burn_in", burn_in, least=0, most=10**12),
            thin=integer("thin", thin, least=1, most=10**9),
            chains=integer("chains", chains, least=1, most=1024),
            seed=integer("seed", seed, least=0, most=2**64 - 1),
        )


@dataclass(frozen=True)
class Workers:
    """Where the work runs and whether it shows. None of this changes the draws."""

    threads: int | None = None
    progress: bool | None = None
    executor: Executor | None = None

    def __post_init__(self) -> None:
        if self.threads is not None:
            integer("threads", self.threads, least=1, most=1024)
        if self.executor is not None and not isinstance(self.executor, Executor):
            raise ModelError(
                "executor must be a concurrent.futures.Executor (for Dask, "
                f"client.get_executor()), not {self.executor!r}"
            )

    @contextmanager
    def bar(self, total: int) -> Iterator[Callable[[int], object] | None]:
        """A function to call with the number of steps done, or None if no bar is shown."""
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        if not (watched if self.progress is None else self.progress):
            yield None
            return
        from tqdm import tqdm

        with tqdm(total=total, desc="sampling", leave=False) as bar:
            yield lambda done: bar.update(min(done, total) - bar.n)
